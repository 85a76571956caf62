"""Pastukhov's three panels, which carry the latent scale to 0 to 1 through the link.

The scale is anchored at a baseline: every row at the focal predictor's first value, averaged as the
verbs do. A latent value is shown at the baseline's probability of lying below it, so a predictor's
units and origin do not move it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import ndimage

from ordfit.arrays import Floats
from ordfit.data.arguments import by_name
from ordfit.effects import avg_comparisons, avg_predictions
from ordfit.effects.predictors import Predictors
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.plot.held import LATENT_OPTIONS, Conditions, panels, values_of
from ordfit.plot.labelling import labelled
from ordfit.plot.latent_scale import check_latent, error_distribution
from ordfit.plot.observed import why_not_observed, with_observed
from ordfit.render.figures import lettering, palette
from ordfit.render.figures.chart import Chart, Key, Relabel
from ordfit.render.figures.charting import draw_within, series_colours
from ordfit.render.figures.estimates import arrange
from ordfit.render.figures.scales import mark_lines, secondary_axis
from ordfit.render.figures.sheet import LABEL_ROOM, Drawn, PlotOptions, Sheet, split_options
from ordfit.results.estimates import Estimates

_FIGURES = ["estimate", "conf_low", "conf_high"]
_WIDTH = 4.6


class _Intensities(NamedTuple):
    """Quantities on the 0 to 1 scale."""

    names: list[str]
    figures: Floats
    """(quantities, 3): each estimate and its interval."""
    draws: Floats | None
    """(quantities, draws)"""
    note: str
    """What was held, and how."""


class _Baseline(NamedTuple):
    held: Conditions
    name: str | None
    values: list[object]

    @property
    def first(self) -> Conditions:
        return self.held if self.name is None else self.held.setting(self.name, self.values[0])

    @property
    def level(self) -> float:
        return float(self.held.options.get("level", 0.95))

    def cuts(self, relabel: Relabel) -> _Intensities:
        """The thresholds on the 0 to 1 scale: the baseline's cumulative probabilities."""
        found, form = self.first.predict("cumulative"), self.held.fit.form
        kept, draws = form.seen[:-1], _draws(found)
        figures = found.frame[_FIGURES].to_numpy()[kept]
        note = found.held
        if self.name is not None:
            value = Key(np.zeros(1, np.intp), pd.DataFrame({self.name: self.values[:1]})).names(
                relabel
            )[0]
            note = f"Baseline: {relabel(self.name)} at {value}. {note}"
        return _Intensities(
            list(form.cut_labels), figures, None if draws is None else draws[kept], note
        )

    def intensities(self) -> _Intensities:
        """The latent intensity at the baseline, which is fixed, and at each other value."""
        if self.name is None or len(self.values) < 2:
            raise OrdfitError(
                "A change needs a predictor with at least two values. Use plot.cutpoints."
            )
        fit, pairs = self.held.fit, [[self.values[0], value] for value in self.values[1:]]
        found = avg_comparisons(
            fit, variables={self.name: pairs}, type="latent", **self.held.arguments(self.name)
        )
        mixture, curve = self.first.mixture(), error_distribution(fit)
        changes = np.vstack([[0, np.nan, np.nan], found.frame[_FIGURES]])
        figures = mixture.average(mixture.mean + changes, *curve)
        if (draws := _draws(found)) is not None:
            changes = np.vstack([np.zeros(draws.shape[1]), draws])
            draws = mixture.average(mixture.mean + changes, *curve)
            figures[:, 0] = found.uncertainty.estimates(np.vstack([figures[:, 0], draws.T]))
        return _Intensities(list(map(str, self.values)), figures, draws, found.held)


def _baselines(
    plot: str, fit: Fit, variable: object, by: object, options: dict[str, object]
) -> tuple[list[_Baseline], PlotOptions]:
    """The baseline of each panel that `by` makes."""
    check_latent(plot, fit, cuts=True)
    look, own = split_options(plot, options, *LATENT_OPTIONS)
    groups, at = by_name("by", by), own.get("at")
    if variable is None:
        taken = [*groups, *(at if isinstance(at, Mapping) else ())]
        variable = [name for name in Predictors(fit).names if name not in taken][:1]
    grid = values_of(fit, variable, own.get("newdata"))
    if grid.shape[1] > 1:
        raise OrdfitError(f"Give one predictor, or {{name: values}}, not {variable!r}.")
    name = next(map(str, grid), None)
    if name in groups:
        raise OrdfitError(f"{name!r} is in both variable and by. Choose one.")
    values = [] if name is None else grid[name].tolist()
    return [_Baseline(held, name, values) for held in panels(fit, by, own)], look


def _draws(result: Estimates) -> Floats | None:
    draws = None if result.joint is None else result.uncertainty.draws(result.joint)
    return None if draws is None else draws.T


def _density(draws: Floats) -> tuple[Floats, Floats]:
    """A normal kernel estimate with Scott's bandwidth, mirrored at 0 and 1."""
    width = draws.std() * len(draws) ** -0.2
    reach = max(0.0, draws.min() - 2 * width), min(1.0, draws.max() + 2 * width)
    counts, edges = np.histogram(draws, 300, reach)
    smooth = ndimage.gaussian_filter1d(counts.astype(float), width / (edges[1] - edges[0]))
    return (edges[1:] + edges[:-1]) / 2, smooth


def _ridges(sheet: Sheet, ax: Axes, spread: _Intensities, colours: list[str]) -> None:
    """A row for each quantity: its interval, under the density of its draws if it has any."""
    for row, ((estimate, low, high), colour) in enumerate(
        zip(spread.figures, colours, strict=True)
    ):
        if spread.draws is not None and np.ptp(spread.draws[row]) > 0:
            x, density = _density(spread.draws[row])
            tops = row - 0.65 * density / density.max()
            ax.fill_between(x, row, tops, color=colour, alpha=0.35, linewidth=0)
        ax.hlines(row, low, high, color=colour, linewidth=2)
        ax.plot([estimate], [row], "o", color=colour, markersize=5)
    ax.set(xlim=(0, 1), ylim=(len(colours) - 0.5, -0.5 if spread.draws is None else -0.85))
    ax.tick_params(axis="y", length=0)
    sheet.ticks(ax, "y", range(len(colours)), spread.names)


def _draw_cuts(sheet: Sheet, ax: Axes, base: _Baseline, cuts: _Intensities) -> None:
    sheet.head(ax, base.held.heading(sheet), cuts.note)
    named = cuts._replace(names=list(map(sheet.relabel, cuts.names)))
    _ridges(sheet, ax, named, sheet.colours(palette.ordered(len(cuts.names))))
    ax.grid(axis="x", color=palette.FAINT, linewidth=0.7)
    sheet.name(ax, "x", "Cut-point on the 0 to 1 scale")


def _change_in_words(estimate: float, low: float, high: float) -> str:
    if np.isnan(estimate):
        return "no estimate"
    return f"{estimate:+.2f}" + f" [{low:.2f}, {high:.2f}]" * bool(np.isfinite(low))


def _draw_change(
    sheet: Sheet, ax: Axes, base: _Baseline, cuts: _Intensities, moved: _Intensities
) -> None:
    sheet.head(ax, base.held.heading(sheet), moved.note)
    key = Key(np.arange(len(base.values)), pd.DataFrame({base.name: base.values}))
    _ridges(
        sheet,
        ax,
        moved._replace(names=key.names(sheet.relabel)),
        sheet.colours(series_colours(key)),
    )
    mark_lines(sheet, ax, "x", list(zip(cuts.names, cuts.figures[:, 0], strict=True)))
    changes = moved.figures[1:] - moved.figures[0, 0]
    words = [sheet.relabel("baseline"), *(_change_in_words(*change) for change in changes)]
    sheet.ticks(ax, "y", range(len(words)), words, secondary_axis(ax, "y"))
    sheet.name(ax, "x", f"Latent intensity, and its change with {100 * base.level:g}% interval")
    sheet.name(ax, "y", str(base.name))


def _height(names: Sequence[str]) -> float:
    return float(np.clip(len(names) * max(0.25, lettering.pitch(names, LABEL_ROOM)), 1.5, 12))


@labelled
def cutpoints(fit: Fit, variable: object = None, *, by: object = None, **options: object) -> Drawn:
    """The thresholds on the 0 to 1 scale, with their intervals and any posterior densities.

    Args:
        variable: the predictor, or `{name: values}`, whose first value is the baseline. By default
            the model's first. A number with many values starts at its 10th percentile.
        by: predictors whose values get a panel each, or `{name: values}`.
        options: `at`, `random`, `newdata`, `weights` and `level`, as in `of.avg_predictions`.
    """
    bases, look = _baselines("cutpoints", fit, variable, by, options)
    sheet = Sheet(look, len(bases), (_WIDTH, _height(fit.form.cut_labels)), 1 + (len(bases) > 3))
    for ax, base in zip(sheet.axes, bases, strict=True):
        _draw_cuts(sheet, ax, base, base.cuts(sheet.relabel))
    return sheet.finish()


@labelled
def latent_change(
    fit: Fit, variable: object = None, *, by: object = None, **options: object
) -> Drawn:
    """How far a predictor moves the average latent intensity among the `cutpoints`."""
    bases, look = _baselines("latent_change", fit, variable, by, options)
    changes = [base.intensities() for base in bases]
    sheet = Sheet(look, len(bases), (_WIDTH, _height(changes[0].names)), 1 + (len(bases) > 3))
    for ax, base, moved in zip(sheet.axes, bases, changes, strict=True):
        _draw_change(sheet, ax, base, base.cuts(sheet.relabel), moved)
    return sheet.finish()


def _answers(base: _Baseline) -> tuple[Chart, str]:
    """The average predictions at each value, and the shares that such rows were seen to have."""
    held, name = base.held, str(base.name)
    variables = {name: base.values}
    found = avg_predictions(held.fit, variables=variables, **held.arguments(name))
    predictors = Predictors(held.fit)
    # A panel at one value of a measurement has no rows of its own.
    seen = not why_not_observed(held.fit, held.options) and all(
        (few := predictors.few_values(other)) is not None
        and predictors.encode(other, value)[0] in few
        for other, value in held.values.items()
    )
    if seen:
        found = with_observed(found, held.fit, variables, held.arguments(name))
    chart = arrange(found, "lines", x="category", color=found.focal[0])[1]
    if not seen:
        return chart, found.held
    axis_spec = replace(chart.axis_spec, name="Share of answers", percent=True)
    note = f"{found.held} Circles are the rows that have each value."
    return replace(chart, axis_spec=axis_spec), note


@labelled
def triptych(fit: Fit, variable: object = None, *, by: object = None, **options: object) -> Drawn:
    """The data against the model's predictions, the `cutpoints`, and the `latent_change`.

    It takes the arguments of `cutpoints`. Each value of `by` gets a column of three panels.
    """
    bases, look = _baselines("triptych", fit, variable, by, options)
    changes, count = [base.intensities() for base in bases], len(bases)
    height = max(_height(fit.form.cut_labels), _height(changes[0].names))
    sheet = Sheet(look, 3 * count, (_WIDTH, height), columns=count)
    for column, (base, moved) in enumerate(zip(bases, changes, strict=True)):
        top, middle, bottom = sheet.axes[column::count]
        (chart, note), cuts = _answers(base), base.cuts(sheet.relabel)
        draw_within(sheet, top, "lines", chart)
        sheet.head(top, base.held.heading(sheet), note)
        _draw_cuts(sheet, middle, base, cuts)
        _draw_change(sheet, bottom, base, cuts, moved)
    ends = np.array([top.get_ylim() for top in sheet.axes[:count]])
    for top in sheet.axes[:count]:  # Only the first has the labels of their common axis.
        top.set_ylim(ends.min(), ends.max())
    return sheet.finish()
