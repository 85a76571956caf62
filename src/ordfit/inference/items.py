"""`of.item_parameters`: a questionnaire's model in the terms of item response theory."""

from typing import Any

import numpy as np
import pandas as pd

from ordfit.errors import refuse_unknown
from ordfit.fitting.fit import Fit, check_fit
from ordfit.record.items import find_trait, held_in_words, item_rows, item_terms
from ordfit.record.naming import with_vocabulary
from ordfit.render.tables import Table
from ordfit.uncertainty import Scale, tail_share
from ordfit.uncertainty.base import ParameterFunction

_POSITIVE = Scale(0.0, np.inf, None, "log")


@with_vocabulary
def item_parameters(
    fit: Fit, *, group: str | None = None, level: float = 0.95, **unknown: object
) -> Table:
    """Each item's discrimination and difficulties, for a trait θ with mean 0 and SD 1.

    At each cut, the link of the chance of going higher is discrimination × (θ − difficulty). The
    fit needs `thresholds_by`, and has one discrimination for all items unless they are in `scale`.

    Args:
        group: the grouping factor whose intercept is the trait; by default that with most groups.
        level: of the intervals.
    """
    refuse_unknown(item_parameters, unknown)
    check_fit("item_parameters", fit)
    form, model, tail = fit.form, fit.form.model, tail_share(level)
    term, rows = find_trait(form, group, "item_parameters()"), item_rows(form)
    count, known = len(form.sets), fit.uncertainty
    owner = np.repeat(np.arange(count), model.thresholds.counts)

    def quantities(vectors: Any) -> Any:
        sd = np.sqrt((model.covariance_factors(vectors)[term][:, 0] ** 2).sum(axis=1))[:, None]
        scales = np.exp(vectors[:, model.blocks["scale"]] @ rows.scale)
        shifts = vectors[:, model.blocks["location"]] @ rows.location
        return np.hstack([sd / scales, (model.cut_table(vectors)[:, 0] - shifts[:, owner]) / sd])

    joint = known.apply(quantities, known.propagate(fit.parameters, ParameterFunction()))
    joint[:, ~np.isfinite(joint[0])] = np.nan
    sides = (joint[:, :count], _POSITIVE), (joint[:, count:], Scale())
    slopes, cuts = (known.summarise(*side, tail) for side in sides)
    terms = ["discrimination"] * count
    terms += [f"difficulty {cut}" for own in form.sets for cut in form.cuts_between(own)]
    item = np.append(np.arange(count), owner)
    columns = {"item": np.array(form.items, dtype=object)[item], "term": np.array(terms, object)}
    columns |= {name: np.append(slopes[name], cuts[name]) for name in slopes}
    order = np.argsort(item, kind="stable")
    frame = pd.DataFrame({name: column[order] for name, column in columns.items()})
    notes = [
        held_in_words(form, term),
        f"A discrimination is the slope on the {form.link} scale, and a difficulty is the trait at "
        "which that cut's linear predictor is 0.",
        *["The model gives every item the same discrimination."]
        * (not item_terms(form.blueprint, form.blueprint.scale)),
        known.interval_note(level),
    ]
    if frame["estimate"].isna().any():
        notes.append("What is blank is not determined by the data: see the fit's cautions.")
    return estimates_table(fit, frame, "Item parameters", notes, level)


def estimates_table(
    fit: Fit, frame: pd.DataFrame, title: str, notes: list[str], level: float
) -> Table:
    """A frame of figures from the fit's uncertainty, shown without the columns that say nothing."""
    tail = 100 * tail_share(level)
    headings = {"conf_low": f"{tail:g}%", "conf_high": f"{100 - tail:g}%"}
    headings["std_error"] = fit.uncertainty.headings["std_error"]
    columns = {name: column.to_numpy() for name, column in frame.items()}
    blank = [name for name, x in columns.items() if x.dtype == float and not np.isfinite(x).any()]
    hidden = tuple(str(name) for name in blank if name != "estimate")
    return Table(frame, title, tuple(notes), headings=headings, hidden=hidden)
