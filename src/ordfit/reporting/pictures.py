"""The report's figures, as images. None shows a single row or group."""

import io
import warnings
from collections.abc import Callable, Iterator

from matplotlib import style
from matplotlib.figure import Figure

from ordfit import plot
from ordfit.errors import listing
from ordfit.fitting.fit import Fit
from ordfit.reporting.page import Item, Picture
from ordfit.results.estimates import Estimates

_DPI, _CSS_DPI = 150, 96
_MOST_COEFFICIENTS = 40


def _picture(draw: Callable[[Figure], object], caption: str) -> Picture:
    """Draw a figure as an image, without pyplot, so that the user's own figures are untouched."""
    image = io.BytesIO()
    with style.context("default"), warnings.catch_warnings():
        # The tables beside a figure show labels in scripts that its font lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure()
        draw(figure)
        figure.savefig(image, format="png", dpi=_DPI)
    return Picture(image.getvalue(), round(figure.get_figwidth() * _CSS_DPI), caption)


def answers(fit: Fit) -> Iterator[Item]:
    if fit.design is not None:
        caption = f"How often each category of {fit.form.blueprint.response.name} was chosen."
        yield _picture(lambda figure: plot.counts(fit, ax=figure), caption)


def coefficients(fit: Fit) -> Iterator[Item]:
    if 1 < len(fit.coef) <= _MOST_COEFFICIENTS and fit.coef.notna().any():
        caption = "The coefficients with 95% intervals, each in its own predictor's units."
        yield _picture(lambda figure: plot.coefficients(fit, ax=figure), caption)


def item_information(fit: Fit) -> Iterator[Item]:
    caption = "What one answer tells about the trait: to each item, and to all of them together."
    yield _picture(lambda figure: plot.item_information(fit, ax=figure), caption)


def predictions(result: Estimates) -> Iterator[Item]:
    if result.frame["estimate"].notna().any():
        what = "probability of each category" if result.type == "prob" else "mean"
        caption = f"The {what} of {result.response} by {listing(result.focal)}. {result.note}"
        yield _picture(lambda figure: result.plot(ax=figure), caption)
