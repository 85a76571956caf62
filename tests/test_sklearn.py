import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ratings import ratings
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import ordfit as of
from ordfit.sklearn import (
    OrdinalClassifier,
    log_score,
    neg_log_scorer,
    neg_ranked_probability_scorer,
    ranked_probability_score,
)

DATA = ratings().assign(w=lambda data: data.index % 4)
X, Y = DATA[["x", "item"]], DATA["y"]
ORDER = ["poor", "fair", "good", "great"]
WORDS = np.array(ORDER)[Y - 1]


@pytest.mark.filterwarnings("ignore::ordfit.OrdfitWarning")  # The checks' classes are separable.
@parametrize_with_checks([OrdinalClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"family": "sequential", "link": "cloglog"},
        {"family": "adjacent", "threshold": "equidistant"},
        {"link": "log-gamma"},
        {"firth": True},
    ],
)
@pytest.mark.parametrize("layout", ["C", "F"])
def test_it_is_the_fit_of_the_formula(options, layout):
    fit = of.fit("y ~ x + item", DATA, weights="w", **options)
    features = np.array(X, order=layout)
    model = OrdinalClassifier(**options).fit(features, Y, sample_weight=DATA["w"])
    assert_allclose(model.coef_, fit.coef, rtol=1e-6)
    assert_allclose(model.thresholds_, fit.thresholds, rtol=1e-6)
    assert_allclose(model.predict_proba(features), fit.predict(DATA), rtol=1e-6)


def test_wine_matches_r():
    wine = of.example("wine")
    features = np.column_stack([wine["temp"] == "warm", wine["contact"] == "yes"])
    model = OrdinalClassifier().fit(features, wine["rating"])
    assert_allclose(model.coef_, [2.5031, 1.5278], atol=1e-4)


@pytest.mark.parametrize(
    ("y", "levels"),
    [
        (WORDS, ORDER),
        (pd.Series(pd.Categorical(WORDS, ORDER, ordered=True)), None),
        (pl.Series(WORDS, dtype=pl.Enum(ORDER)), None),
        ((Y + 7).astype(str), None),
        (np.array(["one", "two", "three", "four"])[Y - 1], None),
        (Y / 2, [0.5, 1, 1.5, 2]),
    ],
)
def test_classes_keep_their_order_and_scikit_learns_columns(y, levels):
    model, plain = OrdinalClassifier(levels=levels).fit(X, y), OrdinalClassifier().fit(X, Y)
    assert_allclose(model.coef_, plain.coef_)
    assert_array_equal(model.classes_, np.unique(np.asarray(y)))
    assert_array_equal(model.predict(X), model.levels_[plain.predict(X) - 1])
    loss = -plain.model_.loglik / len(Y)
    assert_allclose(log_loss(model.levels_[Y - 1].astype(str), by_text(model)), loss)
    assert_allclose(neg_log_scorer(model, X, y), -loss)
    assert_allclose(*(neg_ranked_probability_scorer(*a) for a in [(model, X, y), (plain, X, Y)]))


def by_text(model):
    return model.predict_proba(X)[:, np.argsort(model.classes_.astype(str))]


def test_text_without_an_order_is_refused():
    with pytest.raises(of.OrdfitError, match=r"levels=\["):
        OrdinalClassifier().fit(X, WORDS)


def test_a_class_that_nobody_chose_keeps_its_column():
    with pytest.warns(of.OrdfitWarning, match="Nobody chose"):
        model = OrdinalClassifier(levels=["awful", *ORDER]).fit(X, WORDS)
    assert model.predict_proba(X).any(axis=0).tolist() == [False, True, True, True, True]


def test_a_grid_search_over_a_pipeline():
    encode = make_column_transformer(
        (OneHotEncoder(drop="first"), ["kind"]), ("passthrough", ["x"])
    )
    search = GridSearchCV(
        make_pipeline(encode, OrdinalClassifier(levels=ORDER)),
        {"ordinalclassifier__threshold": ["flexible", "symmetric2"]},
        scoring=neg_ranked_probability_scorer,
        error_score="raise",
    ).fit(DATA, WORDS)
    fit = of.fit("y ~ kind + x", DATA, threshold=search.best_estimator_[-1].threshold)
    wanted = ranked_probability_score(Y, fit.predict())
    assert_allclose(neg_ranked_probability_scorer(search, DATA, WORDS), -wanted)


def test_scorers_serve_other_classifiers():
    ours, theirs = (
        cross_val_score(LogisticRegression(), X, Y, scoring=scoring)
        for scoring in (neg_log_scorer, "neg_log_loss")
    )
    assert_allclose(ours, theirs)


def test_scores_by_hand():
    p = [[0.2, 0.5, 0.3], [0.0, 0.4, 0.6]]
    options = {"levels": [1, 2, 3], "sample_weight": [3, 1]}
    assert_allclose(ranked_probability_score([1, 3], p, **options), (3 * 0.73 + 0.16) / 4)
    assert_allclose(log_score([1, 3], p, **options), -np.log(0.2**3 * 0.6) / 4)
    assert log_score([2, 1], p, levels=[1, 2, 3]) == np.inf
    binary = np.array([[0.9, 0.1], [0.3, 0.7], [0.6, 0.4]])
    assert_allclose(
        ranked_probability_score([0, 1, 1], binary), brier_score_loss([0, 1, 1], binary[:, 1])
    )
    for bad, message in [(p, "3 columns.*levels="), ([[0.5, 0.6]] * 2, "add up to 1")]:
        with pytest.raises(of.OrdfitError, match=message):
            ranked_probability_score([1, 3], bad)


def test_a_class_that_training_lacked_is_scored_in_its_place():
    model = OrdinalClassifier().fit(X[Y != 2], Y[Y != 2])
    p = np.insert(model.predict_proba(X), 1, 0.0, axis=1)
    assert_allclose(neg_ranked_probability_scorer(model, X, Y), -ranked_probability_score(Y, p))


def test_the_fit_inside_holds_no_rows_and_can_be_saved(tmp_path):
    named = X.set_axis(["y", "item no."], axis=1)
    model = OrdinalClassifier().fit(named, Y)
    assert len(pickle.dumps(model)) < X.to_numpy().nbytes
    model.model_.save(tmp_path / "model.json")
    assert_allclose(of.load(tmp_path / "model.json").predict(named), model.predict_proba(named))


def test_without_scikit_learn_the_extra_is_named():
    code = "import sys; sys.modules['sklearn'] = None; import ordfit.sklearn"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "ordfit[sklearn]"' in result.stderr
