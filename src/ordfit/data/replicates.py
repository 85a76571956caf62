"""A survey's replicate weights: which columns hold them, and how they make a variance."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.data.columns import read_columns
from ordfit.data.frames import matching_columns
from ordfit.data.screening import first_row
from ordfit.errors import check_choice, refusal, suggestion
from ordfit.messages import Message

METHODS: dict[str, Callable[[int], float]] = {
    "brr": lambda count: 1 / count,
    "fay": lambda count: 1 / count,
    "jk1": lambda count: 1 - 1 / count,
    "jk2": lambda count: 1.0,
    "bootstrap": lambda count: 1 / (count - 1),
}
"""What multiplies the replicates' sum of squares, before Fay's coefficient does."""

_FAY = 0.5


@dataclass(frozen=True, eq=False)
class Replicates:
    """An estimate's variance is `factor` times its squared deviations, summed over replicates."""

    method: str
    factor: float
    changes: Floats
    """(replicates, rows): each replicate weight over the row's own weight, less 1."""

    @cached_property
    def df(self) -> int:
        """The number of independent replicates, of which only a paired jackknife loses none."""
        sizes = np.linalg.eigvalsh(self.changes @ self.changes.T)
        return min(int((sizes > 1e-6 * sizes[-1]).sum()), len(sizes) - (self.method != "jk2"))


def replicate_columns(frame: pd.DataFrame, given: object, full: object) -> list[str]:
    """The columns that names, patterns or ranges pick, without that of the `full` weights."""
    names = list(map(str, frame.columns))
    patterns = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    chosen: list[str] = []
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise refusal(
                "{replicate_weights=} takes the names of columns, or a pattern such as 'rep*'."
            )
        if not (found := matching_columns(names, pattern)):
            raise refusal(
                "No column matches {name!r} in {replicate_weights=}. {hint}",
                name=pattern,
                hint=suggestion(pattern, names),
            )
        chosen += found
    chosen = [name for name in dict.fromkeys(chosen) if not isinstance(full, str) or name != full]
    if len(chosen) < 2:
        raise refusal(
            "{replicate_weights=} must pick at least two columns, not {count}.", count=len(chosen)
        )
    return chosen


def _method(given: object) -> tuple[str, float]:
    """The method and Fay's coefficient, from "brr", "fay", "fay(0.3)" or ("fay", 0.3)."""
    if given is None:
        raise refusal(
            "{replicate_weights=} needs {replicates=}, which says how they were made: brr, fay, "
            "jk1, jk2 or bootstrap. The survey's documentation names the method."
        )
    if isinstance(given, tuple | list) and len(given) == 2:
        given = "{}({})".format(*given)
    text = str(given).lower()
    if not (found := re.fullmatch(r"fay\s*\((.*)\)", text)):
        check_choice("replicates", text, METHODS)
        return text, _FAY if text == "fay" else 0.0
    if not re.fullmatch(r"0|0?\.\d+", found[1].strip()):
        raise refusal(
            "Fay's coefficient must be at least 0 and below 1, as in {replicates='fay(0.3)'}."
        )
    return "fay", float(found[1])


def _weights(frame: pd.DataFrame, names: list[str]) -> Floats:
    weights = np.empty((len(names), len(frame)))
    for out, column in zip(weights, read_columns(frame, names).values(), strict=True):
        if (bad := column.missing) is None:
            out[:] = column.numbers()
            bad = np.isinf(out)
        if bad.any():
            raise refusal(
                "The replicate weight {name!r} is missing or infinite in {row}. Every fitted row "
                "needs one; it is 0 where a replicate leaves the row out.",
                name=column.name,
                row=first_row(bad, frame.index),
            )
    return weights


def _check_whole(means: Floats, full: Floats) -> None:
    """Refuse multipliers: a row's replicate weights average about its own weight, and not 1."""
    if (used := means > 0).any():
        logs = np.log(means[used])
        if np.std(logs - np.log(full[used])) < 2 * np.std(logs) + 0.02:
            return
    raise refusal(
        "The {replicate_weights=} do not follow the {sampling_weights=}. If they are multipliers, "
        "multiply each column by the sampling weights."
    )


def read_replicates(
    frame: pd.DataFrame, names: list[str], method: object, full: Floats, cautions: list[Message]
) -> Replicates:
    """From the columns `names` of the fitted rows, whose sampling weights are `full`."""
    (name, coefficient), weights = _method(method), _weights(frame, names)
    means = weights.mean(axis=0)
    _check_whole(means, full)
    weights /= full * (means.sum() / full.sum())
    weights -= 1.0
    factor = METHODS[name](len(names)) / (1 - coefficient) ** 2
    # By every method, the replicates give a single row's own weight a relative variance of 1.
    spread = factor * float(np.median(np.einsum("ri,ri->i", weights, weights)))
    if not 0.6 < spread < 1.7:
        cautions.append(
            Message(
                "The replicate weights vary {statistic:.2g} times as much as {replicates=words} "
                "implies, and the errors may be off by that factor. Check the method, and Fay's "
                "coefficient, in the survey's documentation.",
                code="replicate_method",
                statistic=np.sqrt(spread),
                words=f"fay({coefficient:g})" if name == "fay" else name,
            )
        )
    return Replicates(name, factor, weights)
