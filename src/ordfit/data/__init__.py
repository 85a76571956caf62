"""From the user's frame to checked columns, usable rows and an ordered response."""

from ordfit.data.frames import to_pandas
from ordfit.data.labels import label
from ordfit.data.response import Response
from ordfit.data.rows import Dropped

__all__ = ["Dropped", "Response", "label", "to_pandas"]
