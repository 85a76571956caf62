"""Tests of single observed shares against those that a model expects."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats, Ints
from ordfit.core.estimation.sandwich import sandwich
from ordfit.fitting.fit import Fit
from ordfit.inference.refits import units_of


def design_variances(fit: Fit, codes: Ints, chances: Floats) -> Iterator[Floats]:
    """For each subgroup, the variance of its shares' misfit under the sampling design.

    A cell's own estimate is rough, so it gets at least the subgroup's mean design effect, and at
    least that of its weights.
    """
    rows = fit.fitted_rows("A test of shares")
    units, counts = units_of(fit, rows), fit.fitted_design("A test of shares").weights
    assert units is not None
    chosen = fit.form.seen[fit.form.among_seen(rows)] == np.arange(len(chances))[:, None]
    for code in np.unique(codes):
        weights = rows.weights * (codes == code)
        weights /= weights.sum()
        root = sandwich(np.eye(len(chances)), (chosen - chances) * weights, units)
        own, shares = (root**2).sum(axis=1), chances @ weights
        spread = shares * (1 - shares)
        least = (weights**2 / (1 if counts is None else counts)).sum()
        yield np.maximum(own, spread * max(own.sum() / spread.sum(), least))


def binomial_p_values(cells: pd.DataFrame) -> Floats:
    """Two-sided binomial tails, for the sample size that would give each cell its variance.

    `cells` has the columns `observed`, `expected`, `variance` and `n`, which caps that size.
    """
    expected = cells["expected"].to_numpy().clip(1e-12, 1 - 1e-12)
    spread = expected * (1 - expected)
    size = spread / np.maximum(cells["variance"].to_numpy(), spread / cells["n"].to_numpy())
    count = size * cells["observed"].to_numpy()
    above = special.betainc(np.maximum(count, 1e-9), size - count + 1, expected)
    below = special.betainc(np.maximum(size - count, 1e-9), count + 1, 1 - expected)
    p: Floats = np.minimum(2 * np.minimum(above, below), 1.0)
    return p
