"""Fits on arrays, with several sets of thresholds and with random effects on the log scale."""

from dataclasses import replace

import numpy as np
import pytest
from studies import array_study

from ordfit.core.estimation.estimate import estimate
from ordfit.core.estimation.problem import prepare
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.model import Model, RandomTerm
from ordfit.core.likelihood.rows import Groups, Rows
from ordfit.core.likelihood.thresholds import Thresholds


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("structure", ["flexible", "equidistant"])
def test_sets_of_thresholds_without_shared_parameters_are_separate_models(family, structure):
    model, rows, _ = array_study(family, "probit", structure, sets=(4, 1, 3), count=400)
    model, rows = replace(model, location=0), replace(rows, location=rows.location[:0])
    together, apart = estimate(prepare(model, rows)), []
    for number, cuts in enumerate(model.thresholds.sets):
        own = replace(rows.take(np.flatnonzero(rows.threshold_set == number)), threshold_set=None)
        apart.append(estimate(prepare(replace(model, thresholds=Thresholds(structure, cuts)), own)))
    assert together.diagnosis.converged
    assert together.loglik == pytest.approx(sum(found.loglik for found in apart))
    wanted = np.concatenate([found.parameters for found in apart])
    assert together.parameters == pytest.approx(wanted, abs=1e-5)
    errors = np.concatenate([np.linalg.norm(found.covariance.root, axis=1) for found in apart])
    assert np.linalg.norm(together.covariance.root, axis=1) == pytest.approx(errors, rel=1e-4)


def test_a_correlated_random_scale_is_recovered():
    rng, person = np.random.default_rng(0), np.repeat(np.arange(150, dtype=np.int32), 40)
    x, factor = 1.0 + rng.normal(size=(1, len(person))), np.array([[1.0, 0.0], [0.15, 0.3]])
    shift, log_scale = (factor @ rng.normal(size=(2, 150)))[:, person]
    latent = 0.5 * x[0] + shift + np.exp(0.2 * x[0] + log_scale) * rng.logistic(size=len(person))
    y = np.searchsorted([-2.0, -0.5, 1.0, 2.5], latent).astype(np.int32)
    groups = Groups(person, np.ones((2, len(y))), 150)
    thresholds, term = Thresholds("flexible", 4), RandomTerm(2, True, on_scale=1)
    model = Model(FAMILIES["cumulative"], LINKS["logit"], thresholds, 0, 1, 1, (term,))
    found = estimate(prepare(model, Rows(y, np.ones(len(y)), x[:0], x, x, None, (groups,))))
    truth = np.r_[-2.0, -0.5, 1.0, 2.5, 0.5, 0.2, factor.ravel()]
    errors = np.linalg.norm(found.covariance.root, axis=1)
    assert found.diagnosis.converged
    assert (np.abs(found.parameters - truth) <= 3.5 * errors).all()
    assert errors[model.fixed :].max() < 0.1
