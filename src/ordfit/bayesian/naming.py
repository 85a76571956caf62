"""Finds the parameters that the names in `priors=` stand for."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ordfit.bayesian.distributions import Distribution, read_distribution
from ordfit.errors import OrdfitError, check_choice, suggestion
from ordfit.record.reported import Label

PRESETS = ("default", "brms")

_LEVEL = re.compile(r"\[.*?\]")


class PriorRequest(NamedTuple):
    """What `priors=` asks for."""

    preset: str
    given: dict[Label, Distribution]


def _split(priors: object) -> tuple[str, Mapping[object, object]]:
    match priors:
        case None:
            return "default", {}
        case str():
            return priors, {}
        case Mapping():
            return "default", priors
        case [str() as preset, Mapping() as named]:
            return preset, named
    raise OrdfitError(
        "priors must be 'default', 'brms', a dict such as {'age': 'normal(0, 1)'}, or a pair such "
        f"as ('brms', {{'location': 'normal(0, 1)'}}), not {priors!r}."
    )


def _names(labels: list[Label]) -> list[dict[str, list[Label]]]:
    """The names of parts, of terms, of nominal columns at all cuts, and of single parameters."""
    parts: dict[str, list[Label]] = {}
    terms: dict[str, list[Label]] = {}
    columns: dict[str, list[Label]] = {}
    singles: dict[str, list[Label]] = {}
    for label in labels:
        if label.part == "share":
            continue
        for name in (label.part, f"{label.part}(*)"):
            parts.setdefault(name, []).append(label)
        column = label.term.rpartition(" @ ")[0] if label.part == "nominal" else label.term
        if label.part in ("location", "nominal"):
            terms.setdefault(_LEVEL.sub("", column), []).append(label)
        if label.part == "nominal":
            columns.setdefault(column, []).append(label)
        for name in {label.unique, f"{label.part}({label.term})"}:
            singles.setdefault(name, []).append(label)
    return [parts, terms, columns, singles]


def read_request(priors: object, labels: list[Label]) -> PriorRequest:
    """The more particular of two names for a parameter wins."""
    preset, named = _split(priors)
    check_choice("set of priors", preset, PRESETS)
    tiers = _names(labels)
    for key in named:
        meant = {label for tier in tiers for label in tier.get(str(key), ())}
        if not meant and any(n.part == "share" and key in ("share", n.term) for n in labels):
            raise OrdfitError(
                f"priors names {key!r}, but shares always have a uniform Dirichlet prior. Give a "
                "prior for the average step, by the name of its monotonic term."
            )
        if not meant:
            known = dict.fromkeys([*(n.part for n in labels), *(n.unique for n in labels)])
            raise OrdfitError(
                f"priors names {key!r}, which this model does not have. {suggestion(key, known)}"
            )
        if len({label.part for label in meant}) > 1 or any(
            0 < len(tier.get(str(key), ())) < len(meant) for tier in tiers
        ):
            raise OrdfitError(
                f"priors names {key!r}, which has two meanings here. Write 'part(term)' for one "
                f"parameter, as in 'location({key})', or 'part(*)' for a whole part."
            )
    given = {
        label: read_distribution(text, label.part, str(key))
        for tier in tiers
        for key, text in named.items()
        for label in tier.get(str(key), ())
    }
    return PriorRequest(preset, given)
