"""Pastukhov's three panels, which carry the latent scale to 0 to 1 through the link.

The scale is anchored at a baseline: the focal predictor's first value, with the other predictors at
their mean or mode and random effects at zero. So a predictor's units and origin do not move it.
"""

from dataclasses import replace
from typing import NamedTuple, Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from ordfit.arrays import Floats
from ordfit.bayesian import BayesFit
from ordfit.drawing import lettering, palette
from ordfit.drawing.chart import Key
from ordfit.drawing.charting import draw_within, series_colours
from ordfit.drawing.scales import far_side, mark_lines
from ordfit.drawing.sheet import LABEL_ROOM, Drawn, Look, Sheet, split_options
from ordfit.effects import comparisons, datagrid, predictions
from ordfit.effects.predictors import Predictors
from ordfit.effects.result import Estimates
from ordfit.errors import OrdfitError
from ordfit.fitting.record import Fit
from ordfit.plot.answers import FEW_VALUES
from ordfit.plot.checks import expected_chart, replicated_chart
from ordfit.plot.latent_scale import check_latent, error_distribution, error_scales
from ordfit.plot.predicted import settings

_FIGURES = ["estimate", "conf_low", "conf_high"]
_WIDTH = 4.6


class _Spread(NamedTuple):
    """Quantities on the 0 to 1 scale."""

    names: list[str]
    figures: Floats
    """(quantities, 3): each estimate and its interval."""
    draws: Floats | None
    """(quantities, draws)"""


class _Baseline(NamedTuple):
    fit: Fit
    name: str | None
    values: list[object]
    row: pd.DataFrame
    level: float

    @classmethod
    def of(cls, fit: Fit, variable: object, level: float) -> "_Baseline":
        known = Predictors(fit)
        chosen = settings(fit, None, known.names[:1] if variable is None else variable)
        if len(chosen) > 1:
            raise OrdfitError(f"Give one predictor, or {{name: values}}, not {variable!r}.")
        grid, name = datagrid(fit, **chosen), next(iter(chosen), None)
        return cls(fit, name, [] if name is None else grid[name].tolist(), grid.iloc[:1], level)

    def cuts(self) -> _Spread:
        """A threshold's place is the baseline's probability of an answer below it."""
        found = predictions(self.fit, self.row, type="cumulative", random="zero", level=self.level)
        kept, draws = self.fit.form.seen[:-1], _draws(found)
        figures = found.frame[_FIGURES].to_numpy()[kept]
        return _Spread(
            list(self.fit.form.cut_labels), figures, None if draws is None else draws[kept]
        )

    def intensities(self) -> _Spread:
        """The baseline's, which is fixed, and then that of each other value."""
        if self.name is None or len(self.values) < 2:
            raise OrdfitError(
                "A change needs a predictor with at least two values. Use plot.cutpoints."
            )
        pairs = {self.name: [[self.values[0], value] for value in self.values[1:]]}
        found = comparisons(
            self.fit, self.row, variables=pairs, type="latent", random="zero", level=self.level
        )
        errors, below = error_distribution(self.fit)
        errors = errors * error_scales(self.fit, self.row)
        figures = np.interp(np.vstack([[0, np.nan, np.nan], found.frame[_FIGURES]]), errors, below)
        if (draws := _draws(found)) is not None:
            draws = np.interp(np.vstack([np.zeros(draws.shape[1]), draws]), errors, below)
            if isinstance(self.fit, BayesFit):
                figures[:, 0] = draws.mean(axis=1)
        return _Spread(list(map(str, self.values)), figures, draws)


def _draws(result: Estimates) -> Floats | None:
    if not result.source.draws or result.joint is None:
        return None
    return result.joint[1 : len(result.joint) - result.source.flat].T


def _ridges(sheet: Sheet, ax: Axes, spread: _Spread, colours: list[str]) -> None:
    """A row for each quantity: its interval, under the density of its draws if it has any."""
    for row, ((estimate, low, high), colour) in enumerate(
        zip(spread.figures, colours, strict=True)
    ):
        if spread.draws is not None and np.ptp(spread.draws[row]) > 0:
            counts, edges = np.histogram(spread.draws[row], 60)
            smooth = np.convolve(counts, special.comb(16, np.arange(17)), "same")
            x, tops = (edges[1:] + edges[:-1]) / 2, row - 0.65 * smooth / smooth.max()
            ax.fill_between(x, row, tops, color=colour, alpha=0.35, linewidth=0)
        ax.hlines(row, low, high, color=colour, linewidth=2)
        ax.plot([estimate], [row], "o", color=colour, markersize=5)
    ax.set(xlim=(0, 1), ylim=(len(colours) - 0.5, -0.5 if spread.draws is None else -0.85))
    ax.tick_params(axis="y", length=0)
    sheet.ticks(ax, "y", range(len(colours)), spread.names)


def _draw_cuts(sheet: Sheet, ax: Axes, cuts: _Spread) -> None:
    named = cuts._replace(names=list(map(sheet.say, cuts.names)))
    _ridges(sheet, ax, named, sheet.colours(palette.ordered(len(cuts.names))))
    ax.grid(axis="x", color=palette.FAINT, linewidth=0.7)
    sheet.name(ax, "x", "Cut-point on the 0 to 1 scale")


def _change_in_words(estimate: float, low: float, high: float) -> str:
    if np.isnan(estimate):
        return "no estimate"
    return f"{estimate:+.2f}" + f" [{low:.2f}, {high:.2f}]" * bool(np.isfinite(low))


def _draw_change(sheet: Sheet, ax: Axes, base: _Baseline, cuts: _Spread, moved: _Spread) -> None:
    key = Key(np.arange(len(base.values)), pd.DataFrame({"": base.values}))
    _ridges(
        sheet, ax, moved._replace(names=key.names(sheet.say)), sheet.colours(series_colours(key))
    )
    mark_lines(sheet, ax, "x", list(zip(cuts.names, cuts.figures[:, 0], strict=True)))
    changes = moved.figures[1:] - moved.figures[0, 0]
    words = [sheet.say("baseline"), *(_change_in_words(*change) for change in changes)]
    sheet.ticks(ax, "y", range(len(words)), words, far_side(ax, "y"))
    sheet.name(ax, "x", f"Latent intensity, and its change with {100 * base.level:g}% interval")
    sheet.name(ax, "y", str(base.name))


def _height(names: list[str]) -> float:
    return float(np.clip(len(names) * max(0.25, lettering.pitch(names, LABEL_ROOM)), 1.5, 12))


def cutpoints(
    fit: Fit, variable: object = None, *, level: float = 0.95, **look: Unpack[Look]
) -> Drawn:
    """The thresholds on the 0 to 1 scale, with their intervals and any posterior densities.

    Args:
        variable: the predictor, or `{name: values}`, whose first value is the baseline. By default
            the model's first. A number with many values starts at its 10th percentile.
    """
    check_latent("cutpoints", fit, cuts=True)
    split_options("cutpoints", look)
    cuts = _Baseline.of(fit, variable, level).cuts()
    sheet = Sheet(look, 1, (_WIDTH, _height(cuts.names)))
    _draw_cuts(sheet, sheet.axes[0], cuts)
    return sheet.finish()


def latent_change(
    fit: Fit, variable: object = None, *, level: float = 0.95, **look: Unpack[Look]
) -> Drawn:
    """How far a predictor moves the latent intensity among the `cutpoints`."""
    check_latent("latent_change", fit, cuts=True)
    split_options("latent_change", look)
    base = _Baseline.of(fit, variable, level)
    cuts, moved = base.cuts(), base.intensities()
    sheet = Sheet(look, 1, (_WIDTH, _height(moved.names)))
    _draw_change(sheet, sheet.axes[0], base, cuts, moved)
    return sheet.finish()


def triptych(
    fit: Fit, variable: object = None, *, level: float = 0.95, **look: Unpack[Look]
) -> Drawn:
    """The data against the model's predictions, the `cutpoints`, and the `latent_change`."""
    check_latent("triptych", fit, cuts=True)
    split_options("triptych", look)
    base = _Baseline.of(fit, variable, level)
    cuts, moved = base.cuts(), base.intensities()
    few = Predictors(fit).few_values(str(base.name), FEW_VALUES) is not None
    compare = replicated_chart if isinstance(fit, BayesFit) and few else expected_chart
    chart = compare(fit, {"by": base.name, "level": level})[0]
    height = max(_height(cuts.names), _height(moved.names))
    sheet = Sheet(look, 3, (_WIDTH, height), columns=1)
    draw_within(sheet, sheet.axes[0], "lines", replace(chart, series=chart.panels, panels=()))
    _draw_cuts(sheet, sheet.axes[1], cuts)
    _draw_change(sheet, sheet.axes[2], base, cuts, moved)
    return sheet.finish()
