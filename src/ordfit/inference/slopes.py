"""The check for random slopes that the design allows and the model leaves out."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.arrays import Floats
from ordfit.core.estimation.estimate import Estimate
from ordfit.core.estimation.identification import confounded_terms
from ordfit.core.estimation.problem import prepare
from ordfit.core.integration.integrators import LAPLACE, Integrator
from ordfit.core.likelihood.model import LOCATION, RandomTerm
from ordfit.core.likelihood.rows import Groups, enclosing
from ordfit.errors import listing, refuse_unknown
from ordfit.fitting.fit import Fit
from ordfit.fitting.maximum import LikelihoodFit, with_likelihood
from ordfit.formulas import Design, Part, Term
from ordfit.formulas.components import Component
from ordfit.formulas.formula import by_degree
from ordfit.inference.arguments import choose
from ordfit.inference.random_terms import (
    BOUNDARY_NOTE,
    NO_CONVERGENCE,
    boundary_test,
    check_random,
    with_term,
)
from ordfit.inference.refits import Setup, columns_of, components
from ordfit.record import reported
from ordfit.record.naming import with_vocabulary
from ordfit.render.tables import Table
from ordfit.results.adjustment import adjusted_p
from ordfit.runtime.progress import progress

_FIRST_SD = 0.2
"""Where the search starts, for a slope's column with SD 1."""
_WIDEST = 3
"""A factor with more columns gets one variance for its levels within groups, not a covariance."""
_LAPLACE_ERROR = 0.2
"""Laplace's approximation serves if it moves no estimate of the fit by so many standard errors."""
_COLUMNS = ["term", "estimate", "statistic", "df", "p_value", "adjusted_p_value"]
_COLUMNS += ["coefficient", "std_error", "std_error_with", "remark"]


class Slope(NamedTuple):
    """A slope that the model lacks."""

    place: int
    """The random term that would hold it."""
    pieces: list[Floats]
    """The columns of each of its components."""
    columns: list[int]
    """The location columns whose effects would vary."""
    cells: bool
    """Whether it is an intercept for each of a factor's levels in each group."""


def _component_columns(design: Design, piece: Component) -> Floats:
    """A monotonic effect's slope is that of its rank."""
    columns = columns_of(design, Part((Term((piece.text,)),), (((piece, False),),)))
    return columns.sum(axis=0, keepdims=True) if piece.monotonic else columns


def _varies_within(columns: Floats, groups: Groups) -> bool:
    apart = np.abs(columns - columns[:, groups.one_row_each()[groups.codes]]).max(axis=1)
    return bool((apart > 1e-9 * np.ptp(columns, axis=1)).any())


def _cells(groups: Groups, pieces: list[Floats]) -> Groups:
    """The groups, split by the values of these columns."""
    codes = groups.codes.astype(np.int64)
    for column in np.vstack(pieces):
        own, values = pd.factorize(column)
        codes = pd.factorize(codes * len(values) + own)[0]
    return Groups(codes.astype(np.int32), np.ones((1, len(codes))), int(codes.max()) + 1)


def _has_cells(setup: Setup, groups: Groups, pieces: list[Floats]) -> bool:
    """Whether a term such as (1 | person:condition) already stands for the slope."""
    others = [other for other in setup.rows.random if other.levels > groups.levels]
    cells = _cells(groups, pieces) if others else groups
    return any(o.levels == cells.levels and enclosing(o, cells) is not None for o in others)


def _lacking(design: Design, setup: Setup) -> dict[str, Slope]:
    """For each grouping factor, the part of each fixed term that varies within its groups."""
    blueprint, known, found = design.blueprint, components(design.blueprint), dict[str, Slope]()
    location, parts = blueprint.location, blueprint.random
    terms = (*location.terms, *blueprint.nominal.terms)
    columns = {text: _component_columns(design, known[text]) for t in terms for text in t.factors}
    for group in dict.fromkeys(part.group for part in parts if part.width > part.on_scale):
        own = [t for t, part in enumerate(parts) if part.group == group]
        place = max(own, key=lambda t: (parts[t].intercept, parts[t].slopes.width))
        groups, present = setup.rows.random[place], {s for t in own for s in parts[t].slopes.terms}
        varying = {text for text, values in columns.items() if _varies_within(values, groups)}
        within = [Term(tuple(text for text in t.factors if text in varying)) for t in terms]
        for slope in by_degree(within):
            pieces = [columns[text] for text in slope.factors]
            factors = all(known[text].contrast is not None for text in slope.factors)
            if not pieces or slope in present or (factors and _has_cells(setup, groups, pieces)):
                continue
            spans = (span for span, t in zip(location.spans, within, strict=False) if t == slope)
            affected = [j for span in spans for j in range(span.start, span.stop)]
            wide = np.prod(list(map(len, pieces))) > _WIDEST
            found[f"{slope} | {group}"] = Slope(place, pieces, affected, bool(factors and wide))
    return found


def lacking_slopes(fit: LikelihoodFit) -> list[str]:
    """The names of the slopes that `slope_test` would try."""
    setup = Setup.of(fit, fit.fitted_rows("slope_test()"))
    return list(_lacking(fit.fitted_design("slope_test()"), setup))


def _slope_columns(slope: Slope) -> Floats:
    """An interaction's are centred, so that the slopes of its margins cannot pass for its own."""
    z, *others = slope.pieces
    z = z - z.mean(axis=1, keepdims=True) if others else z
    for other in others:
        z = ((other - other.mean(axis=1, keepdims=True))[:, None] * z).reshape(-1, z.shape[1])
    return z


def _widened(setup: Setup, slope: Slope) -> tuple[Setup, int, slice]:
    """The model with the slope, the random term that holds it, and its columns there."""
    term, groups = setup.model.random[slope.place], setup.rows.random[slope.place]
    if slope.cells:
        place, cells = len(setup.model.random), _cells(groups, slope.pieces)
        first = np.full((1, 1), _FIRST_SD)
        return with_term(setup, place, RandomTerm(1, True), cells, first), place, slice(0, 1)
    z, end = _slope_columns(slope), term.acting_on(LOCATION).stop
    span, width = slice(end, end + len(z)), term.width + len(z)
    factor, old = np.zeros((width, width)), np.delete(np.arange(width), span)
    factor[np.ix_(old, old)] = setup.model.covariance_factors(setup.start)[slope.place]
    factor[span, span] = np.diag(_FIRST_SD / np.maximum(z.std(axis=1), 1e-100))
    groups = groups._replace(z=np.vstack([groups.z[:end], z, groups.z[end:]]))
    wider = with_term(setup, slope.place, term._replace(width=width), groups, factor)
    return wider, slope.place, span


def _testable(setup: Setup, slope: Slope) -> bool:
    wider, place, _ = _widened(setup, slope)
    if sum(term.width for term in wider.model.random) > limits.EFFECTS_PER_ROW:
        return False
    problem = prepare(wider.model, wider.rows)
    return not (problem.whitening.random[place].aliased.any() or confounded_terms(problem))


def _laplace_serves(fit: LikelihoodFit, found: Estimate | None) -> bool:
    if found is None:
        return False
    model, errors = fit.form.model, np.linalg.norm(fit._root, axis=1)
    moved = reported.values(model, found.parameters) - reported.values(model, fit.parameters)
    return not (np.abs(moved) > _LAPLACE_ERROR * errors + 1e-6).any()


def _growth(fit: LikelihoodFit, found: Estimate, columns: list[int]) -> dict[str, Any]:
    """Of the coefficients of these location columns, the one whose error grows most."""
    model, names = fit.form.model, reported.coefficient_names(fit.form)
    if found.covariance is None:
        return {}
    root = reported.coefficients(model, found.covariance.root[model.blocks["location"]].T)
    located = np.array([label.part == "location" for label in fit._labels], dtype=bool)
    old, new = np.linalg.norm(fit._root[located], axis=1), np.linalg.norm(root, axis=0)
    own = [k for k, j in enumerate(reported.coefficient_columns(model)) if j in columns]
    if not (own := [k for k in own if old[k] > 0]):
        return {}
    most = max(own, key=lambda k: new[k] / old[k])
    return {"coefficient": names[most], "std_error": old[most], "std_error_with": new[most]}


def _test(
    fit: LikelihoodFit, setup: Setup, slope: Slope, null: Callable[[Integrator], Estimate | None]
) -> dict[str, Any]:
    wider, place, span = _widened(setup, slope)
    if (found := wider.fit()) is None:
        return {"remark": "no convergence"}
    new = RandomTerm(span.stop - span.start, wider.model.random[place].correlated)
    test = boundary_test(null(found.diagnosis.integrator), found, new)
    if test["remark"]:
        return test
    factor = wider.model.covariance_factors(found.parameters)[place][span]
    sd = np.linalg.norm(factor) / np.sqrt(len(factor))
    return test | {"estimate": sd} | _growth(fit, found, slope.columns)


@with_vocabulary
def slope_test(fit: Fit, terms: str | Iterable[str] | None = None, **unknown: object) -> Table:
    """Test each random slope that the design allows and the model leaves out.

    Each row adds one slope, named like `"x | person"`, and `estimate` is its SD. Of the
    coefficients that it concerns, `coefficient` is the one whose error grows most: from
    `std_error` in the fit to `std_error_with` the slope. `adjusted_p_value` is by Holm's method.
    """
    refuse_unknown(slope_test, unknown)
    fit = with_likelihood(fit, "slope_test()")
    check_random(fit, "slope_test()")
    setup = Setup.of(fit, fit.fitted_rows("slope_test()"))
    slopes, records = _lacking(fit.fitted_design("slope_test()"), setup), []
    asked = [list(slopes)[place] for place in choose(terms, list(slopes))]
    chosen = [name for name in asked if _testable(setup, slopes[name])]

    @cache
    def null(integrator: Integrator) -> Estimate | None:
        return setup._replace(integrator=integrator).fit(errors=False)

    quick = bool(chosen) and (fit.integrator == LAPLACE or _laplace_serves(fit, null(LAPLACE)))
    base = setup.adjusted_as(fit)._replace(integrator=LAPLACE if quick else None)
    with progress("Refitting", len(chosen), "slope") as tick:
        for name in chosen:
            records.append({"term": name} | _test(fit, base, slopes[name], null))
            tick()
    frame = pd.DataFrame(records, columns=_COLUMNS)
    frame["adjusted_p_value"] = adjusted_p(frame["p_value"].to_numpy(float), "holm")
    notes = [
        "Each row lets one effect differ between groups; estimate is its SD. A small adjusted p "
        "(Holm) speaks for adding that slope: the coefficient's SE would become the SE with it.",
        BOUNDARY_NOTE,
        *["The refits use the Laplace approximation."] * quick,
    ]
    notes = notes if records else ["The model lacks no slope that its design allows."]
    if wide := [name for name in chosen if slopes[name].cells]:
        notes.append(f"For {listing(wide)}, all levels share one variance, as in (1 | id:factor).")
    if untested := [name for name in asked if name not in chosen]:
        notes.append(f"The design cannot tell {listing(untested)} from the rest of the model.")
    failed = bool(frame["remark"].any())
    return Table(
        frame,
        "Likelihood-ratio tests of slopes left out",
        (*notes, *[NO_CONVERGENCE] * failed),
        headings={"term": "slope", "adjusted_p_value": "adjusted p", "std_error_with": "SE with"},
        hidden=() if failed else ("remark",),
    )
