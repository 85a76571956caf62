"""The calibration plot."""

from typing import Any

import numpy as np

from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.inference import Validation, validate
from ordfit.plot.labelling import labelled
from ordfit.render.figures import palette
from ordfit.render.figures.scales import plain_numbers
from ordfit.render.figures.sheet import Drawn, Sheet, split_options

_MOST_CUTS = 9
_OPTIONS = ("newdata", "weights", "random", "draws", "cluster", "seed", "jobs")


@labelled
def calibration(source: Fit | Validation, newdata: object = None, **options: Any) -> Drawn:
    """Observed shares against predicted probabilities, with a panel for each of up to nine cuts.

    Each point is a bin of rows, and lies on the diagonal if their predictions are right. It takes
    the result of `of.validate`, or a fit with that function's options.
    """
    given = {} if newdata is None else {"newdata": newdata}
    look, own = split_options("calibration", given | options, *_OPTIONS)
    if isinstance(source, Fit):
        asked: dict[str, Any] = own
        source = validate(source, **asked)
    elif not isinstance(source, Validation):
        raise OrdfitError(
            "plot.calibration() takes a fit or the table from of.validate, "
            f"not this {type(source).__name__}."
        )
    elif own:
        raise OrdfitError(f"The table is already made, so pass {next(iter(own))}= to of.validate.")
    cuts = list(source.calibration.groupby("above", sort=False))
    shown = np.unique(np.linspace(0, len(cuts) - 1, _MOST_CUTS).round().astype(int))
    sheet = Sheet(look, len(shown))
    main, second = sheet.colours([palette.ACCENT, palette.CONTRAST])
    for ax, (category, bins) in zip(sheet.axes, (cuts[k] for k in shown), strict=True):
        x, corrected = bins["predicted"], "apparent" in bins
        values = bins.drop(columns="above").to_numpy()
        ends = np.clip([np.nanmin(values) - 0.03, np.nanmax(values) + 0.03], 0, 1)
        ideal = ax.plot(ends, ends, color=palette.GUIDE, linewidth=0.9, linestyle=":")
        handles = ax.plot(x, bins["observed"], "o-", color=main, markersize=3.5, zorder=3)
        if corrected:
            handles += ax.plot(x, bins["apparent"], "--", color=second, linewidth=1.1)
        level = sheet.relabel.level(source.response, category)
        sheet.head(ax, f"{sheet.relabel.variable(source.response)} above {level}")
        plain_numbers(ax, "x", sheet)
        plain_numbers(ax, "y", sheet)
        if sheet.outer(ax, "x"):
            sheet.name(ax, "x", "Predicted probability")
        if sheet.outer(ax, "y"):
            sheet.name(ax, "y", "Observed share")
    names = ["Corrected", "Apparent"] if corrected else ["New data"]
    sheet.legend(handles + ideal, [sheet.relabel(name) for name in (*names, "Ideal")])
    return sheet.finish()
