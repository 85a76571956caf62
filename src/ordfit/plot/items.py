"""A questionnaire's items along the trait: the chance of each answer, and what an answer tells."""

from dataclasses import replace
from typing import NamedTuple, Unpack

import numpy as np
from matplotlib.lines import Line2D

from ordfit.arrays import Floats
from ordfit.core.prediction.probabilities import locate
from ordfit.data import label
from ordfit.data.arguments import listed
from ordfit.errors import OrdfitError, check_choice
from ordfit.fitting.fit import Fit, check_fit
from ordfit.plot.labelling import labelled
from ordfit.record.items import curves, find_trait, item_rows
from ordfit.render.figures import palette
from ordfit.render.figures.scales import plain_numbers
from ordfit.render.figures.sheet import Drawn, PlotOptions, Sheet, split_options

_TRAIT = np.linspace(-4, 4, 241)


class _Items(NamedTuple):
    chosen: list[int]
    chances: Floats
    """(chosen items, categories, points along the trait)"""
    information: Floats
    """(chosen items, points along the trait)"""
    axis: str


def _along_trait(plot: str, fit: Fit, items: object, group: str | None) -> _Items:
    check_fit(plot, fit)
    form = fit.form
    term = find_trait(form, group, f"plot.{plot}()")
    names = form.items if items is None else list(map(label, listed(items)))
    for name in names:
        check_choice("item", name, form.items)
    if not (chosen := [form.items.index(name) for name in names]):
        raise OrdfitError("items must name at least one item.")
    sd = np.linalg.norm(form.model.covariance_factors(fit.parameters)[term][0])
    rows = item_rows(form).take(np.repeat(chosen, len(_TRAIT)))
    rows = replace(rows, offset=np.tile(sd * _TRAIT, len(chosen)))
    found = curves(form.model, locate(form.model, rows, fit.parameters[None]))
    chances, information = (x[..., 0, :] for x in found)
    return _Items(
        chosen,
        chances.reshape(-1, len(chosen), len(_TRAIT)).swapaxes(0, 1),
        sd**2 * information.reshape(len(chosen), -1),
        f"Trait of {form.blueprint.random[term].group} (SDs)",
    )


def _frame_panels(sheet: Sheet, x: str, y: str) -> None:
    for ax in sheet.axes:
        ax.set(xlim=_TRAIT[[0, -1]])
        ax.set_ylim(bottom=0)
        plain_numbers(ax, "x", sheet)
        plain_numbers(ax, "y", sheet)
        if sheet.outer(ax, "x"):
            sheet.name(ax, "x", x)
        if sheet.outer(ax, "y"):
            sheet.name(ax, "y", y)


@labelled
def item_curves(
    fit: Fit, items: object = None, *, group: str | None = None, **look: Unpack[PlotOptions]
) -> Drawn:
    """For each item, the probability of each of its categories along the trait.

    Args:
        items: which levels of `thresholds_by`, in which order.
        group: as in `of.item_parameters`.
    """
    split_options("item_curves", look)
    found, form = _along_trait("item_curves", fit, items, group), fit.form
    sheet = Sheet(look, len(found.chosen))
    colours = sheet.colours(palette.ordered(len(fit.levels)))
    for ax, item, chances in zip(sheet.axes, found.chosen, found.chances, strict=True):
        for place, curve in zip(form.sets[item], chances, strict=False):
            ax.plot(_TRAIT, curve, color=colours[place], linewidth=1.6)
        ax.set_ylim(top=1.02)
        sheet.head(ax, form.items[item])
    _frame_panels(sheet, sheet.relabel.prose(found.axis), "Probability")
    handles = [Line2D([], [], color=colour, linewidth=1.6) for colour in colours]
    sheet.legend(handles, list(map(sheet.relabel, fit.levels)), form.blueprint.response.name)
    return sheet.finish()


@labelled
def item_information(
    fit: Fit, items: object = None, *, group: str | None = None, **look: Unpack[PlotOptions]
) -> Drawn:
    """The information about the trait in an answer to each item, and in one answer to every item.

    A person's standard error is about one over the root of the second. See `item_curves`.
    """
    split_options("item_information", look)
    found, form = _along_trait("item_information", fit, items, group), fit.form
    sheet = Sheet(look, 2)
    (each, whole), colours = sheet.axes, sheet.colours(palette.unordered(len(found.chosen)))
    handles = [
        each.plot(_TRAIT, curve, color=colour, linewidth=1.4)[0]
        for curve, colour in zip(found.information, colours, strict=True)
    ]
    whole.plot(_TRAIT, found.information.sum(axis=0), color=palette.INK, linewidth=1.8)
    sheet.head(each, "Each item")
    sheet.head(whole, "Together")
    _frame_panels(sheet, sheet.relabel.prose(found.axis), "Information")
    names = [sheet.relabel(form.items[item], form.blueprint.thresholds_by) for item in found.chosen]
    sheet.legend(handles, names, str(form.blueprint.thresholds_by))
    return sheet.finish()
