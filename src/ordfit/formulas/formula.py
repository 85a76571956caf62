"""A formula's tree expanded into terms, by the algebra of R and lme4."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, reduce
from operator import or_

from ordfit import limits
from ordfit.errors import OrdfitError, suggestion
from ordfit.formulas.foreign import equivalent_advice
from ordfit.formulas.functions import FACTOR_FUNCTIONS, arguments, check_calls, conversions
from ordfit.formulas.syntax import Node, parse, quote, syntax_error

_MOST_PRODUCTS = 200 * limits.COLUMNS


@dataclass(frozen=True)
class Term:
    """A main effect or an interaction. `a:b` equals `b:a`."""

    factors: tuple[str, ...] = field(compare=False)
    """What is multiplied, each as formula text: `("temp", "log(age)")`."""
    factor_set: frozenset[str] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "factor_set", frozenset(self.factors))

    @property
    def label(self) -> str:
        """The term as formula text."""
        return ":".join(self.factors)

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns of the data that the term reads."""
        return variables_of(self.factors)

    @property
    def tree(self) -> Node:
        """The term's syntax."""
        return parse(self.label)

    def contains(self, other: "Term") -> bool:
        """Whether `other` is marginal to this term, as `a` is to `a:b`."""
        return other.factor_set < self.factor_set

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class RandomFormula:
    """A random term as the formula writes it: `(1 + x | g)`, for one grouping factor."""

    grouping: tuple[str, ...]
    terms: tuple[Term, ...]
    intercept: bool
    correlated: bool
    tag: str | None = None
    """The `p` of `(1 | p | g)`. Terms with one tag are correlated, even across formulas."""

    @property
    def label(self) -> str:
        """The term as formula text."""
        effects = " + ".join([str(int(self.intercept)), *(term.label for term in self.terms)])
        bar = "||" if not self.correlated else "|" if self.tag is None else f"| {self.tag} |"
        return f"({effects} {bar} {':'.join(map(quote, self.grouping))})"

    def __str__(self) -> str:
        return self.label


@dataclass(frozen=True)
class Formula:
    """A parsed formula. `str()` gives text that parses to an equal one."""

    response: str | None = None
    terms: tuple[Term, ...] = ()
    """In R's order: by degree, then as written."""
    offsets: tuple[str, ...] = ()
    random: tuple[RandomFormula, ...] = ()
    intercept: bool = True
    conversion: str | None = None
    """The left side, where it is more than the name: `ordered(y, levels = 1:5)`."""

    def __str__(self) -> str:
        pieces = [*map(str, self.terms), *self.offsets, *map(str, self.random)]
        right = " + ".join(pieces if self.intercept else ["0", *pieces]) or "1"
        if self.response is None:
            return f"~ {right}"
        return f"{self.conversion or quote(self.response)} ~ {right}"

    def add(self, terms: str | Term | RandomFormula) -> "Formula":
        """The formula with more terms: `"a:b"`, `"(1 | item)"`."""
        more = parse_formula(f"~ {terms}")
        return replace(
            self,
            terms=by_degree((*self.terms, *more.terms)),
            offsets=tuple(dict.fromkeys((*self.offsets, *more.offsets))),
            random=tuple(dict.fromkeys((*self.random, *more.random))),
        )

    def drop(self, terms: str | Term | RandomFormula) -> "Formula":
        """The formula without these terms, which it must have."""
        less = parse_formula(f"~ {terms}")
        present = (*self.terms, *self.offsets, *self.random)
        for term in (*less.terms, *less.offsets, *less.random):
            if term not in present:
                hint = f" {suggestion(term, map(str, present))}" if present else ""
                raise OrdfitError(f"{self} has no term {term}.{hint}")
        return replace(
            self,
            terms=tuple(term for term in self.terms if term not in less.terms),
            offsets=tuple(term for term in self.offsets if term not in less.offsets),
            random=tuple(term for term in self.random if term not in less.random),
        )

    def droppable(self) -> tuple[Term, ...]:
        """The terms that no other term contains."""
        return tuple(t for t in self.terms if not any(other.contains(t) for other in self.terms))

    @property
    def factors(self) -> tuple[str, ...]:
        """Everything that the fixed terms and random slopes multiply."""
        terms = (*self.terms, *(term for random in self.random for term in random.terms))
        return tuple(dict.fromkeys(factor for term in terms for factor in term.factors))

    @property
    def grouping(self) -> tuple[str, ...]:
        """The grouping columns."""
        return tuple(dict.fromkeys(name for random in self.random for name in random.grouping))


def variables_of(pieces: Iterable[str]) -> tuple[str, ...]:
    """The columns that these pieces of formula text read."""
    return tuple(dict.fromkeys(name for piece in pieces for name in parse(piece).variables))


def by_degree(terms: Iterable[Term]) -> tuple[Term, ...]:
    """Distinct terms in R's order."""
    return tuple(sorted(dict.fromkeys(terms), key=lambda term: len(term.factors)))


def has_dot(text: str) -> bool:
    """Whether the formula `text` uses `.` for all other columns."""
    return "." in text and any(node.kind == "dot" for node in parse(text).walk())


def parse_formula(text: str, columns: Sequence[str] = ()) -> Formula:
    """Parse `y ~ terms`, `~ terms` or `terms`.

    A `.` stands for those of `columns` that are neither the response nor a grouping column.
    """
    return _parse_formula(text, tuple(columns))


@lru_cache(maxsize=256)
def _parse_formula(text: str, columns: tuple[str, ...]) -> Formula:
    right, response, conversion = parse(text), None, None
    if right.kind in ("chain", "unary") and right.text == "~":
        if len(right.children) > 2:
            raise syntax_error(text, right.children[2].start, "A formula has only one ~.")
        if right.kind == "chain":
            response, conversion = _response(text, right.children[0])
        right = right.children[-1]
    bars = [node.children[0] for node in right.walk() if _is_random(node)]
    taken = {response, *(name for bar in bars for name in bar.children[-1].variables)}
    others = [name for name in columns if name not in taken]
    return replace(
        _Expansion(text, others).formula(right), response=response, conversion=conversion
    )


def _response(source: str, left: Node) -> tuple[str, str | None]:
    """The response's column, and the left side's text if it converts that column."""
    if left.kind == "call":
        check_calls(source, left, response=True)
    inner, calls = conversions(left)
    name = _column(source, inner, "The response")
    given = [argument for call in calls for argument in arguments(call).items()]
    for key, node in given:
        if key != "x" and node.variables:
            message = (
                f"Write out the {key}, as in c('low', 'high') or 1:5, in place of {node.label}."
            )
            raise syntax_error(source, node.start, message)
    plain = all(call.text in FACTOR_FUNCTIONS and len(call.children) == 1 for call in calls)
    return name, None if plain else left.label


def _column(source: str, node: Node, role: str) -> str:
    """The name in `y`, `factor(y)` or `ordered(y)`."""
    if node.kind == "call" and node.text in FACTOR_FUNCTIONS and len(node.children) == 1:
        node = node.children[0]
    if node.kind != "name":
        message = (
            f"{role} must be one column, not {node.label}. Compute it in the data first, or put "
            "backticks around a name with spaces or signs."
        )
        raise syntax_error(source, node.start, equivalent_advice(node) or message)
    return node.text


def _is_random(node: Node) -> bool:
    inner = node.children[0] if node.kind == "brackets" else None
    return inner is not None and inner.kind == "chain" and inner.text in ("|", "||")


_Terms = dict[int, None]
"""An ordered set of terms. Each bit of a term stands for one factor."""


class _Expansion:
    """Expands a right-hand side into terms, carrying its offsets and random terms along."""

    def __init__(self, source: str, others: Sequence[str]) -> None:
        self.source = source
        self.others = others
        self.bits: dict[str, int] = {}
        self.nodes: list[Node] = []
        self.intercept = True
        self.products = 0

    def formula(self, tree: Node) -> Formula:
        terms, offsets, random = [], [], []
        for nodes in map(self.factors, self.expand(tree)):
            special = [n for n in nodes if _is_random(n) or (n.kind, n.text) == ("call", "offset")]
            if not special:
                terms.append(Term(tuple(node.label for node in nodes)))
            elif len(nodes) > 1:
                raise self.error(special[0], f"Add {special[0].label} with +; it cannot interact.")
            elif special[0].kind == "call":
                offsets.append(special[0].label)
            else:
                random.extend(self.random_terms(special[0].children[0]))
        distinct = tuple(dict.fromkeys(random))
        return Formula(None, by_degree(terms), tuple(offsets), distinct, self.intercept)

    def random_terms(self, bar: Node) -> list[RandomFormula]:
        tag = self.tag(bar)
        effects = _Expansion(self.source, ()).formula(bar.children[0])
        if effects.random or effects.offsets:
            raise self.error(bar, "A random term cannot hold an offset or another random term.")
        if not effects.terms and not effects.intercept:
            raise self.error(bar, "This random term has no effects. Write (1 | id).")
        groups = _Expansion(self.source, ())
        groupings = [
            tuple(_column(self.source, node, "A grouping factor") for node in groups.factors(term))
            for term in groups.expand(bar.children[-1])
        ]
        if not groupings:
            raise self.error(bar, "A grouping column must follow the bar, as in (1 | id).")
        shared = effects.terms, effects.intercept, bar.text == "|", tag
        return [RandomFormula(grouping, *shared) for grouping in groupings]

    def tag(self, bar: Node) -> str | None:
        if len(bar.children) == 2:
            return None
        if bar.signs != ("|", "|") or bar.children[1].kind not in ("name", "number"):
            raise self.error(
                bar,
                "A random term has one bar, as in (1 + x | id), or a tag between two single "
                "bars, as in (1 | p | id).",
            )
        return bar.children[1].label

    def factors(self, term: int) -> list[Node]:
        found = []
        while term:
            lowest = term & -term
            found.append(self.nodes[lowest.bit_length() - 1])
            term ^= lowest
        return found

    def expand(self, node: Node, adding: bool = True) -> _Terms:
        if node.kind in ("name", "call") or _is_random(node):
            return {self.bit(node): None}
        if node.kind == "brackets":
            return self.expand(node.children[0], adding)
        if node.kind == "dot":
            if not self.others:
                raise self.error(node, "There are no other columns for . to stand for here.")
            return {self.bit(Node("name", name, node.start)): None for name in self.others}
        if node.kind == "number" and node.text in ("0", "1"):
            self.intercept = (node.text == "1") == adding
            return {}
        if node.kind == "unary" and node.text in "+-":
            terms = self.expand(node.children[0], adding == (node.text == "+"))
            return terms if node.text == "+" else {}
        if node.kind == "chain":
            return self.chain(node, adding)
        if node.kind == "text":
            raise self.error(node, f"Put a column's name in backticks, not quotes: `{node.text}`.")
        raise self.error(node, f"{node.label} is not a term. For arithmetic write I(x * 2).")

    def bit(self, node: Node) -> int:
        if node.label not in self.bits:
            if node.kind == "call":
                check_calls(self.source, node)
            self.check_size(len(self.nodes) + 1)
            self.bits[node.label] = 1 << len(self.nodes)
            self.nodes.append(node)
        return self.bits[node.label]

    def chain(self, node: Node, adding: bool) -> _Terms:
        if node.text in ("|", "||"):
            raise self.error(node, "Put brackets around a random term, as in x + (1 | id).")
        terms = self.expand(node.children[0], adding)
        for sign, child in zip(node.signs, node.children[1:], strict=True):
            if sign == "^":
                terms = self.power(terms, *node.children)
                continue
            if sign not in ("+", "-", ":", "*", "/", "%in%"):
                raise self.error(node, f"Put a calculation inside I(), as in I({node.label}).")
            right = self.expand(child, adding != (sign == "-"))
            if sign == "+":
                terms |= right
            elif sign == "-":
                for term in right:
                    terms.pop(term, None)
            elif not terms or not right:
                raise self.error(node, f"{sign} needs a column on each side.")
            else:
                terms = self.interact(sign, terms, right)
            self.check_size(len(terms))
        return terms

    def interact(self, sign: str, left: _Terms, right: _Terms) -> _Terms:
        if sign == "/":
            return left | self.product({reduce(or_, left): None}, right)
        if sign == "%in%":
            return self.product(left, {reduce(or_, right): None})
        return (
            self.product(left, right) if sign == ":" else left | right | self.product(left, right)
        )

    def power(self, base: _Terms, written: Node, exponent: Node) -> _Terms:
        if exponent.kind != "number" or not exponent.text.isdigit() or exponent.text == "0":
            raise self.error(exponent, "^ takes a whole number here. For a power write I(x^0.5).")
        if written.kind in ("name", "call") and exponent.text != "1":
            meant = f"I({written.label}^{exponent.text})"
            raise self.error(exponent, f"^ crosses terms and leaves one as it is. Write {meant}.")
        terms = base
        for _ in range(min(int(exponent.text), len(base)) - 1):
            terms = self.product(base, terms)
        return terms

    def product(self, left: _Terms, right: _Terms) -> _Terms:
        self.products += len(left) * len(right)
        terms: _Terms = {}
        for first in left:
            terms |= dict.fromkeys(first | second for second in right)
            self.check_size(len(terms))
        return terms

    def check_size(self, terms: int) -> None:
        if terms > limits.COLUMNS or self.products > _MOST_PRODUCTS:
            raise OrdfitError(
                f"The formula expands to too many terms; the limit is {limits.COLUMNS:,}. "
                "Use fewer predictors or lower interactions, as in (a + b + c)^2."
            )

    def error(self, node: Node, message: str) -> OrdfitError:
        return syntax_error(self.source, node.start, message)
