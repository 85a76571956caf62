"""What the report says: its findings, its words for variables, and its checks."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import ordfit as of
from ordfit.cli import main
from ordfit.reporting.checks import SHARES, run_checks
from ordfit.reporting.document import compose
from ordfit.reporting.page import Chart, Equation
from ordfit.reporting.shares import compare_shares
from ordfit.reporting.subject import Subject
from ordfit.reporting.web import render

pytestmark = pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")
AGREE = ["Strongly disagree", "Disagree", "Agree", "Strongly agree"]
EASE = {"q1": 0.0, "q2": 2.0, "q3": -2.0, "q4": 1.0, "q5": -1.0}


def draw(rng, eta):
    return np.digitize(eta + rng.logistic(size=len(eta)), [-1.5, 0, 1.5])


def words(page):
    return re.sub(r"<[^>]*>", "", render(page).decode().partition("<body>")[2])


def chart_of(page):
    return next(item for item in page.sections["Findings"] if isinstance(item, Chart))


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame({"v1": rng.choice(["north", "south"], 120)})
    trait = rng.normal(size=120) + 1.5 * (wide["v1"] == "south")
    for name, ease in EASE.items():
        wide[name] = pd.Categorical.from_codes(draw(rng, trait + ease), AGREE, ordered=True)
    wide.attrs["labels"] = {"v1": "Region"} | {n: f"Do you agree? - Claim {n[1]}" for n in EASE}
    return of.stack(wide, "q1:q5")


@pytest.fixture(scope="module")
def plain():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"age": rng.normal(40, 10, 600), "f": rng.choice(list("abc"), 600)})
    return data.assign(y=draw(rng, (data["age"] - 40) / 10 + (data["f"] == "c")))


@pytest.mark.parametrize("items", ["item", "(1 | item)"])
def test_a_question_s_items_are_ranked_by_their_top_two_answers_in_the_file_s_words(survey, items):
    page = compose(of.fit(f"response ~ v1 + {items} + (1 | person)", survey, nagq=1))
    bars = chart_of(page).bars
    assert (page.title, next(iter(page.sections))) == ("Do you agree?", "Findings")
    assert [bar.label for bar in bars] == [f"Claim {n}" for n in "24153"]
    observed = survey["response"].isin(AGREE[2:]).groupby(survey["item"]).mean()
    assert [bar.place for bar in bars] == pytest.approx(sorted(observed)[::-1], abs=0.05)
    assert re.search(r"What matters\n.*\n?Region: \d+% for “south”", words(page))


def test_the_top_answers_are_the_agreeing_ones_whichever_way_the_scale_runs(survey):
    ahead, back = (compose(of.fit("response ~ v1", survey, reverse=way)) for way in (False, True))
    assert chart_of(back).title == chart_of(ahead).title
    assert [bar.figure for bar in chart_of(back).bars] == [b.figure for b in chart_of(ahead).bars]


def test_labels_name_variables_and_levels_and_must_match(plain):
    fit = of.fit("y ~ scale(age) + f", plain)
    text = words(compose(fit, labels={"age": "Years", "f": {"c": "Sea"}, "y": {3: "Always"}}))
    for expected in ("one SD of Years", "Years (per SD)", "for “Sea”", "2 or “Always”"):
        assert expected in text
    with pytest.raises(of.OrdfitError, match="'agee' matches no"):
        compose(fit, labels={"agee": "Years"})


@pytest.mark.parametrize(
    ("scheme", "row", "said", "weights"),
    [
        ("sum", 0, "f = a rather than the average of all its levels", [2 / 3, -1 / 3, -1 / 3]),
        ("deviation", 1, "f = c rather than a", [-1, 0, 1]),
        ("helmert", 0, "half the change in f from a to b", [-1 / 2, 1 / 2, 0]),
        (
            "helmert",
            1,
            "1/3 of the change in f from the average of a and b to c",
            [-1 / 6, -1 / 6, 1 / 3],
        ),
        ("successive", 1, "f = c rather than b", [0, -1, 1]),
    ],
)
def test_contrast_codes_are_worded_as_the_comparison_that_they_estimate(
    plain, scheme, row, said, weights
):
    found = of.odds_ratios(of.fit("y ~ f", plain, contrasts={"f": scheme})).frame.iloc[row]
    assert found["sentence"].startswith(f"With {said}, ")
    levels = np.r_[0, of.fit("y ~ f", plain).coef]
    assert np.log(found["estimate"]) == pytest.approx(levels @ weights, abs=1e-6)


def test_a_trait_of_people_is_not_said_to_change_within_one(survey):
    fit = of.fit("response ~ v1 + item + (1 | person)", survey, nagq=1)
    between, within, *_ = of.odds_ratios(fit).frame["sentence"]
    assert "for the same person" in within
    assert "the same person" not in between
    assert "the same person" not in of.odds_ratios(replace(fit, design=None)).frame["sentence"][0]


def test_the_equation_centres_a_centred_scale_column(plain):
    model = compose(of.fit("y ~ age", plain, scale="~ age")).sections["Model"]
    lines = [re.sub("<[^>]*>", "", own.markup) for own in model if isinstance(own, Equation)]
    assert lines[2].endswith(f"(agei − {plain['age'].mean():.6g})")


def test_overlap_is_not_called_imprecision_where_an_effect_is_clear(plain):
    data = plain.assign(twin=plain["age"] + np.random.default_rng(2).normal(0, 4, 600))
    text = words(compose(of.fit("y ~ age + twin + f", data)))
    assert re.search(r"errors of age \(.{9}\)\. Even so", text)
    assert re.search(r"errors of twin \(.{9}\)\. That may be why", text)


def test_an_omitted_slope_and_a_singular_fit_reach_the_findings_and_the_methods():
    rng = np.random.default_rng(3)
    g, x = np.repeat(np.arange(30), 20), np.tile([-0.5, 0.5], 300)
    data = pd.DataFrame({"g": g, "x": x, "y": draw(rng, 3 * rng.normal(size=30)[g] * x)})
    first, *_, methods = re.split(
        "\nEffects\n|\nMethods\n", words(compose(of.fit("y ~ x + (1 | g)", data, nagq=1)))
    )
    assert "Effects differ between groups (x by g)" in first
    for expected in ("groups (x by g)", "the fit is singular"):
        assert expected in methods


@pytest.mark.parametrize("options", [{}, {"cluster": "school"}])
def test_a_curve_in_the_last_predictor_is_found_by_its_shares(plain, options):
    data = plain.assign(y=draw(np.random.default_rng(4), ((plain["age"] - 40) / 8) ** 2 - 1))
    fit = of.fit("y ~ f + age", data.assign(school=data.index % 60), **options)
    checks = run_checks(Subject.of(fit, None))
    assert [checks.failed(own) for own in checks.made if own.question is SHARES] == [["age"]]


def test_independent_shares_have_exact_binomial_tails(plain):
    fit = of.fit("y ~ f", plain)
    cells = of.observed_expected(fit, "f", nsim=0).frame
    law, count = (
        stats.binom(cells["n"], cells["expected"]),
        (cells["n"] * cells["observed"]).round(),
    )
    least = 2 * np.minimum(law.cdf(count), law.sf(count - 1)).min()
    found = compare_shares(Subject.of(fit, None), ["f"]).iloc[0]
    assert found["outside"] == (2 * np.minimum(law.cdf(count), law.sf(count - 1)) < 0.05).sum()
    assert found["p_value"] == pytest.approx(min(12 * least, 1))


def test_a_true_model_with_robust_errors_seldom_raises_an_alarm():
    rng, alarms = np.random.default_rng(5), 0
    for _ in range(30):
        x, w = rng.normal(size=200), special.expit(rng.normal(size=200))
        fit = of.fit("y ~ x", {"x": x, "w": w, "y": draw(rng, x)}, sampling_weights="w")
        alarms += bool(run_checks(Subject.of(fit, None)).faults())
    assert alarms <= stats.binom(30, 0.05).ppf(0.999)


@pytest.mark.parametrize("formula", ["response ~ v1 + (1 | person)", "response ~ v1"])
def test_one_person_s_answers_are_not_shown_as_a_subgroup_s(survey, formula):
    data = survey.assign(v1=survey["v1"].mask(survey["person"] == 1, "lone"))
    page = compose(of.fit(formula, data))
    sections = {name: page.sections[name] for name in ("Findings", "Effects", "Checks")}
    text = words(replace(page, sections=sections))
    assert "lone" not in text.replace("alone", "")
    assert "too few participants" in text


def test_the_references_are_those_that_the_methods_cite(survey):
    fit = of.fit("response ~ v1 + (1 | person)", survey, nagq=1)
    methods, _, *works = compose(fit, labels={"v1": "Firth, 1993"}).sections["Methods"]
    assert "treatment contrasts against “north”" in methods
    cited = {"Bürkner", "Liddell", "McCullagh", "Satterthwaite"}
    assert {work.text.partition(",")[0] for work in works} == cited
    assert all(name in methods for name in cited)


def test_the_command_takes_labels_and_never_advises_python(plain, tmp_path, monkeypatch):
    monkeypatch.setattr("ordfit.reporting.budget._EACH_CHECK", 1)
    plain.assign(g=plain.index % 30).to_csv(file := tmp_path / "data.csv", index=False)
    flags = ["--label", "age=Years", "-o", str(page := tmp_path / "report.html")]
    assert main(["report", str(file), "y ~ age + (1 | g)", *flags]) == 0
    text = page.read_text(encoding="utf-8")
    assert all(own in text for own in ("Years:", "Run ordfit random."))
    assert not re.search(r"Python&#x27;s|\b(of|fit)\.[a-z]", text)
