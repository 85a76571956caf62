"""Centring of the scale's numeric columns, which sets where the latent scale equals one.

Thresholds and location coefficients are in that unit. At the year 0 it can be 1e18 times an
ordinary row's, and so uncertain that no Wald test has any power.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np

from ordfit.formulas.components import Component
from ordfit.formulas.evaluation import Evaluator, unwrap
from ordfit.formulas.functions import arguments
from ordfit.formulas.parts import Coding, Part
from ordfit.formulas.syntax import parse


def centred(part: Part, rows: Evaluator) -> Part:
    """`part` with each number that does not span 0 on `rows` centred at its mean.

    The columns and a constant span what they did before. Where centring a number inside an
    interaction would change that, as in `g:year` without `g`, the product is centred instead.
    """
    pieces = {piece.text: piece for piece in part.components}
    centres = {text: own for text, piece in pieces.items() if any(own := _centre(piece, rows))}
    present = {frozenset[str](), *(term.factor_set for term in part.terms)}
    products, used = {}, set[str]()
    for term, coding in zip(part.terms, part.codings, strict=True):
        moved = term.factor_set & centres.keys()
        margins = (term.factor_set.difference(some) for some in _subsets(moved))
        if all(rest in present for rest in margins) and not (
            moved and _spans_more_than_contrasts(coding)
        ):
            used |= moved
        else:
            columns = Part((term,), (coding,)).term_columns(0, rows)
            products[term.label] = tuple(np.average(columns, 1, rows.weights).tolist())
    return replace(part, centres={t: own for t, own in centres.items() if t in used} | products)


def _subsets(texts: frozenset[str]) -> Iterator[tuple[str, ...]]:
    return (some for size in range(len(texts)) for some in combinations(texts, size + 1))


def _spans_more_than_contrasts(coding: Coding) -> bool:
    """Whether the term gives indicators to a factor whose contrasts are of less than full rank."""
    return any(full and piece.width(False) < len(piece.levels) - 1 for piece, full in coding)


def _centre(piece: Component, rows: Evaluator) -> tuple[float, ...]:
    """The mean of each column that does not span 0, and 0 for the others. Empty for a factor."""
    node = unwrap(parse(piece.text))
    chosen = (node.kind, node.text) == ("call", "scale") and "center" in arguments(node)
    if piece.contrast is not None or chosen:
        return ()
    columns = piece.columns(rows, False)
    low, high = columns.min(axis=1), columns.max(axis=1)
    apart = ((low > 0) | (high < 0)) & (low < high)
    return tuple(np.where(apart, np.average(columns, 1, rows.weights), 0.0).tolist())
