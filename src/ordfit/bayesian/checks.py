"""Whether the chains can be trusted, and what to try if not."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ordfit.arrays import Bools, Floats
from ordfit.core.sampling.nuts import Chains, Settings
from ordfit.errors import message_listing
from ordfit.messages import Message
from ordfit.record.reported import Label

R_HAT = 1.01
EFFECTIVE_DRAWS = 400


@dataclass(frozen=True, eq=False)
class Run:
    """How the draws were made, and how well they mixed."""

    chains: int
    draws: int
    """In each chain, after the warm-up."""
    warmup: int
    seed: int
    target_accept: float
    diverging: Bools
    """(chains, draws), as are the next two."""
    saturated: Bools
    energy: Floats
    r_hat: Floats
    """For each row of `tidy()`, as are the next two."""
    ess_bulk: Floats
    ess_tail: Floats

    @property
    def divergences(self) -> int:
        return int(self.diverging.sum())

    @property
    def size(self) -> str:
        """As in `4 chains of 1,000`."""
        return f"{self.chains} chain{'s' * (self.chains > 1)} of {self.draws:,}"

    @property
    def checks(self) -> str:
        """The worst of each diagnostic, in words."""
        return (
            f"R-hat at most {self.r_hat.max():.3f}, at least {self.ess_bulk.min():,.0f} effective "
            f"draws, {self.divergences:,} divergent"
        )

    @property
    def mixed(self) -> Bools:
        return self.r_hat <= R_HAT

    @property
    def precise(self) -> Bools:
        enough: Bools = np.minimum(self.ess_bulk, self.ess_tail) >= EFFECTIVE_DRAWS
        return enough


def assess(settings: Settings, chains: Chains, values: Floats) -> Run:
    """Rank-normalised split R-hat and effective sizes of `values`, which are (draws, labels)."""
    from arviz_stats.base import array_stats

    by_chain = np.ascontiguousarray(values.T).reshape(-1, settings.chains, settings.draws)
    # ArviZ gives no R-hat for a lone chain, so its halves stand in for two.
    halves = by_chain[:, 0, : settings.draws // 2 * 2].reshape(len(by_chain), 2, -1)
    with np.errstate(all="ignore"):  # A chain that never moves has no variance.
        r_hat = array_stats.rhat(by_chain if settings.chains > 1 else halves)
        bulk = array_stats.ess(by_chain, method="bulk")
        tail = array_stats.ess(by_chain, method="tail", prob=(0.05, 0.95))
    sizes = (settings.chains, settings.draws, settings.warmup, settings.seed)
    return Run(*sizes, *chains[1:], r_hat, bulk, tail)


def run_cautions(run: Run, labels: list[Label]) -> Iterator[Message]:
    def names(sound: Bools) -> Message:
        return message_listing([labels[j].mention for j in np.flatnonzero(~sound)], most=4)

    total, longer = run.chains * run.draws, Message("{draws=count}", count=max(1000, 4 * run.draws))
    if run.divergences:
        steps = Message("{target_accept=0.99}, " if run.target_accept < 0.99 else "")
        yield Message(
            "{count:,} of {total:,} transitions diverged: the sampler could not follow part of "
            "the posterior, so the estimates may be biased. Try {steps}tighter priors on the SDs "
            "and scale terms, or fewer such terms.",
            code="divergences",
            count=run.divergences,
            total=total,
            steps=steps,
        )
    if not run.mixed.all():
        yield Message(
            "The chains disagree about {terms}: R-hat is up to {statistic:.3f}, and should be at "
            "most {other}. Do not rely on this run. Try {longer} and {warmup=count}, or else "
            "tighter priors or a simpler model.",
            code="r_hat",
            terms=names(run.mixed),
            statistic=run.r_hat.max(),
            other=R_HAT,
            longer=longer,
            count=max(1000, 2 * run.warmup),
        )
    if not run.precise.all():
        yield Message(
            "There are too few effective draws of {terms}: as few as {statistic:.0f}, where "
            "steady means and intervals take {count}. Try {longer}.",
            code="effective_draws",
            terms=names(run.precise),
            statistic=np.minimum(run.ess_bulk, run.ess_tail).min(),
            count=EFFECTIVE_DRAWS,
            longer=longer,
        )
    if run.saturated.mean() > 0.01:
        yield Message(
            "{statistic:.0%} of the trajectories were cut off at their greatest length, so the "
            "chains move slowly. Tighter priors usually mend that.",
            code="tree_depth",
            statistic=run.saturated.mean(),
        )
