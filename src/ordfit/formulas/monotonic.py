"""`mo(x)`: an ordered predictor with one column for each step, whose coefficients share a sign."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ordfit.errors import OrdfitError, refusal
from ordfit.formulas.components import Component, subject
from ordfit.formulas.parts import Part
from ordfit.formulas.syntax import parse


class MonotonicEffect(NamedTuple):
    """A `mo()` term, or its product with one column of the rest of an interaction."""

    label: str
    columns: tuple[int, ...]
    """Its steps, among the columns of its part."""
    span: int
    """What the average step divides by: the number of steps, or the range of whole numbers."""
    piece: Component


def monotonic_effects(part: Part) -> Iterator[MonotonicEffect]:
    """The effects in the order of their first columns."""
    for coding, span in zip(part.codings, part.spans, strict=True):
        for axis, (piece, _) in enumerate(reversed(coding)):
            if piece.monotonic:
                widths = [other.width(full) for other, full in reversed(coding)]
                grid = np.moveaxis(np.arange(span.start, span.stop).reshape(widths), axis, -1)
                names = ((p.text,) if p is piece else p.names(full) for p, full in reversed(coding))
                rows = grid.reshape(-1, widths[axis]).tolist()
                for words, columns in zip(product(*names), rows, strict=True):
                    yield MonotonicEffect(
                        ":".join(reversed(words)), tuple(columns), piece.span, piece
                    )


def _pieces(parts: Sequence[Part]) -> list[Component]:
    return [piece for part in parts for piece in part.components]


def check_monotonic(location: Part, nominal: Part, others: Sequence[Part]) -> None:
    """Refuse `mo()` outside the location, twice in a term, or beside its own predictor."""
    for piece in _pieces([nominal, *others]):
        if piece.monotonic:
            raise refusal(
                "{terms} belongs among the fixed terms of the main formula. In a random term, in "
                "{scale=} or in {nominal=}, write factor({name}).",
                terms=piece.text,
                name=subject(parse(piece.text)).label,
            )
    for term, coding in zip(location.terms, location.codings, strict=True):
        if sum(piece.monotonic for piece, _ in coding) > 1:
            raise OrdfitError(
                f"{term.label} multiplies two monotonic terms. Write one of them with factor()."
            )
    shifting = _pieces([location, nominal])
    for piece, other in product([piece for piece in shifting if piece.monotonic], shifting):
        own, reads = (set(parse(one.text).variables) for one in (piece, other))
        if other.text != piece.text and reads <= own:
            raise OrdfitError(
                f"{other.text} is in the model beside {piece.text}, so their joint effect would "
                "not be monotonic. Keep one of them."
            )
