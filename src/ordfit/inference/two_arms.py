"""Whitehead's (1993) power and size for two arms whose odds are proportional."""

from collections.abc import Iterable
from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from ordfit.arrays import Floats
from ordfit.data.arguments import check_count, check_share, listed, numbers
from ordfit.errors import listing, refusal
from ordfit.render.tables import Table


def _control_shares(control: object) -> Floats:
    shares = numbers("control", listed(control))
    counts = (shares == shares.round()).all()
    if np.count_nonzero(shares) < 2 or shares.min() < 0:
        raise refusal("{control=} needs two or more categories with a share, and none below 0.")
    total = shares.sum()
    if not counts and min(abs(total - 1), abs(total / 100 - 1)) > 0.005 * len(shares):
        raise refusal(
            "{control=} adds up to {statistic:g}. Give every category's share, percentage or "
            "count, from lowest to highest.",
            statistic=total,
        )
    return np.asarray(shares / total)


def treated_shares(control: Floats, odds_ratio: float) -> Floats:
    """With the odds of a higher answer multiplied by `odds_ratio` at every cut."""
    below = np.minimum(control.cumsum(), 1.0)
    return np.asarray(np.diff(below / (below + odds_ratio * (1 - below)), prepend=0.0))


def two_arms(
    control: object,
    odds_ratio: object,
    sizes: object,
    target: float | None,
    allocation: float,
    alpha: float,
) -> Table:
    """See `of.power`."""
    if control is None or odds_ratio is None or (sizes is None) == (target is None):
        raise refusal(
            "Power needs a model; or, for two arms, {control=}, {odds_ratio=} and one of {sizes=} "
            "and {target=}."
        )
    shares, ratios = _control_shares(control), numbers("odds_ratio", listed(odds_ratio))
    check_share("allocation", allocation, 0.5)
    if not len(ratios) or ratios.min() <= 0 or (target is not None and (ratios == 1).any()):
        raise refusal("{odds_ratio=} must be positive, and for a {target=} other than 1.")
    given = list(sizes) if isinstance(sizes, Iterable) else [sizes]
    for size in given or [0] if target is None else ():
        check_count("Each size", size, least=2)
    critical, records = -special.ndtri(alpha / 2), []
    for ratio, rows in product(ratios, given):
        both = (1 - allocation) * shares + allocation * treated_shares(shares, ratio)
        gain = np.log(ratio) ** 2 * (1 - (both**3).sum()) / 3
        arms = np.array([1 - allocation, allocation])
        if target is None:
            arms *= rows
        else:  # Whitehead's size takes n / (n + 1) for 1. Two more rows make up for that.
            arms = np.ceil(
                arms * ((critical + special.ndtri(target)) ** 2 / gain / arms.prod() + 2)
            )
        total = round(arms.sum())
        power = special.ndtr(np.sqrt(gain * arms.prod() * total) / (total + 1) - critical)
        treated = round(arms[1])
        records.append((ratio, total, total - treated, treated, power))
    frame = pd.DataFrame(records, columns=["odds_ratio", "rows", "control", "treated", "power"])
    notes = [
        f"By Whitehead's formula for the two-sided test at {alpha:g} under proportional odds, a "
        "large-sample approximation. An odds ratio above 1 means higher answers if treated.",
        *(
            f"At an odds ratio of {ratio:g}, the treated arm's shares are "
            f"{listing((f'{share:.3f}' for share in treated_shares(shares, ratio)), 20)}."
            for ratio in ratios
        ),
    ]
    return Table(frame, "Power of two arms", tuple(notes), headings={"odds_ratio": "odds ratio"})
