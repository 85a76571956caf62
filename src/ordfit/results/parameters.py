"""A fit's parameters as a result, so that hypotheses can name them."""

import numpy as np
import pandas as pd

from ordfit.data.arguments import listed
from ordfit.errors import OrdfitError, check_choice
from ordfit.record.base import FitRecord
from ordfit.record.naming import vocabulary_of
from ordfit.results.estimates import Estimates
from ordfit.uncertainty import DIFFERENCE, tail_share

_BOUNDED = ("sd", "corr", "share")
"""Wald tests fail near these parameters' bounds, so only a posterior may name them."""


def parameters(fit: FitRecord, level: float, terms: object = None) -> Estimates:
    """Those named in `terms`, or else all that can be tested."""
    known = fit._held
    names = {
        name.unique: place
        for place, name in enumerate(fit._labels)
        if name.part not in _BOUNDED or not known.has_tests
    }
    if not (chosen := list(names) if terms is None else listed(terms)):
        raise OrdfitError("There is no coefficient to test.")
    for term in chosen:
        check_choice("coefficient", term, names)
    places = [names[str(name)] for name in chosen]
    joint = np.where(np.isfinite(fit._estimates[places]), fit._joint[:, places], np.nan)
    figures, response = (
        known.summarise(joint, DIFFERENCE, tail_share(level)),
        fit.form.blueprint.response.name,
    )
    return Estimates(
        pd.DataFrame({"term": chosen, **figures}),
        f"Coefficients: {response}",
        (known.interval_note(level),),
        keys=("term",),
        kind="parameter",
        vocabulary=vocabulary_of(fit),
        type="coefficient",
        quantity="Coefficient",
        level=level,
        response=response,
        scale=DIFFERENCE,
        uncertainty=known,
        joint=joint,
    )
