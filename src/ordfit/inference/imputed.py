"""Pools what each imputation's fit gives: estimates, and likelihood ratios."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.likelihood.rows import Groups, Rows
from ordfit.fitting.fit import Fit
from ordfit.fitting.maximum import LikelihoodFit, with_likelihood
from ordfit.inference.refits import Setup
from ordfit.uncertainty.base import f_p_value
from ordfit.uncertainty.rubin import between, pooled_df, rubin_df

F = TypeVar("F", bound=Fit)

RATIO_NOTE = "Each test pools the {} imputations' likelihood ratios by the rule D4: F on df_error."


def each_fit(fit: F) -> Sequence[F]:
    """The fit of each imputation, or else the fit itself."""
    return fit.imputed or (fit,)


def each_likelihood(fit: object, purpose: str) -> list[LikelihoodFit]:
    """The same, for fits whose likelihood ratios are valid."""
    return [with_likelihood(own, purpose) for own in getattr(fit, "imputed", ()) or (fit,)]


def pool_figures(estimates: Floats, errors: Floats, df: Floats) -> tuple[Floats, Floats, Floats]:
    """Rubin's rules for single quantities, with the imputations along the first axis."""
    if len(estimates) == 1:
        return estimates[0], errors[0], df[0]
    with np.errstate(all="ignore"):
        apart = (between(estimates) ** 2).sum(axis=0)
        total = apart + (errors**2).mean(axis=0)
        large = rubin_df(len(estimates), apart / total)
        return estimates.mean(axis=0), np.sqrt(total), pooled_df(large, apart / total, df)


def _stacked(setups: Sequence[Setup]) -> Setup:
    """The imputations' rows together, each with groups of its own. Its likelihood is their sum."""
    each = [setup.rows for setup in setups]
    arrays: dict[str, Any] = {
        name: values if values is None else np.concatenate([vars(r)[name] for r in each], axis=-1)
        for name, values in vars(each[0]).items()
        if name != "random"
    }
    random = tuple(
        Groups(
            np.concatenate([g.codes + np.int32(k * g.levels) for k, g in enumerate(term)]),
            np.hstack([g.z for g in term]),
            len(term) * term[0].levels,
        )
        for term in zip(*(rows.random for rows in each), strict=True)
    )
    rows: Rows = replace(each[0], **arrays, random=random)
    return setups[0]._replace(rows=rows, small_sample=False)


def common_loglik(setups: Sequence[Setup]) -> float:
    """The imputations' mean log-likelihood, at the best parameters that they share."""
    found = _stacked(setups).fit(errors=False)
    return np.nan if found is None else found.loglik / len(setups)


def pooled_ratio(tests: pd.DataFrame, common: float) -> dict[str, Any]:
    """Chan and Meng's (2022) test D4, from each imputation's test and the `common` statistic.

    How far the imputations' own statistics exceed the common one shows the missing information.
    Where their p-values are not those of χ², the common statistic is scaled as they are.
    """
    own, p, ranks, complete = tests[["statistic", "p_value", "df", "df_error"]].to_numpy(float).T
    count, rank = len(tests), ranks.max()
    if np.isnan(common + own.sum() + p.sum()) or not rank or ranks.min() < rank:
        return {"df": rank}
    increase = max((count + 1) / (rank * (count - 1)) * (own.mean() - common), 0.0)
    df = rank * float(rubin_df(count, increase / (1 + increase)))
    statistic = common / (1 + increase)
    equivalent = np.where(p > 1e-300, special.chdtri(rank, p), own).sum() / max(own.sum(), 1e-300)
    return {
        "statistic": statistic,
        "df": int(rank),
        "p_value": f_p_value(statistic * equivalent, int(rank), df),
        "df_error": float(pooled_df(df, increase / (1 + increase), complete)),
    }
