"""Tables of tests and checks, laid out for a paper."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from ordfit.render.tables import Table
from ordfit.render.tables.cells import format_column
from ordfit.reporting.style import Style

_HEADINGS = {
    "term": "Term",
    "model": "Model",
    "parameters": "Parameters",
    "loglik": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "estimate": "Estimate",
    "std_error": "SE",
    "conf_low": "LL",
    "conf_high": "UL",
    "p_value": "p",
    "remark": "Remark",
}
_F_NOTE = "F is the value that has the test's p-value on these degrees of freedom."


class Tests(NamedTuple):
    """Each row's test as it is quoted: by F where it has a finite `df_error`, or else by χ²."""

    statistic: pd.Series
    df: pd.Series
    df_error: pd.Series
    corrected: pd.Series
    """Whether the p-value is not that of the statistic, as at a boundary or from a bootstrap."""


def is_test(table: Table) -> bool:
    return {"statistic", "df", "p_value"} <= set(table.frame.columns)


def quoted(frame: pd.DataFrame) -> Tests:
    """The tests in a frame whose `statistic` is on the scale of a chi-square."""
    own = frame.reindex(columns=["statistic", "df", "p_value", "df_error"]).astype(float)
    chi, df, p = own["statistic"], own["df"], own["p_value"]
    df_error = own["df_error"].where(chi.notna())
    by_f = np.isfinite(df_error)
    # 1/F has the degrees of freedom reversed, which keeps the digits of a tiny p-value.
    inverse = special.fdtri(df_error.where(by_f), df, p.where(p > 1e-300))
    f = pd.Series(1 / inverse).fillna(chi / df)
    agrees = np.isclose(special.chdtrc(df, chi), p, rtol=1e-3, atol=1e-12)
    return Tests(f.where(by_f, chi), df, df_error, ~by_f & ~agrees & p.notna())


def _column(values: pd.Series, style: Style) -> tuple[list[str], bool]:
    """The cells, and whether they are figures."""
    name = str(values.name)
    texts, numeric = format_column(values, style.decimals)
    if not numeric:
        return [style.label(text, name) for text in texts], False
    if name in style.labels.known.levels or name in ("category", "value"):
        return [style.label(value, name) for value in values.tolist()], False
    numbers = values.astype(float)
    if name.endswith("p_value"):
        return list(map(style.chance, numbers)), True
    whole = name == "df_error" or not (numbers[np.isfinite(numbers)] % 1).any()
    return style.freedom(numbers) if whole else list(map(style.number, numbers)), True


def restyled(table: Table, style: Style) -> Table:
    """Any table, with one number of decimals in each column and the user's labels."""
    table = replace(table, digits=style.decimals).for_reading()
    frame, notes = table.reading_frame().rename(columns=str), table.notes
    titles = {name: table.headings.get(name, name) for name in frame.columns}
    if "std_error" in frame and frame["std_error"].dtype.kind == "f":
        style = style.showing(frame["std_error"])
    if style.apa:
        titles = {name: _HEADINGS.get(title, title) for name, title in titles.items()}
    if style.apa and is_test(table) and table.shown is None:
        tests = quoted(frame)
        frame, titles["statistic"] = frame.assign(statistic=tests.statistic), "χ²"
        if np.isfinite(tests.df_error).any():
            by_chi = ~np.isfinite(tests.df_error) & tests.statistic.notna()
            frame["statistic"] = tests.statistic.mask(by_chi, tests.statistic / tests.df)
            frame = frame.drop(columns="df_error")
            place = list(frame).index("df") + 1
            frame.insert(place, "df_error", tests.df_error.mask(by_chi, np.inf))
            titles |= {"statistic": "F", "df": "df1", "df_error": "df2"}
            notes = (*(note.replace("df_error", "df2") for note in notes), _F_NOTE)
        else:
            notes = tuple(note for note in notes if "df_error" not in note)
    shown, figures = {}, list(table.figures)
    for name in frame.columns:
        values = frame[name]
        if name in table.figures or name in table.hidden:
            shown[name] = values.tolist()
            continue
        shown[name], numeric = _column(values, style)
        figures += [name] * numeric
    made = replace(
        table,
        title=style.labels.title(table.title),
        notes=notes,
        headings={name: style.label(title) for name, title in titles.items()},
        figures=tuple(figures),
        shown=pd.DataFrame(shown),
    )
    return style.finish(made)
