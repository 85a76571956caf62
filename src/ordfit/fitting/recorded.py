"""The options that a model was fitted with, as far as a saved model tells them."""

from typing import Any

import numpy as np
import pandas as pd

from ordfit.formulas.blueprint import Blueprint
from ordfit.formulas.contrasts import SCHEMES
from ordfit.record.base import FitRecord

UNSAVED: Any = object()
"""Stands for an option that the model had, and whose value is not saved."""


def _contrasts(blueprint: Blueprint) -> dict[str, object]:
    """The choice for each factor that is not coded by default."""
    choices: dict[str, object] = {}
    for own in (own for part in blueprint.parts for own in part.components):
        if (contrast := own.contrast) is None or own.monotonic:
            continue
        if contrast.weights:
            choices[own.text] = pd.DataFrame(own.coding.T, list(own.levels), list(contrast.names))
        elif contrast.scheme not in SCHEMES[:3]:
            choices[own.text] = contrast.scheme
        elif contrast.scheme != "treatment" or contrast.reference:
            choices[own.text] = (contrast.scheme, own.levels[contrast.reference or 0])
    return choices


def _order(blueprint: Blueprint) -> dict[str, Any]:
    levels = blueprint.response.levels.tolist()
    if not blueprint.response.declared:
        return {"reverse": levels[0] > levels[-1]}
    return {"reverse": UNSAVED} if blueprint.parsed.conversion else {"levels": levels}


def _unsaved(**had: object) -> dict[str, Any]:
    """The options that the model `had`, each marked as `UNSAVED`."""
    return {name: UNSAVED for name, used in had.items() if used}


def model_options(fit: FitRecord) -> dict[str, Any]:
    """Those that `of.fit` and `of.bayes` share, but for the formulas."""
    form, sample = fit.form, fit.sample
    counted = not np.isclose(sample.counts.sum(), sample.rows)
    unweighted_drop = sample.dropped.zero_weight and not sample.sampling_weights
    return {
        "family": form.family,
        "link": form.link,
        "threshold": form.threshold,
        "thresholds_by": form.blueprint.thresholds_by,
        "contrasts": _contrasts(form.blueprint) or None,
        **_order(form.blueprint),
        **_unsaved(weights=counted or unweighted_drop, subset=sample.dropped.outside),
    }


def survey_options(fit: FitRecord) -> dict[str, Any]:
    """Those of `of.fit` that describe how the sample was drawn."""
    sample = fit.sample
    options = _unsaved(
        sampling_weights=sample.sampling_weights,
        cluster=sample.clusters,
        strata=sample.strata,
        fpc=sample.finite_population,
        replicate_weights=sample.replicates,
        replicates=sample.replicates,
        group_weights=sample.weight_scaling,
    )
    robust = sample.robust and options.keys() <= {"cluster"}
    return options | {"robust": robust, "weight_scaling": sample.weight_scaling or "size"}
