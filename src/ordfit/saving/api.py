"""`fit.save` and `of.load`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ordfit.errors import OrdfitError, refuse_unknown
from ordfit.formulas.codecs import Codec, fields
from ordfit.record.base import FitRecord
from ordfit.saving import envelope, migration
from ordfit.saving.consistency import check_consistent
from ordfit.saving.privacy import shared_cautions, smoothed_uncertainty, without_group_labels
from ordfit.saving.records import described_sample, dump_fit, load_fit
from ordfit.saving.rows import dump_rows, load_rows

_AS_IS = Codec(lambda value: value, lambda value: value)
_CONTENT = fields(fit=Codec(dump_fit, load_fit), rows=_AS_IS)


def save(
    fit: FitRecord,
    path: str | os.PathLike[str],
    *,
    data: bool | str | Sequence[str] = False,
    group_labels: bool = True,
    **unknown: object,
) -> None:
    """What `Fit.save` does."""
    refuse_unknown("save", unknown, ("path", "data", "group_labels"))
    _check_path(path)
    if not isinstance(group_labels, bool):
        raise OrdfitError(f"group_labels must be True or False, not {group_labels!r}.")
    if data is not False and not group_labels:
        raise OrdfitError(
            "The rows name their groups, so data= cannot go with group_labels=False. Leave the "
            "rows out, or replace the ids in the data and fit again."
        )
    rows = None if data is False else dump_rows(fit, _other_columns(data))
    fit = replace(fit, sample=described_sample(fit))
    fit = fit if group_labels else without_group_labels(fit)
    if rows is None:
        fit = replace(
            fit, cautions=shared_cautions(fit, group_labels), uncertainty=smoothed_uncertainty(fit)
        )
    envelope.write(path, _CONTENT.dump({"fit": fit, "rows": rows}))


def read_fit(path: str | os.PathLike[str]) -> Any:
    """What `of.load` does."""
    _check_path(path)
    version, content = envelope.read(path)
    try:
        content = migration.from_version_1(content) if version == 1 else content
        fit, rows = _CONTENT.load(content).values()
        check_consistent(fit)
        loaded: FitRecord = fit if rows is None else replace(fit, design=load_rows(rows, fit))
    except (OverflowError, ValueError) as error:
        raise envelope.damaged(path, str(error)) from None
    return migration.with_flat_directions(loaded) if version == 1 else loaded


def _check_path(path: object) -> None:
    if not isinstance(path, str | os.PathLike):
        raise OrdfitError(f"path must be a file's name, not {type(path).__name__}.")


def _other_columns(data: object) -> list[str]:
    if data is True:
        return []
    names = list(data) if isinstance(data, list | tuple | set) else [data]
    if not names or not all(isinstance(name, str) for name in names):
        raise OrdfitError(
            "data must be True, False, or the names of further columns to store with the fitted "
            f"rows, not {type(data).__name__ if names else 'an empty list'}."
        )
    return list(map(str, names))
