"""`describe`: the columns of some data, with their wording, answers and missing values."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from ordfit.data import label, to_pandas
from ordfit.data.columns import Column, read_column
from ordfit.data.labels import brief
from ordfit.data.non_answers import among_texts
from ordfit.data.ticked import look_ticked, split_cells
from ordfit.data.wordings import usual_order
from ordfit.errors import OrdfitError, listing, refuse_unknown
from ordfit.formulas.syntax import quote
from ordfit.messages import Message, printable
from ordfit.render.tables import Table
from ordfit.render.tables.blocks import Block, Facts, Heading, Paragraph

_MOST_ANSWERS = 30
_MOST_NUMBERS = 12
_KINDS = {"boolean": "true or false", "categorical": "categories", "ordered": "ordered categories"}
_TICKS = "several ticks"


@dataclass(frozen=True, eq=False, repr=False)
class Codebook(Table):
    """A row for each column. To be read, each is a few lines, since wordings are long."""

    def _blocks(self, elide: bool = False) -> list[Block]:
        blocks: list[Block] = [Heading(printable(self.title))]
        for row in self.frame.to_dict("records"):
            missing = f"{row['missing']:,}" if row["missing"] else "none"
            facts = {
                f"Column {row['number']}": row["column"],
                "Wording": row["wording"] if row["wording"] != row["column"] else "",
                "Holds": f"{row['kind']}; {missing} missing",
                "Answers": row["answers"],
            }
            blocks.append(Facts(tuple((k, printable(v)) for k, v in facts.items() if v)))
        return [*blocks, *(Paragraph(printable(note)) for note in self.notes)]


def _counted(counts: dict[str, int]) -> str:
    return "; ".join(f"{answer} ({count:,})" for answer, count in counts.items())


def _answers(column: Column) -> tuple[str, str]:
    """What kind of column this complete one is, and its answers. Free text is only counted."""
    if not len(column.values):
        return "nothing", ""
    codes, values = column.coded()
    kind = _KINDS.get(column.kind, "text" if column.kind == "text" else f"{column.kind}s")
    if column.kind == "number" and len(values) > _MOST_NUMBERS:
        low, middle, high = (brief(x) for x in (values[0], np.median(column.values), values[-1]))
        return kind, f"{len(values):,} different, from {low} to {high}; median {middle}"
    texts = list(map(label, values.tolist()))
    counts = dict(zip(texts, np.bincount(codes).tolist(), strict=True))
    if column.kind == "text" and look_ticked(texts):
        ticks: dict[str, int] = {}
        for options, count in zip(split_cells(texts), counts.values(), strict=True):
            ticks |= {option: ticks.get(option, 0) + count for option in options}
        return _TICKS, _counted(
            dict(sorted(ticks.items(), key=lambda own: -own[1])[:_MOST_ANSWERS])
        )
    if len(texts) > _MOST_ANSWERS:
        return kind, f"{len(texts):,} different"
    if column.kind == "text":
        aside = among_texts(texts)
        order = usual_order([text for text in texts if text not in aside])
        counts = {text: counts[text] for text in order + aside} if order else counts
    return kind, _counted(counts)


def _row(series: pd.Series, name: str) -> dict[str, object]:
    try:
        column = read_column(series, name)
    except OrdfitError:  # Lists and complex numbers.
        return {"kind": "other values", "answers": "", "missing": int(series.isna().sum())}
    present = column.take(column.present)
    kind, answers = _answers(present)
    return {"kind": kind, "answers": answers, "missing": len(series) - len(present.values)}


def _advice(rows: pd.DataFrame, data: pd.DataFrame) -> Iterator[str]:
    """How to use the columns that a formula cannot take as they are."""
    if len(odd := rows[[quote(name) != name for name in rows["column"]]]):
        yield Message(
            "A name with spaces or signs is easier to use under a plain one: {rename=change}.",
            change={int(odd["number"].iloc[0]): "new_name"},
        )
    if "ticks" in data.attrs:
        return
    listed = [str(number) for number in rows["number"][rows["kind"] == _TICKS]]
    gappy = rows["number"][(rows["kind"] == "text") & (rows["missing"] > 0)]
    numbers = [number for number in gappy if data.iloc[:, number - 1].nunique() == 1]
    for _, run in groupby(enumerate(numbers), lambda own: own[1] - own[0]):
        if len(found := [number for _, number in run]) > 1:
            listed.append(f"{found[0]}:{found[-1]}")
    if listed:
        yield Message(
            "There seem to be tick-all-that-apply answers in {words}. To use such a question as a "
            "predictor, read it with {ticks=example}.",
            words=f"column{'s' * (len(listed) > 1 or ':' in listed[0])} "
            + listing(own.replace(":", " to ") for own in listed),
            example={"new_name": listed[0]},
        )


def describe(data: object, **unknown: object) -> Table:
    """List the columns with their wording, their answers and how many values are missing.

    Args:
        data: a frame, or the path of a file that `of.read` reads without options.
    """
    refuse_unknown(describe, unknown)
    if isinstance(data, str | os.PathLike):
        from ordfit.data.files.reading import read

        data = read(data)
    frame = to_pandas(data)
    wording = frame.attrs.get("labels", {})
    rows = pd.DataFrame(
        [
            {"number": number, "column": str(name), "wording": wording.get(name, "")}
            | _row(series, str(name))
            for number, (name, series) in enumerate(frame.items(), 1)
        ],
        columns=["number", "column", "wording", "kind", "answers", "missing"],
    )
    sizes = zip(frame.shape, ("row", "column"), strict=True)
    title = " and ".join(f"{count:,} {word}{'s' * (count != 1)}" for count, word in sizes)
    return Codebook(rows, title, tuple(_advice(rows, frame)))
