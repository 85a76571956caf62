"""`of.reliability`: the share of each random effect's variance that the answers reveal.

For one answer that share is exact. If I is the answer's information about its linear predictor η,
with every effect integrated over, an effect b has Var E[b | answer] = Cov(b, η)² I. A normal
answer would reveal as much if its error had the variance 1/I − Var η. Several answers are combined
as in the linear mixed model with those errors, which for equal answers is Spearman-Brown.
That is then corrected for how the information varies with the effect.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.integration.choice import find_structure
from ordfit.core.likelihood.model import LOCATION, Model
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.core.prediction.group_effects import locate_groups
from ordfit.errors import OrdfitError, refusal, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.inference.arguments import LAYOUT
from ordfit.inference.items import estimates_table
from ordfit.record.items import curves
from ordfit.record.naming import with_vocabulary
from ordfit.render.tables import Table
from ordfit.runtime.progress import Tick, progress
from ordfit.runtime.threads import serial_blas
from ordfit.simulation.answers import new_rows
from ordfit.uncertainty import PROBABILITY, tail_share
from ordfit.uncertainty.base import ParameterFunction

_STEP = 0.01
"""Of the differences, in standard errors."""
_DRAWS = 1000
"""About the most posterior or bootstrap draws that are used."""
_NODES = np.linspace(-4.8, 4.8, 33)
"""The values of an effect, in SDs, at which the information is taken."""
_SAMPLE, _KNOTS = 64, 5
"""The most kinds of row, and of group, for which that is done."""
_CELLS = 2**17
"""The most pairs of a parameter vector and a row whose information is found at once."""
_MOST_INFORMATION = 2500.0
"""Beyond this, a posterior variance is taken to fall in proportion."""


def _left_by(information: Floats) -> float:
    """The mean posterior variance of a standard normal x, from data with this much at `_NODES`.

    The data are taken as one normal statistic with SD 1, whose mean rises by √information with x.
    """
    excess = max(information.max() / _MOST_INFORMATION, 1.0)
    half = max(48, int(np.sqrt(information.max() / excess) * _NODES[-1]))
    x, step = np.linspace(_NODES[0], _NODES[-1], 2 * half + 1, retstep=True)
    rate = np.exp(np.interp(x, _NODES, np.log(information / excess + 1e-300)) / 2)
    mean = (rate.cumsum() - rate / 2) * step
    joint = np.exp(-((np.arange(-6.0, mean[-1] + 6.0, 0.5)[:, None] - mean) ** 2 + x**2) / 2)
    explained = ((joint @ x) ** 2 / joint.sum(axis=1)).sum()
    return float(((joint @ x**2).sum() - explained) / joint.sum() / excess)


def _unknown_shares(linear: Floats, worth: float, along: Floats) -> Floats:
    """Each group's share of the variance that is left, from that in the `linear` model.

    There one answer has the signal-to-noise ratio `worth`. Really it has the information `along`
    the effect, so that groups beyond the thresholds' reach gain little from further answers.
    """
    answers = np.log(np.maximum((1 / linear - 1) / worth, 1.0))
    knots = np.linspace(answers.min(), answers.max(), 1 if np.ptp(answers) < 0.02 else _KNOTS)
    single, *ratios = (np.log(_left_by(n * along) * (1 + n * worth)) for n in np.exp([0, *knots]))
    # One answer needs no correction, and the normal statistic's own error fades with more.
    found: Floats = linear * np.exp(np.interp(answers, knots, ratios) - single * np.exp(-answers))
    return np.minimum(found, 1.0)


class _Linear(NamedTuple):
    """One effect in the linear model that reveals as much from one answer."""

    one: float
    """The reliability from one answer."""
    worth: float
    """That answer's signal-to-noise ratio."""
    left: Floats
    """Each group's share of the variance that all answers leave."""
    pull: Floats
    """How far the effect's SD moves η, on the sample of kinds."""


class _Study:
    """Who answers what. The weights count answers."""

    def __init__(self, model: Model, rows: Rows, tick: Tick) -> None:
        self.model, self.rows, self.tick = model, rows, tick
        self._first, self._kind = rows.kinds()
        self._structure = structure = find_structure(rows.random)
        self._places = [
            structure.group_places(span, groups).reshape(-1, groups.levels)
            for span, groups in zip(structure.spans, rows.random, strict=True)
        ]

    @cached_property
    def _kinds(self) -> Rows:
        """One row of each kind, with its groups unknown."""
        kinds = self.rows.take(self._first)
        unknown = tuple(g._replace(codes=np.full(len(kinds), -1, np.int32)) for g in kinds.random)
        return replace(kinds, random=unknown)

    @cached_property
    def _shares(self) -> Floats:
        """Each kind's share of the answers."""
        return np.asarray(np.bincount(self._kind, self.rows.weights) / self.rows.weights.sum())

    @cached_property
    def _sample(self) -> tuple[NDArray[np.intp], Floats]:
        """Some kinds that stand for all, and their shares."""
        if len(self._shares) <= _SAMPLE:
            return np.arange(len(self._shares)), self._shares
        marks = (np.arange(_SAMPLE) + 0.5) / _SAMPLE
        return self._shares.cumsum().searchsorted(marks), np.full(_SAMPLE, 1 / _SAMPLE)

    def _information_along(self, vectors: Floats, pull: Floats) -> Floats:
        """(vectors, `_NODES`): in an average answer, as an effect moves the sample by `pull`."""
        first, shares = self._sample
        at = locate_groups(self.model, self._kinds.take(first), vectors)
        at, own = at.take(np.tile(np.arange(len(first)), len(_NODES))), np.tile(pull, len(_NODES))
        assert at.sd is not None
        left = np.sqrt(np.maximum(at.sd**2 - own**2, 0.0))
        at = at._replace(eta=at.eta + own * _NODES.repeat(len(first)), sd=left)
        each = own**2 * curves(self.model, at)[1]
        return np.asarray(each.reshape(len(vectors), len(_NODES), -1) @ shares)

    def _linear(self, parameters: Floats, information: Floats) -> Iterator[_Linear]:
        """Each effect on the location, in the linear model with this `information` by kind."""
        self.tick()
        model, rows, structure, kind = self.model, self.rows, self._structure, self._kind
        a = structure.loadings(model, parameters)[:1]
        by_kind, shares = a[0][:, self._first], self._shares
        precision = information / np.maximum(1 - information * (by_kind**2).sum(axis=0), 1e-9)
        factorised = structure.factorise(a, (rows.weights * precision.take(kind))[None, None])
        assert factorised is not None
        inverse = factorised.inverse()
        terms = model.random, self._places, structure.spans, model.covariance_factors(parameters)
        for term, places, span, whole in zip(*terms, strict=True):
            for loadings in whole[term.acting_on(LOCATION)]:
                unit = loadings / (np.linalg.norm(loadings) or np.inf)
                pull = unit @ by_kind[span]
                one, left = pull**2 * information, np.outer(unit, unit).ravel() @ inverse[places]
                worth = shares @ (one / np.maximum(1 - one, 1e-9))
                yield _Linear(shares @ one, worth, left, pull[self._sample[0]])

    def _block(self, vectors: Floats) -> Floats:
        information = curves(self.model, locate_groups(self.model, self._kinds, vectors))[1]
        found = []
        for effect in zip(*map(self._linear, vectors, information), strict=True):
            along = self._information_along(vectors, np.array([own.pull for own in effect]))
            found.append([own.one for own in effect])
            found.append(
                [
                    1 - _unknown_shares(own.left, own.worth, curve).mean() if own.one else 0.0
                    for own, curve in zip(effect, along, strict=True)
                ]
            )
        return np.array(found).T

    def values(self, vectors: Floats) -> Floats:
        """For each effect on the location, its reliability from one answer and from all."""
        cells = max(len(self._first), _SAMPLE * len(_NODES), self._structure.effects)
        blocks = row_blocks(len(vectors), max(_CELLS // cells, 1))
        return np.vstack([self._block(vectors[block]) for block in blocks])

    def derivatives(self, parameters: Floats, directions: Floats) -> Floats:
        found = self.values(np.vstack([parameters, parameters + _STEP * directions.T]))
        return np.asarray((found[1:] - found[0]).T / _STEP)


def _layout(fit: Fit, data: object) -> Rows:
    if data is not None:
        return new_rows(fit, data)
    if fit.design is None:
        raise refusal(
            "{of.reliability(fit)} needs to know who answers what, and this model holds no rows. "
            "Pass {layout} with one row for each answer, or save the fit with {data=True}.",
            layout=LAYOUT,
        )
    return fit.form.rows(fit.design.matrices, None, fit.design.weights)


@with_vocabulary
def reliability(fit: Fit, data: object = None, *, level: float = 0.95, **unknown: object) -> Table:
    """How well each grouping factor's effects are measured: by one answer, and by all of a group's.

    Reliability is the squared correlation between the groups' true effects and their best
    estimates. It allows for the coarseness of the categories, as `fit.icc()` does not.

    Args:
        data: another layout, with one row for each planned answer; by default the fitted rows.
        level: of the intervals.
    """
    refuse_unknown(reliability, unknown)
    check_fit("reliability", fit)
    parts, tail = fit.form.blueprint.random, tail_share(level)
    if not any(part.width > part.on_scale for part in parts):
        raise OrdfitError(
            "Reliability is that of the groups' effects, and this model has none in its formula. "
            "Add a term such as (1 | person)."
        )
    rows, known = _layout(fit, data), fit.uncertainty.thinned(_DRAWS)
    with progress("Reliability") as tick, serial_blas():
        study = _Study(fit.form.model, rows, tick)
        joint = known.propagate(fit.parameters, ParameterFunction(study.values, study.derivatives))
    labels = [
        (part.group, column, *basis)
        for part, groups in zip(parts, rows.random, strict=True)
        for column in part.columns[: part.width - part.on_scale]
        for basis in (("one answer", 1.0), ("all answers", rows.weights.sum() / groups.levels))
    ]
    frame = pd.DataFrame(labels, columns=["group", "term", "basis", "answers"])
    notes = [
        "Reliability is the squared correlation between the groups' true effects and their best "
        "estimates. answers is the mean number that a group has.",
        *["Other effects are noise in one answer, and are estimated alongside from all answers."]
        * (len(labels) > 2),
        *["Effects on the scale are left out."] * any(part.on_scale for part in parts),
        known.interval_note(level),
    ]
    frame = frame.assign(**known.summarise(joint, PROBABILITY, tail))
    return estimates_table(fit, frame, "Reliability", notes, level)
