"""A simulated rating study as a frame, for tests of inference."""

import numpy as np
import pandas as pd


def ratings(seed=1, people=40, items=12, sd=1.0, effect=0.6):
    """Everyone rates every item. `group` varies between people; `x` and `kind` within them."""
    rng = np.random.default_rng(seed)
    person, item = np.divmod(np.arange(people * items), items)
    x, kind = rng.normal(size=len(person)), rng.choice(list("abc"), len(person))
    latent = effect * x + 0.5 * (person % 2) + 0.4 * (kind == "b") + rng.logistic(size=len(x))
    y = 1 + np.searchsorted([-1.0, 0.3, 1.5], latent + rng.normal(0, sd, people)[person])
    group = np.where(person % 2, "new", "old")
    return pd.DataFrame(
        {"y": y, "x": x, "kind": kind, "group": group, "person": person, "item": item}
    )


def as_counts(data, columns):
    """The same answers as distinct rows with their frequency `n`."""
    return data.groupby(columns, observed=True).size().reset_index(name="n")
