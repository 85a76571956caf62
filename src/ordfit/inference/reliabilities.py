"""`of.reliability`: the share of each random effect's variance that the answers reveal.

For one answer that share is exact. If I is the answer's information about its linear predictor η,
with every effect integrated over, an effect b has Var E[b | answer] = Cov(b, η)² I. A normal
answer would reveal as much if its error had the variance 1/I − Var η. Several answers are combined
as in the linear mixed model with those errors, which for equal answers is Spearman-Brown.
That is then corrected for how the information varies with the effect.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.integration.choice import find_structure
from ordfit.core.integration.structure import Structure
from ordfit.core.likelihood.model import LOCATION, Model
from ordfit.core.likelihood.rows import Groups, Rows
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

_STEP = 0.05
"""Of the differences, in standard errors."""
_DRAWS = 1000
"""About the most posterior or bootstrap draws that are used."""
_NODES = np.linspace(-4.8, 4.8, 33)
"""The values of an effect, in SDs, at which the information is taken."""
_SAMPLE, _KNOTS = 64, 5
"""The most kinds of row, and of group, for which that is done."""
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


@dataclass(frozen=True)
class _Study:
    """Who answers what. The weights count answers."""

    model: Model
    rows: Rows
    tick: Tick

    @cached_property
    def _structure(self) -> Structure:
        return find_structure(self.rows.random)

    @cached_property
    def _kinds(self) -> tuple[Rows, Ints]:
        """One row of each kind, with its groups unknown, and each row's kind."""
        first, kind = self.rows.kinds()
        kinds = self.rows.take(first)
        unknown = tuple(g._replace(codes=np.full(len(first), -1, np.int32)) for g in kinds.random)
        return replace(kinds, random=unknown), kind

    @cached_property
    def _sample(self) -> tuple[NDArray[np.intp], Floats]:
        """Some rows that stand for all, each once, and their shares."""
        kind, weights = self._kinds[1], self.rows.weights
        first, shares = (
            Groups(kind, np.empty(0), kind.max() + 1).one_row_each(),
            np.bincount(kind, weights).astype(float),
        )
        if len(first) > _SAMPLE:
            marks = (np.arange(_SAMPLE) + 0.5) * shares.sum() / _SAMPLE
            first, shares = first[shares.cumsum().searchsorted(marks)], np.ones(_SAMPLE)
        return first, shares / shares.sum()

    def _information_along(self, parameters: Floats, pull: Floats) -> Floats:
        """In an average answer, at each of `_NODES` of an effect whose SD moves η by `pull`."""
        (first, shares), (kinds, kind) = self._sample, self._kinds
        at = locate_groups(self.model, kinds.take(kind[first].astype(np.intp)), parameters[None])
        at, own = (
            at.take(np.tile(np.arange(len(first)), len(_NODES))),
            np.tile(pull[first], len(_NODES)),
        )
        assert at.sd is not None
        left = np.sqrt(np.maximum(at.sd**2 - own**2, 0.0))
        at = at._replace(eta=at.eta + own * _NODES.repeat(len(first)), sd=left)
        found: Floats = (own**2 * curves(self.model, at)[1]).reshape(len(_NODES), -1) @ shares
        return found

    def at(self, parameters: Floats) -> Floats:
        """For each effect on the location, its reliability from one answer and from all."""
        self.tick()
        model, rows, structure, (kinds, kind) = self.model, self.rows, self._structure, self._kinds
        information = curves(model, locate_groups(model, kinds, parameters[None]))[1][kind]
        a = structure.loadings(model, parameters)[:1]
        precision = information / np.maximum(1 - information * (a[0] ** 2).sum(axis=0), 1e-9)
        factorised = structure.factorise(a, (rows.weights * precision)[None, None])
        assert factorised is not None
        inverse, shares, found = factorised.inverse(), rows.weights / rows.weights.sum(), []
        terms = model.random, rows.random, structure.spans, model.covariance_factors(parameters)
        for term, groups, span, whole in zip(*terms, strict=True):
            for loadings in whole[term.acting_on(LOCATION)]:
                unit = loadings / (np.linalg.norm(loadings) or np.inf)
                pull = unit @ a[0, span]
                if not (one := pull**2 * information).any():
                    found += [0.0, 0.0]
                    continue
                (left,) = structure.group_variances(inverse, span, groups, unit[None])
                worth = shares @ (one / np.maximum(1 - one, 1e-9))
                along = self._information_along(parameters, pull)
                found += [shares @ one, 1 - _unknown_shares(left, worth, along).mean()]
        return np.array(found)

    def values(self, vectors: Floats) -> Floats:
        return np.array([self.at(vector) for vector in vectors])

    def derivatives(self, parameters: Floats, directions: Floats) -> Floats:
        if not directions.size:
            return self.values(parameters[None]).T[:, :0]
        low, high = (self.values(parameters + step * directions.T) for step in (-_STEP, _STEP))
        return (high - low).T / (2 * _STEP)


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
