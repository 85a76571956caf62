"""What thresholds by item leave without a meaning, and what is doubtful about the items."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.whitening import find_basis
from ordfit.core.likelihood.information import blocks_of
from ordfit.core.likelihood.rows import Groups, Rows, enclosing
from ordfit.errors import listing, refusal
from ordfit.messages import Message
from ordfit.record.form import Form
from ordfit.record.items import item_terms, trait_terms

_CELLS = 2_000_000
"""Groups times items that are enough to see which way each item points."""
_CLEARLY = 2.0
"""Standard errors by which an item's correlation with the others lies below zero."""


def _within_items(rows: Rows, columns: Floats) -> Floats:
    """The columns less each item's mean, with exact zeros where that leaves nothing."""
    sets = np.asarray(rows.threshold_set)
    totals = np.bincount(sets, rows.weights)
    left = np.array([x - (np.bincount(sets, rows.weights * x) / totals)[sets] for x in columns])
    left[np.abs(left).max(axis=1) <= 1e-11 * np.abs(columns).max(axis=1)] = 0.0
    return left


def _absorbed_columns(form: Form, rows: Rows) -> list[str]:
    """Those that the items' thresholds can stand in for, although common thresholds could not."""
    shifts, blueprint = form.model.thresholds.shift.any(), form.blueprint
    columns = np.vstack([rows.nominal, rows.location]) if shifts else rows.nominal
    if not len(columns):
        return []
    before, after = (
        find_basis([own], rows.weights, blocks_of(form.model, len(rows)), centre=True).aliased
        for own in (columns, _within_items(rows, columns))
    )
    names = blueprint.nominal.columns + blueprint.location.columns
    return [names[j] for j in np.flatnonzero(after & ~before)]


def check_items(form: Form, rows: Rows) -> None:
    """Refuse terms that cannot be told from the items' own thresholds."""
    if rows.threshold_set is None:
        return
    blueprint, model, name = form.blueprint, form.model, form.blueprint.thresholds_by
    if absorbed := _absorbed_columns(form, rows):
        raise refusal(
            "With {thresholds_by=name}, the thresholds take up every difference between the levels "
            "of {name!r}, so nothing is left to estimate {terms}. Drop that term, or explain the "
            "differences with common thresholds and (1 | {name}).",
            name=name,
            terms=listing(absorbed),
        )
    items = Groups(rows.threshold_set, np.empty(0), len(form.sets))
    for part, groups in zip(blueprint.random, rows.random, strict=True):
        if part.intercept and model.thresholds.shift.any() and enclosing(items, groups) is not None:
            raise refusal(
                "With {thresholds_by=name}, the thresholds already give each group of {other!r} "
                "its own intercept, so nothing is left to estimate its variance. Drop one of them.",
                name=name,
                other=part.group,
            )
    shared = model.location or model.random or rows.offset is not None
    if item_terms(blueprint, blueprint.scale) and not shared:
        raise refusal(
            "With thresholds of its own, the scale of a level of {name!r} shows only in how "
            "strongly it responds to something that the levels share. Add (1 | person) or a "
            "predictor to the formula, or take {name!r} out of {scale=}.",
            name=name,
        )


def _opposed(form: Form, rows: Rows, groups: Groups) -> list[str]:
    """The items whose answers clearly fall as the first principal component of all rises."""
    sets, count = np.asarray(rows.threshold_set), len(form.sets)
    (centred,), some = (
        _within_items(rows, rows.y[None].astype(float)),
        groups.codes < _CELLS // count,
    )
    cells, size = (groups.codes * count + sets)[some], min(groups.levels, _CELLS // count) * count
    table = (
        np.bincount(cells, (centred * rows.weights)[some], size).astype(float).reshape(-1, count)
    )
    table /= np.maximum(np.linalg.norm(table, axis=0), 1e-300)
    loadings = np.linalg.eigh(table.T @ table - np.eye(count))[1][:, -1]
    majority = np.sign(loadings).sum() or loadings[0]
    loadings *= -1.0 if majority < 0 else 1.0
    products = table * ((table @ loadings)[:, None] - table * loadings)
    clear = products.sum(axis=0) < -_CLEARLY * np.linalg.norm(products, axis=0)
    return [form.items[item] for item in np.flatnonzero(clear)]


def without_sequels(cautions: Sequence[Message]) -> tuple[Message, ...]:
    """An opposed item makes scales diverge, and the usual advice on those would mislead."""
    opposed = any(message.code == "opposed_items" for message in cautions)
    return tuple(message for message in cautions if not (opposed and message.code == "unbounded"))


def item_cautions(form: Form, rows: Rows) -> Iterator[Message]:
    """Items that point the other way, and empty categories whose loss changes the model."""
    if not form.sets:
        return
    name, terms = form.blueprint.thresholds_by, trait_terms(form.blueprint)
    if terms and (opposed := _opposed(form, rows, rows.random[next(iter(terms.values()))])):
        yield Message(
            "In {name!r}, the answers to {labels} fall as the others rise, which the model cannot "
            "describe. Reverse negatively worded items with {words}, and fit again.",
            code="opposed_items",
            name=name,
            labels=listing(opposed),
            words=Message.worded("of.stack(..., reverse=[...])", "--reverse-items"),
        )
    skipping = [
        item
        for item, own in zip(form.items, form.sets, strict=True)
        if any(high - low > 1 for low, high in pairwise(own))
    ]
    if skipping and form.model.family.counts_steps:
        yield Message(
            "In {name!r}, nobody chose a middle category of {labels}. It has probability 0 there, "
            "and the categories beside it count as one step apart.",
            code="skipped_category",
            name=name,
            labels=listing(skipping),
        )
