"""How many rows a comparison sets to a combination of predictors that the data never show.

Only factors and two-valued numbers count. Each that is set is crossed with every other in turn,
and with all at once where the rows are so many that few cells would be empty by chance.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ordfit.arrays import Floats
from ordfit.effects.cases import Cases, Scenario, cell_codes
from ordfit.effects.predictors import Predictors
from ordfit.errors import listing

_ROWS_PER_CELL = 10
_MOST_CELLS = 1_000_000
"""Settings that would make more cells than this are not followed."""


def _discrete(predictors: Predictors) -> dict[str, tuple[Floats, Floats]]:
    """For each such predictor, its values, and that of each fitted row."""
    found = {}
    for name in predictors.names:
        if (values := predictors.few_values(name, 2)) is not None:
            found[name] = values, predictors.sample(name)[0]
    return found


def _distinct(
    columns: Mapping[str, Floats], count: int, weights: Floats | None = None
) -> tuple[dict[str, Floats], Floats]:
    """The cells that the rows fall in, and the weight of each."""
    cell = cell_codes(columns.values(), count)
    one = np.empty(cell.max() + 1, dtype=np.intp)
    one[cell] = np.arange(count)
    return {n: c[one] for n, c in columns.items()}, np.bincount(cell, weights).astype(float)


def _absent(
    cells: Mapping[str, Floats], seen: Mapping[str, Floats], names: Sequence[str]
) -> np.ndarray:
    """Whether each of `cells` has a combination of `names` that none of `seen` has."""
    columns, count = [np.append(seen[n], cells[n]) for n in names], len(seen[names[0]])
    codes = cell_codes(columns, len(columns[0]))
    return np.asarray(codes[count:] > codes[:count].max())


def _is_complete(discrete: Mapping[str, tuple[Floats, Floats]], size: int) -> bool:
    """Whether the fitted rows fill all `size` cells. It spares most calls any further work."""
    cell: Any = 0
    for values, own in discrete.values():
        cell = cell * len(values) + (own == values[1] if len(values) == 2 else own.astype(np.intp))
    return bool(np.bincount(cell, minlength=size).all())


def empty_cells(
    cases: Cases, weights: Floats | None, contrasts: Sequence[tuple[str, Sequence[Scenario]]]
) -> str:
    """A sentence for each term whose scenarios leave the data. `weights` are the rows'."""
    predictors, design = cases.predictors, cases.predictors.fit.design
    sets = any(m.kind == "set" for _, scenarios in contrasts for s in scenarios for m in s)
    if design is None or not sets or len(predictors.names) < 2:
        return ""
    discrete = {n: own for n, own in _discrete(predictors).items() if len(own[0]) > 1}
    size, fitted = math.prod(len(values) for values, _ in discrete.values()), len(design.frame)
    if len(discrete) < 2 or (size <= fitted and _is_complete(discrete, size)):
        return ""
    seen = _distinct({name: own for name, (_, own) in discrete.items()}, fitted)[0]
    held = {n: c.values.astype(float) for n, c in cases.columns.items() if n in discrete}
    cells, shares = _distinct(held, len(cases.index), weights)
    for name, (values, parts, _) in cases.settings.items():
        if name in discrete and len(shares) * len(values) <= _MOST_CELLS:
            cells = {n: c.repeat(len(values)) for n, c in cells.items()}
            cells[name], shares = np.tile(values, len(shares)), np.outer(shares, parts).ravel()

    @cache
    def absences(term: str, scenario: Scenario) -> list[tuple[list[str], np.ndarray]]:
        """Other predictors, each with the cells that the scenario takes out of the data."""
        moved = {m.name: np.full(len(shares), m.amount) for m in scenario if m.kind == "set"}
        if term not in moved or moved[term][0] not in discrete[term][0]:
            return []
        own = {
            n: c
            for n, c in (cells | moved).items()
            if n in discrete and np.isin(c, discrete[n][0]).all()
        }
        others = [name for name in own if name != term]
        crossed = [[n] for n in others] + [others] * (size * _ROWS_PER_CELL <= fitted)
        each = ((names, _absent(own, seen, [term, *names])) for names in crossed)
        return [(names, absent) for names, absent in each if absent.any()]

    found: dict[str, list[tuple[float, list[str]]]] = {}
    for term, scenarios in contrasts:
        lost, partners = np.zeros(len(shares), dtype=bool), []
        for scenario in scenarios if term in discrete else ():
            for names, absent in absences(term, scenario):
                partners += names * bool((absent & ~lost).any())
                lost |= absent
        share = shares[lost].sum() / shares.sum() if partners else 0.0
        found.setdefault(term, []).append((share, partners))
    total = len(cases.index) if weights is None and cases.combinations == 1 else 0
    said = [_sentence(term, own, total) for term, own in found.items() if max(own)[0] > 0]
    return " ".join([*said, "There the model extrapolates."] * bool(said))


def _sentence(term: str, contrasts: Sequence[tuple[float, list[str]]], total: int) -> str:
    share, others = max(contrasts)[0], dict.fromkeys(n for _, names in contrasts for n in names)
    percent = f"{100 * share:.0f}%" if share >= 0.01 else "under 1%"
    rows = (
        f"{round(share * total):,} of the {total:,} rows ({percent})"
        if total
        else f"{percent} of the rows"
    )
    start = f"A contrast of {term} sets up to" if len(contrasts) > 1 else f"Comparing {term} sets"
    return f"{start} {rows} to a combination with {listing(others)} that never occurs in the data."
