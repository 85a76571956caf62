"""The latent variable's distribution, averaged over the same rows and settings as in the verbs."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.likelihood.rows import row_blocks
from ordfit.core.prediction.group_effects import locate_groups
from ordfit.core.prediction.probabilities import Positions
from ordfit.effects.request import Options, Request
from ordfit.fitting.fit import Fit
from ordfit.prediction.rowwise import own_effects

_ROWS = 1 << 16
_CELL = 0.05
"""Components closer than this, in units of their own scale, are taken as one."""
_NORMAL = np.linspace(-5, 5, 81)


class Mixture(NamedTuple):
    """y* is centre + scale × error with these shares, on the scale of `fit.thresholds`."""

    centres: Floats
    scales: Floats
    shares: Floats

    @property
    def mean(self) -> float:
        """The average linear predictor."""
        return float(self.shares @ self.centres)

    def average(self, x: Floats, errors: Floats, curve: Floats, density: bool = False) -> Floats:
        """At `x`, the distribution function or density of which the error's is `curve`."""
        total = np.zeros(x.shape)
        for centre, scale, share in zip(*self, strict=True):
            total += np.interp((x - centre) / scale, errors, curve) * share / scale**density
        return total


def _merged(parts: Floats) -> Floats:
    """Columns of (centre, SD of the random effects, log scale, share), with close ones as one."""
    parts = parts[:, parts[3] > 0]
    unit = np.exp(np.round(parts[2] / _CELL) * _CELL)
    cells = np.round(np.array([parts[0] / unit, parts[1] / unit, parts[2]]) / _CELL)
    sums = pd.DataFrame(np.vstack([parts[:3] * parts[3], parts[3]]).T).groupby(list(cells)).sum()
    merged: Floats = sums.to_numpy(copy=True).T
    merged[:3] /= merged[3]
    return merged


def _components(at: Positions, shares: Floats) -> Floats:
    """Each row's columns for `_merged`. A random scale gives it one for each of several values."""
    sd, log_scale = (np.zeros(len(shares)) if x is None else x[0] for x in (at.sd, at.log_scale))
    if at.lean is None or at.scale_sd is None:
        return np.array([at.eta[0], sd, log_scale, shares])
    return np.hstack(
        [
            _merged(np.array([at.eta[0] + at.lean[0] * t, sd, log_scale + at.scale_sd[0] * t, own]))
            for t, own in zip(_NORMAL[::2], np.outer(_density(_NORMAL[::2]), shares), strict=True)
        ]
    )


def _density(nodes: Floats) -> Floats:
    return np.asarray(special.softmax(-(nodes**2) / 2))


def latent_mixture(fit: Fit, newdata: object, options: Options) -> Mixture:
    """The distribution whose shares `avg_predictions(fit, newdata, **options)` gives."""
    requests = Request("avg_predictions", fit, newdata, options).by_imputation()
    centres, scales, shares = np.hstack([_mixture(request) for request in requests])
    return Mixture(centres, scales, shares / len(requests))


def _mixture(request: Request) -> Mixture:
    fit, model = request.fit, request.fit.form.model
    cases, pieces = request.plan([()], [], *request.settings()).cases.merged()[0], []
    for block in row_blocks(len(cases), max(1, _ROWS // cases.combinations)):
        for some in row_blocks(cases.combinations, _ROWS):
            rows = cases.rows((), block, some)[0]
            effects = own_effects(fit) if request.random == "fitted" else ()
            at = locate_groups(model, rows, fit.parameters[None], effects, request.random != "zero")
            shares = rows.weights * cases.weights[block].repeat(some.stop - some.start)
            pieces.append(_merged(_components(at, shares)))
    parts = _merged(np.hstack(pieces))
    if parts[1].any():
        count = parts.shape[1]
        parts = parts.repeat(len(_NORMAL), axis=1)
        parts[0] += parts[1] * np.tile(_NORMAL, count)
        parts[1], parts[3] = 0.0, parts[3] * np.tile(_density(_NORMAL), count)
        parts = _merged(parts)
    return Mixture(parts[0], np.exp(parts[2]), parts[3])
