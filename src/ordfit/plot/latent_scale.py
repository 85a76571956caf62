"""The latent scale: means, trends, differences and densities against the thresholds."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from scipy import special

from ordfit.arrays import Floats
from ordfit.effects import avg_comparisons
from ordfit.effects.mixture import Mixture
from ordfit.effects.predictors import Predictors
from ordfit.errors import OrdfitError
from ordfit.fitting.fit import Fit, check_fit
from ordfit.formulas.formula import variables_of
from ordfit.plot.held import LATENT_OPTIONS, panels
from ordfit.plot.labelling import labelled
from ordfit.plot.predicted import draw_predictions, settings, verb_options
from ordfit.record.variance import why_no_latent_scale
from ordfit.render.figures import lettering, palette
from ordfit.render.figures.charting import draw
from ordfit.render.figures.estimates import ROLES, arrange
from ordfit.render.figures.scales import SHORT_CUT, mark_lines, plain_numbers
from ordfit.render.figures.sheet import Drawn, Sheet, split_options

_SHARES = special.expit(np.linspace(-14, 14, 5601))


def check_latent(name: str, fit: Fit, cuts: bool = False) -> None:
    """Refuse a fit without a latent scale, or, if `cuts`, with too many thresholds to draw."""
    check_fit(name, fit)
    if reason := why_no_latent_scale(fit.form):
        raise OrdfitError(f"plot.{name}() is not available: {reason}. Use plot.probabilities.")
    if cuts and fit.form.sets:
        raise OrdfitError(
            f"plot.{name}() shows one set of thresholds, and each level of "
            f"{fit.form.blueprint.thresholds_by!r} has its own. Use plot.item_curves or "
            "plot.probabilities."
        )
    if cuts and fit.form.model.continuous:
        raise OrdfitError(
            f"plot.{name}() shows each threshold, and a continuous response has too many. "
            "Use plot.latent."
        )


def error_distribution(fit: Fit) -> tuple[Floats, Floats]:
    """Points along the link's distribution function."""
    shape = fit.parameters[fit.form.model.blocks["shape"]]
    return fit.form.model.link.quantile(_SHARES, *shape), _SHARES


@labelled
def latent(fit: Fit, variables: object = None, *, by: object = None, **options: object) -> Drawn:
    """Latent means or trends, against the thresholds. See `probabilities` for the arguments."""
    check_latent("latent", fit)
    look, own = split_options("latent", options, "kind", *ROLES, *LATENT_OPTIONS)
    return draw_predictions(fit, variables, by, look, own | {"type": "latent"})


@labelled
def latent_differences(
    fit: Fit, variables: object = None, *, by: object = None, **options: object
) -> Drawn:
    """Differences between latent means, against the mean distance between two thresholds.

    Args:
        variables: what to compare, as in `of.avg_comparisons`.
        by: predictors along which the differences are shown, or `{name: values}`.
        options: those of `of.avg_comparisons`, and of a result's `plot()`.
    """
    check_latent("latent_differences", fit)
    look, own = split_options("latent_differences", options, "kind", *ROLES, *LATENT_OPTIONS)
    verb, form = verb_options(own)
    if along := settings(fit, by, None, verb.get("newdata")):
        if isinstance(rule := verb.get("at") or {}, str):
            raise OrdfitError(f"With by=, give at= for each predictor, as in {{name: {rule!r}}}.")
        verb |= {"at": {**rule, **along}, "by": list(along)}
    if variables is None:
        variables = [name for name in Predictors(fit).names if name not in along]
    kind, chart = arrange(avg_comparisons(fit, variables=variables, type="latent", **verb), **form)
    cuts = fit.thresholds[np.isfinite(fit.thresholds)]
    if len(cuts) > 1 and not (fit.form.model.continuous or fit.form.sets):
        gap, estimates = float(np.diff(cuts).mean()), chart.frame["estimate"]
        marks = [("−1 category", -gap)] * bool((estimates < 0).any())
        marks += [("+1 category", gap)] * bool((estimates > 0).any())
        chart = replace(chart, axis_spec=replace(chart.axis_spec, marks=marks))
    return draw(kind, [chart], look)


def _shade(
    sheet: Sheet,
    ax: Axes,
    curve: Floats,
    peak: float,
    edges: Floats,
    shares: Floats,
    colours: list[str],
) -> None:
    """Fill a density between each two edges, and write the shares above `peak` where they fit."""
    texts = []
    for low, high, share, colour in zip(edges[:-1], edges[1:], shares, colours, strict=True):
        x = np.linspace(low, high, 120)
        ax.fill_between(
            x, np.interp(x, curve[0], curve[1], left=0, right=0), color=colour, linewidth=0
        )
        text = ax.text((low + high) / 2, 0.98, f"{share:.1%}", transform=ax.get_xaxis_transform())
        text.set(ha="center", va="top", fontsize="x-small")
        texts.append(text)
    x = np.linspace(edges[0], edges[-1], 400)
    ax.plot(x, np.interp(x, curve[0], curve[1], left=0, right=0), color=palette.INK, linewidth=0.9)

    def fit() -> None:
        rooms = np.diff(edges) * sheet.room(ax, "x") / np.ptp(edges)
        length, height = lettering.width("00.0%", "x-small"), lettering.line_height("x-small")
        upright = rooms.min() < length + 0.05
        strip = 0.02 + ((length if upright else height) + 0.08) / sheet.room(ax, "y")
        written = strip < 0.55
        ax.set_ylim(0, peak / (1 - (strip if written else 0.05)))
        for text, room in zip(texts, rooms, strict=True):
            text.set_rotation(90 * upright)
            text.set_visible(written and room > height)

    sheet.later(fit)


def _span(mixture: Mixture, reach: Floats) -> Floats:
    """Where all but the tails of a mixture lie, if those of the error lie beyond `reach`."""
    ends = mixture.centres + mixture.scales * reach[:, None]
    order = ends.argsort(axis=1)
    places = (mixture.shares[order].cumsum(axis=1) < [[0.1], [0.9]]).sum(axis=1)
    return np.asarray(ends[[0, 1], order[[0, 1], places]])


@labelled
def latent_density(fit: Fit, by: object = None, **options: object) -> Drawn:
    """The latent variable's density, cut at `fit.thresholds` into shaded categories.

    It is averaged over the rows and the random effects, so its areas are `of.avg_predictions`.

    Args:
        by: predictors whose values get a panel each, or `{name: values}`. By default those of
            the scale formula that `at` does not name.
        options: `at`, `random`, `newdata` and `weights`, as in `of.avg_predictions`.
    """
    check_latent("latent_density", fit, cuts=True)
    look, own = split_options("latent_density", options, "newdata", "at", "random", "weights")
    if by is None:
        named = at if isinstance(at := own.get("at"), Mapping) else {}
        by = [n for n in variables_of(fit.form.blueprint.scale.formula.factors) if n not in named]
    shown, seen, cuts = panels(fit, by, own), fit.form.seen, fit.thresholds
    sheet = Sheet(look, len(shown), (4.6, 2.4 if len(shown) == 1 else 1.5), 1 + (len(shown) > 6))
    mixtures, (errors, below) = [held.mixture() for held in shown], error_distribution(fit)
    if not np.isfinite(cuts).all():
        raise OrdfitError("A threshold is infinite or undetermined. Use plot.probabilities.")
    reach = np.interp([0.005, 0.995], below, errors).clip(-8, 8)
    span = np.hstack([[cuts.min() - 0.5, cuts.max() + 0.5], *(_span(m, reach) for m in mixtures)])
    edges, x = np.array([span.min(), *cuts, span.max()]), np.linspace(span.min(), span.max(), 1500)
    densities = [m.average(x, errors, np.gradient(below, errors), density=True) for m in mixtures]
    colours = sheet.colours(palette.ordered(len(fit.levels)))
    short = (
        max(len(sheet.relabel(cut)) for cut in cuts.index) <= SHORT_CUT
    )  # Else the legend serves.
    for place, (ax, held, density) in enumerate(zip(sheet.axes, shown, densities, strict=True)):
        found = held.predict("prob")
        shares = found.frame["estimate"].to_numpy()[seen]
        _shade(
            sheet,
            ax,
            np.array([x, density]),
            np.max(densities),
            edges,
            shares,
            [colours[k] for k in seen],
        )
        ax.set(xlim=edges[[0, -1]], yticks=[])
        ax.spines["left"].set_visible(False)
        marks = list(zip(cuts.index, cuts, strict=True))
        mark_lines(sheet, ax, "x", marks, short and place < sheet.columns)
        plain_numbers(ax, "x", sheet)
        sheet.head(ax, held.heading(sheet))
        if sheet.outer(ax, "x"):
            sheet.name(ax, "x", "Latent scale", found.held)
    response = fit.form.blueprint.response
    sheet.legend(
        [Patch(color=c) for c in colours], list(map(sheet.relabel, fit.levels)), response.name
    )
    return sheet.finish()
