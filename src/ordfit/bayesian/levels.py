"""Keeps the levels that nobody chose from swaying a posterior.

A prior on a threshold that only an empty level has acts like an answer at that level, from a row
with average predictors. Many such answers shrink the slopes toward zero.
"""

import math
from dataclasses import replace

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.record.form import Form


def _few(counts: Floats) -> float:
    """√n / 4 invented answers move a slope by a share of its SD that does not grow with n."""
    return max(2, math.sqrt(counts.sum()) / 4)


def without_empty_levels(form: Form, counts: Floats) -> Form:
    """Give probability 0 to the empty levels with thresholds of their own, unless they are few."""
    needed = counts > 0
    if form.threshold == "equidistant" or form.sets:
        return form
    if form.threshold != "flexible":
        needed |= needed[::-1]
        if not form.model.family.coupled:  # Only at the ends can mirrored cuts empty both levels.
            needed[needed.argmax() : len(needed) - needed.argmax()] = True
    if (~needed).sum() <= _few(counts):
        return form
    return replace(form, seen=np.flatnonzero(needed).astype(np.int32))


def threshold_prior_factor(model: Model, rows: Rows) -> float:
    """The factor on the width of the thresholds' default prior.

    Symmetric sequential thresholds keep their empty levels, whose cuts must be free to lie far out.
    """
    counts = np.concatenate(model.category_counts(rows))
    kept = not model.family.coupled and model.thresholds.structure.startswith("symmetric")
    return 10.0 if kept and (counts == 0).sum() > _few(counts) else 1.0


def anchors(model: Model, rows: Rows) -> dict[int, int]:
    """The structured thresholds whose default prior lies on a cut instead, each with that cut.

    A parameter that is measured far out among empty levels is large, and a prior near zero would
    shrink it, with the whole latent scale. Its cut among the answers stands in for it.
    """
    thresholds, among = model.thresholds, range(rows.y.min(), rows.y.max())
    if thresholds.sets:  # Each set ends where its answers do.
        return {}
    if thresholds.structure == "equidistant":
        return {0: among.start} if among.start else {}
    found = {}
    for j, name in enumerate(thresholds.names if thresholds.structure == "symmetric" else ()):
        inside = [cut for cut in np.flatnonzero(thresholds.basis[j]).tolist() if cut in among]
        if name.startswith("spacing") and len(inside) == 1:
            found[j] = inside[0]
    return found
