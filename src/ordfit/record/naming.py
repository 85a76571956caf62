"""The names that fits and data hold, for the option `labels`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import ParamSpec, TypeVar

import pandas as pd

from ordfit.data.labels import label
from ordfit.data.naming import Labels, Vocabulary
from ordfit.formulas.vocabulary import vocabulary
from ordfit.record.base import FitRecord
from ordfit.render.tables import Table

P = ParamSpec("P")
T = TypeVar("T", bound=Table)


def vocabulary_of(*sources: object) -> Vocabulary:
    """The names in fits, results and data frames, or in lists and dicts of fits and results."""
    found = Vocabulary()
    for source in sources:
        if isinstance(source, FitRecord):
            wording = {} if source.design is None else source.design.frame.attrs.get("labels", {})
            found |= replace(vocabulary(source.form.blueprint), wording=wording)
        elif isinstance(source, pd.DataFrame):
            levels = {
                label(name): [label(level) for level in getattr(kind, "categories", ())]
                for name, kind in source.dtypes.items()
            }
            found |= Vocabulary(levels=levels, wording=source.attrs.get("labels", {}))
        elif isinstance(source, Mapping | list | tuple):
            found |= vocabulary_of(*(source.values() if isinstance(source, Mapping) else source))
        elif isinstance(own := getattr(source, "vocabulary", None), Vocabulary):
            found |= own
    return found


def with_vocabulary(function: Callable[P, T]) -> Callable[P, T]:
    """Let the table that `function` makes of some fits be labelled by their names."""

    @wraps(function)
    def named(*given: P.args, **options: P.kwargs) -> T:
        table = function(*given, **options)
        fits = [own for own in (*given, options.get("fit")) if not isinstance(own, pd.DataFrame)]
        return replace(table, vocabulary=vocabulary_of(*fits))

    return named


def labels_for(given: object, *sources: object, wording: bool = False) -> Labels:
    """The option `labels` for these sources. Call its `check` once all text has been written."""
    return given if isinstance(given, Labels) else Labels(given, vocabulary_of(*sources), wording)
