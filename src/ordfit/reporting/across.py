"""A verb's result laid out for a paper, with the categories across the columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ordfit.errors import OrdfitError, check_choice
from ordfit.render.tables import Table
from ordfit.reporting.references import reference_note
from ordfit.reporting.style import Style, headings
from ordfit.results.estimates import FIGURES, Estimates

MOST_ACROSS = 12
"""More categories than this stay in rows, unless they are asked for."""

_MOST_COLUMNS = 500
_OWN_KEYS = ("term", "contrast", "value", "quantile", "step")


class Column(NamedTuple):
    spanner: str
    heading: str
    cells: list[tuple[str, ...]]
    """For each row, its lines."""


@dataclass(frozen=True, eq=False)
class Layout:
    """A table in the making, whose rows may take several lines."""

    keys: pd.DataFrame
    stub: dict[str, Column]
    """The keys in words."""
    values: pd.DataFrame
    """The figures at full precision."""
    columns: list[Column]
    title: str
    notes: tuple[str, ...]
    sections: Sequence[str] = ()
    """A heading for each row, which runs of rows share."""

    def table(self) -> Table:
        depths = [
            max(len(column.cells[row]) for column in self.columns) for row in range(len(self.keys))
        ]
        shown: dict[str, list[str]] = {}
        columns = [*self._sparse_stub(), *self.columns]
        for place, column in enumerate(columns):
            rows = zip(column.cells, depths, strict=True)
            shown[str(place)] = [text for own, n in rows for text in (*own, *[""] * n)[:n]]
        names = list(shown)
        if self.sections:
            shown["section"] = np.repeat(self.sections, depths).tolist()
        return Table(
            self.keys.join(self.values.rename(columns={name: f"{name}_" for name in self.keys})),
            self.title,
            self.notes,
            headings={name: own.heading for name, own in zip(names, columns, strict=True)},
            spanners={name: own.spanner for name, own in zip(names, columns, strict=True)},
            sections="section" if self.sections else None,
            figures=tuple(names[len(self.stub) :]),
            centred=max(depths, default=1) > 1,
            shown=pd.DataFrame(shown),
        )

    def _sparse_stub(self) -> list[Column]:
        """The outer labels are written only where they change."""
        outer: list[object] = list(self.sections) or [""] * len(self.keys)
        stub = list(self.stub.values())
        for place, column in enumerate(stub[:-1]):
            outer = list(zip(outer, column.cells, strict=True))
            pairs = zip(outer, [None, *outer], column.cells, strict=False)
            stub[place] = column._replace(cells=[() if a == b else own for a, b, own in pairs])
        return stub


def outputs(result: Estimates) -> list[str]:
    """The keys that go across by default."""
    found = [key for key in result.keys if key in ("category", "quantile")]
    return [key for key in found if 1 < result.frame[key].nunique() <= MOST_ACROSS]


def key_words(result: Estimates, keys: pd.DataFrame, style: Style) -> dict[str, list[str]]:
    """The values of some of a result's `keys`, in the user's words."""
    terms = [[str(term)] for term in keys.get("term", ())] or [[]] * len(keys)
    if not terms[0] and "term" in result.keys and result.frame["term"].nunique() == 1:
        terms = [[str(result.frame["term"].iloc[0])]] * len(keys)
    words = {}
    for name in map(str, keys):
        values, given = keys[name].tolist(), result.compared * (name == "contrast")
        if pd.api.types.is_float_dtype(keys[name]):
            values = [float(f"{value:.6g}") if value % 1 else value for value in values]
        pairs = zip(values, terms, strict=True)
        words[name] = [style.label(value, name, given or term) for value, term in pairs]
    return words


def key_heading(result: Estimates, name: str, style: Style) -> str:
    if name == "category":
        rest = result.category_name.removeprefix(result.response)
        return style.label(result.response, "term") + rest
    return style.label(name.capitalize() if name in _OWN_KEYS else name)


def _stub(result: Estimates, keys: pd.DataFrame, style: Style) -> dict[str, Column]:
    return {
        name: Column("", key_heading(result, name, style), [(text,) for text in texts])
        for name, texts in key_words(result, keys, style).items()
    }


def fitting(style: Style, result: Estimates) -> Style:
    """The style with the decimals that the least precise estimate of each term needs."""
    frame = result.frame
    terms = frame["term"] if "term" in result.keys else np.zeros(len(frame))
    return style.showing(frame["std_error"].groupby(terms, observed=True).max())


def figures_of(result: Estimates) -> pd.DataFrame:
    """The result's frame, with the statistic of each test."""
    figures = result.frame.drop(columns=list(result.keys)).reset_index(drop=True)
    return figures.assign(statistic=result.statistics) if "p_value" in figures else figures


def _in_rows(result: Estimates, style: Style) -> Layout:
    figures, keys = figures_of(result), result.frame[list(result.keys)].reset_index(drop=True)
    names = style.columns(figures, result.claims)
    known = (*FIGURES, *names, *result.hidden, "statistic", "probability")
    others = [name for name in figures if name not in known and figures[name].notna().any()]
    cells = style.cells(figures, [result.scale] * len(figures), result.claims)
    titles = headings(result.interval_level, result.uncertainty, cells)
    if result.type == "odds_ratio" and result.kind == "coefficient":
        titles["estimate"] = "OR" if style.apa else result.quantity
    columns = [
        Column("", style.label(name), [(style.label(value, name),) for value in figures[name]])
        if figures[name].dtype.kind != "f"
        else Column("", style.label(name), [(style.number(value),) for value in figures[name]])
        for name in others
    ]
    columns += [Column("", style.label(titles[n]), [(t,) for t in own]) for n, own in cells.items()]
    return Layout(keys, _stub(result, keys, style), figures[[*others, *names]], columns, "", ())


def _numbered(keys: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's combination of `keys` by first appearance, and those combinations."""
    if not keys.shape[1]:
        return np.zeros(len(keys), dtype=int), keys.iloc[:1]
    codes = keys.groupby(list(keys), sort=False, observed=True, dropna=False).ngroup().to_numpy()
    return codes, keys.iloc[np.unique(codes, return_index=True)[1]]


def equation(symbol: str, text: str) -> str:
    """`p = 0.03` or `p <0.001`."""
    return f"{symbol} {'= ' * (text[:1] not in '<>')}{text}"


def _beneath(cells: dict[str, str]) -> tuple[str, ...]:
    """An estimate, and the lines under it."""
    df, lines = cells.pop("df", "inf"), []
    symbols = {"p_value": "p", "p_direction": "P", "probability": "P"}
    symbols["statistic"] = "z" if df in ("inf", "∞") else f"t({df})"
    for name, text in cells.items():
        line = equation(symbols[name], text) if name in symbols else text
        lines.append("" if not text else f"({text})" if name == "std_error" else line)
    return tuple(lines)


def _legend(result: Estimates, names: Sequence[str]) -> tuple[str, ...]:
    words = {
        "std_error": f"{result.uncertainty.error_name}s in parentheses",
        "interval": f"{100 * result.interval_level:g}% intervals in brackets",
        "p_direction": "P, the probability of the more likely sign",
    }
    said = "; ".join(words[name] for name in names if name in words)
    return (f"Under the estimates: {said}.",) * bool(said)


def _in_columns(result: Estimates, style: Style, across: Sequence[str]) -> Layout:
    frame, figures = result.frame, figures_of(result)
    column, tops = _numbered(frame[list(across)])
    if len(tops) > _MOST_COLUMNS:
        raise OrdfitError(f"across= makes {len(tops):,} columns; the limit is {_MOST_COLUMNS}.")
    keys: pd.DataFrame = frame[[key for key in result.keys if key not in across]]
    # Rows with the same keys, such as a profile given twice, stay apart.
    line = _numbered(keys)[0]
    repeat = pd.Series(line).groupby([line, column]).cumcount().to_numpy()
    line = _numbered(pd.DataFrame({"line": line, "repeat": repeat}))[0]
    keys = keys.take(np.unique(line, return_index=True)[1]).reset_index(drop=True)
    cells = style.cells(figures, [result.scale] * len(figures), result.claims)
    names, words = style.columns(figures, result.claims), key_words(result, tops, style)
    *outer, inner = (key_heading(result, name, style) for name in across)
    columns: list[Column] = []
    values: dict[str, pd.Series] = {}
    for place, top in enumerate(zip(*words.values(), strict=True)):
        above = ", ".join(f"{key} = {text}" for key, text in zip(outer, top, strict=False))
        columns.append(Column(above or inner, top[-1], [()] * len(keys)))
        mine, lead = column == place, result.response if across[-1] == "category" else across[-1]
        own = figures.loc[mine, names].set_axis(line[mine]).reindex(range(len(keys)))
        name = f"{lead} {', '.join(top)}"
        name += f" ({place + 1})" * (f"{name}: estimate" in values)
        values |= {f"{name}: {figure}": own[figure] for figure in names}
    for row, (down, over) in enumerate(zip(line, column, strict=True)):
        columns[over].cells[down] = _beneath({name: own[row] for name, own in cells.items()})
    stub = _stub(result, keys, style)
    return Layout(keys, stub, pd.DataFrame(values), columns, "", _legend(result, list(cells)))


def _notes(result: Estimates, style: Style, brief: bool) -> list[str]:
    notes = list(result.notes)
    if "conf_low" not in style.columns(figures_of(result)):
        unused = f"{100 * result.interval_level:.4g}% intervals from the delta method."
        notes = [note for note in notes if note != unused]
    if "sentence" in result.hidden and (brief or style.labels):
        notes = [note for note in notes if note not in set(result.frame["sentence"])]
        notes += reference_note(result.vocabulary.references.values(), style)
    elif result.kind != "coefficient":
        notes = [own if own in result.remarks else style.labels.prose(own) for own in notes]
    return notes


def lay_out(result: Estimates, style: Style, across: Sequence[str], brief: bool = False) -> Layout:
    """With a column for each value of the keys `across`, and the uncertainty under each figure.

    `brief` leaves out the notes that put each coefficient in words.
    """
    for name in across:
        check_choice("column for across", name, result.keys)
    made = _in_columns(result, style, across) if across else _in_rows(result, style)
    title = style.labels.title(result.title)
    return replace(made, title=title, notes=(*_notes(result, style, brief), *made.notes))
