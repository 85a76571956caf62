"""`fit.save` and `of.load`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ordfit.data.arguments import check_flag
from ordfit.errors import OrdfitError, refuse_unknown
from ordfit.formulas.codecs import Codec, fields, require
from ordfit.record.base import FitRecord
from ordfit.record.imputations import dealt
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
    refuse_unknown(save, unknown)
    _check_path(path)
    check_flag("group_labels", group_labels)
    if data is not False and not group_labels:
        raise OrdfitError(
            "The rows name their groups, so data= cannot go with group_labels=False. Leave the "
            "rows out, or replace the ids in the data and fit again."
        )
    rows = None
    if data is not False:
        each = [dump_rows(own, _other_columns(data)) for own in fit.imputed or [fit]]
        rows = each if fit.imputed else each[0]
    fit = _as_stored(fit, rows is not None, group_labels)
    envelope.write(path, _CONTENT.dump({"fit": fit, "rows": rows}))


def _as_stored(fit: FitRecord, with_rows: bool, group_labels: bool) -> FitRecord:
    """With what must be taken from the rows, and without what would give them away."""
    changes: dict[str, Any] = {"sample": described_sample(fit)}
    known_groups = bool(fit.effects) and group_labels
    if fit.imputed:
        needed = fit.imputed if with_rows or known_groups else ()
        changes["members"] = tuple(_as_stored(own, with_rows, group_labels) for own in needed)
    elif known_groups and fit.design and not with_rows:
        drawn = not fit.uncertainty.with_derivatives(fit.parameters).linearised
        changes["effect_errors"] = None if drawn else fit.errors_of_effects(shareable=True)
    fit = replace(fit, **changes)
    fit = fit if group_labels else without_group_labels(fit)
    if with_rows:
        return fit
    cautions = shared_cautions(fit, group_labels)
    return replace(fit, cautions=cautions, uncertainty=smoothed_uncertainty(fit))


def _with_rows(fit: Any, rows: Any) -> Any:
    if not fit.imputed:
        return replace(fit, design=load_rows(rows, fit))
    require(isinstance(rows, list) and len(rows) == len(fit.imputed), "an imputation has no rows")
    members = tuple(map(_with_rows, fit.imputed, rows))
    return replace(fit, members=members, design=dealt([own.design for own in members]))


def read_fit(path: str | os.PathLike[str]) -> Any:
    """What `of.load` does."""
    _check_path(path)
    version, content = envelope.read(path)
    try:
        content = migration.from_version_1(content) if version == 1 else content
        fit, rows = _CONTENT.load(content).values()
        check_consistent(fit)
        loaded: FitRecord = fit if rows is None else _with_rows(fit, rows)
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
