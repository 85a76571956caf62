"""Bayesian fits: `bayes`, its priors and its record, and the checks and comparisons of such fits."""

from ordfit.bayesian.api import bayes
from ordfit.bayesian.record import BayesFit

__all__ = ["BayesFit", "bayes"]
