"""Randomised quantile residuals: against the normal distribution, and against the predictors."""

from typing import Unpack

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from ordfit.arrays import Floats
from ordfit.data.arguments import Seed, by_name
from ordfit.data.columns import Column
from ordfit.fitting.fit import Fit, check_fit
from ordfit.plot.labelling import labelled
from ordfit.plot.tallies import FEW_VALUES
from ordfit.record.variance import why_no_latent_scale
from ordfit.render.figures import palette
from ordfit.render.figures.chart import Key
from ordfit.render.figures.scales import plain_numbers, rule
from ordfit.render.figures.sheet import Drawn, PlotOptions, Sheet, split_options
from ordfit.simulation.counts import frequencies

_MOST_DOTS = 3000
_QUARTILES = (0.25, 0.5, 0.75)


def _normal_plot(sheet: Sheet, ax: Axes, values: Floats, colour: str) -> None:
    """Sorted residuals, in the band that holds each of them 95% of the time under a true model."""
    count = len(values)
    ranks = np.arange(count)
    if count > _MOST_DOTS:  # Even steps along the axis keep the tails whole, where faults show.
        steps = special.ndtr(np.linspace(-7, 7, _MOST_DOTS))
        ranks = np.unique(np.rint(steps * (count - 1)).astype(np.intp))
    expected = special.ndtri((ranks + 0.5) / count)
    band = special.ndtri(special.betaincinv(ranks + 1, count - ranks, [[0.025], [0.975]]))
    ax.fill_between(expected, *band, color=palette.FAINT, linewidth=0)
    ax.plot(expected[[0, -1]], expected[[0, -1]], color=palette.GUIDE, linewidth=0.9)
    ax.plot(expected, np.sort(values)[ranks], "o", color=colour, markersize=3, markeredgewidth=0)
    plain_numbers(ax, "x", sheet)
    sheet.name(ax, "x", "Normal quantile")


def _scatter(sheet: Sheet, ax: Axes, column: Column, values: Floats, colours: list[str]) -> None:
    """Residuals along a column, with their quartiles in each of its bins over the normal's."""
    present = column.present
    column, values, rng = column.take(present), values[present], np.random.default_rng(0)
    codes, found = column.coded()
    some = rng.choice(len(values), min(len(values), _MOST_DOTS), replace=False)
    if (
        column.levels is None
        and len(found) > 1
        and (len(found) > FEW_VALUES or column.values.dtype.kind == "f")
    ):
        x, bins = column.values.astype(float), int(np.clip(np.sqrt(len(values)) / 4, 2, 20))
        if len(found) > FEW_VALUES:
            codes = np.searchsorted(np.quantile(x, np.arange(1, bins) / bins), x).astype(np.int32)
        spots = x[some]
        plain_numbers(ax, "x", sheet)
    else:
        x, spots = codes.astype(float), codes[some] + rng.uniform(-0.2, 0.2, len(some))
        ax.set_xlim(-0.5, len(found) - 0.5)
        names = Key(np.arange(len(found)), pd.DataFrame({column.name: found})).names(sheet.relabel)
        sheet.ticks(ax, "x", np.arange(len(found)), names)
    alpha = float(np.clip(12 / np.sqrt(len(some)), 0.2, 0.7))
    ax.plot(spots, values[some], "o", color=colours[0], ms=2.8, mew=0, alpha=alpha, rasterized=True)
    middles = pd.Series(x).groupby(codes).median()
    quartiles = pd.Series(values).groupby(codes).quantile(np.array(_QUARTILES)).unstack()
    for share in _QUARTILES:
        rule(ax, "y", special.ndtri(share))
        if len(middles) <= 50:
            width = 1.8 if share == 0.5 else 1.0
            ax.plot(
                middles, quartiles[share], ".-", color=colours[1], linewidth=width, ms=3 * width
            )
    sheet.name(ax, "x", column.name)


@labelled
def residuals(
    fit: Fit,
    against: object = None,
    *,
    random: str = "drawn",
    seed: Seed = 0,
    **look: Unpack[PlotOptions],
) -> Drawn:
    """A normal plot of the residuals, and their quartiles along the prediction or some columns.

    Under a true model the points keep to the band, and the quartiles to the dashed lines. Of a
    large sample some points are drawn; the quartiles are those of all.

    Args:
        against: columns of the data, in the model or not. An empty list leaves the normal plot.
        random, seed: as in `fit.residuals`.
    """
    check_fit("residuals", fit)
    split_options("residuals", look)
    frame = fit.fitted_design("A plot of residuals").frame
    values = fit.residuals(random=random, seed=seed).to_numpy()
    columns = list(fit.form.blueprint.columns(frame, by_name("against", against)).values())
    if against is None and fit.form.blueprint.variables:
        latent = why_no_latent_scale(fit.form) is None
        predicted = np.ravel(fit.predict(type="latent" if latent else "mean", random="zero"))
        name = "Predicted latent mean" if latent else "Predicted mean"
        columns = [Column(name, "number", predicted, missing=~np.isfinite(predicted))]
    repeats = frequencies(fit, "A plot of residuals")
    rows = slice(None) if repeats is None else np.repeat(np.arange(len(frame)), repeats)
    sheet = Sheet(look, 1 + len(columns))
    colours = sheet.colours([palette.ACCENT, palette.CONTRAST])
    _normal_plot(sheet, sheet.axes[0], values, colours[0])
    for ax, column in zip(sheet.axes[1:], columns, strict=True):
        missing = None if column.missing is None else column.missing[rows]
        each = Column(column.name, column.kind, column.values[rows], column.levels, missing)
        _scatter(sheet, ax, each, values, colours)
    for ax in sheet.axes:
        ax.set_ylim(sheet.axes[0].get_ylim())
        plain_numbers(ax, "y", sheet)
        if sheet.outer(ax, "y"):
            sheet.name(ax, "y", "Quantile residual")
    return sheet.finish()
