"""Brant's test that each column has one slope at every cut."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from ordfit.arrays import Floats
from ordfit.core.estimation.conditional import matrix_power
from ordfit.core.estimation.sandwich import Units, sandwich
from ordfit.core.estimation.scoring import scoring_step
from ordfit.core.estimation.whitening import find_basis
from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.likelihood.thresholds import Thresholds
from ordfit.errors import OrdfitError, listing, refusal, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.inference.arguments import check_discrete
from ordfit.inference.binary import binary_fits
from ordfit.inference.imputed import each_fit, each_likelihood
from ordfit.inference.refits import Setup, chosen_categories, units_of
from ordfit.inference.styles import each_with_styles
from ordfit.inference.wald import aliased
from ordfit.record.naming import with_vocabulary
from ordfit.render.tables import Table
from ordfit.runtime.threads import serial_blas
from ordfit.uncertainty import WaldTest
from ordfit.uncertainty.base import f_p_value, wald_statistic
from ordfit.uncertainty.rubin import between, pooled_wald_test

_AMPLE = 20
"""Brant's own statistic holds its level if each category has so many answers for each df."""


class _Cut(NamedTuple):
    """A binary model at some parameters, with a root of their covariance."""

    model: Model
    rows: Rows
    parameters: Floats
    root: Floats


def _answer_terms(cut: _Cut, answer: int) -> tuple[Floats, Floats]:
    """Each row's probability of `answer`, and the derivative of its log in the cut."""
    count = len(cut.rows)
    rows = replace(cut.rows, y=np.full(count, answer, dtype=np.int32))
    at = cuts_at(cut.model, rows, cut.parameters)
    terms = row_terms(cut.model, rows.y, np.ones(count), at, planes=1)
    return np.exp(terms.log_p), terms.derivatives[0].sum(axis=0)


def _columns(rows: Rows) -> Floats:
    """The derivatives of a binary model's cut in its parameters."""
    return np.vstack([np.ones(len(rows)), -rows.location])


def _joint_root(cuts: list[_Cut], units: Units | None) -> Floats:
    """A root of the covariance of all the binary fits' parameters together.

    The scores at cuts j ≤ k are linear in indicators whose covariance is F_j (1 − F_k). A robust
    fit takes the scores' own covariance instead.
    """
    rows, roots = cuts[0].rows, [cut.root for cut in cuts]
    columns = _columns(rows)
    places = [slice(*ends) for ends in pairwise(accumulate((r.shape[1] for r in roots), initial=0))]
    lower, upper, scores = [], [], []
    for cut in cuts:
        (below, rise), (above, fall) = _answer_terms(cut, 0), _answer_terms(cut, 1)
        lower.append((rise - fall) * below)
        upper.append((rise - fall) * above * rows.weights)
        if units is not None:
            scores.append(cut.root.T @ columns * np.where(cut.rows.y, fall, rise) * rows.weights)
    if units is not None:
        return sandwich(linalg.block_diag(*roots), np.vstack(scores), units)
    middle = np.zeros((places[-1].stop,) * 2)
    for j, k in combinations_with_replacement(range(len(cuts)), 2):
        products = (roots[j].T @ columns * lower[j] * upper[k]) @ columns.T @ roots[k]
        middle[places[j], places[k]] = products
    values, vectors = np.linalg.eigh(middle, UPLO="U")
    joint: Floats = linalg.block_diag(*roots) @ (vectors * np.sqrt(np.maximum(values, 0.0)))
    return joint


def _by_column(slopes: Floats, root: Floats) -> tuple[Floats, Floats]:
    """The slopes as (columns, cuts), and their root with the directions along a third axis."""
    return slopes.T[1:], root.reshape(*slopes.shape, -1).swapaxes(0, 1)[1:]


def _separate_slopes(fit: Fit, setup: Setup, units: Units | None) -> tuple[Floats, Floats]:
    splits, failed = binary_fits(fit, setup._replace(firth=False).ordered(()), None)
    if failed:
        raise refusal(
            "The binary model at {cut} did not converge, so there is no test. Test one term at a "
            "time with {of.nominal_test(fit)}.",
            cut=listing(failed),
        )
    slopes = np.array([found.parameters + found.estimability for _, _, found in splits])
    cuts = [
        _Cut(form.model, rows, found.parameters, found.covariance.root)
        for form, rows, found in splits
        if found.covariance
    ]
    return _by_column(slopes, _joint_root(cuts, units))


def _with_design_effects(root: Floats, robust: Floats) -> Floats:
    """Each column's root, widened by the mean design effect of its differences between cuts.

    This is Rao and Scott's correction. The whole robust covariance of a sparse table is too rough.
    """
    for own, other in zip(root, robust, strict=True):
        ratios = np.linalg.lstsq(np.diff(own, axis=0), np.diff(other, axis=0))[0]
        own *= np.sqrt((ratios**2).sum() / (len(own) - 1))
    return root


def _stepped_slopes(fit: Fit, setup: Setup, units: Units | None) -> tuple[Floats, Floats]:
    """Each cut's slopes after one step of scoring from the ordinal fit, with their errors there.

    The binary fits of a sparse table scatter more widely than their errors say, or diverge. One
    step is linear in the answers, and its covariance is exact. The test is then a score test.
    """
    merged = setup.merged(chosen_categories(setup.model, setup.rows))
    model = replace(merged.model, thresholds=Thresholds("flexible", 1), monotonic=())
    thresholds, common = np.split(merged.start, [merged.model.thresholds.size])
    columns, weights, cuts, slopes = _columns(merged.rows), merged.rows.weights, [], []
    basis = find_basis([columns], weights, [slice(None)], centre=False)
    axes = basis.matrix[~basis.aliased].T
    white = axes.T @ columns
    for k, threshold in enumerate(thresholds):
        rows = replace(merged.rows, y=(merged.rows.y > k).astype(np.int32))
        cut = _Cut(model, rows, np.append(threshold, common), axes)
        (below, rise), (above, fall) = _answer_terms(cut, 0), _answer_terms(cut, 1)
        unit = matrix_power(white * (weights * (below * rise**2 + above * fall**2)) @ white.T, -0.5)
        cuts.append(cut._replace(root=axes @ unit))
        score = white @ (weights * np.where(rows.y, fall, rise))
        slopes.append(cut.parameters + cuts[-1].root @ unit @ score)
    marks = np.append(0.0, fit.estimability[setup.model.blocks["location"]])
    marked = np.array(slopes) + np.where(np.isinf(marks), marks, 0.0)
    found, root = _by_column(marked, _joint_root(cuts, None))
    if units is not None:
        root = _with_design_effects(root, _by_column(marked, _joint_root(cuts, units))[1])
    return found, root


def _freed(setup: Setup) -> Setup:
    """The model in which every location column is nominal, starting at the same predictions."""
    model, columns = setup.model, setup.rows.location
    freed = setup.merged(chosen_categories(model, setup.rows))._replace(firth=False)
    freed = freed.splice("location", slice(0, model.location))
    freed = freed.splice("nominal", slice(0, 0), columns)
    slopes = setup.start[model.blocks["location"]].repeat(freed.model.thresholds.size)
    freed.start[freed.model.blocks["nominal"]][: len(slopes)] = slopes
    return freed


def _nominal(setup: Setup, freed: Setup, values: Floats, root: Floats) -> tuple[Floats, Floats]:
    shape = setup.model.location, freed.model.thresholds.size
    place = slice(shape[1], shape[1] * (1 + shape[0]))
    return values[place].reshape(shape), root[place].reshape(*shape, -1)


def _scored_slopes(fit: Fit, setup: Setup, units: Units | None) -> tuple[Floats, Floats]:
    """One step toward that model, whose own fit to a sparse table would have its cuts tied."""
    freed = _freed(setup)
    if (found := scoring_step(freed.model, freed.rows, freed.start, setup.integrator)) is None:
        return _joint_slopes(fit, setup, units)
    steps, root = _nominal(setup, freed, *found)
    marks = fit.estimability[setup.model.blocks["location"], None]
    return steps + np.where(np.isinf(marks), marks, 0.0), root


def _joint_slopes(fit: Fit, setup: Setup, units: Units | None) -> tuple[Floats, Floats]:
    freed = _freed(setup)
    found = freed.fit(units=units, warm=False)
    if found is None or found.covariance is None:
        raise refusal(
            "The model with every effect free at every cut did not converge. Test one term at a "
            "time with {of.nominal_test(fit)}."
        )
    return _nominal(setup, freed, found.parameters + found.estimability, found.covariance.root)


def _reference(rank: int, units: Units | None, averaged: bool) -> tuple[float, float]:
    """A covariance from few clusters is itself uncertain, which Hotelling's F allows for.

    If it is `averaged` to design effects, only its size is.
    """
    if units is None or averaged:
        return 1.0, np.inf if units is None else units.df
    design = units.df
    left = design - rank + 1
    return left / design, left if left > 0 else np.nan


def _test(steps: Sequence[tuple[Floats, Floats]], units: Units | None, averaged: bool) -> WaldTest:
    """That some differences are zero, from their values and root in each imputation."""
    values, roots = np.array([own for own, _ in steps]), [root for _, root in steps]
    rank = values.shape[1]
    factor, df = reference = _reference(rank, units, averaged)
    if len(steps) > 1:
        within = np.hstack(roots) / np.sqrt(len(steps))
        return pooled_wald_test(values.mean(axis=0), within, between(values).T, [reference])
    statistic = wald_statistic(values[0], roots[0])
    return WaldTest(
        statistic, rank, df, f_p_value(factor * statistic, rank, df) if rank else np.nan
    )


def _is_sparse(fit: Fit, rows: Rows) -> bool:
    counts = np.bincount(rows.y, fit.fitted_design("brant()").weights)
    counts = counts[counts > 0]
    return bool(counts.min() < _AMPLE * fit.form.model.location * (len(counts) - 2))


@with_vocabulary
def brant(fit: Fit, **unknown: object) -> Table:
    """Brant's test that each location column has the same slope at every cut.

    Its first row, `all`, tests every column together.
    """
    refuse_unknown(brant, unknown)
    check_fit("brant", fit)
    check_discrete(fit, "brant")
    model, fits = fit.form.model, each_fit(fit)
    rows, styles = fits[0].fitted_rows("brant()"), list[str]()
    if not model.location or len(np.unique(rows.y)) < 3:
        raise OrdfitError("brant() needs a location term and at least three chosen categories.")
    if fit.has_ratio_tests:
        fits, styles = each_with_styles(each_likelihood(fit, "brant()"))
    setups = [Setup.of(own, own.fitted_rows("brant()")) for own in fits]
    richer = model.random or model.nominal or rows.scaled or model.link.shaped
    sparse = fit.small_sample and _is_sparse(fits[0], rows)
    if richer or fit.form.sets or not model.family.latent:
        sparse &= not (fit.sample.robust or fit.form.sets)
        find, source = (
            _scored_slopes if sparse else _joint_slopes,
            "the model that frees all of them",
        )
    else:
        find, source = _stepped_slopes if sparse else _separate_slopes, "a binary model at each cut"
    source = f"one step toward {source}: a score test, as the table is sparse" if sparse else source
    designs = [units_of(own, setup.rows) for own, setup in zip(fits, setups, strict=True)]
    with serial_blas():
        found, units = list(map(find, fits, setups, designs)), designs[0]
    if len({slopes.shape for slopes, _ in found}) > 1:
        raise OrdfitError("The imputations differ in their chosen categories. Merge rare ones.")
    finite = np.isfinite(sum((np.abs(slopes) for slopes, _ in found), np.zeros(1)))
    columns, each = np.flatnonzero(~aliased(fit, "location")), []
    for slopes, root in found:
        steps = [
            (np.diff(slopes[j, finite[j]]), np.diff(root[j, finite[j]], axis=0)) for j in columns
        ]
        each.append(
            [(np.concatenate([s for s, _ in steps]), np.vstack([r for _, r in steps])), *steps]
        )
    frame = pd.DataFrame([_test(steps, units, sparse) for steps in zip(*each, strict=True)])
    lost = np.append(False, np.isnan(fit.estimability[model.blocks["location"]][columns]))
    frame.loc[lost, ["statistic", "p_value"]] = np.nan
    frame.insert(0, "term", ["all", *(fit.form.blueprint.location.columns[j] for j in columns)])
    frame = frame[["term", "statistic", "df", "p_value", *["df_error"] * bool(fit.imputed)]]
    notes = [f"A small p-value means that slopes differ between the cuts. They are from {source}."]
    notes += fit.uncertainty.test_notes() if fit.imputed else []
    if units is not None:
        notes.append("The covariance is robust, and p-values are from F on the design's df.")
    if not finite[columns].all():
        notes.append("Slopes that separation leaves without a finite estimate are left out.")
    if frame["statistic"].isna().any():
        notes.append(
            "A test is blank where a slope has no estimate, cuts are tied, or slopes or clusters "
            "are too few."
        )
    return Table(frame, "Brant's test of equal slopes", (*notes, *styles))
