"""The functions and operators that a formula may use. Nothing else is ever called."""

from collections.abc import Callable

import numpy as np

from ordfit.arrays import Floats
from ordfit.data.labels import Values
from ordfit.errors import OrdfitError, suggestion
from ordfit.formulas.foreign import equivalent_advice
from ordfit.formulas.syntax import Node, syntax_error

OPERATORS: dict[str, Callable[[Values, Values], Values]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}
MATHS: dict[str, Callable[[Values], Values]] = {
    "abs": np.abs,
    "acos": np.arccos,
    "as.integer": np.trunc,
    "as.numeric": np.asarray,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "ceiling": np.ceil,
    "cos": np.cos,
    "exp": np.exp,
    "expm1": np.expm1,
    "floor": np.floor,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "offset": np.asarray,
    "sign": np.sign,
    "sin": np.sin,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
    "trunc": np.trunc,
}
SUMMARIES = ("mean", "sd", "median", "min", "max")
FACTOR_FUNCTIONS = ("factor", "as.factor", "ordered", "as.ordered", "C")
BASES = ("poly", "bs", "ns")
LISTS = ("c", "rev", "seq")
_CONVERSIONS = (*FACTOR_FUNCTIONS, "as.integer", "as.numeric", "as.character", "I")

# Each function's arguments, in R's order. A question mark follows an optional one.
_SIGNATURES = {
    **dict.fromkeys(
        (*MATHS, *SUMMARIES, *FACTOR_FUNCTIONS, "I", "center", "as.character", "rev", "mo"), "x"
    ),
    "factor": "x levels? labels? ordered?",
    "ordered": "x levels? labels?",
    "seq": "from to by?",
    "relevel": "x ref",
    "log": "x base?",
    "round": "x digits?",
    "pmin": "x y",
    "pmax": "x y",
    "ifelse": "test yes no",
    "scale": "x center? scale?",
    "poly": "x degree? raw?",
    "bs": "x df? knots? degree? intercept? Boundary.knots?",
    "ns": "x df? knots? intercept? Boundary.knots?",
}


def round_like_r(x: Floats, digits: int) -> Floats:
    """The nearer of the two candidates as they are stored, or on a tie the even one."""
    unit = 10.0**digits
    steps = np.floor(x * unit)
    below, above = steps / unit, np.ceil(x * unit) / unit
    down = (x - below < above - x) | ((x - below == above - x) & (steps % 2 == 0))
    return np.where(down, below, above)


def arguments(call: Node) -> dict[str, Node]:
    """A call's arguments by name."""
    signature = _SIGNATURES[call.text].split()
    names = [name.rstrip("?") for name in signature]
    pairs = list(zip(call.signs, call.children, strict=True))
    given = {key: child for key, child in pairs if key}
    for key in given:
        if key not in names:
            raise OrdfitError(f"{call.text}() has no argument {key!r}. {suggestion(key, names)}")
    free = [name for name in names if name not in given]
    given |= zip(free, (child for key, child in pairs if not key), strict=False)
    if len(given) < len(pairs) or any(n not in given for n in signature if not n.endswith("?")):
        raise OrdfitError(f"The arguments of {call.label} must be {call.text}({', '.join(names)}).")
    return given


def conversions(piece: Node) -> tuple[Node, list[Node]]:
    """The `y` of `as.integer(factor(y))`, and the calls around it from the inside out."""
    calls: list[Node] = []
    while piece.kind == "call" and piece.text in _CONVERSIONS:
        calls.insert(0, piece)
        piece = arguments(piece)["x"]
    return piece, calls


def check_calls(source: str, piece: Node, *, response: bool = False) -> None:
    """Refuse an unlisted function, or wrong arguments, anywhere in `piece`."""
    for node in piece.walk():
        if node.kind == "dot":
            raise syntax_error(source, node.start, "A . cannot stand inside a function.")
        if node.kind != "call" or (node.text == "c" and node is not piece):
            continue
        if node.text not in _SIGNATURES:
            bare = node.text.rpartition(".")[2]
            hint = suggestion(bare, sorted(_SIGNATURES))
            message = f"A formula cannot call {node.text}(). {hint} Or compute the column first."
            raise syntax_error(source, node.start, equivalent_advice(node) or message)
        if node.text == "offset" and node is not piece:
            raise syntax_error(source, node.start, "Add offset() as a term of its own.")
        if node.text == "mo" and (response or node is not piece):
            message = "mo() goes around a whole predictor, as in y ~ mo(x) or y ~ mo(x) * group."
            raise syntax_error(source, node.start, message)
        try:
            given = arguments(node)
        except OrdfitError as error:
            raise syntax_error(source, node.start, str(error)) from None
        if not response and ("labels" in given or node.text == "as.character"):
            what = "labels =" if "labels" in given else "as.character()"
            message = (
                f"Only the response takes {what} in a formula. Recode a predictor in the data."
            )
            raise syntax_error(source, node.start, message)
    if not piece.variables:
        raise syntax_error(source, piece.start, f"{piece.label} uses no column of the data.")
