"""Words for the direction of a response's scale that hold whichever way round it was fitted."""

from typing import NamedTuple

import numpy as np

from ordfit.data import Response

_MOST_NAMED = 25
"""The end of a longer numeric scale is one participant's value, and needs no name."""


class Direction(NamedTuple):
    """How the model's order of the categories is spoken of. Labels have no higher or lower."""

    onward: str
    """Of a later category: "higher", "lower" or "later"."""
    backward: str
    after: str
    """Of what comes after a category: "above", "below" or "after"."""
    before: str
    end: str
    """The last category in brackets, with a space before it, if it needs naming."""

    @property
    def falling(self) -> bool:
        """Whether the categories are numbers that run from high to low."""
        return self.onward == "lower"

    @property
    def rising(self) -> bool:
        return self.onward == "higher"

    @property
    def categories(self) -> str:
        """Where a positive coefficient leads."""
        return f"{self.onward} categories{'' if self.rising else self.end}"


def direction(response: Response) -> Direction:
    end = f" (towards {response.labels[-1]})"
    if response.numeric:
        steps = np.diff(response.levels.astype(float))
        short = end * (len(response.levels) <= _MOST_NAMED)
        if (steps > 0).all():
            return Direction("higher", "lower", "above", "below", short)
        if (steps < 0).all():
            return Direction("lower", "higher", "below", "above", short)
    return Direction("later", "earlier", "after", "before", end)
