"""The figures that judge one set of predictions, as one vector that a bootstrap can average."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ordfit.arrays import Floats, Ints
from ordfit.core.prediction import scores
from ordfit.prediction.readout import Readout, make_readout
from ordfit.record.form import Form

MEASURES = ("concordance", "somers_d", "log_score", "ranked_probability_score")
_BANDS = 20
_BINS = 10
_ROWS_PER_BIN = 30
_DIGITS = 10
"""Predictions that agree to so many decimals differ only by rounding, and are tied."""


class Scored(NamedTuple):
    """Answers with their predictions."""

    answers: Ints
    """Numbered in order, with all the detail that they have."""
    categories: Ints
    """Their places in `p`."""
    p: Floats
    """(categories, rows)"""
    weights: Floats

    @property
    def above(self) -> Floats:
        """(cuts, rows): P(Y > k)."""
        return np.asarray((1 - np.tri(len(self.p) - 1, len(self.p))) @ self.p).round(_DIGITS)

    def edges(self) -> list[Floats]:
        """For each cut, bins of the predictions that suit these rows."""
        size = max(len(self.weights), self.weights.sum())
        bins = int(np.clip(size // _ROWS_PER_BIN, 4, _BINS))
        return [scores.bin_edges(own, self.weights, bins) for own in self.above]

    def figures(self, edges: list[Floats]) -> Floats:
        """`MEASURES`, then for each bin its mean prediction, then the observed share less that."""
        mean = (np.arange(len(self.p)) @ self.p).round(_DIGITS)
        c = scores.concordance(self.answers, mean, self.weights)
        data = self.categories, self.p, self.weights
        predicted, observed = np.hstack(
            [
                scores.binned(self.categories > k, own, self.weights, edges[k])
                for k, own in enumerate(self.above)
            ]
        )
        proper = scores.mean_log_score(*data), scores.mean_ranked_score(*data)
        return np.concatenate([[c, 2 * c - 1, *proper], predicted, observed - predicted])


def scored_readout(form: Form) -> Readout:
    """Each category's probability. A continuous response never repeats, so it is cut into bands."""
    if not form.model.continuous:
        return make_readout(form, "prob")
    kept = np.arange(1, _BANDS) * form.model.categories // _BANDS - 1
    return Readout(form, "prob", tuple(range(_BANDS)), np.eye(_BANDS), kept)


def tops(readout: Readout) -> Ints | NDArray[np.intp]:
    """The place among the response's levels of the last answer below each cut."""
    kept = readout.kept
    return np.arange(readout.size - 1) if kept is None else readout.form.seen[kept]


def calibration_frame(readout: Readout, edges: list[Floats], **figures: Floats) -> pd.DataFrame:
    """A row for each cut and bin, with the observed shares that each vector of `figures` gives."""
    labels, columns = readout.form.blueprint.response.labels, {}
    cuts = np.repeat([labels[k] for k in tops(readout)], [len(own) + 1 for own in edges])
    predicted = next(iter(figures.values()))[len(MEASURES) : -len(cuts)]
    for name, vector in figures.items():
        columns[name] = (predicted + vector[-len(cuts) :]).clip(0, 1)
    return pd.DataFrame({"above": cuts, "predicted": predicted, **columns})
