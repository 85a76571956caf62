"""The errors of all groups' effects together, in memory that grows with the number of groups.

Within a group, and along nested terms, their covariance given the parameters has an exact sparse
root. Crossing adds much in a few directions, such as all people up and all items down, and little
to each effect in the rest. The first are kept, and the rest count toward each effect's variance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ordfit.arrays import Floats, Ints
from ordfit.core.estimation.conditional import Conditional, covariance_root
from ordfit.core.likelihood.rows import Groups, enclosing
from ordfit.runtime.threads import serial_blas

_MOST_AXES = 128
_AXIS_CELLS = 2_000_000
_DENSE = 600


@dataclass(frozen=True, eq=False)
class EffectErrors:
    """Estimate less truth is `moves` · `mix` · (the parameters' error), plus independent parts.

    One is a standard normal multiple of `shift`. The other has covariance R(I + U(D − I)Uᵀ)Rᵀ,
    for a sparse R, orthonormal `axes` U and their `variances` D.
    """

    values: Floats
    """R's entries, with their `rows` and `columns`."""
    rows: Ints
    columns: Ints
    axes: Floats
    variances: Floats
    shift: Floats
    """What the effects would gain if the variances were as large as their own errors allow."""
    moves: Floats
    mix: Floats

    @property
    def root(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array((self.values, (self.rows, self.columns)), shape=(len(self.shift),) * 2)


def independent_errors(sds: Sequence[Floats], parameters: int) -> EffectErrors:
    """From each effect's SD alone."""
    values = np.concatenate(sds, axis=None)
    places, none = np.arange(len(values), dtype=np.int32), np.empty((len(values), 0))
    return EffectErrors(
        values, places, places, none, np.empty(0), 0 * values, none, np.empty((0, parameters))
    )


def column_spans(shapes: Sequence[tuple[int, ...]]) -> list[slice]:
    """The effects of each column of each term, from the terms' (width, groups)."""
    sizes = [groups for width, groups in shapes for _ in range(width)]
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _chains(random: Sequence[Groups]) -> list[list[int]]:
    """The terms, in runs of which each lies within the next."""
    chains: list[list[int]] = []
    for t in sorted(range(len(random)), key=lambda t: -random[t].levels):
        fitting = (c for c in chains if enclosing(random[c[-1]], random[t]) is not None)
        if (chain := next(fitting, None)) is None:
            chains.append(chain := [])
        chain.append(t)
    return chains


def _chain_root(curvature: Any, random: Sequence[Groups]) -> tuple[Any, Any]:
    """R with RᵀMR = I for M, the part of `curvature` within chains of terms; and M."""
    from scipy import sparse

    owner = np.repeat(np.arange(len(random)), [len(groups.z) for groups in random])
    spans, size = column_spans([(len(g.z), g.levels) for g in random]), curvature.shape[0]
    chain_of, turn = np.zeros(size, dtype=np.int16), np.zeros(size, dtype=np.int16)
    steps = [
        (c, j)
        for c, own in enumerate(_chains(random))
        for t in own
        for j in np.flatnonzero(owner == t)
    ]
    for number, (chain, column) in enumerate(steps):
        chain_of[spans[column]], turn[spans[column]] = chain, number
    entries = curvature.tocoo()
    kept = chain_of[entries.row] == chain_of[entries.col]
    within = sparse.csr_array(
        (entries.data[kept], (entries.row[kept], entries.col[kept])), shape=(size, size)
    )
    root, left = sparse.eye_array(size, format="csr"), within
    for number in range(len(steps)):  # The effects of one column share no row: they go at once.
        pivots = np.where(turn == number, left.diagonal(), 1.0)
        onward = sparse.diags_array((turn == number) / pivots) @ left
        later = sparse.diags_array(1.0 * (turn > number))
        step = sparse.diags_array(pivots**-0.5) - onward @ later
        root, left = root @ step, later @ (left - left @ onward) @ later
    return root, within


def _crossing(between: Any, most: int) -> tuple[Floats, Floats, Floats]:
    """The leading axes of (I + `between`)⁻¹, their variances, and what others add to a diagonal."""
    size = between.shape[0]
    if not between.nnz:
        return np.empty((size, 0)), np.empty(0), np.zeros(size)
    if size <= _DENSE:
        values, axes = np.linalg.eigh(between.toarray())
    else:
        from scipy.sparse.linalg import eigsh

        start = np.random.default_rng(0).standard_normal(size)
        values, axes = eigsh(between, min(most, size // 4), v0=start, tol=1e-2)
    values = values.clip(1e-12 - 1)
    kept = np.argsort(-np.abs(values))[: min(most, (np.abs(values) > 1e-3).sum())]
    values, axes = values[kept], axes[:, kept]
    # The diagonal of (I + B)⁻¹ is that of I + B² + …, since B has none.
    rest = (between.power(2).sum(axis=1) - axes**2 @ values**2).clip(0.0, 0.9)
    return axes, 1 / (1 + values), rest / (1 - rest)


def _widened(given: Conditional, root: Floats) -> tuple[list[Floats], list[Floats]]:
    """Each Λ whose ΛΛᵀ is the mean over the parameters' errors, and what that adds to ΛΛᵀ.

    Errors at the estimate itself would be too small, and none at all at a variance of 0.
    """
    model = given.model
    gains = [np.einsum("dik,djk->ij", d, d) for d in model.covariance_factors(root.T)]
    pairs = zip(model.covariance_factors(given.parameters), gains, strict=True)
    return [covariance_root(factor @ factor.T + gain) for factor, gain in pairs], gains


def _variance_pulls(given: Conditional) -> Floats:
    """(entries of every Λ, effects): dG times the effects' score."""
    model = given.model
    factors, pulls = model.covariance_factors(given.parameters), []
    for entry in np.eye(model.size)[model.fixed :]:
        halves = [d @ f.T for d, f in zip(model.covariance_factors(entry), factors, strict=True)]
        pulls.append(given.times([half + half.T for half in halves], given.scores.effects))
    return np.array(pulls)


@serial_blas()
def effect_errors(given: Conditional, root: Floats, shareable: bool = False) -> EffectErrors:
    """For parameters whose covariance has this `root` (parameters, any).

    How a group's effects move with the parameters shows its predictors and answers. If `shareable`,
    each group moves as a typical one of its precision, and the mean of the rest adds to its error.
    """
    from scipy import sparse

    model, random, root = given.model, given.rows.random, np.nan_to_num(root)
    factors, gains = _widened(given, root)
    found, w = given.factorise(factors)
    information, size = given.information(w), len(given.scores.effects)
    each = zip(factors, random, strict=True)
    blocks = [sparse.kron(f, sparse.eye_array(g.levels)) for f, g in each]
    whole: Any = sparse.csr_array(sparse.block_diag(blocks))
    curvature = whole.T @ information @ whole + sparse.eye_array(size)
    chained, within = _chain_root(curvature, random)
    spans = column_spans([b.shape for b in given.effects])
    few = shareable or information.nnz > _AXIS_CELLS
    most = max(0 if few else min(_AXIS_CELLS // size, _MOST_AXES), 2 * len(spans))
    axes, variances, spare = _crossing(chained.T @ (curvature - within) @ chained, most)

    def response(pulls: Floats) -> Floats:
        """How u, with b = Λu, follows changes in the effects' score."""
        return given.solve(found, pulls @ whole)

    sds = np.linalg.norm(root[: model.fixed], axis=1)
    sds = np.where(sds > 0, sds, 1.0)
    fixed = (
        response(given.changes(np.eye(model.fixed, model.size) * sds[:, None])[1]) / sds[:, None]
    )
    pulls = np.vstack([_variance_pulls(given), given.times(gains, given.scores.effects)])
    pulls -= response(pulls @ information) @ whole.T
    mix = np.eye(model.size)
    if shareable:
        common = np.zeros((len(spans), size))
        for row, span in zip(common, spans, strict=True):
            row[span] = 1.0
        # Thresholds that spread out, or in, move each group in proportion to its effects.
        stretched = common * np.concatenate(given.effects, axis=None)
        common = response(np.vstack([common, stretched]) @ information)
        basis, own = (vectors @ within @ chained for vectors in (common, fixed))
        shares = np.linalg.lstsq(basis.T, own.T)[0]
        lost = ((root[: model.fixed].T @ (own - shares.T @ basis)) ** 2).sum(axis=0)
        for span in spans:
            spare[span] += lost[span].mean()
        fixed, mix = common, np.vstack([shares @ mix[: model.fixed], mix[model.fixed :]])
    growth = np.sqrt(1 + spare)
    axes, upper = np.linalg.qr(axes / growth[:, None])
    gained, turn = np.linalg.eigh(upper * (variances - 1) @ upper.T)
    entries = (whole @ chained @ sparse.diags_array(growth)).tocoo()
    return EffectErrors(
        entries.data,
        entries.row.astype(np.int32),
        entries.col.astype(np.int32),
        axes @ turn,
        1 + gained,
        pulls[-1],
        np.vstack([fixed @ whole.T, pulls[:-1]]).T,
        mix,
    )
