"""A new field of a record must be given a place in the format, or be left out on purpose."""

from dataclasses import fields, is_dataclass

from ordfit.saving import envelope

NOT_STORED = {"design", "contrasts"}


def check_stored(record, stored):
    for name in {field.name for field in fields(record)} - NOT_STORED:
        value, kept = getattr(record, name), stored[name]
        if name == "uncertainty" and kept:
            (kept,) = kept.values()
        if is_dataclass(value) and isinstance(kept, dict):
            check_stored(value, kept)


def test_every_field_is_stored(fit, path):
    fit.save(path)
    stored = envelope.read(path)[1]["fit"]
    assert stored.keys() - {"kind"} == {field.name for field in fields(fit)} - NOT_STORED
    check_stored(fit, stored)
