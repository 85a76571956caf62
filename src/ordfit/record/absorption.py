"""Coefficients whose value would depend on which of another term's columns was dropped.

A term that is dropped whole, as `total` is after its parts, leaves an ordinary smaller model. A
term that loses only some columns, as `person` does after `arm`, loses those that come last in the
order of its levels. What these overlap with then has no estimate.
"""

import numpy as np

from ordfit.arrays import Bools, Floats, Ints
from ordfit.core.estimation.estimate import Estimate
from ordfit.record.form import Form


def dropped(parameters: Floats, estimability: Floats) -> Bools:
    """The parameters of columns that were dropped as combinations of others."""
    found: Bools = np.isnan(estimability) & (parameters == 0)
    return found


def moves(directions: Floats, errors: Floats) -> Bools:
    """(parameters, directions): whether each flat direction moves each parameter."""
    return np.abs(directions) > 1e-3 * errors[:, None]


def _owners(form: Form) -> Ints:
    """For each parameter, a number for its fixed term, or −1."""
    model, count = form.model, 0
    owners = np.full(model.size, -1, dtype=np.int32)
    for name, each in (("nominal", model.thresholds.size), ("location", 1), ("scale", 1)):
        own = owners[model.blocks[name]]
        for span in getattr(form.blueprint, name).spans:
            own[each * span.start : each * span.stop] = count
            count += 1
    return owners


def absorbed(form: Form, fitted: Estimate) -> Bools:
    """The kept coefficients that a partly dropped term leaves without an estimate."""
    parameters, estimability, known = fitted.parameters, fitted.estimability, fitted.covariance
    found, lost = np.zeros(len(estimability), dtype=bool), dropped(parameters, estimability)
    if not lost.any() or known is None:
        return found
    owners = _owners(form)
    kept = ~lost & (owners >= 0)
    moved = moves(known.flat, np.linalg.norm(known.root, axis=1)) & kept[:, None]
    for j in np.flatnonzero(lost & np.isin(owners, owners[kept])):
        overlap = moved[:, known.flat[j] != 0].any(axis=1)
        if (owners[overlap] != owners[j]).any():  # Else the dropped column is just a reference.
            found |= overlap
    found &= estimability == 0
    return found


def estimability_of(form: Form, fitted: Estimate) -> Floats:
    """Each parameter's estimability, with those that are absorbed as undetermined."""
    return np.where(absorbed(form, fitted), np.nan, fitted.estimability)
