"""What the rows say about the group effects near the mode: the W and h that `effects.py` uses.

Terms are placed from the coarsest grouping to the finest. A group's score then depends on the
effects of the groups that enclose it, through a coupling C, and its W has the groups within it
integrated out. For nested terms this is the exact factorisation of the normal approximation.
Crossed terms are only held at their joint mode, which moves with the fixed parameters.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.integration.structure import Structure, add_transposed, times
from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.derivatives import row_scores
from ordfit.core.likelihood.expansion import expand, gauss_newton
from ordfit.core.likelihood.model import LOCATION, Model
from ordfit.core.likelihood.rows import Rows, enclosing
from ordfit.core.sampling.rows import first_effects, group_effects

Pair = tuple[int, int]


class Linearised(NamedTuple):
    """h = score + θ · slopes − C b."""

    information: Floats
    """Each term's W as (width, width, groups), one after another."""
    score: Floats
    slopes: Floats
    """(fixed, effects)"""
    order: NDArray[np.int64]
    """The terms as they are placed."""
    bounds: NDArray[np.int64]
    """Where each term's entries of C begin, and where the last end."""
    links: NDArray[np.int64]
    """(2, entries): the row and the column of each entry of C."""
    coupling: Floats


def uninformed(model: Model, rows: Rows) -> Linearised:
    """Nothing is known of the groups, so their effects are non-centred."""
    terms, effects = len(rows.random), first_effects(rows.random)[-1]
    return Linearised(
        np.zeros(sum(len(groups.z) ** 2 * groups.levels for groups in rows.random)),
        np.zeros(effects),
        np.zeros((model.fixed, effects)),
        np.arange(terms),
        np.zeros(terms + 1, dtype=np.int64),
        np.zeros((2, 0), dtype=np.int64),
        np.zeros(0),
    )


def _joint_mode(
    model: Model, rows: Rows, structure: Structure, state: Floats
) -> tuple[Floats, list[Floats]]:
    """Each row's W in its predictors, and each term's u as a linear function of 1 and θ.

    The second is (groups, width, 1 + fixed), and passes through the effects in `state`.
    """
    cuts, fixed, index = cuts_at(model, rows, state), state[: model.fixed], structure.index
    a, u, places = structure.loadings(model, state, cuts.precision), np.zeros(structure.effects), []
    terms = zip(rows.random, structure.spans, model.covariance_factors(state), strict=True)
    for (groups, span, factor), b in zip(terms, group_effects(model, rows, state), strict=True):
        places.append(index[span, groups.one_row_each()])
        u[places[-1]] = np.linalg.solve(factor, b)
    expansion = expand(model, rows, cuts, times(index, a, u))
    w, moves = gauss_newton(expansion), np.zeros((len(fixed), len(u)))
    joint = structure.factorise(a, w)
    by_predictor = [row_scores(model, rows, cuts, -s) for s in expansion.by_cut[1 : 1 + len(a)]]
    for scores, move in zip(np.stack(by_predictor, axis=1), moves, strict=True):
        add_transposed(index, a, scores, move)
        move[:] = joint.solve(move) if joint else 0.0
    if cuts.precision is not None:  # From the shift of the cuts to z·b.
        w[LOCATION] *= cuts.precision
        w[:, LOCATION] *= cuts.precision
    lines = np.vstack([u - fixed @ moves, moves]).T
    return w, [lines[place.T] for place in places]


def _eliminate(
    model: Model, rows: Rows, w: Floats, factors: list[Floats], order: list[int]
) -> tuple[dict[Pair, Floats], dict[Pair, Ints]]:
    """For each term t and each s that encloses it, t included: a block of W or C, and parents.

    A block is (groups of t, width of t, width of s).
    """
    blocks, parents = {}, {}
    terms = zip(model.random, rows.random, strict=True)
    columns = [list(zip(term.predictors, groups.z, strict=True)) for term, groups in terms]
    for rank, t in enumerate(order):
        inner = rows.random[t]
        for s in order[: rank + 1]:
            if (parent := enclosing(inner, rows.random[s])) is not None:
                sums = [
                    [np.bincount(inner.codes, w[p, q] * one * other) for p, one in columns[t]]
                    for q, other in columns[s]
                ]
                blocks[t, s], parents[t, s] = np.array(sums).T, parent
    for t in reversed(order):
        factor, outer = factors[t], [s for s in order if s != t and (t, s) in blocks]
        precision = np.eye(len(factor)) + factor.T @ blocks[t, t] @ factor
        covariance = factor @ np.linalg.inv(precision) @ factor.T
        for s, r in filter(blocks.__contains__, product(outer, outer)):
            np.subtract.at(blocks[s, r], parents[t, s], blocks[t, s].mT @ covariance @ blocks[t, r])
    return blocks, parents


def linearise(model: Model, rows: Rows, structure: Structure, state: Floats) -> Linearised:
    """The approximation at `state`, whose effects should be near their mode."""
    (w, lines), factors = (
        _joint_mode(model, rows, structure, state),
        model.covariance_factors(state),
    )
    order = sorted(range(len(factors)), key=lambda t: rows.random[t].levels)
    blocks, parents = _eliminate(model, rows, w, factors, order)
    numbers = group_effects(model, rows, np.arange(len(state), dtype=float) - model.size)
    scores_at_zero, links, coupling, bounds = [], [np.zeros((2, 0))], [np.zeros(0)], [0]
    for t, factor in enumerate(factors):
        score = np.linalg.inv(factor).T @ lines[t]
        for s in (s for s in order if (t, s) in blocks):
            score += blocks[t, s] @ factors[s] @ lines[s][parents[t, s]]
            if s != t:
                ends = numbers[t].T[:, :, None], numbers[s].T[parents[t, s], None]
                links.append(np.reshape(np.broadcast_arrays(*ends), (2, -1)))
                coupling.append(blocks[t, s].ravel())
        scores_at_zero.append(score.T.reshape(score.shape[2], -1))
        bounds.append(sum(map(len, coupling)))
    whole = np.ascontiguousarray(np.hstack(scores_at_zero))
    return Linearised(
        np.concatenate([blocks[t, t].T.ravel() for t in range(len(factors))]),
        whole[0],
        whole[1:],
        np.array(order),
        np.array(bounds),
        np.hstack(links).astype(np.int64, order="C"),
        np.concatenate(coupling),
    )
