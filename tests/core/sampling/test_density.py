"""The density against numerical derivatives, and against one put together from SciPy's parts."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from studies import array_study, numerical_jacobian

from ordfit.core.likelihood.cuts import cuts_at
from ordfit.core.likelihood.model import Monotonic
from ordfit.core.likelihood.rows import merge_repeats
from ordfit.core.likelihood.terms import row_terms
from ordfit.core.prediction.group_effects import given_effects
from ordfit.core.sampling.density import log_density
from ordfit.core.sampling.priors import Law, Priors
from ordfit.core.sampling.rows import group_effects
from ordfit.core.sampling.shares import find_shares
from ordfit.core.sampling.tuning import find_target

STUDIES = [
    ("cumulative", "logit", "flexible", 0, 0, None),
    ("cumulative", "probit", "flexible", 2, 1, "three"),
    ("cumulative", "cloglog", "equidistant", 1, 0, "nested"),
    ("cumulative", "cauchit", "symmetric", 1, 2, "crossed"),
    ("cumulative", "logit", "symmetric2", 0, 1, "slope"),
    ("sequential", "loglog", "flexible", 1, 1, "nested_crossed"),
    ("adjacent", "logit", "symmetric", 2, 1, "sparse"),
]
LATENT_LAW, SCALE_LAW = Law(3, 0.2, 2.5, stretched=True), Law(centre=-0.1, scale=0.3)
SD_LAW = Law(power=1.0, rate=2.0, stretched=True)
ETA = 1.5
# Further out, a random scale gives log-densities of −1e12, whose differences have no digits left.
SPREADS = (1.0, 0.5)


def tuned(study, correlated=True, monotonic=False, **more):
    model, rows, parameters = array_study(*study, count=60, **more)
    model = replace(model, random=tuple(t._replace(correlated=correlated) for t in model.random))
    rows, fixed = merge_repeats(rows)[0], model.fixed
    laws = [LATENT_LAW] * (fixed - model.scale) + [SCALE_LAW] * model.scale
    laws += [SD_LAW] * sum(t.width for t in model.random)
    stretch = np.zeros(fixed)
    stretch[model.blocks["scale"]] = 0.3
    functions = np.eye(fixed) + 0.1 * np.tri(fixed, k=-1).T
    model = replace(model, monotonic=(Monotonic(tuple(range(model.location)), 2),) * monotonic)
    etas, shares = np.full(len(model.random), ETA), find_shares(model, functions)
    priors = Priors(functions, np.array(laws, float), stretch, etas, shares)
    target = find_target(model, rows, priors, parameters[:fixed])
    target.tails[0, 0] = target.tails[1, 1] = 0.02
    return model, rows, target


@pytest.mark.parametrize("correlated", [True, False])
@pytest.mark.parametrize("study", STUDIES, ids=str)
@pytest.mark.parametrize(
    "more",
    [{}, {"on_scale": 1, "sets": (4, 3)}, {"monotonic": True}],
    ids=["plain", "general", "monotonic"],
)
def test_gradient_matches_differences(study, correlated, more):
    target = tuned(study, correlated, **more)[2]
    spread = SPREADS[more.get("on_scale", 0)]
    state, position = (
        target.empty_state(),
        np.random.default_rng(0).normal(0, spread, target.dimension),
    )
    expected = numerical_jacobian(lambda at: log_density(target, state, at)[0], position)
    np.testing.assert_allclose(log_density(target, state, position)[1], expected, 1e-5, 1e-6)


def natural(model, rows, target, position):
    """The values that the priors are about, and their log posterior written out directly."""
    state, priors = target.state_at(position), target.priors
    fixed, effects = state[: model.fixed], group_effects(model, rows, state)
    stretch = np.exp(priors.stretch @ fixed)
    linear, latent = priors.functions @ fixed, model.blocks["location"].stop
    linear[:latent] *= stretch
    cuts = cuts_at(model, given_effects(model, rows, effects), state)
    total = row_terms(model, rows.y, rows.weights, cuts, 0).log_p.sum()
    total += stats.t.logpdf(linear[:latent], 3, 0.2, 2.5).sum()
    total += stats.norm.logpdf(linear[latent:], -0.1, 0.3).sum()
    values = [linear]
    for factor, b in zip(model.covariance_factors(state), effects, strict=True):
        sds = np.linalg.norm(factor, axis=1)
        correlation = factor @ factor.T / np.outer(sds, sds)
        total += stats.gamma.logpdf(sds * stretch, 2.0, scale=0.5).sum()
        total += (ETA - 1) * np.linalg.slogdet(correlation)[1]
        total += stats.multivariate_normal.logpdf(b.T, cov=factor @ factor.T).sum()
        values += [sds * stretch, correlation[np.tril_indices(len(sds), -1)], b.ravel()]
    return np.concatenate(values), total


@pytest.mark.parametrize("study", STUDIES, ids=str)
@pytest.mark.parametrize("on_scale", [0, 1])
def test_density_is_the_posterior_times_the_jacobian(study, on_scale):
    model, rows, target = tuned(study, on_scale=on_scale)
    excess = []
    for position in np.random.default_rng(1).normal(
        0, 1.2 * SPREADS[on_scale], (3, target.dimension)
    ):
        jacobian = numerical_jacobian(lambda at: natural(model, rows, target, at)[0], position)
        expected = natural(model, rows, target, position)[1] + np.linalg.slogdet(jacobian)[1]
        excess.append(log_density(target, target.empty_state(), position)[0] - expected)
    assert np.ptp(excess) < 1e-5


@pytest.mark.parametrize("study", STUDIES[:5], ids=str)
def test_cuts_are_in_order_on_every_row_wherever_the_sampler_goes(study):
    model, rows, target = tuned(study)
    for position in np.random.default_rng(2).normal(0, 8, (50, target.dimension)):
        gaps = np.diff(model.cut_table(target.state_at(position)))
        assert (gaps[0] - rows.nominal.T @ gaps[1:]).min() > -1e-12


@pytest.mark.parametrize("random", ["intercept", "slope", "deep"])
def test_tuning_makes_the_posterior_nearly_standard_normal(random):
    target = tuned(("cumulative", "logit", "flexible", 0, 0, random))[2]
    state, origin = target.empty_state(), np.zeros(target.dimension)
    curvature = -numerical_jacobian(lambda at: log_density(target, state, at)[1], origin)
    assert np.abs(log_density(target, state, origin)[1]).max() < 0.2
    effects = curvature[len(target.root) :, len(target.root) :]
    np.testing.assert_allclose(effects, np.eye(len(effects)), atol=0.02)
    assert 0.5 < np.linalg.eigvalsh(curvature).min() < np.linalg.eigvalsh(curvature).max() < 2


def test_repeated_rows_merge_into_weights():
    rows = array_study("cumulative", "logit", nominal=1, scale=1, random="slope", count=20)[1]
    repeated = rows.take(np.r_[0:20, 3, 3, 7])
    distinct, places = merge_repeats(repeated)
    assert len(distinct) == 20
    np.testing.assert_array_equal(distinct.location[:, places], repeated.location)
    assert distinct.weights[places[3]] == pytest.approx(3 * rows.weights[3])
