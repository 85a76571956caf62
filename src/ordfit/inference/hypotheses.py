"""What a likelihood ratio tests of the larger model's fixed parameters, and so its reference."""

import numpy as np
import pandas as pd

from ordfit.arrays import Bools, Floats
from ordfit.core.small_sample.freedom import Reference
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.inference.monotonic import with_order
from ordfit.inference.nesting import paired_sets
from ordfit.inference.refits import Setup
from ordfit.uncertainty import Uncertainty
from ordfit.uncertainty.small_sample import SmallSample, from_covariance


def _in_terms_of(columns: Floats, basis: Floats, used: Bools) -> tuple[Floats, Floats]:
    """Each of `columns` as a constant plus slopes (columns, basis) on the `used` of `basis`."""
    slopes, centres = np.zeros((len(columns), len(basis))), basis.mean(axis=1)
    if len(columns) and used.any():
        sizes = basis[used].std(axis=1) + 1e-300
        standard = (basis[used].T - centres[used]) / sizes
        slopes[:, used] = np.linalg.lstsq(standard, columns.T)[0].T / sizes
    return columns.mean(axis=1) - slopes @ centres, slopes


def _open_directions(small: Setup, large: Setup, moving: Bools) -> Floats:
    """(any, fixed parameters): the moves of the larger model that the smaller can make too."""
    (few, own), (model, rows) = small[:2], large[:2]
    blocks, thresholds = model.blocks, model.thresholds
    cuts = np.eye(thresholds.size)
    pairs, owners = paired_sets(small, large), few.thresholds.owners
    places = np.concatenate([np.flatnonzero(owners == i) for i, _ in pairs[pairs[:, 1].argsort()]])
    if len(places) == thresholds.cuts:
        cuts = thresholds.nearest(few.thresholds.basis[:, places])
    items = rows.set_indicators()[1:] if thresholds.shift.any() else rows.location[:0]
    nominal = moving[blocks["nominal"]].reshape(model.nominal, thresholds.size).any(axis=1)
    constant, slopes = _in_terms_of(
        np.vstack([own.nominal, own.location]),
        np.vstack([rows.nominal, rows.location, items]),
        np.r_[nominal, moving[blocks["location"]], np.ones(len(items), dtype=bool)],
    )
    slopes, by_item = np.hsplit(slopes, [model.nominal + model.location])
    table = np.column_stack([-constant, slopes[:, : model.nominal]])
    shifted = np.kron(table[few.nominal :], thresholds.shift)
    if len(items):
        own_shifts = np.pad(by_item[few.nominal :], ((0, 0), (1, 0)))[
            :, thresholds.parameter_owners
        ]
        shifted[:, : thresholds.size] -= own_shifts * thresholds.shift
    pieces = [
        (0, cuts),
        (0, np.kron(table[: few.nominal], cuts)),
        (0, np.hstack([shifted, slopes[few.nominal :, model.nominal :]])),
        (blocks["scale"].start, _in_terms_of(own.scale, rows.scale, moving[blocks["scale"]])[1]),
    ]
    return np.vstack(
        [np.pad(x, ((0, 0), (first, model.fixed - first - x.shape[1]))) for first, x in pieces]
    )


def ratio_uncertainty(fit: LikelihoodFit) -> Uncertainty:
    """The fit's uncertainty, or for a bootstrapped mixed model the one that it had before."""
    if not (fit.uncertainty.draw_count and fit.form.model.random and fit.small_sample):
        return fit.uncertainty
    found = Setup.of(fit, fit.fitted_rows("A likelihood-ratio test")).adjusted_as(fit).fit()
    return from_covariance(None if found is None else found.covariance)


def ratio_reference(small: Setup, large: Setup, known: Uncertainty) -> Reference:
    """For the likelihood ratio of two nested models, of which the larger has this uncertainty."""
    few = _for_few_groups(small, large, known) if isinstance(known, SmallSample) else Reference()
    return with_order(few, small, large, known)


def _for_few_groups(small: Setup, large: Setup, known: SmallSample) -> Reference:
    root = known.root[: large.model.fixed]
    errors = np.linalg.norm(root, axis=1)
    moving = errors > 0
    moves = _open_directions(small, large, moving)[:, moving] / errors[moving]
    moves /= np.linalg.norm(moves, axis=1, keepdims=True) + 1e-300
    _, sizes, turn = np.linalg.svd(moves)
    held = turn[np.count_nonzero(sizes > 1e-9) :]
    return known.ratio_reference(held @ (root[moving] / errors[moving, None]))


def with_error_df(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """A table of likelihood ratios, with `df_error` and a note on it only if a test has one."""
    if not np.isfinite(frame["df_error"].to_numpy(float)).any():
        return frame.drop(columns="df_error"), []
    return frame, [
        "The p-values allow for few groups: each ratio is turned into an F on Satterthwaite's "
        "df_error."
    ]
