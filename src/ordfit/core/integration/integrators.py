"""The methods of integrating over the random effects, and which of them suit a design."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

from ordfit import limits
from ordfit.core.integration.forest import batch_groups
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.lattice import FINENESS, LatticeLikelihood
from ordfit.core.integration.propagation.groupings import find_groupings
from ordfit.core.integration.propagation.likelihood import PropagatedLikelihood
from ordfit.core.integration.quadrature import QuadratureLikelihood
from ordfit.core.integration.structure import Structure
from ordfit.core.likelihood.model import Model
from ordfit.errors import refusal

_NODES = {1: (7, 15, 31, 63, 127, 255, 511, 1023), 2: (5, 9, 15, 25, 41), 3: (3, 5, 9, 15, 21)}
"""The node counts that the automatic choice tries, by the number of effects on a row."""


@dataclass(frozen=True)
class Integrator(ABC):
    """A method with its settings. Fits with equal integrators have comparable likelihoods."""

    name: ClassVar[str]
    mismatch: ClassVar[float] = 0.0
    """How far its gradient may be from that of its value, per standard error."""
    tolerance: ClassVar[float] = 0.005
    """The standard errors by which finer settings may still move an estimate."""
    nodes: int = 1
    """Quadrature nodes for each effect, which users know as `nagq`."""

    @property
    @abstractmethod
    def description(self) -> str:
        """A noun phrase, for summaries and notes."""

    @abstractmethod
    def likelihood(self, base: LaplaceLikelihood) -> LaplaceLikelihood:
        """This method's objective on the rows of `base`, and with its tolerances."""


class Laplace(Integrator):
    name = "laplace"
    description = "the Laplace approximation"

    def likelihood(self, base: LaplaceLikelihood) -> LaplaceLikelihood:
        return LaplaceLikelihood(base.model, base.rows, base.structure, base.tolerance, base.slack)


class Quadrature(Integrator):
    name = "quadrature"

    @property
    def description(self) -> str:
        return f"adaptive Gauss-Hermite quadrature with {self.nodes} nodes for each effect"

    def likelihood(self, base: LaplaceLikelihood) -> LaplaceLikelihood:
        structure = base.structure
        if not _suits_quadrature(structure):
            raise refusal(
                "{nagq=count} asks for quadrature, which needs one grouping factor or nested "
                "ones, with at most three effects on a row. Leave it out for an accurate fit.",
                count=self.nodes,
            )
        if (grid := self.nodes ** len(structure.z)) > limits.GRID:
            raise refusal(
                "{nagq=count} makes a grid of {total:,} nodes; the limit is {most:,}. Leave nagq "
                "out to have enough chosen.",
                count=self.nodes,
                total=grid,
                most=limits.GRID,
            )
        shared = (base.model, base.rows, structure, base.tolerance, base.slack)
        return QuadratureLikelihood(*shared, self.nodes, batch_groups(structure, self.nodes))


class Propagation(Integrator):
    """It chooses its own nodes, as it goes."""

    name, mismatch = "propagation", 0.3
    description = "expectation propagation with a correction for each group"

    def likelihood(self, base: LaplaceLikelihood) -> LaplaceLikelihood:
        groupings = find_groupings(base.rows.random, base.structure)
        return replace(self.uncorrected(base), groupings=groupings)

    def uncorrected(self, base: LaplaceLikelihood) -> PropagatedLikelihood:
        """Without the group correction."""
        return PropagatedLikelihood(
            base.model, base.rows, base.structure, base.tolerance, base.slack
        )


class Lattice(Integrator):
    """Its `nodes` are those across a normal posterior; other groups get as many as they need."""

    name, mismatch, tolerance = "lattice", 0.05, 0.025

    @property
    def description(self) -> str:
        return (
            f"quadrature on a grid adapted to each group, from {self.nodes} nodes for each effect"
        )

    def likelihood(self, base: LaplaceLikelihood) -> LaplaceLikelihood:
        shared = (base.model, base.rows, base.structure, base.tolerance, base.slack)
        return LatticeLikelihood(*shared, FINENESS[self.nodes])


LAPLACE, PROPAGATION = Laplace(), Propagation()


def with_nodes(nodes: int) -> Integrator:
    """The method that `nagq=nodes` asks for."""
    return LAPLACE if nodes == 1 else Quadrature(nodes)


def _suits_quadrature(structure: Structure) -> bool:
    return structure.nested and len(structure.z) in _NODES


def refinements(model: Model, structure: Structure) -> tuple[Integrator, ...]:
    """Ever more accurate methods for a design, which `nagq="auto"` tries in turn after Laplace."""
    if not _suits_quadrature(structure):
        return (PROPAGATION,)
    if model.random_predictors > 1:
        return tuple(map(Lattice, FINENESS))
    return tuple(map(Quadrature, _NODES[len(structure.z)]))
