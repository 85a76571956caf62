"""The table of parameters, with Wald intervals or the quantiles of draws."""

from numbers import Real

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats
from ordfit.errors import OrdfitError
from ordfit.record.reported import Label


def tail_share(level: float) -> float:
    """The probability beyond each end of an interval."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise OrdfitError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")
    return (1 - float(level)) / 2


def wald_limits(
    names: list[Label], estimate: Floats, error: Floats, critical: float | Floats
) -> Floats:
    """(2, labels). SDs are taken on the log scale, and correlations on Fisher's z scale."""
    reach = np.array([[-1.0], [1.0]]) * critical * error
    ends: Floats = estimate + reach
    if all(name.part != "sd" for name in names):
        return ends
    parts = np.array([name.part for name in names])
    with np.errstate(all="ignore"):
        # Near zero the log scale has no end, and the likelihood is quadratic in the variance.
        near_zero = np.sqrt(estimate**2 + np.expm1(2.0) * estimate * reach)
        spread = np.where(reach > estimate, near_zero, estimate * np.exp(reach / estimate))
        bounded = np.tanh(np.arctanh(estimate) + reach / (1 - estimate**2))
    return np.where(parts == "sd", spread, np.where(parts == "corr", bounded, ends))


def parameter_table(
    names: list[Label], estimate: Floats, error: Floats, limits: Floats
) -> pd.DataFrame:
    """Zero is an SD's boundary and no null value of a shape, so these get no Wald test."""
    tested = np.array([name.part not in ("sd", "corr", "link") for name in names], dtype=bool)
    statistic = np.divide(
        estimate, error, out=np.full(len(names), np.nan), where=tested & (error > 0)
    )
    return pd.DataFrame(
        {
            "part": [name.part for name in names],
            "term": [name.term for name in names],
            "estimate": estimate.copy(),
            "std_error": error.copy(),
            "statistic": statistic,
            "p_value": 2 * special.ndtr(-np.abs(statistic)),
            "conf_low": limits[0],
            "conf_high": limits[1],
        },
        copy=False,
    )
