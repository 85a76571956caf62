"""The report's figures, as images. None shows a single row or group."""

import io
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace

from matplotlib import style
from matplotlib.figure import Figure

from ordfit import plot
from ordfit.errors import listing
from ordfit.reporting.page import Item, Picture
from ordfit.reporting.subject import Subject
from ordfit.results.estimates import Estimates

_DPI, _CSS_DPI = 150, 96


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


def item_information(subject: Subject) -> Iterator[Item]:
    caption = "What one answer tells about the trait: to each item, and to all of them together."
    fit, labels = subject.fit, subject.labels
    yield _picture(lambda figure: plot.item_information(fit, ax=figure, labels=labels), caption)


def predictions(subject: Subject, result: Estimates) -> Iterator[Item]:
    """The report's measure along one or two predictors."""
    if result.frame["estimate"].isna().all():
        return
    measure, labels = subject.measure, subject.labels
    result = replace(
        result,
        frame=result.frame.drop(columns="category", errors="ignore"),
        keys=result.focal,
        quantity="Share" if measure.top else "Mean",
    )
    by = listing(map(labels.variable, result.focal))
    caption = f"The {measure.name}, by {by}: the model's estimates, with 95% intervals."
    yield _picture(lambda figure: result.plot(ax=figure, labels=labels), caption)
