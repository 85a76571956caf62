"""`of.specify`: a model from given parameters, with no fitting."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.core.likelihood.thresholds import Thresholds
from ordfit.data import to_pandas
from ordfit.data.arguments import listed, numbers
from ordfit.errors import OrdfitError, listing, refuse_unknown, suggestion
from ordfit.fitting.fit import Fit
from ordfit.fitting.specified_items import alone, by_item, named_categories
from ordfit.formulas import Blueprint, Design, build_design, parse_formula, quote
from ordfit.formulas.formula import variables_of
from ordfit.formulas.monotonic import monotonic_effects
from ordfit.record import reported
from ordfit.record.form import Form, check_names, check_size


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SpecifiedFit(Fit):
    """What `of.specify` returns."""


def _template_rows(
    formulas: Sequence[str | None], levels: list[object], factors: Mapping[str, Any], data: object
) -> pd.DataFrame:
    """Rows from which to settle the terms: the user's, or made up to hold every level."""
    parsed = [parse_formula(formula) for formula in formulas if formula is not None]
    if parsed[0].response is None:
        raise OrdfitError(f"The formula {formulas[0]!r} has no response. Write it like 'y ~ x'.")
    if parsed[0].conversion is not None:
        raise OrdfitError(
            f"Write the response as {quote(parsed[0].response)}, and give its categories as "
            "levels=[...]."
        )
    names = variables_of(
        [piece for formula in parsed for piece in formula.factors + formula.offsets]
    )
    for name in factors.keys() - set(names):
        raise OrdfitError(
            f"factors names {name!r}, which is not a predictor. {suggestion(name, names)}"
        )
    ranked = variables_of(text for text in parsed[0].factors if text.startswith("mo("))
    for name in ranked if data is None else ():
        if name not in factors:
            raise OrdfitError(f"List the levels of mo({name}) in order: factors={{name: [...]}}.")
    if data is None:
        count = 4 * max(8, len(levels), *(len(listed(own)) for own in factors.values()))
        frame = pd.DataFrame({name: np.linspace(0.1, 0.9, count) for name in names}, range(count))
    else:
        frame = to_pandas(data).copy()
    for name, own in factors.items():
        order = pd.Index(listed(own))
        if len(order) < 2 or not order.is_unique:
            raise OrdfitError(
                f"factors must list two or more different levels of {name!r}, not {own!r}."
            )
        codes = np.arange(len(frame)) % len(order)
        if data is not None and name in frame:
            codes = order.get_indexer(pd.Index(frame[name]))
            if (codes < 0)[frame[name].notna()].any():
                raise OrdfitError(f"data holds levels of {name!r} that factors does not list.")
        frame[name] = pd.Categorical.from_codes(codes, order, ordered=name in ranked)
        if name in ranked and order.dtype.kind == "i" and order.is_monotonic_increasing:
            frame[name] = frame[name].astype("Int64")
    for name in (name for formula in parsed for name in formula.grouping):
        if name not in frame:
            frame[name] = np.arange(len(frame)) % 2
    frame[parsed[0].response] = pd.Index(levels).take(np.arange(len(frame)) % len(levels))
    return frame


def _check_needs_no_rows(design: Design) -> None:
    """Made-up rows must not settle a centre, a unit or a knot."""
    blueprint = design.blueprint
    pieces = [piece for part in blueprint.parts for piece in part.components]
    learnt = [p.text for p in pieces if p.basis is not None and getattr(p.basis, "norms", True)]
    for text in (*blueprint.constants, *learnt):
        raise OrdfitError(f"{text} depends on the rows that it was made from. Pass them as data=.")
    for piece in pieces:
        if len(piece.levels) == len(design.y):
            raise OrdfitError(f"List the levels of {piece.text} with factors={{name: [...]}}.")


def _by_label(
    option: str, given: object, wanted: Sequence[str], default: float | None = None
) -> Floats:
    """A number for each label, from a dict or series by label, or a list in their order."""
    if isinstance(given, pd.Series) and not pd.api.types.is_integer_dtype(given.index):
        given = given.to_dict()
    if given is not None and not isinstance(given, Mapping):
        if len(values := listed(given)) != len(wanted):
            raise OrdfitError(
                f"{option} holds {len(values)} numbers, but the model has {len(wanted)}: "
                f"{listing(wanted, 20) or 'none'}."
            )
        given = dict(zip(wanted, values, strict=True))
    # R writes temp[warm] as tempwarm, and a random intercept may go by its group alone.
    short = {
        name.replace("[", "").replace("]", "").removeprefix("Intercept | "): name for name in wanted
    }
    found = {
        name if name in wanted else short.get(name, name): value
        for name, value in (given or {}).items()
    }
    for name in found.keys() - set(wanted):
        hint = suggestion(name, wanted) if wanted else "The model has none."
        levels = " A factor needs its levels, reference first: factors={name: [...]}." * (
            option == "coef" and default is None
        )
        raise OrdfitError(f"{option} names {name!r}, which the model does not have. {hint}{levels}")
    if default is None and (missing := [name for name in wanted if name not in found]):
        raise OrdfitError(f"{option} needs a value for {listing(map(repr, missing), 20)}.")
    return numbers(option, [found.get(name, default) for name in wanted]) if wanted else np.empty(0)


def _levels(levels: Iterable[object] | None, thresholds: object, structure: str) -> list[object]:
    if levels is not None:
        return listed(levels)
    if thresholds is None or (
        structure != "flexible" and isinstance(thresholds, Mapping | pd.Series)
    ):
        raise OrdfitError(
            "Give thresholds=, and with structured ones the categories as levels=[...]."
        )
    return list(named_categories(thresholds) or range(1, len(listed(thresholds)) + 2))


def _thresholds(form: Form, given: object) -> Floats:
    """From the structure's own parameters, or from cuts that have that structure."""
    structure: Thresholds = form.model.thresholds
    names = list(given.index) if isinstance(given, pd.Series) else listed(given)
    named = any(name in form.threshold_labels for name in names if isinstance(name, str))
    if structure.flexible or named or len(names) != structure.cuts:
        found = _by_label("thresholds", given, form.threshold_labels)
    else:
        cuts = _by_label("thresholds", given, form.cut_labels)
        found = structure.nearest(cuts)
        if np.abs(structure.expand(found) - cuts).max() > 0.011:
            raise OrdfitError(
                f"The cuts {cuts.tolist()} are not {form.threshold}. Use threshold='flexible'."
            )
    if (
        form.model.family.latent
        and not form.model.nominal
        and (np.diff(structure.expand(found)) <= 0).any()
    ):
        raise OrdfitError(
            f"The thresholds must rise, but are {listing(structure.expand(found).round(6), 20)}."
        )
    return found


def _location(form: Form, coefficients: Floats, given: object) -> Floats:
    """The location parameters: each average step becomes steps with the given shares."""
    part, location = form.blueprint.location, np.zeros(form.model.location)
    location[reported.coefficient_columns(form.model)] = coefficients
    effects = {effect.label: effect for effect in monotonic_effects(part)}
    names = {key: [part.columns[j] for j in effect.columns] for key, effect in effects.items()}
    if isinstance(given, Mapping):
        each: dict[object, object] = {}
        for key, own in given.items():
            whole = key in names
            each |= (
                zip(names[key], _by_label("shares", own, names[key]), strict=True)
                if whole
                else {key: own}
            )
        given = each
    every = [name for own in names.values() for name in own]
    found = dict(zip(every, _by_label("shares", given, every, -1.0), strict=True))
    for key, (_, columns, span, _) in effects.items():
        shares = np.array([found[name] for name in names[key]])
        shares = np.full(len(shares), 1 / len(shares)) if (shares == -1).all() else shares
        if shares.min() < 0 or abs(shares.sum() - 1) > 0.005 * len(shares):
            raise OrdfitError(
                f"The shares of {key} must be {len(shares)} numbers from 0 to 1 that add up to 1."
            )
        location[list(columns)] = location[columns[0]] * span * shares / shares.sum()
    return location


def _covariance_factors(blueprint: Blueprint, sd: object, corr: object) -> list[Floats]:
    """Each random term's Λ. Correlations that are not given are 0."""
    pairs = [list(combinations(range(len(p.columns)), 2)) * p.correlated for p in blueprint.random]
    terms = list(zip(blueprint.random, pairs, strict=True))
    sds = _by_label("sd", sd, [f"{name} | {p.group}" for p, _ in terms for name in p.columns])
    names = [f"{p.columns[j]}, {p.columns[k]} | {p.group}" for p, own in terms for j, k in own]
    correlations, factors = iter(_by_label("corr", corr, names, 0.0)), []
    if (sds < 0).any():
        raise OrdfitError(f"sd must not be negative, but holds {sds.min()}.")
    for part, own in terms:
        (sizes, sds), matrix = np.split(sds, [len(part.columns)]), np.eye(len(part.columns))
        for j, k in own:
            matrix[j, k] = matrix[k, j] = next(correlations)
        variances, axes = np.linalg.eigh(matrix)
        if variances[0] < -1e-10:
            raise OrdfitError(
                f"The correlations for {part.group} cannot hold together. Make them weaker."
            )
        root = axes * np.sqrt(np.maximum(variances, 0.0))
        triangle = np.linalg.qr(root.T).R.T
        factors.append(
            (sizes[:, None] * triangle * np.where(triangle.diagonal() < 0, -1, 1)).ravel()
        )
    return factors


def changed_parameters(fit: Fit, coef: object, sd: object) -> Floats:
    """A fit's parameters with some coefficients and SDs replaced. Correlations and shares stay."""
    form, model, parameters = fit.form, fit.form.model, fit.parameters.copy()
    for option, given in (("coef", coef), ("sd", sd)):
        if not isinstance(given, Mapping | pd.Series | None):
            raise OrdfitError(f"{option} takes new values by name, as in {{'x': 0.5}}.")
    labels = enumerate(reported.parameter_labels(form), reported.first_reported(model))
    places = {x.unique: j for j, x in labels if x.part in ("nominal", "location", "scale")}
    steps = {model.steps_of(effect)[0]: effect for effect in model.monotonic}
    for place, value in _given("coef", coef, list(places)).items():
        j = list(places.values())[place]
        if np.isnan(fit.estimability[j]):
            raise OrdfitError(f"The layout cannot estimate {list(places)[place]!r}.")
        own = model.steps_of(steps[j]) if j in steps else [j]
        shares = parameters[own] if parameters[own].any() else np.ones(len(own))
        parameters[own] = value * (steps[j].span if j in steps else 1) * shares / shares.sum()
    factors = model.covariance_factors(parameters)
    names = [f"{name} | {part.group}" for part in form.blueprint.random for name in part.columns]
    effects = [(factor, k) for factor in factors for k in range(len(factor))]
    for place, value in _given("sd", sd, names).items():
        if value < 0:
            raise OrdfitError(f"sd must not be negative, but holds {value}.")
        factor, k = effects[place]
        if not factor[k].any():  # It takes a direction that no other effect has.
            factor[k] = np.linalg.svd(factor).Vh[-1]
        factor[k] *= value / np.linalg.norm(factor[k])
    return parameters


def _given(option: str, given: object, wanted: Sequence[str]) -> dict[int, float]:
    """The numbers that were given by label, under the labels' places."""
    zeros, ones = (_by_label(option, given, wanted, default) for default in (0.0, 1.0))
    return {int(place): zeros[place] for place in np.flatnonzero(zeros == ones)}


def specify(
    formula: str,
    coef: object = None,
    thresholds: object = None,
    *,
    levels: Iterable[object] | None = None,
    factors: Mapping[str, Sequence[object]] | None = None,
    data: object = None,
    sd: object = None,
    corr: object = None,
    family: str = "cumulative",
    link: str = "logit",
    threshold: str = "flexible",
    thresholds_by: str | None = None,
    scale: str | None = None,
    nominal: str | None = None,
    shape: float | None = None,
    shares: object = None,
    contrasts: str | Mapping[str, object] | None = None,
    **unknown: object,
) -> SpecifiedFit:
    """A model from given parameters, for checking a published table or planning a study.

    It predicts and simulates on new data, without intervals. Arguments that are not listed here are
    those of `of.fit`.

    Args:
        coef: by the labels of `fit.coef`: `{"age": 0.3, "temp[warm]": 1.2, "scale(age)": 0.1}`.
        thresholds: the cuts in order, or a structure's parameters by name: `{"central": 0, …}`.
            With `thresholds_by`, a dict of those by item; an item with fewer cuts has the lowest
            categories, unless their labels say otherwise.
        levels: the response's categories; 1, 2, … by default.
        factors: each factor's levels, with the reference first. Other predictors are numbers.
        data: rows that settle the factors' levels, and transforms such as `scale()` and `ns()`.
            They also centre the scale's numbers as `of.fit` would. They are not kept.
        sd: by label, such as `{"Intercept | id": 1.0, "week | id": 0.3}`. `"id"` alone means
            its intercept.
        corr: by label, such as `{"Intercept, week | id": -0.2}`; 0 by default.
        shape: λ, for a link that has one.
        shares: of each monotonic term's steps, as in `{"mo(dose)": [0.7, 0.2, 0.1]}`, or by their
            own labels. They are equal by default.
    """
    refuse_unknown(specify, unknown)
    check_names(family, link, threshold)
    if not isinstance(formula, str) or not isinstance(factors or {}, Mapping):
        raise OrdfitError(
            "specify() takes a formula as text, and factors like {'group': ['a', 'b']}."
        )
    formulas, factors, items = [formula, scale, nominal], dict(factors or {}), {}
    if isinstance(thresholds_by, str):
        items = by_item(thresholds)
        thresholds = max(items.values(), key=lambda own: len(listed(own)))
        formulas.append(f"~ {quote(thresholds_by)}")
        factors.setdefault(thresholds_by, list(items))
    order = _levels(levels, thresholds, threshold)
    frame = _template_rows(formulas, order, factors, data)
    design = build_design(
        formula,
        frame,
        scale=scale,
        nominal=nominal,
        levels=order,
        contrasts=contrasts,
        threshold=threshold,
        thresholds_by=thresholds_by,
    )
    blueprint = design.blueprint
    if data is None:
        _check_needs_no_rows(design)
        blueprint = replace(blueprint, scale=replace(blueprint.scale, centres={}))
    form = Form(blueprint, family, link, threshold, np.arange(len(order), dtype=np.int32))
    forms = alone(form, items) if items else [(form, thresholds)]
    if items:
        sets = tuple(own.seen for own, _ in forms)
        form = replace(form, seen=np.unique(np.concatenate(sets)), sets=sets)
    check_size(form)
    names = [
        f"{name} @ {cut}" for name in blueprint.nominal.columns for cut in form.threshold_labels
    ]
    first, location = len(names), reported.coefficient_names(form)
    names += [*location, *(f"scale({name})" for name in blueprint.scale.columns)]
    shapes = _by_label("shape", shape, ["lambda"] * form.model.link.shaped)
    if (shapes < form.model.link.least_shape).any():
        raise OrdfitError(f"The shape of the {link} link must not be negative, but is {shape}.")
    cuts = np.concatenate([_thresholds(*own) for own in forms])
    before, slopes, after = np.split(_by_label("coef", coef, names), [first, first + len(location)])
    parameters = np.concatenate(
        [
            cuts,
            before,
            _location(form, slopes, shares),
            after,
            shapes,
            *_covariance_factors(blueprint, sd, corr),
        ]
    )
    return SpecifiedFit(form=form, parameters=parameters, estimability=np.zeros(len(parameters)))
