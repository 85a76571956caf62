"""Which cells are missing: the usual spellings, and those that the user adds or keeps."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

from ordfit.data.files.numbers import MARKS, spelled_plainly
from ordfit.data.labels import spelled, trimmed
from ordfit.errors import refusal, suggestion
from ordfit.messages import as_option

Values = str | float | Iterable[str | float]
MissingValues = Values | Mapping[str, Values] | Iterable[str | float | Mapping[str, Values]]

_SPREADSHEET_ERRORS = ("#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?")
_ALWAYS = frozenset(
    {"", ".", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "NULL"}
    | {*_SPREADSHEET_ERRORS}
)
# These can be answers: "-" on a scale with "+", "null" as a condition, "Missing" of a tooth.
_SIGNS = frozenset({"+", "++"})
_UNLESS_SIGNS = frozenset({"-", "--", "---", "–", "—", "?"})
_AMONG_NUMBERS = frozenset({"na", "nan", "null", "missing", "..", "\\n", "n.d.", "#na"})


PLACEHOLDERS = _ALWAYS | _UNLESS_SIGNS | _AMONG_NUMBERS
_NOTABLE = PLACEHOLDERS | _SIGNS


@dataclass(frozen=True)
class Missing:
    """What counts as missing in one column."""

    words: frozenset[str]
    """The user's own spellings, in lower case."""
    codes: frozenset[float]
    kept: frozenset[str]

    def among(self, labels: Sequence[str], numeric: bool) -> set[str]:
        """Those of a column's tidy `labels` that are missing."""
        present = _NOTABLE.intersection(labels)
        found = set(present & _ALWAYS)
        if not present & _SIGNS:
            found |= present & _UNLESS_SIGNS
        if numeric:
            found |= {label for label in labels if label.lower() in _AMONG_NUMBERS}
        found -= self.kept
        return found | set(filter(self.declares, labels)) if self.words else found

    def declares(self, label: str) -> bool:
        """Whether the user named `label` as missing."""
        return _key(label) in self.words


@dataclass(frozen=True)
class MissingRules:
    """The options `na` and `keep` of `read`."""

    na: MissingValues | None = None
    keep: Values | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The columns' new names, by which `na` may call them too."""

    @cached_property
    def _declared(self) -> dict[str | None, list[str]]:
        """The entries of `na` by column, and under None those for every column."""
        declared: dict[str | None, list[str]] = {None: []}
        many = isinstance(self.na, Iterable) and not isinstance(self.na, str | Mapping)
        entries: Any = self.na if many else [] if self.na is None else [self.na]
        for entry in entries:
            for name, values in entry.items() if isinstance(entry, Mapping) else [(None, [entry])]:
                declared.setdefault(name, []).extend(_texts(values, "na"))
        return declared

    @property
    def spellings(self) -> list[str]:
        """What is missing in any column."""
        return sorted(_ALWAYS - set(_texts(self.keep, "keep")))

    def names_any(self, names: Iterable[str]) -> bool:
        """Whether `na` has values of its own for any of these columns."""
        return not self._declared.keys().isdisjoint(names)

    def check_columns(self, names: Sequence[str]) -> None:
        for name in self._declared:
            if name is not None and name not in names:
                hint = suggestion(name, names)
                raise refusal("{na=} names no column: {name!r}. {hint}", name=name, hint=hint)

    def for_column(self, name: str) -> Missing:
        # A name that was given to another column means that one.
        names = [name] * (name not in self.renamed.values()) + [self.renamed.get(name, "")]
        texts = [text for own in (None, *names) for text in self._declared.get(own, [])]
        plain = (next(filter(None, (spelled_plainly(t, m) for m in MARKS)), None) for t in texts)
        return Missing(
            frozenset(map(_key, texts)),
            frozenset(float(number) for number in plain if number),
            frozenset(_texts(self.keep, "keep")),
        )


def _key(label: str) -> str:
    return label.casefold().replace("’", "'").replace("−", "-")


def _texts(values: Values | None, option: str) -> list[str]:
    if values is None:
        return []
    listed = (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )
    if not all(isinstance(value, str | Real) for value in listed):
        raise refusal(
            "{option} takes text and numbers, such as [-999, 'Refused'].", option=as_option(option)
        )
    return [trimmed(spelled(value)) for value in listed]
