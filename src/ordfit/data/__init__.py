"""From the user's frame to checked columns, usable rows and an ordered response."""

from .frames import to_pandas
from .labels import label
from .response import Response
from .rows import Dropped

__all__ = ["Dropped", "Response", "label", "to_pandas"]
