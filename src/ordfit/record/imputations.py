"""The rows of several imputed data sets as one design."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordfit.errors import refusal
from ordfit.formulas import Design
from ordfit.record.sample import group_weights

_BY_ROW = ("y", "weights", "sampling_weights", "cluster", "strata")


def _same_rows(frames: Sequence[pd.DataFrame]) -> bool:
    return all(frame.index.equals(frames[0].index) for frame in frames[1:])


def check_same_rows(frames: Sequence[pd.DataFrame]) -> None:
    if not _same_rows(frames):
        raise refusal(
            "The imputations were fitted to different rows, so no row has a pooled value. Average "
            "over the rows, or pass {newdata}."
        )


def _joined(designs: Sequence[Design], which: NDArray[np.intp] | slice) -> Design:
    """Some of the rows that all the designs have, one design after another."""
    first, arrays = designs[0], dict[str, Any]()
    for name in _BY_ROW:
        own = [getattr(design, name) for design in designs]
        if all(values is not None for values in own):
            arrays[name] = np.concatenate(own)[which]
    if first.survey and first.survey.group_weights is not None:
        by_group = np.hstack([np.asarray(group_weights(design)) for design in designs])[:, which]
        arrays["survey"] = replace(first.survey, group_weights=by_group)
    frame = pd.concat([design.frame for design in designs], join="inner").iloc[which]
    return replace(first, frame=frame, matrices=first.blueprint.encode(frame), **arrays)


def stacked(designs: Sequence[Design]) -> Design:
    """Every imputation's rows, each with its share of the weight."""
    whole = _joined(designs, slice(None))
    weights = np.ones(len(whole.y)) if whole.weights is None else whole.weights
    return replace(whole, weights=weights / len(designs))


def dealt(designs: Sequence[Design]) -> Design:
    """One completed data set, whose rows, or largest groups, come from the imputations in turn."""
    first, count = designs[0], len(designs[0].y)
    if not _same_rows([design.frame for design in designs]):
        return first
    units = [columns.codes for columns in first.matrices.random] or [
        np.arange(count, dtype=np.int32)
    ]
    turn = min(units, key=np.max) % len(designs)
    return _joined(designs, turn.astype(np.intp) * count + np.arange(count))
