"""The search for the size at which a simulated study reaches a wanted power."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import special

from ordfit.errors import refusal

_STEPS = 20
_GROWTH = 4.0
"""The most by which one step multiplies or divides the size."""


def _shift(power: float, alpha: float) -> float:
    """The mean of a normal statistic whose test has this power."""
    return float(max(special.ndtri(np.clip(power, 1e-3, 0.9999)) - special.ndtri(alpha / 2), 1e-3))


def find_size(
    run: Callable[[int, int], pd.DataFrame],
    size: int,
    most: int,
    target: float,
    alpha: float,
    nsim: int,
) -> pd.DataFrame:
    """The table of the size whose weakest test has `target` power, within its Monte Carlo error.

    `run` takes a size and a number of studies. The search begins with few, from `size`. It takes
    the statistic to grow as the size's root, until its steps show another rate.
    """
    count, low, high = min(nsim, max(nsim // 5, 40)), 1, most + 1
    wanted, rate, last, before = _shift(target, alpha), 0.5, size, 1.0
    enough: pd.DataFrame | None = None
    for _ in range(_STEPS):
        frame = run(size, count)
        weakest = frame.iloc[int(frame["power"].argmin())]
        power, near = weakest["power"], weakest["conf_low"] <= target <= weakest["conf_high"]
        if count == nsim:
            if abs(power - target) <= np.sqrt(target * (1 - target) / nsim):
                return frame
            low, high, enough = (size, high, enough) if power < target else (low, size, frame)
        hopeful = _shift(max(weakest["conf_high"], alpha), alpha)
        if high - low == 1 or size * (wanted / hopeful) ** 2 > most:
            break
        shift, stride = _shift(power, alpha), np.log(size / last)
        if abs(stride) > 0.3:
            rate = np.clip(np.log(shift / before) / stride, 0.25, 1.0)
        guess = np.ceil(size * np.clip((wanted / shift) ** (1 / rate), 1 / _GROWTH, _GROWTH))
        before, last, size = shift, size, int(np.clip(guess, low + 1, high - 1))
        if near or abs(size - last) <= 1 or stride * (size - last) < 0:
            count = nsim
    if enough is not None:
        return enough
    raise refusal(
        "No size up to {count:,} was found to give {name} a power of {statistic:g}; the last that "
        "was tried gave {other:.2f}. The effect may be too small, or another grouping factor may "
        "limit the power. Choose {terms=}, or try some {sizes=} without a {target=}.",
        count=most,
        name=weakest["term"],
        statistic=target,
        other=power,
    )
