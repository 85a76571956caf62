"""Frequency weights as numbers of single answers, within the memory that those may take."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordfit import limits
from ordfit.core.likelihood.rows import Rows, row_blocks
from ordfit.errors import OrdfitError
from ordfit.record.base import FitRecord

_BLOCK_CELLS = 1 << 21
_MOST_COUNTED = 2.0**53
"""Past this, a float skips whole numbers."""
_MOST_REPEATED_CELLS = 250_000_000
"""Values in the rows of single answers, where all are held at once: 2 GB."""


def frequencies(fit: FitRecord, purpose: str) -> NDArray[np.int64] | None:
    """How many separate answers each fitted row stands for, or None if one each."""
    weights = fit.fitted_design(purpose).weights
    if weights is None:
        return None
    _check_answers(purpose, weights.sum(), _MOST_COUNTED)
    counts: NDArray[np.int64] = np.rint(weights).astype(np.int64)
    if not np.allclose(counts, weights, rtol=1e-9, atol=0):
        raise OrdfitError(
            f"{purpose} takes weights as numbers of answers, but one is "
            f"{weights[np.abs(counts - weights).argmax()]:g}. Give whole numbers, or pass survey "
            "weights as sampling_weights."
        )
    return counts


def _check_answers(purpose: str, answers: float, most: float) -> None:
    if answers > most:
        raise OrdfitError(
            f"{purpose} takes the answers one by one, and the weights stand for {answers:,.0f}; "
            f"the limit is {most:,.0f}. Use a sample of the answers, or pass survey weights as "
            "sampling_weights."
        )


def row_width(rows: Rows) -> int:
    """The values that each row holds."""
    matrices = (rows.location, rows.nominal, rows.scale, *(groups.z for groups in rows.random))
    return 4 + sum(map(len, matrices)) + len(rows.random)


def most_rows(rows: Rows) -> int:
    """How many such rows may be held at once."""
    return _MOST_REPEATED_CELLS // row_width(rows)


def check_repeats(purpose: str, rows: Rows, answers: int) -> None:
    most = min(limits.ANSWERS, most_rows(rows))
    _check_answers(purpose, answers, max(most, len(rows)))


def repeated_rows(rows: Rows, which: NDArray[np.intp]) -> Rows:
    return replace(rows.take(which), weights=np.ones(len(which)))


def single_answers(fit: FitRecord, purpose: str) -> tuple[Rows, pd.Index]:
    """The fitted rows and their index, each repeated as often as its frequency weight."""
    rows, counts = fit.fitted_rows(purpose), frequencies(fit, purpose)
    if counts is None:
        return replace(rows, weights=np.ones(len(rows))), answer_index(fit, purpose)
    check_repeats(purpose, rows, counts.sum())
    return repeated_rows(rows, np.repeat(np.arange(len(rows)), counts)), answer_index(fit, purpose)


def answer_index(fit: FitRecord, purpose: str) -> pd.Index:
    """The index of the fitted rows, each label repeated as often as its frequency weight."""
    index, counts = fit.fitted_design(purpose).frame.index, frequencies(fit, purpose)
    if counts is None:
        return index
    _check_answers(purpose, counts.sum(), max(limits.ANSWERS, len(index)))
    return index.repeat(counts)


def answer_blocks(
    counts: NDArray[np.int64] | None, width: int
) -> Iterator[tuple[slice, slice | NDArray[np.intp]]]:
    """Runs of single answers, with the rows behind them. Each answer takes `width` values."""
    if counts is None:
        yield slice(None), slice(None)
        return
    ends = counts.cumsum()
    for block in row_blocks(int(ends[-1]), max(1, _BLOCK_CELLS // width)):
        yield block, ends.searchsorted(np.arange(block.start, block.stop), side="right")
