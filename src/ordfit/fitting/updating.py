"""A fit made again: with changes, or on the rows that it shares with others."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from ordfit.arrays import Bools
from ordfit.data import Dropped
from ordfit.errors import OrdfitError, caution, check_options, listing
from ordfit.fitting.recorded import UNSAVED
from ordfit.formulas import Formula
from ordfit.formulas.changes import changed_formula
from ordfit.formulas.origin import Call, Origin, option_names
from ordfit.messages import Message
from ordfit.record.base import FitRecord


def origin_of(fit: FitRecord, purpose: str) -> tuple[Origin, Call]:
    design = fit.design
    if design is None or design.origin is None or design.call is None:
        raise OrdfitError(
            f"{purpose} needs the data and options that of.fit or of.bayes was given, which a "
            "loaded or specified model does not hold, nor a pickled one that left rows out. "
            "Fit it again with update(data=...)."
        )
    return design.origin, design.call


def _on_same_rows(fit: FitRecord, formula: str, options: dict[str, Any]) -> FitRecord:
    """Without the rows that were incomplete for `fit`, which count as incomplete here too."""
    (origin, call), old = origin_of(fit, "update()"), fit.sample.dropped
    new: FitRecord = call.function(formula, origin.data, **options | {"subset": origin.complete})
    design, own = new.fitted_design("update()"), new.sample.dropped
    by_column = dict(Counter(old.by_column) + Counter(own.by_column))
    dropped = Dropped(old.missing + own.missing, by_column, own.zero_weight, old.outside)
    options = origin_of(new, "update()")[1].options | {"subset": options["subset"]}
    design = replace(design, dropped=dropped, call=call._replace(options=options))
    return replace(new, design=design, sample=replace(new.sample, dropped=dropped))


def update(fit: FitRecord, call: Call, formula: str | None, changes: dict[str, Any]) -> Any:
    """See `Fit.update`. `call` is the one that made `fit`."""
    blueprint = fit.form.blueprint
    check_options("update", changes, ["data", *option_names(call.function)])
    if not isinstance(formula, str | None):
        raise OrdfitError(
            f"update() takes a formula like '. ~ . + x' first, not a {type(formula).__name__}. "
            "Pass other rows as data=."
        )
    others, options = blueprint.other_formulas, call.options | changes
    main = fit.formula if formula is None else changed_formula(blueprint.parsed, formula)
    for name in ("scale", "nominal"):
        if name not in changes:
            options[name] = str(others[name]) if name in others else None
        elif isinstance(changes[name], str):
            options[name] = changed_formula(others.get(name, Formula()), changes[name])
    data = options.pop("data") if "data" in changes else origin_of(fit, "update()")[0].data
    if lost := [f"{name}=" for name, value in options.items() if value is UNSAVED]:
        raise OrdfitError(
            f"This model may have been fitted with {listing(lost)}, which a saved model does not "
            "hold. Give each to update() as it was, or its default to do without it."
        )
    same_rows = not changes.keys() & {"data", "subset"}
    if same_rows and fit.sample.dropped.missing:
        new = _on_same_rows(fit, main, options)
    else:
        new = call.function(main, data, **options)
    if same_rows and new.sample.rows < fit.sample.rows:
        caution(
            Message(
                "The new model can use only {count:,} of the {total:,} rows of the old one. To "
                "compare the two, call {of.common_rows} on them.",
                code="fewer_rows",
                count=new.sample.rows,
                total=fit.sample.rows,
            )
        )
    return new


def _usable(fit: FitRecord, origin: Origin) -> Bools:
    """The rows that a fit uses; with repeated labels, also those of weight 0."""
    index = origin.data.index
    used = fit.fitted_design("common_rows()").frame.index
    return np.asarray(index.isin(used)) & origin.complete


def shared_rows(fits: list[FitRecord]) -> list[Bools | None]:
    """For each fit, which rows of its data all the fits use. None if it uses no others."""
    origins = [origin_of(fit, "common_rows()")[0] for fit in fits]
    indexes = [origin.data.index for origin in origins]
    used = list(map(_usable, fits, origins))
    if all(index.equals(indexes[0]) for index in indexes):
        masks = [np.all(used, axis=0)] * len(fits)
    elif all(index.is_unique for index in indexes):
        labels = [index[own] for index, own in zip(indexes, used, strict=True)]
        masks = [np.all([index.isin(own) for own in labels], axis=0) for index in indexes]
    else:
        raise OrdfitError(_UNMATCHED)
    names = {fit.form.blueprint.response.name for fit in fits}
    names.intersection_update(*(origin.data.columns for origin in origins))
    answers = [
        origin.data.loc[mask, list(names)].astype(object)
        for origin, mask in zip(origins, masks, strict=True)
    ]
    if not masks[0].any() or not all(own.equals(answers[0]) for own in answers):
        raise OrdfitError(_UNMATCHED)
    return [None if (own == mask).all() else mask for own, mask in zip(used, masks, strict=True)]


_UNMATCHED = (
    "These fits have no rows in common that their data's index can match. Fit them all to one "
    "frame, and choose rows with subset=."
)
