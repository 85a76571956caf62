"""Compares fits of the same rows: by likelihood ratios, and by information criteria."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import special

from ordfit.core.small_sample.freedom import Reference
from ordfit.data.arguments import Seed, check_count, generator
from ordfit.errors import OrdfitError, caution, refusal, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.fitting.updating import shared_rows
from ordfit.inference.comparable import (
    common_integrator,
    comparable,
    in_words,
    named_fits,
    setup_of,
)
from ordfit.inference.hypotheses import ratio_reference, ratio_uncertainty, with_error_df
from ordfit.inference.imputed import RATIO_NOTE, common_loglik, each_likelihood, pooled_ratio
from ordfit.inference.monotonic import order_notes
from ordfit.inference.nesting import boundaries, lacking_thresholds, why_not_nested
from ordfit.inference.refits import Setup, settled
from ordfit.inference.replicates import replicate
from ordfit.inference.wald import wald_table
from ordfit.record.naming import with_vocabulary
from ordfit.render.tables import Table
from ordfit.simulation.answers import draw_sample
from ordfit.simulation.counts import frequencies

_ROUNDING = 1e-4
"""Likelihood-ratio statistics that differ by less are equal."""


def _criteria(fits: dict[str, LikelihoodFit]) -> pd.DataFrame:
    records = [(name, fit.df, fit.loglik, fit.aic, fit.bic) for name, fit in fits.items()]
    return pd.DataFrame(records, columns=["term", "parameters", "loglik", "aic", "bic"])


@with_vocabulary
def aic_table(*fits: Fit | Iterable[Fit] | Mapping[str, Fit], **unknown: object) -> Table:
    """Rank fits of the same rows by AIC. They need not be nested; a dict gives them names."""
    refuse_unknown(aic_table, unknown)
    named, notes = comparable(fits, "aic_table")
    frame = _criteria(named).rename(columns={"term": "model"})
    frame = frame.sort_values("aic", kind="stable", ignore_index=True)
    frame["delta_aic"] = frame["aic"] - frame["aic"].min()
    frame["weight"] = special.softmax(-frame["delta_aic"].to_numpy() / 2).round(12)
    return Table(frame, "Information criteria", (*notes, "weight is the Akaike weight."))


def common_rows(*fits: Fit | Iterable[Fit] | Mapping[str, Fit], **unknown: object) -> Any:
    """The fits on the rows that they all use, so that they can be compared.

    They come back as a list, or as a dict if they came as one. Only those that had other rows are
    fitted again. Rows are matched by the index of each fit's data.
    """
    refuse_unknown(common_rows, unknown)
    named = named_fits(fits, "common_rows")
    for fit in named.values():
        check_fit("common_rows", fit)
    pairs = zip(named.values(), shared_rows(list(named.values())), strict=True)
    found = [fit if rows is None else fit.update(subset=rows) for fit, rows in pairs]
    return dict(zip(fits[0], found, strict=True)) if isinstance(fits[0], Mapping) else found


def _null_statistic(
    small: Setup, large: Setup, counts: NDArray[np.int64] | None, rng: Generator
) -> float:
    rows, which = draw_sample(small.model, small.rows, small.start, rng, counts)
    wider = replace(large.rows.take(which), y=rows.y, weights=rows.weights)
    low, high = small.refit(rows), large.refit(wider)
    return np.nan if low is None or high is None else max(2 * (high.loglik - low.loglik), 0.0)


def _bootstrap_test(
    small: LikelihoodFit, large: LikelihoodFit, draws: int, rng: Generator, jobs: int | None
) -> tuple[float, str]:
    alike = small.form.same_categories and large.form.same_categories
    alike = alike or small.form.cut_labels == large.form.cut_labels
    if not (alike and np.array_equal(small.form.seen, large.form.seen)):
        raise OrdfitError(
            "A bootstrap test needs the same categories in both models, but only one of them keeps "
            "an empty category. Leave bootstrap out, or take that category out of levels=."
        )
    counts = frequencies(small, "A bootstrap test")
    work = partial(_null_statistic, setup_of(small), setup_of(large), counts)
    null = np.array(replicate(work, draws, rng, jobs, "Bootstrap test"))
    good = np.count_nonzero(np.isfinite(null))
    p = (1 + np.count_nonzero(null >= 2 * (large.loglik - small.loglik) - _ROUNDING)) / (1 + good)
    return p, (
        f"the p-value is from a parametric bootstrap of {draws:,} replicates, of which "
        f"{draws - good:,} failed; its Monte Carlo error is {np.sqrt(p * (1 - p) / (1 + good)):.2g}"
    )


def _ratio_test(known: Reference, statistic: float, df: int, edges: int) -> tuple[float, str]:
    p = known.ratio_p_value(statistic, df)
    if edges == 1:
        fewer = known.ratio_p_value(statistic, df - 1) if df > 1 else statistic < _ROUNDING
        return (p + float(fewer)) / 2, (
            "one parameter is tested at its boundary, so the p-value is from a 50:50 mixture of "
            f"chi-squares with {df - 1} and {df} df"
        )
    conservative = (
        f"{edges} variances are tested at their boundary, so the chi-square p-value is too large. "
        "bootstrap=1000 gives a better one"
    )
    return p, conservative if edges else ""


def _check_nested(first: str, second: str, fits: dict[str, LikelihoodFit]) -> None:
    reason = why_not_nested(setup_of(fits[first]), setup_of(fits[second]))
    if reason or fits[first].df == fits[second].df:
        why = f"which cannot reproduce its {reason}" if reason else "which has as many parameters"
        raise OrdfitError(
            f"{first} is not nested in {second}, {why}, so there is no likelihood-ratio test. "
            "Compare them with of.aic_table."
        )


def _same_imputation(small: Fit, large: Fit) -> bool:
    """Whether the columns that both models read hold the same values."""
    frames = [fit.fitted_design("Comparing these fits").frame for fit in (small, large)]
    read = small.form.blueprint.variables.keys() & large.form.blueprint.variables.keys()
    names = {small.form.blueprint.response.name, *read}.intersection(*map(set, frames))
    return all(np.array_equal(frames[0][name], frames[1][name]) for name in names)


def _pooled_anova(named: dict[str, Fit]) -> Table:
    """The tests of each imputation's fits, pooled."""
    names = sorted(named, key=lambda name: named[name].imputed[0].df)
    members = {name: each_likelihood(named[name], "Comparing fits with anova()") for name in names}
    for first, second in reversed(list(pairwise(names))):
        left, members[first] = members[first], []
        for large in members[second]:
            same = [k for k, small in enumerate(left) if _same_imputation(small, large)]
            members[first] += [left.pop(same[0])] if same else []
        if left or len(members[first]) < len(members[second]):
            raise OrdfitError(
                f"{first} and {second} were not fitted to the same imputations, so their "
                "likelihoods cannot be compared."
            )
    each = [dict(zip(names, fits, strict=True)) for fits in zip(*members.values(), strict=True)]
    tables = [anova(fits).frame.set_index("term") for fits in each]
    setups = [[setup_of(fit) for fit in members[name]] for name in names]
    mixed = [fit for fits in members.values() for fit in fits if fit.form.model.random]
    integrator = common_integrator(mixed) if mixed else None
    common = [common_loglik([s._replace(integrator=integrator) for s in own]) for own in setups]
    columns, tests = ["statistic", "df", "p_value", "df_error"], [dict[str, Any]()]
    for name, (low, high) in zip(names[1:], pairwise(common), strict=True):
        own = pd.DataFrame([table.loc[name] for table in tables]).reindex(columns=columns)
        tests.append(pooled_ratio(own.fillna({"df_error": np.inf}), max(2 * (high - low), 0.0)))
    frame = _criteria(each[0])[["term", "parameters"]].join(pd.DataFrame(tests, columns=columns))
    notes = (*(f"{name}: {in_words(named[name])}" for name in names), RATIO_NOTE.format(len(each)))
    return Table(frame, "Likelihood-ratio tests", notes, headings={"term": "model"})


@with_vocabulary
def anova(
    *fits: Fit | Iterable[Fit] | Mapping[str, Fit],
    type: int | None = None,
    bootstrap: int = 0,
    seed: Seed = None,
    jobs: int | None = None,
    **unknown: object,
) -> Table:
    """Likelihood-ratio tests between nested fits, or Wald tests of the terms of one.

    Args:
        fits: one fit, or several of the same rows; a dict gives them names. Several are sorted by
            their size, and each is tested against the one before.
        type: for one fit, 2 (the default) or 3.
        bootstrap: for several fits, take p-values from this many samples of the smaller model.
        seed, jobs: as in `bootstrap`.
    """
    refuse_unknown(anova, unknown)
    check_count("bootstrap", bootstrap, least=0)
    if len(fits) == 1 and isinstance(fits[0], Fit):
        if bootstrap:
            raise OrdfitError("bootstrap= compares two or more fits. Pass the smaller model too.")
        return wald_table(fits[0], 2 if type is None else type)
    if type is not None:
        raise OrdfitError("type= is for the terms of one fit. Leave it out to compare several.")
    if fits and not isinstance(fits[0], Mapping | list | tuple):
        check_fit("anova", fits[0])
    given = named_fits(fits, "anova")
    if all(getattr(fit, "imputed", ()) for fit in given.values()):
        if bootstrap:
            raise refusal("Pooled fits have no bootstrap test. Leave {bootstrap=} out.")
        return _pooled_anova(given)
    named, notes = comparable(fits, "anova")
    named = dict(sorted(named.items(), key=lambda item: item[1].df))
    tests, rng = [(np.nan, np.nan, np.nan, np.nan)], generator(seed)
    for (first, small), (second, large) in pairwise(named.items()):
        _check_nested(first, second, named)
        statistic, df = max(2 * (large.loglik - small.loglik), 0.0), large.df - small.df
        if lacking := lacking_thresholds(setup_of(small), setup_of(large)):
            df += lacking
            notes.append(
                f"{second} against {first}: df also counts {lacking} thresholds of categories that "
                "nobody chose for some items. If those items do not offer them, common thresholds "
                "are wrong without any test."
            )
        if worse := large.loglik < small.loglik - 0.01:
            notes.append(
                f"{second} fits worse than its special case {first}: it is not at its best, so "
                "there is no test."
            )
            caution(notes[-1])
        if worse or not (settled(small) and settled(large)):
            tests.append((np.nan, df, np.nan, np.nan))
            continue
        if bootstrap:
            (p, how), reference = _bootstrap_test(small, large, bootstrap, rng, jobs), Reference()
        else:
            setups = setup_of(small), setup_of(large)
            reference = ratio_reference(*setups, ratio_uncertainty(large))
            p, how = _ratio_test(reference, statistic, df, boundaries(*setups))
        tests.append((statistic, df, p, reference.df))
        notes += [f"{second} against {first}: {how}."] * bool(how)
        notes += [f"{second} against {first}. {note}" for note in order_notes(reference, statistic)]
    figures, by_f = with_error_df(
        pd.DataFrame(tests, columns=["statistic", "df", "p_value", "df_error"])
    )
    frame = _criteria(named).join(figures)
    return Table(frame, "Likelihood-ratio tests", (*notes, *by_f), headings={"term": "model"})
