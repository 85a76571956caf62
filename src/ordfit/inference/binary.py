"""One binary model for each cut: side by side, and in Brant's test that their slopes agree."""

from dataclasses import dataclass, replace
from itertools import accumulate, combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg, special

from ordfit.arrays import Floats
from ordfit.core.estimation.estimate import Estimate
from ordfit.core.estimation.sandwich import Units, sandwich
from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.terms import row_terms
from ordfit.errors import OrdfitError, listing, refusal, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.fitting.maximum import LikelihoodFit
from ordfit.inference.arguments import check_discrete
from ordfit.inference.refits import Setup, chosen_categories, renumbered, units_of
from ordfit.inference.styles import with_styles
from ordfit.inference.wald import aliased
from ordfit.record.absorption import estimability_of
from ordfit.record.form import Form
from ordfit.render.tables import Table, format_number
from ordfit.render.tables.blocks import Block
from ordfit.runtime.progress import progress
from ordfit.uncertainty import from_covariance
from ordfit.uncertainty.base import wald_statistic


class Split(NamedTuple):
    """The binary model at one cut."""

    form: Form
    rows: Rows
    found: Estimate


def _splits(fit: Fit, setup: Setup, units: Units | None) -> tuple[list[Split], list[str]]:
    """A binary fit between each two chosen neighbours, and the cuts at which that failed."""
    form, y, splits, failed = fit.form, setup.rows.y, [], list[str]()
    cuts = list(pairwise(np.unique(y)))
    with progress("Refitting", len(cuts), "cut") as tick:
        for low, high in cuts:
            floor, ceiling = form.model.family.compared(low, high, y.max())
            which = np.flatnonzero((y >= floor) & (y <= ceiling))
            rows = renumbered(replace(setup.rows, y=(y > low).astype(np.int32)).take(which))
            pair = form.seen[[low, high]]
            sets = (pair,) * len(form.sets)
            binary = Form(form.blueprint, "cumulative", form.link, "flexible", pair, sets)
            own = units and units._replace(of_row=units.of_row[which])
            refit = setup._replace(model=binary.model, rows=rows).ordered(setup.model.monotonic)
            if (found := refit.fit(units=own, warm=False)) is None:
                failed += binary.cuts_between(pair)
            else:
                splits.append(Split(binary, rows, found))
            tick()
    return splits, failed


@dataclass(frozen=True, eq=False, repr=False)
class Dichotomized(Table):
    """One row for each cut and parameter, shown with the cuts side by side."""

    def _blocks(self, elide: bool = False) -> list[Block]:
        def cell(estimate: float, error: float) -> str:
            shown = format_number(estimate, self.digits)
            return f"{shown} ({format_number(error, self.digits)})" if error > 0 else shown

        frame = self.frame
        cells = frame.assign(cell=list(map(cell, frame["estimate"], frame["std_error"])))
        wide = cells.pivot_table("cell", ["part", "term"], "cut", "first", sort=False)
        cuts = tuple(frame["cut"].unique())
        wide = wide[list(cuts)].reset_index()
        return Table(wide, self.title, self.notes, figures=cuts, sections="part")._blocks(elide)


def dichotomized(fit: Fit, *, level: float = 0.95, **unknown: object) -> Dichotomized:
    """Fit the same terms to the binary answer at each cut, to see where their effects differ.

    `to_pandas()` has the columns of `tidy()` and `cut`, which is "all" for the ordinal fit.
    """
    refuse_unknown("dichotomized", unknown, ["level"])
    check_fit("dichotomized", fit)
    check_discrete(fit, "dichotomized")
    if not fit.form.same_categories:
        raise refusal(
            "The levels of {name!r} differ in their categories, so no cut is common to all. Test "
            "whether an effect differs between the cuts with {of.nominal_test(fit)}.",
            name=fit.form.blueprint.thresholds_by,
        )
    rows, whole = fit.fitted_rows("dichotomized()"), fit.tidy(level=level)
    tables = {"all": whole[~whole["part"].isin(["threshold", "nominal"])]}
    irregular, (splits, failed) = (
        [],
        _splits(fit, Setup.of(fit, rows).adjusted_as(fit), units_of(fit, rows)),
    )
    for form, _, found in splits:
        binary = Fit(
            form=form,
            parameters=found.parameters,
            estimability=estimability_of(form, found),
            uncertainty=from_covariance(found.covariance),
        )
        (cut,), table = form.cuts_between(form.seen), binary.tidy(level=level)
        table.loc[table["part"] == "threshold", "term"] = list(form.items) or "threshold"
        ending = f": {cut}" if form.sets else f" @ {cut}"
        tables[cut] = table.assign(term=table["term"].str.removesuffix(ending))
        if np.isinf(found.estimability).any():
            irregular.append(cut)
    frame = pd.concat(tables, names=["cut"]).reset_index("cut").reset_index(drop=True)
    notes = [
        f"Estimates (standard errors). Each binary model contrasts {fit.form.model.family.split}; "
        "'all' is the ordinal fit, which takes each location effect to be the same at every cut."
    ]
    if irregular:
        notes.append(f"There is separation at {listing(irregular)}.")
    if failed:
        notes.append(f"Left out for want of a verified maximum: {listing(failed)}.")
    return Dichotomized(frame, "Binary models at each cut", tuple(notes))


def _answer_terms(split: Split, answer: int) -> tuple[Floats, Floats]:
    """Each row's probability of `answer`, and the derivative of its log in the cut."""
    model, parameters, count = split.form.model, split.found.parameters, len(split.rows)
    rows = replace(split.rows, y=np.full(count, answer, dtype=np.int32))
    terms = row_terms(model, rows.y, np.ones(count), cuts_at(model, rows, parameters), planes=1)
    return np.exp(terms.log_p), terms.derivatives[0].sum(axis=0)


def _joint_root(splits: list[Split], units: Units | None) -> Floats:
    """A root of the covariance of all the binary fits' parameters together.

    The scores at cuts j ≤ k are linear in indicators whose covariance is F_j (1 − F_k). A robust
    fit takes the scores' own covariance instead.
    """
    rows = splits[0].rows
    columns = np.vstack([np.ones(len(rows)), -rows.location])
    roots = [split.found.covariance.root for split in splits if split.found.covariance]
    places = [slice(*ends) for ends in pairwise(accumulate((r.shape[1] for r in roots), initial=0))]
    lower, upper, scores = [], [], []
    for split, root in zip(splits, roots, strict=True):
        (below, rise), (above, fall) = _answer_terms(split, 0), _answer_terms(split, 1)
        lower.append((rise - fall) * below)
        upper.append((rise - fall) * above * rows.weights)
        if units is not None:
            scores.append(root.T @ columns * np.where(split.rows.y, fall, rise) * rows.weights)
    if units is not None:
        return sandwich(linalg.block_diag(*roots), np.vstack(scores), units)
    middle = np.zeros((places[-1].stop,) * 2)
    for j, k in combinations_with_replacement(range(len(splits)), 2):
        products = (roots[j].T @ columns * lower[j] * upper[k]) @ columns.T @ roots[k]
        middle[places[j], places[k]] = products
    values, vectors = np.linalg.eigh(middle, UPLO="U")
    joint: Floats = linalg.block_diag(*roots) @ (vectors * np.sqrt(np.maximum(values, 0.0)))
    return joint


def _separate_slopes(fit: Fit, setup: Setup, units: Units | None) -> tuple[Floats, Floats]:
    """The slopes as (columns, cuts), and their root with the directions along a third axis."""
    splits, failed = _splits(fit, setup._replace(firth=False).ordered(()), None)
    if failed:
        raise refusal(
            "The binary model at {cut} did not converge, so there is no test. Test one term at a "
            "time with {of.nominal_test(fit)}.",
            cut=listing(failed),
        )
    slopes = np.array([split.found.parameters + split.found.estimability for split in splits])
    root = _joint_root(splits, units).reshape(*slopes.shape, -1)
    return slopes.T[1:], root.swapaxes(0, 1)[1:]


def _joint_slopes(setup: Setup, units: Units | None) -> tuple[Floats, Floats]:
    """The same, from one model in which every location column is nominal."""
    model, columns = setup.model, setup.rows.location
    freed = setup.merged(chosen_categories(model, setup.rows))._replace(firth=False)
    freed = freed.splice("location", slice(0, model.location)).splice(
        "nominal", slice(0, 0), columns
    )
    found, cuts = freed.fit(units=units, warm=False), freed.model.thresholds.size
    if found is None or found.covariance is None:
        raise refusal(
            "The model with every effect free at every cut did not converge. Test one term at a "
            "time with {of.nominal_test(fit)}."
        )
    place, shape = slice(cuts, cuts * (1 + model.location)), (model.location, cuts)
    slopes = (found.parameters + found.estimability)[place].reshape(shape)
    return slopes, found.covariance.root[place].reshape(*shape, -1)


def _p_values(statistic: Floats, df: NDArray[np.int64], units: Units | None) -> Floats:
    """A covariance from few clusters is itself uncertain, which Hotelling's F allows for."""
    if units is None:
        return special.chdtrc(df.astype(float), statistic)
    design, left = units.df, units.df - df + 1
    return np.asarray(special.fdtrc(df.astype(float), left, statistic * left / (design * df)))


def brant(fit: Fit, **unknown: object) -> Table:
    """Brant's Wald test that each location column has the same slope at every cut.

    Its first row, `all`, tests every column together.
    """
    refuse_unknown("brant", unknown, ["fit"])
    check_fit("brant", fit)
    check_discrete(fit, "brant")
    model, rows = fit.form.model, fit.fitted_rows("brant()")
    if not model.location or len(np.unique(rows.y)) < 3:
        raise OrdfitError("brant() needs a location term and at least three chosen categories.")
    setup, units, styles = Setup.of(fit, rows), units_of(fit, rows), list[str]()
    if isinstance(fit, LikelihoodFit) and fit.has_ratio_tests:
        styled, styles = with_styles(fit)
        setup = Setup.of(styled, styled.fitted_rows("brant()"))
    richer = model.random or model.nominal or rows.scaled or model.link.shaped
    if model.family.latent and not (richer or fit.form.sets):
        (slopes, root), source = _separate_slopes(fit, setup, units), "a binary model at each cut"
    else:
        (slopes, root), source = _joint_slopes(setup, units), "the model that frees all of them"
    finite, columns = np.isfinite(slopes), np.flatnonzero(~aliased(fit, "location"))
    steps = [(np.diff(slopes[j, finite[j]]), np.diff(root[j, finite[j]], axis=0)) for j in columns]
    steps.insert(0, (np.concatenate([s for s, _ in steps]), np.vstack([r for _, r in steps])))
    statistic = np.array([wald_statistic(*step) for step in steps])
    df = np.array([len(differences) for differences, _ in steps])
    statistic[1:][np.isnan(fit.estimability[model.blocks["location"]][columns])] = np.nan
    names = ["all", *(fit.form.blueprint.location.columns[j] for j in columns)]
    p = _p_values(statistic, df, units)
    frame = pd.DataFrame({"term": names, "statistic": statistic, "df": df, "p_value": p})
    notes = [f"A small p-value means that slopes differ between the cuts. They are from {source}."]
    if units is not None:
        notes.append("The covariance is robust, and p-values are from F on the design's df.")
    if not finite[columns].all():
        notes.append("Slopes that separation leaves without a finite estimate are left out.")
    if np.isnan(statistic).any():
        notes.append(
            "A test is blank where a slope has no estimate, cuts are tied, or slopes or clusters "
            "are too few."
        )
    return Table(frame, "Brant's test of equal slopes", (*notes, *styles))
