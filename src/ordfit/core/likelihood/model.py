"""A model's form, and its parameters as one vector of named blocks.

thresholds   the free parameters of τ
nominal      γ, column by column, each with one value for each threshold parameter
location     β
scale        ζ
shape        the link's λ, if it has one
covariance   each random term's Λ as a square matrix, row by row; only ΛΛᵀ has a meaning
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit import limits
from ordfit.arrays import Bools, Floats
from ordfit.core.likelihood.families import Family
from ordfit.core.likelihood.links import Link
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.thresholds import Thresholds

LOCATION, LOG_SCALE = range(2)
"""The two predictors of a row, on either of which a random effect may act."""


class RandomTerm(NamedTuple):
    """The effects that vary together between groups: b = Λu, with u standard normal."""

    width: int
    correlated: bool
    on_scale: int = 0
    """How many of its last columns act on the log scale. The others act on the location."""

    @property
    def predictors(self) -> NDArray[np.intp]:
        """LOCATION or LOG_SCALE for each column."""
        return (np.arange(self.width) >= self.width - self.on_scale).astype(np.intp)

    def acting_on(self, predictor: int) -> slice:
        """The columns that act on LOCATION, or those that act on LOG_SCALE."""
        first = self.width - self.on_scale
        return slice(0, first) if predictor == LOCATION else slice(first, self.width)

    @property
    def pattern(self) -> Bools:
        """The entries of Λ that are estimated: its lower triangle, or its diagonal."""
        return (np.tri if self.correlated else np.eye)(self.width, dtype=bool)


class Monotonic(NamedTuple):
    """Location coefficients that share a sign: the steps from each level to the next."""

    columns: tuple[int, ...]
    span: int
    """The steps' total over this is the average step."""


def _spans(sizes: list[int], first: int = 0) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=first))]


@dataclass(frozen=True)
class Model:
    """c_ik = (τ_g(i),k − x_i·β − n_i·γ_k − z_i·b − offset_i) / exp(s_i·ζ + w_i·b + offset′_i)

    `nominal`, `location` and `scale` count columns. Methods take parameters along the last axis.
    """

    family: Family
    link: Link
    thresholds: Thresholds
    nominal: int = 0
    location: int = 0
    scale: int = 0
    random: tuple[RandomTerm, ...] = ()
    gaps: tuple[int, ...] = ()
    """For a family that counts steps: the steps that each cut spans, where not all span one."""
    monotonic: tuple[Monotonic, ...] = ()

    @cached_property
    def categories(self) -> int:
        """The most that any row has."""
        return max(self.thresholds.counts) + 1

    @property
    def continuous(self) -> bool:
        return self.categories > limits.DISCRETE_CATEGORIES

    @property
    def slots(self) -> int:
        """How many cuts one row's probability depends on."""
        return 2 if self.family.latent else self.categories - 1

    @cached_property
    def random_predictors(self) -> int:
        """1 if the random effects only shift the location, and 2 if some act on the log scale."""
        return 1 + any(term.on_scale for term in self.random)

    @property
    def concave(self) -> bool:
        """Whether the log-likelihood is concave in all that is not a variance."""
        varying = self.link.shaped or self.scale or self.random_predictors > 1
        return self.family.is_concave(self.link) and not varying

    @cached_property
    def codes(self) -> tuple[int, int, Floats]:
        """The family, link and gaps as kernels take them."""
        gaps = np.array(self.gaps, dtype=float) if self.gaps else np.ones(self.slots)
        return self.family.code, self.link.code, gaps

    @cached_property
    def blocks(self) -> dict[str, slice]:
        """Where each block lies in the vector."""
        sizes = {
            "thresholds": self.thresholds.size,
            "nominal": self.thresholds.size * self.nominal,
            "location": self.location,
            "scale": self.scale,
            "shape": int(self.link.shaped),
            "covariance": sum(term.width**2 for term in self.random),
        }
        return dict(zip(sizes, _spans(list(sizes.values())), strict=True))

    def span(self, first: str, last: str) -> slice:
        """The blocks from `first` to `last`, both included."""
        return slice(self.blocks[first].start, self.blocks[last].stop)

    def steps_of(self, effect: Monotonic) -> list[int]:
        """Where a monotonic effect's steps lie in the vector."""
        return [self.blocks["location"].start + j for j in effect.columns]

    @cached_property
    def size(self) -> int:
        """The length of the vector."""
        return int(self.blocks["covariance"].stop)

    @cached_property
    def fixed(self) -> int:
        """How many parameters come before the random terms'."""
        return int(self.blocks["covariance"].start)

    @cached_property
    def free(self) -> Bools:
        """The parameters that a search moves: all but the structural zeros of each Λ."""
        free = np.ones(self.size, dtype=bool)
        for term, factor in zip(self.random, self.covariance_factors(free), strict=True):
            factor[:] = term.pattern
        return free

    @cached_property
    def in_latent_units(self) -> Bools:
        """The parameters that grow in proportion when the latent scale is stretched."""
        latent: Bools = np.arange(self.size) < self.blocks["location"].stop
        for term, factor in zip(self.random, self.covariance_factors(latent), strict=True):
            factor[term.predictors == LOCATION] = True
        return latent

    @cached_property
    def given_effects(self) -> tuple["Model", NDArray[np.intp]]:
        """The model in which u is known, and which of this one's parameters each of its own is.

        Each estimated entry of a Λ is then the coefficient of a location or a scale column.
        """
        numbers = np.arange(self.size)
        places = [list(numbers[self.blocks[name]]) for name in ("location", "scale")]
        for term, own in zip(self.random, self.covariance_factors(numbers), strict=True):
            for p, place, estimated in zip(term.predictors, own, term.pattern, strict=True):
                places[p].extend(place[estimated])
        wider = replace(
            self, location=len(places[LOCATION]), scale=len(places[LOG_SCALE]), random=()
        )
        table = numbers[: self.blocks["nominal"].stop]
        return wider, np.array([*table, *places[LOCATION], *places[LOG_SCALE]], dtype=np.intp)

    def cut_table(self, parameters: Floats) -> Floats:
        """(..., 1 + nominal, cuts): τ, then γ for each nominal column."""
        table = parameters[..., : self.blocks["nominal"].stop]
        shape = (*table.shape[:-1], 1 + self.nominal, self.thresholds.size)
        return self.thresholds.expand(table.reshape(shape))

    def category_counts(self, rows: Rows) -> list[Floats]:
        """For each set of thresholds, the total weight of each of its categories."""
        counts, most = self.thresholds.counts, self.categories
        cells = rows.y if rows.threshold_set is None else rows.threshold_set * most + rows.y
        table = np.bincount(cells, rows.weights, len(counts) * most).reshape(-1, most)
        return [own[: cuts + 1].astype(float) for own, cuts in zip(table, counts, strict=True)]

    def has_empty_category(self, rows: Rows) -> bool:
        def lacking(some: Rows) -> bool:
            return not all(counts.all() for counts in self.category_counts(some))

        # A sample of many rows as a rule shows every category.
        return (len(rows) < 1 << 16 or lacking(rows.every(len(rows) // 1000))) and lacking(rows)

    def shape(self, parameters: Floats) -> float:
        """The link's λ in one vector of parameters, or 0 if it has none."""
        return float(parameters[self.fixed - 1]) if self.link.shaped else 0.0

    @cached_property
    def _factor_spans(self) -> list[slice]:
        return _spans([term.width**2 for term in self.random], self.fixed)

    def covariance_factors(self, parameters: NDArray[Any]) -> list[NDArray[Any]]:
        """Each random term's Λ as (..., width, width). They are views, which may be written to."""
        if not self.random:
            return []
        return [
            parameters[..., span].reshape(*parameters.shape[:-1], term.width, term.width)
            for term, span in zip(self.random, self._factor_spans, strict=True)
        ]
