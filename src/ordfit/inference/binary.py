"""One binary model for each cut, side by side."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from ordfit.core.estimation.estimate import Estimate
from ordfit.core.estimation.sandwich import Units
from ordfit.core.likelihood.rows import Rows
from ordfit.errors import listing, refusal, refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.inference.arguments import check_discrete
from ordfit.inference.imputed import each_fit
from ordfit.inference.pooling import pool_estimates
from ordfit.inference.refits import Setup, renumbered, units_of
from ordfit.record.absorption import estimability_of
from ordfit.record.form import Form
from ordfit.record.naming import with_vocabulary
from ordfit.render.tables import Table, format_number
from ordfit.runtime.progress import progress
from ordfit.uncertainty import from_covariance


class Split(NamedTuple):
    """The binary model at one cut."""

    form: Form
    rows: Rows
    found: Estimate


def binary_fits(fit: Fit, setup: Setup, units: Units | None) -> tuple[list[Split], list[str]]:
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

    def for_reading(self) -> Table:
        def cell(estimate: float, error: float) -> str:
            shown = format_number(estimate, self.digits)
            return f"{shown} ({format_number(error, self.digits)})" if error > 0 else shown

        frame = self.frame
        cells = frame.assign(cell=list(map(cell, frame["estimate"], frame["std_error"])))
        wide = cells.pivot_table("cell", ["part", "term"], "cut", "first", sort=False)
        cuts = tuple(frame["cut"].unique())
        wide = wide[list(cuts)].reset_index()
        return Table(frame, self.title, self.notes, figures=cuts, sections="part", shown=wide)


@with_vocabulary
def dichotomized(fit: Fit, *, level: float = 0.95, **unknown: object) -> Dichotomized:
    """Fit the same terms to the binary answer at each cut, to see where their effects differ.

    `to_pandas()` has the columns of `tidy()` and `cut`, which is "all" for the ordinal fit.
    """
    refuse_unknown(dichotomized, unknown)
    check_fit("dichotomized", fit)
    check_discrete(fit, "dichotomized")
    if not fit.form.same_categories:
        raise refusal(
            "The levels of {name!r} differ in their categories, so no cut is common to all. Test "
            "whether an effect differs between the cuts with {of.nominal_test(fit)}.",
            name=fit.form.blueprint.thresholds_by,
        )
    whole, fits = fit.tidy(level=level), each_fit(fit)
    tables = {"all": whole[~whole["part"].isin(["threshold", "nominal"])]}
    by_cut, failed, irregular = dict[str, list[Fit]](), list[str](), []
    for own in fits:
        rows = own.fitted_rows("dichotomized()")
        splits, lost = binary_fits(own, Setup.of(own, rows).adjusted_as(own), units_of(own, rows))
        failed += [cut for cut in lost if cut not in failed]
        for form, _, found in splits:
            binary = Fit(
                form=form,
                parameters=found.parameters,
                estimability=estimability_of(form, found),
                uncertainty=from_covariance(found.covariance),
            )
            by_cut.setdefault(form.cuts_between(form.seen)[0], []).append(binary)
    for cut, each in by_cut.items():
        if len(each) < len(fits):
            failed += [cut] * (cut not in failed)
            continue
        table = (each[0] if len(each) == 1 else pool_estimates(each)).tidy(level=level)
        table.loc[table["part"] == "threshold", "term"] = list(fit.form.items) or "threshold"
        ending = f": {cut}" if fit.form.sets else f" @ {cut}"
        tables[cut] = table.assign(term=table["term"].str.removesuffix(ending))
        if any(np.isinf(binary.estimability).any() for binary in each):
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
