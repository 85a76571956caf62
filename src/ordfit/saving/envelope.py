"""The file around a model: one JSON document with a format's name, a version and a checksum."""

import hashlib
import json
import os
import re
from typing import Any

from ordfit import __version__
from ordfit.errors import OrdfitError, refusal
from ordfit.messages import Message
from ordfit.runtime.atomic import atomic_write, expanded

VERSION = 2

_OPENING = re.compile(r'\s*\{\s*"format"\s*:\s*"ordfit-model"(?:\s*,\s*"version"\s*:\s*([0-9]+))?')
_OPENING_BYTES = 1024


def _compact(content: object) -> bytes:
    """The text that the checksum covers, so that indenting a file does it no harm."""
    return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()


def write(path: str | os.PathLike[str], content: object) -> None:
    try:
        body = _compact(content)
    except ValueError:
        raise OrdfitError(
            "A model with an infinite value among its labels or parameters cannot be saved. "
            "Give that label a finite code."
        ) from None
    head = {
        "format": "ordfit-model",
        "version": VERSION,
        "written_by": f"ordfit {__version__}",
        "sha256": hashlib.sha256(body).hexdigest(),
    }
    opening = json.dumps(head).removesuffix("}") + ',\n"content": '
    with atomic_write(path) as stream:
        stream.writelines([opening.encode(), body, b"}\n"])


def damaged(path: str | os.PathLike[str], fault: str) -> OrdfitError:
    return OrdfitError(
        f"The saved model {str(path)!r} is damaged ({fault.removesuffix('.')}). "
        "Use another copy, or save it again."
    )


def _check_opening(path: str | os.PathLike[str], opening: bytes) -> None:
    """A foreign or newer file is known by its first bytes, however large it is."""
    if (found := _OPENING.match(opening.decode(json.detect_encoding(opening), "replace"))) is None:
        raise refusal(
            "{path!r} is {words}. {advice}",
            path=str(path),
            words="not a saved ordfit model" if opening else "empty",
            advice=Message.worded(
                "of.load reads what fit.save wrote; for a data file, use of.read.",
                "A saved model is what --save wrote.",
            ),
        )
    if int(found[1] or 0) > VERSION:
        raise OrdfitError(
            f"{str(path)!r} was saved by a newer ordfit, in format version {int(found[1])}; this "
            f"one reads up to version {VERSION}. Upgrade with: pip install --upgrade ordfit"
        )


def read(path: str | os.PathLike[str]) -> tuple[int, Any]:
    """The format version and the content of a whole and unaltered file."""
    try:
        with expanded(path).open("rb") as stream:
            opening = stream.read(_OPENING_BYTES)
            _check_opening(path, opening)
            text = opening + stream.read()
    except OSError as error:
        raise OrdfitError(f"Cannot read {str(path)!r}: {error.strerror}. Check the path.") from None
    try:
        document = json.loads(text)
        del text
        checksum = hashlib.sha256(_compact(document.get("content"))).hexdigest()
    except (RecursionError, ValueError):
        raise damaged(path, "it is cut short, or is no longer JSON") from None
    if document.get("version") not in range(1, VERSION + 1):
        raise damaged(path, "it has no known version")
    if document.get("sha256") != checksum:
        raise damaged(path, "its content does not match its checksum")
    return document["version"], document.get("content")
