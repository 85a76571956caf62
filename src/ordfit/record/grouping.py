"""The fitted rows in the groups that a user names, to be left out or resampled whole."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ordfit.core.likelihood.rows import Groups, enclosing
from ordfit.data.labels import label
from ordfit.data.rows import usable_rows
from ordfit.errors import OrdfitError
from ordfit.formulas.groups import cross
from ordfit.record.base import FitRecord


@dataclass(frozen=True, eq=False)
class Grouping:
    name: str
    groups: Groups
    """Numbered in the order of their first rows, whatever their labels."""
    labels: pd.Index

    def shared(self, fit: FitRecord) -> list[str]:
        """The fit's grouping factors that do not lie within these groups."""
        terms = zip(fit.form.blueprint.random, fit.fitted_rows("This").random, strict=True)
        names = (part.group for part, own in terms if enclosing(own, self.groups) is None)
        return list(dict.fromkeys(names))


def grouping(fit: FitRecord, by: str | Sequence[str], purpose: str) -> Grouping:
    """The groups of one column, or of several in a list or as in `school:room`."""
    frame = fit.fitted_design(purpose).frame
    names = ([by] if by in frame else by.split(":")) if isinstance(by, str) else by
    if not isinstance(names, list | tuple) or {type(name) for name in names} != {str}:
        raise OrdfitError(f"{purpose} takes the groups as a column's name, such as 'person'.")
    usable, name = usable_rows(frame, names, {}), ":".join(names)
    if usable.dropped.missing:
        raise OrdfitError(
            f"{name!r} is missing in {usable.dropped.missing:,} of the fitted rows. Fill it in, or "
            "refit without those rows."
        )
    coded = [column.coded() for column in usable.columns.values()]
    codes, seen = pd.factorize(cross(coded)[0])
    if len(seen) < 2:
        raise OrdfitError(f"{purpose} needs two or more groups, and {name!r} has only one.")
    groups = Groups(codes.astype(np.int32), np.empty(0), len(seen))
    values = [levels[own[groups.one_row_each()]].tolist() for own, levels in coded]
    joined = [":".join(map(label, each)) for each in zip(*values, strict=True)]
    return Grouping(name, groups, pd.Index(joined if len(values) > 1 else values[0], name=name))
