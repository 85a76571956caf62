"""`fit.update` and `of.common_rows` give what the same calls written out would."""

import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

import ordfit as of
from ordfit.formulas import parse_formula
from ordfit.formulas.changes import changed_formula

pytestmark = pytest.mark.filterwarnings("ignore:.*boundary fit")


@pytest.fixture
def data():
    rng = np.random.default_rng(2)
    g, x = np.arange(480) // 20, rng.normal(size=480)
    y = np.searchsorted([-1, 0, 1], x + rng.normal(size=24)[g] + rng.logistic(size=480))
    frame = pd.DataFrame({"y": y, "x": x, "g": g, "stratum": g // 6, "N": 30, "wg": 1.0 + g % 3})
    frame = frame.assign(w=rng.uniform(1, 3, 480), z=rng.normal(size=480), dose=frame.index % 4)
    frame = frame.assign(item=rng.choice(list("abc"), 480), gappy=frame["z"].mask(g == 3))
    return frame.assign(**{f"rep{k}": frame["w"] * (g % 8 != k) * 8 / 7 for k in range(8)})


def same(found, expected):
    pd.testing.assert_frame_equal(found.tidy(), expected.tidy())


@pytest.mark.parametrize(
    ("old", "change", "new"),
    [
        ("y ~ a", ". ~ . + b", "y ~ a + b"),
        ("y ~ a * b", "~ . - b:a", "y ~ a + b"),
        ("y ~ a + b", ". ~ .^2", "y ~ a + b + a:b"),
        ("y ~ a + b", ". ~ . * c - a:c", "y ~ a + b + c + b:c"),
        ("y ~ 1", ". + a", "y ~ a"),
        ("y ~ a + offset(o)", "`my y` ~ .", "`my y` ~ a + offset(o)"),
        ("y ~ a + (a | g) + (1 | h)", ". ~ . - (1 + a | g)", "y ~ a + (1 | h)"),
        ("y ~ a + (1 | g)", ". ~ . + (a | g)", "y ~ a + (1 + a | g)"),
        ("y ~ (1 | g)", ". ~ . + (0 + a | g)", "y ~ (1 | g) + (0 + a | g)"),
        ("y ~ (1 | s/r)", ". ~ . - (1 | s:r)", "y ~ (1 | s)"),
        ("ordered(y, levels = 1:3) ~ a", ". ~ b", "ordered(y, levels = 1:3) ~ b"),
        ("~ 1", "~ . + a", "~ a"),
    ],
)
def test_a_dot_stands_for_the_old_side(old, change, new):
    assert changed_formula(parse_formula(old), change) == new


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ item", {"reverse": True, "contrasts": "sum", "firth": True, "weights": "wg"}),
        ("y ~ item + factor(dose)", {"contrasts": {"item": "b", "dose": "poly"}}),
        ("y ~ item", {"contrasts": {"item": [1, 0, -3]}, "levels": [3, 2, 1, 0], "robust": True}),
        ("y ~ (1 | g)", {"robust": True, "threshold": "equidistant"}),
        ("ordered(y, levels = 0:3) ~ z", {"reverse": True}),
        ("y ~ mo(dose)", {"thresholds_by": "item", "family": "sequential", "scale": "~ z"}),
        ("y ~ z + (1 | p | g)", {"scale": "~ (1 | p | g)", "nagq": 1, "small_sample": False}),
        ("y ~ gappy", {"sampling_weights": "w", "cluster": "g", "strata": "stratum", "fpc": "N"}),
        ("y ~ z", {"sampling_weights": "w", "cluster": "g", "subset": "g > 3", "nominal": "~ z"}),
        ("y ~ z", {"sampling_weights": "w", "replicate_weights": "rep*", "replicates": "jk1"}),
        ("y ~ (1 | g)", {"sampling_weights": "w", "group_weights": {"g": "wg"}}),
        ("factor(y, levels = 0:3, labels = c('a', 'a', 'b', 'c')) ~ z", {}),
    ],
)
def test_every_option_is_carried(data, formula, options, tmp_path):
    fit = of.fit(formula, data, **options)
    expected = of.fit(f"{formula} + x", data, link="probit", **options)
    same(fit.update(". ~ . + x", link="probit"), expected)

    fit.save(tmp_path / "fit.json")
    update = partial(of.load(tmp_path / "fit.json").update, ". ~ . + x", data=data, link="probit")
    try:
        updated = update()
    except of.OrdfitError as error:
        lost = set(re.findall(r"(\w+)=", str(error)))
        assert lost.isdisjoint({"contrasts", "firth", "nagq", "scale", "thresholds_by"})
        updated = update(**{name: ({"reverse": False} | options).get(name) for name in lost})
    same(updated, expected)


def test_a_pickle_holds_no_row_that_was_left_out(data):
    data = data.assign(note=np.where(data["gappy"].isna(), "withdrew", "stayed").astype(object))
    fit = of.fit("y ~ gappy", data, weights="wg")
    stored = pickle.dumps(fit)
    assert b"withdrew" not in stored
    same(pickle.loads(stored).update(data=data), fit)
    with pytest.raises(of.OrdfitError, match="pickled"):
        pickle.loads(stored).update()


def test_the_scale_takes_a_dot_or_goes(data):
    fit = of.fit("y ~ x", data, scale="~ z")
    same(fit.update(scale="~ . + x"), of.fit("y ~ x", data, scale="~ z + x"))
    same(fit.update(scale=None), of.fit("y ~ x", data))


def test_rows_stay_when_a_variable_with_gaps_goes(data):
    design = {"sampling_weights": "w", "cluster": "g", "strata": "stratum"}
    fit = of.fit("y ~ x + gappy", data, **design)
    smaller = fit.update(". ~ . - gappy")
    same(smaller, of.fit("y ~ x", data, subset="g != 3", **design))
    assert [smaller.update(link="probit").nobs, smaller.update(subset=None).nobs] == [460, 480]
    assert smaller.update(data=data.head(400)).nobs == 400
    assert smaller.sample.dropped == fit.sample.dropped
    assert fit.update(link="probit").sample.dropped == fit.sample.dropped


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ gappy"])
def test_later_edits_change_nothing(data, formula):
    weights = data["wg"].to_numpy().copy()
    fit = of.fit(formula, data, weights=weights, levels=iter(range(4)))
    weights[:], data.loc[:99, ["x", "gappy"]] = 1, 0.0
    same(fit.update(), fit)


@pytest.mark.parametrize("index", [None, np.arange(480) % 7])
def test_common_rows_let_fits_be_compared(data, index):
    data = data if index is None else data.set_axis(index)
    small = of.fit("y ~ x", data)
    with pytest.warns(of.OrdfitWarning, match="460 of the 480"):
        large = small.update(". ~ . + gappy")
    with pytest.raises(of.OrdfitError, match="common_rows"):
        of.anova(small, large)
    fits = of.common_rows({"small": small, "large": large})
    assert fits["large"] is large
    same(fits["small"], of.fit("y ~ x", data.dropna()))
    assert of.anova(fits).to_pandas()["df"][1] == 1


def test_other_frames_are_matched_by_their_index(data):
    whole, part = of.fit("y ~ x", data), data.dropna()
    same(of.common_rows(whole, of.fit("y ~ z", part))[0], of.fit("y ~ x", part))
    with pytest.raises(of.OrdfitError, match="index"):
        of.common_rows(whole, of.fit("y ~ z", part.reset_index()))


def test_pooled_and_bootstrapped_fits(data):
    frames = [data.assign(z=data["z"].sample(frac=1, random_state=k).to_numpy()) for k in range(3)]
    small, large = (of.pool([of.fit(f, own) for own in frames]) for f in ("y ~ z", "y ~ z + x"))
    same(small.update(". ~ . + x"), large)
    drawn = of.bootstrap(of.fit("y ~ z", data), 20, seed=1, jobs=1)
    same(drawn.update(". ~ x"), of.fit("y ~ x", data))


@pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")
def test_a_posterior_keeps_its_priors_and_seed(data, tmp_path):
    pytest.importorskip("nutpie")
    options = {"priors": {"x": "normal(0, 0.1)"}, "seed": 3, "draws": 50, "chains": 1}
    fit, expected = (of.bayes(formula, data, **options) for formula in ("y ~ x", "y ~ x + z"))
    same(fit.update(". ~ . + z"), expected)
    fit.save(tmp_path / "fit.json")
    update = partial(of.load(tmp_path / "fit.json").update, ". ~ . + z", data=data)
    same(update(priors=options["priors"]), expected)
    with pytest.raises(of.OrdfitError, match="priors="):
        update()


def test_mistakes_are_named(data, tmp_path):
    fit = of.fit("y ~ x", data)
    fit.save(tmp_path / "fit.json", data=True)
    for said, call in {
        "has no term z": lambda: fit.update(". ~ . - z"),
        r"one ~.\s+\. ~ \. ~ z": lambda: fit.update(". ~ . ~ z"),
        "link": lambda: fit.update(lnk="probit"),
        "data=": lambda: fit.update(data),
        "loaded": of.load(tmp_path / "fit.json").update,
    }.items():
        with pytest.raises(of.OrdfitError, match=said):
            call()
