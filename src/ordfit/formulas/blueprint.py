"""Everything needed to turn rows into a model's arrays, without the fitted rows themselves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ordfit import limits
from ordfit.arrays import Bools, Floats, Ints
from ordfit.data import Response, to_pandas
from ordfit.data.columns import Column, read_columns
from ordfit.data.frames import select
from ordfit.data.labels import as_values
from ordfit.data.rows import complete_rows
from ordfit.errors import OrdfitError
from ordfit.formulas import storage
from ordfit.formulas.evaluation import Constants, Evaluator
from ordfit.formulas.formula import Formula, parse_formula
from ordfit.formulas.groups import RandomPart
from ordfit.formulas.parts import Part
from ordfit.formulas.syntax import parse
from ordfit.formulas.variables import Variable, recode

_BLOCK_CELLS = 1 << 18
"""The most cells of one term that are computed at once, which bounds the temporary arrays."""


@dataclass(frozen=True, eq=False)
class GroupColumns:
    """One random term on some rows."""

    codes: Ints
    """Each row's group, or -1 for one that was not fitted."""
    z: Floats
    """The effects' columns, with shape (effects, rows)."""


@dataclass(frozen=True, eq=False)
class Matrices:
    """The predictors on some rows. Each matrix has shape (columns, rows) and no intercept."""

    location: Floats
    scale: Floats
    nominal: Floats
    offset: Floats | None
    random: tuple[GroupColumns, ...]
    scale_offset: Floats | None = None
    threshold_set: Ints | None = None
    """Each row's level of `Blueprint.thresholds_by`."""


@dataclass(frozen=True, eq=False)
class Blueprint:
    """A model's terms, with the levels and transforms that were settled on the fitted rows."""

    formula: str
    """As the user wrote it, but with any `.` written out."""
    response: Response
    location: Part
    scale: Part
    nominal: Part
    random: tuple[RandomPart, ...]
    offsets: tuple[str, ...]
    variables: dict[str, Variable]
    constants: Constants
    scale_offsets: tuple[str, ...] = ()
    thresholds_by: str | None = None
    """The factor among `variables` whose levels have thresholds of their own: the *items*."""

    @property
    def parsed(self) -> Formula:
        """`formula` as an object that can add and drop terms."""
        return parse_formula(self.formula)

    @property
    def scale_formula(self) -> Formula:
        """All that acts on the log scale: terms, offsets and random terms."""
        random = tuple(part.scale_formula for part in self.random if part.on_scale)
        return Formula(None, self.scale.terms, self.scale_offsets, random)

    @property
    def other_formulas(self) -> dict[str, Formula]:
        """Those of the options `scale` and `nominal` that hold anything."""
        formulas = {"scale": self.scale_formula, "nominal": self.nominal.formula}
        return {name: formula for name, formula in formulas.items() if formula != Formula()}

    @property
    def scaled(self) -> bool:
        """Whether anything makes the latent scale differ between rows."""
        return "scale" in self.other_formulas

    @property
    def parts(self) -> tuple[Part, ...]:
        """The fixed parts, and then every random term's slopes."""
        slopes = (own for part in self.random for own in (part.slopes, part.scale_slopes))
        return (self.location, self.scale, self.nominal, *slopes)

    @property
    def grouping(self) -> tuple[str, ...]:
        """The columns that define the random terms' groups."""
        return tuple(dict.fromkeys(name for part in self.random for name in part.grouping))

    @property
    def label_columns(self) -> set[str]:
        """The columns whose values the model takes for labels, even if they are numbers."""
        factors = (name for name, variable in self.variables.items() if not variable.numeric)
        return {*factors, *self.grouping}

    @property
    def group_counts(self) -> dict[str, int]:
        """The number of groups of each grouping factor."""
        return {part.group: part.size for part in self.random}

    def columns(self, frame: pd.DataFrame, names: Iterable[str]) -> dict[str, Column]:
        """Any columns of `frame`, with the model's factors in the model's order."""
        return {
            name: self.variables[name].in_order(column) if name in self.variables else column
            for name, column in read_columns(frame, names).items()
        }

    def series(self, frame: pd.DataFrame, names: Iterable[str]) -> "dict[str, pd.Series[Any]]":
        """The same for pandas to group by: as categoricals, where it would sort them otherwise."""
        found = select(frame, names)
        for name, column in self.columns(frame, found).items():
            levels = [] if column.levels is None else column.levels.tolist()
            if column.kind == "categorical" or (column.kind == "text" and levels != sorted(levels)):
                values = pd.Categorical.from_codes(column.values, pd.Index(levels))
                found[name] = pd.Series(values, frame.index, name=name)
        return found

    def encode(self, frame: object, *, groups: bool = True) -> Matrices:
        """The arrays for new rows. Without `groups`, every row is in an unknown group."""
        data = to_pandas(frame)
        columns = {
            name: self.variables[name].check(column, data.index)
            for name, column in read_columns(data, self.variables).items()
        }
        if groups:
            grouping = read_columns(data, self.grouping)
            codes = [part.codes(grouping) for part in self.random]
        else:
            codes = [np.full(len(data), -1, dtype=np.int32) for _ in self.random]
        return self.matrices(columns, data.index, codes)

    def complete(self, frame: object) -> Bools:
        """Which rows have every predictor."""
        data = to_pandas(frame)
        return complete_rows(read_columns(data, self.variables).values(), len(data))

    def matrices(
        self, columns: Mapping[str, Column], index: pd.Index, codes: Sequence[Ints]
    ) -> Matrices:
        """The arrays for checked columns, written in place one block of rows at a time."""
        count = len(index)
        fixed = (self.location, self.scale, self.nominal)
        self._check_size(count)
        location, scale, nominal = (np.empty((part.width, count)) for part in fixed)
        targets = list(zip(fixed, (location, scale, nominal), strict=True))
        written = (self.offsets, self.scale_offsets)
        offset, scale_offset = (np.zeros(count) if texts else None for texts in written)
        random, ones = [], np.ones((1, count if self.random else 0))
        for part, group_codes in zip(self.random, codes, strict=True):
            z = ones if part.width == 1 and part.intercept else np.ones((part.width, count))
            random.append(GroupColumns(group_codes, z))
            targets.append((part.slopes, z[int(part.intercept) :]))
            targets.append((part.scale_slopes, z[part.width - part.scale_slopes.width :]))
        widest = max((s.stop - s.start for part, _ in targets for s in part.spans), default=1)
        step = max(_BLOCK_CELLS // widest, 1024)
        for start in range(0, count, step):
            block = slice(start, start + step)
            some = {name: columns[name].take(block) for name in self.variables}
            rows = Evaluator(some, index[block], self.constants)
            for terms, matrix in targets:
                terms.fill(matrix[:, block], rows)
            for texts, total in zip(written, (offset, scale_offset), strict=True):
                if total is not None:
                    total[block] = sum(rows.number_column(parse(text)) for text in texts)
        sets = None
        if (name := self.thresholds_by) is not None:
            items = as_values(self.variables[name].levels)
            sets = recode(columns[name], items, index).astype(np.int32)
        return Matrices(location, scale, nominal, offset, tuple(random), scale_offset, sets)

    def _check_size(self, rows: int) -> None:
        effects = sum(part.width for part in self.random)
        if effects > limits.EFFECTS_PER_ROW:
            raise OrdfitError(
                f"The random terms give each row {effects:,} effects; the limit is "
                f"{limits.EFFECTS_PER_ROW}. Slopes go before the bar and ids after it, as in "
                "(1 + x | id)."
            )
        parts = (self.location, self.scale, self.nominal)
        width = sum(part.width for part in parts)
        if width <= limits.COLUMNS and (width + effects) * rows <= limits.DESIGN_CELLS:
            return
        most, term = max(
            (span.stop - span.start, term.label)
            for part in self.parts
            for term, span in zip(part.terms, part.spans, strict=True)
        )
        raise OrdfitError(
            f"The model needs {width:,} columns on {rows:,} rows; the limits are "
            f"{limits.COLUMNS:,} columns and {limits.DESIGN_CELLS:,} cells. Its largest term, "
            f"{term}, takes {most:,}. Use fewer terms, and write an id as (1 | id)."
        )

    def to_dict(self) -> dict[str, Any]:
        """The blueprint as plain JSON values."""
        return storage.dump(vars(self))

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Blueprint":
        """The blueprint that `to_dict` described. No code is run."""
        return cls(**storage.load(stored))
