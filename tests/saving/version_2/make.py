"""How these files were written, by ordfit 0.2.0. They stand for users' files: never rewrite them.

The data are the shipped wine ratings. `dose`, `band`, `amount` and the weights are simulated.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import ordfit as of

HERE = Path(__file__).parent
NEW = {
    "temp": ["cold", "warm"],
    "contact": ["yes", "no"],
    "judge": [3, 99],
    "bottle": [1, 99],
    "dose": [-0.5, 1.5],
    "band": [0, 2],
    "year": [2001, 2009],
}

rng = np.random.default_rng(1)
wine = of.example("wine").assign(
    dose=rng.normal(size=72).round(2),
    band=rng.integers(4, size=72),
    year=rng.integers(2000, 2010, 72),
    w=rng.lognormal(0, 0.3, 72).round(2),
)
long = pd.DataFrame({"dose": rng.normal(size=210), "amount": rng.normal(size=210).round(4)})
mixed = "rating ~ temp + contact + (1 | judge)"
FITS = {
    "likelihood": of.fit(mixed, wine),
    "crossed": of.fit("rating ~ contact + (1 | judge) + (1 | bottle)", wine),
    "clustered": of.fit("rating ~ temp", wine, scale="~ year", cluster="judge"),
    "styles": of.fit(mixed, wine, scale="~ (1 | judge)"),
    "items": of.fit("rating ~ temp + (1 | judge)", wine, thresholds_by="contact"),
    "monotonic": of.fit("rating ~ temp + mo(band)", wine),
    "bayes": of.bayes(mixed, wine, draws=25, chains=2, seed=1),
    "bootstrap": of.bootstrap(of.fit(mixed, wine), 10, seed=1, jobs=1),
    "pooled": of.pool(
        of.fit("rating ~ dose", wine.assign(dose=wine["dose"] + rng.normal(size=72))) for _ in "ab"
    ),
    "specified": of.specify("rating ~ dose", [0.5], [-1, 1], link="log-gamma", shape=0.5),
    "continuous": of.fit("amount ~ dose", long),
    "rows": of.fit(
        "rating ~ temp + ns(dose, 2)",
        wine,
        sampling_weights="w",
        cluster="judge",
        strata=wine["judge"].astype(int) % 2,
        subset="band > 0",
    ),
}
answers = {}
for name, fit in FITS.items():
    fit.save(HERE / f"{name}.json", data=name == "rows")
    answers[name] = {
        "predictions": fit.predict(NEW).to_numpy().tolist(),
        "std_error": fit.tidy()["std_error"].fillna(-1).tolist(),
        "conf_low": fit.tidy()["conf_low"].fillna(-1).tolist(),
    }
(HERE / "answers.json").write_text(json.dumps({"newdata": NEW, "answers": answers}) + "\n")
