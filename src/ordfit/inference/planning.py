"""Power by simulation, for studies of other sizes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from numbers import Real

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import special

from ordfit import limits
from ordfit.arrays import Bools, Floats, Ints
from ordfit.core.estimation.estimate import Estimate
from ordfit.core.likelihood.rows import Rows
from ordfit.errors import OrdfitError, caution, check_choice, refuse_unknown, suggestion
from ordfit.fitting.fit import Fit, check_fit
from ordfit.inference.arguments import choose
from ordfit.inference.hypotheses import ratio_reference
from ordfit.inference.refits import PARTS, Setup, copy_clusters
from ordfit.inference.replicates import replicate
from ordfit.inference.terms import Change, droppable
from ordfit.record import reported
from ordfit.record.monotonic import effect_steps
from ordfit.render.tables import Table
from ordfit.simulation.answers import (
    Seed,
    check_count,
    draw_sample,
    frequencies,
    generator,
    new_rows,
)
from ordfit.uncertainty import DIFFERENCE, from_covariance
from ordfit.uncertainty.base import ParameterFunction

Sizes = int | Iterable[int] | Mapping[str, int | Iterable[int]] | None


def _systematic_sample(
    rows: Rows, codes: Ints, shares: Floats, count: int, rng: Generator
) -> NDArray[np.intp]:
    """Evenly spaced picks among units sorted by their predictors, which keeps them balanced."""
    sizes = np.bincount(codes)
    sets = () if rows.threshold_set is None else (rows.threshold_set,)
    columns = (*rows.location, *rows.nominal, *rows.scale, *sets)
    keys = [np.unique(np.bincount(codes, x) / sizes, return_inverse=True)[1] for x in columns]
    order = np.lexsort([rng.random(len(sizes)), *sorted(keys, key=np.max, reverse=True)])
    ends = shares[order].cumsum()
    marks = (np.arange(count) + rng.random()) * ends[-1] / count
    picks: NDArray[np.intp] = order[np.searchsorted(ends, marks)]
    return picks


def resized(rows: Rows, sizes: Mapping[int | None, int], rng: Generator) -> Rows:
    """The design with so many groups of each of these random terms; None stands for single rows."""
    for term, count in sizes.items():
        if term is None:
            picks = _systematic_sample(
                rows, np.arange(len(rows), dtype=np.int32), rows.weights, count, rng
            )
            rows = replace(rows.take(picks), weights=np.ones(count))
        else:
            codes, _, levels = rows.random[term]
            picks = _systematic_sample(rows, codes, np.ones(levels), count, rng)
            rows = copy_clusters(rows, codes, picks)[0]
    return rows


def _ratio_p_value(large: Setup, found: Estimate, small: Setup) -> float:
    null = small.refit(small.rows)
    if null is None or null.df == found.df:
        return np.nan
    reference = ratio_reference(small, large, from_covariance(found.covariance))
    return reference.ratio_p_value(max(2 * (found.loglik - null.loglik), 0), found.df - null.df)


@dataclass(frozen=True)
class Study:
    """Called with a generator, it runs once and gives each test's p-value, NaN if that failed."""

    truth: Setup
    sizes: Mapping[int | None, int]
    coefficients: list[int]
    """The parameters that get Wald tests. A monotonic effect goes by its first step."""
    drops: list[Change]
    """The terms that get likelihood-ratio tests."""

    def __call__(self, rng: Generator) -> Floats:
        truth, rows = self.truth, resized(self.truth.rows, self.sizes, rng)
        model = truth.model
        counts = None if (rows.weights == 1).all() else np.rint(rows.weights).astype(np.int64)
        rows = draw_sample(truth.model, rows, truth.start, rng, counts)[0]
        found = truth.refit(
            rows, errors=truth.small_sample or not self.drops or bool(model.monotonic)
        )
        if found is not None and self.drops:
            large = truth._replace(rows=rows)
            return np.array([_ratio_p_value(large, found, drop(large)) for drop in self.drops])
        if found is None:
            return np.full(len(self.coefficients) + len(self.drops), np.nan)
        known = from_covariance(found.covariance)
        known = replace(known, flat=known.flat[:, :0])
        joint = known.propagate(found.parameters, ParameterFunction())[:, self.coefficients]
        p_values = known.summarise(joint, DIFFERENCE, 0.025)["p_value"]
        p_values = np.where(found.estimability[self.coefficients] == 0, p_values, np.nan)
        for effect, steps in zip(
            model.monotonic, effect_steps(model, found.parameters, known), strict=False
        ):
            if (first := model.steps_of(effect)[0]) in self.coefficients:
                finite = not found.estimability[model.steps_of(effect)].any()
                p_values[self.coefficients.index(first)] = steps.test.p_value if finite else np.nan
        return p_values


def _template(fit: Fit, data: object) -> Rows:
    if fit.sample.robust:
        raise OrdfitError(
            "power() simulates from the model, which knows nothing of a survey's design or of "
            "clusters. Fit the clusters as random terms instead."
        )
    if data is not None:
        return new_rows(fit, data)
    if fit.design is None:
        raise OrdfitError(
            "power() needs the layout of the study. Pass data= with one row for each planned "
            "answer of a few participants, and a column for each predictor and grouping factor."
        )
    if fit.form.model.random:
        frequencies(fit, "power()")
    return fit.fitted_rows("power()")


def _plans(
    fit: Fit, rows: Rows, sizes: Sizes
) -> tuple[dict[str, int | None], list[tuple[int, ...]]]:
    """What can be resized, each with its random term, and every combination of the sizes."""
    terms: dict[str, int | None] = {p.group: t for t, p in enumerate(fit.form.blueprint.random)}
    terms = terms or {"rows": None}
    now = {
        k: round(rows.weights.sum()) if t is None else rows.random[t].levels
        for k, t in terms.items()
    }
    if sizes is not None and not isinstance(sizes, Mapping) and len(terms) > 1:
        example = {name: [count, 2 * count] for name, count in now.items()}
        raise OrdfitError(f"Say which grouping factor each size is for, as in sizes={example}.")
    given: Mapping[str, int | Iterable[int]] = now
    if sizes is not None:
        given = sizes if isinstance(sizes, Mapping) else dict.fromkeys(now, sizes)
    choices: list[list[int]] = []
    for name, counts in given.items():
        if name not in terms:
            raise OrdfitError(
                f"sizes names {name!r}, which cannot be resized. {suggestion(name, terms)}"
            )
        choices.append(list(counts) if isinstance(counts, Iterable) else [counts])
        for count in choices[-1] or [0]:
            check_count(f"Each size of {name!r}", count, least=2)
    growth = np.prod([max(counts) / now[name] for name, counts in zip(given, choices, strict=True)])
    total = growth * (len(rows) if rows.random else rows.weights.sum())
    if total * (4 + len(rows.location)) > limits.DESIGN_CELLS:
        raise OrdfitError(f"The largest study would have {total:,.0f} rows. Ask for smaller sizes.")
    return {name: terms[name] for name in given}, list(product(*choices))


def _tally(significant: Bools) -> dict[str, Floats]:
    """The share of significant replicates, with Wilson's 95% interval."""
    share, count = significant.mean(axis=0), len(significant)
    error, pull = np.sqrt(share * (1 - share) / count), special.ndtri(0.975) ** 2 / count
    centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (np.array([centre - reach, centre + reach]) / (1 + pull)).round(12)
    return {"power": share, "std_error": error, "conf_low": low, "conf_high": high}


def _targets(
    fit: Fit, test: str, terms: str | Iterable[str] | None
) -> tuple[list[str], list[int], list[Change]]:
    """The tests' names, and what `Study` needs to run them."""
    drops, first = droppable(fit.form.blueprint), reported.first_reported(fit.form.model)
    labels = enumerate(reported.parameter_labels(fit.form), first)
    places = {label.unique: place for place, label in labels if label.part in PARTS}
    places = {
        name: place for name, place in places.items() if not np.isnan(fit.estimability[place])
    }
    offered = list(places if test == "wald" else drops)
    names = [offered[place] for place in choose(terms, offered)]
    if not names:
        raise OrdfitError("power() needs a fixed term to test.")
    if test == "wald":
        return names, [places[name] for name in names], []
    return names, [], [drops[name] for name in names]


def power(
    fit: Fit,
    sizes: Sizes = None,
    *,
    data: object = None,
    terms: str | Iterable[str] | None = None,
    test: str = "wald",
    alpha: float = 0.05,
    nsim: int = 500,
    seed: Seed = None,
    jobs: int | None = None,
    **unknown: object,
) -> Table:
    """How often studies drawn from this model would find each effect.

    Args:
        fit: a fit, or a model from `of.specify`. Its parameters are taken as the truth.
        sizes: numbers of groups, as in `{"subject": [20, 40], "item": [16, 32]}`, of which every
            combination is run. Without random terms, numbers of rows.
        data: the layout whose groups or rows are copied; by default the fitted rows.
        terms: what to test: coefficients for Wald tests, terms for likelihood ratios.
        test: "wald" for each coefficient, or "lr" for each term that `drop1` would test.
        alpha: the level of the two-sided tests.
        nsim: simulated studies of each size.
        seed, jobs: as in `bootstrap`.
    """
    options = ("sizes", "data", "terms", "test", "alpha", "nsim", "seed", "jobs")
    refuse_unknown("power", unknown, options)
    check_fit("power", fit)
    check_choice("test", test, ("wald", "lr"))
    check_count("nsim", nsim)
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise OrdfitError(f"alpha must lie between 0 and 1, such as 0.05, not {alpha!r}.")
    if np.isinf(fit.estimability).any():
        raise OrdfitError("An estimate is infinite. State plausible effects with of.specify.")
    truth = Setup.of(fit, _template(fit, data))
    truth = truth.adjusted_as(fit)
    names, coefficients, drops = _targets(fit, test, terms)
    if test == "lr":
        truth = truth._replace(firth=False)
    (factors, plans), rng, frames = _plans(fit, truth.rows, sizes), generator(seed), []
    for plan in plans:
        study = Study(truth, dict(zip(factors.values(), plan, strict=True)), coefficients, drops)
        shown = dict(zip(factors, plan, strict=True))
        p = np.array(replicate(study, nsim, rng, jobs, f"Power at {' x '.join(map(str, plan))}"))
        figures = {"term": names, **_tally(p < alpha), "failed": np.isnan(p).sum(axis=0)}
        shown = {f"{name}_" if name in figures else name: n for name, n in shown.items()}
        frames.append(pd.DataFrame(shown | figures))
    frame = pd.concat(frames, ignore_index=True)
    notes = [
        f"The share of {nsim:,} simulated studies in which the two-sided "
        f"{'Wald' if test == 'wald' else 'likelihood-ratio'} test has p < {alpha:g}, with its "
        "Monte Carlo error and 95% interval. The model's parameters are taken as true.",
        "A study with no test, for separation or no convergence, has failed and found nothing.",
        *["The tests allow for few groups, as those of a fit do."] * truth.small_sample,
    ]
    if frame["failed"].max() > 0.1 * nsim:
        notes.append(f"Up to {frame['failed'].max():,} of {nsim:,} studies of one size failed.")
        caution(f"{notes[-1]} Such studies may be too small for this model.")
    return Table(frame, "Power by simulation", tuple(notes))
