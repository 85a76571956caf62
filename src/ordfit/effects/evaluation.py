"""From cases to joint arrays: under one fit, or under each imputation's fit on its own rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.effects.averaging import Measure, averages, each_row, narrowest_scale, row_block_size
from ordfit.effects.cases import Cases, Scenario
from ordfit.errors import refusal
from ordfit.fitting.fit import Fit
from ordfit.prediction.engine import Engine
from ordfit.prediction.readout import Readout

JOINT_CELLS = 20_000_000
"""A result for each row or group keeps its joint uncertainty up to this size."""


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
        self.sources, self.task = list(sources), task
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

    def averages(self) -> Floats:
        """(joint, groups of scenarios, subgroups, outputs)"""
        joints = []
        for engine, cases in zip(self.engines, self.sources, strict=True):
            if engine.uncertainty.draw_count or cases.combinations > 1 or not cases.columns:
                cases = cases.merged()[0]
            joints.append(averages(engine, cases, self.task.groups, self.task.measure))
        return self._pooled(joints)

    def each_row(self) -> Iterator[Floats]:
        """(joint, groups of scenarios, rows, outputs), for one block of rows after another."""
        work = self.task.groups, self.task.measure
        size = max(min(row_block_size(e, *work) for e in self.engines) // len(self.engines), 1)
        pairs = zip(self.engines, self.sources, strict=True)
        return map(
            self._pooled, zip(*(each_row(*pair, *work, size) for pair in pairs), strict=True)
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
