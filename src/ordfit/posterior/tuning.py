"""Fits the sampler's coordinates to the posterior, so that it looks nearly standard normal.

Each round climbs to the mode, measures the curvature there, and renews the changes of coordinates.
In these coordinates the mode is that of Laplace's approximation times the prior, so it is finite
under separation and off the boundary at a zero variance. Poor tuning costs time, never accuracy.
"""

import numpy as np

from ordfit.arrays import Floats
from ordfit.errors import OrdfitError
from ordfit.estimation.cholesky import factorise
from ordfit.estimation.modes import add_transposed, times
from ordfit.estimation.structure import Structure, find_structure
from ordfit.likelihood.chain import row_scores
from ordfit.likelihood.model import Model, Rows
from ordfit.likelihood.terms import cuts_at, row_terms
from ordfit.posterior.density import FREE, Linearised, Target, log_density, term_starts
from ordfit.posterior.ordering import distinct_points, find_ordering
from ordfit.posterior.priors import Priors
from ordfit.posterior.rows import first_effects, pack_answers

_ROUNDS = 10
_STEP = 0.3
"""Differences span this many posterior SDs, which smooths over the corners of a constraint."""


def group_effects(model: Model, rows: Rows, states: Floats) -> list[Floats]:
    """Each term's b as (…, width, groups), from states along the last axis."""
    pieces = np.split(states[..., model.layout.size :], first_effects(rows.random)[1:], axis=-1)
    return [
        piece.reshape(*states.shape[:-1], len(groups.z), groups.levels)
        for piece, groups in zip(pieces, rows.random, strict=False)
    ]


def _linearise(model: Model, rows: Rows, structure: Structure, state: Floats) -> Linearised:
    """W at `state`, and the h that follows the effects' joint mode as the fixed parameters move."""
    cuts, fixed = cuts_at(model, rows, state), state[: model.layout.fixed]
    z = structure.z if cuts.precision is None else structure.z * cuts.precision
    a, u, places = np.empty(z.shape), np.zeros(structure.effects), []
    terms = list(zip(rows.random, structure.spans, model.factors(state), strict=True))
    for (groups, span, factor), b in zip(terms, group_effects(model, rows, state), strict=True):
        places.append(np.empty(b.shape, dtype=np.intp))
        places[-1][:, groups.codes] = structure.index[span]
        a[span], u[places[-1]] = factor.T @ z[span], np.linalg.solve(factor, b)
    cuts = cuts._replace(values=cuts.values - times(structure.index, a, u))
    second = row_terms(model, rows.y, rows.weights, cuts, planes=2).derivatives[1]
    w = np.maximum(-second.sum(axis=0), 0.0)
    moves, joint = np.zeros((len(fixed), len(u))), factorise(structure, a, w)
    for scores, move in zip(row_scores(model, rows, cuts, second), moves, strict=True):
        add_transposed(structure.index, a, -scores, move)
        move[:] = joint.solve(move) if joint else 0.0
    lines, information, pulls = np.vstack([u - fixed @ moves, moves]), [], []
    for (groups, span, factor), place in zip(terms, places, strict=True):
        block = np.array([[np.bincount(groups.codes, w * p * q) for q in z[span]] for p in z[span]])
        to_pull = np.linalg.inv(factor).T[:, :, None] + np.einsum("jmg,mk->jkg", block, factor)
        information.append(block.ravel())
        pulls.append(np.einsum("jkg,lkg->ljg", to_pull, lines[:, place]).reshape(len(lines), -1))
    pull = np.ascontiguousarray(np.hstack(pulls))
    return Linearised(np.concatenate(information), pull[0], pull[1:])


def _climb(target: Target) -> tuple[Floats, Floats]:
    """The position and the state at the mode, or as near as the search comes."""
    from scipy.optimize import minimize

    state, origin = target.empty_state(), np.zeros(target.dimension)
    base = log_density(target, state, origin)[0]
    if not np.isfinite(base):
        raise OrdfitError(
            "The posterior is zero where the search starts. Check that the priors and any offset "
            "are on the link's scale, where values are usually between -10 and 10."
        )

    def loss(position: Floats) -> tuple[float, Floats]:
        value, gradient = log_density(target, state, position)
        usable = np.isfinite(value) and np.isfinite(gradient).all()
        return (base - value, -gradient) if usable else (1e10, np.zeros(len(origin)))

    found = minimize(
        loss, origin, jac=True, method="L-BFGS-B", options={"maxiter": 100, "gtol": 0.02}
    )
    return found.x, target.state_at(found.x)


def _measure(target: Target) -> tuple[Floats, Floats]:
    """By differences in x at the centre: minus the Hessian, and the fixed parameters' Jacobian."""
    state, size, fixed = target.empty_state(), len(target.root), target.starts[0, FREE]
    curvature, jacobian = np.zeros((size, size)), np.zeros((size, fixed))
    for j in range(size):
        for step in (_STEP, -_STEP):
            gradient = log_density(target, state, step * np.eye(1, target.dimension, j)[0])[1]
            curvature[j] -= gradient[:size] / (2 * step)
            jacobian[j] += state[:fixed] / (2 * step)
    return np.nan_to_num((curvature + curvature.T) / 2, posinf=0.0, neginf=0.0), jacobian


def find_target(
    model: Model, rows: Rows, priors: Priors, start: Floats, prior_only: bool = False
) -> Target:
    """The posterior for whitened rows, tuned from fixed parameters whose cuts are in order."""
    points, starts, fixed = distinct_points(rows), term_starts(model, rows), model.layout.fixed
    if prior_only:
        rows = rows.take(slice(0))
    structure = find_structure(rows.random) if model.random and not prior_only else None
    _, size, _, effects, entries = starts[-1]
    root = np.eye(size) / np.sqrt(1.0 + rows.weights.sum())
    target = Target(
        pack_answers(model, rows),
        priors,
        starts,
        find_ordering(model, points, np.eye(fixed) * root[0, 0] ** 2),
        Linearised(np.zeros(entries), np.zeros(effects), np.zeros((fixed, effects))),
        np.append(start, np.zeros(size - fixed)),
        root,
    )
    if structure:
        state = target.state_at(np.zeros(target.dimension))
        target = target._replace(linearised=_linearise(model, rows, structure, state))
    for left in range(_ROUNDS - 1, -1, -1):
        position, state = _climb(target)
        target = target._replace(centre=target.centre + position[:size] @ target.root)
        if structure:
            target = target._replace(linearised=_linearise(model, rows, structure, state))
        curvature, jacobian = _measure(target)
        values, vectors = np.linalg.eigh(curvature)
        widen = vectors / np.sqrt(np.maximum(np.abs(values), 0.01)) @ vectors.T
        target = target._replace(root=widen @ target.root)
        if not left or (values.min() > 0.6 and values.max() < 1.6):
            break
        spread, centre = widen @ jacobian, np.append(state[:fixed], target.centre[fixed:])
        target = target._replace(
            ordering=find_ordering(model, points, spread.T @ spread), centre=centre
        )
    return target
