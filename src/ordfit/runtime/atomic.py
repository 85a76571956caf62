"""Write a file whole or not at all."""

import io
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ordfit.errors import OrdfitError

_DESCRIPTOR = re.compile(
    r"(?:/dev|/proc/(?P<process>[0-9]+)(?:/task/[0-9]+)?)/fd/(?P<number>[0-9]+)"
)
_MOST_LINKS = 40


def expanded(path: str | os.PathLike[str]) -> Path:
    """`path` with `~` or `~user` as that home. If there is no such user, it is part of the name."""
    alone = len(Path(path).parts) == 1 and str(path) != "~"  # Windows takes any name for a user's.
    return Path(path if alone else os.path.expanduser(path))


def _descriptor(path: Path) -> re.Match[str] | None:
    """The open descriptor that `path` names, as /dev/stdout does, whatever file is behind it."""
    for _ in range(_MOST_LINKS):
        path = Path(os.path.realpath(path.parent), path.name)
        if (found := _DESCRIPTOR.fullmatch(str(path))) or not os.path.islink(path):
            return found
        path = path.parent / path.readlink()
    return None


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is an open descriptor, a pipe or a device: added to, and never replaced."""
    target = expanded(path)
    special = os.path.exists(target) and not (target.is_file() or target.is_dir())
    return special or _descriptor(target) is not None


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once the block ends without an error.

    An existing file keeps its permissions, and a symbolic link keeps pointing at it. A stream keeps
    what it holds, and gets the content after that.
    """
    target = expanded(path)
    try:
        write = _adding(target) if is_stream(target) else _replacing(Path(os.path.realpath(target)))
        with write as draft:
            yield draft
    except BrokenPipeError:
        raise  # The reader has left, which is no fault of the path.
    except OSError as error:
        reason = error.strerror or str(error)
        raise OrdfitError(f"Cannot write {str(path)!r}: {reason}. Choose another path.") from error


@contextmanager
def _adding(target: Path) -> Iterator[BinaryIO]:
    draft = io.BytesIO()  # A Word file is written with seeks, which a stream would get wrong.
    yield draft
    for printed in (sys.stdout, sys.stderr):
        if printed is not None and not printed.closed:
            printed.flush()
    # Opened anew, a descriptor of ours would not share its position with the shell's.
    found = _descriptor(target)
    ours = found and found["process"] in (None, Path(os.path.realpath("/proc/self")).name)
    with (
        open(int(found["number"]), "wb", closefd=False) if found and ours else target.open("ab")
    ) as stream:
        stream.write(draft.getbuffer())


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the folder {str(target.parent)!r} does not exist")
    if target.is_dir():
        raise IsADirectoryError("it is a folder")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("the file is read-only")
    draft = target.with_name(f".ordfit-{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
