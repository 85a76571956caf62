"""The stated limits. Input past one is refused before memory is taken."""

FORMULA_LENGTH = 100_000
"""Characters in one formula."""

FORMULA_NESTING = 50
"""Depth of brackets in a formula."""

COLUMNS = 5_000
"""Columns of the design, over all its parts; also the most parameters in a dense Hessian."""

DESIGN_CELLS = 1_000_000_000
"""Rows times columns of the design: 8 GB."""

DISCRETE_CATEGORIES = 200
"""A response with more distinct values counts as continuous."""

EFFECTS_PER_ROW = 40
"""Random effects that act on one row, over all random terms."""

EFFECT_PAIRS = 1_000_000_000
"""Pairs of random effects on a row, summed over the rows of a large crossed design."""

FACTOR_LEVELS = 500
"""A predictor with more levels is taken for an id, unless it is written `factor(x)`."""

MONOTONIC_LEVELS = 120
"""Levels of a predictor in `mo()`."""

POLYNOMIAL_DEGREE = 25
"""Degree of `poly()`, of `bs()` and of polynomial contrasts."""

SCALE_OFFSET = 30
"""The size of an offset of the log scale."""

NODES = 1023
"""Quadrature nodes for one effect."""

GRID = 250_000
"""Quadrature nodes over all the effects of a row together."""

SAMPLED_VALUES = 250_000_000
"""Parameters and group effects, over all the draws of a Bayesian fit."""

ANSWERS = 25_000_000
"""Answers that frequency weights may stand for, where each is taken singly."""

SETTINGS = 10_000_000
"""Rows of a `datagrid`, and combinations of the settings in `at`."""
