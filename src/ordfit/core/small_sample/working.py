"""The linear mixed model that agrees with an ordinal one to second order, at the effects' mode.

Its weights W stay as they are at the mode, while the effects' covariance G = ΛΛᵀ may change. With
X the fixed parameters' columns, Z the effects' and V = W⁻¹ + ZGZᵀ, it needs only H and C = ZᵀWX:

    B = ZᵀV⁻¹X = Λ⁻ᵀH⁻¹ΛᵀC        ZᵀV⁻¹Z = Λ⁻ᵀ(I − H⁻¹)Λ⁻¹        XᵀV⁻¹X = XᵀWX − CᵀΛH⁻¹ΛᵀC
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.integration.laplace import LaplaceLikelihood
from ordfit.core.integration.modes import Mode
from ordfit.core.integration.structure import Places, Structure, add_each_transposed, add_transposed
from ordfit.core.likelihood.cuts import take_cuts
from ordfit.core.likelihood.derivatives import hessian_sums, row_scores
from ordfit.core.likelihood.expansion import moved_cuts
from ordfit.core.likelihood.information import assemble, blocks_of
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE, Model
from ordfit.core.likelihood.rows import Groups, pick_rows
from ordfit.core.likelihood.terms import row_terms


class Term(NamedTuple):
    """One random term within a section."""

    effects: Places
    """(width, groups): where its effects lie in u."""
    pairs: NDArray[np.uint32]
    """(width, width, groups): where each group's own block lies in H⁻¹."""
    across: Floats
    """(coordinates, width, groups): C."""
    scores: Floats
    """(width, width): the sum over groups of the squared scores in b."""
    weight: Floats
    """(width,): the trace of ZᵀWZ, for each column."""


class Sums(NamedTuple):
    """The working model at one G. Sections add up."""

    information: Floats
    """XᵀV⁻¹X"""
    precisions: list[Floats]
    """For each term, (width, width): the sum of its groups' own blocks of ZᵀV⁻¹Z."""
    products: list[Floats]
    """For each term, (width, width, coordinates, coordinates): the sum over its groups of BᵀB."""

    def plus(self, other: "Sums") -> "Sums":
        return Sums(
            self.information + other.information,
            list(map(np.add, self.precisions, other.precisions)),
            list(map(np.add, self.products, other.products)),
        )


@dataclass(frozen=True)
class WorkingSection:
    """The working model of some whole groups, in given coordinates of the fixed parameters."""

    model: Model
    structure: Structure
    precision: Floats | None
    w: Floats
    information: Floats
    """XᵀWX"""
    terms: list[Term]

    def within(self, axes: Floats) -> "WorkingSection":
        """With the fixed parameters kept to `axes` (coordinates, fewer coordinates)."""
        terms = [term._replace(across=np.tensordot(axes.T, term.across, 1)) for term in self.terms]
        return replace(self, information=axes.T @ self.information @ axes, terms=terms)

    def pulled(self, factors: list[Floats]) -> Floats:
        """(coordinates, effects): ΛᵀC."""
        pulled = np.empty((len(self.information), self.structure.effects))
        for term, factor in zip(self.terms, factors, strict=True):
            pulled[:, term.effects] = factor.T @ term.across
        return pulled

    def at(self, factors: list[Floats], inverses: list[Floats]) -> Sums | None:
        """Under each term's Λ, which comes with its inverse. None if H is then indefinite."""
        a = _loadings(self.model, self.structure, factors, self.precision)
        curvature = self.structure.factorise(a, self.w)
        if curvature is None:
            return None
        pulled, inverse = self.pulled(factors), curvature.inverse()
        solved = curvature.solve_all(pulled) if len(pulled) else pulled
        sums = Sums(self.information - pulled @ solved.T, [], [])
        for term, undo in zip(self.terms, inverses, strict=True):
            width, groups = term.effects.shape
            taken = (np.eye(width)[:, :, None] - inverse[term.pairs]).sum(axis=2)
            sums.precisions.append(undo.T @ taken @ undo)
            b = (undo.T @ solved[:, term.effects]).reshape(-1, groups)
            products = (b @ b.T).reshape(len(solved), width, len(solved), width)
            sums.products.append(products.transpose(1, 3, 0, 2))
        return sums


def _loadings(
    model: Model, structure: Structure, factors: list[Floats], precision: Floats | None
) -> Floats:
    parameters = np.concatenate([np.zeros(model.fixed), *factors], axis=None)
    return structure.loadings(model, parameters, precision)


def effect_columns(model: Model, structure: Structure, precision: Floats | None) -> Floats:
    """Z, shaped as A is."""
    return _loadings(model, structure, [np.eye(term.width) for term in model.random], precision)


def split_terms(
    structure: Structure,
    random: tuple[Groups, ...],
    z: Floats,
    s: Floats,
    w: Floats,
    across: Floats,
) -> list[Term]:
    """From Z, the rows' scores and weights, and C as (coordinates, effects)."""
    scores, terms = np.zeros(structure.effects), []
    add_transposed(structure.index, z, s, scores)
    weights = np.einsum("pji,pji,ppi->j", z, z, np.abs(w))
    for groups, span in zip(random, structure.spans, strict=True):
        effects = structure.index[span, groups.one_row_each()]
        pairs = structure.group_places(span, groups)
        own = scores[effects]
        terms.append(Term(effects, pairs, across[:, effects], own @ own.T, weights[span]))
    return terms


def working_section(objective: LaplaceLikelihood, mode: Mode, axes: Floats) -> WorkingSection:
    """`axes` (fixed parameters, coordinates) are the directions in which those may move."""
    model, structure, at = objective.model, objective.structure, mode.at
    plain, precision = replace(model, random=()), mode.cuts.precision
    z = effect_columns(model, structure, precision)
    joint, across = np.zeros((model.fixed,) * 2), np.zeros((model.fixed, structure.effects))
    fixed_rows = replace(objective.rows, random=())
    for block in blocks_of(model, len(fixed_rows)):
        rows = fixed_rows if block.stop - block.start == len(fixed_rows) else fixed_rows.take(block)
        index = pick_rows(structure.index, block)
        own_z, predictors, by_cut = (
            pick_rows(array, block) for array in (z, at.predictors, at.rows.by_cut)
        )
        cuts = moved_cuts(take_cuts(mode.cuts, block), predictors)
        derivatives = row_terms(model, rows.y, rows.weights, cuts, planes=5).derivatives
        joint += assemble(plain, hessian_sums(plain, rows, cuts, derivatives))
        if len(z) > 1:  # `row_scores` takes derivatives in the moved cuts.
            by_cut = by_cut * np.exp(predictors[LOG_SCALE])
        for p, loading in enumerate(own_z):
            # A row's scale also divides its effects on the location.
            by_log_scale = at.rows.s[p, block] if p == LOCATION and model.scale else None
            columns = row_scores(plain, rows, cuts, by_cut[1 + p], by_log_scale)
            add_each_transposed(index, loading, columns, across)
    terms = split_terms(structure, objective.rows.random, z, at.rows.s, at.rows.w, axes.T @ across)
    return WorkingSection(model, structure, precision, at.rows.w, axes.T @ joint @ axes, terms)
