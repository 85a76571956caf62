"""A blueprint's fields as plain JSON values, and back. The names here are the file format's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ordfit import limits
from ordfit.data import Response
from ordfit.errors import OrdfitError
from ordfit.formulas.bases import Polynomial, Spline
from ordfit.formulas.codecs import (
    COUNT,
    FINITE,
    FLAG,
    LEVELS,
    TEXT,
    VALUES,
    Codec,
    array,
    by_name,
    choice,
    each,
    fields,
    one_of,
    optional,
    pair,
    record,
    require,
)
from ordfit.formulas.components import Component
from ordfit.formulas.contrasts import SCHEMES, STEPS, Contrast
from ordfit.formulas.formula import Term, parse_formula, variables_of
from ordfit.formulas.functions import SUMMARIES
from ordfit.formulas.groups import RandomPart
from ordfit.formulas.parts import Part
from ordfit.formulas.syntax import parse
from ordfit.formulas.variables import Variable

Stored = Mapping[str, Any]
_FIXED = ("location", "scale", "nominal")

_NUMBERS = each(FINITE)
_POLYNOMIAL = record(Polynomial, width=COUNT, shifts=_NUMBERS, norms=_NUMBERS)
_SPLINE = record(Spline, knots=_NUMBERS, degree=COUNT, intercept=FLAG, natural=FLAG)
_CONTRAST = record(
    Contrast,
    names=each(TEXT),
    scheme=choice((*SCHEMES, *STEPS, "custom")),
    reference=optional(COUNT),
    weights=each(_NUMBERS),
)
_COMPONENT = record(
    Component,
    text=TEXT,
    basis=optional(one_of({"polynomial": (Polynomial, _POLYNOMIAL), "spline": (Spline, _SPLINE)})),
    levels=LEVELS,
    contrast=optional(_CONTRAST),
)
_CODINGS = each(each(pair(TEXT, FLAG)))
_PART = Codec(
    lambda part: [[[piece.text, in_full] for piece, in_full in c] for c in part.codings],
    _CODINGS.load,
)
"""For each term, its components' texts, each with whether it has a column for every level."""
_RANDOM = record(
    dict,
    grouping=each(TEXT),
    intercept=FLAG,
    slopes=_PART,
    correlated=FLAG,
    values=each(VALUES),
    cells=array(2, "int32"),
    scale_intercept=FLAG,
    scale_slopes=_PART,
    tag=optional(TEXT),
)
_CENTRES = by_name(_NUMBERS)
"""The field `scale_centres`, which is left out where nothing is centred."""
_BLUEPRINT = fields(
    formula=TEXT,
    response=record(Response, name=TEXT, levels=VALUES, declared=FLAG),
    variables=by_name(LEVELS),
    constants=by_name(_NUMBERS),
    components=each(_COMPONENT),
    offsets=each(TEXT),
    scale_offsets=each(TEXT),
    thresholds_by=optional(TEXT),
    location=_PART,
    scale=_PART,
    nominal=_PART,
    random=each(_RANDOM),
)


def dump(blueprint: Stored) -> dict[str, Any]:
    """Describe a blueprint's fields. Each component is stored once, under its formula text."""
    parts, random = [blueprint[name] for name in _FIXED], blueprint["random"]
    parts += [slopes for term in random for slopes in (term.slopes, term.scale_slopes)]
    components = {c.text: c for part in parts for c in part.components}
    variables = {name: variable.levels for name, variable in blueprint["variables"].items()}
    stored = dict(
        _BLUEPRINT.dump({**blueprint, "variables": variables, "components": components.values()})
    )
    if centres := blueprint["scale"].centres:
        stored["scale_centres"] = _CENTRES.dump(centres)
    return stored


def load(stored: Stored) -> dict[str, Any]:
    """The fields that `dump` described."""
    try:
        require(isinstance(stored, dict), "not a blueprint")
        required = dict(stored)
        centres = _CENTRES.load(required.pop("scale_centres", {}))
        found: dict[str, Any] = _BLUEPRINT.load(required)
        components = {piece.text: _checked(piece) for piece in found.pop("components")}
        _check_texts([*components, *found["offsets"], *found["scale_offsets"]], found)
        items = found["thresholds_by"]
        require(items is None or found["variables"].get(items), "the thresholds have no factor")
        parts = {name: _part(found[name], components) for name in _FIXED}
        return found | {
            "variables": {name: Variable(name, own) for name, own in found["variables"].items()},
            **parts,
            "scale": _with_centres(parts["scale"], centres),
            "random": tuple(_random(term, components) for term in found["random"]),
        }
    except (OverflowError, ValueError) as error:
        raise OrdfitError(f"the description of the terms is damaged: {error}") from None


def _check_texts(texts: list[str], found: Stored) -> None:
    """Check that stored formula text calls only known functions, columns and constants."""
    parse_formula(found["formula"])
    for text in texts:
        parse_formula(f"~ {text}")
        require(found["variables"].keys() >= set(variables_of([text])), f"{text} lacks a variable")
        for call in parse(text).walk():
            if call.kind == "call" and call.text in (*SUMMARIES, "scale", "center"):
                learnt = found["constants"].get(call.label, ())
                wanted = 1 if call.text in SUMMARIES else 2
                require(len(learnt) == wanted, f"{call.label} lacks its constants")


def _sound_basis(basis: Polynomial | Spline) -> bool:
    if isinstance(basis, Spline):
        knots = np.array(basis.knots)
        rising = len(knots) > 1 and (np.diff(knots) >= 0).all() and knots[0] < knots[-1]
        degrees = (3,) if basis.natural else range(1, limits.POLYNOMIAL_DEGREE + 1)
        return bool(rising and basis.degree in degrees)
    sizes = (len(basis.shifts), len(basis.norms))
    fitting = sizes in ((0, 0), (basis.width, basis.width + 1)) and all(basis.norms)
    return fitting and 1 <= basis.width <= limits.POLYNOMIAL_DEGREE


def _sound_contrast(contrast: Contrast, levels: int) -> bool:
    if contrast.scheme == "custom":
        return 0 < len(contrast.names) == len(contrast.weights) < levels and all(
            len(column) == levels for column in contrast.weights
        )
    return 0 < len(contrast.names) == levels - 1 and contrast.reference in range(levels)


def _checked(piece: Component) -> Component:
    require(piece.basis is None or _sound_basis(piece.basis), f"{piece.text} has no valid basis")
    require(
        not piece.levels
        if piece.contrast is None
        else piece.basis is None and _sound_contrast(piece.contrast, len(piece.levels)),
        f"the contrasts of {piece.text} do not fit its levels",
    )
    if piece.contrast is not None and piece.contrast.scheme == STEPS[True]:
        whole = all(isinstance(level, int | float) for level in piece.levels)
        require(whole and piece.span > 0, f"the levels of {piece.text} are not whole numbers")
    return piece


def _part(codings: Any, components: Mapping[str, Component]) -> Part:
    terms = tuple(Term(tuple(text for text, _ in coding)) for coding in codings)
    known = all(term.factors and term.factor_set <= components.keys() for term in terms)
    require(known, "a term has an unknown component")
    part = Part(terms, tuple(tuple((components[t], full) for t, full in c) for c in codings))
    require(part.width <= limits.COLUMNS, "too many columns")
    return part


def _with_centres(part: Part, centres: Mapping[str, tuple[float, ...]]) -> Part:
    pieces = part.components
    widths = {piece.text: piece.width(False) for piece in pieces if piece.contrast is None}
    widths |= {t.label: s.stop - s.start for t, s in zip(part.terms, part.spans, strict=True)}
    fitting = all(widths.get(text) == len(own) for text, own in centres.items())
    require(fitting, "the centres do not fit the scale's terms")
    return replace(part, centres=centres)


def _random(stored: Stored, components: Mapping[str, Component]) -> RandomPart:
    slopes = {name: _part(stored[name], components) for name in ("slopes", "scale_slopes")}
    term = RandomPart(**{**stored, **slopes})
    cells, counts = term.cells, [len(values) for values in term.values]
    require(
        0 < len(term.columns) <= limits.EFFECTS_PER_ROW
        and 0 < len(term.grouping) == len(counts) == len(cells)
        and term.size > 0
        and cells.min() >= 0
        and (cells.max(axis=1) < counts).all()
        and (
            np.array_equal(cells[0], np.arange(counts[0]))
            if len(counts) == 1
            else np.unique(cells, axis=1).shape == cells.shape
        ),
        f"the groups of {term.group!r} do not fit their labels",
    )
    return term
