"""Write a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ordfit.errors import OrdfitError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once the block ends without an error.

    An existing file keeps its permissions, and a symbolic link keeps pointing at it.
    """
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():
            # A pipe or device must not be replaced. A folder fails here, with the system's words.
            with target.open("wb") as stream:
                yield stream
        else:
            with _replacing(Path(os.path.realpath(target))) as draft:
                yield draft
    except OSError as error:
        reason = error.strerror or str(error)
        raise OrdfitError(f"Cannot write {str(path)!r}: {reason}. Choose another path.") from error


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    if not target.parent.is_dir():
        raise FileNotFoundError(f"the folder {str(target.parent)!r} does not exist")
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
