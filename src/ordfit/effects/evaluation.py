"""From cases to figures: under one fit, or under each imputation's fit on its own rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.core.likelihood.rows import row_blocks
from ordfit.effects.averaging import Comparison, Measure, narrowest_scale
from ordfit.effects.cases import Cases, Scenario
from ordfit.errors import refusal
from ordfit.fitting.fit import Fit
from ordfit.prediction.engine import Engine
from ordfit.prediction.readout import Readout
from ordfit.runtime.progress import progress
from ordfit.runtime.threads import in_threads, serial_blas
from ordfit.uncertainty import Figures, Scale

JOINT_CELLS = 20_000_000
"""A result for each row or group keeps its joint uncertainty up to this size."""
_AVERAGED_CELLS = 100_000_000
"""The same for averages."""
_BLOCK_CELLS = 1 << 21

Block = tuple[Figures, Floats | None]
"""The figures of some quantities, and their joint array if it is kept."""


class Task(NamedTuple):
    """What to evaluate on any cases."""

    readout: Readout
    random: str
    groups: Sequence[Sequence[Scenario]]
    measure: Measure
    averaged: bool


class Evaluation:
    """`sources` are the cases of the fit itself, or those of each of its imputations."""

    def __init__(self, fit: Fit, sources: Sequence[Cases], task: Task) -> None:
        self.sources, self.task = sources, task
        units = int(sources[0].subgroup[-1]) + 1 if task.averaged else len(sources[0])
        self.quantities = len(task.groups) * units * task.readout.size
        self.engines = [self._engine(cases) for cases in sources]
        self.uncertainty = fit.uncertainty if len(sources) > 1 else self.engines[0].uncertainty
        self.versions = sum(engine.versions for engine in self.engines)
        self.joint = all(engine.joint for engine in self.engines)
        """Whether the joint arrays hold covariances, and not only variances."""

    def _engine(self, cases: Cases) -> Engine:
        readout, random, groups, _, averaged = self.task
        narrowest = narrowest_scale(cases, [scenario for group in groups for scenario in group])
        engine = Engine(cases.predictors.fit, readout, random, narrowest)
        room = JOINT_CELLS // (self.quantities * len(self.sources))
        engine.include_groups(cases.codes, room, averaged)
        return engine

    def _pooled(self, joints: Sequence[Floats]) -> Floats:
        finished = [engine.finish(j) for engine, j in zip(self.engines, joints, strict=True)]
        if len(finished) == 1:
            return finished[0]
        return self.uncertainty.pool([engine.uncertainty for engine in self.engines], finished)

    def _comparisons(self, sources: Sequence[Cases]) -> list[Comparison]:
        pairs = zip(self.engines, sources, strict=True)
        return [Comparison(*pair, self.task.groups, self.task.measure) for pair in pairs]

    def _summarised(self, joints: Sequence[Floats], scale: Scale, tail: float, most: int) -> Block:
        joint = self._pooled(joints)
        found = self.uncertainty.summarise(joint.reshape(len(joint), -1), scale, tail)
        figures = {name: values.reshape(joint.shape[1:]) for name, values in found.items()}
        return figures, joint if self.joint and self.quantities * self.versions <= most else None

    def averages(self, scale: Scale, tail: float) -> Block:
        """By group of scenarios, then subgroup, then output."""
        sources = [
            cases.merged()[0]
            if engine.uncertainty.draw_count or cases.combinations > 1 or not cases.columns
            else cases
            for engine, cases in zip(self.engines, self.sources, strict=True)
        ]
        size = max(1, _BLOCK_CELLS * len(self.task.groups) // (self.quantities * self.versions))
        with serial_blas(), progress("Averaging") as tick:
            each = zip(
                *(own.averages(size, tick) for own in self._comparisons(sources)), strict=True
            )
            blocks = [self._summarised(joints, scale, tail, _AVERAGED_CELLS) for joints in each]
        return _joined(blocks, 0, slice(None))

    def each_row(self, scale: Scale, tail: float) -> Block:
        """By group of scenarios, then row, then output."""
        sources = list(self.sources)
        places: Any = slice(None)
        if self.uncertainty.draw_count:
            sources[0], places = sources[0].merged()
        comparisons = self._comparisons(sources)
        size = max(min(own.rows_at_once for own in comparisons) // len(comparisons), 1)
        blocks = row_blocks(len(sources[0]), max(1, size // sources[0].combinations))
        with serial_blas(), progress("Predicting", len(blocks), "block") as tick:

            def work(block: slice) -> Block:
                joints = [own.on_rows(block, size) for own in comparisons]
                tick()
                return self._summarised(joints, scale, tail, JOINT_CELLS)

            return _joined(list(in_threads(work, blocks)), 1, places)


def _joined(blocks: Sequence[Block], axis: int, units: Any) -> Block:
    """Blocks of (groups of scenarios, units, outputs) along one axis, as one run of quantities."""
    figures = {
        name: np.concatenate([own[name] for own, _ in blocks], axis)[:, units].ravel()
        for name in blocks[0][0]
    }
    if not (joints := [joint for _, joint in blocks if joint is not None]):
        return figures, None
    joint = np.concatenate(joints, axis + 1)
    return figures, (joint if isinstance(units, slice) else joint.take(units, 2)).reshape(
        len(joint), -1
    )


def shared_subgroups(labels: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The subgroups' labels, if every imputation has the same."""
    if any(own.to_numpy().tolist() != labels[0].to_numpy().tolist() for own in labels[1:]):
        raise refusal(
            "The subgroups of {by=} differ between the imputations, so they cannot be pooled. "
            "Merge rare levels, or cut an imputed number into the same bands in every imputation."
        )
    return labels[0]


def shared_cells(labels: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The rows' labels. Where imputations differ, a number is their mean, and a level is blank."""
    shared = labels[0]
    for name, first in labels[0].items() if len(labels) > 1 else ():
        values = np.array([own[name].to_numpy() for own in labels])
        if not (same := (values == values[0]).all(axis=0)).all():
            mean = values.mean(axis=0) if values.dtype.kind == "f" else None
            shared = shared.assign(**{str(name): first.where(same, mean)})
    return shared
