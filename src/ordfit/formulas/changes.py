"""A formula in which `.` stands for an earlier one, as in `. ~ . + x`."""

from dataclasses import replace

from ordfit.formulas.formula import Formula, RandomFormula, parse_formula
from ordfit.formulas.syntax import Node, parse, quote


def _with_dot_as(node: Node, old: Node) -> Node:
    if node.kind == "dot":
        return old
    return replace(node, children=tuple(_with_dot_as(child, old) for child in node.children))


def _widens(new: RandomFormula, old: RandomFormula) -> bool:
    """Whether `new` has all the effects of `old`, so that the two could not stand together."""
    same_groups = set(new.grouping) == set(old.grouping)
    return same_groups and new.intercept >= old.intercept and set(new.terms) >= set(old.terms)


def _right_side(node: Node, old: Formula) -> Formula:
    """Terms are matched by their meaning, and one that is taken away must be there."""
    dot = parse(f"({str(replace(old, response=None)).removeprefix('~ ')})")
    summed = node.kind == "chain" and node.text in ("+", "-")
    pieces = zip(("+", *node.signs), node.children, strict=True) if summed else [("+", node)]
    found = Formula()
    for sign, piece in pieces:
        text = _with_dot_as(piece, dot).label
        if sign == "-":
            found = found.drop(text)
            continue
        added = parse_formula(f"~ {text}").random
        kept = (term for term in found.random if not any(_widens(new, term) for new in added))
        found = replace(found, random=tuple(kept)).add(text)
    return found


def changed_formula(old: Formula, change: str) -> str:
    """`change`, with the sides of `old` for its dots. A side that it leaves out stays."""
    right = parse(change)
    left = parse(old.conversion or quote(old.response)) if old.response else None
    if right.kind in ("chain", "unary") and right.text == "~":
        if len(right.children) > 2:
            return change  # The fit refuses it, in the user's own words.
        if right.kind == "chain":
            left = _with_dot_as(right.children[0], left or right.children[0])
        right = right.children[-1]
    dotted = any(node.kind == "dot" for node in right.walk())
    terms = str(_right_side(right, old)) if dotted else f"~ {right.label}"
    return terms if left is None or left.kind == "dot" else f"{left.label} {terms}"
