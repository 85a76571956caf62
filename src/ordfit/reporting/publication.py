"""`of.table`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ordfit.data.arguments import listed
from ordfit.data.naming import Given, Labels
from ordfit.errors import OrdfitError, check_choice, refuse_unknown
from ordfit.fitting.fit import Fit
from ordfit.record.naming import labels_for
from ordfit.render.tables import Table
from ordfit.render.tables.model import check_digits
from ordfit.reporting.across import fitting, lay_out, outputs
from ordfit.reporting.restyling import restyled
from ordfit.reporting.side_by_side import side_by_side
from ordfit.reporting.style import STYLES, UNCERTAINTIES, Style
from ordfit.reporting.together import together
from ordfit.results.estimates import Estimates


def _named(given: tuple[object, ...], names: Sequence[str] | None) -> dict[str, Any]:
    """The fits or results by name. A lone one's name is empty, unless one is given."""
    first = given[0] if len(given) == 1 else None
    items: list[Any] = list(first) if isinstance(first, list | tuple) else list(given)
    if isinstance(first, Mapping):
        items, names = list(first.values()), list(first) if names is None else names
    of_fits = not items or not isinstance(items[0], Table)
    for item in items or [None]:
        if not isinstance(item, Fit if of_fits else Estimates if len(items) > 1 else Table):
            raise OrdfitError(
                "table() takes one or more fits, one or more results such as "
                "of.avg_comparisons(fit), or one table of tests, not "
                f"{'nothing' if item is None else f'a {type(item).__name__}'}"
                f"{' among others' * (len(items) > 1)}."
            )
    noun = "Model" if of_fits else "Result"
    if names is None:
        names = [f"{noun} {n + 1}" for n in range(len(items))] if len(items) > 1 else [""]
    chosen = [str(name) for name in listed(names)]
    if len(chosen) != len(items) or len(set(chosen)) != len(items):
        raise OrdfitError(
            f"names must give each of the {len(items)} {'fits' if of_fits else 'results'} its own, "
            f"not {names!r}."
        )
    return dict(zip(chosen, items, strict=True))


def _of_results(
    results: dict[str, Estimates], style: Style, across: object, tested: bool | None
) -> Table:
    """`tested` is the user's `p_values`."""
    keys = None if across is None else list(dict.fromkeys(map(str, listed(across))))
    for result in results.values():
        style = fitting(style, result)
    first, *others = results.values()
    keys = outputs(first) if keys is None and not others else keys
    # Tests and errors would crowd a cell that already has its interval under it.
    roomy = style.apa and not others and not keys
    claims = any(result.claims for result in results.values())
    style = replace(style, p_values=roomy or claims if tested is None else tested)
    if others or "" not in results:
        return style.finish(together(results, style, keys).table())
    return style.finish(lay_out(first, style, keys or []).table())


def _refuse(kind: str, **given: bool) -> None:
    for name in (name for name, is_given in given.items() if is_given):
        raise OrdfitError(f"{name}= does not apply to a table of {kind}. Leave it out.")


def table(
    *fits: Fit | Table | Iterable[Fit | Estimates] | Mapping[str, Fit | Estimates],
    names: Sequence[str] | None = None,
    style: str = "plain",
    uncertainty: str | None = None,
    p_values: bool | None = None,
    statistics: bool | None = None,
    stars: bool = False,
    odds_ratios: bool = False,
    thresholds: bool = True,
    references: bool = True,
    interval: str | None = None,
    level: float | None = None,
    across: str | Sequence[str] | None = None,
    labels: Given | Labels | None = None,
    digits: int | None = None,
    title: str | None = None,
    **unknown: object,
) -> Table:
    """A table for a paper: fits side by side, results of verbs with their notes, or tests.

    It prints, and `save` writes it as text, Markdown, HTML, LaTeX, Word, CSV or JSON.

    Args:
        fits: fits of either kind, or results; also in a list or dict. Or one table of tests.
        names: a heading for each.
        style: "plain", or "apa" for APA journals.
        uncertainty: "se", "interval", "both" or "none". By default, coefficients get standard
            errors, and odds ratios and results get intervals. One fit in APA style gets both.
        p_values: show p-values, or a posterior's probability of direction. By default fits do,
            and so do one-sided hypotheses and tests of equivalence.
        statistics: show z, or t with its degrees of freedom. By default APA style does, beside the
            p-values of one fit or result.
        stars: mark estimates whose p-value is below 0.05, 0.01 and 0.001.
        odds_ratios: show fits' coefficients as odds ratios.
        thresholds: show fits' thresholds.
        references: give the reference level of each factor in a fit a row.
        interval: as in `fit.tidy`, such as "profile".
        level: of fits' intervals; 0.95 by default.
        across: a result's keys that go across the columns. By default its categories, up to 12.
            Of several results, "result" puts each in its own columns.
        labels: other words for variables, levels and headings:
            `{"age": "Age", "temp": {"warm": "Warm"}}`. One that matches nothing is an error.
        digits: decimals to show; by default 2, or more where a standard error needs them. CSV and
            JSON keep them all.
        title: in place of the table's own.
    """
    refuse_unknown(table, unknown)
    check_digits(0 if digits is None else digits)
    check_choice("style", style, STYLES)
    named, words, apa = _named(fits, names), labels_for(labels, *fits), style == "apa"
    first, lone = next(iter(named.values())), len(named) == 1
    of_fits = isinstance(first, Fit)
    if uncertainty is None:
        uncertainty = "interval" if not of_fits or odds_ratios or interval or level else "se"
        uncertainty = "both" if apa and lone and of_fits and not odds_ratios else uncertainty
    check_choice("uncertainty", uncertainty, list(UNCERTAINTIES))
    tested = None if p_values is None else bool(p_values)
    look = Style(
        words.typeset() if apa else words,
        apa,
        uncertainty,
        p_values=tested is not False,
        statistics=None if statistics is None and apa and lone else bool(statistics),
        stars=bool(stars),
        digits=digits,
    )
    if of_fits:
        _refuse("fits", across=across is not None)
        level = 0.95 if level is None else level
        made = side_by_side(named, look, level, interval, odds_ratios, thresholds, references)
    else:
        _refuse("a result", odds_ratios=odds_ratios, thresholds=not thresholds)
        _refuse("a result", interval=interval is not None, level=level is not None)
        _refuse("a result", references=not references)
        if isinstance(first, Estimates):
            made = _of_results(named, look, across, tested)
        else:
            _refuse("a test", across=across is not None, stars=stars, names="" not in named)
            made = restyled(first, look)
    words.check()
    return made if title is None else replace(made, title=str(title))
