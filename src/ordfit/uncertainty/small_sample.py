"""Errors with t and F tests that hold their level with few groups or clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.estimation.covariance import Covariance
from ordfit.core.small_sample.freedom import (
    BellMcCaffrey,
    DesignFreedom,
    Freedom,
    Reference,
    Satterthwaite,
)
from ordfit.core.small_sample.spread import Spreads
from ordfit.uncertainty.base import Figures, Uncertainty, Unknown
from ordfit.uncertainty.delta import LargeSample
from ordfit.uncertainty.scales import Scale


@dataclass(frozen=True, eq=False, kw_only=True)
class SmallSample(LargeSample):
    """The covariance is itself an estimate, whose scatter gives each quantity its own df."""

    _errors: ClassVar[str]
    _whose_df: ClassVar[str]

    freedom: Freedom
    spreads: Spreads | None = None

    def variance_shapes(self) -> Spreads | None:
        return self.spreads

    def degrees_of_freedom(self, along_root: Floats, variance: Floats) -> Floats:
        return self.freedom.df(np.nan_to_num(along_root))

    def _reference(self, root: Floats) -> Reference:
        return self.freedom.reference(np.nan_to_num(root.T[: self.root.shape[1]]))

    def f_reference(self, root: Floats) -> tuple[float, float]:
        reference = self._reference(root)
        return reference.shrink, reference.df

    def ratio_reference(self, root: Floats) -> Reference:
        return self._reference(root)

    def _figures(self, joint: Floats, scale: Scale, tail: float, interval: str) -> Figures:
        figures = super()._figures(joint, scale, tail, interval)
        figures["std_error"] = np.where(np.isnan(figures["df"]), np.nan, figures["std_error"])
        return figures

    @property
    def _method(self) -> str:
        return f"{self._errors}, with t on {self._whose_df} degrees of freedom"

    def summary_facts(self) -> list[tuple[str, str]]:
        return [("Small samples", f"{self._errors}, t on {self._whose_df} df")]

    def summary_notes(self, joint: Floats, names: Sequence[str]) -> list[str]:
        said = "An SD's interval follows its likelihood, and starts at 0 where the data allow 0."
        return [said] * (self.spreads is not None)

    def description(self) -> list[str]:
        return [f"t on {self._whose_df} degrees of freedom"]


@dataclass(frozen=True, eq=False, kw_only=True)
class FewGroups(SmallSample):
    """A mixed model's own errors, at the variances that restricted likelihood gives."""

    works = ("Satterthwaite, 1946",)
    _errors = "errors at REML variances"
    _whose_df = "Satterthwaite's"

    freedom: Satterthwaite

    def test_notes(self) -> list[str]:
        return ["The p-values are from F tests, with Satterthwaite's df_error."]

    def methods_sentence(self, errors: str) -> str:
        return (
            f"Standard errors are {errors}, adjusted to restricted (REML) estimates of the "
            "variances. Tests and 95% intervals use t and F with approximate degrees of freedom "
            "(Satterthwaite, 1946)."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class FewClusters(SmallSample):
    """Cluster-robust errors, corrected for each cluster's leverage."""

    works = ("Bell & McCaffrey, 2002", "Pustejovsky & Tipton, 2018")
    _errors = "CR2 errors"
    _whose_df = "Bell and McCaffrey's"

    freedom: BellMcCaffrey

    def test_notes(self) -> list[str]:
        return [
            "The covariance is robust (CR2). The p-values are from the approximate Hotelling test, "
            "an F test on df_error."
        ]

    def methods_sentence(self, errors: str) -> str:
        return (
            f"Standard errors are {errors}, with the CR2 correction. Tests and 95% intervals use t "
            "with approximate degrees of freedom (Bell & McCaffrey, 2002), and tests of several "
            "coefficients the approximate Hotelling test (Pustejovsky & Tipton, 2018)."
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class DesignBased(SmallSample):
    """A survey's errors, with t and the adjusted F on the degrees of freedom of its design."""

    _errors = "design-based errors"
    _whose_df = "the design's"

    freedom: DesignFreedom

    def summary_facts(self) -> list[tuple[str, str]]:
        return [("Small samples", f"t on the design's {self.freedom.count:,.0f} df, adjusted F")]

    def test_notes(self) -> list[str]:
        return [
            f"The covariance is design-based, with {self.freedom.count:,.0f} df. The p-values are "
            "from the adjusted F test."
        ]

    def methods_sentence(self, errors: str) -> str:
        return (
            f"Standard errors are {errors}. Tests and 95% intervals use t on the design's "
            f"{self.freedom.count:,.0f} degrees of freedom, and tests of several coefficients the "
            "adjusted Wald F."
        )


_KINDS: dict[type, type[SmallSample]] = {
    Satterthwaite: FewGroups,
    BellMcCaffrey: FewClusters,
    DesignFreedom: DesignBased,
}


def from_covariance(covariance: Covariance | None, robust: bool = False) -> Uncertainty:
    """The uncertainty of a fit by maximum likelihood, which may have found no covariance."""
    if covariance is None:
        return Unknown()
    held: dict[str, Any] = vars(covariance) | {"robust": robust}
    if covariance.freedom is None:
        del held["freedom"], held["spreads"]
        return LargeSample(**held)
    return _KINDS[type(covariance.freedom)](**held)
