import numpy as np
import pandas as pd
import pytest

import ordfit as of
from ordfit.formulas import build_design, parse_formula

WORDS = ["low", "mid", "high"]


@pytest.fixture
def data():
    y = np.array([1, 2, 4, 4, 2, 1])
    word = np.array(WORDS)[y // 2]
    ranked = pd.Categorical(word, WORDS, ordered=True)
    return pd.DataFrame({"y": y, "half": y + 0.5, "word": word, "ranked": ranked, "x": range(6)})


@pytest.mark.parametrize(
    ("left", "levels", "codes"),
    [
        ("factor(y, ordered = TRUE)", [1, 2, 4], [0, 1, 2]),
        ("factor(y, ordered = T)", [1, 2, 4], [0, 1, 2]),
        ("as.ordered(as.factor(y))", [1, 2, 4], [0, 1, 2]),
        ("as.numeric(as.character(factor(y)))", [1, 2, 4], [0, 1, 2]),
        ("as.integer(half)", [1, 2, 4], [0, 1, 2]),
        ("as.numeric(half)", [1.5, 2.5, 4.5], [0, 1, 2]),
        ("as.integer(factor(y))", [1, 2, 3], [0, 1, 2]),
        ("as.integer(ranked)", [1, 2, 3], [0, 1, 2]),
        ("ordered(y, 1L:5L)", [1, 2, 3, 4, 5], [0, 1, 3]),
        ("ordered(y, levels = rev(seq(1, 4)))", [4, 3, 2, 1], [3, 2, 0]),
        ("ordered(word, levels = c('low', 'mid', 'high'))", WORDS, [0, 1, 2]),
        ("as.numeric(factor(word, c('high', 'mid', 'low')))", [1, 2, 3], [2, 1, 0]),
        ("factor(y, labels = c('low', 'mid', 'high'))", WORDS, [0, 1, 2]),
        ("factor(y, levels = 1:4, labels = c('a', 'a', 'b', 'c'))", ["a", "b", "c"], [0, 0, 2]),
    ],
)
def test_a_response_as_r_reads_it(data, left, levels, codes):
    design = build_design(f"{left} ~ x", data)
    response = design.blueprint.response
    assert (response.levels.tolist(), design.y[:3].tolist()) == (levels, codes)
    assert response.encode(design.frame[response.name]).tolist() == design.y.tolist()
    parsed = design.blueprint.parsed
    assert parse_formula(str(parsed)) == parsed


def test_a_relabelled_response_is_saved_with_its_rows_and_leaves_the_data_alone(tmp_path):
    wine = of.example("wine")
    formula = "factor(rating, 1:5, c('a', 'a', 'b', 'c', 'c')) ~ ."
    data = wine[["rating", "temp"]]
    fit = of.fit(formula, data, reverse=True)
    merged = data.assign(rating=data.rating.map({1: 3, 2: 3, 3: 2, 4: 1, 5: 1}))
    assert fit.coef.to_numpy() == pytest.approx(of.fit("rating ~ temp", merged).coef)
    assert data.rating.equals(wine.rating)
    fit.save(tmp_path / "fit.json", data=True)
    assert of.load(tmp_path / "fit.json").design.y.tolist() == fit.design.y.tolist()
    assert of.fit(fit.formula, data).levels == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("formula", "options", "first_line"),
    [
        ("factor(word, ordered = TRUE) ~ x", {}, "no order of its own"),
        ("as.integer(word) ~ x", {}, "no order of its own"),
        ("factor(y, levels = 1:3) ~ x", {}, "holds 4"),
        ("factor(y, levels = 1:4) ~ x", {"levels": [1, 2, 4]}, "Keep one"),
        ("factor(y, levels = lv) ~ x", {}, "Write out the levels"),
        ("factor(y, labels = c('a', 'b')) ~ x", {}, "2 labels for 3 levels"),
        ("factor(y, labels = c('a', 'b', 'a')) ~ x", {}, "not neighbours"),
        ("factor(y, seq(1, 5, 0)) ~ x", {}, "must reach its end"),
        ("y ~ factor(x, labels = 1:6)", {}, "Only the response"),
        ("y ~ brms::cs(word)", {}, "nominal='~ word'"),
        ("y ~ rcs(x, 4)", {}, "ns(x"),
        ("y ~ s(x, k = 5)", {}, "ns(x"),
        ("y | thres(4) ~ x", {}, "levels=["),
        ("y | weights(x) ~ 1", {}, "weights='x'"),
        ("cbind(y, x) ~ 1", {}, "weights="),
        ("y ~ x", {"family": "sratio"}, "family='sequential'."),
        ("y ~ x", {"family": "cratio", "link": "cloglog"}, "'sequential' and link='loglog'"),
        ("y ~ x", {"family": "acat(parallel = TRUE)"}, "family='adjacent'"),
        ("y ~ x", {"family": "cumulative('probit')"}, "'cumulative' and link='probit'"),
        ("y ~ x", {"link": "logistic"}, "link='logit'"),
    ],
)
def test_the_first_line_of_a_refusal_shows_the_way(data, formula, options, first_line):
    with pytest.raises(of.OrdfitError) as refusal:
        of.fit(formula, data, **options)
    assert first_line in str(refusal.value).splitlines()[0]


@pytest.mark.parametrize("option", ["weights", "sampling_weights"])
@pytest.mark.parametrize("kind", [int, float, str])
@pytest.mark.parametrize("empty", [1, 3, 5])
def test_a_category_of_weight_0_stays(option, kind, empty):
    y = np.r_[np.tile(np.arange(1, 6), 2), 99, -9]
    w = np.where(np.isin(y, [empty, 99, -9]), 0, np.arange(1, 13))
    data = pd.DataFrame({"y": y.astype(kind), "x": np.arange(12) // 5, "w": w})
    with pytest.warns(of.OrdfitWarning, match=f"Nobody chose {empty} "):
        fit = of.fit("y ~ x", data, **{option: "w"})
    assert fit.levels == [1, 2, 3, 4, 5]
    assert fit.loglik == pytest.approx(of.fit("y ~ x", data[w > 0], **{option: "w"}).loglik)
