"""Each row's log-probability under each draw, computed when it is asked for."""

import numpy as np

from ordfit.arrays import Floats
from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.model import Model
from ordfit.core.likelihood.rows import Rows
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.prediction.group_effects import given_effects
from ordfit.uncertainty import Posterior


def log_probabilities(model: Model, rows: Rows, draws: Posterior) -> Floats:
    """(draws, rows): for one answer in each row, given that draw's group effects."""
    found, ones = np.empty((len(draws.parameters), len(rows))), np.ones(len(rows))
    for d, parameters in enumerate(draws.parameters):
        given = given_effects(model, rows, [b[d] for b in draws.effects])
        cuts = cuts_at(model, given, parameters)
        found[d] = row_terms(model, rows.y, ones, cuts, planes=0).log_p
    return found
