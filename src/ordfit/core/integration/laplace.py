"""The Laplace approximation to the marginal likelihood, and its exact gradient.

At the mode of u, with s, W and W′ as in `likelihood/expansion.py` and H = I + AᵀWA:

    L = Σℓ_i − ½|u|² − ½ log|H|
    h_i = A_iH⁻¹A_iᵀ        v = H⁻¹Aᵀ(−½ h·W′)        t = Av
    ∂L/∂c_im = ∂ℓ_i/∂c_im − ½ h_i·∂W_i/∂c_im + t_i·∂s_i/∂c_im
    ∂L/∂A_i = r_i uᵀ + s_i vᵀ − W_iA_iH⁻¹,   where r_i = s_i − ½ h_i·W′_i − W_i t_i

Quadrature has the same gradient with other ingredients, so it supplies its own `Integral`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.dense import largest
from ordfit.core.integration.laplace_information import laplace_information
from ordfit.core.integration.modes import Mode, Near, find_mode
from ordfit.core.integration.structure import Places, Structure, add_transposed, leverages, times
from ordfit.core.likelihood.cuts import Cuts, cuts_at
from ordfit.core.likelihood.derivatives import pull_back, row_scores
from ordfit.core.likelihood.model import LOCATION, LOG_SCALE, Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.objective import Point
from ordfit.runtime.compiled import kernel
from ordfit.runtime.memory import empty, zeros


class Integral(NamedTuple):
    """The log of the integral over u, and its derivatives while the mode and H are held."""

    value: float
    by_cut: Floats
    """(slots, rows)"""
    by_predictor: Floats
    """(P, rows)"""
    inverse: Floats
    """M, stored as H⁻¹ is, such that a change in H moves the value by −½ tr(M dH)."""
    by_mode: Floats
    by_a: Floats | None = None
    """Beyond what A does through the predictors at the mode."""


class RowGradients(NamedTuple):
    """The marginal log-likelihood, with its whole derivatives in each row's cuts and in A."""

    value: float
    by_cut: Floats
    by_a: Floats
    correction: float = 0.0
    """What `value` would gain, to first order, from the rest of the way to the mode."""


@kernel
def _contract(h: Floats, dw: Floats) -> Floats:
    """(P, rows): h·W′."""
    out = zeros(h.shape[1:])
    for p in range(len(h)):
        for q in range(len(h)):
            for r in range(len(h)):
                for i in range(h.shape[2]):
                    out[r, i] += h[p, q, i] * dw[p, q, r, i]
    return out


@kernel
def _total_by_cut(direct: Floats, by_cut: Floats, h: Floats, t: Floats) -> Floats:
    """∂L/∂c, from its `direct` part and `Expansion.by_cut`."""
    total, predictors = empty(direct.shape), len(t)
    for m in range(len(direct)):
        for i in range(t.shape[1]):
            total[m, i] = direct[m, i]
        for p in range(predictors):
            for i in range(t.shape[1]):
                total[m, i] -= t[p, i] * by_cut[1 + p, m, i]
            for q in range(predictors):
                plane = 1 + predictors * (1 + p) + q
                for i in range(t.shape[1]):
                    total[m, i] += 0.5 * h[p, q, i] * by_cut[plane, m, i]
    return total


@kernel
def _total_by_a(
    index: Places,
    direct: Floats,
    contracted: Floats,
    s: Floats,
    w: Floats,
    t: Floats,
    u: Floats,
    v: Floats,
    spread: Floats,
) -> Floats:
    """∂L/∂A, from the `direct` part of r and h·W′. It overwrites that and `spread` = AH⁻¹."""
    r, last = contracted, len(s) - 1
    for p in range(len(s)):
        for i in range(r.shape[1]):
            r[p, i] = direct[p, i] - 0.5 * contracted[p, i]
        for q in range(len(s)):
            for i in range(r.shape[1]):
                r[p, i] -= w[p, q, i] * t[q, i]
    for j in range(len(index)):
        for i in range(r.shape[1] if last else 0):
            one, other = spread[0, j, i], spread[last, j, i]
            spread[0, j, i] = w[0, 0, i] * one + w[0, last, i] * other
            spread[last, j, i] = w[last, 0, i] * one + w[last, last, i] * other
        for p in range(len(s)):
            for i in range(r.shape[1]):
                weighted = spread[p, j, i] if last else w[0, 0, i] * spread[0, j, i]
                spread[p, j, i] = r[p, i] * u[index[j, i]] + s[p, i] * v[index[j, i]] - weighted
    return spread


def _through_loadings(cuts: Cuts, a: Floats, by_a: Floats) -> Floats | None:
    """Turn `by_a` into derivatives in Λᵀz, in place, and give those in the log scale."""
    if cuts.precision is None:
        return None
    by_log_scale: Floats = -np.einsum("ji,ji->i", a[LOCATION], by_a[LOCATION])
    by_a[LOCATION] *= cuts.precision
    return by_log_scale


@dataclass(frozen=True)
class LaplaceLikelihood:
    """The marginal log-likelihood of some whole groups. A point's state is its mode.

    Other methods of integration start from the same mode, and override `integrate` or `gradients`.
    """

    model: Model
    rows: Rows
    structure: Structure
    tolerance: float = 1e-7
    """How exactly the mode is found, at best."""
    slack: float = 2e-2
    """After a long step the mode is found only to this share of the step's length."""

    @property
    def cost(self) -> int:
        """About how many evaluations of one row a gradient takes."""
        return len(self.rows) * (2 + len(self.structure.z)) + self.structure.cost

    def mode(self, parameters: Floats, near: Near | None, tolerance: float) -> Mode | None:
        """The mode, searched from another mode or from a value of u."""
        cuts = cuts_at(self.model, self.rows, parameters)
        a = self.structure.loadings(self.model, parameters, cuts.precision)
        return find_mode(self.model, self.rows, self.structure, cuts, a, near, tolerance)

    def integrate(self, mode: Mode) -> Integral:
        # The mode is only nearly found. Its score then corrects the gradient to first order, and
        # the value by twice the gain.
        at, curvature = mode.at, mode.curvature
        inverse = curvature.inverse(mode.accuracy)
        value = at.value - mode.gain - curvature.half_log_determinant()
        return Integral(value, at.rows.by_cut[0], at.rows.s, inverse, at.score)

    def gradients(self, mode: Mode) -> RowGradients:
        """The integral's derivatives, with the mode and H following the parameters."""
        index, integral, (_, a, at, curvature, _) = self.structure.index, self.integrate(mode), mode
        spread, h = leverages(self.structure.places, a, integral.inverse)
        contracted, pull = _contract(h, at.rows.dw), -2.0 * integral.by_mode
        add_transposed(index, a, contracted, pull)
        v = curvature.solve_again(-0.5 * pull, mode.accuracy)
        t, (_, by_cut, s, w, _) = times(index, a, v), at.rows
        by_a = _total_by_a(index, integral.by_predictor, contracted, s, w, t, at.u, v, spread)
        if integral.by_a is not None:
            by_a += integral.by_a
        del contracted
        by_cut = _total_by_cut(integral.by_cut, by_cut, h, t)
        return RowGradients(integral.value, by_cut, by_a, float(v @ at.score))

    def by_parameter(self, cuts: Cuts, a: Floats, by_cut: Floats, by_a: Floats) -> Floats:
        """The gradient, from the derivatives in each row's cuts and in A. Overwrites `by_a`."""
        by_log_scale = _through_loadings(cuts, a, by_a)
        pieces = [pull_back(self.model, self.rows, cuts, by_cut, by_log_scale)]
        by_factor = [self.structure.by_factor(by_loading) for by_loading in by_a]
        for term, span in zip(self.model.random, self.structure.spans, strict=True):
            pieces.append(by_factor[LOCATION][span, span])
            if term.on_scale:
                pieces[-1][-term.on_scale :] = by_factor[LOG_SCALE][span, span][-term.on_scale :]
        return np.concatenate(pieces, axis=None)

    def at(
        self, parameters: Floats, near: Point[Mode] | Point[Near] | None = None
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
            value, by_cut, by_a, correction = self.gradients(mode)
            gradient = self.by_parameter(mode.cuts, mode.a, by_cut, by_a)
        value += correction
        point = Point(parameters, value, gradient, mode)
        if abs(correction) > 1e-6 + 1e-4 * abs(value):
            # The mode is too far off for a correction of first order.
            return self.at(parameters, point) if tolerance > self.tolerance else None
        return point if -1e100 < value < 1e-6 and largest(gradient) < 1e100 else None

    def observed_information(self, mode: Mode) -> Floats | None:
        """(parameters, parameters): minus the Hessian, or None where it has no formula."""
        return laplace_information(self.model, self.rows, self.structure, mode)

    def row_scores(self, mode: Mode) -> Floats:
        """(parameters, rows): each row's share of the gradient."""
        z, (_, by_cut, by_a, _) = self.structure.z, self.gradients(mode)
        by_log_scale = _through_loadings(mode.cuts, mode.a, by_a)
        scores = [row_scores(self.model, self.rows, mode.cuts, by_cut, by_log_scale)]
        for term, span in zip(self.model.random, self.structure.spans, strict=True):
            scores += list(z[span, None] * by_a[term.predictors, span])
        return np.vstack(scores)
