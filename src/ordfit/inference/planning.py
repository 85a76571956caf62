"""Power by simulation, for studies of other sizes and effects."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from numpy.random import Generator
from numpy.typing import NDArray

from ordfit import limits
from ordfit.arrays import Bools, Floats, Ints
from ordfit.core.estimation.estimate import Estimate
from ordfit.core.likelihood.rows import Rows
from ordfit.data.arguments import Seed, check_count, check_share, generator
from ordfit.errors import (
    OrdfitError,
    caution,
    check_choice,
    listing,
    refusal,
    refuse_unknown,
    suggestion,
)
from ordfit.fitting.fit import Fit, check_fit
from ordfit.fitting.specification import changed_parameters
from ordfit.inference.arguments import LAYOUT, choose
from ordfit.inference.hypotheses import ratio_reference
from ordfit.inference.refits import PARTS, Setup, copy_clusters
from ordfit.inference.replicates import replicate
from ordfit.inference.sizing import find_size
from ordfit.inference.terms import Change, droppable
from ordfit.inference.two_arms import two_arms
from ordfit.messages import Message, shell_word
from ordfit.record import reported
from ordfit.record.monotonic import effect_steps
from ordfit.record.naming import with_vocabulary
from ordfit.render.tables import Table
from ordfit.simulation.answers import draw_sample, new_rows
from ordfit.simulation.counts import frequencies
from ordfit.uncertainty import DIFFERENCE, from_covariance
from ordfit.uncertainty.base import ParameterFunction
from ordfit.uncertainty.shares import wilson_interval

Sizes = int | Iterable[int] | Mapping[str, int | Iterable[int]] | None

_SEARCHED_ROWS = 200_000
"""The largest study that the search for a size tries, unless the layout itself is larger."""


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
        raise refusal(
            "Power needs the layout of the study. Pass {layout} with one row for each planned "
            "answer of a few participants, and a column for each predictor and grouping factor.",
            layout=LAYOUT,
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
        flags = (shell_word({name: shell_word(own)}) for name, own in example.items())
        raise refusal(
            "Say which grouping factor each size is for, as in {words}.",
            words=Message.worded(f"sizes={example}", " ".join(f"--sizes {own}" for own in flags)),
        )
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
    error = np.sqrt(share * (1 - share) / count)
    low, high = wilson_interval(share, count, 0.025)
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


def _free_factor(fit: Fit, rows: Rows, sizes: Sizes) -> tuple[str, dict[str, int], int]:
    """What a search may resize, every size at its start, and the most that it may try."""
    factors, (now,) = _plans(fit, rows, None)
    named, plans = _plans(fit, rows, sizes if isinstance(sizes, Mapping) else {})
    free = [name for name in factors if name not in named]
    if len(free) != 1 or len(plans) > 1 or not isinstance(sizes, Mapping | None):
        raise refusal(
            "{target=} finds one size, among {terms}. Leave that one out of {sizes=}, and give "
            "each of the others a single size there.",
            terms=listing(factors),
        )
    start = dict(zip(factors, now, strict=True))
    fixed = dict(zip(named, plans[0], strict=True))
    each = (len(rows) if rows.random else rows.weights.sum()) / start[free[0]]
    each *= np.prod([size / start[name] for name, size in fixed.items()])
    return free[0], start | fixed, max(int(_SEARCHED_ROWS / each), start[free[0]])


def _truth(fit: Fit, data: object, coef: object, sd: object) -> Setup:
    if np.isinf(fit.estimability).any():
        raise OrdfitError("An estimate is infinite. State plausible effects with of.specify.")
    truth = Setup.of(fit, _template(fit, data)).adjusted_as(fit)
    return truth._replace(start=changed_parameters(fit, coef, sd))


@with_vocabulary
def power(
    fit: Fit | None = None,
    sizes: Sizes = None,
    *,
    target: float | None = None,
    coef: Mapping[str, float] | None = None,
    sd: Mapping[str, float] | None = None,
    data: object = None,
    terms: str | Iterable[str] | None = None,
    test: str = "wald",
    alpha: float = 0.05,
    nsim: int = 500,
    seed: Seed = None,
    jobs: int | None = None,
    control: object = None,
    odds_ratio: object = None,
    allocation: float = 0.5,
    **unknown: object,
) -> Table:
    """How often studies would find each effect, or how large they must be to find it.

    With a model, this simulates. Without one, it plans two arms by Whitehead's formula.

    Args:
        fit: a fit, or a model from `of.specify`. Its parameters are taken as the truth.
        sizes: numbers of groups, as in `{"subject": [20, 40], "item": [16, 32]}`, of which every
            combination is run. Without random terms, numbers of rows.
        target: a wanted power, for which to find the one size that `sizes` leaves out.
        coef, sd: values to take in place of the model's, named as in `of.specify`.
        data: the layout whose groups or rows are copied; by default the fitted rows.
        terms: what to test: coefficients for Wald tests, terms for likelihood ratios.
        test: "wald" for each coefficient, or "lr" for each term that `drop1` would test.
        alpha: the level of the two-sided tests.
        nsim: simulated studies of each size.
        seed, jobs: as in `bootstrap`.
        control: for two arms, the control arm's shares or counts, from the lowest category up.
        odds_ratio: of a higher answer in the treated arm; one or several.
        allocation: the share of the rows that is treated.
    """
    refuse_unknown(power, unknown)
    check_share("alpha", alpha, 0.05)
    if target is not None:
        check_share("target", target, 0.8)
        if target <= alpha:
            raise refusal("{target=} is a power, such as 0.8, and must be above {alpha=}.")
    if fit is None:
        if any(option is not None for option in (coef, sd, data, terms)):
            raise refusal("{coef=}, {sd=}, {data=} and {terms=} go with a model.")
        return two_arms(control, odds_ratio, sizes, target, allocation, alpha)
    check_fit("power", fit)
    if control is not None or odds_ratio is not None or allocation != 0.5:
        raise refusal(
            "{control=}, {odds_ratio=} and {allocation=} plan two arms without a model. Change a "
            "model's effects with {coef=}."
        )
    check_choice("test", test, ("wald", "lr"))
    check_count("nsim", nsim)
    truth, rng = _truth(fit, data, coef, sd), generator(seed)
    names, coefficients, drops = _targets(fit, test, terms)
    if test == "lr":
        truth = truth._replace(firth=False)

    def simulate(wanted: Sizes, count: int) -> pd.DataFrame:
        (factors, plans), frames = _plans(fit, truth.rows, wanted), []
        for plan in plans:
            study = Study(
                truth, dict(zip(factors.values(), plan, strict=True)), coefficients, drops
            )
            title = f"Power at {' x '.join(map(str, plan))}"
            p = np.array(replicate(study, count, rng, jobs, title))
            figures = {"term": names, **_tally(p < alpha), "failed": np.isnan(p).sum(axis=0)}
            shown = (f"{name}_" if name in figures else name for name in factors)
            frames.append(pd.DataFrame(dict(zip(shown, plan, strict=True)) | figures))
        return pd.concat(frames, ignore_index=True)

    changed = (
        "parameters, with your changes," if coef is not None or sd is not None else "parameters"
    )
    notes = [
        f"The share of {nsim:,} simulated studies in which the two-sided "
        f"{'Wald' if test == 'wald' else 'likelihood-ratio'} test has p < {alpha:g}, with its "
        f"Monte Carlo error and 95% interval. The model's {changed} are taken as true.",
        "A study with no test, for separation or no convergence, has failed and found nothing.",
        *["The tests allow for few groups, as those of a fit do."] * truth.small_sample,
    ]
    if target is None:
        frame = simulate(sizes, nsim)
    else:
        free, start, most = _free_factor(fit, truth.rows, sizes)
        search = start[free], most, target, alpha, nsim
        frame = find_size(lambda size, count: simulate(start | {free: size}, count), *search)
        notes.append(
            f"The size was sought for a power of {target:g} in the weakest test. It has Monte "
            "Carlo error too, which more simulated studies reduce."
        )
    if frame["failed"].max() > 0.1 * nsim:
        notes.append(f"Up to {frame['failed'].max():,} of {nsim:,} studies of one size failed.")
        caution(f"{notes[-1]} Such studies may be too small for this model.")
    return Table(frame, "Power by simulation", tuple(notes))
