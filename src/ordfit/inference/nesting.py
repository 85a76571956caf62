"""Whether fits share their rows, and whether one model is a special case of another."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE
from ordfit.core.likelihood.rows import Groups, enclosing
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.inference.monotonic import keeps_order
from ordfit.inference.refits import Setup


def _same_rows(first: Fit, second: Fit) -> bool:
    a, b = first.design, second.design
    if first.nobs != second.nobs:
        return False
    if a is None or b is None:
        counts = [f.sample.counts[f.sample.counts > 0] for f in (first, second)]
        return np.array_equal(counts[0], counts[-1])
    ranks = [(np.bincount(design.y) > 0).cumsum()[design.y] for design in (a, b)]
    weights = [np.ones(len(d.y)) if d.weights is None else d.weights for d in (a, b)]
    both_cut = all(d.dropped.missing or d.dropped.outside for d in (a, b))
    return (
        np.array_equal(ranks[0], ranks[1])
        and np.array_equal(weights[0], weights[1])
        and (not both_cut or a.frame.index.equals(b.frame.index))
    )


def check_same_rows(fits: dict[str, Fit]) -> None:
    (first_name, first), *others = fits.items()
    for name, fit in others:
        if not _same_rows(first, fit):
            raise OrdfitError(
                f"{first_name} and {name} were fitted to different rows or answers "
                f"({first.nobs:,} and {fit.nobs:,} observations), so their likelihoods cannot be "
                "compared. of.common_rows(*fits) fits them to the rows that they share."
            )


def _within(columns: Floats, *spanning: Floats) -> bool:
    """Whether each of `columns` is a combination of the rows of `spanning`."""
    if not columns.any():
        return True
    basis = np.vstack(spanning)
    basis = basis / np.maximum(np.linalg.norm(basis, axis=1, keepdims=True), 1e-300)
    left = columns - np.linalg.lstsq(basis.T, columns.T)[0].T @ basis
    allowed = np.sqrt(columns.shape[1]) * (1e-6 * columns.std(axis=1) + 1e-10 * abs(columns).max(1))
    return bool((np.linalg.norm(left, axis=1) <= allowed).all())


def _blocks(setup: Setup) -> Iterator[Groups]:
    """The sets of effects that are correlated among themselves and with no others.

    Each column is listed twice over, for the location and then the scale, with zeros for one.
    """
    for term, groups in zip(setup.model.random, setup.rows.random, strict=True):
        acts = term.predictors[:, None]
        z = np.hstack([groups.z * (acts == predictor) for predictor in (LOCATION, LOG_SCALE)])
        yield from (groups._replace(z=own) for own in ([z] if term.correlated else z[:, None]))


def _holds(outer: Groups, inner: Groups) -> bool:
    same_groups = outer.levels == inner.levels and enclosing(inner, outer) is not None
    return same_groups and _within(inner.z, outer.z)


def paired_sets(small: Setup, large: Setup) -> NDArray[np.intp]:
    """(pairs, 2): the sets of thresholds of the two models that some row uses together."""
    return np.argwhere(small.rows.set_indicators() @ large.rows.set_indicators().T)


def _holds_thresholds(small: Setup, large: Setup) -> bool:
    """Whether `large` can give every row the thresholds that it has in `small`."""
    a, b, many = small.model.thresholds, large.model.thresholds, large.rows
    pairs = paired_sets(small, large)
    if len(pairs) > len(b.counts):  # Nominal terms must tell apart what only `small` has sets for.
        told_apart = _within(small.rows.set_indicators(), many.nominal, many.set_indicators())
        if small.model.nominal or not told_apart:
            return False
    if large.model.family.counts_steps and (a.sets or b.sets):
        # The steps between two answers must be the same, and an item counts only its own.
        steps = [np.cumsum((0, *(s.model.gaps or [1] * s.model.slots))) for s in (small, large)]
        apart = steps[0][small.rows.y] - steps[1][many.y]
        if not _within(apart[None] * 1.0, small.rows.set_indicators(), many.set_indicators()):
            return False
    each = ((a.each[i], b.each[j]) for i, j in pairs)
    return b.flexible or all(x.cuts == y.cuts and _within(x.basis, y.basis) for x, y in each)


def lacking_thresholds(small: Setup, large: Setup) -> int:
    """The parameters that items of `large` lack, since nobody chose a category that `small` has."""
    a, b = small.model.thresholds, large.model.thresholds
    if len(b.counts) <= len(a.counts):
        return 0
    lacking = sum(max(a.counts[i] - b.counts[j], 0) for i, j in paired_sets(small, large))
    return lacking * (1 + large.model.nominal)


def why_not_nested(small: Setup, large: Setup) -> str | None:
    """The first part of `small` that `large` cannot reproduce, if there is one."""
    (a, few), (b, many) = small[:2], large[:2]
    if a.family != b.family:
        return "family"
    if a.link != b.link and a.link.name not in b.link.special_cases:
        return "link"
    sets, ones = many.set_indicators(), np.ones((1, len(many)))
    if not _holds_thresholds(small, large):
        return "thresholds"
    given = (few.offset, many.offset, few.scale_offset, many.scale_offset)
    offsets = [np.zeros(len(few)) if offset is None else offset for offset in given]
    shifts = [many.location]
    if b.thresholds.shift.any():  # The thresholds, and so nominal terms, can move every cut alike.
        shifts += [many.nominal, sets]
    parts = {
        "location terms": (few.location, *shifts),
        "offset": ((offsets[0] - offsets[1])[None], *shifts),
        "nominal terms": (few.nominal, many.nominal, sets),
        "scale terms": (few.scale, many.scale, ones),
        "scale offset": ((offsets[2] - offsets[3])[None], many.scale, ones),
    }
    for name, matrices in parts.items():
        if not _within(*matrices):
            return name
    if not keeps_order(small, large):
        return "effects that are not monotonic"
    if not all(any(_holds(outer, inner) for outer in _blocks(large)) for inner in _blocks(small)):
        return "random terms"
    return None


def boundaries(small: Setup, large: Setup) -> int:
    """How many parameters of `large` are at the edge of their range in `small`."""
    few, many = (sum(term.width for term in setup.model.random) for setup in (small, large))
    return (
        many - few + ((small.model.link.name, large.model.link.name) == ("cloglog", "aranda-ordaz"))
    )
