"""Reading figures back: what is drawn, and whether every text can be read."""

from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

import ordfit as of

ODD = ["$5 to $10", "<b>bold</b>", "_x"]


@cache
def survey(categories=5, long=False):
    """Simulated answers `y`, with a skewed number `x`, a factor `g` and groups `id`."""
    rng = np.random.default_rng(3)
    groups = [f"{name} and a good many more words" for name in ODD] if long else ODD
    data = pd.DataFrame(
        {"x": rng.lognormal(3, 0.5, 400), "g": rng.choice(groups, 400), "id": np.arange(400) % 20}
    )
    latent = np.log(data["x"]) + (data["g"] == groups[1]) + rng.normal(size=20)[data["id"]]
    levels = [
        f"Agrees with statement {k} a little" if long else k for k in range(1, categories + 1)
    ]
    return data.assign(y=pd.qcut(latent + rng.logistic(size=400), categories, labels=levels))


@cache
def fitted(formula="y ~ log(x) + g", categories=5, long=False, **options):
    return of.fit(formula, survey(categories, long), **options)


def drawn(plot, *args, **options):
    """The panels of a plot on a figure that pyplot does not know."""
    return plot(*args, ax=Figure(), **options).figure.axes


def curves(ax):
    """The points of each line that is in data coordinates."""
    return [line.get_xydata() for line in ax.lines if line.get_transform() is ax.transData]


def intervals(ax, side=0):
    """The ends of each error bar."""
    return np.array([bar[:, side] for bars in ax.collections for bar in bars.get_segments()])


def band(collection):
    """The lower and upper edge of a band, from left to right."""
    points = pd.DataFrame(collection.get_paths()[0].vertices).groupby(0)[1]
    return np.array([points.min(), points.max()])


def words(texts):
    return [" ".join(text.get_text().split()) for text in texts]


def legend(ax):
    return words((ax.get_legend() or ax.figure.legends[0]).get_texts())


def shown_texts(figure):
    """Every text that reaches the page, with its box."""
    seen, canvas = {}, FigureCanvasAgg(figure)
    figure.draw_without_rendering()
    renderer = RendererAgg(*canvas.get_width_height(), figure.dpi)
    for text in figure.findobj(Text):

        def record(renderer, text=text):
            Text.draw(text, renderer)
            if text.get_visible() and text.get_text().strip():
                seen[text] = text.get_window_extent(renderer)

        text.draw = record
    figure.set_layout_engine("none")
    figure.draw(renderer)
    return seen


def faults(figure):
    """Texts that are cut off, or that overlap."""
    boxes = [(text.get_text(), box.padded(-1)) for text, box in shown_texts(figure).items()]
    assert boxes
    cut = [name for name, box in boxes if not all(figure.bbox.contains(*p) for p in box.corners())]
    return cut + [(a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)]


def struck(figure):
    """Texts that a line runs through, unless it lies behind the bar that they stand on."""
    found = []
    for text, box in shown_texts(figure).items():
        for ax in figure.axes:
            inside = Bbox.intersection(box, ax.bbox)
            for line in ax.lines if inside and min(inside.size) > 0 else ():
                path = line.get_transform().transform_path(line.get_path())
                behind = ax.patches and line.get_zorder() < 1
                if line.get_ls() != "None" and not behind and path.intersects_bbox(inside, False):
                    found.append(text.get_text())
    return found
