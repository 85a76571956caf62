"""Evaluates predictions over blocks of rows: as averages of subgroups, or for each row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.cuts import log_scale
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.core.prediction.interpolation import in_cells
from ordfit.core.prediction.jacobian import Totals
from ordfit.effects.cases import Cases, Scenario
from ordfit.effects.folding import Fold, find_folds
from ordfit.errors import OrdfitError
from ordfit.prediction.engine import Engine
from ordfit.prediction.readout import check_order
from ordfit.runtime.progress import Tick
from ordfit.runtime.threads import in_threads

_ROWS = 1 << 15
_CELLS = 1 << 21
_MANY_SHIFTS = 32


class Measure(NamedTuple):
    """How the predictions under one or two scenarios become a quantity."""

    combine: Callable[..., Any]
    linear: bool = True
    first: bool = False
    """Whether to combine on each row, and average after."""


class _Side(NamedTuple):
    """One way to predict: the rows of `cases` after `moves`, with η raised by `shift`."""

    cases: Cases
    moves: Scenario
    engine: Callable[[], Engine]
    shift: float = 0.0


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
    model, parameters = cases.form.model, cases.predictors.fit.parameters
    if not (model.continuous and cases.form.blueprint.scaled):
        return 1.0
    least = min(
        log_scale(model, cases.rows(scenario, block, some)[0], parameters).min()
        for scenario in dict.fromkeys(scenarios)
        for block in row_blocks(len(cases), max(1, _ROWS // cases.combinations))
        for some in row_blocks(cases.combinations, _ROWS)
    )
    return float(np.exp(least))


def _shifted(rows: Rows, shift: float) -> Rows:
    offset = np.zeros(len(rows)) if rows.offset is None else rows.offset
    return replace(rows, offset=offset + shift)


def _with_rows(sides: Iterable[_Side], block: slice, some: slice) -> Iterator[tuple[Engine, Rows]]:
    """Each side's engine and rows. Neighbours that have the same rows share them."""
    made = None
    for cases, moves, engine, shift in sides:
        if made != (cases, moves):
            made, rows = (cases, moves), _rows(cases, moves, block, some)
        yield engine(), _shifted(rows, shift) if shift else rows


class Comparison:
    """A `measure` of each of some groups of scenarios, on `cases`.

    Its results are joint arrays of (versions, groups of scenarios, subgroups or rows, outputs).
    """

    def __init__(
        self, engine: Engine, cases: Cases, groups: Sequence[Sequence[Scenario]], measure: Measure
    ) -> None:
        self.engine, self.cases, self.measure = engine, cases, measure
        scenarios = list(dict.fromkeys(scenario for group in groups for scenario in group))
        number = {scenario: place for place, scenario in enumerate(scenarios)}
        self.groups = np.array([[number[scenario] for scenario in group] for group in groups])
        """The places of each group's scenarios. One that several share is evaluated once."""
        self.sides = [_Side(cases, scenario, lambda: engine) for scenario in scenarios]
        self.folds = find_folds(cases, scenarios)
        for fold in self.folds:
            for member, place in enumerate(fold.members):
                self.sides[place] = _Side(
                    fold.cases, fold.moves, partial(self._narrow, fold, member)
                )
        folded = dict.fromkeys(place for fold in self.folds for place in fold.members)
        self.order = [*folded, *(place for place in number.values() if place not in folded)]
        """The scenarios, with those that share their rows side by side."""

    def _narrow(self, fold: Fold, member: int) -> Engine:
        return self.engine.mixed(fold.cases.form, fold.mix(member))

    def _combine(self, joints: Sequence[Floats]) -> Floats:
        if self.measure.linear:
            return np.asarray(self.measure.combine(*joints))
        return self.engine.uncertainty.apply(self.measure.combine, *joints)

    def _block_size(self, apart: bool) -> int:
        cost = self.engine.row_cost + apart * self.engine.versions * self.engine.readout.size
        columns = 1 + self.cases.form.model.location
        return max(1, min(_ROWS, _CELLS // cost, 4 * _CELLS // columns))

    def _pieces(self, totals: Totals, size: int) -> Iterator[tuple[slice, Totals]]:
        """Some of the settings' combinations at a time, with `totals` over rows crossed by them."""
        for some in row_blocks(self.cases.combinations, size):
            count = some.stop - some.start
            yield some, Totals(np.repeat(totals.weights, count), totals.starts * count)

    def _totals(
        self, sides: Sequence[_Side], tick: Tick, block: slice, totals: Totals, size: int
    ) -> list[Floats]:
        """For each side, the joint array of its totals over `block`."""
        sums: list[Any] = [0.0] * len(sides)
        for some, (weights, starts) in self._pieces(totals, size):
            for place, (engine, rows) in enumerate(_with_rows(sides, block, some)):
                sums[place] += engine.total(rows, Totals(weights * rows.weights, starts))
                tick()
        return sums

    def _row_by_row(
        self, groups: Any, tick: Tick, block: slice, totals: Totals, size: int
    ) -> list[Floats]:
        """For each of `groups`, the joint array of its measure's totals over `block`."""
        sums: list[Any] = [0.0] * len(groups)
        for some, whole in self._pieces(totals, size):
            apart = Totals(np.ones(len(whole.weights)), np.arange(len(whole.weights)))
            sides = _with_rows((self.sides[k] for k in groups.flat), block, some)
            for place in range(len(groups)):
                pair = [next(sides) for _ in range(groups.shape[1])]
                each = self._combine([engine.total(rows, apart) for engine, rows in pair])
                own = Totals(whole.weights * pair[0][1].weights, whole.starts)
                sums[place] += own.of(each.swapaxes(1, 2)).swapaxes(1, 2)
                tick()
        return sums

    def _over_subgroups(self, on_block: Callable[[slice, Totals, int], list[Floats]]) -> Floats:
        """The sum over all blocks of rows, as (versions, what `on_block` lists, subgroups, …)."""
        cases, count = self.cases, int(self.cases.subgroup[-1]) + 1
        size = self._block_size(self.measure.first or 32 * count > len(cases) * cases.combinations)

        def work(block: slice) -> tuple[slice, list[Floats]]:
            own = cases.subgroup[block]
            totals = Totals(cases.weights[block], np.flatnonzero(np.diff(own, prepend=-1)))
            return slice(own[0], own[-1] + 1), on_block(block, totals, size)

        sums = np.empty(0)
        blocks = row_blocks(len(cases), max(1, size // cases.combinations))
        for place, found in in_threads(work, blocks):
            if not sums.size:
                sums = np.zeros((len(found[0]), len(found), count, found[0].shape[2]))
            for k, part in enumerate(found):
                sums[:, k, place] += part
        return sums

    def _by_shifts(self, fold: Fold, tick: Tick) -> Floats | None:
        """A fold's totals from those at a few shifts of η, if its members are many such shifts."""
        engine = self.engine
        if len(fold.members) < _MANY_SHIFTS or not fold.only_shifts or not engine.smooth:
            return None
        unshifted = fold.mix(0)
        unshifted[0] = 0.0
        shared = engine.mixed(fold.cases.form, unshifted, along_first=True)

        def at_nodes(nodes: Floats) -> Floats:
            sides = [_Side(fold.cases, fold.moves, lambda: shared, node) for node in nodes]
            return self._over_subgroups(partial(self._totals, sides, tick))

        width = 3 * fold.cases.form.model.link.resolution
        return engine.shifted(fold.constants, partial(in_cells, at_nodes, width=width))

    def averages(self, size: int, tick: Tick) -> Iterator[Floats]:
        """For blocks of at most `size` groups of scenarios in turn."""
        blocks = [self.groups[block] for block in row_blocks(len(self.groups), size)]
        if self.measure.first:
            for groups in blocks:
                yield self._over_subgroups(partial(self._row_by_row, groups, tick))
            return
        shifted = [(fold.members, self._by_shifts(fold, tick)) for fold in self.folds]
        found = [(members, sums) for members, sums in shifted if sums is not None]
        done = {place for members, _ in found for place in members}
        if rest := [place for place in self.order if place not in done]:
            sides = [self.sides[place] for place in rest]
            found.append((rest, self._over_subgroups(partial(self._totals, sides, tick))))
        sums = np.hstack([own for _, own in found]) if len(found) > 1 else found[0][1]
        places = np.argsort([place for members, _ in found for place in members])
        for groups in blocks:
            yield self._combine([sums[:, side] for side in places[groups.T]])
            tick()

    @property
    def rows_at_once(self) -> int:
        """More where each draw needs a series for its random effects, so that they repay it."""
        costly = self.engine.uncertainty.draw_count and self.cases.form.model.random
        size = self._block_size(True) * (3 if costly else 1)
        return max(1, size // (1 + max(len(self.sides), len(self.groups)) // 4))

    def on_rows(self, block: slice, size: int) -> Floats:
        """For each row of `block`, with `size` rows and combinations at once."""
        count = block.stop - block.start
        where = lambda: None, block, Totals(np.ones(count), np.arange(count)), size
        if self.measure.first:
            return np.stack(self._row_by_row(self.groups, *where), axis=1)
        sums = np.stack(self._totals([self.sides[k] for k in self.order], *where), axis=1)
        return self._combine([sums[:, side] for side in np.argsort(self.order)[self.groups.T]])
