"""Tests, checks and simulations of fitted models."""

from ordfit.inference.binary import dichotomized
from ordfit.inference.bootstrapping import bootstrap
from ordfit.inference.comparison import aic_table, anova, common_rows
from ordfit.inference.curves import profile
from ordfit.inference.items import item_parameters
from ordfit.inference.linear import compare_linear
from ordfit.inference.measures import collinearity, r_squared
from ordfit.inference.parallel import brant
from ordfit.inference.planning import power
from ordfit.inference.pooling import pool
from ordfit.inference.random_terms import principal_components
from ordfit.inference.reliabilities import reliability
from ordfit.inference.shares import observed_expected
from ordfit.inference.slopes import slope_test
from ordfit.inference.styles import style_test
from ordfit.inference.terms import drop1, nominal_test, scale_test
from ordfit.inference.validation import Validation, validate

__all__ = [
    "Validation",
    "aic_table",
    "anova",
    "bootstrap",
    "brant",
    "collinearity",
    "common_rows",
    "compare_linear",
    "dichotomized",
    "drop1",
    "item_parameters",
    "nominal_test",
    "observed_expected",
    "pool",
    "power",
    "principal_components",
    "profile",
    "r_squared",
    "reliability",
    "scale_test",
    "slope_test",
    "style_test",
    "validate",
]
