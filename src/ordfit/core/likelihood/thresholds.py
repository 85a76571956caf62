"""The threshold structures: how a few free parameters give all the cuts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ordfit.arrays import Floats

STRUCTURES = ("flexible", "equidistant", "symmetric", "symmetric2")


@dataclass(frozen=True)
class Thresholds:
    """`cuts` = K − 1 thresholds τ, a linear function of the structure's parameters."""

    structure: str
    cuts: int

    @cached_property
    def _columns(self) -> dict[str, Floats]:
        """For a structure that is not flexible, each parameter's share in each cut."""
        rank = np.arange(self.cuts, dtype=float)
        if self.structure == "equidistant":
            spacing = {"spacing": rank} if self.cuts > 1 else {}
            return {"threshold.1": np.ones(self.cuts), **spacing}
        side = np.sign(rank - rank.mean())
        distance = np.abs(rank - rank.mean())
        if self.structure == "symmetric2":
            centres, distance = {}, np.ceil(distance)
        elif self.cuts % 2:
            centres = {"central": np.ones(self.cuts)}
        else:
            centres = {"central.1": 1.0 * (side < 0), "central.2": 1.0 * (side > 0)}
            distance = np.floor(distance)
        steps = range(1, int(distance.max()) + 1)
        return centres | {f"spacing.{j}": side * (distance == j) for j in steps}

    @property
    def flexible(self) -> bool:
        return self.structure == "flexible"

    @property
    def names(self) -> tuple[str, ...]:
        """R's names for the parameters of a structure that is not flexible."""
        return tuple(self._columns)

    @property
    def size(self) -> int:
        """The number of free parameters."""
        return self.cuts if self.flexible else len(self._columns)

    @cached_property
    def basis(self) -> Floats:
        """(size, cuts): the cuts are `parameters @ basis`."""
        if self.flexible:
            return np.eye(self.cuts)
        return np.array(list(self._columns.values())).reshape(self.size, self.cuts)

    @cached_property
    def shift(self) -> Floats:
        """The parameters that raise every cut by one; zeros for symmetric2, which has none."""
        if self.flexible:
            return np.ones(self.cuts)
        return np.array([not name.startswith("spacing") for name in self.names], dtype=float)

    def expand(self, parameters: Floats) -> Floats:
        """The cuts, from parameters along the last axis."""
        return parameters if self.flexible else parameters @ self.basis

    def collect(self, by_cut: Floats) -> Floats:
        """Derivatives in the parameters, from derivatives in the cuts along the last axis."""
        return by_cut if self.flexible else by_cut @ self.basis.T

    def nearest(self, cuts: Floats) -> Floats:
        """The parameters whose cuts are closest to those given."""
        return cuts if self.flexible else np.asarray(cuts @ np.linalg.pinv(self.basis))
