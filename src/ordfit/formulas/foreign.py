"""Terms of other packages' formulas, each with the way to the same model here."""

from ordfit.formulas.syntax import Node
from ordfit.messages import Message

_SPLINE = "For a smooth curve write ns({x}, df = 4), a natural cubic spline."
_NOMINAL = "For category-specific effects leave it out, and pass {nominal=terms}."
_ADVICE = {
    **dict.fromkeys(("s", "te", "ti", "t2", "gp", "lo", "pspline", "sm.ns"), _SPLINE),
    **dict.fromkeys(("cs", "cse"), _NOMINAL),
    "rcs": "Write ns({x}, df = k - 1), which is a restricted cubic spline with k knots.",
    "lsp": "For a linear spline write bs({x}, knots = c(...), degree = 1).",
    "pol": "Write poly({x}, 2, raw = TRUE).",
    "catg": "Write factor({x}).",
    "cut": "For steps write comparisons, as in I({x} > 30) + I({x} > 60).",
    "interaction": "Write a:b for an interaction, and (1 | a:b) for groups made of two columns.",
    "gr": "Write the grouping column by itself, as in (1 | {x}).",
    "cluster": "Leave it out, and pass {cluster=x}.",
    "strata": "For survey strata pass {strata=x}; for thresholds of their own, {nominal=terms}.",
    "weights": "Leave it out, and pass {weights=x} for counts, or {sampling_weights=x}.",
    "thres": "Leave it out, and list the categories with {levels=[...]}. For thresholds that "
    'differ between groups pass {nominal="~ group"}.',
    "cbind": 'Give each count a row with its answer, and pass {weights="count"}.',
}
_ADVICE |= {"resp_thres": _ADVICE["thres"], "resp_weights": _ADVICE["weights"]}


def equivalent_advice(piece: Node) -> Message | None:
    """How to write in ordfit the first call in `piece` that belongs to another package, if any."""
    for node in piece.walk():
        if node.kind == "call" and node.text in _ADVICE:
            subject = node.children[0].label if node.children else "x"
            advice = Message(_ADVICE[node.text], x=subject, terms=f"~ {subject}")
            return Message.worded(f"A formula cannot call {node.text}(). ").then(advice)
    return None
