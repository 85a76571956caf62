"""The tables of the checks and of planning, as pictures. Each takes its table, or a fit."""

from collections.abc import Callable
from dataclasses import replace
from inspect import signature
from typing import Any

import pandas as pd

from ordfit import inference
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit
from ordfit.plot.labelling import labelled
from ordfit.plot.parameters import chosen_terms, unique_terms
from ordfit.render.figures import palette
from ordfit.render.figures.chart import Chart, ValueAxis
from ordfit.render.figures.charting import draw
from ordfit.render.figures.scales import plain_numbers
from ordfit.render.figures.sheet import Drawn, PlotOptions, Sheet, split_options
from ordfit.render.tables import Table

_SIMULATED_ANSWERS = 20_000_000


def _table(
    source: object,
    maker: Callable[..., Table],
    column: str,
    options: dict[str, Any],
    **defaults: object,
) -> tuple[pd.DataFrame, PlotOptions]:
    """The frame of `maker`'s table, known by `column`, or made here if `source` is a fit."""
    name, known = (
        maker.__name__,
        [n for n in signature(maker).parameters if n not in ("fit", "unknown")],
    )
    options = {key: value for key, value in options.items() if value is not None}
    look, own = split_options(name, options, *known)
    if isinstance(source, Fit):
        return maker(source, **defaults | own).to_pandas(), look
    if not isinstance(source, Table) or column not in source.frame:
        raise OrdfitError(
            f"plot.{name}() takes a fit or the table from of.{name}, "
            f"not this {type(source).__name__}."
        )
    if own:
        raise OrdfitError(f"The table is already made, so pass {next(iter(own))}= to of.{name}.")
    return source.to_pandas(), look


def _replicates(source: object, usual: int) -> int:
    """How many studies to simulate: fewer for a large sample, whose band is narrow."""
    rows = max(source.sample.rows, 1) if isinstance(source, Fit) else 1
    return max(40, min(usual, _SIMULATED_ANSWERS // rows))


def _share_chart(source: object, frame: pd.DataFrame, model: str) -> Chart:
    groups = list(frame.columns[: list(frame).index("category")])
    response = source.form.blueprint.response.name if isinstance(source, Fit) else "Category"
    axis_spec = ValueAxis("Share of answers", shares=True, percent=True)
    words = {"category": response}
    return Chart(frame, axis_spec, ["category"], (), groups, words, legend=(model, "Observed"))


def expected_chart(source: object, options: dict[str, Any]) -> tuple[Chart, PlotOptions]:
    nsim = _replicates(source, 200)
    frame, look = _table(source, inference.observed_expected, "expected", options, nsim=nsim)
    names = {"expected": "estimate", "band_low": "conf_low", "band_high": "conf_high"}
    frame = frame.rename(columns={new: f"{new}_" for new in names.values()} | names)
    return _share_chart(source, frame, "Expected"), look


def replicated_chart(source: object, options: dict[str, Any]) -> tuple[Chart, PlotOptions]:
    from ordfit import bayesian

    nsim = _replicates(source, 1000)
    frame, look = _table(source, bayesian.predictive_check, "count", options, nsim=nsim)
    return _share_chart(source, frame, "Replicated"), look


@labelled
def observed_expected(source: Fit | Table, by: object = None, **options: object) -> Drawn:
    """Observed shares as circles, on the model's with their band: see `of.observed_expected`."""
    chart, look = expected_chart(source, {"by": by, **options})
    return draw("lines", [chart], look)


@labelled
def predictive_check(source: Fit | Table, by: object = None, **options: object) -> Drawn:
    """Observed shares as circles, on those of replicated studies: see `of.predictive_check`."""
    chart, look = replicated_chart(source, {"by": by, **options})
    return draw("lines", [chart], look)


@labelled
def dichotomized(source: Fit | Table, terms: object = None, **options: object) -> Drawn:
    """Each effect in the binary model at every cut, against the ordinal fit's with its band.

    Args:
        terms: which coefficients. By default the location ones.
        options: those of `of.dichotomized`.
    """
    frame, look = _table(source, inference.dichotomized, "cut", options)
    frame = unique_terms(frame[frame["part"] != "threshold"])
    frame = (
        frame[frame["part"].isin(["location", "nominal"])]
        if terms is None
        else chosen_terms(frame, terms)
    )
    if frame.empty:
        raise OrdfitError("The model has no coefficients to compare between the cuts.")
    names = {"estimate": "common", "conf_low": "common_low", "conf_high": "common_high"}
    whole = frame[frame["cut"] == "all"].set_index("term")[list(names)].rename(columns=names)
    cuts = frame[frame["cut"] != "all"].join(whole, on="term")
    chart = Chart(cuts, ValueAxis("Coefficient", null=0.0), ["cut"], (), ["term"], {"cut": "Cut"})
    return draw("dots", [replace(chart, free=True, legend=("Binary fit", "Ordinal fit"))], look)


@labelled
def profile(source: Fit | Table, terms: object = None, **options: object) -> Drawn:
    """The root of the likelihood-ratio statistic along each parameter, beside Wald's lines.

    A 95% interval ends where a curve meets the dotted line. See `of.profile` for the options.
    """
    frame, look = _table(source, inference.profile, "signed_root", {"terms": terms, **options})
    if frame.empty:
        raise OrdfitError("There is no profile to draw. Name parameters with terms=.")
    curves = unique_terms(frame).groupby("term", sort=False)
    sheet = Sheet(look, curves.ngroups)
    exact, wald = sheet.colours([palette.ACCENT, palette.CONTRAST])
    for ax, (term, own) in zip(sheet.axes, curves, strict=True):
        own = own.sort_values("value")
        handles = [
            *ax.plot(own["value"], own["signed_root"].abs(), color=exact, linewidth=1.8),
            *ax.plot(own["value"], own["wald"].abs(), color=wald, linewidth=1.1, linestyle="--"),
            ax.axhline(1.959964, color=palette.GUIDE, linewidth=0.9, linestyle=":"),
        ]
        ax.set_ylim(0, max(2.2, 1.05 * frame["signed_root"].abs().max()))
        plain_numbers(ax, "x", sheet)
        plain_numbers(ax, "y", sheet)
        sheet.head(ax, str(term))
        if sheet.outer(ax, "x"):
            sheet.name(ax, "x", "Value")
        if sheet.outer(ax, "y"):
            sheet.name(ax, "y", "Root of the LR statistic")
    sheet.legend(handles, [sheet.relabel(name) for name in ("Profile", "Wald", "95% limit")])
    return sheet.finish()


@labelled
def power(
    source: Fit | Table, sizes: object = None, *, target: float | None = 0.8, **options: object
) -> Drawn:
    """Power against the size of the study, with Monte Carlo intervals: see `of.power`.

    Args:
        target: the power to mark with a line, or None.
    """
    if target is not None and not (isinstance(target, float) and 0 < target < 1):
        raise OrdfitError(f"target must lie between 0 and 1, such as 0.8, not {target!r}.")
    frame, look = _table(source, inference.power, "power", {"sizes": sizes, **options})
    factors = sorted(frame.columns[: list(frame).index("term")], key=lambda n: -frame[n].nunique())
    others = [name for name in factors[1:] if frame[name].nunique() > 1]
    marks = [] if target is None else [(f"{target:.0%}", target)]
    axis_spec = ValueAxis("Power", shares=True, percent=True, marks=marks)
    series, panels = (others, ["term"]) if others else (["term"], [])
    words = {
        name: f"Number of {name}" if name == "rows" else f"{name} (number)" for name in factors
    }
    chart = Chart(
        frame.assign(estimate=frame["power"]), axis_spec, factors[:1], series, panels, words
    )
    return draw("lines", [chart], look)
