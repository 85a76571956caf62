"""Bell and McCaffrey's CR2: each cluster's score, restored to the size that fitting took from it.

In coordinates where the information is the identity, a cluster with the share H of it has its score
multiplied by (I − H)^−½. Information comes as *factors* f, with H = Σ ffᵀ over the cluster.

A *heavy* cluster gets its own matrix, of expected information. The *light* ones, of which there may
be millions, get a correction of first order from their rows' own scores, and are summed in bundles.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ordfit.arrays import Bools, Floats, Ints
from ordfit.core.likelihood.information import blocks_of
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.core.small_sample.freedom import BellMcCaffrey
from ordfit.runtime.compiled import summing_kernel

Factors = tuple[Ints, Floats]
"""Each factor's cluster, and the factors as (any, coordinates)."""

Expected = Callable[[Bools], Iterable[Factors]]
"""Gives factors of expected information, which cover at least the clusters in its argument."""

_FEW, _HEAVY = 50, 0.15
"""Among this few clusters all are heavy; among more, those whose H has a larger trace than this."""

_BUNDLES, _BLOCK = 32, 2**13


def possible_answers(model: Model, rows: Rows, chosen: Bools) -> Iterator[tuple[Ints, Rows]]:
    """The chosen rows with each answer that they could give, in blocks, with their places."""
    places, cuts = np.flatnonzero(chosen), np.array(model.thresholds.counts)
    for block in blocks_of(model, len(places) * model.categories):
        y, row = np.divmod(np.arange(block.start, block.stop), len(places))
        which = places[row]
        if rows.threshold_set is not None:
            possible = y <= cuts[rows.threshold_set[which]]
            y, which = y[possible], which[possible]
        yield which.astype(np.int32), replace(rows.take(which), y=y.astype(np.int32))


@summing_kernel
def _add_squares(of_factor: Ints, factors: Floats, slot: Ints, sign: Floats, out: Floats) -> None:
    """out[slot of its cluster] += sign of its cluster · ffᵀ. A negative slot leaves it out."""
    for i in range(len(factors)):
        cluster = of_factor[i]
        if slot[cluster] >= 0:
            at = np.uint64(slot[cluster])
            for j in range(factors.shape[1]):
                value = sign[cluster] * factors[i, j]
                for k in range(factors.shape[1]):
                    out[at, j, k] += value * factors[i, k]


@summing_kernel
def _times_own(of_factor: Ints, factors: Floats, vectors: Floats) -> Floats:
    """(clusters, coordinates): each cluster's H times its own vector."""
    out = np.zeros(vectors.shape)
    for i in range(len(factors)):
        cluster, along = np.uint64(of_factor[i]), 0.0
        for j in range(factors.shape[1]):
            along += factors[i, j] * vectors[cluster, j]
        for j in range(factors.shape[1]):
            out[cluster, j] += along * factors[i, j]
    return out


def _roots(information: Floats) -> tuple[Floats, Floats]:
    """R with Rᵀ · information · R = I, and R⁻¹, without the directions that have none."""
    values, vectors = np.linalg.eigh(information)
    kept = values > 1e-12 * values[-1]
    sizes, vectors = np.sqrt(values[kept]), vectors[:, kept]
    return vectors / sizes, (vectors * sizes).T


def _pooled(stack: Floats) -> Floats:
    """Symmetric matrices with the same sums of products, from which the clusters are gone."""
    high, low = np.tri(stack.shape[1], dtype=bool).nonzero()
    mixed = np.asarray(np.linalg.qr(stack[:, low, high], mode="r"))
    pooled = np.empty((len(mixed), *stack.shape[1:]))
    pooled[:, low, high] = pooled[:, high, low] = mixed
    return pooled


def _light_stack(own: Factors, light: Bools, traces: Floats, total: Floats) -> Floats:
    """A short stack with about the sums of products of the light clusters' H, which sum to `total`.

    It holds their mean, and bundles of their deviations from it under scattered signs, which
    cancel the products between two clusters. Those with most leverage go to different bundles.
    """
    order = np.flatnonzero(light)[np.argsort(-traces[light])]
    slot, sign = np.full(len(light), -1, dtype=np.int32), np.zeros(len(light))
    slot[order] = np.arange(len(order)) % _BUNDLES
    sign[order] = np.sign(np.sin(np.arange(1.0, len(order) + 1) ** 2))
    bundles = np.zeros((_BUNDLES, *total.shape))
    _add_squares(*own, slot, sign, bundles)
    bundles -= np.multiply.outer(
        np.bincount(slot[order], sign[order], _BUNDLES), total / len(order)
    )
    return np.concatenate([bundles, total[None] / np.sqrt(len(order))])


def corrected_scores(
    scores: Floats, own: Factors, expected: Expected | None
) -> tuple[Floats, BellMcCaffrey]:
    """The clusters' `scores` (clusters, coordinates) after CR2, and their degrees of freedom.

    Args:
        own: factors from the answers that were given.
        expected: for the heavy clusters. None makes `own` serve for them too.
    """
    (of_factor, factors), (clusters, size) = own, scores.shape
    total, heavy = factors.T @ factors, np.ones(clusters, dtype=bool)
    traces: Floats = np.zeros(clusters)
    if clusters > _FEW:
        whiten = _roots(total)[0]
        scaled = (factors[block] @ whiten for block in row_blocks(len(factors), _BLOCK))
        lengths = np.concatenate([np.einsum("id,id->i", own, own) for own in scaled])
        traces += np.bincount(of_factor, lengths, clusters)
        heavy = traces > _HEAVY
    shares, light = np.zeros((int(heavy.sum()), size, size)), ~heavy
    if len(shares):
        slot = np.where(heavy, heavy.cumsum() - 1, -1).astype(np.int32)
        for piece in expected(heavy) if expected else [own]:
            _add_squares(*piece, slot, np.ones(clusters), shares)
        rest = factors[light[of_factor]]
        total = rest.T @ rest
    root, undo = _roots(total + shares.sum(axis=0))

    values, vectors = np.linalg.eigh(root.T @ shares @ root)
    held = int((values > 1e-12).any(axis=0).sum())  # A small cluster's H has a low rank.
    values, vectors = (x[..., x.shape[-1] - held :] for x in (values, vectors))
    shared = values < 1 - 1e-7  # What one cluster alone determines is left out.
    values = np.where(shared, np.maximum(values, 0.0), 0.0)
    stretch = shared * (1 - values) ** -0.5
    each = np.array([values, values * stretch, (values * stretch) ** 2])
    shares, pulls, squares = vectors * each[:, :, None] @ vectors.transpose(0, 2, 1)
    found, seen = scores @ root, shares.sum(axis=0) + root.T @ total @ root
    if light.any():
        # This is exact where H has rank one along the score, and right to first order elsewhere.
        moved = (_times_own(of_factor, factors, found @ root.T) @ root)[light]
        along = np.maximum(np.einsum("gd,gd->g", moved, found[light]), 1e-300)
        left = np.sqrt(1 - np.minimum(np.einsum("gd,gd->g", moved, moved) / along, 0.9))
        found[light] += moved / (left * (1 + left))[:, None]
        stack = root.T @ _light_stack(own, light, traces, total) @ root
        shares, pulls = np.concatenate([shares, stack]), np.concatenate([pulls, stack])
    gained = (stretch - 1) * np.einsum("gd,gdk->gk", found[heavy], vectors)
    found[heavy] += np.einsum("gk,gdk->gd", gained, vectors)
    shares = _pooled(shares)
    stacks = (
        (shares, _pooled(pulls), _pooled(squares)) if heavy.any() else (shares, shares, squares)
    )
    return found @ undo, BellMcCaffrey(root.T, seen, *stacks)
