"""Make the manual's pictures by running each page's own code: python docs/gallery.py

Each picture that a paragraph shows is the next figure that the blocks above it have opened.
"""

import io
import re
from pathlib import Path

import matplotlib
from matplotlib import pyplot
from PIL import Image

DOCS = Path(__file__).parent
PIECES = re.compile(r"```python\n(?P<code>.*?)```|!\[[^]]*\]\((?P<picture>img/[^)]+)\)", re.DOTALL)


def save(figure, path):
    """A PNG with a palette, which is a third of the size."""
    whole = io.BytesIO()
    figure.savefig(whole, dpi=110)
    path.parent.mkdir(exist_ok=True)
    Image.open(whole).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
        path, optimize=True
    )


def draw(page):
    names = {}
    for piece in PIECES.finditer(page.read_text(encoding="utf-8")):
        if piece["code"]:
            exec(piece["code"], names)
        else:
            figure = pyplot.figure(pyplot.get_fignums()[0])
            save(figure, DOCS / piece["picture"])
            pyplot.close(figure)


if __name__ == "__main__":
    matplotlib.use("agg")
    for name in ("plots.md", "questionnaires.md", "conclusions.md"):
        draw(DOCS / name)
