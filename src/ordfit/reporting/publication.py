"""`of.table`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from typing import Any

from ordfit.data.naming import Given
from ordfit.errors import OrdfitError, check_choice, refuse_unknown
from ordfit.fitting.fit import Fit
from ordfit.prediction.readout import listed
from ordfit.record.naming import labels_for
from ordfit.render.tables import Table
from ordfit.render.tables.model import check_digits
from ordfit.reporting.across import lay_out
from ordfit.reporting.side_by_side import side_by_side
from ordfit.reporting.style import UNCERTAINTIES, Style
from ordfit.results.estimates import Estimates


def _named(given: tuple[object, ...], names: Sequence[str] | None) -> dict[str, Fit]:
    """The fits by name. A lone fit's name is empty, unless one is given."""
    first = given[0] if len(given) == 1 else None
    fits: list[Any] = list(first) if isinstance(first, list | tuple) else list(given)
    if isinstance(first, Mapping):
        fits, names = list(first.values()), list(first) if names is None else names
    for fit in fits or [None]:
        if not isinstance(fit, Fit):
            raise OrdfitError(
                "table() takes one or more fits, or one result such as of.avg_comparisons(fit), "
                f"not {'nothing' if fit is None else f'a {type(fit).__name__}'}."
            )
    if names is None:
        names = [f"Model {n + 1}" for n in range(len(fits))] if len(fits) > 1 else [""]
    chosen = [str(name) for name in listed(names)]
    if len(chosen) != len(fits) or len(set(chosen)) != len(fits):
        raise OrdfitError(f"names must give each of the {len(fits)} fits its own, not {names!r}.")
    return dict(zip(chosen, fits, strict=True))


def _refuse(kind: str, **given: bool) -> None:
    for name in (name for name, is_given in given.items() if is_given):
        raise OrdfitError(f"{name}= does not apply to a table of {kind}. Leave it out.")


def table(
    *fits: Fit | Table | Iterable[Fit] | Mapping[str, Fit],
    names: Sequence[str] | None = None,
    uncertainty: str | None = None,
    p_values: bool | None = None,
    stars: bool = False,
    odds_ratios: bool = False,
    thresholds: bool = True,
    interval: str | None = None,
    level: float | None = None,
    across: str | Sequence[str] | None = None,
    labels: Given | None = None,
    digits: int = 2,
    title: str | None = None,
    **unknown: object,
) -> Table:
    """A table for a paper: fits side by side, or the result of a verb with its note.

    It prints, and `save` writes it as text, Markdown, HTML, LaTeX, Word, CSV or JSON.

    Args:
        fits: fits of either kind, or a list or dict of them; or one result.
        names: a heading for each fit.
        uncertainty: "se", "interval", "both" or "none". By default, coefficients get standard
            errors, and odds ratios and results get intervals.
        p_values: show p-values, or a posterior's probability of direction. By default fits do,
            and so do one-sided hypotheses and tests of equivalence.
        stars: mark estimates whose p-value is below 0.05, 0.01 and 0.001.
        odds_ratios: show fits' coefficients as odds ratios.
        thresholds: show fits' thresholds.
        interval: as in `fit.tidy`, such as "profile".
        level: of fits' intervals; 0.95 by default.
        across: a result's keys that go across the columns. By default its categories, up to 12.
        labels: what to write for terms, levels and columns: `{"temp[warm]": "Warm"}`.
        digits: decimals to show. CSV and JSON keep them all.
        title: in place of the table's own.
    """
    refuse_unknown("table", unknown, _OPTIONS)
    check_digits(digits)
    words = labels_for(labels, *fits)
    result = fits[0] if len(fits) == 1 and isinstance(fits[0], Table) else None
    if uncertainty is None:
        uncertainty = "interval" if result is not None or odds_ratios or interval or level else "se"
    check_choice("uncertainty", uncertainty, list(UNCERTAINTIES))
    claims = isinstance(result, Estimates) and result.claims
    tested = (result is None or claims) if p_values is None else bool(p_values)
    style = Style(uncertainty, tested, bool(stars), digits, words)
    if result is None:
        _refuse("fits", across=across is not None)
        named, level = _named(fits, names), 0.95 if level is None else level
        made = side_by_side(named, style, level, interval, odds_ratios, thresholds)
    else:
        given = {"names": names, "interval": interval, "level": level}
        _refuse("a result", odds_ratios=odds_ratios, thresholds=not thresholds)
        _refuse("a result", **{name: value is not None for name, value in given.items()})
        if isinstance(result, Estimates):
            made = lay_out(result, style, across)
        else:
            _refuse("a test", across=across is not None, stars=stars, labels=bool(labels))
            made = replace(result, digits=digits)
    words.check()
    return made if title is None else replace(made, title=str(title))


_OPTIONS = [name for name in signature(table).parameters if name not in ("fits", "unknown")]
