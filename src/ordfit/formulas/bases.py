"""Summaries, polynomials and splines, learnt with frequency weights as repeated rows."""

from dataclasses import dataclass

import numpy as np

from ordfit.arrays import Floats


def mean(x: Floats, weights: Floats | None) -> float:
    """The mean of the repeated rows."""
    return float(np.average(x, weights=weights))


def spread(x: Floats, centre: float, weights: Floats | None) -> float:
    """The root mean square about `centre` on n - 1 degrees of freedom: about the mean, the SD."""
    count = len(x) if weights is None else weights.sum()
    return float(np.sqrt(mean((x - centre) ** 2, weights) * count / max(count - 1, 1)))


def quantiles(x: Floats, shares: Floats, weights: Floats | None) -> Floats:
    """R's default (type 7) quantiles of the repeated rows."""
    if weights is None:
        return np.quantile(x, shares)
    order = np.argsort(x)
    ends = np.cumsum(weights[order])
    whole, part = np.divmod((ends[-1] - 1) * shares, 1)
    places = np.searchsorted(ends, np.stack([whole, whole + 1]), side="right")
    below, above = x[order[np.minimum(places, len(x) - 1)]]
    return np.asarray(below + part * (above - below))


@dataclass(frozen=True)
class Polynomial:
    """Orthonormal polynomials, by p[j+1] = ((x - shifts[j]) p[j] - norms[j] p[j-1]) / norms[j+1].

    p[0] is 1 / norms[0]. Without `norms`, the columns are the plain powers of x.
    """

    width: int
    shifts: tuple[float, ...] = ()
    norms: tuple[float, ...] = ()

    @classmethod
    def learn(cls, x: Floats, degree: int, weights: Floats | None) -> "Polynomial":
        """The polynomials that are orthonormal over `x`, as R's `poly` gives them."""
        counts = np.ones(len(x)) if weights is None else weights
        centre = mean(x, weights)
        centred, shifts, norms = x - centre, [], [float(np.sqrt(counts.sum()))]
        before, current = np.zeros(len(x)), np.full(len(x), 1 / norms[0])
        for _ in range(degree):
            shift = float((counts * centred) @ current**2)
            following = (centred - shift) * current - norms[-1] * before
            shifts.append(centre + shift)
            norms.append(float(np.sqrt(counts @ following**2)))
            before, current = current, following / norms[-1]
        return cls(degree, tuple(shifts), tuple(norms))

    def __call__(self, x: Floats) -> Floats:
        if not self.norms:
            return x ** np.arange(1.0, self.width + 1)[:, None]
        columns = np.empty((self.width, len(x)))
        before, current = np.zeros(len(x)), np.full(len(x), 1 / self.norms[0])
        for j, shift in enumerate(self.shifts):
            columns[j] = ((x - shift) * current - self.norms[j] * before) / self.norms[j + 1]
            before, current = current, columns[j]
        return columns


@dataclass(frozen=True)
class Spline:
    """R's `bs`, or with `natural` its `ns`, which is linear beyond the boundary knots."""

    knots: tuple[float, ...]
    """The inner knots, with a boundary knot at each end."""
    degree: int
    intercept: bool
    natural: bool

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.knots) - 2 + (1 if self.natural else self.degree) + self.intercept

    def __call__(self, x: Floats) -> Floats:
        from scipy.interpolate import BSpline

        knots = np.pad(self.knots, self.degree, mode="edge")
        columns = np.eye(len(knots) - self.degree - 1)[:, 0 if self.intercept else 1 :]
        spline = BSpline(knots, columns, self.degree)
        if not self.natural:
            return spline(x).T
        # Keep the combinations that have no curvature at either boundary.
        ends = knots[[0, -1]]
        straight = np.linalg.qr(spline(ends, 2).T + 0.0, mode="complete").Q[:, 2:]
        spline = BSpline(knots, columns @ straight, self.degree)
        inside = np.clip(x, *ends)
        values = spline(inside).T
        return values if (inside == x).all() else values + spline(inside, 1).T * (x - inside)


def spaced_knots(x: Floats, count: int, ends: Floats, weights: Floats | None) -> Floats:
    """`count` inner knots at even quantiles of the `x` between `ends`.

    As in R, one that ties with an end moves an eighth of the way to the next knot.
    """
    inside = (x >= ends[0]) & (x <= ends[1])
    if not inside.any():
        return np.linspace(ends[0], ends[1], count + 2)[1:-1]
    shares = np.linspace(0, 1, count + 2)[1:-1]
    knots = quantiles(x[inside], shares, None if weights is None else weights[inside])
    low, high = ends
    knots[knots == low] += (knots[knots > low].min(initial=high) - low) / 8
    knots[knots == high] -= (high - knots[knots < high].max(initial=low)) / 8
    return knots
