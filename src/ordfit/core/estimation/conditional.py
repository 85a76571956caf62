"""A mixed model's log-likelihood given its group effects b, expanded around their estimates.

Vectors of effects hold one term after another, each as (width, groups) laid flat. With F for minus
the Hessian in b, and Λ for a root of their covariance G, the effects given the data have
covariance C = Λ(I + ΛᵀFΛ)⁻¹Λᵀ.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.integration.choice import find_structure
from ordfit.core.integration.structure import Factorisation, Structure, add_transposed, times
from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.derivatives import pull_back
from ordfit.core.likelihood.expansion import expand, made_convex
from ordfit.core.likelihood.model import LOCATION, Model
from ordfit.core.likelihood.rows import Rows

_STEP = 1e-5
_ACCURACY = 1e-6


class Scores(NamedTuple):
    """The gradients in the fixed parameters and in b, and each row's W."""

    fixed: Floats
    effects: Floats
    w: Floats


def matrix_power(matrix: Floats, power: float) -> Floats:
    """Of the positive part of a symmetric matrix."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-14 * max(values.max(initial=0.0), 0.0)
    return np.asarray(vectors[:, kept] * values[kept] ** power @ vectors[:, kept].T)


def covariance_root(covariance: Floats) -> Floats:
    """A square root that keeps its digits whatever the units."""
    sds = np.sqrt(covariance.diagonal().clip(1e-300))
    return np.asarray(sds[:, None] * matrix_power(covariance / sds / sds[:, None], 0.5))


@dataclass(frozen=True, eq=False)
class Conditional:
    """The expansion at these parameters and effects."""

    model: Model
    rows: Rows
    parameters: Floats
    effects: Sequence[Floats]

    @classmethod
    def at(
        cls, model: Model, rows: Rows, parameters: Floats, effects: Sequence[tuple[Floats, Floats]]
    ) -> "Conditional":
        """From each term's `GroupEffects`. A group's sampling weight says nothing of its effect."""
        if rows.group_weights is not None:
            own = rows.group_weights[np.argmax([groups.levels for groups in rows.random])]
            rows = replace(rows, weights=rows.weights / own, group_weights=None)
        return cls(model, rows, parameters, [estimate for estimate, _ in effects])

    @cached_property
    def structure(self) -> Structure:
        return find_structure(self.rows.random)

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        """Each effect's place in `structure`."""
        terms = zip(self.rows.random, self.structure.spans, strict=True)
        places = [self.structure.index[span, groups.one_row_each()] for groups, span in terms]
        return np.concatenate(places, axis=None).astype(np.intp)

    def by_term(self, vectors: Floats) -> list[Floats]:
        """Views (..., width, groups) of vectors of effects."""
        ends = np.cumsum([b.size for b in self.effects])[:-1]
        pieces = zip(np.split(vectors, ends, axis=-1), self.effects, strict=True)
        return [piece.reshape(*vectors.shape[:-1], *b.shape) for piece, b in pieces]

    def times(self, matrices: Sequence[Floats], vectors: Floats) -> Floats:
        """Each group's effects, multiplied by its term's matrix."""
        products = (m @ v for m, v in zip(matrices, self.by_term(vectors), strict=True))
        return np.concatenate([p.reshape(*vectors.shape[:-1], -1) for p in products], axis=-1)

    def _placed(self, vectors: Floats) -> Floats:
        placed = np.zeros((*vectors.shape[:-1], self.structure.effects))
        placed[..., self._order] = vectors
        return placed

    def _loadings(self, factors: Sequence[Floats], precision: Floats | None) -> Floats:
        parameters = np.concatenate([self.parameters[: self.model.fixed], *factors], axis=None)
        return self.structure.loadings(self.model, parameters, precision)

    @property
    def _identities(self) -> list[Floats]:
        return [np.eye(len(b)) for b in self.effects]

    @cached_property
    def _precision(self) -> Floats | None:
        return cuts_at(self.model, self.rows, self.parameters).precision

    def _scores_at(self, parameters: Floats) -> Scores:
        model, rows, index = self.model, self.rows, self.structure.index
        cuts, b = cuts_at(model, rows, parameters), np.concatenate(self.effects, axis=None)
        a, by_effect = self._loadings(self._identities, cuts.precision), self._placed(0 * b)
        predictors = times(index, a, self._placed(b))
        _, by_cut, s, w, _ = expand(model, rows, cuts, predictors)
        add_transposed(index, a, s, by_effect)
        by_log_scale = None if cuts.precision is None else -predictors[LOCATION] * s[LOCATION]
        fixed = pull_back(model, rows, cuts, by_cut[0], by_log_scale)
        return Scores(fixed, by_effect[self._order], w)

    @cached_property
    def scores(self) -> Scores:
        return self._scores_at(self.parameters)

    def changes(self, directions: Floats) -> tuple[Floats, Floats]:
        """How both gradients change along (directions, parameters), each about an error long."""
        here, moved = (
            self.scores,
            (self._scores_at(self.parameters + _STEP * d) for d in directions),
        )
        steps = [np.append(m.fixed - here.fixed, m.effects - here.effects) / _STEP for m in moved]
        table = np.reshape(steps, (len(directions), len(here.fixed) + len(here.effects)))
        return table[:, : len(here.fixed)], table[:, len(here.fixed) :]

    def factorise(self, factors: Sequence[Floats]) -> tuple[Factorisation, Floats]:
        """I + ΛᵀFΛ for each term's Λ, and the rows' W, which are made convex if need be."""
        a, w = self._loadings(factors, self._precision), self.scores.w
        if (found := self.structure.factorise(a, w)) is None or found.least_pivot() < 0.2:
            found = self.structure.factorise(a, w := made_convex(w))
        assert found is not None
        return found, w

    def solve(self, found: Factorisation, vectors: Floats) -> Floats:
        """(vectors, effects) times the inverse of what was factorised."""
        return found.solve_all(self._placed(vectors), _ACCURACY)[:, self._order]

    def inverse_products(self, found: Factorisation, vectors: Floats) -> Floats:
        return found.inverse_products(self._placed(vectors), _ACCURACY)

    def mean_blocks(self, found: Factorisation) -> list[Floats]:
        """For each term, the mean over its groups of their diagonal blocks of that inverse."""
        structure, inverse = self.structure, found.inverse(_ACCURACY)
        terms = zip(self.rows.random, structure.spans, strict=True)
        return [inverse[structure.group_places(span, g)].mean(axis=2) for g, span in terms]

    def information(self, w: Floats) -> Any:
        """F, as a sparse matrix."""
        from scipy.sparse import csr_array

        a, (width, count) = (
            self._loadings(self._identities, self._precision),
            self.structure.z.shape,
        )
        columns = np.argsort(self._order).astype(np.int32)[self.structure.index.T].ravel()
        starts, shape = np.arange(count + 1) * width, (count, len(self._order))

        def sparse(values: Floats) -> Any:
            return csr_array((values.T.ravel(), columns, starts), shape=shape)

        return sum(sparse(a[p]).T @ sparse(np.einsum("qi,qji->ji", w[p], a)) for p in range(len(a)))
