"""Whether the parts of a loaded fit agree. Compiled loops trust shapes and codes blindly."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordfit.formulas.codecs import require
from ordfit.record import reported
from ordfit.record.base import FitRecord
from ordfit.record.form import Form, check_size
from ordfit.saving.records import kind_of
from ordfit.uncertainty import (
    Bootstrap,
    DesignBased,
    FewClusters,
    FewGroups,
    LargeSample,
    Posterior,
    Rubin,
    Unknown,
)


def check_shape(name: str, values: NDArray[Any], *wanted: int | None) -> None:
    """`None` allows any length."""
    sizes = zip(values.shape, wanted, strict=True)
    require(all(size in (None, found) for found, size in sizes), f"{name} has the wrong shape")


def _check_form(form: Form) -> None:
    seen, count = form.seen, len(form.blueprint.response.levels)
    for own in (seen, *form.sets):
        inside = len(own) > 1 and own.min() >= 0 and own.max() < count and np.isin(own, seen).all()
        require(inside and (np.diff(own) > 0).all(), "the categories do not fit the response")
    require(len(form.sets) == len(form.items), "the thresholds do not fit the items")
    mirrored = form.threshold != "equidistant" and (seen + seen[::-1] == count - 1).all()
    whole = form.threshold == "flexible" or len(seen) == count or mirrored or form.sets
    require(whole, "a category is left out")
    check_size(form)


def _check_by_term(name: str, form: Form, arrays: Any, *leading: int) -> None:
    """One array for each random term, or none at all."""
    terms = form.blueprint.random
    require(len(arrays) in (0, len(terms)), f"{name} do not fit the random terms")
    for values, term in zip(arrays, terms, strict=False):
        check_shape(name, values, *leading, len(term.columns), term.size)


def _check_small_sample(form: Form, directions: int, freedom: Any, spreads: Any) -> None:
    entries = form.model.size - form.model.fixed
    for name, values in vars(freedom).items() if hasattr(freedom, "axes") else ():
        size = len(freedom.axes)
        shape = (size, directions) if name == "axes" else (None, size, size)[-values.ndim :]
        check_shape(name, values, *shape)
        require(np.isfinite(values).all(), f"{name} is not finite")
    if hasattr(freedom, "noise") and spreads is not None:
        check_shape("the root of the variances", spreads.root, entries, len(freedom.noise))
    require(spreads is None or entries, "the spreads do not fit the random terms")
    for name, values in vars(spreads).items() if spreads else ():
        check_shape(name, values, *(entries, None)[: values.ndim])


def _check_uncertainty(form: Form, held: dict[str, Any]) -> None:
    """Each array that the uncertainty holds, by its name in the format."""
    size, draws = form.model.size, len(held.get("parameters", ()))
    shapes: dict[str, tuple[int | None, ...]] = {
        "flat": (size if held["flat"].shape != (0, 0) or "root" in held else 0, None),
        "root": (size, None),
        "release": (size,),
        "band": (2, form.model.thresholds.size),
        "parameters": (None, size),
        "estimability": (draws, size),
    }
    for name, shape in shapes.items():
        if held.get(name) is not None:
            check_shape(name, held[name], *shape)
    require(held.get("widening", 1) > 0 and held.get("df", 1) > 0, "the stretch is impossible")
    require(draws > 1 or "parameters" not in held, "there are too few draws")
    require(np.isfinite(held.get("parameters", 0.0)).all(), "a draw is not finite")
    _check_by_term("the draws of group effects", form, held.get("effects", ()), draws)
    if "freedom" in held:
        _check_small_sample(form, held["root"].shape[1], held["freedom"], held["spreads"])


def _check_sample(fit: FitRecord) -> None:
    form, sample = fit.form, fit.sample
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


def _check_pooled(fit: Any) -> None:
    most = fit.uncertainty.root.shape[1]
    require(2 <= fit.imputations <= most, "the imputations do not fit the covariance")
    members = [own.uncertainty for own in fit.imputed]
    for within in filter(None, (fit.uncertainty.within, members)):
        for known in within:
            require(isinstance(known, LargeSample), "an imputation has no covariance")
            _check_uncertainty(fit.form, vars(known))
        columns = sum(known.root.shape[1] + 1 for known in within)
        require((len(within), columns) == (fit.imputations, most), "the imputations do not fit")
    for own in fit.imputed:
        shapes = ([b.estimate.shape for b in each.effects] for each in (own, fit))
        same = own.form.model.blocks == fit.form.model.blocks and next(shapes) == next(shapes)
        require(same, "an imputation has another model")
        check_consistent(own)


def _check_effect_errors(fit: FitRecord) -> None:
    if (errors := fit.effect_errors) is None:
        return
    size = sum(own.estimate.size for own in fit.effects)
    check_shape("shift", errors.shift, size)
    check_shape("axes", errors.axes, size, len(errors.variances))
    check_shape("moves", errors.moves, size, len(errors.mix))
    check_shape("mix", errors.mix, None, len(fit.parameters))
    for places in (errors.rows, errors.columns):
        check_shape("the effects' root", places, len(errors.values))
        require(((places >= 0) & (places < size)).all(), "the effects' root has no such place")
    require((errors.variances > 0).all(), "a variance of the effects is not positive")


def _check_no_sample(fit: Any) -> None:
    require(not (fit.sample.rows or fit.sample.counts.size), "a specified model has a sample")


_KINDS: dict[str, tuple[list[type], list[Callable[[Any], None]]]] = {
    "likelihood": ([LargeSample, FewGroups, FewClusters, DesignBased, Unknown], [_check_sample]),
    "bootstrap": ([Bootstrap], [_check_sample]),
    "pooled": ([Rubin], [_check_sample, _check_pooled]),
    "bayes": ([Posterior], [_check_sample, _check_posterior]),
    "specified": ([Unknown], [_check_no_sample]),
}
"""For each kind of fit, the uncertainties that it may have, and its own checks."""


def check_consistent(fit: FitRecord) -> None:
    form = fit.form
    _check_form(form)
    check_shape("parameters", fit.parameters, form.model.size)
    check_shape("estimability", fit.estimability, form.model.size)
    _check_uncertainty(form, vars(fit.uncertainty))
    for arrays in zip(*fit.effects, strict=True):
        _check_by_term("the group effects", form, arrays)
    _check_effect_errors(fit)
    uncertainties, checks = _KINDS[kind_of(fit)]
    require(type(fit.uncertainty) in uncertainties, "the fit has the wrong kind of uncertainty")
    for check in checks:
        check(fit)
