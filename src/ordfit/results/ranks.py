"""`Ranks`: a leaderboard of a result's rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordfit.arrays import Floats
from ordfit.errors import OrdfitError
from ordfit.render.tables import Table
from ordfit.results.adjustment import adjusted_tail
from ordfit.uncertainty import Scale, Uncertainty, tail_share
from ordfit.uncertainty.ranks import rank_limits

_MOST_ROWS = 5_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranks(Table):
    """Each row's `rank`, from `conf_low` (its best) to `conf_high` (its worst).

    As in every result, `estimate` is what the interval is about: the rank. `score`, `score_low` and
    `score_high` are the figure that was ranked, with its own interval. The rows print from first to
    last, and the frame keeps the result's order.
    """

    across: tuple[str, ...]
    """The columns that name what is ranked."""
    within: tuple[str, ...]
    """Those within which it is ranked."""
    quantity: str
    level: float

    def plot(self, **options: Any) -> Any:
        """Draw the leaderboard: each row's score, beside the ranks that it may have."""
        from ordfit.render.figures.leaderboard import draw_leaderboard

        assert self.shown is not None
        return draw_leaderboard(
            self.shown,
            self.across,
            self.within,
            self.quantity,
            self.level,
            options,
            self.vocabulary,
        )


def rank_figures(
    scores: pd.DataFrame,
    families: Sequence[Any],
    known: Uncertainty,
    joint: Floats,
    scale: Scale,
    level: float,
) -> dict[str, Any]:
    """The columns of `Ranks`. `families` are the places of the rows that are ranked together.

    A row without an estimate or error may have any rank, and widens the others' intervals by one.
    """
    if (largest := max(map(len, families))) > _MOST_ROWS:
        raise OrdfitError(f"That ranks {largest:,} rows together; the limit is {_MOST_ROWS:,}.")
    ranks, limits = np.full(len(scores), np.nan), np.full((2, len(scores)), np.nan)
    errors, estimates = scores["std_error"].to_numpy(), scores["estimate"].to_numpy()
    for members in families:
        rounded = pd.Series([float(f"{score:.12g}") for score in estimates[members]])
        ranks[members] = rounded.rank(method="min", ascending=False)
        if len(usable := members[np.isfinite(errors[members])]):
            pairs = max(len(usable) * (len(usable) - 1) // 2, 1)
            tail = adjusted_tail(tail_share(level), "tukey", pairs)
            limits[:, members] = [[1], [len(members)]]
            limits[:, usable] = rank_limits(known, joint[:, usable], scale, level, tail)
            limits[1, usable] += len(members) - len(usable)
    # On a curved scale, a posterior's means may be in another order than their transforms'.
    low, high = np.where(
        np.isnan(ranks), limits, [np.minimum(limits[0], ranks), np.maximum(limits[1], ranks)]
    )
    columns = {"rank": ranks, "estimate": ranks, "conf_low": low, "conf_high": high}
    whole = {n: v.astype(np.int64) if np.isfinite(v).all() else v for n, v in columns.items()}
    own = {"score": "estimate", "score_low": "conf_low", "score_high": "conf_high"}
    return whole | {name: scores[column].to_numpy() for name, column in own.items()}
