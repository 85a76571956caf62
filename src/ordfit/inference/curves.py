"""Profile likelihoods as curves."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import special

from ordfit.data.arguments import check_count
from ordfit.errors import OrdfitError, refuse_unknown
from ordfit.fitting.maximum import LikelihoodFit, with_likelihood
from ordfit.fitting.profile import depths, profile_curves
from ordfit.inference.arguments import choose
from ordfit.record import reported
from ordfit.render.tables import Table
from ordfit.uncertainty import tail_share


def profile(
    fit: LikelihoodFit,
    terms: str | Iterable[str] | None = None,
    *,
    level: float = 0.999,
    steps: int = 10,
    **unknown: object,
) -> Table:
    """Points along the profile likelihood of each parameter.

    Args:
        terms: parameters, named as in `fit.vcov`. By default all but the thresholds.
        level: each curve spans the interval of this level.
        steps: points on each side of the estimate.
    """
    refuse_unknown(profile, unknown)
    check_count("steps", steps)
    labels, tidy = reported.labels(with_likelihood(fit, "profile()").form), fit.tidy()
    if terms is None:
        terms = [label.unique for label in labels if label.part not in ("threshold", "share")]
    places = choose(terms, [label.unique for label in labels])
    if any(labels[place].part == "share" for place in places):
        raise OrdfitError(
            "A share has no profile: it is free wherever its effect may be zero. Profile the "
            "monotonic term itself, or compare its levels with of.avg_comparisons."
        )
    records, adjusted = [], np.isfinite(tidy["df"]).any()
    deviates = np.linspace(0.0, -1.1 * special.ndtri(tail_share(level)), 67)
    reach = np.array([depths(fit, special.ndtr(-z)) for z in deviates]) if adjusted else deviates
    for place, curve in profile_curves(
        fit, fit.loglik, fit.integrator, places, tail_share(level), steps
    ).items():
        estimate, error, df = tidy.iloc[place][["estimate", "std_error", "df"]]
        for value, depth, _ in curve:
            root, wald = np.sign(value - estimate) * depth, (value - estimate) / (error or np.nan)
            if adjusted:
                own = reach[:, int(value > estimate), place]
                root = np.sign(root) * np.interp(depth, own, deviates)
                wald = -np.sign(wald) * special.ndtri(special.stdtr(df, -abs(wald)))
            records.append((*labels[place], value, fit.loglik - depth**2 / 2, root, wald))
    note = (
        "signed_root is the signed square root of the likelihood-ratio statistic. Where it keeps "
        "close to wald, Wald intervals serve."
    )
    note += " Both are given as the z with their small-sample p-value." * bool(adjusted)
    columns = ["part", "term", "value", "loglik", "signed_root", "wald"]
    return Table(pd.DataFrame(records, columns=columns), "Profile likelihood", (note,))
