"""A tick-all-that-apply question in a formula, where it stands for all its options."""

from collections.abc import Iterator
from typing import TypeVar

import pandas as pd

from ordfit.formulas.syntax import Node, parse, quote

Given = TypeVar("Given")


def _bare_names(node: Node) -> Iterator[Node]:
    if node.kind == "name":
        yield node
    elif node.kind != "call":
        for child in node.children:
            yield from _bare_names(child)


def with_options(formula: Given, frame: pd.DataFrame) -> Given | str:
    """`formula` with the columns of each question that `of.read` listed, in place of its name."""
    if not isinstance(formula, str) or not (questions := frame.attrs.get("ticks")):
        return formula
    text: str = formula
    for node in reversed([own for own in _bare_names(parse(text)) if own.text in questions]):
        length = len(node.text) + (text[node.start] == "`") * (2 + node.text.count("`"))
        options = " + ".join(map(quote, questions[node.text]))
        text = f"{text[: node.start]}({options}){text[node.start + length :]}"
    return text
