"""Concordance, proper scores and calibration: against R, closed forms and fresh data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ordfit as of
from ordfit.core.prediction.scores import concordance
from ordfit.sklearn import log_score, ranked_probability_score

R = json.loads((Path(__file__).parent / "r" / "validation.json").read_text())
DATA, FORMULA = pd.DataFrame(R["data"]), "y ~ x1 + x2 + x3 + x4 + x5 + x6"
quiet = pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")


def figures(result, column="estimate"):
    return result.frame.set_index("term")[column]


def own(fit, draws=4, **options):
    return of.validate(fit, draws=draws, seed=1, jobs=1, **options)


@pytest.mark.parametrize("seed", range(12))
def test_concordance_counts_every_pair(seed):
    rng = np.random.default_rng(seed)
    y, x, w = rng.integers(2 + seed**2, size=60), rng.integers(9, size=60), rng.random(60)
    pairs = np.outer(w, w) * (y[:, None] > y)
    expected = (pairs * (1 + np.sign(x[:, None] - x)) / 2).sum() / pairs.sum()
    assert concordance(y, x, w) == pytest.approx(expected)


def test_concordance_and_its_optimism_match_r():
    fit = of.fit(FORMULA, DATA)
    result = own(fit, 400)
    assert figures(result, "apparent")["somers_d"] == pytest.approx(R["dxy"])
    assert figures(result, "optimism")["somers_d"] == pytest.approx(R["optimism"], abs=0.012)
    assert figures(of.validate(fit, DATA, weights="w"))["concordance"] == pytest.approx(
        R["weighted"]
    )
    unrounded = of.fit("z ~ x1 + x2", DATA)
    assert figures(of.validate(unrounded, DATA))["somers_d"] == pytest.approx(R["continuous"])


def test_thresholds_alone_have_closed_forms(wine):
    result = of.validate(of.fit("rating ~ 1", wine), wine)
    p = wine["rating"].value_counts(normalize=True).sort_index().to_numpy()
    expected = [0.5, 0, -p @ np.log(p), p.cumsum() @ (1 - p.cumsum())]
    assert figures(result).to_numpy() == pytest.approx(expected)
    for column in ("predicted", "observed"):
        assert result.calibration[column].to_numpy() == pytest.approx(1 - p.cumsum()[:-1])


@quiet
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("rating ~ temp", {"family": "adjacent", "nominal": "~ contact"}),
        ("rating ~ temp", {"family": "sequential", "scale": "~ contact", "reverse": True}),
        ("rating ~ temp", {"link": "log-gamma", "levels": [0, 1, 2, 3, 4, 5]}),
        ("rating ~ temp", {"firth": True, "threshold": "equidistant"}),
        ("rating ~ temp", {"sampling_weights": "n", "cluster": "judge"}),
        ("rating ~ temp", {"weights": "n"}),
        ("rating ~ contact + (1 | judge)", {"thresholds_by": "temp"}),
        ("rating ~ temp + (1 | judge/contact)", {}),
        ("rating ~ temp + (1 | judge)", {"scale": "~ (1 | judge)"}),
    ],
)
def test_every_kind_scores_its_own_predictions(wine, formula, options):
    wine = wine.assign(n=1 + np.arange(len(wine)) % 5)
    fit = of.fit(formula, wine, **options)
    weights = wine["n"] if "n" in options.values() else None
    p, given = fit.predict(random="population"), {"levels": fit.levels, "sample_weight": weights}
    expected = [f(wine["rating"], p, **given) for f in (log_score, ranked_probability_score)]
    new, result = of.validate(fit, wine, random="population", weights=weights), own(fit)
    assert figures(new).to_numpy()[2:] == pytest.approx(expected)
    assert figures(result, "apparent").to_numpy() == pytest.approx(figures(new).to_numpy())
    assert figures(result, "optimism").drop("log_score").abs().max() < 0.3


@quiet
def test_posteriors_and_pooled_fits(wine, plain):
    post = of.bayes("rating ~ temp + contact", wine, seed=1, chains=1, draws=100)
    result = own(post)
    assert figures(result, "apparent")["log_score"] == pytest.approx(
        log_score(wine["rating"], post.predict())
    )
    assert "without the priors" in result
    other = of.fit(plain.formula, wine.assign(contact=wine["contact"].to_numpy()[::-1]))
    each = [
        figures(own(fit), "apparent").to_numpy() for fit in (plain, other, of.pool(plain, other))
    ]
    assert each[2] == pytest.approx((each[0] + each[1]) / 2)


@pytest.mark.parametrize("reverse", [False, True])
def test_a_continuous_response_is_scored_in_bands(reverse):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": (x := rng.normal(size=4000)), "y": x + rng.normal(size=4000)})
    fit = of.fit("y ~ x", data[:1000], link="probit", reverse=reverse)
    result, corrected = of.validate(fit, data[1000:]), own(fit)
    assert figures(result)["somers_d"] == pytest.approx(0.5, abs=0.03)  # 2 asin(√½) / π
    assert figures(corrected).to_numpy() == pytest.approx(figures(result).to_numpy(), rel=0.08)
    assert (result.calibration["observed"] - result.calibration["predicted"]).abs().mean() < 0.03
    apparent = figures(corrected, "apparent").to_numpy()
    assert figures(of.validate(fit, data[:1000])).to_numpy() == pytest.approx(apparent)


def people(rng, count, items):
    """Eight idle predictors vary between people, so resampling rows would miss their optimism."""
    person, item = np.divmod(np.arange(count * len(items)), len(items))
    data = pd.DataFrame(rng.normal(size=(count, 8))[person]).add_prefix("x")
    latent = rng.normal(0, 2, count)[person] + items[item] + rng.logistic(size=len(item))
    return data.assign(y=np.digitize(latent, [-1, 1]), person=person, item=item)


@quiet
@pytest.mark.parametrize("terms", ["(1 | person)", "(1 | item) + (1 | person)"])
def test_whole_people_are_resampled(terms):
    rng = np.random.default_rng(0)
    items = rng.normal(size=10)
    data, fresh = people(rng, 40, items), people(rng, 2000, items).drop(columns="person")
    fit = of.fit(f"y ~ {' + '.join(data.filter(like='x'))} + {terms}", data, nagq=1)
    result, truth = own(fit, 30), figures(of.validate(fit, fresh))
    assert "40 whole groups of 'person'" in result.notes[0]
    assert ("fitted effects of item" in result.notes[1]) == ("item" in terms)
    errors = [(figures(result, name) - truth).abs() for name in ("estimate", "apparent")]
    assert (errors[0] < errors[1]).all()
    assert figures(result, "optimism")["concordance"] > 0.04


def test_a_shared_group_that_a_resample_lacks_is_new():
    data = people(np.random.default_rng(0), 30, np.linspace(-4, 4, 8))
    data.loc[data["person"] == 0, "item"] -= 8
    fit = of.fit("y ~ 1 + (1 | person) + (1 | item)", data, nagq=1)
    assert abs(figures(own(fit, 12), "optimism")["concordance"]) < 0.04


def test_weights_count_as_repeated_rows():
    housing = of.example("housing")
    fit = of.fit("sat ~ infl + type", housing, weights="n", levels=["low", "medium", "high"])
    weighted = of.validate(fit, housing, weights="n")
    with pytest.warns(of.OrdfitWarning, match="counts once"):
        repeated = of.validate(fit, housing.loc[housing.index.repeat(housing["n"])])
    pd.testing.assert_frame_equal(weighted.frame, repeated.frame)
    pd.testing.assert_frame_equal(weighted.calibration, repeated.calibration)
    assert abs(figures(own(fit, 30), "optimism")["concordance"]) < 0.01


def test_a_lost_category_is_left_out_of_the_log_score():
    fit = of.fit("y ~ x1", DATA.assign(y=[5, *DATA["y"][1:]]))
    with pytest.warns(of.OrdfitWarning, match="rare category"):
        assert abs(figures(own(fit, 30), "optimism")["log_score"]) < 0.15


def test_the_plot_shows_the_table(plain):
    from matplotlib.figure import Figure

    result = own(plain)
    figure = of.plot.calibration(result, ax=Figure(), labels={"rating[2]": "mild"})
    assert figure.axes[1].get_title() == "rating above mild"
    drawn = np.vstack([ax.lines[1].get_xydata() for ax in figure.axes])
    assert drawn == pytest.approx(result.calibration[["predicted", "observed"]].to_numpy())


def test_bad_requests(plain, wine):
    assert "left out: 36" in of.validate(plain, wine.assign(rating=wine["rating"][:36]))
    for arguments, words in [
        ({"newdata": wine.drop(columns="rating")}, "rating"),
        ({"newdata": wine.assign(rating=9)}, "9"),
        ({"newdata": wine, "draws": 10}, "for the bootstrap"),
        ({"random": "fitted"}, "only with newdata"),
        ({"cluster": "jugde"}, "judge"),
        ({"draws": 1}, "draws"),
    ]:
        with pytest.raises(of.OrdfitError, match=words):
            of.validate(plain, **arguments)
