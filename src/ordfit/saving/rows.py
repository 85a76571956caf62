"""The fitted rows in a file. Their arrays are not stored, but made again from the columns."""

from typing import Any

import numpy as np
import pandas as pd

from ordfit.data.columns import Column, read_column
from ordfit.data.frames import select
from ordfit.data.replicates import METHODS, Replicates
from ordfit.errors import refusal
from ordfit.formulas import Design
from ordfit.formulas.codecs import (
    CODES,
    FINITE,
    MATRIX,
    TEXT,
    VALUES,
    VECTOR,
    Codec,
    array,
    choice,
    each,
    fields,
    optional,
    record,
    require,
)
from ordfit.formulas.survey import SCALINGS, Survey, crossed_terms
from ordfit.record.base import FitRecord
from ordfit.saving.consistency import check_shape

_DTYPES = (
    *("float64", "float32", "float16", "bool"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(
        f"{kind}64[{unit}]"
        for kind in ("datetime", "timedelta")
        for unit in ("s", "ms", "us", "ns")
    ),
)
_COLUMN = record(
    Column,
    name=TEXT,
    kind=choice(("number", "boolean", "text", "categorical", "ordered", "date")),
    values=array(1, *_DTYPES),
    levels=optional(VALUES),
    missing=optional(array(1, "bool")),
)


def _as_column(series: "pd.Series[Any]") -> Column:
    name = "" if series.name is None else str(series.name)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "bmM":
        return Column(name, "boolean" if series.dtype == bool else "date", series.to_numpy())
    if isinstance(series.dtype, pd.CategoricalDtype) and not series.dtype.ordered:
        series = series.cat.remove_unused_categories()  # They may name rows that were left out.
    return read_column(series, name)


def _as_series(column: Column) -> "pd.Series[Any]":
    values: Any = column.values
    if column.levels is not None:
        require(values.dtype == np.int32, f"the codes of {column.name!r} are not whole numbers")
        values = pd.Categorical.from_codes(
            values, pd.Index(column.levels), column.kind == "ordered"
        )
        if column.kind not in ("categorical", "ordered"):
            values = np.asarray(values)
    elif column.missing is not None and values.dtype.kind in "iu":
        check_shape(column.name, column.missing, len(values))
        values = pd.arrays.IntegerArray(values, column.missing)
    return pd.Series(values, name=column.name or None, copy=False)


_SERIES = Codec(
    lambda series: _COLUMN.dump(_as_column(series)),
    lambda stored: _as_series(_COLUMN.load(stored)),
)
_ROWS = fields(
    index=each(_SERIES),
    columns=each(_SERIES),
    weights=optional(VECTOR),
    sampling_weights=optional(VECTOR),
    cluster=optional(CODES),
    strata=optional(CODES),
    survey=optional(
        record(
            Survey,
            absent=VECTOR,
            fpc=optional(VECTOR),
            replicates=optional(
                record(Replicates, method=choice(METHODS), factor=FINITE, changes=MATRIX)
            ),
            group_weights=optional(MATRIX),
            weight_scaling=optional(choice(SCALINGS)),
        )
    ),
)


def dump_rows(fit: FitRecord, others: list[str]) -> Any:
    """The columns that the model uses, and `others`."""
    if fit.design is None:
        raise refusal("This model holds no rows to save. Leave {data=True} out.")
    frame, blueprint = fit.design.frame, fit.form.blueprint
    wanted = select(
        frame, [blueprint.response.name, *blueprint.variables, *blueprint.grouping, *others]
    )
    index = [pd.Series(frame.index.get_level_values(k)) for k in range(frame.index.nlevels)]
    columns = [wanted[name] for name in map(str, frame.columns) if name in wanted]
    return _ROWS.dump(vars(fit.design) | {"index": index, "columns": columns})


def _frame(index: "tuple[pd.Series[Any], ...]", columns: Any, count: int) -> pd.DataFrame:
    lengths = {len(series) for series in (*index, *columns)}
    require(index and columns and lengths == {count}, "the rows do not fit the sample")
    frame = pd.DataFrame({series.name or "": series for series in columns}, copy=False)
    return frame.set_axis(
        pd.Index(index[0]) if len(index) == 1 else pd.MultiIndex.from_arrays(index)
    )


def _check_options(options: dict[str, Any], count: int) -> None:
    for name, values in options.items():
        if values is None:
            continue
        check_shape(name, values, count)
        if values.dtype.kind == "f":
            require(values.min() > 0 and values.max() < np.inf, f"{name} are not all positive")
        else:
            inside = values.min() >= 0 and values.max() < count
            require(inside and np.bincount(values).all(), f"{name} is not numbered from 0")


def _check_survey(design: Design, survey: Survey) -> None:
    count, random = len(design.y), design.blueprint.random
    strata, absent = 1 if design.strata is None else design.strata.max() + 1, survey.absent
    counted = len(absent) >= strata and (absent == np.abs(absent).round()).all()
    require(counted and absent[strata:].all() and absent.max() < 2**53, "absent is impossible")
    if survey.fpc is not None:
        require(len(survey.fpc) == strata and survey.fpc.min() > 0, "fpc is impossible")
    if (replicates := survey.replicates) is not None:
        check_shape("changes", replicates.changes, None, count)
        sound = len(replicates.changes) > 1 and np.isfinite(replicates.changes).all()
        alone = design.cluster is None and not random
        require(sound and alone and replicates.factor > 0, "the replicates are impossible")
    if (weights := survey.group_weights) is not None:
        check_shape("group_weights", weights, len(random), count)
        sound = bool(random) and 0 < weights.min() <= weights.max() < np.inf
        crossed = crossed_terms(random, [columns.codes for columns in design.matrices.random])
        require(sound and not crossed, "the group weights are impossible")


def load_rows(stored: Any, fit: FitRecord) -> Design:
    sample, blueprint = fit.sample, fit.form.blueprint
    require(sample.counts.any(), "it has rows but no answers")
    options = _ROWS.load(stored)
    frame = _frame(options.pop("index"), options.pop("columns"), sample.rows)
    survey = options.pop("survey")
    _check_options(options, sample.rows)
    response = blueprint.response
    y = response.encode(select(frame, [response.name])[response.name])
    counts = np.bincount(y, options["weights"], len(response.levels))
    same = np.allclose(counts, sample.counts, rtol=1e-9, atol=0)
    require(
        same and np.isin(counts.nonzero(), fit.form.seen).all(), "the answers are not those fitted"
    )
    matrices = blueprint.encode(frame)
    require(fit.form.rows(matrices, y).y.min() >= 0, "an item has an answer that it cannot have")
    for term, columns in zip(blueprint.random, matrices.random, strict=True):
        known = columns.codes.min() >= 0 and np.bincount(columns.codes, minlength=term.size).all()
        require(known, f"the rows do not have the groups of {term.group!r}")
    design = Design(
        blueprint,
        frame,
        y,
        **options,
        matrices=matrices,
        dropped=sample.dropped,
        cautions=(),
        survey=survey,
    )
    if survey is not None:
        _check_survey(design, survey)
    return design
