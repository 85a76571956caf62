"""Evaluates predictions over blocks of rows: as averages of subgroups, or for each row."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.cuts import log_scale
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.core.prediction.jacobian import Totals
from ordfit.effects.cases import Cases, Scenario
from ordfit.errors import OrdfitError
from ordfit.prediction.engine import Engine
from ordfit.prediction.readout import check_order
from ordfit.runtime.threads import in_threads, serial_blas

_ROWS = 1 << 14
_CELLS = 1 << 21


class Measure(NamedTuple):
    """How the predictions under one or two scenarios become a quantity."""

    combine: Callable[..., Any]
    linear: bool = True
    first: bool = False
    """Whether to combine on each row, and average after."""


def _rows(cases: Cases, scenario: Scenario, block: slice, combinations: slice) -> Rows:
    fit, nudged = cases.predictors.fit, any(move.kind.startswith("nudge") for move in scenario)
    try:
        rows, index = cases.rows(scenario, block, combinations)
    except OrdfitError as error:
        hint = " A slope needs it on both sides of each value; a comparison does not." * nudged
        raise OrdfitError(error.message.then(hint)) from None
    # A nudge may step just past a row on which the fitted cuts meet.
    check_order(fit.form, fit.parameters, rows, index, 1e-2 * nudged)
    return rows


def narrowest_scale(cases: Cases, scenarios: Sequence[Scenario]) -> float:
    """The smallest latent scale on any row, which only a continuous response needs."""
    model, parameters = cases.predictors.fit.form.model, cases.predictors.fit.parameters
    if not (model.continuous and cases.predictors.fit.form.blueprint.scaled):
        return 1.0
    least = min(
        log_scale(model, cases.rows(scenario, block, some)[0], parameters).min()
        for scenario in scenarios
        for block in row_blocks(len(cases), max(1, _ROWS // cases.combinations))
        for some in row_blocks(cases.combinations, _ROWS)
    )
    return float(np.exp(least))


def _combine(engine: Engine, measure: Measure, joints: Sequence[Floats]) -> Floats:
    if measure.linear:
        return np.asarray(measure.combine(*joints))
    return engine.uncertainty.apply(measure.combine, *joints)


def _on_block(
    engine: Engine,
    cases: Cases,
    block: slice,
    size: int,
    totals: Totals,
    groups: Sequence[Sequence[Scenario]],
    measure: Measure,
) -> list[Floats]:
    """The totals over `block` for each group of scenarios: of its measure, or else of its one."""
    sums: list[Any] = [0.0] * len(groups)
    for some in row_blocks(cases.combinations, size):
        count = some.stop - some.start
        weights, starts = np.repeat(totals.weights, count), totals.starts * count
        for place, scenarios in enumerate(groups):
            sides = [_rows(cases, scenario, block, some) for scenario in scenarios]
            whole = Totals(weights * sides[0].weights, starts)
            if measure.first:
                apart = Totals(np.ones(len(weights)), np.arange(len(weights)))
                each = _combine(engine, measure, [engine.total(rows, apart) for rows in sides])
                sums[place] += whole.of(each.swapaxes(1, 2)).swapaxes(1, 2)
            else:
                sums[place] += engine.total(sides[0], whole)
    return sums


def _block_size(engine: Engine, apart: bool) -> int:
    cost = engine.row_cost + apart * engine.versions * engine.readout.size
    return max(1, min(_ROWS, _CELLS // cost))


def _needed(groups: Sequence[Sequence[Scenario]], measure: Measure) -> Sequence[Sequence[Scenario]]:
    """What to total. A scenario that several groups share is evaluated once."""
    if measure.first:
        return groups
    return [(scenario,) for scenario in dict.fromkeys(s for group in groups for s in group)]


def _finish(
    engine: Engine, groups: Sequence[Sequence[Scenario]], measure: Measure, sums: Sequence[Floats]
) -> Floats:
    if not measure.first:
        found = {
            scenario: joint
            for (scenario,), joint in zip(_needed(groups, measure), sums, strict=True)
        }
        sums = [_combine(engine, measure, [found[s] for s in group]) for group in groups]
    return np.stack(sums, axis=1)


def averages(
    engine: Engine, cases: Cases, groups: Sequence[Sequence[Scenario]], measure: Measure
) -> Floats:
    """(versions, groups of scenarios, subgroups, outputs)"""
    count, needed = int(cases.subgroup[-1]) + 1, _needed(groups, measure)
    size = _block_size(engine, measure.first or 32 * count > len(cases) * cases.combinations)

    def work(block: slice) -> tuple[slice, list[Floats]]:
        own = cases.subgroup[block]
        totals = Totals(cases.weights[block], np.flatnonzero(np.diff(own, prepend=-1)))
        return slice(own[0], own[-1] + 1), _on_block(
            engine, cases, block, size, totals, needed, measure
        )

    sums: list[Floats] = []
    with serial_blas():
        for place, found in in_threads(
            work, row_blocks(len(cases), max(1, size // cases.combinations))
        ):
            sums = sums or [np.zeros((engine.versions, count, part.shape[2])) for part in found]
            for total, part in zip(sums, found, strict=True):
                total[:, place] += part
    return _finish(engine, groups, measure, sums)


def row_block_size(engine: Engine, groups: Sequence[Sequence[Scenario]], measure: Measure) -> int:
    return max(1, _block_size(engine, True) // (1 + len(_needed(groups, measure)) // 4))


def each_row(
    engine: Engine, cases: Cases, groups: Sequence[Sequence[Scenario]], measure: Measure, size: int
) -> Iterator[Floats]:
    """(versions, groups of scenarios, rows, outputs), for one block of rows after another."""
    needed = _needed(groups, measure)
    for block in row_blocks(len(cases), max(1, size // cases.combinations)):
        count = block.stop - block.start
        totals = Totals(np.ones(count), np.arange(count))
        yield _finish(
            engine, groups, measure, _on_block(engine, cases, block, size, totals, needed, measure)
        )
