"""The families: what F(c) is the probability of, and all else in which they differ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ordfit.arrays import Bools, Floats, Ints
from ordfit.core.likelihood.family_kernels import ADJACENT, CUMULATIVE, SEQUENTIAL
from ordfit.core.likelihood.links import LOGIT, Link


@dataclass(frozen=True)
class Family(ABC):
    """One way to turn a row's cuts into the probabilities of its categories."""

    name: ClassVar[str]
    code: ClassVar[int]
    """Its branch of `fill_family`."""
    latent: ClassVar[bool] = False
    """Whether an answer is the interval in which one latent variable falls. The cuts must then be
    in order, and a row's probability depends only on the two around its answer."""
    counts_steps: ClassVar[bool] = False
    """Whether a shift of the cuts acts once for each step between two categories, so that
    categories which nobody chose still count."""
    coupled: ClassVar[bool] = True
    """Whether a row's log-probability has mixed second derivatives in two of its cuts."""

    title: ClassVar[str]
    """As in `Sequential mixed model`."""
    describes: ClassVar[str]
    """What F(c) is, in words. Fields such as `{before}` take words for the scale's direction."""
    event: ClassVar[str]
    """The same, as the inside of P(…), with `{y}` for the answer and `{k}` for the cut."""
    split: ClassVar[str]
    """What the binary model at one cut compares."""
    odds: ClassVar[str]
    """What a logit model's coefficient multiplies at every cut."""
    odds_at_cut: ClassVar[str]
    """The same at the cut between the categories `{low}` and `{high}`."""
    source: ClassVar[str] = ""
    """The work to cite for it, if it has one of its own."""

    @abstractmethod
    def cut_shares(self, counts: Floats) -> Floats:
        """F(c) at each cut, for categories whose probabilities are in proportion to `counts`."""

    @abstractmethod
    def gains(self, change: Floats, y: Ints, finite: Bools, gaps: Floats) -> Floats:
        """(any, rows): linear functions of a `change` (slots, rows) in the `finite` cuts.

        If none is negative, the answers `y` stay at least as likely however far the cuts move.
        """

    @abstractmethod
    def compared(self, low: int, high: int, last: int) -> tuple[int, int]:
        """The first and last category in the binary model at the cut between `low` and `high`."""

    def is_concave(self, link: Link) -> bool:
        """Whether a row's log-probability is concave in its cuts."""
        return link.log_concave


class Cumulative(Family):
    name, code, latent = "cumulative", CUMULATIVE, True
    title = "Cumulative link"
    describes = "the chance of an answer at or {before} each category"
    event = "{y} ≤ {k}"
    split = "all answers on one side of a cut with all those on the other"
    odds = "the odds of {more} rather than {less} {noun}"
    odds_at_cut = "the odds of {name} {after} {low}{towards}"
    source = "McCullagh, 1980"

    def cut_shares(self, counts: Floats) -> Floats:
        return np.asarray(counts.cumsum()[:-1] / counts.sum())

    def gains(self, change: Floats, y: Ints, finite: Bools, gaps: Floats) -> Floats:
        return np.where(finite, [-change[0], change[1]], 0.0)

    def compared(self, low: int, high: int, last: int) -> tuple[int, int]:
        return 0, last


class Sequential(Family):
    name, code, coupled = "sequential", SEQUENTIAL, False
    title = "Sequential"
    describes = "the chance of stopping at each category once it is reached"
    event = "{y} = {k} | {y} ≥ {k}"
    split = "going past a category with stopping there, among those who reached it"
    odds = "the odds of going {beyond} any level of {name} once it is reached"
    odds_at_cut = "the odds of {name} going on {beyond} {low}{towards} once it is reached"

    def cut_shares(self, counts: Floats) -> Floats:
        return np.asarray(counts / counts[::-1].cumsum()[::-1])[:-1]

    def gains(self, change: Floats, y: Ints, finite: Bools, gaps: Floats) -> Floats:
        cut = np.arange(len(change))[:, None]
        return np.where(finite & (cut <= y), np.where(cut == y, change, -change), 0.0)

    def compared(self, low: int, high: int, last: int) -> tuple[int, int]:
        return low, last


class Adjacent(Family):
    name, code, counts_steps = "adjacent", ADJACENT, True
    title = "Adjacent-category"
    describes = "the chance of the {backward} of each two neighbouring categories"
    event = "{y} = {k} | {y} ∈ {{{k}, {k} + 1}}"
    split = "the two categories beside a cut"
    odds = "the odds of the {more} of two neighbouring levels of {name}"
    odds_at_cut = "the odds of {name} at {high} rather than {low}"

    def cut_shares(self, counts: Floats) -> Floats:
        return counts[:-1] / (counts[:-1] + counts[1:])

    def gains(self, change: Floats, y: Ints, finite: Bools, gaps: Floats) -> Floats:
        """The change in the log-odds of the answer against each other category."""
        steps = change * finite * gaps[:, None]
        scores = np.vstack([np.zeros(len(y)), -np.cumsum(steps, axis=0)])
        return np.asarray(np.take_along_axis(scores, y[None], axis=0) - scores)

    def compared(self, low: int, high: int, last: int) -> tuple[int, int]:
        return low, high

    def is_concave(self, link: Link) -> bool:
        return link.code == LOGIT


FAMILIES: dict[str, Family] = {
    family.name: family for family in (Cumulative(), Sequential(), Adjacent())
}
