"""Predictions under each draw of the parameters, and their sums over draws or over rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.likelihood.cuts import linear_predictor
from ordfit.core.likelihood.model import LOCATION
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.core.prediction.curves import Curves, tabulate
from ordfit.core.prediction.group_effects import effect_shift, locate_groups
from ordfit.core.prediction.jacobian import Totals
from ordfit.core.prediction.probabilities import Positions, expectations
from ordfit.prediction.readout import Readout
from ordfit.runtime.progress import Tick
from ordfit.runtime.threads import fill_in_threads, in_threads

Places = NDArray[np.intp]

_CELLS = 1 << 20
_FEWEST_DRAWS = 32
_FEWEST_ROWS = 600
"""With fewer, tabulating each draw's curves does not repay."""
_CURVES_AT_ONCE = 128
_CURVE_ROWS = 1024
_SUMS_APART = 4
"""Neighbouring rows add to different sums, so that none waits for the last."""


def _scored(readout: Readout, rows: Rows, at: Positions) -> Floats:
    """`expectations`, where items may differ in their categories."""
    assert readout.scores is not None
    model, found = readout.form.model, np.empty((len(readout.scores), *at.eta.shape))
    for some, scores in readout.form.own_scores(rows, readout.scores):
        if some is None:
            return expectations(model, at, scores)
        found[..., some] = expectations(model, at.take(np.flatnonzero(some)), scores)
    return found


class _Kind(NamedTuple):
    """Rows that differ only in η."""

    members: Places
    rows: Rows
    bounds: Floats | None
    """(2, draws): the least and greatest that η may be. None for the rows of no such kind."""


@dataclass(frozen=True, eq=False)
class Draws:
    """A readout under some vectors of parameters."""

    readout: Readout
    parameters: Floats
    """(draws, parameters)"""
    effects: Sequence[Floats]
    """For each random term, b in each draw or in all. Groups have none unless it is given."""
    integrate: bool
    """Whether unknown groups' effects are integrated over, or are 0."""

    @classmethod
    def of(
        cls, readout: Readout, parameters: Floats, effects: Sequence[Floats], random: str
    ) -> "Draws":
        return cls(readout, parameters, effects if random == "fitted" else (), random != "zero")

    def __len__(self) -> int:
        return len(self.parameters)

    def __getitem__(self, batch: slice) -> "Draws":
        effects = [b if len(b) == 1 else b[batch] for b in self.effects]
        return replace(self, parameters=self.parameters[batch], effects=effects)

    def _positions(self, rows: Rows) -> Positions:
        model = self.readout.form.model
        return locate_groups(model, rows, self.parameters, self.effects, self.integrate)

    def values(self, rows: Rows) -> Floats:
        """(outputs, draws, rows). A shaped link or a continuous response takes a single draw."""
        readout, model, at = self.readout, self.readout.form.model, self._positions(rows)
        if readout.type == "latent":
            counts, cuts = np.array(model.thresholds.counts), model.cut_table(self.parameters)[:, 0]
            means = np.add.reduceat(cuts, counts.cumsum() - counts, 1) / counts
            own = means if rows.threshold_set is None else means[:, rows.threshold_set]
            latent: Floats = at.eta - own
            return latent[None]
        if readout.type == "quantile":
            form, response = readout.form, readout.form.blueprint.response
            places = form.seen[np.searchsorted(at.table[0, 0], readout.latent_quantiles(at))]
            levels = response.levels[places] if response.numeric else places + 1
            return levels.astype(float)[:, None]
        if not model.continuous:
            return _scored(readout, rows, at)
        narrowest = 1.0 if at.log_scale is None else np.exp(at.log_scale.min())
        small = readout.reduce(self.parameters[0], narrowest)
        at = at._replace(table=small.model.cut_table(small.parameters)[None])
        return expectations(small.model, at, small.scores)

    @property
    def _one_by_one(self) -> bool:
        model = self.readout.form.model
        return model.link.shaped or model.continuous

    def _batches(self, rows: Rows) -> list[slice]:
        outputs = max(self.readout.size, self.readout.form.model.categories)
        # Integrals are interpolated, at a cost for each batch. The rest had best stay in the cache.
        cells = _CELLS if rows.random or not self.readout.form.model.family.latent else _CELLS // 8
        size = 1 if self._one_by_one else max(1, cells // (max(len(rows), 32) * outputs))
        return row_blocks(len(self), size)

    def _sum(self, rows: Rows) -> Floats:
        """(outputs, rows): of `values`, over the draws."""
        return np.asarray(sum(self[own].values(rows).sum(axis=1) for own in self._batches(rows)))

    def _bounds(self, rows: Rows) -> Floats:
        """`_Kind.bounds`, by the Cauchy–Schwarz inequality around the mean draw and row."""
        model, mean = self.readout.form.model, self.parameters.mean(axis=0)
        moves, centre = (self.parameters - mean)[:, model.blocks["location"]], rows.location.mean(1)
        draws, axes = np.linalg.qr(moves)
        blocks = (
            rows.location[:, block] - centre[:, None] for block in row_blocks(len(rows), 4096)
        )
        farthest = max(np.linalg.norm(axes @ block, axis=0).max() for block in blocks)
        reach = np.linalg.norm(draws, axis=1) * farthest
        for term, groups, b in zip(model.random, rows.random, self.effects, strict=False):
            if len(known := np.unique(groups.codes[groups.codes >= 0])):
                own = term.acting_on(LOCATION)
                reach += np.abs(b[:, own][..., known]).max(axis=2) @ np.abs(groups.z[own]).max(1)
        eta = linear_predictor(model, rows, mean)
        return np.array([eta.min() - reach, eta.max() + reach] + moves @ centre)

    def _kinds(self, rows: Rows) -> list[_Kind]:
        """The kinds that have enough rows for curves, and then any other rows."""
        everything = np.arange(len(rows))
        few = len(self) < _FEWEST_DRAWS or len(rows) < _FEWEST_ROWS
        if few or self._one_by_one or self.readout.scores is None:
            return [_Kind(everything, rows, None)]
        random = []
        for term, groups in zip(self.readout.form.model.random, rows.random, strict=True):
            z = groups.z * ((groups.codes < 0) & self.integrate) + 0.0
            if self.effects and term.on_scale:
                z = np.vstack([z, groups.z[-term.on_scale :], groups.codes])
            random.append(groups._replace(z=z))
        kind = replace(rows, location=rows.location[:0], offset=None, random=(*random,)).kinds()[1]
        common = np.bincount(kind) >= _FEWEST_ROWS
        found = []
        for number in np.flatnonzero(common):
            members = np.flatnonzero(kind == number)
            own = rows if len(members) == len(rows) else rows.take(members)
            found.append(_Kind(members, own, self._bounds(own)))
        rest = everything[~common[kind]]
        return found + [_Kind(rest, rows.take(rest), None)] * bool(len(rest))

    def _curves(self, rows: Rows, bounds: Floats) -> Curves | None:
        def at(eta: Floats) -> Floats:
            alike = rows.take(np.zeros(eta.shape[1], dtype=np.intp))
            return _scored(self.readout, alike, self._positions(alike)._replace(eta=eta))

        width = self.readout.form.model.link.resolution / 4
        most = min(len(rows), 4 * _CELLS // (len(self) * max(self.readout.size, 8)))
        return tabulate(at, bounds[0], np.ptp(bounds, axis=0).max(), width, most)

    def _on_curves(
        self, curves: Curves, blocks: Sequence[Rows], places: Places, stride: int, size: int
    ) -> Floats:
        """(outputs, size): `Curves.add` over consecutive blocks of weighted rows."""
        model, sums, start = self.readout.form.model, curves.zeros(size), 0
        for rows in blocks:
            eta = linear_predictor(model, rows, self.parameters)
            if (shift := effect_shift(model, rows, self.effects)) is not None:
                eta += shift
            curves.add(
                sums, eta, rows.weights, places[start : (start := start + len(rows))], stride
            )
        return curves.read(sums)

    def _each_batch(
        self, kind: _Kind, work: Callable[["Draws", Curves | None, list[Rows]], Floats]
    ) -> Iterator[Floats]:
        """`work` on each batch of draws, with its curves if it has any, and the rows in blocks."""
        most = _CELLS // 128 if kind.bounds is None else _CURVE_ROWS
        blocks = [kind.rows.take(block) for block in row_blocks(len(kind.rows), most)]

        def one(batch: slice) -> Floats:
            own = self[batch]
            curves = None if kind.bounds is None else own._curves(kind.rows, kind.bounds[:, batch])
            return work(own, curves, blocks)

        size = max(_CURVES_AT_ONCE, _CELLS // len(kind.rows) * (kind.bounds is None))
        return in_threads(one, row_blocks(len(self), size))

    def means(self, rows: Rows, tick: Tick = lambda: None) -> Floats:
        """(outputs, rows): over the draws."""
        if len(self) == 1:
            return self.values(rows)[:, 0]
        if self.readout.type == "latent":  # It is linear in the draws.
            effects = [b.mean(axis=0, keepdims=True) for b in self.effects]
            mean = replace(self, parameters=self.parameters.mean(axis=0)[None], effects=effects)
            return mean.means(rows)

        def work(own: Draws, curves: Curves | None, blocks: list[Rows]) -> Floats:
            if curves is None:
                return np.hstack([own._sum(block) for block in blocks])
            count = sum(map(len, blocks))
            return own._on_curves(curves, blocks, np.arange(count), 0, count)

        out = np.empty((self.readout.size, len(rows)))
        for kind in self._kinds(replace(rows, weights=np.ones(len(rows)))):
            total = np.zeros((len(out), len(kind.rows)))
            for sums in self._each_batch(kind, work):
                total += sums
                tick()
            out[:, kind.members] = total / len(self)
        return out.clip(0.0, 1.0) if self.readout.probability else out

    def totals(self, rows: Rows, totals: Totals, by_curves: bool) -> Floats:
        """(draws, runs of rows, outputs). Curves are accurate, but not smooth in the draws."""
        runs = len(totals.starts)
        if not by_curves or len(rows) < max(8 * runs, _FEWEST_ROWS):
            return self._plain_totals(rows, totals)
        out = np.zeros((len(self), runs, self.readout.size))
        for kind in self._kinds(replace(rows, weights=totals.weights)):
            run = np.searchsorted(totals.starts, kind.members, "right") - 1
            starts = np.flatnonzero(np.diff(run, prepend=-1))
            out[:, run[starts]] += self._kind_totals(kind, Totals(kind.rows.weights, starts))
        return out

    def _plain_totals(self, rows: Rows, totals: Totals) -> Floats:
        out = np.empty((len(self), len(totals.starts), self.readout.size))

        def fill(batch: slice) -> None:
            out[batch] = np.moveaxis(totals.of(self[batch].values(rows)), 0, -1)

        fill_in_threads(fill, self._batches(rows), len(self) * len(rows) > _CELLS // 8)
        return out

    def _kind_totals(self, kind: _Kind, totals: Totals) -> Floats:
        runs, count = len(totals.starts), len(kind.rows)
        places = np.arange(runs).repeat(np.diff(totals.starts, append=count)) * _SUMS_APART
        places += np.arange(count) % _SUMS_APART

        def work(own: Draws, curves: Curves | None, blocks: list[Rows]) -> Floats:
            if curves is None:
                return own._plain_totals(kind.rows, totals)
            stride = runs * _SUMS_APART
            sums = own._on_curves(curves, blocks, places, stride, len(own) * stride)
            return np.asarray(np.einsum("odra->dro", sums.reshape(-1, len(own), runs, _SUMS_APART)))

        return np.concatenate(list(self._each_batch(kind, work)))
