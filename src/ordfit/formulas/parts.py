"""A list of terms as columns of a matrix, coded by R's rules of marginality."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise, product
from math import prod

import numpy as np

from ordfit.arrays import Floats
from ordfit.formulas.components import Component
from ordfit.formulas.evaluation import Evaluator
from ordfit.formulas.formula import Formula, Term

Coding = tuple[tuple[Component, bool], ...]
"""A term's components, each with whether it gets a column for every level."""


@dataclass(frozen=True)
class Part:
    """The columns of the location, scale or nominal terms, or of a random term's slopes.

    There is no intercept column: the thresholds play that part.
    """

    terms: tuple[Term, ...] = ()
    codings: tuple[Coding, ...] = ()
    centres: Mapping[str, tuple[float, ...]] = field(default_factory=dict, hash=False)
    """What is taken from each column of a component, by its text. An interaction that is listed
    by its label multiplies its components as they are, and is centred as a whole."""

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        """Each term's columns."""
        widths = (prod(piece.width(full) for piece, full in coding) for coding in self.codings)
        return tuple(slice(*ends) for ends in pairwise(accumulate(widths, initial=0)))

    @property
    def width(self) -> int:
        """The number of columns."""
        return int(self.spans[-1].stop) if self.terms else 0

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The columns' labels. As in R, an interaction's first factor varies fastest."""
        return tuple(
            ":".join(reversed(names))
            for coding in self.codings
            for names in product(*(piece.names(full) for piece, full in reversed(coding)))
        )

    @property
    def components(self) -> list[Component]:
        """What the terms multiply, term after term."""
        return [piece for coding in self.codings for piece, _ in coding]

    @property
    def formula(self) -> Formula:
        """The terms as a one-sided formula."""
        return Formula(terms=self.terms)

    def fill(self, out: Floats, rows: Evaluator) -> None:
        """Write the columns for `rows` into `out`, of shape (columns, rows)."""
        for place, span in enumerate(self.spans):
            out[span] = self.term_columns(place, rows)

    def term_columns(self, place: int, rows: Evaluator) -> Floats:
        """The columns of one term, with shape (columns, rows). An empty product is ones."""
        term = self.terms[place]
        if not term.factors:
            return np.ones((1, len(rows.index)))
        whole = self.centres.get(term.label)
        block, *others = (
            _subtract_centres(
                piece.columns(rows, full), None if whole else self.centres.get(piece.text)
            )
            for piece, full in self.codings[place]
        )
        if others:
            with np.errstate(all="ignore"):
                for other in others:
                    block = (other[:, None] * block).reshape(-1, block.shape[1])
            rows.finite(term.tree, block)
        return _subtract_centres(block, whole)

    @property
    def column_centres(self) -> dict[str, float]:
        """The value subtracted from each centred column, by the column's label."""
        names: dict[str, tuple[str, ...]] = {}
        for term, coding, span in zip(self.terms, self.codings, self.spans, strict=True):
            names |= {piece.text: piece.names(full) for piece, full in coding}
            names[term.label] = self.columns[span]
        pairs = (zip(names[text], own, strict=True) for text, own in self.centres.items())
        return {name: centre for own in pairs for name, centre in own if centre}


def _subtract_centres(columns: Floats, centres: tuple[float, ...] | None) -> Floats:
    return columns if centres is None else columns - np.array(centres)[:, None]


def code_terms(
    terms: Sequence[Term], components: Mapping[str, Component], intercept: bool = True
) -> dict[Term, Coding]:
    """Decide which factors get contrasts, for `terms` in R's order.

    A factor does if the rest of its term lies within an earlier term; otherwise it gets a column
    for every level. Without an intercept, so does the first factor of all.
    """
    codings: dict[Term, Coding] = {}
    earlier: set[frozenset[str]] = {frozenset()}
    for term in terms:
        coding = []
        for factor in term.factors:
            in_full = False
            if components[factor].contrast is not None and not components[factor].monotonic:
                rest = term.factor_set - {factor}
                spanned = rest in earlier or any(rest <= other for other in earlier)
                in_full, intercept = not (spanned and intercept), True
            coding.append((components[factor], in_full))
        codings[term] = tuple(coding)
        earlier.add(term.factor_set)
    return codings


def make_part(terms: Sequence[Term], codings: Mapping[Term, Coding]) -> Part:
    """The part that holds `terms`."""
    chosen = tuple(codings[term] for term in terms)
    return Part(tuple(Term(tuple(piece.text for piece, _ in coding)) for coding in chosen), chosen)
