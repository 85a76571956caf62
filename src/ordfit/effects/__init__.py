"""Quantities of interest: predictions, comparisons, slopes, marginal means and coefficients."""

from ordfit.effects.coefficients import odds_ratios, standardized
from ordfit.effects.comparing import avg_comparisons, avg_slopes, comparisons, slopes
from ordfit.effects.grid import datagrid
from ordfit.effects.marginal import marginal_means
from ordfit.effects.predicting import avg_predictions, predictions
from ordfit.results.estimates import Estimates

__all__ = [
    "Estimates",
    "avg_comparisons",
    "avg_predictions",
    "avg_slopes",
    "comparisons",
    "datagrid",
    "marginal_means",
    "odds_ratios",
    "predictions",
    "slopes",
    "standardized",
]
