"""What the order of monotonic effects changes in a comparison of two models."""

import numpy as np

from ordfit.arrays import Bools, Floats
from ordfit.core.estimation.whitening import find_whitening
from ordfit.core.small_sample.freedom import Reference
from ordfit.inference.refits import Setup
from ordfit.uncertainty import Uncertainty
from ordfit.uncertainty.ordered import Steps, chosen_parameters

MIXTURE_NOTE = (
    "The steps of a monotonic term may all rise or all fall, so its p-value is from a "
    "chi-bar-square mixture over both directions; df counts all its steps."
)


def _aliased(setup: Setup) -> Bools:
    return find_whitening(setup.model, setup.rows).linear.aliased


def _loadings(small: Setup, large: Setup) -> Floats:
    """The standardised nominal and location columns of `small`, in terms of those of `large`."""
    few, many = (np.vstack([setup.rows.nominal, setup.rows.location]) for setup in (small, large))
    few, many = (
        (x - x.mean(axis=1, keepdims=True)) / (x.std(axis=1, keepdims=True) + 1e-300)
        for x in (few, many)
    )
    kept = ~_aliased(large)
    loadings = np.zeros((len(few), len(many)))
    if len(few):
        loadings[:, kept] = np.linalg.lstsq(many[kept].T, few.T)[0].T
    return np.where(np.abs(loadings) > 1e-7, loadings, 0.0)


def _columns(setup: Setup) -> list[list[int]]:
    """Each effect's steps, among the nominal and location columns that are not aliased."""
    lost, first = _aliased(setup), setup.model.nominal
    each = ([first + j for j in e.columns if not lost[first + j]] for e in setup.model.monotonic)
    return [own for own in each if own]


def keeps_order(small: Setup, large: Setup) -> bool:
    """Whether all that `small` can do to the steps of an effect of `large` is monotonic."""
    if not large.model.monotonic:
        return True
    loadings, ordered = _loadings(small, large), list(map(set, _columns(small)))
    for columns in _columns(large):
        used = np.flatnonzero(loadings[:, columns].any(axis=1))
        moves = loadings[used][:, columns]
        if len(used) and np.linalg.matrix_rank(moves, tol=1e-7) == 1:
            moves = moves[:1]
        elif len(used) and not any(own.issuperset(used.tolist()) for own in ordered):
            return False
        if (moves > 0).any() and (moves < 0).any():
            return False
    return True


def _ratio_without_order(small: Setup, large: Setup, added: list[list[int]]) -> float:
    """The ratio if only the `added` effects keep their order, or infinity if unknown."""
    columns = {j - large.model.nominal for own in added for j in own}
    large = large.ordered(tuple(e for e in large.model.monotonic if columns & set(e.columns)))
    low, high = (
        setup._replace(small_sample=False).refit(setup.rows) for setup in (small.ordered(()), large)
    )
    return np.inf if low is None or high is None else max(2 * (high.loglik - low.loglik), 0.0)


def with_order(reference: Reference, small: Setup, large: Setup, known: Uncertainty) -> Reference:
    """The reference of a likelihood ratio, given the effects that `large` adds and `small` has."""
    if not small.model.monotonic and not large.model.monotonic:
        return reference
    loadings = _loadings(small, large)
    if added := [own for own in _columns(large) if not loadings[:, own].any()]:
        first = large.model.blocks["location"].start - large.model.nominal
        steps = chosen_parameters([first + j for own in added for j in own])
        root = known.root_of(known.propagate(large.start, steps))
        law = Steps(np.zeros(len(root)), root, list(map(len, added)), Reference()).law
        reference = reference._replace(law=law)
    if small.model.monotonic:
        reference = reference._replace(ceiling=_ratio_without_order(small, large, added))
    return reference


def order_notes(reference: Reference, ratio: float) -> list[str]:
    """What a table says of a likelihood ratio with this reference."""
    capped = (
        "The order of a monotonic term can inflate the test of another. Where the ratio is smaller "
        "without that order, the p-value is from the smaller one."
    )
    return [MIXTURE_NOTE] * (reference.law is not None) + [capped] * (
        reference.ceiling < ratio - 1e-3
    )
