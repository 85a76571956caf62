"""A continuous response as a rising or falling function of the latent variable."""

from dataclasses import dataclass

import numpy as np

from ordfit.arrays import Floats
from ordfit.record.base import FitRecord


@dataclass(frozen=True, eq=False)
class QuantileCurve:
    """Each value of the response, at the middle of the latent range that gives it."""

    spots: Floats
    answers: Floats

    @classmethod
    def of(cls, fit: FitRecord) -> "QuantileCurve":
        form, cuts = fit.form, fit.parameters[fit.form.model.blocks["thresholds"]]
        response, edges = form.blueprint.response, np.pad(cuts, 1, "reflect", reflect_type="odd")
        answers = response.levels[form.seen] if response.numeric else form.seen + 1
        return cls((edges[1:] + edges[:-1]) / 2, answers.astype(float))

    def slope(self, at: Floats) -> Floats:
        """Smoothed, since a quantile moves in steps."""
        spots, answers = self.spots, self.answers
        width = np.ptp(np.quantile(spots, [0.25, 0.75])) * len(spots) ** -0.2
        low, high = (np.clip(at, spots[0], spots[-1]) + side * width for side in (-1, 1))
        rise = np.interp(high, spots, answers) - np.interp(low, spots, answers)
        return np.asarray(rise / (np.minimum(high, spots[-1]) - np.maximum(low, spots[0])))

    def ends(self, estimate: Floats, reach: Floats) -> Floats:
        """An interval that is symmetric on the latent scale, as Woodruff's is on that of ranks.

        The slope, which is only roughly known, cancels. Beyond the data the curve goes straight on.
        """
        order = np.argsort(self.answers)
        centre = np.interp(estimate, self.answers[order], self.spots[order])
        spots = centre + reach / self.slope(centre)
        inside = spots.clip(self.spots[0], self.spots[-1])
        ends = np.interp(inside, self.spots, self.answers) + (spots - inside) * self.slope(inside)
        return np.where(
            estimate * ends * (self.answers.min() * self.answers.max() >= 0) < 0, 0, ends
        )
