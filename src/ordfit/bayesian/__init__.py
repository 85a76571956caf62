"""Bayesian fits: `bayes`, its priors and its record, and checks and comparisons of such fits."""

from ordfit.bayesian.api import bayes
from ordfit.bayesian.leave_one_out import Loo, loo, loo_compare
from ordfit.bayesian.predictive import predictive_check
from ordfit.bayesian.record import BayesFit

__all__ = ["BayesFit", "Loo", "bayes", "loo", "loo_compare", "predictive_check"]
