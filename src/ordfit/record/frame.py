"""A table of labels and figures as a data frame."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Floats


@lru_cache(maxsize=32)
def _heading(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(names)


@lru_cache(maxsize=16)
def _text(texts: tuple[str, ...], dtype: Any) -> Any:
    """Refits have the same labels, and a copy takes a tenth of the time of a conversion."""
    return pd.array(list(texts), dtype)


def labelled_frame(
    labels: Mapping[str, Sequence[str]], figures: Mapping[str, Floats]
) -> pd.DataFrame:
    """Columns of text, then copies of columns of floats.

    The plain constructor takes a sixth of a small fit's time to find that they are just that.
    """
    heading = _heading((*labels, *figures))
    numbers = np.array(list(figures.values()), dtype=float)
    if pd.__version__.startswith("2.") or heading.dtype == object:
        return pd.DataFrame(
            dict(zip(heading, [*map(list, labels.values()), *numbers], strict=True))
        )
    from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found]

    places = np.arange(len(heading))
    blocks: list[Any] = [
        (_text(tuple(texts), heading.dtype).copy(), places[k : k + 1])
        for k, texts in enumerate(labels.values())
    ]
    blocks.append((numbers, places[len(labels) :]))
    frame: pd.DataFrame = create_dataframe_from_blocks(
        blocks, pd.RangeIndex(numbers.shape[1]), heading.view()
    )
    return frame
