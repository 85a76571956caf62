"""What ordfit raises and warns, and the wording that its messages share."""

import contextlib
import difflib
import inspect
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import LiteralString

from ordfit.messages import Message, spelled_out

_OWN_FRAMES = (os.path.dirname(__file__) + os.sep, contextlib.__file__)


class _Raised(Exception):
    """Quotes users' labels, which must never act on the terminal that shows them."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(spelled_out(arg) if isinstance(arg, str) else arg for arg in args))
        given = args[0] if args else ""
        self.message = given if isinstance(given, Message) else Message.worded(str(self))
        """The record behind the text."""


class OrdfitError(_Raised, ValueError):
    """Something that the user can mend. The message names the cause and the remedy."""


class OrdfitWarning(_Raised, UserWarning):
    """A caution about a result. A sound fit gives none."""


def refusal(template: LiteralString, /, code: str = "", **fields: object) -> OrdfitError:
    """The error for a `Message`. Use it wherever an error names an option or quotes data."""
    return OrdfitError(Message(template, code, **fields))


def caution(message: str) -> None:
    """Give an `OrdfitWarning` that points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_OWN_FRAMES):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, OrdfitWarning, stacklevel=level)


def listing(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """`a, b and c`, cut short after `most` items."""
    words = [str(item).replace("\n", r"\n") for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def message_listing(items: Sequence[Message], most: int = 8) -> Message:
    """A `listing` in which each item keeps its fields."""
    joints = listing("\0" * len(items), most).split("\0")[1:]
    return Message("").then(*(text for pair in zip(items, joints, strict=False) for text in pair))


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the near miss for `name`, or else lists the choices."""
    choices = {str(choice).lower(): choice for choice in known}
    close = difflib.get_close_matches(str(name).lower(), choices, n=1)
    if close:
        return f"Did you mean {choices[close[0]]!r}?"
    return f"Choose from {listing(map(repr, choices.values()), most=20, last='or')}."


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value of `option` that is not among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise OrdfitError(f"Unknown {option} {value!r}. {suggestion(value, choices)}")


def check_options(function: str, given: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first of the keyword arguments `given` that is not `known`."""
    for name in given:
        if name not in known:
            raise OrdfitError(f"{function}() has no option {name!r}. {suggestion(name, known)}")


def refuse_unknown(function: Callable[..., object], unknown: Collection[str]) -> None:
    """Refuse what `function` caught in `**unknown`, and offer the nearest of its own arguments."""
    if unknown:
        own = inspect.signature(function).parameters.values()
        named = [p.name for p in own if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        check_options(function.__name__, unknown, named)
