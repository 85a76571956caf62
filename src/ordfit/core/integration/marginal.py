"""The marginal log-likelihood of a mixed model, as a sum over sections of whole groups.

Groups that share no effect are independent. A large study is therefore split into sections that fit
the cache and that threads can share, and between evaluations only their modes are kept.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.dense import made_positive
from ordfit.core.integration.average_information import average_information
from ordfit.core.integration.cholesky import BlockedStructure
from ordfit.core.integration.communities import connected_components
from ordfit.core.integration.group_weights import structure_of
from ordfit.core.integration.integrators import LAPLACE, Integrator
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.pattern import tail_effects
from ordfit.core.integration.structure import Structure
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Groups, Rows, enclosing
from ordfit.core.objective import Point
from ordfit.runtime.threads import in_threads

SECTION_ROWS = 2**15
_SECTION_TAIL = 200
"""A section of a crossed design is full at about so many effects outside its largest factor."""
_SECTION_CUBE = 8000
"""It is factorised exactly while the cube of their number is at most this for each row."""
_QUICKER_TAIL = 500
"""With no more effects in its tail, the exact factorisation is as quick as any."""

R = TypeVar("R")
Index = NDArray[np.intp] | slice
Modes = tuple[Point[Any], ...]
"""Each section's own point. Where there are several, or the rows are huge, it is kept lean."""


class Section(NamedTuple):
    """Some whole groups, whose likelihood is independent of the others'."""

    objective: LaplaceLikelihood
    rows: Index
    groups: tuple[Index, ...]
    """For each random term, the study's groups that this section holds."""


@dataclass(frozen=True)
class Marginal:
    """The objective of a mixed model."""

    model: Model
    sections: tuple[Section, ...]
    integrator: Integrator = LAPLACE
    exact: bool = False
    rise: ClassVar[float] = np.inf
    """A search is given up when its decrement rises so many times."""

    @property
    def structure(self) -> Structure:
        """One section's, which is nested only if they all are."""
        return min((s.objective.structure for s in self.sections), key=lambda own: own.nested)

    @property
    def _keeps_modes(self) -> bool:
        return len(self.sections) == 1 and not self.sections[0].objective.structure.huge

    @property
    def slow_and_serial(self) -> bool:
        """Whether separate evaluations are worth a thread each."""
        return self._keeps_modes and self.sections[0].objective.cost > 100_000

    def changed(self, change: Callable[[LaplaceLikelihood], LaplaceLikelihood]) -> "Marginal":
        """With `change` made to each section's objective."""
        sections = tuple(s._replace(objective=change(s.objective)) for s in self.sections)
        return replace(self, sections=sections)

    def using(self, integrator: Integrator) -> "Marginal":
        """The same likelihood by another method of integration."""
        return replace(self.changed(integrator.likelihood), integrator=integrator)

    def quicker(self) -> "Marginal":
        """With an iterative factorisation if that saves time, though log|H| is then inexact."""
        (first, *others), most = self.sections, _SECTION_CUBE * len(self.sections[0].objective.rows)
        own, quick_tail = first.objective, max(most ** (1 / 3), _QUICKER_TAIL)
        blocked = own.structure if isinstance(own.structure, BlockedStructure) else None
        if others or blocked is None or blocked.pattern.tail <= quick_tail:
            return self
        structure = structure_of(own.rows, quick_tail)
        return self.changed(lambda each: replace(each, structure=structure))

    def tightened(self, tolerance: float) -> "Marginal":
        """With every mode found to `tolerance`, however long the step that led to it."""
        return self.changed(lambda each: replace(each, tolerance=tolerance, slack=0.0))

    def at(self, parameters: Floats, near: Point[Modes] | None = None) -> Point[Modes] | None:
        def evaluate(k: int) -> Point[Any] | None:
            point = self.sections[k].objective.at(
                parameters, None if near is None else near.state[k]
            )
            if point is None or self._keeps_modes or not isinstance(point.state, Mode):
                return point
            return Point(parameters, point.value, point.gradient, point.state.lean())

        points = tuple(filter(None, in_threads(evaluate, range(len(self.sections)))))
        if len(points) < len(self.sections):
            return None
        gradient = sum((point.gradient for point in points[1:]), points[0].gradient)
        return Point(parameters, sum(point.value for point in points), gradient, points)

    def each(
        self, point: Point[Modes], work: Callable[[LaplaceLikelihood, Mode], R]
    ) -> Iterator[R]:
        """`work` on each section at its mode."""

        def at_mode(k: int) -> R:
            objective, kept = self.sections[k].objective, point.state[k].state
            mode = (
                kept if isinstance(kept, Mode) else objective.mode(point.parameters, kept, np.inf)
            )
            assert mode is not None  # It was found there before.
            return work(objective, mode)

        return in_threads(at_mode, range(len(self.sections)))

    def information(self, point: Point[Modes]) -> Floats:
        """The average information, made positive definite."""
        information = np.sum(list(self.each(point, average_information)), axis=0)
        # Near Λ = 0 the approximation vanishes, though the curvature does not.
        entries = np.arange(self.model.fixed, self.model.size)
        information[entries, entries] += 1.0
        return made_positive(information)

    def observed_information(self, point: Point[Modes]) -> Floats | None:
        """Minus the Hessian by its formula, or None unless every section has one."""
        total = np.zeros((self.model.size,) * 2)
        for own in self.each(point, lambda section, mode: section.observed_information(mode)):
            if own is None:
                return None
            total += own
        return total if np.isfinite(total).all() else None

    def row_scores(self, point: Point[Modes]) -> Floats:
        """(parameters, rows): terms that add up to the gradient of any set of whole groups."""
        scores = np.empty(
            (len(point.parameters), sum(len(s.objective.rows) for s in self.sections))
        )
        for section, found in zip(
            self.sections, self.each(point, LaplaceLikelihood.row_scores), strict=True
        ):
            scores[:, section.rows] = found
        return scores


def _independent_sets(random: tuple[Groups, ...]) -> tuple[Ints, Floats] | None:
    """Each row's set of groups that share no row with others, and the sections that each fills.

    None where splitting gains nothing.
    """
    ordered, count = sorted(random, key=lambda groups: -groups.levels), len(random[0].codes)
    if all(enclosing(*pair) is not None for pair in pairwise(ordered)):
        codes = ordered[-1].codes
        return None if count < 2 * SECTION_ROWS else (codes, np.bincount(codes) / SECTION_ROWS)
    if tail_effects(random) <= 2 * _SECTION_TAIL:
        return None
    components = connected_components(tuple(ordered))
    codes = components[0][ordered[0].codes]
    sizes = np.bincount(codes)
    others = zip(components[1:], ordered[1:], strict=True)
    tails = sum(np.bincount(own, minlength=len(sizes)) * len(groups.z) for own, groups in others)
    return (
        None if 2 * sizes.max() > count else (codes, sizes / SECTION_ROWS + tails / _SECTION_TAIL)
    )


def _split(rows: Rows) -> list[NDArray[np.intp]]:
    """Each section's rows, sorted by answer. There are none for small or connected designs."""
    if (
        sum(groups.levels * len(groups.z) for groups in rows.random) <= 2 * _SECTION_TAIL
        and len(rows) < 2 * SECTION_ROWS
    ):
        return []
    if (found := _independent_sets(rows.random)) is None:
        return []
    codes, shares = found
    section = np.unique(np.ceil(shares.cumsum()), return_inverse=True)[1][codes]
    order = np.argsort(section * (rows.y.max() + 1) + rows.y, kind="stable")
    return np.split(order, np.bincount(section).cumsum()[:-1])


def _section(model: Model, rows: Rows, members: NDArray[np.intp]) -> Section:
    part = rows.take(members)
    numbered = [np.unique(groups.codes, return_inverse=True) for groups in part.random]
    random = tuple(
        Groups(codes.astype(np.int32), groups.z, len(held))
        for groups, (held, codes) in zip(part.random, numbered, strict=True)
    )
    part = replace(part, random=random)
    structure = structure_of(part, max((_SECTION_CUBE * len(part)) ** (1 / 3), _QUICKER_TAIL))
    objective = LaplaceLikelihood(model, part, structure)
    return Section(objective, members, tuple(held.astype(np.intp) for held, _ in numbered))


def marginal_likelihood(model: Model, rows: Rows) -> Marginal:
    """By the Laplace approximation; `Marginal.using` changes that."""
    sections = tuple(in_threads(lambda members: _section(model, rows, members), _split(rows)))
    if not sections:
        whole = LaplaceLikelihood(model, rows, structure_of(rows))
        sections = (Section(whole, slice(None), (slice(None),) * len(rows.random)),)
    return Marginal(model, sections)
