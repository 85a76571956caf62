"""Formula text to a tree and back, with R's precedence of operators."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from ordfit import limits
from ordfit.data import label
from ordfit.errors import OrdfitError, refusal

TRUTHS = {"TRUE": True, "FALSE": False, "True": True, "False": False}
_NAME = r"(?:[^\W\d]|\.(?!\d))(?:[\w.]|[^\x00-\xbf\s\u2000-\u2bff])*"
_TOKEN = re.compile(
    rf"""(?P<space>\s+|(?:splines|stats|base|brms|rms|mgcv)::(?=[\w.]+\())
    |(?P<number>[0-9]+L\b|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<word>{_NAME})
    |(?P<name>`(?:[^`]|``)+`)
    |(?P<text>"[^"]*"|'[^']*')
    |(?P<sign>%in%|%%|%/%|\*\*|\|\||[<>=!]=|[-+*/^:|&!<>~(),=])
    |(?P<unknown>.)""",
    re.VERBOSE | re.DOTALL,
)
_RANKS = ("~", "| ||", "&", "!", "== != < > <= >=", "+ -", "* /", "%in% %% %/%", ":", "unary", "^")
_RANK = {sign: rank for rank, signs in enumerate(_RANKS) for sign in signs.split()}
_SWITCHES = ("raw", "intercept", "center", "scale", "ordered")
_TOO_DEEP = f"The formula nests more than {limits.FORMULA_NESTING} deep. Simplify it."
_TIGHT = ("^", ":", "/")

Kind = Literal["name", "dot", "number", "text", "truth", "call", "brackets", "unary", "chain"]


@dataclass(frozen=True)
class Node:
    """A piece of a formula. A chain is a run of operators of one rank, such as `a + b - c`."""

    kind: Kind
    text: str
    start: int
    """Where in the formula an error about this piece points."""
    children: tuple["Node", ...] = ()
    signs: tuple[str, ...] = ()
    """A chain's operators, or the names of a call's arguments ("" for one given by position)."""

    @cached_property
    def label(self) -> str:
        """The piece as formula text, spaced as R spaces it."""
        parts = [child.label for child in self.children]
        match self.kind:
            case "name":
                return quote(self.text)
            case "text":
                return f"'{self.text}'" if '"' in self.text else f'"{self.text}"'
            case "call":
                named = zip(self.signs, parts, strict=True)
                return f"{self.text}({', '.join(f'{k} = {v}' if k else v for k, v in named)})"
            case "brackets":
                return f"({parts[0]})"
            case "unary":
                return self.text + parts[0]
            case "chain":
                signs = (sign if sign in _TIGHT else f" {sign} " for sign in self.signs)
                return parts[0] + "".join(s + p for s, p in zip(signs, parts[1:], strict=True))
        return self.text

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The columns that the piece reads."""
        return tuple(dict.fromkeys(node.text for node in self.walk() if node.kind == "name"))

    @cached_property
    def height(self) -> int:
        """The number of pieces on the longest path down from this one."""
        return 1 + max((child.height for child in self.children), default=0)

    def walk(self) -> Iterator["Node"]:
        """This piece and everything inside it, but for the tag in `(1 | p | id)`."""
        yield self
        tagged = self.kind == "chain" and self.signs == ("|", "|")
        for child in self.children[:: 1 + tagged]:
            yield from child.walk()


def quote(name: str) -> str:
    """A column's name as a formula must spell it."""
    plain = re.fullmatch(_NAME, name) and name != "." and name not in TRUTHS
    return name if plain else f"`{name.replace('`', '``')}`"


def syntax_error(source: str, start: int, message: str) -> OrdfitError:
    """An error that shows the formula, with a mark under the place `start`."""
    first = max(0, start - 60)
    excerpt = re.sub(r"\s", " ", source[first : start + 30])
    place = f"\n    {excerpt}\n    {' ' * (start - first)}^"
    return refusal("{words}{terms}", words=message, terms=place)


@lru_cache(maxsize=1024)
def parse(source: str) -> Node:
    """The tree of a formula, or of any piece of one."""
    if len(source) > limits.FORMULA_LENGTH:
        raise OrdfitError(
            f"The formula has {len(source):,} characters; the limit is "
            f"{limits.FORMULA_LENGTH:,}. Write . for all the other columns."
        )
    parser = _Parser(source)
    tree = parser.expression(0, 0)
    if parser.next.kind != "end":
        raise parser.unexpected()
    return tree


class _Token(NamedTuple):
    kind: str
    text: str
    start: int


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        tokens = [
            _Token(str(found.lastgroup), "^" if found[0] == "**" else found[0], found.start())
            for found in _TOKEN.finditer(source)
            if found.lastgroup != "space"
        ]
        self.pending = [_Token("end", "", len(source)), *reversed(tokens)]

    @property
    def next(self) -> _Token:
        return self.pending[-1]

    def next_rank(self) -> int:
        binary = self.next.kind == "sign" and self.next.text != "!"
        return _RANK.get(self.next.text, -1) if binary else -1

    def expression(self, lowest: int, depth: int) -> Node:
        """Read on for as long as the operators rank at least `lowest`."""
        node = self.operand(depth)
        while (rank := self.next_rank()) >= lowest:
            start, children, signs = self.next.start, [node], []
            while self.next_rank() == rank:
                signs.append(self.pending.pop().text)
                # A power binds to the right: a^b^c is a^(b^c).
                is_power = signs[-1] == "^"
                children.append(self.expression(rank + (not is_power), depth + is_power))
            node = Node("chain", signs[0], start, tuple(children), tuple(signs))
            if node.height > 3 * limits.FORMULA_NESTING:
                raise syntax_error(self.source, start, _TOO_DEEP)
        return node

    def operand(self, depth: int) -> Node:
        kind, text, start = self.next
        if depth > limits.FORMULA_NESTING:
            raise syntax_error(self.source, start, _TOO_DEEP)
        if kind in ("end", "unknown") or (kind == "sign" and text not in ("(", "-", "+", "!", "~")):
            raise self.unexpected()
        self.pending.pop()
        if text == "(":
            inner = self.expression(1, depth + 1)
            self.close(start)
            return Node("brackets", text, start, (inner,))
        if kind == "sign":
            inner = self.expression(_RANK.get(text if text in "!~" else "unary", 0) + 1, depth + 1)
            return Node("unary", text, start, (inner,))
        if kind == "number":
            if (number := float(text.removesuffix("L"))) == float("inf"):
                raise syntax_error(self.source, start, "This number is too large.")
            return Node("number", label(number), start)
        if kind == "text":
            return Node("text", text[1:-1], start)
        if kind == "name":
            return Node("name", text[1:-1].replace("``", "`"), start)
        if self.next.text == "(":
            return self.call(text, start, depth + 1)
        return Node("dot" if text == "." else "truth" if text in TRUTHS else "name", text, start)

    def call(self, function: str, start: int, depth: int) -> Node:
        opening = self.pending.pop().start
        arguments, keys = [], []
        while self.next.text != ")":
            named = self.next.kind == "word" and self.pending[-2].text == "="
            keys.append(self.next.text if named else "")
            if named:
                del self.pending[-2:]
            argument = self.expression(1, depth)
            if keys[-1] in _SWITCHES and argument.label in ("T", "F"):
                argument = Node(
                    "truth", "TRUE" if argument.text == "T" else "FALSE", argument.start
                )
            arguments.append(argument)
            if self.next.text != ",":
                break
            self.pending.pop()
        self.close(opening)
        return Node("call", function, start, tuple(arguments), tuple(keys))

    def close(self, opening: int) -> None:
        if self.next.kind == "end":
            raise syntax_error(self.source, opening, "This bracket is never closed.")
        if self.next.text != ")":
            raise self.unexpected()
        self.pending.pop()

    def unexpected(self) -> OrdfitError:
        kind, text, start = self.next
        if kind == "end":
            message = "The formula ends where a term should follow. Write 1 for no predictors."
        elif text in ("`", "'", '"'):
            message = "This quotation mark is never closed."
        elif kind == "sign":
            message = f"The formula cannot have {text!r} here. It reads like y ~ a + b + (1 | id)."
        else:
            message = (
                f"The formula cannot have {text!r} here. Join terms with +, and put backticks "
                "around a name with spaces or signs, like `age (years)`."
            )
        return syntax_error(self.source, start, message)
