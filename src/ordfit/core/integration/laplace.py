"""The Laplace approximation to the marginal likelihood, and its exact gradient.

At the mode of u, with H = I + AᵀWA:

    L = Σℓ_i − ½|u|² − ½ log|H|
    h_i = a_iᵀH⁻¹a_i        v = H⁻¹Aᵀ(−½ h∘w′)        t = Av
    ∂L/∂c_im = ∂ℓ_i/∂c_im − ½ h_i ∂w_i/∂c_im + t_i ∂s_i/∂c_im
    ∂L/∂a_i = r_i u + s_i v − w_i H⁻¹a_i,   where r_i = −Σ_m ∂L/∂c_im

Quadrature has the same gradient with other ingredients, so it supplies its own `Integral`.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import largest
from ordfit.core.estimation.optimize import Point
from ordfit.core.integration.modes import Mode, add_transposed, find_mode, times
from ordfit.core.integration.structure import Places, Structure
from ordfit.core.likelihood.chain import hessian_sums, pull_back, row_scores
from ordfit.core.likelihood.information import assemble
from ordfit.core.likelihood.model import Model, Rows
from ordfit.core.likelihood.terms import cuts_at, row_terms
from ordfit.runtime.compiled import kernel


class Integral(NamedTuple):
    """The log of the integral over u, and what it does while the mode and H are held."""

    value: float
    by_cut: Floats
    """(slots, rows): its derivatives in the cuts."""
    inverse: Floats
    """M, stored as H is, such that a change in H moves the value by −½ tr(M dH)."""
    by_mode: Floats
    """Its derivatives in the mode."""
    by_a: Floats | None = None
    """Its derivatives in a, beyond those through the shift at the mode."""


class Slopes(NamedTuple):
    """Each row's share of the gradient."""

    by_cut: Floats
    by_z: Floats
    """(effects per row, rows): derivatives in Λᵀz."""
    by_log_scale: Floats | None
    correction: float
    """What the value would gain, to first order, from the rest of the way to the mode."""


@kernel
def _leverage(places: Places, a: Floats, inverse: Floats) -> tuple[Floats, Floats]:
    """H⁻¹a_i on each row's own effects, and h."""
    spread, h = np.zeros(a.shape), np.zeros(a.shape[1])
    pair = 0
    for p in range(len(a)):
        for i in range(len(h)):
            spread[p, i] += inverse[places[pair, i]] * a[p, i]
        for q in range(p + 1, len(a)):
            for i in range(len(h)):
                entry = inverse[places[pair + q - p, i]]
                spread[p, i] += entry * a[q, i]
                spread[q, i] += entry * a[p, i]
        pair += len(a) - p
        for i in range(len(h)):
            h[i] += a[p, i] * spread[p, i]
    return spread, h


@kernel
def _total_slopes(
    index: Places,
    derivatives: Floats,
    along: Floats,
    u: Floats,
    v: Floats,
    h: Floats,
    t: Floats,
    direct: Floats,
    spread: Floats,
) -> Floats:
    """∂L/∂c. `spread` is overwritten with ∂L/∂a."""
    by_cut, r = np.empty(direct.shape), np.zeros(len(h))
    for m in range(len(direct)):
        for i in range(len(h)):
            total = direct[m, i] + 0.5 * h[i] * derivatives[2, m, i] - t[i] * derivatives[1, m, i]
            by_cut[m, i] = total
            r[i] -= total
    for p in range(len(spread)):
        for i in range(len(h)):
            j = index[p, i]
            spread[p, i] = r[i] * u[j] + along[0, i] * v[j] - along[1, i] * spread[p, i]
    return by_cut


@dataclass(frozen=True)
class Laplace:
    """The marginal log-likelihood of some whole groups. A point's state is its mode."""

    model: Model
    rows: Rows
    structure: Structure
    tolerance: float = 1e-7
    """How exactly the mode is found, at best."""
    slack: float = 2e-2
    """After a long step the mode is found only to this share of the step's length."""

    @property
    def nodes(self) -> int:
        return 1

    @property
    def work(self) -> int:
        """About how many row evaluations one gradient costs."""
        return len(self.rows) * (2 + len(self.structure.z)) + self.structure.tail**3 // 200

    def integrate(self, mode: Mode) -> Integral:
        # The mode is only nearly found. Its score then corrects the gradient to first order, and
        # the value by twice the gain.
        value = mode.trial.value - mode.gain - mode.factor.half_log_determinant()
        return Integral(value, mode.trial.derivatives[0], mode.factor.inverse(), mode.trial.score)

    def _whole_factor(self, parameters: Floats) -> Floats:
        """Λ for all of a row's effects."""
        whole = np.zeros((len(self.structure.z),) * 2)
        for span, factor in zip(self.structure.spans, self.model.factors(parameters), strict=True):
            whole[span, span] = factor
        return whole

    def _slopes(self, mode: Mode, integral: Integral) -> Slopes:
        index, (cuts, a, trial, factor, _) = self.structure.index, mode
        by_a, h = _leverage(self.structure.places, a, integral.inverse)
        pull = -2.0 * integral.by_mode
        add_transposed(index, a, h * trial.along[2], pull)
        v = factor.solve(-0.5 * pull)
        t = times(index, a, v)
        by_cut = _total_slopes(
            index, trial.derivatives, trial.along, trial.u, v, h, t, integral.by_cut, by_a
        )
        if integral.by_a is not None:
            by_a += integral.by_a
        if cuts.precision is None:
            return Slopes(by_cut, by_a, None, float(v @ trial.score))
        by_log_scale = -np.einsum("pi,pi->i", a, by_a)
        return Slopes(by_cut, by_a * cuts.precision, by_log_scale, float(v @ trial.score))

    def mode(self, parameters: Floats, near: Mode | Floats | None, tolerance: float) -> Mode | None:
        """The mode, searched from another mode or from a value of u."""
        cuts = cuts_at(self.model, self.rows, parameters)
        a = np.dot(self._whole_factor(parameters).T, self.structure.z)
        if cuts.precision is not None:
            a *= cuts.precision
        return find_mode(self.model, self.rows, self.structure, cuts, a, near, tolerance)

    def at(
        self, parameters: Floats, near: Point[Mode] | Point[Floats] | None = None
    ) -> Point[Mode] | None:
        """The value and gradient, or None where they are not finite."""
        last, tolerance = None, self.tolerance
        if near is not None:
            step = min(largest(parameters - near.parameters), 1.0)
            last, tolerance = near.state, max(tolerance, self.slack * step)
        with np.errstate(all="ignore"):  # A trial step may go where the value is −∞.
            mode = self.mode(parameters, last, tolerance)
            if mode is None:
                return None
            integral = self.integrate(mode)
            slopes = self._slopes(mode, integral)
            by_factor = np.dot(self.structure.z, slopes.by_z.T)
            fixed = pull_back(self.model, self.rows, mode.cuts, slopes.by_cut, slopes.by_log_scale)
        gradient = np.concatenate([fixed, *(by_factor[s, s].ravel() for s in self.structure.spans)])
        value = integral.value + slopes.correction
        if abs(slopes.correction) > 1e-6 + 1e-4 * abs(value):
            # The mode is too far off for a correction of first order.
            rough = Point(parameters, value, gradient, mode)
            return self.at(parameters, rough) if tolerance > self.tolerance else None
        sound = -1e100 < value < 1e-6 and largest(gradient) < 1e100
        return Point(parameters, value, gradient, mode) if sound else None

    def row_scores(self, mode: Mode) -> Floats:
        """(parameters, rows): each row's share of the gradient."""
        z, slopes = self.structure.z, self._slopes(mode, self.integrate(mode))
        fixed = row_scores(self.model, self.rows, mode.cuts, slopes.by_cut, slopes.by_log_scale)
        factors = (z[s, None] * slopes.by_z[s] for s in self.structure.spans)
        return np.vstack([fixed, *(factor.reshape(-1, z.shape[1]) for factor in factors)])

    def guide(self, mode: Mode) -> Floats:
        """A guide to the Hessian that costs about one gradient.

        Each entry of Λ acts at the mode like a predictor z_p u_q. The guide is the information of
        the fixed parameters and those predictors, less what the random effects take up. Its block
        for Λ is doubled, which makes it the average information of a linear mixed model.
        """
        model, structure, (cuts, a, trial, factor, _) = self.model, self.structure, mode
        layout, count = model.layout, len(self.rows)
        u = trial.u[structure.index]
        extra = np.vstack(
            [(structure.z[s, None] * u[s]).reshape(-1, count) for s in structure.spans]
        )
        extra = extra[model.free[layout.fixed :]]
        wider = replace(model, location=model.location + len(extra), random=())
        rows = replace(self.rows, location=np.vstack([self.rows.location, extra]))
        shifted = cuts._replace(values=cuts.values - trial.shift)
        derivatives = row_terms(model, rows.y, rows.weights, shifted, planes=5).derivatives
        joint = np.asarray(assemble(wider, hessian_sums(wider, rows, shifted, derivatives)))
        taken = np.zeros((len(joint), structure.effects))
        for column, out in zip(
            row_scores(wider, rows, shifted, derivatives[1]), taken, strict=True
        ):
            add_transposed(structure.index, a, column, out)
            out[:] = factor.forward(out)
        factors = layout.fixed + np.flatnonzero(model.free[layout.fixed :])
        places = np.r_[: layout.location.stop, factors, layout.scale]
        guide = np.zeros((layout.size, layout.size))
        guide[np.ix_(places, places)] = joint - taken @ taken.T
        guide[layout.fixed :, layout.fixed :] *= 2.0
        return guide
