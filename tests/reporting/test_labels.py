"""The option `labels`, in tables and plots."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import ordfit as of
from ordfit.data.naming import Labels
from ordfit.record.naming import labels_for

WORDS = {
    "y": ("Answer", {1: "Never"}),
    "a": ("Alpha", {"yes": "Given"}),
    "b": {"yes": "Present", "no": "Absent"},
    "x": "Age",
    "id": "Person",
}


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({name: rng.choice(["no", "yes"], 300) for name in "ab"})
    data = data.assign(x=rng.uniform(1, 3, 300), id=np.arange(300) % 15, k=rng.integers(1, 4, 300))
    data["c"] = rng.choice(["$0 - $9", "a]:b", "z|1"], 300)
    data["y"] = np.digitize(rng.logistic(size=300) + rng.normal(size=15)[data["id"]], [-1, 1]) + 1
    return of.fit("y ~ a * b + log(x) + c + factor(k) + (1 | id)", data)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("a[yes]", "Alpha [Given]"),
        ("a[yes]:b[yes]", "Alpha [Given] × b [Present]"),
        ("a:b", "Alpha × b"),
        ("log(x)", "log(Age)"),
        ("1|2", "Never|2"),
        ("a[yes] @ 1|2", "Alpha [Given] @ Never|2"),
        ("Intercept, b[yes] | id", "Intercept, b [Present] | Person"),
        ("scale(a[yes])", "scale(Alpha [Given])"),
        ("factor(k)[2]", "factor(k)[2]"),
        ("c[a]:b]", "c[a]:b]"),
        ("Estimate of a slope", "Estimate of a slope"),
    ],
)
def test_terms(fit, term, words):
    assert labels_for(WORDS, fit).term(term) == words


def test_levels_may_hold_the_signs_that_join_terms(fit):
    labels = labels_for({"c": {"a]:b": "Odd", "$0 - $9": "Poor"}, "k": "Kids"}, fit)
    assert labels.term("c[a]:b]:factor(k)[2]") == "c [Odd] × Kids [2]"
    assert labels.contrast("z|1 - ($0 - $9)", ["c"]) == "z|1 - (Poor)"


def test_a_level_keeps_to_its_variable_in_contrasts(fit):
    assert "Given - no" in of.table(of.avg_comparisons(fit), labels=WORDS)
    pairs = of.avg_predictions(fit, variables=["a", "b"], type="mean").pairs()
    assert "no Present - Given Absent" in of.table(pairs, labels=WORDS)


def test_a_bare_answer_does_not_name_a_number(fit):
    labels = labels_for({1: "Never"}, fit)
    assert (labels(1, "category"), labels(1.0, "x")) == ("Never", "1")


@pytest.mark.parametrize("wrong", [{"A ": "?"}, {"a": {"Yes": "?"}}, {"a[1]": "?"}, {7: "?"}])
def test_a_label_that_matches_nothing_is_refused(fit, wrong):
    result = of.avg_predictions(fit, variables="a")
    for call in (
        lambda: of.table(fit, labels=wrong),
        lambda: of.table(result, labels=wrong),
        lambda: result.plot(labels=wrong, ax=Figure()),
        lambda: of.plot.coefficients(fit, labels=wrong, ax=Figure()),
    ):
        with pytest.raises(of.OrdfitError, match="matches no variable"):
            call()


def test_one_dict_serves_every_plot_of_a_model(fit):
    def texts(draw, *given):
        draw(*given, labels=WORDS, ax=(figure := Figure()))
        return " / ".join(" ".join(text.get_text().split()) for text in figure.findobj(Text))

    assert "Alpha [Given] × b [Present]" in texts(of.plot.coefficients, fit)
    assert "Alpha: Given - no" in texts(of.avg_comparisons(fit, type="mean").plot)
    assert "Present" in texts(of.plot.probabilities, fit, "b")
    assert "Present" in texts(of.avg_predictions(fit, variables="b", type="mean").ranks().plot)


def test_terms_of_an_unknown_model():
    assert Labels({"my x": "Age"}).term("my x:g") == "Age × g"


def test_every_plot_resolves_labels():
    assert all(hasattr(getattr(of.plot, name), "__wrapped__") for name in of.plot.__all__)


def test_notes_titles_and_tables_of_checks(fit):
    means = of.avg_predictions(fit, by="a", type="mean")
    assert "each subgroup of Alpha" in of.table(means, labels=WORDS)
    assert of.table(means.ranks(), labels=WORDS).title.endswith(": Answer")
    cuts = of.dichotomized(of.fit("rating ~ contact", of.example("wine")))
    table = of.table(cuts, labels={"contact": "Skin", 1: "None"})
    assert "None|2" in table
    assert "Skin [yes]" in table
    assert table.to_csv() == cuts.to_csv()


def test_a_note_is_labelled_once(fit):
    labels = labels_for({"x": "x in years"}, fit)
    assert labels.prose(labels.prose("Predictors: x at 2.")) == "Predictors: x in years at 2."
