"""Figures for a paper, one call each.

Every plot takes `ax`, `title`, `labels` and `colors`, and returns its Axes, or its Figure if it has
several panels.
"""

from ordfit.plot.answers import counts, predictors, shares
from ordfit.plot.checks import dichotomized, observed_expected, power, predictive_check, profile
from ordfit.plot.intensity import cutpoints, latent_change, triptych
from ordfit.plot.items import item_curves, item_information
from ordfit.plot.latent_scale import latent, latent_density, latent_differences
from ordfit.plot.parameters import coefficients, group_effects, odds_ratios, standardized
from ordfit.plot.predicted import effects, probabilities
from ordfit.plot.residual import residuals
from ordfit.plot.validation import calibration

__all__ = [
    "calibration",
    "coefficients",
    "counts",
    "cutpoints",
    "dichotomized",
    "effects",
    "group_effects",
    "item_curves",
    "item_information",
    "latent",
    "latent_change",
    "latent_density",
    "latent_differences",
    "observed_expected",
    "odds_ratios",
    "power",
    "predictive_check",
    "predictors",
    "probabilities",
    "profile",
    "residuals",
    "shares",
    "standardized",
    "triptych",
]
