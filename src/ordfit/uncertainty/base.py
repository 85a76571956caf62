"""`Uncertainty`: from functions of the parameters to errors, intervals and tests.

Quantities travel as a *joint* array. Index 0 of its first axis holds their estimates. The rest of
that axis belongs to the uncertainty that made it, and holds either their derivatives along some
directions in the parameters, or their values at other vectors of parameters. Sums and differences
of joint arrays are right in both cases; other functions go through `Uncertainty.apply`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from ordfit.arrays import Floats
from ordfit.core.small_sample.freedom import Reference
from ordfit.core.small_sample.spread import Spreads
from ordfit.uncertainty.scales import Scale, one_sided

Figures = dict[str, Floats]
"""Columns of a table, by name."""


class ParameterFunction(NamedTuple):
    """Some quantities as a function of the parameters. The default is the parameters themselves."""

    values: Callable[[Floats], Floats] = np.array
    """From (vectors, parameters) to (vectors, quantities)."""
    derivatives: Callable[[Floats, Floats], Floats] = lambda _, directions: directions
    """At one vector, from (parameters, directions) to (quantities, directions)."""
    estimability: Callable[[Floats], Floats] | None = None
    """From each parameter's 0, ±∞ or NaN to each quantity's, where that is known exactly."""


class WaldTest(NamedTuple):
    """The test that several quantities are all zero."""

    statistic: float
    df: int
    df_error: float
    """The denominator's degrees of freedom of the F test, or infinity for a chi-square test."""
    p_value: float


def f_p_value(statistic: float, rank: int, df: float) -> float:
    """Of `statistic` / `rank` under F, whose `df` may be infinite."""
    if np.isinf(df):
        return float(special.chdtrc(rank, statistic))
    return float(special.fdtrc(rank, df, statistic / rank))


def wald_statistic(values: Floats, root: Floats) -> float:
    """vᵀ(RRᵀ)⁻¹v, or NaN if the covariance RRᵀ is singular or unknown."""
    errors = np.linalg.norm(root, axis=1)
    if not len(values) or not np.isfinite([values, errors]).all() or not errors.all():
        return np.nan
    solution, _, rank, _ = np.linalg.lstsq(root / errors[:, None], values / errors, rcond=1e-7)
    return float(solution @ solution) if rank == len(values) else np.nan


def where_estimable(estimate: Floats, error: Floats, drift: Floats) -> tuple[Floats, Floats]:
    """The estimates and errors, with NaN for what has a `drift` along the flat directions.

    Under separation a probability has a limit, which hardly drifts, but it has no error.
    """
    loose = drift > 1e-3 * error
    return np.where(loose & (drift > 1e-6), np.nan, estimate), np.where(loose, np.nan, error)


@dataclass(frozen=True, eq=False, kw_only=True)
class Uncertainty(ABC):
    """What is known about the parameters beyond their estimates."""

    linearised: ClassVar[bool] = False
    """Whether joint arrays hold derivatives along `directions`, and not values at `vectors`."""
    has_tests: ClassVar[bool] = True
    """Whether it gives p-values."""
    intervals: ClassVar[tuple[str, ...]] = ("wald",)
    """The kinds of interval that it gives, with the default first."""
    works: ClassVar[tuple[str, ...]] = ()
    """The works that `methods_sentence` cites."""
    error_name: ClassVar[str] = "standard error"
    headings: ClassVar[dict[str, str]] = {"std_error": "SE", "interval": "CI"}

    flat: Floats = field(default_factory=lambda: np.empty((0, 0)))
    """(parameters, directions) in which the data say nothing, from aliased columns or separation.
    A quantity cannot be estimated if it moves along one."""
    release: Floats | None = None
    """Where monotonic steps are tied: how the estimates would move without the order."""

    def released(self, parameters: Floats) -> Floats:
        """The estimates as they would be without any order, to one Newton step."""
        return parameters if self.release is None else parameters + self.release

    def vectors(self, parameters: Floats, anchored: slice | None = None) -> Floats:
        """(joint, parameters): where to evaluate a function, beginning with the estimates.

        `anchored` are thresholds whose mean is the function's origin, and so must not diverge.
        """
        return parameters[None]

    def directions(self, thresholds: Any = None) -> Floats:
        """(parameters, joint − 1): along which to differentiate a function, if `linearised`.

        `thresholds` is a sparse matrix that maps the thresholds to those that the function takes.
        """
        return np.empty((len(self.flat), 0))

    def group_effects(self, estimates: Sequence[Floats]) -> list[Floats]:
        """For each random term, b at each of `vectors`, or only once if it is taken as known."""
        return list(estimates)

    def predictive(self, parameters: Floats, effects: list[Floats]) -> tuple[Floats, list[Floats]]:
        """The (vectors, parameters) and effects that predictions average and simulations use."""
        return parameters[None], effects

    def with_groups_in(self, orders: Sequence[NDArray[np.intp]]) -> Self:
        """With whatever it holds for each random term's groups in another order."""
        return self

    def propagate(self, parameters: Floats, function: ParameterFunction) -> Floats:
        """The joint array of a function of the parameters."""
        return function.values(self.vectors(parameters))

    def apply(self, function: Callable[..., Any], *joints: Floats) -> Floats:
        """The joint array of an analytic function of others. It must take complex numbers."""
        with np.errstate(all="ignore"):
            return np.asarray(function(*joints))

    def pool(self, within: Sequence["Uncertainty"], joints: Sequence[Floats]) -> Floats:
        """The joint array of quantities that each imputation gives under its own uncertainty."""
        raise NotImplementedError

    def with_derivatives(self, parameters: Floats) -> "Uncertainty":
        """The same as a covariance, where it is a bootstrap's."""
        return self

    def estimates(self, joint: Floats) -> Floats:
        return np.asarray(joint[0])

    def draws(self, joint: Floats) -> Floats | None:
        """(draws, quantities), if there are draws."""
        return None

    @property
    def draw_count(self) -> int:
        return 0

    def thinned(self, count: int) -> Self:
        """With about `count` of its draws, where it has more."""
        return self

    @abstractmethod
    def root_of(self, joint: Floats) -> Floats:
        """(quantities, any): R, such that RRᵀ is the quantities' covariance."""

    @abstractmethod
    def _figures(self, joint: Floats, scale: Scale, tail: float, interval: str) -> Figures:
        """The columns of `summarise`."""

    def summarise(
        self, joint: Floats, scale: Scale, tail: float, interval: str | None = None
    ) -> Figures:
        """Each quantity's estimate, error, df and interval, and its test if `scale` has a null."""
        with np.errstate(all="ignore"):
            figures = self._figures(joint, scale, tail, interval or self.intervals[0])
        if (known := figures["std_error"] > 0).all():
            return figures
        return {
            name: values if name == "estimate" else np.where(known, values, np.nan)
            for name, values in figures.items()
        }

    def support(self, joint: Floats, scale: Scale, low: float, high: float) -> Figures:
        """For the claim that each quantity lies between the bounds: the larger one-sided test."""
        found = []
        for side, bound in ((1, low), (-1, high)):
            if scale.low < bound < scale.high:
                own = self.summarise(joint, scale._replace(null=bound), 0.25)
                found.append(one_sided(own["p_value"], side * (own["estimate"] - bound) > 0))
        return {"p_value": np.max(found, axis=0)}

    def diagnostics(self, joint: Floats) -> Figures:
        """Further columns for the table of parameters."""
        return {}

    def f_reference(self, root: Floats) -> tuple[float, float]:
        """(c, d), such that c·W/q has F(q, d) for the Wald statistic W of these q rows."""
        return 1.0, np.inf

    def wald_test(self, values: Floats, root: Floats) -> WaldTest:
        """Test that all `values` are zero. `root` is their `root_of`."""
        statistic, df = wald_statistic(values, root), len(values)
        if np.isnan(statistic):
            return WaldTest(np.nan, df, np.nan, np.nan)
        factor, df_error = self.f_reference(root)
        return WaldTest(statistic, df, df_error, f_p_value(factor * statistic, df, df_error))

    def ratio_reference(self, root: Floats) -> Reference:
        """For the likelihood ratio that tests the quantities with this `root_of`."""
        return Reference()

    def variance_shapes(self) -> Spreads | None:
        """The shape of the random terms' likelihood, where that is known."""
        return None

    @abstractmethod
    def interval_note(self, level: float) -> str:
        """How a table's errors and intervals were made."""

    def test_notes(self) -> list[str]:
        """How Wald tests were made, where that is not the usual way."""
        return []

    def summary_facts(self) -> list[tuple[str, str]]:
        return []

    def summary_notes(self, joint: Floats, names: Sequence[str]) -> list[str]:
        """How to read a summary of the parameters with this joint array and these names."""
        return []

    def description(self) -> list[str]:
        """Phrases for the line under a table of several models."""
        return []

    def methods_sentence(self, errors: str) -> str:
        """For a paper's methods. `errors` says whether the model or the design gives them."""
        return f"Standard errors are {errors}, and the coefficients' 95% intervals are Wald's."


@dataclass(frozen=True, eq=False, kw_only=True)
class Unknown(Uncertainty):
    """No uncertainty is known: the parameters were given, or are at no verified maximum."""

    has_tests = False

    def root_of(self, joint: Floats) -> Floats:
        return np.full((joint.shape[1], 1), np.nan)

    def _figures(self, joint: Floats, scale: Scale, tail: float, interval: str) -> Figures:
        blank = [
            "std_error",
            "conf_low",
            "conf_high",
            *["p_value"] * (scale.null is not None),
            "df",
        ]
        figures = dict.fromkeys(blank, np.full(joint.shape[1], np.nan))
        return {"estimate": joint[0].clip(scale.low, scale.high), **figures}

    def interval_note(self, level: float) -> str:
        return "The model carries no uncertainty, so there are no intervals."
