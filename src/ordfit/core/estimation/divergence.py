"""What the flat directions at an optimum mean: separation, a runaway scale or shape, or nothing."""

from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.problem import Problem
from ordfit.core.estimation.separation import find_separation


class Divergence(NamedTuple):
    estimability: Floats
    """For each parameter: 0 if it is estimated, ±∞ if it diverges, NaN if it is undetermined."""
    flat: Floats
    """The flat directions that change the model."""
    separated_rows: int = 0


def _changes_model(problem: Problem, parameters: Floats, flat: Floats) -> Floats:
    """The part of `flat` that is not just a rotation of a singular Λ, which leaves ΛΛᵀ alone."""
    model, changes = problem.model, [flat[: problem.model.fixed]]
    for factor, moved in zip(*map(model.covariance_factors, (parameters, flat.T)), strict=True):
        half = moved @ factor.T
        changes.append((half + half.transpose(0, 2, 1)).reshape(len(half), -1).T)
    _, sizes, mixes = np.linalg.svd(np.vstack(changes), full_matrices=False)
    real: Floats = flat @ mixes[sizes > 0.05].T
    return real


def find_divergence(problem: Problem, parameters: Floats, flat: Floats) -> Divergence:
    """Say which of the user's parameters the unit directions `flat` leave without an estimate."""
    model, whitening = problem.model, problem.whitening
    estimability = np.zeros(model.size)
    if flat.size and model.random:
        flat = _changes_model(problem, parameters, flat)
    if not flat.size:
        return Divergence(estimability, flat)
    moved = whitening.standardised(flat)
    if model.scale:  # The latent unit is the reference group's, which may itself be diverging away.
        pushed = whitening.push_forward(parameters, flat) / whitening.stretch(
            whitening.to_user(parameters)
        )
        latent = slice(model.blocks["location"].stop)
        moved[latent] = pushed[latent] / whitening.sizes[latent, None]
        # A location that grows in step with a scale dwarfs that scale's share of the direction.
        moved[model.blocks["scale"]] *= max(1.0, 0.02 * np.abs(parameters).max())
    undetermined = np.linalg.norm(moved, axis=1) > 1e-3
    estimability[undetermined] = np.nan
    separation = find_separation(problem, flat)
    if separation is not None:
        moves = whitening.standardised(separation.direction[:, None])[:, 0]
        diverging = np.abs(moves) > 1e-4 * np.abs(moves).max()
        estimability[diverging] = np.copysign(np.inf, moves[diverging])
        return Divergence(estimability, flat, separation.rows)
    user = whitening.to_user(parameters)
    for j in range(model.blocks["scale"].start, model.fixed):
        if undetermined[j] and abs(user[j]) > 0.5 * whitening.sizes[j]:
            estimability[j] = np.copysign(np.inf, user[j])
    return Divergence(estimability, flat)
