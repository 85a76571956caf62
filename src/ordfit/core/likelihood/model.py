"""A model's form, the place of each parameter in its vector, and the rows that it is fitted to."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit import limits
from ordfit.arrays import Bools, Floats, Ints
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import FIXED_LINKS
from ordfit.core.likelihood.shaped import SHAPED_LINKS
from ordfit.core.likelihood.thresholds import Thresholds

LINKS = FIXED_LINKS + SHAPED_LINKS
"""A link's code is its place here. Kernels take a shaped link's tails ready-made."""


class RandomTerm(NamedTuple):
    """The effects of one bar in a formula: b = Λu for each group, with u standard normal."""

    width: int
    correlated: bool


class Layout(NamedTuple):
    """Where each part lies in the parameter vector, in order."""

    thresholds: slice
    nominal: slice
    """Column by column, each with one value for each threshold parameter."""
    location: slice
    scale: slice
    shape: slice
    factors: tuple[slice, ...]
    """Each random term's Λ as a whole square matrix, row by row. Only ΛΛᵀ has a meaning."""
    fixed: int
    """How many parameters come before the factors."""
    size: int


@dataclass(frozen=True)
class Model:
    """c_ik = (τ_k − x_i·β − n_i·γ_k − z_i·b − offset_i) / exp(s_i·ζ), with counts of columns."""

    family: str
    link: str
    thresholds: Thresholds
    nominal: int = 0
    location: int = 0
    scale: int = 0
    random: tuple[RandomTerm, ...] = ()
    gaps: tuple[int, ...] = ()
    """For the adjacent family: the positions that each cut spans, where not all span one."""

    @property
    def categories(self) -> int:
        return self.thresholds.cuts + 1

    @property
    def continuous(self) -> bool:
        return self.categories > limits.DISCRETE_CATEGORIES

    @property
    def shaped(self) -> bool:
        return self.link in SHAPED_LINKS

    @property
    def slots(self) -> int:
        """How many cuts one row's probability depends on."""
        return 2 if self.family == "cumulative" else self.thresholds.cuts

    @cached_property
    def codes(self) -> tuple[int, int, Floats]:
        """The family, link and gaps as kernels take them."""
        gaps = np.array(self.gaps, dtype=float) if self.gaps else np.ones(self.slots)
        return FAMILIES.index(self.family), LINKS.index(self.link), gaps

    @cached_property
    def layout(self) -> Layout:
        each = self.thresholds.size
        sizes = [each, each * self.nominal, self.location, self.scale, int(self.shaped)]
        ends = list(accumulate([0, *sizes, *(term.width**2 for term in self.random)]))
        tau, gamma, beta, zeta, shape, *factors = (slice(*pair) for pair in pairwise(ends))
        return Layout(tau, gamma, beta, zeta, shape, tuple(factors), shape.stop, ends[-1])

    @cached_property
    def free(self) -> Bools:
        """The parameters that a search moves: of each Λ, its lower triangle or its diagonal."""
        free = np.ones(self.layout.size, dtype=bool)
        for term, place in zip(self.random, self.layout.factors, strict=True):
            free[place] = (np.tri if term.correlated else np.eye)(term.width).ravel()
        return free

    def cut_table(self, parameters: Floats) -> Floats:
        """(1 + nominal, cuts): τ, then γ for each nominal column."""
        table = parameters[: self.layout.nominal.stop]
        return self.thresholds.expand(table.reshape(1 + self.nominal, self.thresholds.size))

    def factors(self, parameters: Floats) -> list[Floats]:
        """Each random term's Λ, as a view of `parameters`."""
        places = zip(self.random, self.layout.factors, strict=True)
        return [parameters[place].reshape(term.width, term.width) for term, place in places]


class Groups(NamedTuple):
    """One random term's data: each row's group, from 0 to `levels` − 1, and z (width, rows)."""

    codes: Ints
    z: Floats
    levels: int


@dataclass(frozen=True)
class Rows:
    """The data. Matrices are (columns, rows) and C-contiguous; `y` holds categories from 0."""

    y: Ints
    weights: Floats
    nominal: Floats
    location: Floats
    scale: Floats
    offset: Floats | None = None
    random: tuple[Groups, ...] = ()

    def __len__(self) -> int:
        return len(self.y)

    def take(self, which: slice | NDArray[np.intp]) -> "Rows":
        """Some of the rows, with their groups numbered as before."""

        def cut(matrix: Floats) -> Floats:
            if isinstance(which, slice):
                return np.ascontiguousarray(matrix[..., which])
            return matrix.take(which, axis=-1)

        return Rows(
            np.ascontiguousarray(self.y[which]),
            cut(self.weights),
            cut(self.nominal),
            cut(self.location),
            cut(self.scale),
            None if self.offset is None else cut(self.offset),
            tuple(Groups(g.codes[which].copy(), cut(g.z), g.levels) for g in self.random),
        )


def row_blocks(count: int, size: int) -> list[slice]:
    """Even blocks of at most `size` rows."""
    blocks = max(1, -(-count // size))
    return [slice(*ends) for ends in pairwise(count * k // blocks for k in range(blocks + 1))]
