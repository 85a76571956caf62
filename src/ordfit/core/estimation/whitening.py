"""Centres and whitens the columns, so that units never matter, and maps estimates back.

The whitened model has the user's order of parameters. A column that repeats earlier ones is
*aliased*: it becomes zeros, and its parameters stay at zero.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from ordfit.arrays import Bools, Floats
from ordfit.core.likelihood.derivatives import weighted_products
from ordfit.core.likelihood.information import blocks_of
from ordfit.core.likelihood.model import Model, RandomTerm
from ordfit.core.likelihood.rows import Groups, Rows
from ordfit.errors import refusal
from ordfit.runtime.threads import fill_in_threads, in_threads

_ALIAS_TOLERANCE = 1e-7


class Basis(NamedTuple):
    """Whitened columns are `matrix @ (columns − mean)`; the matrix is lower triangular."""

    mean: Floats
    matrix: Floats
    aliased: Bools

    def apply(self, columns: Floats, out: Floats | None = None) -> Floats:
        """The whitened columns. Those given are overwritten."""
        columns -= self.mean[:, None]
        return np.matmul(self.matrix * ~self.aliased[:, None], columns, out=out)


_NO_COLUMNS = Basis(np.zeros(0), np.zeros((0, 0)), np.zeros(0, dtype=bool))
_THREADED_CELLS = 1 << 20


class _Moments(NamedTuple):
    """The weight of some rows, their mean, and their weighted products around it."""

    total: float
    mean: Floats
    products: Floats

    def plus(self, other: "_Moments") -> "_Moments":
        total, gap = self.total + other.total, other.mean - self.mean
        share = other.total / total if total else 0.0
        between = self.total * share * np.outer(gap, gap)
        return _Moments(total, self.mean + share * gap, self.products + other.products + between)


def _stacked(parts: list[Floats], block: slice) -> Floats:
    return np.vstack([part[:, block] for part in parts]) if len(parts) > 1 else parts[0][:, block]


def _orthonormalise(columns: Floats, noise: Floats) -> tuple[Floats, Bools]:
    """Gram–Schmidt in order on unit vectors, passing over each that adds less than its noise."""
    size = columns.shape[1]
    matrix, aliased = np.eye(size), np.zeros(size, dtype=bool)
    found = np.zeros((size, len(columns)))
    for j, rest in enumerate(columns.T):
        for _ in range(2):
            overlap = found[:j] @ rest
            rest = rest - overlap @ found[:j]
            matrix[j] -= overlap @ matrix[:j]
        length = np.linalg.norm(rest)
        aliased[j] = length <= noise[j]
        if not aliased[j]:
            found[j], matrix[j] = rest / length, matrix[j] / length
    return matrix, aliased


def find_basis(parts: list[Floats], weights: Floats, blocks: list[slice], centre: bool) -> Basis:
    """The basis for the columns of `parts`, one after another."""
    parts = [part for part in parts if len(part)]
    if not parts:
        return _NO_COLUMNS
    share = weights / weights.sum()

    def moments(block: slice) -> _Moments:
        columns, total = _stacked(parts, block), share[block].sum()
        mean = columns @ share[block] / total if centre and total else np.zeros(len(columns))
        return _Moments(total, mean, weighted_products(columns - mean[:, None], share[block]))

    many = sum(part.size for part in parts) > _THREADED_CELLS
    _, mean, gram = reduce(_Moments.plus, in_threads(moments, blocks, many))
    spread = np.sqrt(gram.diagonal())
    constant = spread <= 1e-12 * np.abs(mean)
    spread[constant] = np.maximum(np.abs(mean[constant]), 1.0)
    factor, failed = lapack.dpotrf(gram / spread / spread[:, None], lower=True)
    if not failed and factor.diagonal().min() > 1e-4:
        return Basis(mean, lapack.dtrtri(factor, lower=True)[0] / spread, constant)
    # Products of columns lose half the digits, so near-repeats are judged on a QR factor.
    upper = np.zeros((0, len(mean)))
    for block in blocks:
        more = ((_stacked(parts, block) - mean[:, None]) * np.sqrt(share[block])).T
        upper = np.asarray(np.linalg.qr(np.vstack([upper, more]), mode="r"))
    matrix, aliased = _orthonormalise(upper / spread, _ALIAS_TOLERANCE + 1e-14 * abs(mean) / spread)
    return Basis(mean, matrix / spread, aliased)


def _side_by_side(first: Basis, second: Basis) -> Basis:
    size = len(first.mean)
    matrix = np.zeros((size + len(second.mean),) * 2)
    matrix[:size, :size], matrix[size:, size:] = first.matrix, second.matrix
    return Basis(
        np.append(first.mean, second.mean), matrix, np.append(first.aliased, second.aliased)
    )


def _term_basis(term: RandomTerm, z: Floats, weights: Floats, blocks: list[slice]) -> Basis:
    """Columns are mixed only if their effects are correlated, and act on the same predictor."""
    if term.correlated and term.width > 1:
        sides = np.split(z, [term.width - term.on_scale])
        return _side_by_side(*(find_basis([side], weights, blocks, centre=False) for side in sides))
    spread = np.sqrt(z**2 @ weights / weights.sum())
    return Basis(np.zeros(len(z)), np.diag(1 / np.where(spread > 0, spread, 1.0)), spread == 0)


@dataclass(frozen=True)
class Whitening:
    """The change of coordinates. Methods take parameters along the first axis."""

    model: Model
    linear: Basis
    """For the nominal columns, followed by the location columns."""
    scale: Basis
    random: tuple[Basis, ...]
    unit: float = 1.0
    """The latent scale at the mean of its offset, which whitening takes as one."""

    @property
    def aliased(self) -> Bools:
        """The parameters of aliased columns."""
        model, nominal = self.model, self.model.nominal
        aliased = np.zeros(model.size, dtype=bool)
        aliased[model.blocks["nominal"]] = self.linear.aliased[:nominal].repeat(
            self.model.thresholds.size
        )
        aliased[model.blocks["location"]] = self.linear.aliased[nominal:]
        aliased[model.blocks["scale"]] = self.scale.aliased
        return aliased

    def _mix(self, whitened: Floats) -> Floats:
        """The linear part of the map, for (parameters, vectors)."""
        model, (mean, matrix, _) = self.model, self.linear
        count, shift, vectors = model.nominal, model.thresholds.shift, whitened.shape[1]
        user = whitened.copy()
        slopes = matrix[count:].T @ whitened[model.blocks["location"]]
        user[model.blocks["location"]] = slopes[count:]
        user[model.blocks["thresholds"]] += shift[:, None] * (mean[count:] @ slopes[count:])
        if count:
            table = matrix[:count, :count].T @ whitened[model.blocks["nominal"]].reshape(count, -1)
            table += (slopes[:count, None] * shift[:, None]).reshape(count, -1)
            user[model.blocks["nominal"]] = table.reshape(count * len(shift), vectors)
            user[model.blocks["thresholds"]] += (mean[:count] @ table).reshape(len(shift), vectors)
        user[model.blocks["scale"]] = self.scale.matrix.T @ whitened[model.blocks["scale"]]
        for basis, factors in zip(self.random, model.covariance_factors(user.T), strict=True):
            factors[:] = basis.matrix.T @ factors
        if self.unit != 1.0:
            user[model.in_latent_units] *= self.unit
        return user

    def stretch(self, user: Floats) -> Floats:
        """The latent scale at the mean of the scale columns, which whitening takes as one."""
        exponent = self.scale.mean @ user[self.model.blocks["scale"]]
        if np.abs(exponent).max() > 300:
            raise refusal(
                "Thresholds are measured where the scale predictors are 0, and there they are too "
                "extreme to write down. Centre those predictors, as in {scale='~ scale(year)'}."
            )
        return np.exp(exponent)

    def to_user(self, whitened: Floats) -> Floats:
        """One vector of parameters, or several as columns, on the user's scale."""
        user = self._mix(whitened.reshape(len(whitened), -1))
        if self.model.scale:
            user[self.model.in_latent_units] *= self.stretch(user)
        return user.reshape(whitened.shape)

    def push_forward(self, whitened: Floats, directions: Floats) -> Floats:
        """The Jacobian of `to_user` at `whitened`, times (parameters, directions)."""
        moved = self._mix(directions)
        if self.model.scale:
            user, latent = self.to_user(whitened), self.model.in_latent_units
            growth = self.scale.mean @ moved[self.model.blocks["scale"]]
            moved[latent] = self.stretch(user) * moved[latent] + np.outer(user[latent], growth)
        return moved

    @cached_property
    def sizes(self) -> Floats:
        """How far a whitened step of length one can move each of the user's parameters."""
        size = self.model.size
        first = self.model.thresholds.size if self.model.continuous else 0
        sizes: Floats = np.linalg.norm(self._mix(np.eye(size, size - first, -first)), axis=1)
        sizes[:first] = np.hypot(sizes[:first], 1.0)
        return sizes

    def standardised(self, directions: Floats) -> Floats:
        """How far each of the user's parameters moves, in units that make them comparable."""
        return self._mix(directions) / self.sizes[:, None]

    def from_user(self, user: Floats) -> Floats:
        """The inverse of `to_user` for one vector, with aliased parameters at zero."""
        plain = np.where(self.model.in_latent_units, user / self.stretch(user), user)
        whitened = np.linalg.solve(self._mix(np.eye(len(user))), plain)
        return np.where(self.aliased, 0.0, whitened)


def find_whitening(model: Model, rows: Rows) -> Whitening:
    """Centre wherever the thresholds can take up the shift, and only rescale elsewhere."""
    weights, blocks = rows.weights, blocks_of(model, len(rows))
    if model.thresholds.shift.any():
        linear = find_basis([rows.nominal, rows.location], weights, blocks, centre=True)
    else:
        nominal = find_basis([rows.nominal], weights, blocks, centre=True)
        linear = _side_by_side(nominal, find_basis([rows.location], weights, blocks, centre=False))
    scale = find_basis([rows.scale], weights, blocks, centre=True)
    if rows.offset is not None:  # An offset fixes the latent scale.
        scale = scale._replace(mean=np.zeros(model.scale))
    terms = zip(model.random, rows.random, strict=True)
    random = tuple(_term_basis(term, groups.z, weights, blocks) for term, groups in terms)
    level = 0.0 if rows.scale_offset is None else np.average(rows.scale_offset, weights=weights)
    return Whitening(model, linear, scale, random, float(np.exp(level)))


def _all_ones(values: Floats) -> bool:
    """Such weights and intercepts are the same in any order, so they need no copy."""
    return bool((values == 1.0).all())


def whiten(
    whitening: Whitening, rows: Rows, first: NDArray[np.intp] | None = None
) -> tuple[Rows, NDArray[np.intp]]:
    """The whitened rows, sorted by answer within each block, and where each came from.

    The blocks follow the order `first`, if one is given.
    """
    model = whitening.model
    linear, scale = (
        np.empty((model.nominal + model.location, len(rows))),
        np.empty(rows.scale.shape),
    )
    order = np.empty(len(rows), dtype=np.intp)
    # Integers of one or two bytes sort in linear time.
    answers: NDArray[Any] = rows.y if model.continuous else rows.y.astype(np.uint8)
    if (sets := rows.threshold_set) is not None:
        answers = (sets * model.categories + rows.y).astype(np.uint16)

    def fill(block: slice) -> None:
        own = block if first is None else first[block]
        local = np.argsort(answers[own], kind=None if model.continuous else "stable")
        order[block] = taken = block.start + local if first is None else first[block][local]
        columns = rows.location.take(taken, axis=1)
        if model.nominal:
            columns = np.vstack([rows.nominal.take(taken, axis=1), columns])
        whitening.linear.apply(columns, linear[:, block])
        if model.scale:
            whitening.scale.apply(rows.scale.take(taken, axis=1), scale[:, block])

    many = linear.size + 4 * len(rows) > _THREADED_CELLS
    fill_in_threads(fill, blocks_of(model, len(rows)), many)

    def whitened(basis: Basis, z: Floats) -> Floats:
        return z if len(z) == 1 and _all_ones(z) else basis.apply(z.take(order, axis=1))

    random = tuple(
        Groups(groups.codes[order], whitened(basis, groups.z), groups.levels)
        for basis, groups in zip(whitening.random, rows.random, strict=True)
    )
    offset = None if rows.offset is None else rows.offset[order] / whitening.unit
    scale_offset = rows.scale_offset
    if scale_offset is not None:
        scale_offset = scale_offset[order] - np.log(whitening.unit)
    nominal, location = linear[: model.nominal], linear[model.nominal :]
    y, sets = rows.y[order], None if sets is None else sets[order]
    weights = rows.weights if _all_ones(rows.weights) else rows.weights[order]
    by_group = None if rows.group_weights is None else rows.group_weights.take(order, axis=1)
    return Rows(
        y,
        weights,
        nominal,
        location,
        scale,
        offset,
        random,
        sets,
        scale_offset,
        group_weights=by_group,
    ), order
