"""The interval and test of a hypothesis about a result's rows.

The delta method's symmetric interval is poor for a curved function, such as an odds or a
reciprocal. So a function of one row, or of one combination of rows, takes the image of that
argument's interval, and the test of the argument's value at which the equation holds.
"""

import ast
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ordfit.arrays import Floats
from ordfit.data.arguments import numbers
from ordfit.errors import OrdfitError
from ordfit.results import equations
from ordfit.results.equations import Equation
from ordfit.uncertainty import DIFFERENCE, RATIO, Figures, Scale, Uncertainty
from ordfit.uncertainty.ratios import Ratio
from ordfit.uncertainty.scales import one_sided

_POINTS = 257
_REACH = np.append(0.0, np.geomspace(1e-3, 1e12, 500))
"""In standard errors: where to look for the value at which an equation holds."""
_POLE = (
    "A divisor's interval includes 0, so the quotient has no bounded interval, mean or test. For a "
    "number needed to treat, use the comparison 'nnt'; otherwise multiply the divisor out."
)
_NO_NULL = "An expression that cannot be 0 has no test. Compare it with a value, as in '... = 1'."


class Tested(NamedTuple):
    joint: Floats
    figures: Figures
    remark: str = ""


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Tests about the quantities in `joint`, whose own intervals are on `scale`."""

    joint: Floats
    uncertainty: Uncertainty
    scale: Scale

    def _joint(self, node: ast.expr) -> Floats:
        places = sorted(equations.rows(node))

        def function(estimates: Any) -> Any:
            columns: dict[int | None, Any] = dict(zip(places, estimates.T, strict=True))
            found = equations.value(node, lambda inner: columns.get(equations.row(inner)))
            return (found + np.zeros(len(estimates)))[:, None]

        return self.uncertainty.apply(function, self.joint[:, places])

    def _scale(self, argument: ast.expr) -> Scale:
        match argument:
            case ast.Name():
                return self.scale
            case ast.BinOp(ast.Name(), ast.Div(), ast.Name()) if self.scale.low >= 0:
                return RATIO
        return DIFFERENCE

    def _figures(self, argument: ast.expr, tail: float, null: float = 0.0) -> Figures:
        """Of an argument by itself, with its test against `null`."""
        scale = self._scale(argument)
        match argument:
            case ast.BinOp(above, ast.Div(), below) if scale is DIFFERENCE:
                ratio = Ratio(self.uncertainty, self._joint(above), self._joint(below))
                return ratio.figures(tail, null)
        return self.uncertainty.summarise(self._joint(argument), scale._replace(null=null), tail)

    def _limits(self, node: ast.expr, tail: float) -> Floats:
        """The least and greatest value that `node` takes over its argument's interval."""
        argument = equations.argument(node)
        own = self._figures(argument, tail)
        low, middle, high = (own[name][0] for name in ("conf_low", "estimate", "conf_high"))
        bounded = np.isfinite(high - low)
        points = np.linspace(low, high, _POINTS) if bounded else np.array([low, middle, high])
        image = _curve(node, argument, points)
        if np.isnan(low + middle) or np.isnan(image).all():
            return np.full(2, np.nan)
        defined = image[~np.isnan(image)]
        onward = np.inf if defined[-1] >= defined[0] else -np.inf
        # Where the interval leaves a logarithm's domain, that end is open.
        open_ends = np.array([-onward, onward])[np.isnan(image[[0, -1]])]
        return np.sort(np.append(defined, open_ends))[[0, -1]]

    def _p_value(self, equation: Equation, tail: float) -> float | None:
        """Two-sided, for the nearest change of sign. None if there is no such change."""
        from scipy.optimize import brentq

        argument = equations.argument(equation.tree)
        own, scale = self._figures(argument, tail), self._scale(argument)
        estimate, error, found = own["estimate"][0], own["std_error"][0], []
        if (argument is equation.tree and scale is DIFFERENCE) or np.isnan(error):
            return float(own["p_value"][0])

        def curve(points: Any) -> Any:
            return np.arctan(_curve(equation.tree, argument, points))

        if (here := curve(estimate)) == 0:
            return 1.0
        inside = np.nextafter([scale.low, scale.high], estimate)
        for way in (-1, 1):
            points = (estimate + way * error * _REACH).clip(*inside)
            if (changed := np.sign(curve(points)) == -np.sign(here)).any():
                ends = points[changed.argmax() - 1], points[changed.argmax()]
                null = brentq(curve, *ends, xtol=1e-12 * error, disp=False)
                if equation.side or abs(curve(null)) < abs(here):  # A pole makes no equation hold.
                    found.append(float(self._figures(argument, tail, null)["p_value"][0]))
        return max(found, default=None)

    @np.errstate(all="ignore")
    def test(self, equation: Equation, tail: float) -> Tested:
        """`tail` is the share beyond each end of a two-sided interval."""
        known, (tree, side), joint = self.uncertainty, equation, self._joint(equation.tree)
        figures = known.summarise(joint, DIFFERENCE, tail)
        tail = min(2 * tail, 0.5) if side and known.has_tests else tail
        pole = any(self._limits(part, tail).prod() <= 0 for part in equations.divisors(tree))
        if not known.has_tests:
            claimed = (0.0, np.inf) if side > 0 else (-np.inf, 0.0)
            figures |= known.support(joint, DIFFERENCE, *claimed) if side else {}
            return Tested(joint, figures, _POLE * pole)
        if np.isnan(figures["std_error"][0]):
            return Tested(joint, figures)
        limits = np.array([-np.inf, np.inf]) if pole else self._limits(tree, tail)
        p_value = np.nan if pole else self._p_value(equation, tail)
        figures["p_value"] = np.array([p_value], dtype=float)
        if side:
            limits[int(side > 0)] = side * np.inf
            figures["p_value"] = one_sided(figures["p_value"], side * figures["estimate"] > 0)
        figures["conf_low"], figures["conf_high"] = limits[:, None]
        return Tested(joint, figures, _POLE * pole + _NO_NULL * (p_value is None))

    def weighted(self, given: object, tail: float) -> Tested:
        """The test that a weighted sum of the rows is zero."""
        weights, count = numbers("A hypothesis that is not text", given), self.joint.shape[1]
        if len(weights) != count:
            raise OrdfitError(f"The hypothesis has {len(weights)} weights for {count} rows.")
        joint = self.joint[:, weights != 0] @ weights[weights != 0, None]
        return Tested(joint, self.uncertainty.summarise(joint, DIFFERENCE, tail))


def _curve(node: ast.expr, argument: ast.expr, points: Any) -> Any:
    """`node` as a function of its `argument`."""
    return equations.value(
        node,
        lambda inner: points if inner is argument or equations.row(inner) is not None else None,
    )
