"""Colours that readers with any kind of colour blindness can tell apart."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgb

INK = "#222222"
GUIDE = "#8a8a8a"
FAINT = "#e8e8e8"
ACCENT = "#0072b2"
CONTRAST = "#d55e00"
MARKERS = "osD^vPX<"

_OKABE_ITO = (ACCENT, CONTRAST, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)
_TWO_SIDED = LinearSegmentedColormap.from_list(
    "two-sided", ["#8c510a", "#dfb566", "#dddddd", "#6fbdb2", "#01665e"]
)


def ordered(count: int) -> list[str]:
    """Colours for ordered values, dark to light so that the order survives a grey print."""
    spots = np.linspace(0.0, 0.88, count) if count > 2 else [0.15, 0.7][:count]
    return [to_hex(colormaps["viridis"](spot)) for spot in spots]


def two_sided(count: int) -> list[str]:
    """Brown below the middle and teal above it, darker towards both ends."""
    return [to_hex(_TWO_SIDED(spot)) for spot in np.linspace(0.0, 1.0, count)]


def unordered(count: int) -> list[str]:
    """Okabe and Ito's colours, for as long as they last."""
    return list(_OKABE_ITO[:count]) if count <= len(_OKABE_ITO) else ordered(count)


def paler(colour: str) -> str:
    """A lighter, opaque colour. A transparent one would turn solid where many marks overlap."""
    red, green, blue = 0.35 * np.array(to_rgb(colour)) + 0.65
    return to_hex((red, green, blue))


def readable_on(colour: str) -> str:
    """The text colour that contrasts best with this background."""
    return INK if np.dot(to_rgb(colour), (0.299, 0.587, 0.114)) > 0.5 else "white"
