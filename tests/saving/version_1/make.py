"""How these files were written, by ordfit 0.1.0. They stand for users' files: never rewrite them.

The data are the shipped wine ratings. `dose` and `amount` are simulated.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import ordfit as of

HERE = Path(__file__).parent
NEW = {"temp": ["cold", "warm"], "contact": ["yes", "no"], "judge": [3, 99], "dose": [-0.5, 1.5]}

rng = np.random.default_rng(1)
wine = of.example("wine").assign(dose=rng.normal(size=72).round(2))
long = pd.DataFrame({"dose": rng.normal(size=210), "amount": rng.normal(size=210).round(4)})
plain = of.fit("rating ~ temp + contact", wine)
FITS = {
    "likelihood": of.fit("rating ~ temp + contact + (1 | judge)", wine, nagq=10),
    "bayes": of.bayes("rating ~ temp + contact + (1 | judge)", wine, draws=25, chains=2, seed=1),
    "bootstrap": of.bootstrap(plain, 10, seed=1),
    "pooled": of.pool(
        of.fit("rating ~ dose", wine.assign(dose=wine["dose"] + rng.normal(size=72))) for _ in "ab"
    ),
    "specified": of.specify("rating ~ dose", [0.5], [-1, 1], link="log-gamma", shape=0.5),
    "continuous": of.fit("amount ~ dose", long),
    "rows": of.fit(
        "rating ~ temp + ns(dose, 2) + offset(scale(dose))",
        wine,
        family="sequential",
        threshold="symmetric",
        scale="~ poly(dose, 1)",
        nominal="~ contact",
        contrasts={"temp": "sum"},
        weights=1 + wine["bottle"] % 2,
        cluster="judge",
    ),
}
answers = {}
for name, fit in FITS.items():
    fit.save(HERE / f"{name}.json", data=name == "rows")
    answers[name] = {
        "predictions": fit.predict(NEW).to_numpy().tolist(),
        "std_error": fit.tidy()["std_error"].fillna(-1).tolist(),
    }
(HERE / "answers.json").write_text(json.dumps({"newdata": NEW, "answers": answers}) + "\n")
