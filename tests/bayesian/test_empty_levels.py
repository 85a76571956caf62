"""Declared levels that nobody chose leave a posterior alone, and stay in its output."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ordfit as of

pytestmark = pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")
SHORT = {"seed": 1, "chains": 1, "draws": 300, "warmup": 150, "target_accept": 0.85}


def slider(centre, spread):
    x = np.repeat([0, 1], 30)
    latent = 2 * x + np.random.default_rng(0).logistic(size=60)
    return pd.DataFrame({"x": x, "y": (centre + spread * latent).round().astype(int)})


@pytest.mark.parametrize("family", ["cumulative", "sequential", "adjacent"])
@pytest.mark.parametrize(
    ("threshold", "centre", "spread"),
    [
        ("flexible", 50, 6),
        ("equidistant", 75, 2),
        ("symmetric", 48, 2),
        ("symmetric", 44, 6),
        ("symmetric2", 50, 2),
    ],
)
def test_a_slope_on_a_slider_is_near_the_likeliest(family, threshold, centre, spread):
    data = slider(centre, spread)
    options = {"family": family, "threshold": threshold, "levels": range(101)}
    post = of.bayes("y ~ x", data, **options, **SHORT)
    likeliest = of.fit("y ~ x", data, **options).coef["x"]
    assert post.coef["x"] == pytest.approx(likeliest, abs=0.5 * post.draws()["x"].std())
    assert list(post.predict().columns) == list(range(101))


@pytest.mark.parametrize("priors", ["default", "brms", {"threshold": "normal(0, 3)"}])
def test_many_empty_levels_change_no_draw(priors):
    declared, seen = (
        of.bayes("y ~ x", slider(50, 6), levels=levels, priors=priors, **SHORT)
        for levels in (range(101), None)
    )
    pd.testing.assert_frame_equal(declared.draws(), seen.draws())


def test_equidistant_thresholds_ignore_how_far_the_scale_reaches():
    data = slider(150, 2)
    wide, narrow = (
        of.bayes("y ~ x", data, threshold="equidistant", levels=levels, **SHORT | {"draws": 8000})
        for levels in (range(200), range(data.y.min() - 1, data.y.max() + 2))
    )
    assert wide.draws()["spacing"].mean() == pytest.approx(narrow.draws()["spacing"].mean(), 0.01)
    assert wide.priors[0].distribution.endswith(f"on {data.y.min()}|{data.y.min() + 1}")


def test_a_prior_on_a_cut_gives_the_posterior_on_a_grid():
    data = pd.DataFrame({"y": [5, 6, 7], "n": [3, 4, 2]})
    options = {"threshold": "equidistant", "levels": range(1, 8), "weights": "n"}
    post = of.bayes("y ~ 1", data, **options, seed=1)
    cut, step = np.meshgrid(np.linspace(-8, 6, 400), (np.arange(600) + 0.5) / 60)
    below = [stats.logistic.cdf(cut + k * step) for k in (-1, 0, 1)]
    density = (below[1] - below[0]) ** 3 * (below[2] - below[1]) ** 4 * (1 - below[2]) ** 2
    density *= stats.t.pdf(cut, 3, 0, 2.5) * stats.t.pdf(step, 3, 0, 2.5)
    assert post.thresholds["5|6"] == pytest.approx(np.average(cut, weights=density), abs=0.05)
    assert post.draws()["spacing"].mean() == pytest.approx(np.average(step, weights=density), 0.03)


@pytest.mark.parametrize("threshold", ["flexible", "symmetric"])
def test_every_level_stays_in_the_output(threshold, tmp_path):
    data = slider(48, 2)
    post = of.bayes("y ~ x", data, levels=range(101), threshold=threshold, **SHORT)
    check = of.predictive_check(post, nsim=20).to_pandas()
    assert check["count"].tolist() == np.bincount(data.y, minlength=101).tolist()
    assert (check["estimate"][check["count"] > 0] > 0).all()
    assert len(of.avg_predictions(post).to_pandas()) == 101
    assert np.isfinite(of.loo(post).elpd)
    post.save(tmp_path / "post.json")
    pd.testing.assert_frame_equal(of.load(tmp_path / "post.json").predict(data), post.predict(data))


def test_a_few_empty_levels_and_all_of_a_priors_keep_a_probability(wine):
    post = of.bayes("rating ~ temp", wine, levels=range(7), **SHORT)
    assert 0 < post.predict()[0].mean() < 0.03
    prior = of.bayes("rating ~ temp", wine, levels=range(11), prior_only=True, **SHORT)
    assert len(prior.thresholds) == 10
