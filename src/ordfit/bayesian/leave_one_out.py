"""Leave-one-out cross-validation by Pareto-smoothed importance sampling, and model comparison.

The method is that of Vehtari, Gelman and Gabry (2017); arviz-stats smooths the weights.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats
from ordfit.bayesian.pointwise import log_probabilities
from ordfit.bayesian.record import BayesFit, require_bayes
from ordfit.bayesian.whole_groups import WholeGroups
from ordfit.core.likelihood.rows import merge_repeats, row_blocks
from ordfit.core.sampling.nuts import load_extra
from ordfit.errors import OrdfitError, caution, listing, refuse_unknown
from ordfit.messages import Message
from ordfit.record.grouping import Grouping, grouping
from ordfit.render.tables import Table
from ordfit.runtime.progress import progress
from ordfit.simulation.counts import frequencies

By = str | Sequence[str] | None

_BLOCK_VALUES = 2**23
_FEWEST_DRAWS = 100
_POINTWISE = ["elpd", "p_loo", "pareto_k"]
_HIGHER = "A higher elpd means better predictions."
_NOT_GROUPS = Message(
    "This leaves out rows, not groups: it judges predictions of another answer from a group that "
    "was seen, and not of answers from a new group. For those, name the groups with {by=}."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Loo(Table):
    """What `of.loo` returns: `elpd_loo`, `p_loo` and `looic`, with their standard errors."""

    pointwise: pd.DataFrame
    """For each fitted row: its `weight`, and `elpd`, `p_loo` and `pareto_k` of one answer.
    With `by` the same for each group, whose weight is 1."""
    fit: BayesFit
    groups: Grouping | None = None
    """The groups that were left out, or None for single observations."""

    @property
    def elpd(self) -> float:
        """The expected log predictive density."""
        return float(self.frame["estimate"].iloc[0])

    @property
    def std_error(self) -> float:
        return float(self.frame["std_error"].iloc[0])

    @property
    def p_loo(self) -> float:
        """The effective number of parameters."""
        return float(self.frame["estimate"].iloc[1])


def _left_out(log_p: Floats) -> tuple[float, float, float]:
    """One row's elpd, p_loo and Pareto k, from its log-probability under each draw."""
    from arviz_stats.base import array_stats

    fitted = math.log(np.exp(log_p - log_p.max()).mean()) + log_p.max()
    if np.ptp(log_p) < 1e-8:  # The answer is certain, so its weights have no tail to fit.
        return fitted, 0.0, 0.0
    with np.errstate(all="ignore"):
        log_weights, k = array_stats.psislw(log_p)
    elpd = float(special.logsumexp(log_weights + log_p))
    return elpd, fitted - elpd, float(k)


def _by_group(fit: BayesFit, groups: Grouping) -> pd.DataFrame:
    rows = fit.fitted_rows("loo()")
    log_p, noise = WholeGroups(fit.form.model, rows, fit.uncertainty, groups.groups).integrate()
    found = [_left_out(own) for own in np.ascontiguousarray(log_p.T)]
    table = pd.DataFrame(found, groups.labels, _POINTWISE)
    # The integrals' noise leaves elpd as it is, but adds its variance to the fitted density.
    return table.assign(p_loo=table["p_loo"] - noise, weight=1)


def _by_row(fit: BayesFit) -> pd.DataFrame:
    counts, draws = frequencies(fit, "loo()"), len(fit.uncertainty.parameters)
    rows, places = merge_repeats(fit.fitted_rows("loo()"))
    found = []
    with progress("Leaving out", len(rows), "row") as tick:
        for block in row_blocks(len(rows), max(1, _BLOCK_VALUES // draws)):
            for log_p in log_probabilities(fit.form.model, rows.take(block), fit.uncertainty).T:
                found.append(_left_out(np.ascontiguousarray(log_p)))
                tick()
    index = fit.fitted_design("loo()").frame.index
    table = pd.DataFrame(np.array(found)[places], index, _POINTWISE)
    return table.assign(weight=1 if counts is None else counts)


def _total(values: Floats, weights: Floats) -> tuple[float, float]:
    """The sum over the observations, and its standard error."""
    spread = np.cov(values, aweights=weights, ddof=0) * weights.sum() / (weights.sum() - 1)
    return float(values @ weights), math.sqrt(weights.sum() * spread)


def _loo_cautions(result: Loo, name: str = "") -> list[str]:
    """Warn of rows or groups that importance sampling cannot leave out, and of a bad run."""
    fit, pointwise, what = result.fit, result.pointwise, "groups" if result.groups else "rows"
    limit = min(0.7, 1 - 1 / math.log10(len(fit.uncertainty.parameters)))
    rows, doubts = pointwise.index[~(pointwise["pareto_k"] <= limit)], []
    if len(rows):
        doubts.append(
            f"Pareto k is above {limit:.2g} in {len(rows):,} of {len(pointwise):,} {what}{name} "
            f"({listing(rows, most=5)}). Each sways the fit too much to be left out by "
            f"reweighting, so elpd is likely too high. Look at those {what}, or refit without each."
        )
    if not fit.converged:
        doubts.append(f"The chains{name} did not pass their checks, so elpd is unreliable.")
    for doubt in doubts:
        caution(doubt)
    return doubts


def _what_is_left_out(fits: list[BayesFit], groups: Grouping | None) -> list[str]:
    if groups is None:
        mixed = any(fit.effects for fit in fits)
        return [f"Each observation is left out in turn. {_HIGHER}", *[_NOT_GROUPS] * mixed]
    kept = {name: None for fit in fits for name in groups.shared(fit)}
    notes = [
        f"Each of the {len(groups.labels):,} groups of {groups.name!r} is left out in turn, and "
        f"its answers are predicted together, as those of a new group. {_HIGHER}"
    ]
    return notes + [f"The effects of {listing(kept)} are learnt from the other groups."] * bool(
        kept
    )


def _cross_validate(fit: BayesFit, by: By) -> Loo:
    """The result without its notes."""
    load_extra(sampler=False)
    if fit.prior_only:
        raise OrdfitError("loo() needs a posterior, and this fit has prior_only=True.")
    if (draws := len(fit.uncertainty.parameters)) < _FEWEST_DRAWS:
        raise OrdfitError(f"loo() needs at least {_FEWEST_DRAWS} draws, and this fit has {draws}.")
    groups = None if by is None else grouping(fit, by, "loo()")
    pointwise = _by_row(fit) if groups is None else _by_group(fit, groups)
    weights = pointwise["weight"].to_numpy(float)
    elpd, p_loo = (_total(pointwise[name].to_numpy(), weights) for name in ("elpd", "p_loo"))
    rows = [("elpd_loo", *elpd), ("p_loo", *p_loo), ("looic", -2 * elpd[0], 2 * elpd[1])]
    frame = pd.DataFrame(rows, columns=["term", "estimate", "std_error"])
    title = f"Leave-one-{'group-' * bool(groups)}out cross-validation"
    return Loo(frame, title, digits=1, pointwise=pointwise, fit=fit, groups=groups)


def loo(fit: BayesFit, by: By = None, **unknown: object) -> Loo:
    """How well a Bayesian fit predicts each observation from all the others (PSIS-LOO).

    Args:
        by: a column of the data, or several as in "school:room", whose groups are left out whole.
            The random effects within a group are integrated out.
    """
    refuse_unknown(loo, unknown)
    result = _cross_validate(require_bayes(fit, "loo()"), by)
    largest = f"The largest Pareto k is {result.pointwise['pareto_k'].max():.2f}."
    notes = (*_what_is_left_out([fit], result.groups), largest, *_loo_cautions(result))
    return replace(result, notes=notes)


def _names(fits: list[BayesFit]) -> list[str]:
    """Each formula with the options that not all fits share, numbered if that is not enough."""
    shared = set.intersection(*(set(fit.form.option_words) for fit in fits))
    names = [
        ", ".join([fit.formula, *(word for word in fit.form.option_words if word not in shared)])
        for fit in fits
    ]
    return names if len(set(names)) == len(names) else [f"{j}: {n}" for j, n in enumerate(names, 1)]


def _observations(fit: BayesFit) -> pd.DataFrame:
    design = fit.fitted_design("loo_compare()")
    answers = np.array(design.blueprint.response.labels)[design.y]
    weights = 1.0 if design.weights is None else design.weights
    return pd.DataFrame({"answer": answers, "weight": weights}, design.frame.index)


def _check_alike(names: list[str], results: list[Loo]) -> None:
    """Refuse results that left out different things."""
    splits = [np.empty(0) if r.groups is None else r.groups.groups.codes for r in results]
    words = [f"whole groups of {r.groups.name!r}" if r.groups else "single rows" for r in results]
    for name, split, own in zip(names, splits, words, strict=True):
        if not np.array_equal(split, splits[0]):
            raise OrdfitError(
                f"{names[0]!r} leaves out {words[0]}, and {name!r} "
                f"{'other groups of that name' if own == words[0] else own}, so their elpds are "
                "not comparable. Leave out the same groups in both."
            )


def loo_compare(
    *fits: BayesFit | Loo | Mapping[str, BayesFit | Loo], by: By = None, **unknown: object
) -> Table:
    """Bayesian fits to the same observations, from the best at predicting them to the worst.

    Pass the fits or their results from `of.loo` one by one, or one dict of them by name.

    Args:
        by: the groups to leave out of each fit, as in `of.loo`.
    """
    refuse_unknown(loo_compare, unknown)
    named = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping) else None
    given = list(named.values() if named else fits)
    models = [x.fit if isinstance(x, Loo) else require_bayes(x, "loo_compare()") for x in given]
    if len(models) < 2:
        raise OrdfitError("loo_compare() needs at least two fits. For one, call of.loo.")
    names = list(map(str, named)) if named else _names(models)
    for name, fit in zip(names[1:], models[1:], strict=True):
        if not _observations(fit).equals(_observations(models[0])):
            raise OrdfitError(
                f"{names[0]!r} and {name!r} were fitted to different rows, answers or weights "
                f"({models[0].nobs:,} and {fit.nobs:,} observations). Fit both to the same data, "
                "after dropping the rows that either lacks."
            )
    results = [
        x if isinstance(x, Loo) and by is None else _cross_validate(fit, by)
        for x, fit in zip(given, models, strict=True)
    ]
    _check_alike(names, results)
    tables = [result.pointwise for result in results]
    weights = tables[0]["weight"].to_numpy(float)
    elpds = [table["elpd"].to_numpy() for table in tables]
    best = max(elpds, key=weights.dot)
    frame = pd.DataFrame(
        [
            (name, *_total(elpd, weights), *_total(elpd - best, weights), table["p_loo"] @ weights)
            for name, elpd, table in zip(names, elpds, tables, strict=True)
        ],
        columns=["model", "elpd_loo", "std_error", "elpd_diff", "se_diff", "p_loo"],
    )
    notes = _what_is_left_out(models, results[0].groups)
    notes.insert(1, "A difference of less than 4, or of less than twice se_diff, says little.")
    for name, result in zip(names, results, strict=True):
        notes += _loo_cautions(result, f" of {name!r}")
    ranked = frame.sort_values("elpd_loo", ascending=False, kind="stable", ignore_index=True)
    return Table(ranked, "Leave-one-out comparison", tuple(notes), digits=1)
