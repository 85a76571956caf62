"""Random terms: their groups, and the effects that vary between the groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from ordfit.arrays import Ints
from ordfit.data.columns import Column, distinct
from ordfit.data.labels import Values, label, match
from ordfit.errors import OrdfitError
from ordfit.formulas.formula import RandomFormula
from ordfit.formulas.parts import Part


@dataclass(frozen=True, eq=False)
class RandomPart:
    """A random term on the fitted rows: the columns of its effects, and its groups."""

    grouping: tuple[str, ...]
    """The grouping columns."""
    intercept: bool
    slopes: Part
    correlated: bool
    values: tuple[Values, ...]
    """For each grouping column, its distinct values."""
    cells: Ints
    """For each grouping column and group, a position in `values`."""
    scale_intercept: bool = False
    scale_slopes: Part = field(default_factory=Part)
    """These act on the log scale, as `intercept` and `slopes` do on the location."""
    tag: str | None = None

    @property
    def group(self) -> str:
        """The grouping factor's name: `judge`, `school:room`."""
        return ":".join(self.grouping)

    @property
    def columns(self) -> tuple[str, ...]:
        """The effects' labels: those on the location, and then those on the log scale."""
        scale = ("Intercept",) * self.scale_intercept + self.scale_slopes.columns
        location = ("Intercept",) * self.intercept + self.slopes.columns
        return (*location, *(f"scale({column})" for column in scale))

    @property
    def on_scale(self) -> int:
        """How many of the effects act on the log scale."""
        return self.scale_intercept + self.scale_slopes.width

    @property
    def width(self) -> int:
        """The number of effects."""
        return self.intercept + self.slopes.width + self.on_scale

    @property
    def has_slopes(self) -> bool:
        return bool(self.slopes.terms or self.scale_slopes.terms)

    @property
    def scale_formula(self) -> RandomFormula:
        """The effects on the log scale, as the scale's formula writes them."""
        terms, intercept = self.scale_slopes.terms, self.scale_intercept
        return RandomFormula(self.grouping, terms, intercept, self.correlated, self.tag)

    @property
    def droppable(self) -> dict[str, slice]:
        """The columns of each effect that no other contains, by a name such as `a:b | person`."""
        found, first = {}, 0
        sides = (self.intercept, self.slopes), (self.scale_intercept, self.scale_slopes)
        for wording, (intercept, slopes) in zip(("{}", "scale({})"), sides, strict=True):
            first += intercept
            spans = dict(zip(slopes.terms, slopes.spans, strict=True))
            own = {term.label: spans[term] for term in slopes.formula.droppable()}
            for name, span in (own or {"Intercept": slice(-1, 0)} if intercept else own).items():
                label = f"{wording.format(name)} | {self.group}"
                found[label] = slice(first + span.start, first + span.stop)
            first += slopes.width
        return found

    @property
    def size(self) -> int:
        """The number of groups."""
        return int(self.cells.shape[1])

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """The groups' labels."""
        pieces = (v[cells].tolist() for v, cells in zip(self.values, self.cells, strict=True))
        return tuple(":".join(map(label, group)) for group in zip(*pieces, strict=True))

    def codes(self, columns: Mapping[str, Column]) -> Ints:
        """The group of each row of new data, or -1 if it is missing or was not fitted."""
        places = [_places(columns[n], v) for n, v in zip(self.grouping, self.values, strict=True)]
        if len(places) == 1:
            return places[0]
        known = pd.MultiIndex.from_arrays(list(self.cells))
        return known.get_indexer(pd.MultiIndex.from_arrays(places)).astype(np.int32)


def _places(column: Column, values: Values) -> Ints:
    places = np.full(len(column.values), -1, dtype=np.int32)
    present = column.present
    codes, found = column.take(present).coded()
    if {found.dtype.kind, values.dtype.kind} in ({"f", "i"}, {"f", "u"}):
        floats, whole = (found, values) if found.dtype.kind == "f" else (values, found)
        rounded, counts = np.unique(whole.astype(np.float64), return_counts=True)
        if np.isin(floats, rounded[counts > 1]).any():
            raise OrdfitError(
                f"The ids in {column.name!r} have more digits than floats can keep. Read that "
                "column as text, in the fitted and the new data alike."
            )
    places[present] = match(found, values)[codes]
    return places


def cross(coded: Sequence[tuple[Ints, Values]]) -> tuple[Ints, Ints]:
    """Group codes for an interaction of grouping columns, and the `RandomPart.cells` it has."""
    codes, first = coded[0]
    cells = np.arange(len(first), dtype=np.int32)[None]
    for inner, values in coded[1:]:
        codes, pairs = distinct(codes.astype(np.int64) * len(values) + inner)
        outer, within = np.divmod(pairs, len(values))
        cells = np.vstack([cells[:, outer], within.astype(np.int32)])
    return codes, cells
