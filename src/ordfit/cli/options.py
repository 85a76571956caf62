"""The flags that commands share: how to read the file, and which model to fit."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import ordfit

if TYPE_CHECKING:
    import pandas as pd

Values = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)]


def _split(given: list[str] | None) -> list[str] | None:
    """A repeated flag gives one value each time; a single one, values between commas."""
    if given is None or len(given) > 1:
        return given
    return next(csv.reader(given, skipinitialspace=True)) or given


@Parameter(name="*", group="Reading", negative=())
@dataclass(frozen=True)
class Reading:
    na: Values = None
    """More values that are missing, such as -999. Repeat the flag, or use commas."""
    keep: Values = None
    """Text that is an answer although it looks missing, such as NA."""
    sheet: str | None = None
    """The sheet of a workbook."""
    sep: str | None = None
    """The separator of a text file, if it is not found."""
    decimal: str | None = None
    """The decimal mark, if the file leaves it open."""
    encoding: str | None = None
    """The encoding of a text file, if it is not UTF-8, UTF-16 or Windows-1252."""
    stack: str | None = None
    """Item columns to stack into person, item and response: names, q* or q1:q9."""
    person: str | None = None
    """With --stack, the column that identifies people."""

    def read(self, file: Path, response: str = "response") -> "pd.DataFrame":
        data = ordfit.read(
            file,
            na=_split(self.na),
            keep=_split(self.keep),
            sheet=self.sheet,
            sep=self.sep,
            decimal=self.decimal,
            encoding=self.encoding,
        )
        if self.stack is None:
            return data
        return ordfit.stack(data, self.stack, response=response, person=self.person)


@Parameter(name="*", group="Model", negative=())
@dataclass(frozen=True)
class Modelling:
    family: str = "cumulative"
    """cumulative, sequential or adjacent."""
    link: str = "logit"
    """logit, probit, cloglog, loglog, cauchit, aranda-ordaz or log-gamma."""
    threshold: str = "flexible"
    """flexible, equidistant, symmetric or symmetric2."""
    scale: str | None = None
    """Terms for the latent spread, such as "~ group"."""
    nominal: str | None = None
    """Terms whose effects differ from cut to cut, such as "~ group"."""
    levels: Values = None
    """The answers from lowest to highest, such as low,medium,high."""
    reverse: bool = False
    """Turn the response's order around."""
    weights: str | None = None
    """The column of frequencies."""
    sampling_weights: str | None = None
    """The column of a survey's sampling weights."""
    cluster: str | None = None
    """The column of clusters, for robust errors."""
    strata: str | None = None
    """The column of a survey's strata."""
    robust: bool = False
    """Use sandwich errors."""
    contrasts: str | None = None
    """How factors are coded: treatment, sum, helmert or poly."""
    nagq: str = "auto"
    """Quadrature nodes for each random effect; 1 is Laplace."""
    firth: bool = False
    """Reduce the bias, which keeps estimates finite under separation."""

    def arguments(self) -> dict[str, Any]:
        """Those that differ from the defaults, as `of.fit` takes them."""
        given = {
            name: value for name, value in vars(self).items() if value != getattr(Modelling, name)
        }
        if self.levels is not None:
            given["levels"] = _split(self.levels)
        if self.nagq.isdecimal():
            given["nagq"] = int(self.nagq)
        return given
