"""How a publication table writes its figures and headings."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ordfit.data.naming import Labels
from ordfit.render.tables import Table, format_number, format_p_value
from ordfit.render.tables.cells import format_label
from ordfit.results.trials import THROUGH_INFINITY
from ordfit.uncertainty import Scale, Uncertainty
from ordfit.uncertainty.base import Figures

STYLES = ("plain", "apa")
UNCERTAINTIES = {
    "se": ("std_error",),
    "interval": ("conf_low", "conf_high"),
    "both": ("std_error", "conf_low", "conf_high"),
    "none": (),
}
_STARS = (0.05, 0.01, 0.001)
_DECIMALS = (2, 6)
"""The fewest and the most that are chosen when the user gives no `digits`."""
_HUGE = 1e9


@dataclass(frozen=True)
class Style:
    """The options of `of.table` that say how things are written."""

    labels: Labels
    apa: bool = False
    uncertainty: str = "both"
    p_values: bool = True
    statistics: bool | None = None
    """None shows them wherever p-values are."""
    stars: bool = False
    digits: int | None = None
    """The user's choice, which is kept to."""
    needed: int = _DECIMALS[0]
    """The decimals that show the figures at hand."""

    @property
    def decimals(self) -> int:
        return self.needed if self.digits is None else self.digits

    def showing(self, errors: Iterable[float]) -> "Style":
        """With enough decimals for a digit of each of these standard errors."""
        least = min((error for error in errors if error > 0), default=1.0)
        needed = math.ceil(-math.log10(min(least, 1.0)))
        return replace(self, needed=min(max(needed, self.needed), _DECIMALS[1]))

    def label(self, value: object, column: object = None, compared: Sequence[str] = ()) -> str:
        """A term, heading or value of `column`, in the user's words."""
        return self.labels(format_label(value), column, compared)

    def _typeset(self, text: str, within_one: bool) -> str:
        """APA has a true minus sign, and no zero before the point of what cannot exceed 1."""
        if not self.apa:
            return text
        text = re.sub(r"(?<!\d)0\.", ".", text) if within_one else text
        return re.sub("^([<>])", r"\1 ", text.replace("-", "−").replace("inf", "∞"))

    def number(self, value: float, scale: Scale | None = None, decimals: int | None = None) -> str:
        """To the table's decimals. A positive figure of a positive `scale` never reads as 0."""
        scale, decimals = scale or Scale(), self.decimals if decimals is None else decimals
        if not abs(value) < _HUGE:
            return self._typeset(format_number(value, decimals), False)
        text = f"{value:z.{decimals}f}"
        if scale.low >= 0 and value > 0 and not float(text):
            text = f"<{10.0**-decimals:.{decimals}f}"
        return self._typeset(text, scale.low >= -1 and scale.high <= 1)

    def chance(self, value: float) -> str:
        """A p-value or a posterior probability, to at least three decimals."""
        digits = max(self.digits or 0, 3)
        most = 1 - 10.0**-digits
        return self._typeset(
            f">{most:.{digits}f}" if value > most else format_p_value(value, digits), True
        )

    def freedom(self, values: Iterable[float]) -> list[str]:
        """Degrees of freedom, with a decimal if any of them needs it."""
        values = list(values)
        decimals = int(any(round(value, 1) % 1 for value in values if math.isfinite(value)))
        return [self.number(value, decimals=decimals) for value in values]

    def columns(self, figures: pd.DataFrame | Figures, claims: bool = False) -> list[str]:
        """The columns of `figures` that are to be shown, and that hold anything.

        For `claims`, such as inequalities, a posterior gives their probability.
        """
        quoted = self.p_values if self.statistics is None else self.statistics
        tests = ["statistic", "df"] * (quoted and "statistic" in figures)
        if tests and not np.isfinite(figures["df"][pd.notna(figures["statistic"])]).any():
            tests.remove("df")
        tests += ["p_value", "probability" if claims else "p_direction"] * self.p_values
        wanted = [*UNCERTAINTIES[self.uncertainty], *tests]
        return ["estimate", *(n for n in wanted if n in figures and pd.notna(figures[n]).any())]

    def _column(
        self, name: str, figures: pd.DataFrame | Figures, scales: Sequence[Scale]
    ) -> list[str]:
        values = figures[name].tolist()
        if name == "df":
            return self.freedom(np.where(pd.notna(figures["statistic"]), values, np.nan))
        if name == "statistic":
            return [self.number(value, decimals=2) for value in values]
        if name in ("p_value", "p_direction", "probability"):
            return list(map(self.chance, values))
        if name == "std_error":
            scales = [Scale(0.0, max(scale.high, -scale.low)) for scale in scales]
        return list(map(self.number, values, scales))

    def cells(
        self, figures: pd.DataFrame | Figures, scales: Sequence[Scale], claims: bool = False
    ) -> dict[str, list[str]]:
        """The text of those columns, with the two ends as one `interval`. Each row has a scale."""
        cells = {n: self._column(n, figures, scales) for n in self.columns(figures, claims)}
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

    def finish(self, table: Table) -> Table:
        """The table in this style, with the key to its stars."""
        limits = (f"{'*' * n} p < {self._typeset(str(p), True)}" for n, p in enumerate(_STARS, 1))
        notes = (*table.notes, *[", ".join(limits) + "."] * self.stars)
        return replace(table, notes=notes, digits=self.decimals, apa=self.apa)


def headings(level: float, uncertainty: Uncertainty, shown: Iterable[str]) -> dict[str, str]:
    """A heading for each of the columns that `Style.cells` gives, of which some are `shown`."""
    return {
        "estimate": "Estimate",
        "std_error": uncertainty.headings["std_error"],
        "interval": f"{100 * level:g}% {uncertainty.headings['interval']}",
        "statistic": "t" if "df" in shown else "z",
        "df": "df",
        "p_value": "p",
        "p_direction": "P(direction)",
        "probability": "Probability",
    }
