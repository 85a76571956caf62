"""Whether the parts of a loaded fit agree. Compiled loops trust shapes and codes blindly."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordfit import limits
from ordfit.core.estimation.uncertainty import Covariance, Draws
from ordfit.formulas.codecs import require
from ordfit.record import reported
from ordfit.record.base import FitRecord
from ordfit.record.form import Form, check_size
from ordfit.saving.records import kind_of


def check_shape(name: str, values: NDArray[Any], *wanted: int | None) -> None:
    """`None` allows any length."""
    sizes = zip(values.shape, wanted, strict=True)
    require(all(size in (None, found) for found, size in sizes), f"{name} has the wrong shape")


def _check_form(form: Form) -> None:
    seen, count = form.seen, len(form.blueprint.response.levels)
    inside = len(seen) > 1 and seen.min() >= 0 and seen.max() < count
    require(inside and (np.diff(seen) > 0).all(), "the categories do not fit the response")
    mirrored = form.threshold != "equidistant" and (seen + seen[::-1] == count - 1).all()
    whole = form.threshold == "flexible" or len(seen) == count or mirrored
    require(whole, "a category is left out")
    check_size(form)


def _check_by_term(name: str, form: Form, arrays: Any, *leading: int) -> None:
    """One array for each random term, or none at all."""
    terms = form.blueprint.random
    require(len(arrays) in (0, len(terms)), f"{name} do not fit the random terms")
    for values, term in zip(arrays, terms, strict=False):
        check_shape(name, values, *leading, len(term.columns), term.size)


def _check_uncertainty(form: Form, known: Covariance | Draws | None) -> None:
    model = form.model
    if isinstance(known, Covariance):
        check_shape("root", known.root, model.size, None)
        check_shape("flat", known.flat, model.size, None)
        if known.band is not None:
            check_shape("band", known.band, 2, model.thresholds.size)
    elif isinstance(known, Draws):
        check_shape("draws", known.parameters, None, model.size)
        require(len(known.parameters) > 1, "there are too few draws")
        require(np.isfinite(known.parameters).all(), "a draw is not finite")
        _check_by_term("the draws of group effects", form, known.effects, len(known.parameters))


def _check_sample(form: Form, sample: Any) -> None:
    check_shape("counts", sample.counts, len(form.blueprint.response.levels))
    total = sample.counts.sum()
    require(sample.counts.min() >= 0 and 0 < total < np.inf, "the counts are impossible")
    wanted = [(term.width, term.width) for term in form.model.random]
    found = [moments.shape for moments in sample.effect_moments]
    require(found == wanted, "effect_moments do not fit the random terms")


def _check_posterior(fit: Any) -> None:
    run, labels = fit.run, len(reported.labels(fit.form))
    check_shape("draws", fit.uncertainty.parameters, run.chains * run.draws, None)
    for name in ("diverging", "saturated", "energy"):
        check_shape(name, getattr(run, name), run.chains, run.draws)
    for name in ("r_hat", "ess_bulk", "ess_tail"):
        check_shape(name, getattr(run, name), labels)
    require(len(fit.priors) == labels, "the priors do not fit the parameters")
    whole = len(fit.uncertainty.effects) == len(fit.form.model.random)
    require(whole, "the draws of group effects are missing")


def _check_kind(fit: Any) -> None:
    kind, known = kind_of(fit), fit.uncertainty
    source = known.source if isinstance(known, Draws) else ""
    wanted = {"bayes": "posterior", "bootstrap": "bootstrap"}.get(kind, "")
    require(source.rpartition(" ")[2] == wanted, f"a {kind} fit has the wrong uncertainty")
    require((fit.sample is None) == (kind == "specified"), "the sample does not fit the kind")
    if kind in ("likelihood", "bootstrap"):
        require(1 <= fit.nagq <= limits.NODES, "the number of nodes is impossible")
    if kind == "bootstrap":
        check_shape("draw_limits", fit.draw_limits, *known.parameters.shape)
    elif kind == "pooled":
        most = known.root.shape[1] if known else 0
        require(2 <= fit.imputations <= most, "the imputations do not fit the covariance")
    elif kind == "bayes":
        _check_posterior(fit)


def check_fit(fit: FitRecord) -> None:
    form = fit.form
    _check_form(form)
    check_shape("parameters", fit.parameters, form.model.size)
    check_shape("limits", fit.limits, form.model.size)
    _check_uncertainty(form, fit.uncertainty)
    for arrays in zip(*fit.effects, strict=True):
        _check_by_term("the group effects", form, arrays)
    if fit.sample is not None:
        _check_sample(form, fit.sample)
    _check_kind(fit)
