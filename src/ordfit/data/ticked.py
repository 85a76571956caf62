"""The options in the cells of a tick-all-that-apply question, such as "TV;Radio"."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise

MOST_OPTIONS = 100

# Forms and LimeSurvey; some panels; Qualtrics, whose options may hold ", "; Google Forms.
_SEPARATORS = (r" ?; ?", r" ?\| ?", r",(?! |\d{3}(?!\d))", r", ")


def _split(cells: Sequence[str], separator: str) -> list[list[str]]:
    """Each cell's options. Pieces that only ever occur together are one option with a comma."""
    parts = [re.split(f"({separator})", cell) for cell in cells]
    uses = Counter(chain.from_iterable(own[::2] for own in parts))
    pairs = Counter(chain.from_iterable(pairwise(own[::2]) for own in parts))
    found = []
    for own in parts:
        options = own[:1]
        for before, joint, piece in zip(own[::2], own[1::2], own[2::2], strict=False):
            if joint == ", " and pairs[before, piece] == uses[before] == uses[piece]:
                options[-1] += joint + piece
            else:
                options.append(piece)
        found.append([option.strip() for option in options if option.strip()])
    return found


def split_cells(cells: Sequence[str]) -> list[list[str]]:
    """The options in each of these distinct cells, by the separator that leaves the fewest."""
    used = [s for s in _SEPARATORS if any(re.search(s, cell) for cell in cells)]
    readings = [_split(cells, separator) for separator in used] or [[[cell] for cell in cells]]
    return min(readings, key=lambda own: len(set(chain.from_iterable(own))))


def look_ticked(cells: Sequence[str]) -> bool:
    """Whether distinct cells combine a few options, of which some also stand alone."""
    if not any(re.search("[;|,]", cell) for cell in cells[:200]):
        return False
    lists = split_cells(cells[:2000])
    alone = {own[0] for own in lists if len(own) == 1}
    options = set(chain.from_iterable(lists))
    mixed = any(len(own) > 1 and alone.issuperset(own) for own in lists)
    uneven = len(lists) > len(options) and len(set(map(len, lists))) > 1
    return len(options) <= MOST_OPTIONS and (mixed or uneven)
