"""Wald tests of whole terms, of types 2 and 3, from whatever covariance the fit has."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg

from ordfit.arrays import Bools, Floats
from ordfit.core.cones import MOST_EFFECTS
from ordfit.data.labels import as_values
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.formulas import Part
from ordfit.formulas.components import Component
from ordfit.formulas.contrasts import make_contrast
from ordfit.inference.monotonic import MIXTURE_NOTE
from ordfit.inference.refits import PARTS, columns_of, term_name
from ordfit.record.absorption import dropped, moves
from ordfit.render.tables import Table
from ordfit.uncertainty.ordered import Steps


def _adjusted(values: Floats, root: Floats, given: int, df: int) -> tuple[Floats, Floats]:
    """`df` of the later quantities, less their regression on the first `given` ones.

    Their Wald statistic is what they add to that of the first.
    """
    if not given or not df:
        return values[given:][:df], root[given:][:df]
    errors = np.linalg.norm(root, axis=1)
    if not np.isfinite(values).all() or not (errors > 0).all():
        return np.full(df, np.nan), root[:df]
    both = np.column_stack([values, root]) / errors[:, None]
    slopes = np.linalg.lstsq(both[:given, 1:].T, both[given:, 1:].T)[0]
    left = both[given:] - slopes.T @ both[:given]
    left = left[np.sort(linalg.qr(left[:, 1:].T, mode="r", pivoting=True)[1][:df])]
    return np.where(np.linalg.norm(left[:, 1:], axis=1) > 1e-7, left[:, 0], np.nan), left[:, 1:]


def _sum_coded(piece: Component) -> Component:
    if piece.contrast is None or piece.width(False) < len(piece.levels) - 1:
        return piece
    return replace(piece, contrast=make_contrast(piece.text, as_values(piece.levels), "sum"))


def _standardised(columns: Floats) -> tuple[Floats, Floats]:
    centred = columns - columns.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(centred, axis=1)
    return centred / np.where(sizes > 0, sizes, 1.0)[:, None], sizes


def _summed_columns(fit: Fit, name: str) -> Floats:
    """(columns, rows): a part as it would be under sum contrasts."""
    part: Part = getattr(fit.form.blueprint, name)
    codings = tuple(tuple((_sum_coded(c), full) for c, full in coding) for coding in part.codings)
    return columns_of(fit.fitted_design("A type 3 test"), replace(part, codings=codings))


def _unit_root(fit: Fit) -> Floats:
    """How the log of the latent unit under sum contrasts moves with each direction of the root.

    Coefficients are measured where the scale columns are 0, and contrasts decide where that is.
    """
    pieces = fit.form.blueprint.scale.components
    if all(piece.contrast is None for piece in pieces):
        return np.zeros(fit._root.shape[1])
    kept, summed = ~aliased(fit, "scale"), _summed_columns(fit, "scale")
    own, (standard, sizes) = fit.fitted_rows("A type 3 test").scale[kept], _standardised(summed)
    slopes = np.linalg.lstsq(standard.T, own.T)[0]
    origin = own.mean(axis=1) - summed.mean(axis=1) / np.where(sizes > 0, sizes, 1.0) @ slopes
    root: Floats = origin @ fit._whole_root[[label.part == "scale" for label in fit._labels]][kept]
    return root


def _type_3(fit: Fit, name: str, kept: Bools) -> list[Floats]:
    """For each term, the hypothesis that the sum-coded other terms give the same predictions."""
    design = fit.fitted_design("A type 3 test")
    part: Part = getattr(design.blueprint, name)
    summed = _standardised(_summed_columns(fit, name))[0]
    own = getattr(design.matrices, name)[kept]
    beside = own[:0]
    if name == "location":
        items = fit.fitted_rows("A type 3 test").set_indicators()[1:]
        shifted = items if fit.form.model.thresholds.shift.any() else items[:0]
        beside = np.vstack([design.matrices.nominal, shifted])
    fitted, sizes = _standardised(np.vstack([own, beside]))
    recoding = np.linalg.lstsq(fitted.T, summed.T)[0][: len(own)]
    others = (np.delete(recoding, span, axis=1) for span in part.spans)
    return [linalg.null_space(other.T, rcond=1e-9).T * sizes[: len(own)] for other in others]


def _coefficients(fit: Fit, name: str) -> tuple[Floats, Floats, Floats]:
    """A part's parameters, their root, and the directions that dropped columns leave open.

    One that another term absorbs keeps its value, since some contrasts of such values do exist.
    """
    place, root = fit.form.model.blocks[name], fit._held.root_of(fit._block_joint(name))
    values, marks = fit.parameters[place], fit.estimability[place]
    lost = dropped(fit.parameters, fit.estimability)
    if not lost.any() or not fit.uncertainty.flat.size:
        return values + marks, root, np.zeros((len(values), 0))
    flat = fit.uncertainty.flat
    aliasing, moved = flat[lost].any(axis=0), moves(flat[place], np.linalg.norm(root, axis=1))
    usable = np.isnan(marks) & moved[:, aliasing].any(axis=1) & ~moved[:, ~aliasing].any(axis=1)
    return values + np.where(usable, 0.0, marks), root, (flat[place] * moved)[:, aliasing]


def _testable(chosen: Bools, kept: Bools, open_: Floats, errors: Floats) -> Floats:
    """The hypothesis that the `chosen` parameters are 0, less what other terms can stand in for."""
    unit, own = np.eye(len(kept))[chosen & kept], chosen & kept
    outside = open_[own][:, ~open_[chosen & ~kept].any(axis=0)]
    if not outside.any():
        return unit[:, kept]
    sizes = np.where(errors[own] > 0, errors[own], 1.0)
    outside = outside[:, outside.any(axis=0)] / sizes[:, None]
    left = linalg.null_space((outside / np.linalg.norm(outside, axis=0)).T, rcond=1e-7)
    hypothesis: Floats = (left.T / sizes) @ unit[:, kept]
    return hypothesis


def _part_tests(fit: Fit, name: str, kind: int) -> list[tuple[str, float, int, float, float]]:
    part: Part = getattr(fit.form.blueprint, name)
    each = fit.form.model.thresholds.size if name == "nominal" else 1
    kept = (~aliased(fit, name)).repeat(each)
    values, root, open_ = _coefficients(fit, name)
    values, root, errors = values[kept], root[kept], np.linalg.norm(root, axis=1)
    if kind == 3 and name != "scale":
        root = root - np.outer(np.where(np.isfinite(values), values, 0.0), _unit_root(fit))

    effects = fit.form.model.monotonic if name == "location" else ()
    steps = [np.isin(np.arange(len(kept)), effect.columns)[kept] for effect in effects]
    free = fit.uncertainty.released(fit.parameters) - fit.parameters
    free = values + free[fit.form.model.blocks[name]][kept]  # Only these are normal.

    def evaluate(hypothesis: Floats, values: Floats) -> tuple[Floats, Floats]:
        sizes = np.abs(hypothesis).max(axis=0, initial=0.0)
        # Rounding must not bring in an estimate that is infinite.
        used = sizes > np.where(np.isfinite(values), 0.0, 1e-9 * sizes.max(initial=0.0))
        finite = np.where(np.isfinite(values), values, np.nan)
        return hypothesis[:, used] @ finite[used], hypothesis[:, used] @ root[used]

    owner = np.repeat(np.arange(len(part.terms)), [each * (s.stop - s.start) for s in part.spans])
    interacting = any(len(coding) > 1 for coding in part.codings)
    recoded = _type_3(fit, name, kept[::each]) if kind == 3 and interacting else None
    tests = []
    for j, term in enumerate(part.terms):
        # Type 2 asks what a term adds to the test of the terms that contain it.
        higher = [k for k, other in enumerate(part.terms) if kind == 2 and other.contains(term)]
        given, whole = (
            _testable(np.isin(owner, terms), kept, open_, errors)
            for terms in (higher, [j, *higher])
        )
        own_steps = [np.flatnonzero(own) for own in steps if own[owner[kept] == j].any()]
        plain = not any(other.contains(term) for other in part.terms) or kind == 2
        if own_steps and plain and len(whole) - len(given) == sum(map(len, own_steps)):
            whole = np.vstack([given, np.eye(len(values))[np.concatenate(own_steps)]])
            tested = _adjusted(*evaluate(whole, free), len(given), len(whole) - len(given))
            found = Steps.under(fit.uncertainty, *tested, list(map(len, own_steps)))
            tests.append((term_name(name, term), *found.test))
            continue
        if recoded is not None:
            whole = np.kron(recoded[j], np.eye(each)).astype(float)
        df = len(whole) - len(given)
        both = (values,) if fit.uncertainty.release is None else (values, free)
        each_way = (
            _adjusted(*evaluate(np.vstack([given, whole]), v), len(given), df) for v in both
        )
        tests.append((term_name(name, term), *min(fit.uncertainty.wald_test(*t) for t in each_way)))
    return tests


def aliased(fit: Fit, name: str) -> Bools:
    """Which of a part's columns were dropped as combinations of others."""
    place, part = fit.form.model.blocks[name], getattr(fit.form.blueprint, name)
    lost = dropped(fit.parameters, fit.estimability)[place]
    found: Bools = np.all(lost.reshape(part.width, -1), axis=1)
    return found


def wald_table(fit: Fit, kind: object) -> Table:
    if kind not in (2, 3):
        raise OrdfitError(f"type must be 2 or 3, not {kind!r}.")
    if not fit.uncertainty.has_tests:
        raise OrdfitError(
            "Wald tests need a fit with standard errors, as of.fit gives. "
            "Compare Bayesian fits with of.loo_compare."
        )
    present = [name for name in PARTS if getattr(fit.form.blueprint, name).width]
    tests = [test for name in present for test in _part_tests(fit, name, 2 if kind == 2 else 3)]
    statistic, df, df_error, p_value = np.reshape([test[1:] for test in tests], (-1, 4)).T
    figures = {"statistic": statistic, "df": df.astype(int), "p_value": p_value}
    figures |= {"df_error": df_error} if np.isfinite(df_error).any() else {}
    frame = pd.DataFrame({"term": [test[0] for test in tests], **figures})
    notes = [
        "Each term is tested after all others but those that contain it."
        if kind == 2
        else "Each term is tested after all others, under sum contrasts and with numbers at 0."
    ]
    notes += fit.uncertainty.test_notes()
    if effects := len(fit.form.model.monotonic):
        inside = " One that another term contains is tested here as a factor."
        many = f" A term with more than {MOST_EFFECTS} monotonic effects is tested as a factor."
        notes.append(MIXTURE_NOTE + inside * (kind == 3) + many * (effects > MOST_EFFECTS))
    if (df == 0).any():
        notes.append("A term with 0 df has no test, because the other terms absorb it.")
    if np.isnan(statistic[df > 0]).any():
        few = ", or more coefficients than the clusters can test" * fit.sample.robust
        notes.append(f"A blank test involves an estimate that is infinite or not determined{few}.")
    if (np.isnan(df_error) & ~np.isnan(statistic)).any():
        notes.append("A term with no p-value has no degrees of freedom left: too few clusters.")
    return Table(frame, f"Wald tests, type {kind}", tuple(notes))
