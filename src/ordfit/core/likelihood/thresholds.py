"""The threshold structures: how a few free parameters give all the cuts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from ordfit.arrays import Floats

STRUCTURES = ("flexible", "equidistant", "symmetric", "symmetric2")


@lru_cache(maxsize=64)
def _shares(structure: str, cuts: int) -> dict[str, Floats]:
    """For a structure that is not flexible: each parameter's share in each cut, by R's name."""
    rank = np.arange(cuts, dtype=float)
    if structure == "equidistant":
        spacing = {"spacing": rank} if cuts > 1 else {}
        return {"threshold.1": np.ones(cuts), **spacing}
    side = np.sign(rank - rank.mean())
    distance = np.abs(rank - rank.mean())
    if structure == "symmetric2":
        centres, distance = {}, np.ceil(distance)
    elif cuts % 2:
        centres = {"central": np.ones(cuts)}
    else:
        centres = {"central.1": 1.0 * (side < 0), "central.2": 1.0 * (side > 0)}
        distance = np.floor(distance)
    steps = range(1, int(distance.max()) + 1)
    return centres | {f"spacing.{j}": side * (distance == j) for j in steps}


@dataclass(frozen=True)
class Thresholds:
    """`cuts` thresholds τ, a linear function of the structure's parameters.

    They may come in several *sets*, one after another, of which each row uses one. Each set has the
    structure by itself, and its own number of categories.
    """

    structure: str
    cuts: int
    sets: tuple[int, ...] = ()
    """The number of cuts in each set, where there are several."""

    @property
    def flexible(self) -> bool:
        return self.structure == "flexible"

    @cached_property
    def counts(self) -> tuple[int, ...]:
        """The number of cuts in each set."""
        return self.sets or (self.cuts,)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """R's names for the parameters of a structure that is not flexible."""
        return tuple(name for cuts in self.counts for name in _shares(self.structure, cuts))

    @property
    def size(self) -> int:
        """The number of free parameters."""
        return self.cuts if self.flexible else len(self.names)

    @cached_property
    def basis(self) -> Floats:
        """(size, cuts): the cuts are `parameters @ basis`."""
        if self.flexible:
            return np.eye(self.cuts)
        each = [np.reshape([*_shares(self.structure, n).values()], (-1, n)) for n in self.counts]
        return np.asarray(block_diag(*each)) if self.sets else each[0]

    @cached_property
    def shift(self) -> Floats:
        """The parameters that raise every cut by one; zeros for symmetric2, which has none."""
        if self.flexible:
            return np.ones(self.cuts)
        return np.array([not name.startswith("spacing") for name in self.names], dtype=float)

    @cached_property
    def owners(self) -> NDArray[np.intp]:
        """The set of each cut."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def each(self) -> tuple["Thresholds", ...]:
        """Every set by itself."""
        return tuple(Thresholds(self.structure, cuts) for cuts in self.counts)

    @cached_property
    def parameter_owners(self) -> NDArray[np.intp]:
        """The set of each parameter."""
        return np.repeat(np.arange(len(self.counts)), [own.size for own in self.each])

    def freed(self, counts: Sequence[int]) -> "Thresholds":
        """Flexible thresholds with so many cuts in each of these sets."""
        return Thresholds("flexible", sum(counts), tuple(counts) if self.sets else ())

    @cached_property
    def between_sets(self) -> NDArray[np.intp]:
        """The cuts that are followed by the first of another set."""
        return np.cumsum(self.counts, dtype=np.intp)[:-1] - 1

    @cached_property
    def stride(self) -> int:
        """The length of each set in a padded table: −∞, its cuts, then +∞ up to this length."""
        return max(self.counts) + 2

    @cached_property
    def places(self) -> NDArray[np.intp] | slice:
        """Where the cuts lie in a padded table."""
        if not self.sets:
            return slice(1, -1)
        return np.concatenate([g * self.stride + 1 + np.arange(n) for g, n in enumerate(self.sets)])

    def pad(self, table: Floats, end: float = np.inf) -> Floats:
        """A `Model.cut_table` with ∓`end` around each set's τ, and zeros around each γ."""
        padded = np.zeros((*table.shape[:-1], len(self.counts) * self.stride))
        padded[..., 0, :] = end
        padded[..., 0, :: self.stride] = -end
        padded[..., self.places] = table
        return padded

    def expand(self, parameters: Floats) -> Floats:
        """The cuts, from parameters along the last axis."""
        return parameters if self.flexible else parameters @ self.basis

    def collect(self, by_cut: Floats) -> Floats:
        """Derivatives in the parameters, from derivatives in the cuts along the last axis."""
        return by_cut if self.flexible else by_cut @ self.basis.T

    def nearest(self, cuts: Floats) -> Floats:
        """The parameters whose cuts are closest to those given."""
        if self.flexible:
            return cuts
        return np.asarray(np.linalg.solve(self.basis @ self.basis.T, self.basis @ cuts.T).T)
