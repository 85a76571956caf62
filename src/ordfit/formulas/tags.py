"""Joins random terms that share a tag, as `(1 | p | id)` in the location and in the scale do."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from ordfit.errors import listing, refusal
from ordfit.formulas.formula import Formula, RandomFormula, by_degree


class Joined(NamedTuple):
    """Effects that vary together: those on the location, and those on the log scale."""

    location: RandomFormula
    scale: RandomFormula


def _check_groupings(tag: str, sides: Iterable[Formula]) -> None:
    """A tag serves one grouping factor, or each of the nested ones that `a/b` stands for."""
    used = [[term.grouping for term in side.random if term.tag == tag] for side in sides]
    groupings = list(dict.fromkeys(grouping for own in used for grouping in own))
    distinct = sorted(set(map(frozenset, groupings)), key=len)
    nested = all(outer < inner for outer, inner in pairwise(distinct))
    if not nested or any(own and set(map(frozenset, own)) != set(distinct) for own in used):
        raise refusal(
            "The tag {name} is used with {terms}, but only the effects of one grouping factor can "
            "be correlated. Give each factor a tag of its own, as in (1 | p | person) + "
            "(1 | q | item).",
            name=tag,
            terms=listing(":".join(grouping) for grouping in groupings),
        )


def join_terms(main: Formula, scale: Formula) -> list[Joined]:
    """The random terms of both formulas, with those of one tag and grouping factor as one."""
    for tag in dict.fromkeys(term.tag for term in (*main.random, *scale.random) if term.tag):
        _check_groupings(tag, (main, scale))
    joined: dict[object, list[RandomFormula]] = {}
    for side, formula in enumerate((main, scale)):
        for term in formula.random:
            key = (term.tag, frozenset(term.grouping)) if term.tag else (side, term)
            sides = joined.setdefault(key, [replace(term, terms=(), intercept=False)] * 2)
            terms, intercept = (
                sides[side].terms + term.terms,
                sides[side].intercept | term.intercept,
            )
            sides[side] = replace(sides[side], terms=by_degree(terms), intercept=intercept)
    return [Joined(*sides) for sides in joined.values()]
