"""How a publication table writes its estimates."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ordfit.data.naming import Labels
from ordfit.render.tables import format_number, format_p_value
from ordfit.render.tables.cells import format_label
from ordfit.results.trials import THROUGH_INFINITY
from ordfit.uncertainty import Uncertainty

UNCERTAINTIES = {
    "se": ("std_error",),
    "interval": ("interval",),
    "both": ("std_error", "interval"),
    "none": (),
}
_STARS = (0.05, 0.01, 0.001)
STARS_NOTE = "* p < 0.05, ** p < 0.01, *** p < 0.001."


@dataclass(frozen=True)
class Style:
    uncertainty: str
    p_values: bool
    stars: bool
    digits: int
    labels: Labels
    probabilities: bool = False
    """Whether the figures are chances, of which the tiny ones need no digits of their own."""
    claims: bool = False
    """Whether the rows are claims, for which a posterior gives their `probability`."""

    def label(self, value: object, column: object = None, compared: Sequence[str] = ()) -> str:
        """A term, column or level, under the name that the user chose for it."""
        return self.labels(format_label(value), column, compared)

    def columns(self, figures: pd.DataFrame) -> list[str]:
        """The columns of `figures` that are to be shown, and that hold anything."""
        tests = ["p_value", "probability" if self.claims else "p_direction"]
        wanted = [*UNCERTAINTIES[self.uncertainty], *tests * self.p_values]
        if "interval" in wanted:
            place = wanted.index("interval")
            wanted[place : place + 1] = ["conf_low", "conf_high"]
        return ["estimate", *(n for n in wanted if n in figures and figures[n].notna().any())]

    def _figure(self, column: str, value: float) -> str:
        if column == "p_value":
            return format_p_value(value, self.digits)
        if column in ("p_direction", "probability"):
            return ">0.999" if value > 0.999 else format_number(value, 3)
        if self.probabilities and 0 < value < 10.0**-self.digits:
            return f"<{10.0**-self.digits:.{self.digits}f}"
        return format_number(value, self.digits)

    def cells(self, figures: pd.DataFrame) -> dict[str, list[str]]:
        """The text of those columns, with the two ends as one `interval`."""
        cells = {}
        for name in self.columns(figures):
            cells[name] = [self._figure(name, value) for value in figures[name]]
        if self.stars and "p_value" in figures:
            marks = ("*" * sum(p < limit for limit in _STARS) for p in figures["p_value"])
            cells["estimate"] = [a + b for a, b in zip(cells["estimate"], marks, strict=True)]
        if "conf_high" in cells:
            split = (figures["conf_low"] > 0) & (figures["conf_high"] < 0)
            ends = zip(cells["conf_low"], cells.pop("conf_high"), split, strict=True)
            cells["conf_low"] = [
                (THROUGH_INFINITY if apart else "[{}, {}]").format(low, high)
                if low and high
                else ""
                for low, high, apart in ends
            ]
        return {"interval" if name == "conf_low" else name: own for name, own in cells.items()}


def headings(level: float, uncertainty: Uncertainty) -> dict[str, str]:
    """A heading for each of the columns that `Style.cells` gives."""
    return {
        "estimate": "Estimate",
        "std_error": uncertainty.headings["std_error"],
        "interval": f"{100 * level:g}% {uncertainty.headings['interval']}",
        "p_value": "p",
        "p_direction": "P(direction)",
        "probability": "Probability",
    }
