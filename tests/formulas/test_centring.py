import json

import numpy as np
import pandas as pd
import pytest

import ordfit as of
from ordfit.formulas import Blueprint, build_design


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    columns = {"x": rng.normal(size=900), "g": rng.choice(["a", "b"], 900)}
    frame = pd.DataFrame(columns).assign(
        year=rng.integers(2000, 2020, 900), age=rng.uniform(20, 70, 900), n=rng.integers(1, 4, 900)
    )
    latent = 0.8 * frame.x + np.exp(0.03 * (frame.year - 2010)) * rng.logistic(size=900)
    return frame.assign(y=1 + np.searchsorted([-1, 0.2, 1.5], latent), flag=1 * (frame.g == "b"))


@pytest.mark.parametrize("scale", ["{}", "g * {}", "g / {}", "x * {}", "flag * {} + age"])
def test_a_year_is_fitted_as_if_centred(data, scale):
    raw, centred = (
        of.fit("y ~ x", data, scale="~ " + scale.format(year), weights="n")
        for year in ("year", "center(year)")
    )
    figures = ["estimate", "std_error"]
    assert raw.tidy()[figures].to_numpy() == pytest.approx(centred.tidy()[figures], abs=1e-6)
    new = data.head(3).assign(year=[1990, 2005, 2030])
    assert raw.predict(new).to_numpy() == pytest.approx(centred.predict(new), abs=1e-6)
    tests = [of.drop1(fit).to_pandas().statistic.to_numpy() for fit in (raw, centred)]
    assert tests[0] == pytest.approx(tests[1], abs=1e-4)


@pytest.mark.parametrize(
    "scale",
    ["g:age", "age + g:age", "age:year", "age * year", "x:age", "poly(age, 2, raw = TRUE) * g"],
)
def test_centring_changes_no_model_and_leaves_no_column_far_from_0(data, scale):
    centred = build_design("y ~ x", data, scale=f"~ {scale}").matrices.scale
    raw = build_design(f"y ~ {scale}", data).matrices.location
    basis = np.vstack([centred, np.ones(len(data))]).T
    assert basis @ np.linalg.lstsq(basis, raw.T)[0] == pytest.approx(raw.T, abs=1e-6)
    assert (centred.min(axis=1) <= 0).all()
    assert (centred.max(axis=1) >= 0).all()


@pytest.mark.parametrize("scale", ["flag", "g", "x", "I(age > 40)", "scale(age, center = FALSE)"])
def test_what_has_an_origin_keeps_it(data, scale):
    design = build_design(f"y ~ {scale}", data, scale=f"~ {scale}")
    assert np.array_equal(design.matrices.scale, design.matrices.location)
    assert "scale_centres" not in design.blueprint.to_dict()


def test_the_summary_gives_the_centre_and_the_location_keeps_its_own(data):
    fit = of.fit("y ~ year", data, scale="~ year + I(-age)", weights="n")
    assert f"centred: year at {np.average(data.year, weights=data.n):.6g} and I(-age)" in repr(fit)
    assert fit.design.matrices.location[0].tolist() == data.year.tolist()


def test_other_terms_are_centred_as_a_fit_would(data):
    small, large = (build_design("y ~ x", data, scale=s, weights="n") for s in (None, "~ g * year"))
    assert small.centred(large.blueprint.scale) == large.blueprint.scale


@pytest.mark.parametrize("scale", ["~ g * year", "~ g:age"])
def test_a_saved_model_keeps_the_centre(data, scale, tmp_path):
    fit = of.fit("y ~ x", data, scale=scale)
    fit.save(tmp_path / "fit.json")
    assert of.load(tmp_path / "fit.json").predict(data.head()).equals(fit.predict(data.head()))


@pytest.mark.parametrize("centres", [{"year": [1.0, 2.0]}, {"x": [1.0]}, {"year": ["a"]}, []])
def test_damaged_centres_are_refused(data, centres):
    stored = json.loads(json.dumps(build_design("y ~ x", data, scale="~ year").blueprint.to_dict()))
    with pytest.raises(of.OrdfitError, match="damaged"):
        Blueprint.from_dict(stored | {"scale_centres": centres})


def test_specify_centres_on_given_rows_only(data):
    fit = of.fit("y ~ x", data, scale="~ year")
    again = of.specify("y ~ x", fit.coef, fit.thresholds, scale="~ year", data=data)
    assert again.predict(data).to_numpy() == pytest.approx(fit.predict(data))
    typed = of.specify("y ~ 1", {"scale(age)": 0.1}, [1.0], scale="~ age")
    assert typed.predict({"age": [10]}).iloc[0, 0] == pytest.approx(1 / (1 + np.exp(-1 / np.e)))


def test_a_bootstrap_is_in_the_same_unit(data):
    fit = of.fit("y ~ x", data, scale="~ year")
    drawn = of.bootstrap(fit, 60, seed=1, jobs=1)
    assert drawn.tidy().std_error.to_numpy() == pytest.approx(fit.tidy().std_error, rel=0.35)


@pytest.mark.parametrize("offset", ["", " + offset(x / 2)"])
def test_scale_test_centres_as_a_fit_does(data, offset):
    close = data.assign(year=2000 + (data.year - 2000) / 10)
    plain, wider = (of.fit(f"y ~ x + year{offset}", close, scale=s) for s in (None, "~ year"))
    statistic = of.scale_test(plain, "year").to_pandas().statistic[0]
    assert statistic == pytest.approx(2 * (wider.loglik - plain.loglik), abs=1e-4)
