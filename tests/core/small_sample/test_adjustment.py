"""The small-sample adjustment on arrays, against dense algebra and for the general model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, special, stats
from studies import RANDOM, array_study

from ordfit.core.estimation.estimate import estimate
from ordfit.core.estimation.problem import prepare
from ordfit.core.estimation.sandwich import Units
from ordfit.core.integration import marginal
from ordfit.core.integration.integrators import LAPLACE
from ordfit.core.likelihood.families import FAMILIES
from ordfit.core.likelihood.links import LINKS
from ordfit.core.likelihood.model import Model, RandomTerm
from ordfit.core.likelihood.rows import Groups, Rows
from ordfit.core.likelihood.thresholds import Thresholds
from ordfit.core.small_sample import leverage
from ordfit.core.small_sample.freedom import Satterthwaite


def adjusted(model, rows, cluster=None, small_sample=True):
    count = 0 if cluster is None else cluster.max() + 1
    strata = np.zeros(count, dtype=np.int32)
    units = Units(cluster, strata, np.ones(count), count - 1) if count else None
    problem = prepare(model, rows)
    return estimate(problem, integrator=LAPLACE, units=units, small_sample=small_sample)


def errors_and_df(model, found):
    root = found.covariance.root[: model.fixed]
    return np.linalg.norm(root, axis=1), found.covariance.freedom.df(root.T)


def binary_crossed():
    """Unequal groups: 14 people with slopes, crossed with 7 items."""
    rng, count = np.random.default_rng(2), 900
    person = rng.choice(14, count, p=np.arange(3, 17) / 133).astype(np.int32)
    item = rng.integers(7, size=count).astype(np.int32)
    x = np.array([rng.normal(size=count), person % 2, item % 2])
    level, slope = rng.normal(size=(2, 14))[:, person]
    y = level + slope * x[0] + rng.normal(size=7)[item] + rng.logistic(size=count) > 0
    z = np.array([np.ones(count), x[0]])
    random = (Groups(person, z, 14), Groups(item, z[:1], 7))
    terms = (RandomTerm(2, True), RandomTerm(1, True))
    model = Model(FAMILIES["cumulative"], LINKS["logit"], Thresholds("flexible", 1), 0, 3, 0, terms)
    return model, Rows(y.astype(np.int32), np.ones(count), x[:0], x, x[:0], None, random)


def test_a_crossed_design_with_slopes_agrees_with_dense_algebra():
    model, rows = binary_crossed()
    found, plain = adjusted(model, rows), adjusted(model, rows, small_sample=False)
    x = np.vstack([-np.ones(len(rows)), rows.location]).T
    eta, patterns, variances = x @ found.parameters[:4], [], []
    factors = model.covariance_factors(found.parameters)
    for groups, effects, factor in zip(rows.random, found.effects, factors, strict=True):
        eta += (effects.estimate[:, groups.codes] * groups.z).sum(axis=0)
        for j, k in zip(*np.tril_indices(len(factor)), strict=True):
            half = np.outer(groups.z[j], groups.z[k]) * (groups.codes[:, None] == groups.codes)
            patterns.append(half + half.T * (j != k))
            variances.append(factor[j] @ factor[k])
    weights = special.expit(eta) * special.expit(-eta)
    inverse = np.linalg.inv(np.diag(1 / weights) + np.tensordot(variances, patterns, 1))
    phi = np.linalg.inv(x.T @ inverse @ x)
    influence = phi @ x.T @ inverse
    moved = (inverse - inverse @ x @ influence) @ np.array(patterns)
    covariance = np.linalg.inv(np.einsum("kij,lji->kl", moved, moved) / 2)
    changes = influence @ np.array(patterns) @ influence.T
    step = covariance @ np.einsum("kij,ji->k", changes, np.linalg.inv(phi)) / 2
    slopes = np.einsum("kjj->kj", changes)
    df = 2 * phi.diagonal() ** 2 / np.einsum("kj,kl,lj->j", slopes, covariance, slopes)
    errors, ours = errors_and_df(model, found)
    assert ours == pytest.approx(df, rel=2e-3)
    gain = errors**2 - (plain.covariance.root[:4] ** 2).sum(axis=1)
    assert gain == pytest.approx(step @ slopes, rel=2e-3)
    assert found.parameters == pytest.approx(plain.parameters, abs=0)


def grouped(family, groups=8, each=60, **options):
    """A study whose first column is constant within groups, and whose groups differ."""
    model, rows, _ = array_study(family, "logit", count=groups * each, **options)
    rng, codes = np.random.default_rng(3), np.arange(len(rows), dtype=np.int32) // each
    shift, log_scale = rng.normal(0, [[0.8], [0.4]], (2, groups))[:, codes]
    y = np.searchsorted(
        [-2, -0.6, 0.6, 2], shift + np.exp(log_scale) * rng.logistic(size=len(rows))
    )
    if rows.threshold_set is not None:
        y = np.minimum(y, np.array(model.thresholds.counts)[rows.threshold_set])
    rows = replace(rows, y=y.astype(np.int32), location=np.array([codes % 2, rows.location[1]]))
    return model, rows, codes


def with_term(model, rows, codes, on_scale=0):
    groups = Groups(codes, np.ones((1 + on_scale, len(codes))), codes.max() + 1)
    term = RandomTerm(1 + on_scale, True, on_scale)
    return replace(model, random=(term,)), replace(rows, random=(groups,))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("options", [{}, {"nominal": 1}, {"scale": 1}, {"sets": (4, 2)}])
@pytest.mark.parametrize("on_scale", [0, 1])
def test_a_predictor_of_groups_has_the_groups_less_two(family, options, on_scale):
    model, rows, codes = grouped(family, **options)
    place = model.blocks["location"].start
    mixed = with_term(model, rows, codes, on_scale)
    for each, cluster in ((mixed, None), (mixed, codes), ((model, rows), codes)):
        df = errors_and_df(model, adjusted(*each, cluster))[1][place]
        # Groups with scales of their own are unequally precise, which costs degrees of freedom.
        assert (4.5 if on_scale else 5.9) < df < 6.1


@pytest.mark.parametrize("design", RANDOM)
def test_every_design_gets_degrees_of_freedom_and_no_smaller_errors(design):
    model, rows, _ = array_study("cumulative", "probit", random=design, count=240)
    errors, df = errors_and_df(model, adjusted(model, rows))
    plain = adjusted(model, rows, small_sample=False).covariance.root[: model.fixed]
    assert (df >= 1).all()
    assert (errors >= np.linalg.norm(plain, axis=1) * (1 - 1e-9)).all()


@pytest.mark.parametrize("robust", [False, True])
def test_sections_change_nothing(robust, monkeypatch):
    model, rows, codes = grouped("cumulative", groups=12, each=30)
    model, rows = with_term(model, rows, codes)
    whole = errors_and_df(model, adjusted(model, rows, codes if robust else None))
    monkeypatch.setattr(marginal, "SECTION_ROWS", 100)
    split = errors_and_df(model, adjusted(model, rows, codes if robust else None))
    assert np.array(split) == pytest.approx(np.array(whole), rel=1e-3)


def test_light_clusters_are_close_to_the_full_correction(monkeypatch):
    model, rows, codes = grouped("cumulative", groups=200, each=12)
    rows = replace(rows, location=np.array([codes < 4, codes % 10 == 0], dtype=float))
    errors, df = errors_and_df(model, adjusted(model, rows, codes))
    monkeypatch.setattr(leverage, "_FEW", 1000)
    full_errors, full_df = errors_and_df(model, adjusted(model, rows, codes))
    assert errors == pytest.approx(full_errors, rel=0.02)
    assert stats.t.ppf(0.975, df) == pytest.approx(stats.t.ppf(0.975, full_df), rel=0.015)


def test_several_contrasts_have_the_exact_f_and_hotelling_references():
    rank, df = 3, 9
    scaled = np.eye(rank)[None] * np.sqrt(2 / df)
    found = Satterthwaite(np.eye(rank), scaled, np.zeros((rank, rank))).reference(np.eye(rank))
    assert found[:2] == pytest.approx((df, 1))
    units = np.eye(rank**2).reshape(-1, rank, rank)
    wishart = (units + units.transpose(0, 2, 1)) / np.sqrt(2 * df)
    contrasts = linalg.hilbert(rank)
    found = Satterthwaite(np.eye(rank), wishart, np.eye(rank) / df).reference(contrasts)
    assert found[:3] == pytest.approx((df - rank + 1, (df - rank + 1) / df, (df + 1) / df))
    wilks, f = (df + 1) * np.log1p(7.0 / df), 7.0 * (df - rank + 1) / (df * rank)
    assert found.ratio_p_value(wilks, rank) == pytest.approx(stats.f.sf(f, rank, df - rank + 1))
