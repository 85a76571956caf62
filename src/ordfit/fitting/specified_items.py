"""Reads the thresholds that `of.specify` is given for each item."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ordfit.arrays import Ints
from ordfit.data import Response, label
from ordfit.data.arguments import listed
from ordfit.errors import OrdfitError, listing
from ordfit.record.form import Form


def by_item(thresholds: object) -> dict[object, object]:
    """Each item's thresholds, from a dict by item or from labels such as `q1: 1|2`."""
    if not isinstance(thresholds, Mapping | pd.Series) or not len(thresholds):
        raise OrdfitError(
            "With thresholds_by, give each item's cuts, as in "
            "thresholds={'q1': [-1, 0, 1], 'q2': [-0.5, 0.5]}."
        )
    if not all(np.isscalar(value) and ": " in str(key) for key, value in thresholds.items()):
        return dict(thresholds.items())
    found: dict[object, dict[str, object]] = {}
    for key, value in thresholds.items():
        item, _, cut = str(key).rpartition(": ")
        found.setdefault(item, {})[cut] = value
    return dict(found)


def named_categories(cuts: object) -> list[str]:
    """The categories around cuts that have labels such as `1|2`; otherwise none."""
    names = cuts.index if isinstance(cuts, pd.Series) else listed(cuts)
    sides = [name.split("|") for name in names if isinstance(name, str)]
    if sides and all(len(pair) == 2 for pair in sides):
        return [sides[0][0], *(high for _, high in sides)]
    return []


def _own_categories(response: Response, item: object, cuts: object) -> Ints:
    """The positions of an item's categories: those that its cuts name, or else the lowest."""
    named = named_categories(cuts)
    if not named and isinstance(cuts, Mapping):  # A structure's parameters serve any number.
        named = list(response.labels)
    places = [response.labels.index(n) if n in response.labels else -1 for n in named]
    own = np.array(places or range(len(listed(cuts)) + 1), dtype=np.int32)
    if len(own) < 2 or own[0] < 0 or own[-1] >= len(response.labels) or np.diff(own).min() < 1:
        raise OrdfitError(
            f"The thresholds of {item!r} do not fit the categories {listing(response.labels, 12)}. "
            "Give at least one cut, and every category in order with levels=[...]."
        )
    return own


def alone(form: Form, items: Mapping[object, object]) -> list[tuple[Form, object]]:
    """For each item, the model that has only its categories, and the thresholds given for it."""
    given = {label(item): cuts for item, cuts in items.items()}
    if missing := [item for item in form.items if item not in given]:
        raise OrdfitError(f"thresholds needs the cuts of {listing(missing)}.")
    common = replace(form, blueprint=replace(form.blueprint, thresholds_by=None))
    response = form.blueprint.response
    return [
        (replace(common, seen=_own_categories(response, item, given[item])), given[item])
        for item in form.items
    ]
