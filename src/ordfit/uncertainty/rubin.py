"""Rubin's rules for multiple imputation.

The root's columns are those of each imputation in turn, over √m, and then one for each imputation's
distance from the mean. So a quantity's variance splits into its parts within and between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.small_sample.spread import Spreads
from ordfit.uncertainty.base import Figures, Uncertainty, WaldTest, f_p_value, wald_statistic
from ordfit.uncertainty.delta import LargeSample


def between(estimates: Floats) -> Floats:
    """Deviations along the first axis, whose squares add up to (1 + 1/m) B."""
    count = len(estimates)
    scaled: Floats = (estimates - estimates.mean(axis=0)) * np.sqrt((1 + 1 / count) / (count - 1))
    return scaled


def pooled_df(df: Any, missing: Any, complete: Any) -> Any:
    """Barnard and Rubin's df, from Rubin's, the `missing` share of the variance, and each
    imputation's own along the first axis of `complete`."""
    with np.errstate(all="ignore"):
        rough = np.mean(1 / np.asarray(complete, dtype=float), axis=0)
        observed = rough * (1 + 3 * rough) / (1 + rough) / np.maximum(1 - missing, 1e-12)
        return 1 / (1 / df + observed)


def rubin_df(imputations: int, missing: Any) -> Any:
    return np.where(missing**2 <= 1e-9, np.inf, (imputations - 1) / np.maximum(missing**2, 1e-9))


def joint_df(imputations: int, rank: int, increase: float) -> float:
    """For `rank` quantities whose variance rises by the share `increase` (Li and others, 1991)."""
    count = rank * (imputations - 1)
    if rank == 1 or increase < 1e-9:
        return float(rubin_df(imputations, increase / (1 + increase)))
    if count <= 4:
        return count * (1 + 1 / rank) * (1 + 1 / increase) ** 2 / 2
    return 4 + (count - 4) * (1 + (1 - 2 / count) / increase) ** 2


def pooled_wald_test(
    values: Floats, within: Floats, apart: Floats, references: Sequence[tuple[float, float]]
) -> WaldTest:
    """The test D1, which takes every quantity to have lost the same share of its information.

    `within` and `apart` are roots of the two parts of their covariance, and `references` are the
    imputations' `f_reference`.
    """
    statistic, rank = wald_statistic(values, within), len(values)
    if np.isnan(statistic):
        return WaldTest(np.nan, rank, np.nan, np.nan)
    increase = sum(wald_statistic(column, within) for column in apart.T) / rank
    factors, complete = np.transpose(references)
    large = joint_df(apart.shape[1], rank, increase)
    df = float(pooled_df(large, increase / (1 + increase), complete))
    statistic /= 1 + increase
    return WaldTest(statistic, rank, df, f_p_value(factors.mean() * statistic, rank, df))


@dataclass(frozen=True, eq=False, kw_only=True)
class Rubin(LargeSample):
    """Rubin's rules, with t and F on Barnard and Rubin's degrees of freedom."""

    imputations: int
    """The last so many columns of `root` make up the variance between imputations."""
    within: tuple[LargeSample, ...] = ()
    """Each imputation's own uncertainty, unless all have infinite degrees of freedom."""

    @classmethod
    def of(cls, estimates: Floats, within: Sequence[LargeSample]) -> "Rubin":
        """From (imputations, parameters), with the uncertainty of each."""
        count, bands = len(within), [known.band for known in within if known.band is not None]
        return cls(
            root=np.hstack([*(k.root / np.sqrt(count) for k in within), between(estimates).T]),
            flat=np.hstack([known.flat for known in within]),
            band=np.mean(bands, axis=0) if bands else None,
            robust=within[0].robust,
            imputations=count,
            within=() if all(type(known) is LargeSample for known in within) else tuple(within),
        )

    def pool(self, within: Sequence[Uncertainty], joints: Sequence[Floats]) -> Floats:
        parts, free = [], []
        for known, joint in zip(within, joints, strict=True):
            assert isinstance(known, LargeSample)
            parts.append(known._parts(joint))
            release = known._release_along_root
            free.append(
                joint[0] + (0 if release is None else np.tensordot(release, parts[-1][0], 1))
            )
        roots, flats, unknown, further = map(np.concatenate, zip(*parts, strict=True))
        mean, share = np.mean([joint[:1] for joint in joints], axis=0), len(joints) ** -0.5
        unknown = np.abs(unknown).sum(axis=0, keepdims=True)[: int(self._incomplete)]
        pieces = [mean, roots * share, between(np.array(free)), flats, unknown]
        return np.concatenate([*pieces, further * share])

    def _each(self, along_root: Floats) -> list[tuple[LargeSample, Floats]]:
        """Each of `within`, with the derivatives along its own root."""
        ends = np.cumsum([known.root.shape[1] for known in self.within], dtype=int)
        own = np.split(along_root * np.sqrt(self.imputations), ends)
        return list(zip(self.within, own, strict=False))

    def _missing_share(self, along_root: Floats, variance: Floats) -> Floats:
        apart = (along_root[-self.imputations :] ** 2).sum(axis=0)
        return np.asarray(apart / variance.clip(1e-300))

    def degrees_of_freedom(self, along_root: Floats, variance: Floats) -> Floats:
        missing = self._missing_share(along_root, variance)
        complete = [k.degrees_of_freedom(a, (a**2).sum(axis=0)) for k, a in self._each(along_root)]
        large = rubin_df(self.imputations, missing)
        return np.asarray(pooled_df(large, missing, complete) if complete else large)

    def wald_test(self, values: Floats, root: Floats) -> WaldTest:
        apart = np.s_[self.root.shape[1] - self.imputations : self.root.shape[1]]
        usable = len(values) and np.isfinite(root).all()
        references = [k.f_reference(a.T) for k, a in self._each(root.T) if usable]
        within = np.delete(root, apart, axis=1)
        return pooled_wald_test(values, within, root[:, apart], references or [(1.0, np.inf)])

    def variance_shapes(self) -> Spreads | None:
        shapes = [shape for known in self.within if (shape := known.variance_shapes())]
        if len(shapes) < self.imputations:
            return None
        names = vars(shapes[0]).keys() - {"root"}
        means = {name: np.mean([vars(shape)[name] for shape in shapes], axis=0) for name in names}
        return Spreads(root=np.hstack([s.root for s in shapes]) / np.sqrt(len(shapes)), **means)

    def diagnostics(self, joint: Floats) -> Figures:
        """`fmi`, the fraction of missing information."""
        own = self._parts(joint)[0], (self.root_of(joint) ** 2).sum(axis=1)
        share = self._missing_share(*own)
        return {"fmi": share + (1 - share) * 2 / (self.degrees_of_freedom(*own) + 3)}

    @property
    def _whose_df(self) -> str:
        return "Barnard and Rubin's" if self.within else "Rubin's"

    @property
    def _method(self) -> str:
        return f"{super()._method}, with t on {self._whose_df} degrees of freedom"

    def test_notes(self) -> list[str]:
        return ["The p-values are from F on df_error, by the test D1 for imputed data."]

    def summary_notes(self, joint: Floats, names: Sequence[str]) -> list[str]:
        return [
            f"Tests and intervals here use t with {self._whose_df} df; fmi is the fraction of "
            "missing information."
        ]
