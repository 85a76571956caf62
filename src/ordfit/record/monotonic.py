"""Monotonic effects in a fit's tables: the figures that their order changes, and a note on them."""

from collections.abc import Sequence

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model
from ordfit.errors import listing
from ordfit.formulas.monotonic import monotonic_effects
from ordfit.record import reported
from ordfit.record.form import Form
from ordfit.uncertainty import Figures, Uncertainty
from ordfit.uncertainty.ordered import Steps


def effect_steps(model: Model, parameters: Floats, known: Uncertainty) -> list[Steps]:
    """Each effect's test and interval, unless the uncertainty is of a kind that has no tests."""
    effects = model.monotonic if known.has_tests else ()
    return [Steps.of(known, parameters, model.steps_of(effect)) for effect in effects]


def follow_order(
    figures: Figures,
    model: Model,
    steps: Sequence[Steps],
    estimates: Floats,
    shifts: Floats,
    tail: float,
) -> None:
    """Give each average step its own test and interval, and keep the shares' between 0 and 1.

    An effect that may be absent may have any shares. The other statistics are those that their
    p-values rest on: the nearer to zero of that with the order, and that with the `shifts`.
    """
    low, high = figures["conf_low"], figures["conf_high"]
    nearer = np.clip(0.0, estimates + np.minimum(shifts, 0), estimates + np.maximum(shifts, 0))
    figures["statistic"] = nearer / figures["std_error"]
    places = reported.monotonic_places(model)
    for effect, own, (j, shares) in zip(model.monotonic, steps, places, strict=True):
        ends = own.interval(tail, figures["df"][j])[0] / effect.span
        low[j], high[j] = np.minimum(ends[0], estimates[j]), np.maximum(ends[1], estimates[j])
        figures["statistic"][j] = np.copysign(np.sqrt(own.statistic), estimates[j])
        figures["p_value"][j] = own.test.p_value
        if low[j] <= 0 <= high[j] and len(effect.columns) > 1:
            low[shares], high[shares] = 0.0, 1.0
        low[shares], high[shares] = low[shares].clip(0, 1), high[shares].clip(0, 1)


def monotonic_notes(form: Form, known: Uncertainty) -> list[str]:
    """How to read the rows of monotonic effects, if there are any."""
    if not (effects := list(monotonic_effects(form.blueprint.location))):
        return []
    ordered = listing(dict.fromkeys(effect.piece.text for effect in effects))
    said = (
        f"A coefficient of {ordered} is the average step from one level to the next. The steps "
        "all go one way, and each has its share of the whole."
    )
    if any(effect.span > len(effect.columns) for effect in effects):
        said += " Where whole numbers are skipped, the average is per unit."
    if known.has_tests:
        said += (
            " Its test and interval allow for that order, in either direction (chi-bar-square), so "
            "they do not follow from its standard error."
        )
    if known.has_tests and known.release is not None:
        said += (
            " Tied steps can bias the other estimates, so their tests and intervals also hold for "
            "the model without the order."
        )
    return [said]
