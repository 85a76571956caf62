"""Restricted (REML) variances in the working model, and what they mean for the coefficients.

Maximum likelihood forgets that the fixed parameters were fitted too, and so finds variances that
are too small. One scoring step on the restricted likelihood mends that, exactly so in a balanced
linear model. With Φ = (XᵀV⁻¹X)⁻¹ and Q = ZᵀV⁻¹Z − BΦBᵀ, along directions E of G:

    ∂Φ = ΦBᵀEBΦ        restricted score = score + ½ tr(ΦBᵀEB)        information = ½ tr(EQE′Q)

Q is dense in a crossed design, but the information is the derivative of −½ tr(EQ), which needs only
each group's own block. So it is found by differences, with one factorisation for each direction.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model, RandomTerm
from ordfit.core.small_sample.spread import Spreads
from ordfit.core.small_sample.working import Sums, WorkingSection
from ordfit.errors import OrdfitError

_FLOOR, _STEP = 1e-6, 1e-4
"""In units of G plus a group's noise: what keeps Λ invertible, and the step of a difference."""

_NEGLIGIBLE = 0.003
"""The share of a variance's degrees of freedom that may go uncounted."""

_VAST = 7.0
"""Where log scales lie further apart, a few rows hold all the weight of the working model."""


class Restricted(NamedTuple):
    root: Floats
    """A root of Φ. The next two are in the coordinates that its columns span."""
    gain: Floats
    """What the restricted variances add to Φ."""
    noise: Floats
    """(directions of G, coordinates, coordinates): what their errors do to it."""
    spreads: Spreads


class _Frame(NamedTuple):
    """One term's G = axes · diag(sizes) · axesᵀ, with axes about as long as G plus its noise."""

    axes: Floats
    undo: Floats
    """The inverse of `axes`."""
    sizes: Floats
    directions: Floats
    """(directions, width): G moves along vvᵀ for each v, in the frame's coordinates."""
    own: slice
    """Its directions' places among those of all terms."""

    def matrix(self, steps: Floats) -> Floats:
        """(..., width, width): the change that steps along all terms' directions make here."""
        return (self.directions.T * steps[..., None, self.own]) @ self.directions

    def factor(self, direction: Floats | None = None) -> tuple[Floats, Floats]:
        """Λ and its inverse, after a small step along any `direction`."""
        inner = np.diag(self.sizes + _FLOOR)
        if direction is not None:
            inner += _STEP * np.outer(direction, direction)
        lower = np.linalg.cholesky(inner)
        return self.axes @ lower, np.linalg.solve(lower, self.undo)


def _frame(term: RandomTerm, factor: Floats, noise: Floats, first: int) -> _Frame:
    unit, directions = np.sqrt(noise), np.eye(term.width)
    scaled = factor / unit[:, None]
    sizes, turn = (scaled**2).sum(axis=1), directions
    if term.correlated and term.width > 1:
        sizes, turn = np.linalg.eigh(scaled @ scaled.T)
        pairs = [one + other for one, other in combinations(directions, 2)]
        sizes, directions = np.maximum(sizes, 0.0), np.vstack([directions, *pairs])
    lengths, own = np.sqrt(sizes + 1), slice(first, first + len(directions))
    axes, undo = unit[:, None] * turn * lengths, (turn / lengths).T / unit
    return _Frame(axes, undo, sizes / (sizes + 1), directions, own)


def _sums(sections: list[WorkingSection], factors: list[tuple[Floats, Floats]]) -> Sums | None:
    total = None
    for section in sections:
        found = section.at([pair[0] for pair in factors], [pair[1] for pair in factors])
        if found is None:
            return None
        total = found if total is None else total.plus(found)
    return total


def _left(sums: Sums, covariance: Floats) -> list[Floats]:
    """For each term, the sum of its groups' own blocks of Q."""
    return [
        precision - (products * covariance).sum(axis=(2, 3))
        for precision, products in zip(sums.precisions, sums.products, strict=True)
    ]


def _along(frames: list[_Frame], matrices: list[Floats]) -> Floats:
    """vᵀMv for every direction v, with each term's own M as (width, width, ...)."""
    vectors = (frame.directions @ frame.axes.T for frame in frames)
    pairs = zip(vectors, matrices, strict=True)
    return np.concatenate([np.einsum("kj,kl,jl...->k...", v, v, m) for v, m in pairs])


def _with_leverage(effects: Floats, precisions: Floats) -> Floats:
    """Orthonormal coordinates, without those that take next to nothing from any variance.

    Each costs a solve in every difference. Where groups are plenty, none is kept.
    """
    values, vectors = np.linalg.eigh(np.tensordot(1 / np.maximum(precisions, 1e-12), effects, 1))
    return np.asarray(vectors[:, values.cumsum() > _NEGLIGIBLE * len(effects) ** 0.5])


def _information(
    frames: list[_Frame], sections: list[WorkingSection], raised: Floats, left: list[Floats]
) -> Floats | None:
    """The restricted information, from how `left` falls along each direction."""
    factors, moved = [frame.factor() for frame in frames], []
    for t, frame in enumerate(frames):
        for direction in frame.directions:
            there = _sums(sections, [*factors[:t], frame.factor(direction), *factors[t + 1 :]])
            if there is None:
                return None
            moved.append(_left(there, np.asarray(np.linalg.inv(there.information + raised))))
    falls = [own[..., None] - np.stack(rest, 2) for own, *rest in zip(left, *moved, strict=True)]
    information = _along(frames, falls) / (2 * _STEP)
    return np.asarray(information + information.T) / 2


def _outward(frame: _Frame, gradient: Floats, rank: int) -> Floats:
    """The part of a gradient in G that presses on a boundary; the rest is zero at the maximum."""
    if rank == len(gradient):
        return np.zeros(gradient.shape)
    empty = np.argsort(frame.sizes)[: len(gradient) - rank]
    pressure = frame.axes[:, empty].T @ gradient @ frame.axes[:, empty]
    if len(frame.directions) == len(gradient):
        pressure = np.diag(pressure.diagonal())
    values, vectors = np.linalg.eigh(pressure)
    back = frame.undo[empty].T @ vectors
    return np.asarray(back * np.minimum(values, 0.0) @ back.T)


def _within_bounds(frames: list[_Frame], step: Floats, covariance: Floats) -> list[Floats]:
    """Each frame's change under the nearest step that leaves no variance negative."""
    normals, gaps = [], []
    for frame in frames:
        values, vectors = np.linalg.eigh(np.diag(frame.sizes) + frame.matrix(step))
        for value, vector in zip(values[values < 0], vectors.T, strict=False):
            normals.append(np.zeros(len(step)))
            normals[-1][frame.own] = (frame.directions @ vector) ** 2
            gaps.append(-value)
    if not normals:
        return [frame.matrix(step) for frame in frames]
    pushes = covariance @ np.transpose(normals)
    step = step + pushes @ np.linalg.lstsq(normals @ pushes, gaps, rcond=None)[0]
    changes = []
    for frame in frames:
        values, vectors = np.linalg.eigh(np.diag(frame.sizes) + frame.matrix(step))
        changes.append(vectors * np.maximum(values, 0.0) @ vectors.T - np.diag(frame.sizes))
    return changes


def _noise(frame: _Frame, left: Floats, information: Floats) -> Floats:
    """A group's noise, from Q = ν(G + noise)⁻¹ and the ν that its information implies."""
    left = frame.axes.T @ left @ frame.axes
    if len(frame.directions) == len(left):
        total = np.diag(left.diagonal() / (2 * information.diagonal()))
    else:
        expected = (frame.directions @ left @ frame.directions.T) ** 2 / 2
        total = np.linalg.pinv(left, hermitian=True) * expected.trace() / information.trace()
    values, vectors = np.linalg.eigh(total - np.diag(frame.sizes))
    back = frame.axes @ vectors
    return np.asarray(back * np.maximum(values, _FLOOR) @ back.T)


def _some_left(precisions: list[Floats], left: list[Floats], groups: list[int]) -> bool:
    """Whether the fixed parameters leave every variance some degrees of freedom."""
    return all(
        np.linalg.eigvalsh(count * rest - 0.01 * precision)[0] >= -1e-3 * precision.trace()
        for precision, rest, count in zip(precisions, left, groups, strict=True)
    )


def restricted(
    model: Model, sections: list[WorkingSection], parameters: Floats, ranks: tuple[int, ...]
) -> Restricted | None:
    """From the maximum, where each Λ has one of `ranks`. None if the working model breaks down.

    The sections' coordinates are those in which the fit's own covariance, given G, is the identity.
    """
    terms = list(zip(*(section.terms for section in sections), strict=True))
    groups = [sum(piece.effects.shape[1] for piece in term) for term in terms]
    frames: list[_Frame] = []
    for t, factor in enumerate(model.covariance_factors(parameters)):
        noise = groups[t] / np.maximum(sum(piece.weight for piece in terms[t]), 1e-8)
        frames.append(_frame(model.random[t], factor, noise, frames[-1].own.stop if t else 0))
    if (here := _sums(sections, [frame.factor() for frame in frames])) is None:
        return None
    # A likelihood that is not concave may leave the working model far flatter than the true one.
    values, vectors = np.linalg.eigh(here.information)
    raised = vectors * np.maximum(0.5 - values, 0.0) @ vectors.T
    root = vectors / np.sqrt(np.maximum(values, 0.5))
    left = _left(here, root @ root.T)
    if not _some_left(here.precisions, left, groups):
        if model.random_predictors > 1:  # Its W can be indefinite, even in sums over all groups.
            return None
        if any(s.precision is not None and np.ptp(np.log(s.precision)) > _VAST for s in sections):
            return None
        raise OrdfitError(
            "The fixed terms already give each group its own value of a random effect, so no "
            "degrees of freedom are left for its variance. Drop that effect or those terms."
        )

    products = [root.T @ each @ root for each in here.products]
    effects = _along(frames, products)
    kept = root @ _with_leverage(effects, _along(frames, here.precisions))
    narrow, raised = [section.within(kept) for section in sections], kept.T @ raised @ kept
    information = _information(frames, narrow, raised, _left(here, kept @ kept.T))
    if information is None:
        return None
    values, vectors = np.linalg.eigh(information)
    known = values > 1e-5 * values[-1]
    if not known.any():
        return None
    errors = vectors[:, known] / np.sqrt(values[known])
    covariance = errors @ errors.T

    gradients = [
        _outward(frame, sum(piece.scores for piece in term) - precision, rank)
        for frame, term, precision, rank in zip(frames, terms, here.precisions, ranks, strict=True)
    ]
    bias = covariance @ np.trace(effects, axis1=1, axis2=2) / 2
    slack = covariance @ _along(frames, gradients) / 2
    gain = sum(
        np.tensordot(frame.axes @ change @ frame.axes.T, each)
        for frame, change, each in zip(
            frames, _within_bounds(frames, bias + slack, covariance), products, strict=True
        )
    )
    values, vectors = np.linalg.eigh(gain)

    steps = np.vstack([bias, slack, errors.T])
    entries = np.hstack(
        [(f.axes @ f.matrix(steps) @ f.axes.T).reshape(len(steps), -1) for f in frames]
    )
    noises = [_noise(f, q, information[f.own, f.own]) for f, q in zip(frames, left, strict=True)]
    counts = np.repeat(np.array(groups, dtype=float), [term.width**2 for term in model.random])
    return Restricted(
        root,
        vectors * np.maximum(values, 0.0) @ vectors.T,
        np.tensordot(errors.T, effects, 1),
        Spreads(np.concatenate(noises, axis=None), entries[0], entries[1], entries[2:].T, counts),
    )
