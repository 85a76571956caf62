"""`of.sentence`: a coefficient, contrast or test as a paper reports it."""

import html
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral

import numpy as np
import pandas as pd

from ordfit.data.arguments import listed
from ordfit.data.naming import Given
from ordfit.errors import OrdfitError, check_choice, refuse_unknown
from ordfit.fitting.fit import Fit
from ordfit.record.naming import labels_for
from ordfit.render.tables import Table, markdown, printable, tex_escape
from ordfit.render.tables.blocks import SYMBOLS
from ordfit.render.tables.cells import format_label
from ordfit.render.tables.model import check_digits
from ordfit.reporting.across import equation, figures_of, fitting, key_heading, key_words
from ordfit.reporting.restyling import is_test, quoted
from ordfit.reporting.side_by_side import COEFFICIENTS, parameters, scales_of
from ordfit.reporting.style import Style, headings
from ordfit.results.estimates import Estimates
from ordfit.uncertainty import Scale, Uncertainty
from ordfit.uncertainty.scales import t_statistic

_FORMATS: dict[str, tuple[Callable[[str], str], str]] = {
    "text": (str, "{}"),
    "markdown": (markdown.escape, "*{}*"),
    "html": (html.escape, "<i>{}</i>"),
    "latex": (tex_escape.escape, r"\textit{{{}}}"),
}
"""How each format keeps text as text, and sets a symbol in italics."""
_PARAMETERS = {
    "location": "coefficient of {}",
    "nominal": "category-specific coefficient of {}",
    "scale": "log-scale coefficient of {}",
    "share": "share of the step {}",
    "threshold": "threshold {}",
    "link": "link's shape {}",
    "sd": "standard deviation of {}",
    "corr": "correlation of {}",
}

Said = tuple[str, list[tuple[str, str]]]
"""A sentence's opening, and its figures: each a symbol, or "", and the text after it."""


def _rows(keys: pd.DataFrame, which: object) -> list[int]:
    """The places of the rows that `which` picks."""
    if which is None:
        return list(range(len(keys)))
    if keys.columns.empty:
        raise OrdfitError("This result has just one row. Leave out which=.")
    texts = keys.astype(object).map(format_label)
    if isinstance(which, Mapping):
        chosen = np.ones(len(keys), dtype=bool)
        for name, value in which.items():
            check_choice("column", name, list(keys.columns))
            check_choice(name, format_label(value), texts[str(name)].unique().tolist())
            chosen &= texts[name] == format_label(value)
        if not chosen.any():
            raise OrdfitError(f"No row has all of {which!r}.")
        return np.flatnonzero(chosen).tolist()
    names, places = texts.iloc[:, 0].astype(str), []
    stems = names.str.replace(r"\[[^]]*\]", "", regex=True)
    for item in listed(which):
        if isinstance(item, Integral):
            if not 1 <= int(item) <= len(keys):
                raise OrdfitError(f"The rows are numbered from 1 to {len(keys)}, not {item}.")
            places.append(int(item) - 1)
        else:
            check_choice("term", item, list(dict.fromkeys([*names, *stems])))
            places += np.flatnonzero((names == item) | (stems == item)).tolist()
    return places


def _part(symbol: str, text: str, lead: str = "") -> list[tuple[str, str]]:
    """`symbol = text`, if there is any text."""
    return [(symbol, equation(lead, text))] * bool(text)


def _estimate(
    opening: str,
    row: pd.DataFrame,
    style: Style,
    scale: Scale,
    titles: Mapping[str, str],
    test: str = "",
) -> Said:
    """`test` qualifies the p-value, or says what the posterior's `probability` is of."""
    claims = "probability" in row and bool(row["probability"].notna().all())
    cells = {name: own[0] for name, own in style.cells(row, [scale], claims).items()}
    if not cells["estimate"]:
        return f"{opening} could not be estimated", []
    figures = [("", cells["estimate"])]
    if scale.transform != "log":
        figures += _part(titles["std_error"], cells.get("std_error", ""))
    figures += [("", f"{titles['interval']} {cells['interval']}")] if "interval" in cells else []
    symbol, df = ("t", f"({cells['df']})") if "df" in cells else ("z", "")
    figures += _part(symbol, cells.get("statistic", ""), df)
    figures += _part("p", cells.get("p_value", ""))
    figures += _part("", cells.get("p_direction", ""), "probability of direction")
    figures += _part("", cells.get("probability", ""), "posterior probability")
    if test and figures[1:]:
        figures[-1] = figures[-1][0], f"{figures[-1][1]} ({test})"
    return f"{opening} was", figures


def _the(quantity: str, known: Uncertainty) -> str:
    posterior = known.draw_count and not known.has_tests
    return f"The {'posterior mean of the ' * bool(posterior)}{quantity}"


def _of_fit(fit: Fit, which: object, style: Style, level: float, ratios: bool) -> Iterator[Said]:
    figures = parameters(fit, level, None, ratios)
    keys = list(figures)
    places = _rows(pd.DataFrame(keys, columns=["part", "term"])[["term", "part"]], which)
    scales, titles = scales_of(keys, ratios), headings(level, fit.uncertainty, ())
    for place in (k for k in places if which is not None or keys[k][0] in COEFFICIENTS):
        (part, term), row = keys[place], pd.DataFrame(figures[keys[place]], index=[0])
        words = _PARAMETERS[part].format(style.labels.against(term))
        if scales[place].transform == "log":
            words = words.replace("coefficient", "odds ratio", 1)
        test = ""
        if "p_value" in row and row["p_value"].between(1e-200, 1).all():
            implied = t_statistic(row["p_value"], row["df"], row["statistic"])
            test = "corrected" * (not np.allclose(implied, row["statistic"], atol=5e-3))
        own = style.showing(row["std_error"])
        yield _estimate(_the(words, fit.uncertainty), row, own, scales[place], titles, test)


def _aside(text: str) -> str:
    return f"[{text}]" if "(" in text else f"({text})"


def _subject(result: Estimates, keys: dict[str, str], style: Style) -> str:
    """What one row estimates. `keys` are its labels."""
    response = style.label(result.response, "term")
    if result.kind in ("coefficient", "parameter"):
        return f"{result.quantity.lower()} of {keys['term']}"
    if result.kind == "contrast" and "contrast" not in keys:
        return f"contrast for the hypothesis “{keys['term']}”"
    quantity = result.title.removesuffix(f": {result.response}").split(". ")[-1].lower()
    if "category" in keys:
        sign = "" if result.category_name else " ="
        response = f"{key_heading(result, 'category', style)}{sign} {keys.pop('category')}"
    term, step, contrast = (keys.pop(name, "") for name in ("term", "step", "contrast"))
    if result.kind == "contrast":
        quantity, contrast = f"difference {_aside(contrast)} in the {quantity}", step
    change = f" for {term}" * bool(term) + f" {_aside(contrast)}" * bool(contrast)
    at = ", ".join(f"{style.label(name)} = {value}" for name, value in keys.items())
    return f"{quantity} of {response}{change}" + f" at {at}" * bool(at)


def _of_result(result: Estimates, which: object, style: Style) -> Iterator[Said]:
    keys = result.frame[list(result.keys)]
    places, figures, style = _rows(keys, which), figures_of(result), fitting(style, result)
    words = key_words(result, keys.iloc[places], style)
    if result.kind in ("coefficient", "parameter"):
        words["term"] = list(map(style.labels.against, keys["term"].iloc[places]))
    titles = headings(result.interval_level, result.uncertainty, ())
    for turn, place in enumerate(places):
        subject = _subject(result, {name: own[turn] for name, own in words.items()}, style)
        opening, row = _the(subject, result.uncertainty), figures.iloc[[place]]
        test = result.tests[place] if result.tests else ""
        yield _estimate(opening, row, style, result.scale, titles, test)


def _of_tests(table: Table, which: object, style: Style) -> Iterator[Said]:
    frame = table.frame.reset_index(drop=True)
    tests, models = quoted(frame), table.headings.get("term") == "model"
    name = table.title.split(", ")[0].replace("tests", "test", 1)
    name = name if "'s" in name else f"The {name.replace('Likelihood', 'likelihood')}"
    terms = [style.label(term, "term") for term in frame["term"]]
    for place in (k for k in _rows(frame[["term"]], which) if k or not models):
        term = "all terms" if frame["term"][place] == "all" and not place else terms[place]
        opening = f"{name} for {term}" + f" against {terms[place - 1]}" * models
        statistic, df, df_error, corrected = (own[place] for own in tests)
        if np.isnan(statistic):
            yield f"{opening} could not be made", []
            continue
        by_f = bool(np.isfinite(df_error))
        dfs = ", ".join(style.freedom([own])[0] for own in (df, df_error)[: 1 + by_f])
        figures = _part("F" if by_f else "χ²", style.number(statistic), f"({dfs})")
        figures += _part("p", style.chance(frame["p_value"][place]))
        remarks = ["corrected"] * bool(corrected) + [frame.iloc[place].get("remark") or ""]
        if said := "; ".join(filter(None, remarks)):
            figures[-1] = figures[-1][0], f"{figures[-1][1]} ({said})"
        if "adjusted_p_value" in frame:
            figures += _part("", style.chance(frame["adjusted_p_value"][place]), "adjusted p")
        yield f"{opening} gave", figures


def _written(said: Said, format: str) -> str:
    (opening, figures), (escape, italic) = said, _FORMATS[format]
    parts = (
        (italic.format(symbol) if symbol in SYMBOLS else escape(symbol)) + escape(text)
        for symbol, text in figures
    )
    return " ".join(filter(None, [escape(printable(opening)), ", ".join(parts)])) + "."


def sentence(
    source: Fit | Table,
    which: str | int | Sequence[str | int] | Mapping[str, object] | None = None,
    *,
    labels: Given | None = None,
    odds_ratios: bool = False,
    level: float | None = None,
    digits: int | None = None,
    format: str = "text",
    **unknown: object,
) -> str:
    """A sentence in APA style for each coefficient, estimate or test, one to a line.

    Args:
        source: a fit, a verb's result, or a table of tests such as `of.anova` gives.
        which: a term, a row's number from 1, or a list of these; or a dict of keys, such as
            `{"term": "temp", "category": 5}`. By default all, and of a fit its coefficients.
        labels: other words for variables and levels, as in `of.table`.
        odds_ratios, level: for a fit, as in `of.table`.
        digits: decimals; by default 2, or more where the standard error needs them.
        format: "text"; or "markdown", "html" or "latex", which set the symbols in italics.
    """
    refuse_unknown(sentence, unknown)
    check_choice("format", format, list(_FORMATS))
    check_digits(0 if digits is None else digits)
    style = Style(labels_for(labels, source).typeset(), apa=True, digits=digits)
    if isinstance(source, Fit):
        said = _of_fit(source, which, style, 0.95 if level is None else level, odds_ratios)
    elif odds_ratios or level is not None:
        raise OrdfitError("odds_ratios= and level= are for a fit. A result has its own.")
    elif isinstance(source, Estimates):
        said = _of_result(source, which, style)
    elif isinstance(source, Table) and is_test(source) and "term" in source.frame:
        said = _of_tests(source, which, style)
    else:
        raise OrdfitError(
            "sentence() takes a fit, a result such as of.avg_comparisons(fit), or a table of tests "
            f"such as of.anova(fit), not {getattr(source, 'title', type(source).__name__)!r}."
        )
    lines = [_written(own, format) for own in said]
    style.labels.check()
    if not lines:
        raise OrdfitError("There is no coefficient or test to report.")
    return "\n".join(lines)
