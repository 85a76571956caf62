"""A verb's result laid out for a paper, with the categories across the columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ordfit.errors import OrdfitError, check_choice
from ordfit.prediction.readout import listed
from ordfit.render.tables import Table
from ordfit.reporting.style import STARS_NOTE, Style, headings
from ordfit.results.estimates import FIGURES, Estimates
from ordfit.uncertainty import PROBABILITY

MOST_ACROSS = 12
"""More categories than this stay in rows, unless they are asked for."""

_MOST_COLUMNS = 500
_BENEATH = {
    "std_error": "({})",
    "interval": "{}",
    "p_value": "p {}",
    "p_direction": "P {}",
    "probability": "P = {}",
}


def _across(result: Estimates, given: object) -> list[str]:
    if given is None:
        outputs = [key for key in result.keys if key in ("category", "quantile")]
        return [key for key in outputs if 1 < result.frame[key].nunique() <= MOST_ACROSS]
    names = list(dict.fromkeys(map(str, listed(given))))
    for name in names:
        check_choice("column for across", name, result.keys)
    return names


def _stub(keys: pd.DataFrame, style: Style, compared: Sequence[str]) -> dict[str, list[str]]:
    """The rows' labels. Outer ones are written only where they change."""
    stub, same = {}, np.ones(len(keys), dtype=bool)
    terms = [[str(term)] for term in keys.get("term", ())] or [[]] * len(keys)
    for place, name in enumerate(keys.columns):
        given = compared if name == "contrast" else ()
        values = keys[name].tolist()
        if pd.api.types.is_float_dtype(keys[name]):
            values = [float(f"{value:.6g}") if value % 1 else value for value in values]
        labels = np.array(
            [style.label(v, name, given or term) for v, term in zip(values, terms, strict=True)],
            dtype=object,
        )
        same &= np.append(False, labels[1:] == labels[:-1])[: len(keys)]
        stub[name] = np.where(same & (place + 1 < keys.shape[1]), "", labels).tolist()
    return stub


def _key_headings(names: Sequence[str], style: Style) -> dict[str, str]:
    own = ("term", "contrast", "category", "value", "quantile", "step")
    return {name: style.label(name.capitalize() if name in own else name) for name in names}


def _in_rows(result: Estimates, style: Style) -> Table:
    frame, keys = result.frame, list(result.keys)
    others = [
        name
        for name in frame
        if name not in (*keys, *FIGURES, *style.columns(frame), *result.hidden)
    ]
    others = [name for name in others if frame[name].notna().any()]
    cells = style.cells(frame)
    shown = (
        _stub(frame[keys], style, result.compared)
        | {name: frame[name].tolist() for name in others}
        | cells
    )
    titles = headings(result.interval_level, result.uncertainty)
    titles["estimate"] = result.quantity if result.type == "odds_ratio" else "Estimate"
    return Table(
        frame[[*keys, *others, *style.columns(frame)]],
        result.title,
        (*result.notes, *[STARS_NOTE] * style.stars),
        style.digits,
        headings=titles | _key_headings(keys, style),
        figures=tuple(cells),
        shown=pd.DataFrame(shown),
    )


def _numbered(keys: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's combination of `keys` by first appearance, and those combinations."""
    if not keys.shape[1]:
        return np.zeros(len(keys), dtype=int), keys.iloc[:1]
    codes = keys.groupby(list(keys), sort=False, observed=True, dropna=False).ngroup().to_numpy()
    return codes, keys.iloc[np.unique(codes, return_index=True)[1]]


def _beneath(name: str, text: str) -> str:
    equals = "= " * (name.startswith("p_") and text[:1] not in "<>")
    return _BENEATH.get(name, "{}").format(equals + text) if text else ""


def _legend(result: Estimates, names: Sequence[str]) -> list[str]:
    words = {
        "std_error": f"{result.uncertainty.error_name}s in parentheses",
        "interval": f"{100 * result.interval_level:g}% intervals in brackets",
        "p_direction": "P, the probability of the more likely sign",
    }
    said = "; ".join(words[name] for name in names if name in words)
    return [f"Under the estimates: {said}."] if said else []


def _in_columns(result: Estimates, style: Style, across: list[str]) -> Table:
    frame, down = result.frame, [key for key in result.keys if key not in across]
    column, tops = _numbered(frame[across])
    if len(tops) > _MOST_COLUMNS:
        raise OrdfitError(f"across= makes {len(tops):,} columns; the limit is {_MOST_COLUMNS}.")
    keys: pd.DataFrame = frame[down]
    # Rows with the same keys, such as a profile given twice, stay apart.
    line = _numbered(keys)[0]
    repeat = pd.Series(line).groupby([line, column]).cumcount().to_numpy()
    line = _numbered(pd.DataFrame({"line": line, "repeat": repeat}))[0]
    keys = keys.take(np.unique(line, return_index=True)[1]).reset_index(drop=True)
    cells, columns = style.cells(frame), style.columns(frame)
    depth, size = len(cells), len(keys)
    texts = np.full((size, depth, len(tops)), "", dtype=object)
    for place, (name, own) in enumerate(cells.items()):
        texts[line, place, column] = [_beneath(name, text) for text in own]
    shown = {
        name: [text for label in labels for text in (label, *[""] * (depth - 1))]
        for name, labels in _stub(keys, style, result.compared).items()
    }
    values: dict[str, pd.Series] = {}
    titles, spanners = _key_headings(down, style), {}
    inner = result.response if across[-1] == "category" else across[-1]
    for place, top in enumerate(tops.itertuples(index=False)):
        *outer, last = labels = [style.label(*own) for own in zip(top, across, strict=True)]
        name, mine = f"{inner} {', '.join(labels)}", column == place
        shown[name], titles[name] = texts[:, :, place].ravel().tolist(), last
        above = (f"{style.label(key)} = {text}" for key, text in zip(across, outer, strict=False))
        spanners[name] = ", ".join(above) or style.label(inner)
        figures = frame.loc[mine, columns].set_axis(line[mine]).reindex(range(size))
        values |= {f"{name}: {own}": figures[own] for own in columns}
    return Table(
        keys.join(pd.DataFrame(values)),
        result.title,
        (*result.notes, *_legend(result, list(cells)), *[STARS_NOTE] * style.stars),
        style.digits,
        headings=titles,
        spanners=spanners,
        figures=tuple(spanners),
        centred=depth > 1,
        shown=pd.DataFrame(shown),
    )


def lay_out(result: Estimates, style: Style, across: object) -> Table:
    """With a column for each value of the keys `across`, and the uncertainty under each figure."""
    names = _across(result, across)
    style = replace(style, probabilities=result.scale == PROBABILITY, claims=result.claims)
    if "conf_low" not in style.columns(result.frame):
        unused = f"{100 * result.interval_level:.4g}% intervals from the delta method."
        result = replace(result, notes=tuple(note for note in result.notes if note != unused))
    return _in_columns(result, style, names) if names else _in_rows(result, style)
