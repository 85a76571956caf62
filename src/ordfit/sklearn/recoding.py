"""Recovers the classes that scikit-learn replaces by 0, 1, 2, … in their sorted order.

`cross_val_predict`, bagging, voting and stacking do so before they clone an estimator, and tell it
nothing. The codes cannot be told from real ratings, and for text they run alphabetically. The only
record of the classes is with the caller, so a clone looks for it on the call stack.

No public route serves. Metadata routing is off by default, and passes only what a user hands over.
Mapping codes onto sorted `levels` fails when a level is absent from `y`, and cannot refuse a `y`
whose order was lost.
"""

import sys
from collections.abc import Iterator
from traceback import walk_stack
from types import FrameType

import numpy as np
from sklearn.preprocessing import LabelEncoder

from ordfit.data.labels import Values

Recodings = tuple[Values, ...]
"""The classes that each caller replaced, from the outermost inward."""

_ENSEMBLES = {f"sklearn.ensemble._{name}" for name in ("bagging", "voting", "stacking")}


def _callers(frame: FrameType) -> Iterator[FrameType]:
    """The stack, which joblib's dispatching thread continues in the thread that waits for it."""
    for caller, _ in walk_stack(frame):
        yield caller
        if caller.f_code.co_qualname == "cross_val_predict.<locals>.<genexpr>":
            for top in sys._current_frames().values():
                for other, _ in walk_stack(top):
                    if _is_cross_val(other) and other.f_locals["y"] is caller.f_locals.get("y"):
                        yield from (outer for outer, _ in walk_stack(other))
                        return


def _is_cross_val(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__", "")
    return frame.f_code.co_name == "cross_val_predict" and module.startswith("sklearn.")


def _replaced(frame: FrameType) -> Values | None:
    """The classes that this call has replaced by codes, if any."""
    if _is_cross_val(frame):
        holders = [value for value in frame.f_locals.values() if isinstance(value, LabelEncoder)]
    elif frame.f_globals.get("__name__") in _ENSEMBLES:
        holders = [frame.f_locals.get(name) for name in ("self", "ensemble")]
    else:
        return None
    return next((holder.classes_ for holder in holders if hasattr(holder, "classes_")), None)


def find_recodings(known: Recodings) -> Recodings:
    """Those `known` to the estimator that is being cloned, and then those of its callers."""
    for classes in reversed([_replaced(frame) for frame in _callers(sys._getframe())]):
        if classes is not None and not any(np.array_equal(classes, other) for other in known):
            known = (*known, classes)
    return known


def original_classes(recodings: Recodings) -> Values:
    """The user's class for each code that reaches the estimator."""
    classes = recodings[0]
    for inner in recodings[1:]:
        classes = classes[inner]
    return classes
