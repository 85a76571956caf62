"""The levels against which a fit's coefficients are measured."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ordfit.errors import listing
from ordfit.fitting.fit import Fit
from ordfit.formulas.vocabulary import reference_of, stem_of
from ordfit.reporting.style import Style

Key = tuple[str, str]
"""A parameter's part and term."""


class Factor(NamedTuple):
    """A factor under treatment contrasts, in one part of a model."""

    part: str
    stem: str
    terms: tuple[str, ...]
    """The name of a coefficient for each level, the reference included."""
    reference: str
    """The one among them that is not estimated."""
    alone: bool
    """Whether it has coefficients of its own, and is not just in interactions or by cut."""


def factors(fit: Fit) -> Iterator[Factor]:
    for part in ("location", "nominal", "scale"):
        for coding in getattr(fit.form.blueprint, part).codings:
            for piece, in_full in coding:
                if not in_full and (reference := reference_of(piece)):
                    alone = len(coding) == 1 and part != "nominal"
                    yield Factor(part, stem_of(piece)[0], piece.names(True), reference, alone)


def with_references(rows: Iterable[Key], found: Iterable[Factor]) -> list[Key]:
    """The rows, with all the levels of each factor together and in their order."""
    levels: dict[Key, dict[Key, None]] = {}
    owners: dict[Key, Key] = {}
    for factor in (own for own in found if own.alone):
        keys = [(factor.part, term) for term in factor.terms]
        levels.setdefault((factor.part, factor.stem), {}).update(dict.fromkeys(keys))
        owners |= dict.fromkeys(keys, (factor.part, factor.stem))
    runs = (levels[owners[row]] if row in owners else [row] for row in rows)
    return list(dict.fromkeys(key for run in runs for key in run))


def reference_note(references: Iterable[str], style: Style) -> list[str]:
    """The note that names the levels of these coefficients, such as `temp[cold]`, if any."""
    labels = style.labels
    words = dict.fromkeys(
        f"{labels.own_level(term)} for {labels.stem(labels.known.columns[term][0])}"
        for term in references
    )
    return [f"Reference levels: {listing(words, len(words))}."] * bool(words)
