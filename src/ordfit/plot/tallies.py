"""The answers of a fit or of data, counted by group and item."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ordfit import limits
from ordfit.arrays import Floats, Ints
from ordfit.data import Response, label, to_pandas
from ordfit.data.arguments import by_name
from ordfit.data.columns import Column, read_columns
from ordfit.data.response import settle_response
from ordfit.data.rows import usable_rows
from ordfit.errors import OrdfitError, caution, listing
from ordfit.fitting.fit import Fit
from ordfit.messages import Message
from ordfit.record.sample import case_weights
from ordfit.render.figures.chart import Key

FEW_VALUES = 12
"""A number with more distinct values is binned, or shown along an axis."""


class Answers(NamedTuple):
    response: Response
    codes: Ints
    weights: Floats | None
    frame: pd.DataFrame
    read: Callable[[pd.DataFrame, list[str]], dict[str, Column]] = read_columns
    """Gives columns of the frame, with a fit's factors in the fit's order."""


def read_answers(source: object, response: object, levels: object, weights: object) -> Answers:
    if isinstance(source, Fit):
        design = source.stacked.fitted_design("A plot of the data")
        own = design.blueprint.response
        if response not in (None, own.name) or levels is not None or weights is not None:
            raise OrdfitError(
                "A fit has its own response, levels and weights. Name groups with by=, or pass "
                "the data in place of the fit."
            )
        return Answers(own, design.y, case_weights(design), design.frame, design.blueprint.columns)
    if not isinstance(response, str):
        raise OrdfitError(f"Name the column of answers after the data, not {response!r}.")
    rows, cautions = (
        usable_rows(to_pandas(source), [response], {"weights": weights}),
        list[Message](),
    )
    found, codes = settle_response(
        rows.columns[response], rows.frame.index, levels, False, cautions
    )
    for message in cautions:
        caution(message)
    return Answers(found, codes, rows.weights("weights"), rows.frame)


def _categorical(codes: ArrayLike, values: Iterable[object]) -> pd.Categorical:
    dtype = pd.CategoricalDtype(pd.Index(list(values)), ordered=True)
    return pd.Categorical.from_codes(np.asarray(codes), dtype=dtype)


def _bands(values: Floats, count: int) -> pd.Categorical:
    """Numbers cut at their quantiles, each band named by its range."""
    edges = np.unique(np.nanquantile(values, np.linspace(0, 1, count + 1), method="lower"))
    digits = next(n for n in range(3, 18) if len({f"{e:.{n}g}" for e in edges}) == len(edges))
    ends = [label(round(e) if abs(e) >= 10**digits else float(f"{e:.{digits}g}")) for e in edges]
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges[1:-1], values))
    names = [f"{low} to {high}" for low, high in pairwise(ends)] or ends
    return _categorical(codes, names)


def as_groups(column: Column, labelled: bool) -> pd.Categorical:
    """A column's values as groups. A missing one has the code −1."""
    present = np.ones(len(column.values), dtype=bool) if column.missing is None else ~column.missing
    own, values = column.take(present).coded()
    if column.levels is None and len(values) > FEW_VALUES and not labelled:
        return _bands(np.where(present, column.values, np.nan), 5)
    codes = np.full(len(present), -1)
    codes[present] = own
    return _categorical(codes, values.tolist())


def _tally(answers: Answers, by: list[str], labelled: set[str]) -> pd.DataFrame:
    """Every category's count `n` and share in each group. Rows with no group are left out."""
    codes, levels = answers.codes, pd.Index(answers.response.levels)
    if len(levels) > limits.DISCRETE_CATEGORIES and answers.response.numeric:
        bands = _bands(answers.response.levels[codes].astype(float), 7)
        codes, levels = bands.codes, bands.categories
    columns = answers.read(answers.frame, by)
    groups = pd.DataFrame(
        {f"by {name}": as_groups(columns[name], name in labelled) for name in by}, range(len(codes))
    )
    kept = groups.notna().all(axis=1).to_numpy()
    if not kept.any():
        raise OrdfitError(f"No row has both an answer and a value of {listing(by)}.")
    key, weights = Key.of(groups[kept], list(groups.columns)), answers.weights
    cells = key.codes * len(levels) + codes[kept]
    table = np.bincount(cells, None if weights is None else weights[kept], len(key) * len(levels))
    totals = table.reshape(len(key), -1).sum(axis=1).repeat(len(levels))
    category = _categorical(np.tile(range(len(levels)), len(key)), levels)
    frame = key.values.iloc[np.arange(len(key)).repeat(len(levels))].reset_index(drop=True)
    return frame.assign(category=category, n=table, share=table / totals)


def tallied(
    source: object, response: object, by: object, levels: object, weights: object
) -> tuple[pd.DataFrame, list[str], dict[str, str]]:
    """The tally, the columns of its groups, and the words for its columns."""
    names = list(by_name("by", by))
    labelled = source.form.blueprint.label_columns if isinstance(source, Fit) else set()
    words = {f"by {name}": name for name in names}
    if not isinstance(response, list | tuple | pd.Index):
        answers = read_answers(source, response, levels, weights)
        return (
            _tally(answers, names, labelled),
            list(words),
            words | {"category": answers.response.name},
        )
    items = {
        item: read_answers(source, item, levels, weights)
        for item in by_name("items", list(response))
    }
    if not items:
        raise OrdfitError("Name at least one column of answers.")
    scales = [item.response for item in items.values()]
    common = max(scales, key=lambda scale: len(scale.levels)).levels.tolist()
    if all(scale.numeric and not scale.declared for scale in scales):
        common = sorted({level for scale in scales for level in scale.levels.tolist()})
    frames = []
    for name, item in items.items():
        own = item.response.levels.tolist()
        if [level for level in common if level in own] != own:
            raise OrdfitError(
                f"The item {name!r} has the categories {listing(own)}, but others have "
                f"{listing(common)}. Give their one order with levels=[...]."
            )
        codes = np.array([common.index(level) for level in own], dtype=np.int32)[item.codes]
        scale = Response(name, np.asarray(pd.Index(common)), True)
        frames.append(
            _tally(item._replace(response=scale, codes=codes), names, labelled).assign(term=name)
        )
    return pd.concat(frames, ignore_index=True), ["term", *words], words | {"category": "Answer"}
