"""Several results in one table: each in its own run of columns, or of rows."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence

import pandas as pd

from ordfit.errors import OrdfitError, listing
from ordfit.render.tables.cells import format_label
from ordfit.reporting.across import Column, Layout, lay_out, outputs
from ordfit.reporting.style import Style
from ordfit.results.estimates import Estimates

RESULT = "result"
"""In `across`, the word for the results themselves."""
_STATEMENTS = re.compile(r"(?<=\.) (?=Averaged over |[A-Z][a-z ]+: )")
"""Where a verb's note turns to another matter."""


def _default_across(results: Sequence[Estimates]) -> list[str]:
    """Results stand beside each other if they have the same keys and need no other columns."""
    shared = [key for key in outputs(results[0]) if all(key in outputs(own) for own in results)]
    alike = len({frozenset(own.keys) for own in results}) == 1
    return [RESULT] if alike and (not shared or len(results[0].keys) == 1) else shared


def _counted(names: Iterable[Hashable]) -> list[tuple[Hashable, int]]:
    """Each name with how often it has come up, so that repeats stay apart."""
    seen: Counter[Hashable] = Counter()
    found = []
    for name in names:
        found.append((name, seen[name]))
        seen[name] += 1
    return found


def _words(layouts: Mapping[str, Layout]) -> tuple[str, tuple[str, ...]]:
    """The title, and the notes. What does not hold for all results names those it holds for."""
    titles = dict.fromkeys(own.title for own in layouts.values())
    owners: dict[str, list[str]] = {}
    for name, own in layouts.items():
        said = (piece for note in own.notes for piece in _STATEMENTS.split(note))
        for note in dict.fromkeys([*[f"{own.title}."] * (len(titles) > 1), *said]):
            owners.setdefault(note, []).append(name)
    shared = [note for note, names in owners.items() if len(names) == len(layouts)]
    apart: dict[str, list[str]] = {}
    for note in (note for note in owners if note and note not in shared):
        apart.setdefault(listing(owners[note], len(layouts)), []).append(note)
    notes = (*(f"{names}: {' '.join(own)}" for names, own in apart.items()), *shared)
    return next(iter(titles)) if len(titles) == 1 else listing(layouts, len(layouts)), notes


def _beside(layouts: Mapping[str, Layout]) -> Layout:
    first = next(iter(layouts.values()))
    names = list(first.keys)
    for name, own in layouts.items():
        if set(own.keys) != set(names):
            raise OrdfitError(
                f"The rows of {name} go by {listing(own.keys) or 'nothing'}, and those of the "
                f"first result by {listing(names) or 'nothing'}, so they do not line up. Leave "
                f"{RESULT!r} out of across=, which sets the results under each other."
            )
    rows = {
        name: _counted(tuple(map(format_label, row)) for row in own.keys[names].to_numpy(object))
        for name, own in layouts.items()
    }
    sources: dict[Hashable, tuple[Layout, int]] = {}
    for name, own in layouts.items():
        for place, row in enumerate(rows[name]):
            sources.setdefault(row, (own, place))
    keys = pd.DataFrame({n: [own.keys[n][k] for own, k in sources.values()] for n in names})
    stub = {
        name: column._replace(cells=[own.stub[name].cells[k] for own, k in sources.values()])
        for name, column in first.stub.items()
    }
    columns, values = [], []
    for name, own in layouts.items():
        lines: dict[Hashable, int] = {row: place for place, row in enumerate(rows[name])}
        places = [lines.get(row, -1) for row in sources]
        values.append(own.values.reindex(places).reset_index(drop=True).add_prefix(f"{name}: "))
        for column in own.columns:
            cells = [column.cells[k] if k >= 0 else () for k in places]
            spanner = ": ".join(filter(None, (name, column.spanner)))
            columns.append(Column(spanner, column.heading, cells))
    keys = keys.reindex(range(len(sources)))
    return Layout(keys, stub, pd.concat(values, axis=1), columns, *_words(layouts))


def _row_names(layout: Layout) -> list[tuple[str, ...]]:
    """Each row's keys as one label."""
    leads = [
        (f"{c.heading}: " * (n not in ("term", "contrast")), c) for n, c in layout.stub.items()
    ]
    rows = range(len(layout.keys))
    return [(", ".join(lead + own.cells[row][0] for lead, own in leads),) for row in rows]


def _under(layouts: Mapping[str, Layout]) -> Layout:
    each = list(layouts.values())
    sections = [name for name, own in layouts.items() for _ in range(len(own.keys))]
    if len({frozenset(own.stub) for own in each}) == 1 and each[0].stub:
        stub = {
            name: column._replace(cells=[cell for own in each for cell in own.stub[name].cells])
            for name, column in each[0].stub.items()
        }
    elif any(own.stub for own in each):
        stub = {"": Column("", "", [cell for own in each for cell in _row_names(own)])}
    else:
        stub = {"": Column("", "", [(name,) for name in sections])}
    columns: dict[Hashable, Column] = {}
    start = 0
    for own in each:
        for key, column in zip(_counted(c[:2] for c in own.columns), own.columns, strict=True):
            whole = columns.setdefault(key, column._replace(cells=[()] * len(sections)))
            whole.cells[start : start + len(own.keys)] = column.cells
        start += len(own.keys)
    keys = pd.concat([own.keys.astype(object) for own in each], ignore_index=True)
    keys.insert(0, RESULT + "_" * (RESULT in keys), sections)
    values = pd.concat([own.values for own in each], ignore_index=True)
    headed = sections * any(own.stub for own in each)
    return Layout(keys, stub, values, list(columns.values()), *_words(layouts), headed)


def together(
    results: Mapping[str, Estimates], style: Style, across: Sequence[str] | None
) -> Layout:
    """Beside each other if `across` begins with "result", and else under each other."""
    across = _default_across(list(results.values())) if across is None else across
    beside = RESULT in across[:1]
    layouts = {name: lay_out(own, style, across[beside:], True) for name, own in results.items()}
    return _beside(layouts) if beside else _under(layouts)
