"""The random effects u as one vector, and what any way of factorising their curvature must give.

Row i's random predictors are A_i u, where A_i has one row for each predictor and touches only the
effects of the row's own groups. The curvature of the log-integrand in u is H = I + Σ A_iᵀW_iA_i.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import LOCATION, Model
from ordfit.core.likelihood.rows import Groups
from ordfit.runtime.compiled import kernel
from ordfit.runtime.memory import zeros

Places = NDArray[np.uint32]

EXACT = 1e-10
"""The relative accuracy of an iterative method, unless less is asked for."""
_HUGE_ROWS = 2_000_000


@dataclass
class Guesses:
    """What an iterative factorisation has found so far, from which that of a similar H starts."""

    beliefs: tuple[Floats, ...] | None = None
    columns: Floats | None = None
    solution: Floats | None = None


class Factorisation(ABC):
    """H, ready to be solved with. A direct method is exact, whatever the `accuracy` or `start`."""

    guesses: Guesses | None = None

    @abstractmethod
    def half_log_determinant(self) -> float:
        """Its error is the square of that of the last `inverse`, if one was asked for."""

    @abstractmethod
    def least_pivot(self) -> float:
        """At least 1 if every W is positive semidefinite, and near 0 if H is nearly singular."""

    @abstractmethod
    def solve(self, vector: Floats, accuracy: float = EXACT, start: Floats | None = None) -> Floats:
        """H⁻¹ · vector, to a share `accuracy` of its length, searched from `start`."""

    def solve_again(self, vector: Floats, accuracy: float) -> Floats:
        """`solve`, for the one vector that is nearly the same with each similar H."""
        if self.guesses is None:
            return self.solve(vector)
        self.guesses.solution = self.solve(vector, accuracy, self.guesses.solution)
        return self.guesses.solution

    def solve_all(self, vectors: Floats, accuracy: float = EXACT) -> Floats:
        """V H⁻¹, for V as (vectors, effects)."""
        return np.array([self.solve(vector, accuracy) for vector in vectors]).reshape(vectors.shape)

    @abstractmethod
    def inverse_products(self, vectors: Floats, accuracy: float = EXACT) -> Floats:
        """V H⁻¹ Vᵀ, for V as (vectors, effects)."""

    @abstractmethod
    def inverse(self, accuracy: float = EXACT) -> Floats:
        """The entries of H⁻¹ between effects that share a row, as `Structure.places` finds them.

        They are not to be written to.
        """

    def error(self) -> float:
        """About how many standard errors any error in log|H| moves the variance of a term."""
        return 0.0


@dataclass(frozen=True)
class Structure(ABC):
    """Which effects each row touches. A subclass knows how to factorise H for that design."""

    spans: tuple[slice, ...]
    """Each term's rows in `z` and `index`."""
    z: Floats
    """(effects per row, rows)"""
    index: Places
    """(effects per row, rows): the effect that each entry of z multiplies."""
    places: Places
    """(pairs, rows): the entry of H for each pair p ≤ q of a row's effects."""
    effects: int
    weights: Floats | None = field(default=None, kw_only=True)
    """Each effect's sampling weight, as `group_weights.py` describes."""

    @property
    def huge(self) -> bool:
        """Whether the rows are so many that memory counts for more than warm starts do."""
        return len(self.z[0]) > _HUGE_ROWS

    @property
    @abstractmethod
    def nested(self) -> bool:
        """Whether every grouping factor lies within the next, in the order of `index`."""

    @property
    @abstractmethod
    def cost(self) -> int:
        """What `factorise` takes beyond a pass over the rows, in evaluations of one row."""

    @abstractmethod
    def factorise(
        self, a: Floats, w: Floats, near: Guesses | None = None, added: Floats | None = None
    ) -> Factorisation | None:
        """For A as (P, effects per row, rows) and W as (P, P, rows). None if H is indefinite.

        An iterative method goes on from `near`, the `guesses` of a similar H. H also gains
        what is `added`, which is stored as `Factorisation.inverse` is.
        """

    def pair_numbers(self, columns: NDArray[np.intp]) -> NDArray[np.intp]:
        """(columns, columns): the row of `places` for each pair of these of a row's effects."""
        low, high = np.minimum.outer(columns, columns), np.maximum.outer(columns, columns)
        return np.asarray(low * len(self.z) - low * (low + 1) // 2 + high)

    def block_places(self, columns: NDArray[np.intp], rows: NDArray[np.intp]) -> Places:
        """(columns, columns, rows): the entries of H between these of some rows' effects."""
        found: Places = self.places[self.pair_numbers(columns)[:, :, None], rows]
        return found

    def group_places(self, span: slice, groups: Groups) -> Places:
        """(width, width, groups): each group's own block of H, for the term in `span`."""
        return self.block_places(np.r_[span], groups.one_row_each())

    def by_factor(self, by_loading: Floats) -> Floats:
        """Derivatives in one Λ for all terms, from those in each row's Λᵀz."""
        summed: Floats = np.dot(self.z, by_loading.T)
        return summed

    def loadings(self, model: Model, parameters: Floats, precision: Floats | None = None) -> Floats:
        """A: for each predictor, Λᵀz over the columns that act on it.

        The location's are multiplied by `precision`, as the cuts are.
        """
        width, count = self.z.shape
        whole = np.zeros((model.random_predictors, width, width))
        factors = model.covariance_factors(parameters)
        for term, span, factor in zip(model.random, self.spans, factors, strict=True):
            whole[LOCATION, span, span] = factor.T
            if term.on_scale:
                own = slice(span.stop - term.on_scale, span.stop)
                whole[:, span, own] = whole[::-1, span, own].copy()
        a: Floats = np.dot(whole.reshape(-1, width), self.z).reshape(-1, width, count)
        if precision is not None:
            a[LOCATION] *= precision
        return a


@kernel
def times(index: Places, a: Floats, vector: Floats) -> Floats:
    """(P, rows): A · vector."""
    out = zeros((a.shape[0], a.shape[2]))
    for p in range(a.shape[0]):
        for j in range(a.shape[1]):
            for i in range(a.shape[2]):
                out[p, i] += a[p, j, i] * vector[index[j, i]]
    return out


@kernel
def add_transposed(index: Places, a: Floats, by_row: Floats, out: Floats) -> None:
    """out += Aᵀ · by_row, for `by_row` as (P, rows)."""
    for p in range(a.shape[0]):
        for j in range(a.shape[1]):
            for i in range(a.shape[2]):
                out[index[j, i]] += a[p, j, i] * by_row[p, i]


@kernel
def times_each(index: Places, a: Floats, vectors: Floats) -> Floats:
    """(vectors, rows): A · each of `vectors` (vectors, effects), for one predictor's A."""
    out = np.zeros((len(vectors), a.shape[1]))
    for c in range(len(vectors)):
        for j in range(len(a)):
            for i in range(a.shape[1]):
                out[c, i] += a[j, i] * vectors[c, index[j, i]]
    return out


@kernel
def add_each_transposed(index: Places, a: Floats, by_row: Floats, out: Floats) -> None:
    """out (vectors, effects) += Aᵀ · each of `by_row` (vectors, rows), for one predictor's A."""
    for j in range(len(a)):
        for i in range(a.shape[1]):
            effect, loading = index[j, i], a[j, i]
            for c in range(len(by_row)):
                out[c, effect] += loading * by_row[c, i]


@kernel
def assemble(places: Places, a: Floats, w: Floats, values: Floats) -> None:
    """values += AᵀWA."""
    for p in range(len(w)):
        for q in range(len(w)):
            pair = 0
            for j in range(a.shape[1]):
                for k in range(j, a.shape[1]):
                    for i in range(a.shape[2]):
                        values[places[pair, i]] += w[p, q, i] * a[p, j, i] * a[q, k, i]
                    pair += 1


@kernel
def leverages(places: Places, a: Floats, inverse: Floats) -> tuple[Floats, Floats]:
    """H⁻¹A_iᵀ on each row's own effects, shaped as A is, and h = A_iH⁻¹A_iᵀ as (P, P, rows)."""
    predictors, width, count = a.shape
    spread, h = zeros(a.shape), zeros((predictors, predictors, count))
    for p in range(predictors):
        pair = 0
        for j in range(width):
            for i in range(count):
                spread[p, j, i] += inverse[places[pair, i]] * a[p, j, i]
            for k in range(j + 1, width):
                for i in range(count):
                    entry = inverse[places[pair + k - j, i]]
                    spread[p, j, i] += entry * a[p, k, i]
                    spread[p, k, i] += entry * a[p, j, i]
            pair += width - j
            for q in range(predictors):
                for i in range(count):
                    h[p, q, i] += a[q, j, i] * spread[p, j, i]
    return spread, h
