"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from ordfit.errors import OrdfitError


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import in the block into the line that installs `extra`."""
    try:
        yield
    except ImportError as error:
        raise OrdfitError(
            f"{purpose} needs the package {error.name!r}. "
            f'Install it with: pip install "ordfit[{extra}]"'
        ) from error
