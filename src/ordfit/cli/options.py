"""The flags that commands share: how to read the file, and which model to fit and how."""

import csv
import re
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

import ordfit
from ordfit.errors import OrdfitError

if TYPE_CHECKING:
    import pandas as pd

Values = Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)]
_FOR_COLUMN = re.compile(r"(?!-?\d+\s*=\s*[^\W\d])([^=]*)(?<![<>])=")
"""The start of `kids=9`, but not of the labels `9 = Refused` and `>=99`."""


def split(given: list[str] | None) -> list[str] | None:
    """A flag's values: one for each time that it is repeated, or else split at commas."""
    if given is None or len(given) > 1:
        return given
    return next(csv.reader(given, skipinitialspace=True)) or given


def missing_values(given: list[str] | None) -> dict[str, list[str]]:
    """The values of `--na` by column. Those for every column are under the empty name."""
    found: dict[str, list[str]] = {"": []}
    for flag in given or ():
        column = ""
        alone = given == [flag] or _FOR_COLUMN.match(flag)
        for value in (split([flag]) or ()) if alone else [flag]:
            if own := _FOR_COLUMN.match(value):
                column, value = own[1].strip(), value[own.end() :]
            found.setdefault(column, []).append(value)
    return found


def named(flag: str, given: str, example: str) -> tuple[str, str]:
    """The two sides of `name=value`."""
    name, equals, value = given.partition("=")
    if not equals:
        raise OrdfitError(f"{flag} takes a name and a value, such as {example!r}, not {given!r}.")
    return name.strip(), value.strip()


def _column_or_number(given: str) -> str | float:
    return float(given) if re.fullmatch(r"\d*\.?\d+", given) else given


@dataclass(frozen=True)
class Flags:
    def given(self) -> dict[str, Any]:
        """The flags whose values differ from their defaults, by name."""
        own = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in own if value != field.default}

    def refuse(self, reason: str, but: tuple[str, ...] = ()) -> None:
        """Raise an error for any flag that was given, except those in `but`."""
        for name in (name for name in self.given() if name not in but):
            negated = "no-" * (getattr(self, name) is False)
            raise OrdfitError(f"--{negated}{name.replace('_', '-')} {reason}")


@Parameter(name="*", group="Reading", negative=())
@dataclass(frozen=True)
class Reading(Flags):
    na: Values = None
    """More missing values: -999, or kids=9 for one column. Repeat the flag, or use commas."""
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
    catalog: Path | None = None
    """The .sas7bcat file that holds a SAS file's value labels."""
    rename: list[str] | None = None
    """A new name for a column, such as Q2.2=gender, or 16=rating by its number. Repeat the flag."""
    ticks: list[str] | None = None
    """A tick-all-that-apply question: a column that holds "a;b;c", or several as in media=4:9."""
    none_ticked: bool = False
    """With --ticks, count a row with no tick as "no" to every option, and not as missing."""
    stack: str | None = None
    """Item columns, as names, q* or q1:q9, to stack into person, item and the response."""
    person: str | None = None
    """With --stack, the column that identifies people."""
    reverse_items: str | None = None
    """With --stack, the negatively worded items, to turn around."""
    item_levels: list[str] | None = None
    """With --stack, the answers of some items, such as q1:q4=1,2,3,4,5. Repeat it for others."""
    ranks: bool = False
    """With --stack, number each item's categories from 1, so that their wordings may differ."""

    @property
    def stacking(self) -> dict[str, Any]:
        """The flags that were given about stacking, by name."""
        names = ("stack", "person", "reverse_items", "item_levels", "ranks")
        return {name: value for name, value in self.given().items() if name in names}

    def read(
        self, file: Path, response: str, levels: list[str] | None = None, *, second: bool = False
    ) -> "pd.DataFrame":
        """The rows in `file`. A `second` file may lack some of the columns that `--na` names."""
        if self.stack is None:
            Reading(**self.stacking).refuse("goes with --stack.")
        na = missing_values(self.na)
        if second and len(na) > 1:
            present = {"", *self.new_names, *self.table(file, {"": na[""]})}
            na = {name: values for name, values in na.items() if name in present}
        data = self.table(file, na)
        if self.stack is None:
            return data
        own = (named("--item-levels", text, "q1:q4=1,2,3,4,5") for text in self.item_levels or ())
        scales = {items: split([answers]) or [] for items, answers in own}
        return ordfit.stack(
            data,
            self.stack,
            response=response,
            person=self.person,
            levels={self.stack: levels} | scales if levels and scales else scales or levels,
            reverse=self.reverse_items,
            ranks=self.ranks,
        )

    @property
    def new_names(self) -> dict[str, str]:
        """The values of `--rename`. The old name may hold `=` or commas, and the new one not."""
        found: dict[str, str] = {}
        for flag in self.rename or ():
            if not re.fullmatch(r"(?s).+=[^=,]*[^=,\s]\s*", flag):
                raise OrdfitError(f"--rename takes OLD=NEW, such as Q2.2=gender, not {flag!r}.")
            several = re.fullmatch(r"[^=,]+=[\w.]+(,[^=,]+=[\w.]+)+", flag)
            for pair in flag.split(",") if several else [flag]:
                old, _, new = map(str.strip, pair.rpartition("="))
                if found.setdefault(old, new) != new:
                    raise OrdfitError(f"--rename gives {old!r} two names. Choose one.")
        return found

    def table(self, file: Path, na: dict[str, list[str]]) -> "pd.DataFrame":
        """The rows in `file`, not yet stacked."""
        ticks = [
            {own[1]: own[2]} if (own := re.fullmatch(r"(?s)([\w.]+)\s*=(.+)", flag)) else flag
            for flag in self.ticks or ()
        ]
        return ordfit.read(
            file,
            na=[*na[""], {name: values for name, values in na.items() if name}],
            keep=split(self.keep),
            sheet=self.sheet,
            sep="\t" if self.sep == r"\t" else self.sep,
            decimal=self.decimal,
            encoding=self.encoding,
            catalog=self.catalog,
            rename=self.new_names,
            ticks=ticks,
            none_ticked=self.none_ticked,
        )


@Parameter(name="*", group="Model", negative=())
@dataclass(frozen=True)
class Modelling(Flags):
    family: str = "cumulative"
    """cumulative, sequential or adjacent."""
    link: str = "logit"
    """logit, probit, cloglog, loglog, cauchit, aranda-ordaz or log-gamma."""
    threshold: str = "flexible"
    """flexible, equidistant, symmetric or symmetric2."""
    thresholds_by: str | None = None
    """A column, such as item, whose levels each have their own thresholds and categories."""
    scale: str | None = None
    """Terms for the latent spread, such as "~ group + (1 | person)"."""
    nominal: str | None = None
    """Terms whose effects differ from cut to cut, such as "~ group"."""
    levels: Values = None
    """The answers from lowest to highest, such as low,medium,high."""
    reverse: bool = False
    """Turn the response's order around."""
    subset: str | None = None
    """The rows to fit, such as "age >= 18". The others stay in a survey's design."""
    weights: str | None = None
    """The column of frequencies."""
    sampling_weights: str | None = None
    """The column of a survey's sampling weights."""
    cluster: str | None = None
    """The column of clusters, for robust errors."""
    strata: str | None = None
    """The column of a survey's strata."""
    fpc: str | None = None
    """The column of each stratum's number of clusters in the population."""
    replicate_weights: list[str] | None = None
    """The columns of a survey's replicates, as names, "rep*" or rep1:rep80."""
    replicates: str | None = None
    """How those were made: brr, fay, "fay(0.3)", jk1, jk2 or bootstrap."""
    group_weights: list[str] | None = None
    """A grouping factor's own weights, such as school=school_weight. Repeat it for each level."""
    weight_scaling: str = "size"
    """What weights sum to within a group: size, effective or none."""
    robust: bool = False
    """Use sandwich errors."""
    contrasts: str | None = None
    """How factors are coded: treatment, sum, helmert or poly."""
    reference: list[str] | None = None
    """The level that a factor's others are compared with, such as gender=Woman. Repeat the flag."""
    nagq: str = "auto"
    """Quadrature nodes for each random effect; 1 is Laplace."""
    firth: bool = False
    """Reduce the bias, which keeps estimates finite under separation."""
    small_sample: Annotated[bool, Parameter(negative="--no-small-sample")] = True
    """Allow for few groups or clusters. Without it, errors and z tests are R's."""

    def arguments(self) -> dict[str, Any]:
        """As `of.fit` takes them."""
        given = self.given()
        if self.levels is not None:
            given["levels"] = split(self.levels)
        if self.replicate_weights is not None:
            given["replicate_weights"] = split(self.replicate_weights)
        if self.fpc is not None:
            given["fpc"] = _column_or_number(self.fpc)
        if self.group_weights is not None:
            pairs = (named("--group-weights", own, "school=weight") for own in self.group_weights)
            given["group_weights"] = {group: _column_or_number(own) for group, own in pairs}
        if given.pop("reference", None):
            scheme = self.contrasts or "treatment"
            pairs = (named("--reference", own, "gender=Woman") for own in self.reference or ())
            given["contrasts"] = {name: (scheme, level) for name, level in pairs} | {"*": scheme}
        if self.nagq.isdecimal():
            given["nagq"] = int(self.nagq)
        return given


@Parameter(name="*", group="Bayesian fits", negative=())
@dataclass(frozen=True)
class Sampling(Flags):
    bayes: bool = False
    """Sample the posterior instead of maximising the likelihood."""
    seed: int | None = None
    """The same seed gives the same draws."""
    draws: int | None = None
    """Draws kept in each chain; 1000 by default."""
    chains: int | None = None
    """4 by default."""
    warmup: int | None = None
    """Draws that tune each chain; 300 by default."""
    target_accept: float | None = None
    """The step size's target, such as 0.95."""
    priors: list[str] | None = None
    """default or brms; or, repeatedly, one such as "age=normal(0, 1)"."""
    prior_only: bool = False
    """Sample the prior, and ignore the answers."""

    def arguments(self) -> dict[str, Any]:
        """As `of.bayes` takes them."""
        given = {name: value for name, value in self.given().items() if name != "bayes"}
        if self.priors is not None:
            own = dict(named("--priors", text, "") for text in self.priors if "=" in text)
            presets = [text for text in self.priors if "=" not in text] or ["default"]
            if len(presets) > 1:
                raise OrdfitError(f"--priors takes one of default and brms, not {presets!r}.")
            given["priors"] = (presets[0], own) if own else presets[0]
        return given
