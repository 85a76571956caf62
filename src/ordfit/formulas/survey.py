"""A survey's design, beyond each fitted row's weight, cluster and stratum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from ordfit.arrays import Bools, Floats, Ints
from ordfit.data.columns import Column, read_columns
from ordfit.data.replicates import Replicates, read_replicates, replicate_columns
from ordfit.data.rows import UsableRows, complete_rows, option_column
from ordfit.data.screening import first_row
from ordfit.errors import check_choice, refusal, suggestion
from ordfit.formulas.groups import RandomPart, cross
from ordfit.messages import Message, as_option

SCALINGS = ("size", "effective", "none")


@dataclass(frozen=True, eq=False)
class Survey:
    """Strata are numbered as on the fitted rows, and those without any follow."""

    absent: Floats
    """For each stratum, the sampled clusters that have no fitted row."""
    fpc: Floats | None = None
    """For each stratum with rows: its clusters in the population, or the share that was sampled."""
    replicates: Replicates | None = None
    group_weights: Floats | None = None
    """(random terms, rows): the weight of the row's group, times those of the groups around it."""
    weight_scaling: str | None = None


class SurveyOptions(NamedTuple):
    """The arguments of `of.fit` with these names, as they were given."""

    fpc: object = None
    replicate_weights: object = None
    replicates: object = None
    group_weights: Mapping[str, object] | None = None
    weight_scaling: str = "size"

    def check(self, options: Mapping[str, object]) -> None:
        """Refuse what does not go together, or with the `options` for each row."""
        check_choice("weight_scaling", self.weight_scaling, SCALINGS)
        if self.group_weights is None:
            if self.weight_scaling != "size":
                raise refusal("{weight_scaling=} goes with {group_weights=}.")
        elif not isinstance(self.group_weights, Mapping) or not self.group_weights:
            raise refusal(
                "{group_weights=} names each grouping factor's column of weights, as in "
                "{group_weights=words}.",
                words={"school": "school_weight"},
            )
        if self.replicate_weights is None:
            if self.replicates is not None:
                raise refusal("{replicates=} goes with {replicate_weights=}.")
            return
        if options["sampling_weights"] is None:
            raise refusal("{replicate_weights=} needs the full sample's {sampling_weights=} too.")
        for name in ("cluster", "strata", "fpc"):
            if {**options, "fpc": self.fpc}[name] is not None:
                raise refusal(
                    "Replicate weights already stand for the design. Leave out either {name} or "
                    "{replicate_weights=}.",
                    name=as_option(name),
                )

    def by_group(self, count: int) -> dict[str, object]:
        """The group weights as options for each of `count` rows."""
        return {
            _option_name(group): _for_each_row(given, count)
            for group, given in (self.group_weights or {}).items()
        }

    def replicate_columns(self, frame: pd.DataFrame, full: object) -> list[str]:
        given = self.replicate_weights
        return [] if given is None else replicate_columns(frame, given, full)


NO_OPTIONS = SurveyOptions()


def _option_name(group: str) -> str:
    return f"group_weights[{group!r}]"


def _for_each_row(given: object, count: int) -> object:
    return np.full(count, given) if isinstance(given, Real) else given


def _cells(columns: Sequence[Column], rows: Bools) -> Ints:
    """Codes for the combinations of the columns' values on these rows."""
    coded = [column.take(rows).coded() for column in columns]
    return cross(coded)[0] if coded else np.zeros(np.count_nonzero(rows), dtype=np.int32)


def _by_code(codes: Ints, values: Floats) -> tuple[Floats, Bools]:
    """One of the values for each code, and the rows that have another."""
    one = np.zeros(codes.max() + 1)
    one[codes] = values
    return one, ~np.isclose(values, one[codes], rtol=1e-6, atol=0)


def _absent(frame: pd.DataFrame, rows: UsableRows, random: Sequence[RandomPart]) -> Floats:
    """`Survey.absent`. A row that lacks its stratum or cluster has no place in the design."""
    strata = [rows.whole[name] for name in ("strata",) if name in rows.whole]
    if rows.kept.all():
        return np.zeros(len(strata[0].coded()[1]) if strata else 1)
    cluster = [rows.whole[name] for name in ("cluster",) if name in rows.whole]
    if random and not cluster:
        cluster = list(read_columns(frame, min(random, key=lambda p: p.size).grouping).values())
    placed = complete_rows(strata + cluster, len(frame))
    stratum, kept = _cells(strata, placed), rows.kept[placed]
    lost = 1.0 * ~kept
    if cluster:
        units = _cells(strata + cluster, placed)
        lost *= (np.bincount(units, kept) == 0)[units] / np.bincount(units)[units]
    elif (counts := rows.whole.get("weights")) is not None:
        known = complete_rows([counts], len(frame))
        lost[~known[placed]] = 0.0
        lost[known[placed]] *= np.nan_to_num(counts.take(known & placed).numbers(), posinf=0)
    emptied = np.bincount(stratum, kept) == 0
    absent = np.rint(np.bincount(stratum, lost.clip(0)))
    return np.append(absent[~emptied], absent[emptied & (absent > 0)])


def _fpc(frame: pd.DataFrame, rows: UsableRows, given: object) -> Floats:
    column = option_column(frame, "fpc", _for_each_row(given, len(frame)))
    bad = ~complete_rows([column], len(frame))[rows.kept]
    if bad.any() or (bad := (values := column.take(rows.kept).numbers()) <= 0).any():
        raise refusal(
            "{fpc=} must be positive, and is not in {row}. It is the stratum's number of clusters "
            "in the population.",
            row=first_row(bad, rows.frame.index),
        )
    strata = [rows.whole[name] for name in ("strata",) if name in rows.whole]
    sizes, differs = _by_code(_cells(strata, rows.kept), values)
    if differs.any():
        raise refusal(
            "{fpc=} varies within {words}, as in {row}. It is the number of clusters in the "
            "population, one for each of the {strata=}.",
            words="a stratum" if strata else "the sample",
            row=first_row(differs, rows.frame.index),
        )
    return sizes


def _weighted_part(name: str, random: Sequence[RandomPart]) -> int:
    """The term that `name` means. That of `school:room` may be called `room`."""
    for names in ([part.group for part in random], [part.grouping[-1] for part in random]):
        if name in names:
            return names.index(name)
    raise refusal(
        "{group_weights=} names {name!r}, which groups no random term of the formula. {hint}",
        name=name,
        hint=suggestion(name, [part.group for part in random])
        if random
        else "Without random terms, give each row's whole weight as its sampling weight.",
    )


def crossed_terms(random: Sequence[RandomPart], codes: Sequence[Ints]) -> list[RandomPart]:
    """Two terms of which neither lies within the other, if there are any."""
    for pair in pairwise(np.argsort([part.size for part in random]).tolist()):
        cells = cross([(codes[term], np.arange(random[term].size)) for term in pair])[1]
        if cells.shape[1] > random[pair[1]].size:
            return [random[term] for term in pair]
    return []


def _group_weights(
    frame: pd.DataFrame,
    rows: UsableRows,
    names: Sequence[str],
    random: Sequence[RandomPart],
    codes: Sequence[Ints],
) -> Floats:
    """`Survey.group_weights`, with those of the outermost groups scaled to average 1."""
    terms = [_weighted_part(name, random) for name in names]
    if len(set(terms)) < len(terms):
        raise refusal("{group_weights=} names one grouping factor twice.")
    sizes = np.array([part.size for part in random])
    if crossed := crossed_terms(random, codes):
        raise refusal(
            "{group_weights=} needs nested groups, but {name!r} and {other!r} are crossed.",
            name=crossed[0].group,
            other=crossed[1].group,
        )
    weights = np.ones((len(random), len(rows.frame)))
    for name, term in zip(names, terms, strict=True):
        column = rows.whole[_option_name(name)]
        groups = _cells(list(read_columns(frame, random[term].grouping).values()), rows.complete)
        if (differs := _by_code(groups, column.take(rows.complete).numbers())[1]).any():
            raise refusal(
                "The group weights of {name!r} vary within a group, as in {row}. A group has one "
                "weight; those of its rows go in {sampling_weights=}.",
                name=name,
                row=first_row(differs, frame.index[rows.complete]),
            )
        own = _by_code(codes[term], column.take(rows.kept).numbers())[0]
        weights[sizes >= sizes[term]] *= own[codes[term]]
    return np.asarray(weights / weights[sizes.argmin()].mean())


def _within_groups(rows: UsableRows, codes: Ints, scaling: str) -> Floats:
    """The rows' sampling weights, scaled within each of the groups that `codes` number."""
    weights, counts = rows.weights("sampling_weights"), rows.weights("weights")
    if weights is None or scaling == "none":
        return np.ones(len(codes)) if weights is None else weights
    number, total, squares = (
        np.bincount(codes, weights**power * (1 if counts is None else counts)) for power in range(3)
    )
    return np.asarray(weights * (number / total if scaling == "size" else total / squares)[codes])


def read_survey(
    frame: pd.DataFrame,
    rows: UsableRows,
    given: SurveyOptions,
    replicate_names: list[str],
    random: Sequence[RandomPart],
    codes: Sequence[Ints],
    cautions: list[Message],
) -> tuple[Survey | None, Floats | None]:
    """The design, if the sample is a survey's, and each fitted row's whole sampling weight."""
    weights = rows.weights("sampling_weights")
    if weights is None and "strata" not in rows.whole and given.fpc is given.group_weights is None:
        return None, None
    replicates, by_group, scaling = None, None, None
    if replicate_names and random:
        raise refusal(
            "Replicate weights cannot be used with random terms, since they do not say how each "
            "level's weights change. Describe the design by {cluster=} and {strata=} instead."
        )
    if replicate_names and weights is not None:
        replicates = read_replicates(
            rows.frame, replicate_names, given.replicates, weights, cautions
        )
    if given.group_weights is not None:
        by_group = _group_weights(frame, rows, list(given.group_weights), random, codes)
        innermost, scaling = int(np.argmax([part.size for part in random])), given.weight_scaling
        weights = by_group[innermost] * _within_groups(rows, codes[innermost], scaling)
    elif weights is not None and random:
        raise refusal(
            "Sampling weights cannot be used with random terms unless the groups have their own. "
            "Give them as {group_weights=words}, with 1 if all had the same chance. Or drop the "
            "random terms, and name the groups with {cluster=}.",
            words={min(random, key=lambda part: part.size).group: "column"},
        )
    fpc = None if given.fpc is None else _fpc(frame, rows, given.fpc)
    return Survey(_absent(frame, rows, random), fpc, replicates, by_group, scaling), weights
