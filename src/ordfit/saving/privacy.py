"""Takes out of a fit what would name a participant or quote a row."""

from dataclasses import replace

import numpy as np

from ordfit.core.estimation.estimate import GroupEffects
from ordfit.errors import OrdfitError
from ordfit.messages import Message, as_caution
from ordfit.record.base import FitRecord
from ordfit.uncertainty import LargeSample, Uncertainty


def shared_cautions(fit: FitRecord, group_labels: bool) -> tuple[Message, ...]:
    """The cautions without their private fields, except those that the file holds anyway."""
    blueprint = fit.form.blueprint
    held = [blueprint.response.name, *blueprint.variables]
    held += blueprint.grouping if group_labels else ()
    held = list(map(repr, held))
    keep = ["cut", *["saved_text"] * group_labels]
    return tuple(
        message.shared([*keep, "labels"] if message.fields.get("name") in held else keep)
        for message in map(as_caution, fit.cautions)
    )


def smoothed_uncertainty(fit: FitRecord) -> Uncertainty:
    """With a continuous response's covariance kept only at every tenth threshold.

    From one threshold to the next, its covariance with the slopes bends by the predictors of the
    row between them. Straight lines between the kept ones hide that, and hardly change an error.
    """
    known = fit.uncertainty
    if not isinstance(known, LargeSample) or known.band is None:
        return known
    thresholds = fit.parameters[fit.form.model.blocks["thresholds"]]
    kept = np.linspace(0, len(thresholds) - 1, len(thresholds) // 10).astype(int)
    root, flat = np.copy(known.root), np.copy(known.flat)
    for column in (*root.T, *flat.T):
        column[: len(thresholds)] = np.interp(thresholds, thresholds[kept], column[kept])
    return replace(known, root=root, flat=flat)


def without_group_labels(fit: FitRecord) -> FitRecord:
    """The fit with its groups numbered in a random order, since a sorted one would name them."""
    blueprint, rng = fit.form.blueprint, np.random.default_rng()
    numbers = {
        name: rng.permutation(len(values)).astype(np.int32)
        for term in blueprint.random
        for name, values in zip(term.grouping, term.values, strict=True)
    }
    for name in numbers:
        if name in blueprint.variables and blueprint.variables[name].levels:
            raise OrdfitError(
                f"The labels of {name!r} cannot be left out, because it is also a predictor. "
                "Replace them in the data and fit again."
            )
    labels = {
        name: np.array([f"unnamed {number + 1}" for number in range(len(own))], dtype=object)
        for name, own in numbers.items()
    }
    terms, orders = [], []
    for term in blueprint.random:
        cells = np.array(
            [numbers[n][own] for n, own in zip(term.grouping, term.cells, strict=True)]
        )
        orders.append(np.lexsort(cells[::-1]))
        values = tuple(labels[name] for name in term.grouping)
        terms.append(replace(term, values=values, cells=cells[:, orders[-1]]))
    return replace(
        fit,
        form=replace(fit.form, blueprint=replace(blueprint, random=tuple(terms))),
        uncertainty=fit.uncertainty.with_groups_in(orders),
        effects=tuple(
            GroupEffects(estimate[:, order], error[:, order])
            for (estimate, error), order in zip(fit.effects, orders, strict=False)
        ),
        effect_errors=None,
        design=None,
    )
