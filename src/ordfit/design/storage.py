"""A blueprint's fields as plain JSON values, and back."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from ordfit.data import Response
from ordfit.data.labels import as_values
from ordfit.design.bases import Polynomial, Spline
from ordfit.design.components import Component
from ordfit.design.contrasts import Contrast
from ordfit.design.formula import Term, parse_formula
from ordfit.design.groups import RandomPart
from ordfit.design.parts import Part
from ordfit.design.variables import Variable
from ordfit.errors import OrdfitError

Stored = Mapping[str, Any]
_FIXED = ("location", "scale", "nominal")


def dump(fields: Stored) -> dict[str, Any]:
    """Describe a blueprint's fields. Each component is stored once, under its formula text."""
    response = fields["response"]
    parts = [*(fields[name] for name in _FIXED), *(random.slopes for random in fields["random"])]
    components = {c.text: c for part in parts for coding in part.codings for c, _ in coding}
    return {
        "formula": fields["formula"],
        "response": {
            "name": response.name,
            "levels": response.levels.tolist(),
            "declared": response.declared,
        },
        "variables": [[v.name, list(v.levels)] for v in fields["variables"].values()],
        "constants": {text: list(values) for text, values in fields["constants"].items()},
        "components": [_convert(asdict(component), list) for component in components.values()],
        "offsets": list(fields["offsets"]),
        **{name: _dump_part(fields[name]) for name in _FIXED},
        "random": [
            {
                "grouping": list(random.grouping),
                "intercept": random.intercept,
                "slopes": _dump_part(random.slopes),
                "correlated": random.correlated,
                "values": [values.tolist() for values in random.values],
                "cells": random.cells.tolist(),
            }
            for random in fields["random"]
        ],
    }


def load(stored: Stored) -> dict[str, Any]:
    """The fields that `dump` described."""
    try:
        components = {item["text"]: _load_component(item) for item in stored["components"]}
        response = stored["response"]
        parse_formula(" + ".join(["~ 1", *stored["offsets"]]))
        return {
            "formula": stored["formula"],
            "response": Response(
                response["name"], as_values(response["levels"]), response["declared"]
            ),
            "variables": {name: Variable(name, tuple(v)) for name, v in stored["variables"]},
            "constants": {text: tuple(map(float, v)) for text, v in stored["constants"].items()},
            "offsets": tuple(stored["offsets"]),
            **{name: _load_part(stored[name], components) for name in _FIXED},
            "random": tuple(_load_random(item, components) for item in stored["random"]),
        }
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise OrdfitError(
            f"The saved model's description of its terms is damaged ({error!r}). Save it again."
        ) from None


def _convert(value: Any, sequence: type[list[Any]] | type[tuple[Any, ...]]) -> Any:
    """`value` with every list or tuple in it made a `sequence`."""
    if isinstance(value, dict):
        return {key: _convert(item, sequence) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return sequence(_convert(item, sequence) for item in value)
    return value


def _dump_part(part: Part) -> list[list[list[str | bool]]]:
    return [[[piece.text, in_full] for piece, in_full in coding] for coding in part.codings]


def _load_part(stored: Any, components: Mapping[str, Component]) -> Part:
    terms = tuple(Term(tuple(text for text, _ in coding)) for coding in stored)
    return Part(terms, tuple(tuple((components[t], full) for t, full in c) for c in stored))


def _load_component(stored: Stored) -> Component:
    fields = _convert(stored, tuple)
    parse_formula(f"~ {fields['text']}")  # Refuses a function that is not listed.
    if basis := fields["basis"]:
        fields["basis"] = Spline(**basis) if "knots" in basis else Polynomial(**basis)
    if contrast := fields["contrast"]:
        fields["contrast"] = Contrast(**contrast)
    return Component(**fields)


def _load_random(stored: Stored, components: Mapping[str, Component]) -> RandomPart:
    return RandomPart(
        grouping=tuple(stored["grouping"]),
        intercept=stored["intercept"],
        slopes=_load_part(stored["slopes"], components),
        correlated=stored["correlated"],
        values=tuple(as_values(values) for values in stored["values"]),
        cells=np.array(stored["cells"], dtype=np.int32),
    )
