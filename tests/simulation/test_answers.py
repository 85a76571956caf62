from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from studies import array_study

import ordfit as of
from ordfit.core.likelihood.information import log_likelihood
from ordfit.simulation.answers import draw_answers, draw_sample
from ordfit.uncertainty import Posterior

WINE = of.example("wine")


@pytest.fixture(scope="module")
def mixed():
    return of.fit("rating ~ temp + (1 | judge)", WINE)


@pytest.mark.parametrize(
    ("family", "link", "nominal"),
    [
        ("cumulative", "logit", 0),
        ("cumulative", "loglog", 0),
        ("cumulative", "log-gamma", 0),
        ("cumulative", "probit", 1),
        ("sequential", "cloglog", 1),
        ("adjacent", "cauchit", 0),
    ],
)
def test_answers_follow_the_likelihood(family, link, nominal):
    model, rows, parameters = array_study(family, link, nominal=nominal, scale=1)
    row, rng = replace(rows.take(slice(1)), weights=np.ones(1)), np.random.default_rng(1)
    answers = (replace(row, y=np.array([k], np.int32)) for k in range(5))
    expected = 20_000 * np.exp([log_likelihood(model, one, parameters)[0] for one in answers])
    singly = draw_answers(model, row.take(np.zeros(20_000, dtype=int)), parameters, rng)
    counted, _ = draw_sample(model, row, parameters, rng, np.array([20_000]))
    assert stats.chisquare(np.bincount(singly), expected).pvalue > 0.001
    assert stats.chisquare(counted.weights, expected).pvalue > 0.001


def test_effects_are_kept_or_fresh(mixed):
    effects = mixed.ranef()["estimate"].to_numpy()
    kept, fresh = (
        mixed.simulate(400, random=random, seed=1).astype(int).groupby(WINE["judge"]).mean()
        for random in ("fitted", "population")
    )
    assert np.corrcoef(kept.mean(axis=1), effects)[0, 1] > 0.99
    assert fresh.mean(axis=1).std() < 0.1 * kept.mean(axis=1).std()
    assert fresh.std(axis=1).mean() > 1.5 * kept.std(axis=1).mean()


def test_rows_of_one_new_group_share_an_effect(mixed):
    new = pd.DataFrame({"temp": "cold", "judge": [77, 77, 78, None, None]})
    answers = mixed.simulate(3000, newdata=new, random="fitted", seed=1).astype(int)
    together = np.corrcoef(answers)
    assert together[0, 1] > 0.1
    assert max(abs(together[0, 2]), abs(together[3, 4])) < 0.06


def test_frequencies_give_separate_answers():
    counted = WINE.groupby(["temp", "rating"], observed=True).size().reset_index(name="n")
    answers = of.fit("rating ~ temp", counted, weights="n").simulate(seed=1)
    assert answers.index.value_counts().sort_index().tolist() == counted["n"].tolist()
    assert answers.groupby(level=0)["sim_1"].nunique().max() > 1
    with pytest.raises(of.OrdfitError, match="whole numbers"):
        of.fit("rating ~ temp", counted, weights=counted["n"] + 0.5).simulate()


def test_labels_keep_their_order_and_empty_categories_stay_empty():
    levels = ["low", "never", "high"]
    data = WINE.assign(y=np.where(WINE["rating"].astype(int) > 2, "high", "low"))
    with pytest.warns(of.OrdfitWarning, match="Nobody"):
        fit = of.fit("y ~ temp", data, levels=levels)
    answers = fit.simulate(seed=1)["sim_1"]
    assert answers.cat.categories.tolist() == levels
    assert set(answers) == {"low", "high"}


def test_a_posterior_gives_each_replicate_its_own_draw():
    fit = of.fit("rating ~ temp", WINE)
    draws = np.tile(fit.parameters, (2, 1))
    draws[:, :4] += [[50], [-50]]
    answers = replace(fit, uncertainty=Posterior(parameters=draws)).simulate(20, seed=1)
    assert (answers.nunique() == 1).all()
    assert set(answers.iloc[0]) == {1, 5}


def test_a_continuous_response_keeps_its_distribution():
    rng = np.random.default_rng(1)
    x = rng.normal(size=3000)
    data = pd.DataFrame({"x": x, "y": special.expit(x + rng.logistic(size=3000))})
    answers = of.fit("y ~ x", data).simulate(seed=1)["sim_1"]
    assert stats.ks_2samp(answers, data["y"]).pvalue > 0.05


def test_a_seed_repeats_and_bad_options_are_refused(mixed):
    assert mixed.simulate(2, seed=4).equals(mixed.simulate(2, seed=4))
    for bad in ({"nsim": 0}, {"seed": -1}, {"random": "new"}, {"sed": 1}):
        with pytest.raises(of.OrdfitError, match=next(iter(bad))):
            mixed.simulate(**bad)
