"""Coefficients in their several forms, and the effects of the groups."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd
from scipy import special

from ordfit import effects
from ordfit.data.arguments import by_name
from ordfit.errors import OrdfitError, check_choice
from ordfit.fitting.fit import Fit, check_fit
from ordfit.plot.labelling import labelled
from ordfit.render.figures.chart import Chart, ValueAxis
from ordfit.render.figures.charting import draw
from ordfit.render.figures.estimates import draw_estimates
from ordfit.render.figures.sheet import Drawn, PlotOptions, split_options
from ordfit.uncertainty import tail_share

_PARTS = ("location", "share", "nominal", "scale", "threshold", "sd", "corr", "link")


def unique_terms(frame: pd.DataFrame) -> pd.DataFrame:
    """A table of parameters, with each term named so that it needs no `part` beside it."""
    plain = ~frame["part"].isin(["scale", "sd", "corr"])
    return frame.assign(term=frame["term"].where(plain, frame["part"] + "(" + frame["term"] + ")"))


def chosen_terms(frame: pd.DataFrame, terms: object) -> pd.DataFrame:
    """The rows of these terms in the order given. A factor's name stands for all its columns."""
    if terms is None:
        return frame
    stems, pieces = frame["term"].str.replace(r"\[[^]]*\]", "", regex=True), []
    for name in by_name("terms", terms):
        check_choice("term", name, list(dict.fromkeys([*frame["term"], *stems])))
        pieces.append(frame[(frame["term"] == name) | (stems == name)])
    if not pieces:
        raise OrdfitError("terms must name at least one coefficient.")
    return pd.concat(pieces).drop_duplicates()


@labelled
def coefficients(
    fits: Fit | Sequence[Fit] | Mapping[str, Fit],
    terms: object = None,
    *,
    parts: object = ("location", "nominal", "scale"),
    interval: str | None = None,
    level: float = 0.95,
    **look: Unpack[PlotOptions],
) -> Drawn:
    """Each coefficient with its interval. An infinite one is an arrowhead at the edge.

    Args:
        fits: a fit, or several in a list or by name, to be told apart by colour.
        terms: which coefficients, in which order.
        parts: which parts of `tidy()`.
        interval, level: as in `tidy()`.
    """
    split_options("coefficients", look)
    several: Sequence[Any] = fits if isinstance(fits, list | tuple) else [fits]
    named = (
        fits if isinstance(fits, Mapping) else {f"Model {n + 1}": f for n, f in enumerate(several)}
    )
    wanted = list(by_name("parts", parts))
    for part in wanted:
        check_choice("part", part, _PARTS)
    frames = []
    for name, fit in named.items():
        check_fit("coefficients", fit)
        table = fit.tidy(interval=interval, level=level)
        frames.append(table[table["part"].isin(wanted)].assign(model=str(name)))
    if not sum(map(len, frames)):
        raise OrdfitError("There are no such coefficients to draw. Try parts='threshold'.")
    frame = chosen_terms(unique_terms(pd.concat(frames, ignore_index=True)), terms)
    axis_spec = ValueAxis(f"Estimate with {100 * level:g}% interval", null=0.0)
    chart = Chart(frame, axis_spec, ["term"], ["model"] * (len(named) > 1), words={"model": ""})
    return draw("dots", [chart], look)


@labelled
def odds_ratios(
    fit: Fit, terms: object = None, *, level: float = 0.95, **look: Unpack[PlotOptions]
) -> Drawn:
    """`of.odds_ratios` on a logarithmic axis."""
    split_options("odds_ratios", look)
    result = effects.odds_ratios(fit, level=level)
    return draw_estimates(replace(result, frame=chosen_terms(result.frame, terms)), **look)


@labelled
def standardized(
    fit: Fit,
    terms: object = None,
    *,
    which: str = "y",
    level: float = 0.95,
    **look: Unpack[PlotOptions],
) -> Drawn:
    """`of.standardized`. With "x" or "xy", factors and 0/1 columns have no figure."""
    split_options("standardized", look)
    result = effects.standardized(fit, which=which, level=level)
    frame = chosen_terms(result.frame, terms).dropna(subset="estimate")
    if frame.empty:
        raise OrdfitError("Factors and 0/1 columns are not standardised in x. Use which='y'.")
    units = {
        "x": "Change in y* per SD",
        "y": "Change in SDs of y*",
        "xy": "Change in SDs of y* per SD",
    }
    return draw_estimates(replace(result, frame=frame, quantity=units[which]), **look)


@labelled
def group_effects(
    fit: Fit, group: str | None = None, *, level: float = 0.95, **look: Unpack[PlotOptions]
) -> Drawn:
    """Each group's effects, ranked by the first, with intervals from their SDs given the data.

    Of more than a thousand groups, a thousand of evenly spaced ranks show their intervals.

    Args:
        group: one grouping factor. By default each term of every factor gets a panel.
    """
    check_fit("group_effects", fit)
    split_options("group_effects", look)
    frame, critical = fit.ranef(), -special.ndtri(tail_share(level))
    if group is not None:
        check_choice("group", group, list(frame["group"].unique()))
        frame = frame[frame["group"] == group]
    reach, charts = critical * frame["std_error"], []
    frame = frame.assign(conf_low=frame["estimate"] - reach, conf_high=frame["estimate"] + reach)
    for name, own in frame.groupby("group", sort=False):
        first = own[own["term"] == own["term"].iloc[0]].drop_duplicates("level")
        order = first.sort_values("estimate", ascending=False, kind="stable")["level"]
        key = f"by {name}"
        own = own.assign(**{key: pd.Categorical(own["level"], order)})
        panels = ["term"] * (len(first) < len(frame))
        axis_spec = ValueAxis(f"Effect with {100 * level:g}% interval", null=0.0)
        charts.append(Chart(own, axis_spec, [key], (), panels, {key: str(name)}, free=True))
    words = {key: word for chart in charts for key, word in chart.words.items()}
    return draw("dots", [replace(chart, words=words) for chart in charts], look)
