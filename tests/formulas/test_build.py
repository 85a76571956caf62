import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from ordfit import OrdfitError, limits
from ordfit.formulas import build_design

LEARNT = "y ~ scale(x) + poly(x, 3) + bs(x, 5) + ns(x, 4) + I((x - median(x)) / sd(x)) + center(x)"


def test_labels_terms_and_variables(study):
    design = build_design("y ~ a * flag + factor(k) + poly(x, 2) + offset(x / 10)", study)
    location = design.blueprint.location
    assert location.columns == (
        *("a[q]", "a[r]", "flag[TRUE]", "factor(k)[2]", "factor(k)[10]"),
        *("poly(x, 2)[1]", "poly(x, 2)[2]", "a[q]:flag[TRUE]", "a[r]:flag[TRUE]"),
    )
    assert location.spans[-1] == slice(7, 9)
    assert [term.variables for term in location.terms][2:] == [("k",), ("x",), ("a", "flag")]
    levels = {name: variable.levels for name, variable in design.blueprint.variables.items()}
    assert levels == {"a": ("p", "q", "r"), "flag": (False, True), "k": (1, 2, 10), "x": ()}
    assert_allclose(design.matrices.offset, study.x / 10)
    assert design.matrices.location.flags.c_contiguous
    assert design.matrices.scale.shape == design.matrices.nominal.shape == (0, 60)
    assert design.cautions == ()


def test_a_categorical_keeps_its_order_and_loses_unused_levels(study):
    study["a"] = pd.Categorical(study.a, ["z", "r", "q", "p"], ordered=True)
    study["band"] = pd.cut(study.x, [0, 5, 10])
    columns = build_design("y ~ a + band", study).blueprint.location.columns
    assert columns == ("a[q]", "a[p]", "band[(5, 10]]")


@pytest.mark.parametrize(
    ("formula", "nominal", "location", "specific"),
    [
        ("y ~ a * x", "~ x", ("a[q]", "a[r]", "a[q]:x", "a[r]:x"), ("x",)),
        ("y ~ a * x", "~ x:a", ("a[q]", "a[r]", "x"), ("a[q]:x", "a[r]:x")),
        ("y ~ a:x", "x", ("a[q]:x", "a[r]:x"), ("x",)),
    ],
)
def test_a_nominal_term_leaves_the_location_but_not_its_coding(
    study, formula, nominal, location, specific
):
    blueprint = build_design(formula, study, nominal=nominal).blueprint
    assert (blueprint.location.columns, blueprint.nominal.columns) == (location, specific)


def test_the_thresholds_stay_the_intercept(study):
    design = build_design("y ~ 0 + a", study)
    assert design.blueprint.location.columns == ("a[q]", "a[r]")
    assert "intercept" in design.cautions[0]


def test_dot_leaves_out_weights_and_groups(study):
    design = build_design("y ~ . - flag + (1 | school/room)", study, weights="k")
    assert design.blueprint.formula == "y ~ x + a + (1 | school) + (1 | school:room)"


def test_a_changed_formula_rebuilds_on_the_same_rows(study):
    study.loc[100, "x"] = np.nan
    design = build_design("y ~ x + a", study, contrasts={"a": "sum"})
    smaller = build_design(design.blueprint.parsed.drop("a"), design.frame, contrasts={"a": "sum"})
    assert_array_equal(smaller.matrices.location, design.matrices.location[:1])


def test_random_terms(study):
    design = build_design("y ~ (1 | school/room) + (0 + a || room)", study)
    school, room, slopes = design.blueprint.random
    assert (school.group, room.group, school.levels) == ("school", "school:room", ("1", "2", "3"))
    labels = np.array(room.levels)[design.matrices.random[1].codes]
    assert labels.tolist() == (study.school.astype(str) + ":" + study.room).tolist()
    assert (slopes.columns, slopes.correlated) == (("a[p]", "a[q]", "a[r]"), False)
    assert_array_equal(design.matrices.random[2].z, pd.get_dummies(study.a).T)


@given(st.lists(st.integers(0, 4), min_size=30, max_size=30).filter(lambda w: w.count(0) < 15))
def test_weights_are_repeated_rows(weights):
    data = pd.DataFrame({"y": [1, 2] * 15, "x": np.random.default_rng(2).normal(size=30)})
    weighted = build_design(LEARNT, data, weights=np.add(weights, [1, 1] + [0] * 28))
    repeated = build_design(
        LEARNT, weighted.frame.loc[weighted.frame.index.repeat(weighted.weights)]
    )
    expected = repeated.blueprint.encode(weighted.frame).location
    assert_allclose(weighted.matrices.location, expected, atol=1e-10)


def test_polynomials_of_years_are_orthonormal():
    data = {"y": [1, 2] * 50, "x": 1e6 + np.arange(100.0)}
    columns = build_design("y ~ poly(x, 10)", data).matrices.location
    assert_allclose(columns @ columns.T, np.eye(10), atol=1e-9)


def test_large_data_need_no_second_copy_and_blocks_agree():
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(600_000, 10))).add_prefix("x")
    data["y"], data["a"] = rng.integers(1, 5, 600_000), rng.integers(0, 10, 600_000)
    tracemalloc.start()
    design = build_design("y ~ . - a + factor(a) + I(x0 - mean(x0))", data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # Without copy-on-write, the fit must keep its own copy of the frame.
    kept = design.frame.memory_usage().sum() if pd.__version__.startswith("2.") else 0
    assert peak - kept < 1.2 * design.matrices.location.nbytes
    assert_allclose(design.matrices.location[-1], data.x0 - data.x0.mean(), atol=1e-12)
    assert_array_equal(design.matrices.location[-2], data.a == 9)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ flg", {}, "no column 'flg'. Did you mean 'flag'"),
        ("y ~ . - scool", {}, "Did you mean 'school'"),
        ("~ x", {}, "no response"),
        (None, {}, "formula comes first"),
        ("y ~ log(y)", {}, "cannot also be a predictor"),
        ("y ~ log(k - 1)", {}, r"log\(k - 1\) is infinite or undefined in row 1\d\d, where k is 1"),
        ("y ~ I(sqrt(-x) > 1)", {}, r"sqrt\(-x\) is infinite or undefined"),
        ("y ~ log(a)", {}, "a holds text"),
        ("y ~ I(a == 'pp')", {}, "never 'pp'. Did you mean 'p'"),
        ("y ~ I(x > 100)", {}, "False in every usable row"),
        ("y ~ scale(x * 0)", {}, "0 in every row"),
        ("y ~ scale(x * 1e200)", {}, "too large"),
        ("y ~ poly(x * 1e200)", {}, "too large"),
        ("y ~ poly(k, 3)", {}, "needs 4 different values"),
        ("y ~ poly(x, 1e9)", {}, "from 1 to 25"),
        ("y ~ bs(x, df = 1e9)", {}, "from 3 to 60"),
        ("y ~ ns(x, knots = 100)", {}, "must lie between"),
        ("y ~ factor(k, levels = 1:2)", {}, "leave out 10"),
        ("y ~ (factor(x) | school)", {}, "60 effects"),
        ("y ~ factor(x):factor(-x):a", {}, "10,800 columns"),
        ("y ~ x", {"scale": "y ~ x"}, "one-sided"),
        ("y ~ x", {"nominal": "~ offset(x)"}, "main formula"),
        ("y ~ x", {"nominal": "~ (1 | room)"}, "main formula"),
        ("y ~ x", {"reverse": "no"}, "True or False"),
    ],
)
def test_refusals(study, formula, options, message):
    with pytest.raises(OrdfitError, match=message):
        build_design(formula, study, **options)


def test_refuses_too_many_cells(study, monkeypatch):
    monkeypatch.setattr(limits, "DESIGN_CELLS", 100)
    with pytest.raises(OrdfitError, match="largest term, a, takes 2"):
        build_design("y ~ x + a", study)


def test_refuses_two_columns_with_one_label(study):
    with pytest.raises(OrdfitError, match="Two coefficients"):
        build_design("y ~ x:k + `x:k`", study.assign(**{"x:k": study.x}))


def test_booleans_are_labelled_as_in_r(study):
    def labels(formula, **options):
        return build_design(formula, study, **options).blueprint.location.columns

    assert labels("y ~ flag:x") == ("flag[FALSE]:x", "flag[TRUE]:x")
    assert labels("y ~ flag", contrasts="successive") == ("flag[TRUE - FALSE]",)
    assert labels("y ~ flag", contrasts={"flag": {"on": [-1, 1]}}) == ("flag[on]",)


def test_r_s_package_prefixes_and_as_integer(study):
    written = build_design("y ~ splines::ns(x, 3) + as.integer(x)", study)
    plain = build_design("y ~ ns(x, 3) + trunc(x)", study)
    assert_array_equal(written.matrices.location, plain.matrices.location)
