"""Chooses how the curvature of the random effects is factorised."""

import numpy as np
from numpy.typing import NDArray

from ordfit import limits
from ordfit.core.integration.cholesky import blocked_structure
from ordfit.core.integration.iterative import SMALL_EFFECTS, IterativeStructure, iterative_structure
from ordfit.core.integration.pattern import tail_effects
from ordfit.core.integration.sides import find_sides
from ordfit.core.integration.structure import Structure
from ordfit.core.likelihood.rows import Groups
from ordfit.errors import OrdfitError

QUICK_TAIL = 2000
"""Up to so many effects, the dense tail of the exact factorisation takes a fraction of a second."""
LONGEST_TAIL = 15_000
"""With more it would take hours and many gigabytes, so it is not used even where it is better."""
TOLERATED = 0.05
"""Standard errors by which the iterative factorisation may move an estimate."""
_CACHED_ROWS = 2**18
"""With no more rows, H fits the cache, and their order is of no account."""


def local_order(random: tuple[Groups, ...]) -> NDArray[np.intp] | None:
    """For a large crossed design, an order in which nearby rows touch nearby entries of H."""
    if (
        len(random) < 2
        or len(random[0].codes) <= _CACHED_ROWS
        or tail_effects(random) <= QUICK_TAIL
    ):
        return None
    trees = find_sides(random, SMALL_EFFECTS)[0].root
    # Integers of two bytes sort in linear time.
    return np.argsort((trees.codes // (1 + trees.levels // 2**16)).astype(np.uint16), kind="stable")


def _trial_error(structure: IterativeStructure) -> float:
    """The error where the effects, all together, vary as much as an answer's own noise does."""
    z = structure.z
    spread = np.sqrt(len(z) * np.maximum(np.square(z).mean(axis=1), 1e-300))
    trial = structure.factorise((z / spread[:, None])[None], np.ones((1, 1, z.shape[1])))
    assert trial is not None
    return trial.error()


def find_structure(random: tuple[Groups, ...], quick_tail: float = QUICK_TAIL) -> Structure:
    """The numbering of the effects, with the factorisation that suits their design."""
    effects = sum(groups.levels * len(groups.z) for groups in random)
    if effects <= quick_tail or (tail := tail_effects(random)) <= quick_tail:
        return blocked_structure(random)
    width = sum(len(groups.z) for groups in random)
    if (pairs := len(random[0].codes) * width * (width + 1) // 2) > limits.EFFECT_PAIRS:
        raise OrdfitError(
            f"The rows of this crossed design hold {pairs:,} pairs of random effects; the limit is "
            f"{limits.EFFECT_PAIRS:,}. Drop some random slopes, or fit a sample of the groups."
        )
    structure = iterative_structure(random)
    if tail <= LONGEST_TAIL and _trial_error(structure) > TOLERATED:
        return blocked_structure(random)
    return structure
