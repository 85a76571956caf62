"""The names that fits and data hold, for the option `labels`."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from ordfit.data.labels import label
from ordfit.data.naming import Labels, Vocabulary
from ordfit.formulas.vocabulary import vocabulary
from ordfit.record.base import FitRecord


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


def labels_for(given: object, *sources: object, wording: bool = False) -> Labels:
    """The option `labels` for these sources. Call its `check` once all text has been written."""
    return given if isinstance(given, Labels) else Labels(given, vocabulary_of(*sources), wording)
