"""The picture of ranks: each row's score, beside the ranks that it may have."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes

from ordfit.data.naming import Vocabulary
from ordfit.render.figures import palette
from ordfit.render.figures.chart import Chart, Key, ValueAxis
from ordfit.render.figures.charting import draw
from ordfit.render.figures.marks import NAMED_ROWS
from ordfit.render.figures.sheet import Drawn, labels_of, split_options


def draw_leaderboard(
    frame: pd.DataFrame,
    across: Sequence[str],
    within: Sequence[str],
    quantity: str,
    level: float,
    options: Mapping[str, object],
    known: Vocabulary,
) -> Drawn:
    """`frame` runs from first to last. Several rankings, or a given `ax`, leave out the scores."""
    look, _ = split_options("plot", options)
    look["labels"] = words = labels_of(look, known)
    panels = [name for name in within if frame[name].nunique(dropna=False) > 1]
    # Text keeps its order in a chart, while numbers and categories would be sorted.
    key = Key.of(frame, across)
    names = pd.Series(key.names(words), dtype=object).to_numpy()[key.codes]
    along = key.title(words) or across[0]
    frame = frame.assign(**{along: names})
    axis_spec = ValueAxis(f"Rank, with joint {100 * level:g}% intervals", whole=True)
    charts = [Chart(frame, axis_spec, [along], (), panels, free=not panels)]
    if not panels and look.get("ax") is None:
        scores = frame.assign(
            estimate=frame["score"], conf_low=frame["score_low"], conf_high=frame["score_high"]
        )
        charts.insert(0, Chart(scores, ValueAxis(quantity), [along], free=True))
    drawn = draw("dots", charts, look)
    for ax in [drawn] if isinstance(drawn, Axes) else drawn.axes:
        for place in range(len(key) * (len(key) <= NAMED_ROWS)):  # Lines from names to ranks.
            ax.axhline(place, color=palette.FAINT, linewidth=0.5, zorder=0)
    return drawn
