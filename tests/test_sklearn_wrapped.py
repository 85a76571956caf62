"""The classifier inside the parts of scikit-learn that recode the classes or pass weights on."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from ratings import ratings
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ordfit as of
from ordfit.sklearn import (
    OrdinalClassifier,
    log_score,
    neg_log_scorer,
    neg_ranked_probability_scorer,
    ranked_probability_score,
)

pytestmark = pytest.mark.filterwarnings("ignore:Nobody chose")

DATA = ratings()
X, Y = DATA[["x", "item"]].to_numpy(float), DATA["y"].to_numpy()
ORDER = ["poor", "fair", "good", "great"]
WORDS = np.array(ORDER)[Y - 1]
FOLDS = KFold(7, shuffle=True, random_state=0)


def held_out(model, y, **options):
    return cross_val_predict(model, X, y, cv=FOLDS, method="predict_proba", **options)


def in_threads(model, y):
    with parallel_config("threading"):
        return held_out(model, y, n_jobs=2, pre_dispatch=2)


def bagging(model):
    return BaggingClassifier(model, 3, random_state=0)


def voting(model):
    return VotingClassifier(
        [("a", model), ("b", make_pipeline(StandardScaler(), model))], voting="soft"
    )


def searching(model):
    return GridSearchCV(
        model, {"link": ["logit", "cloglog"]}, scoring=neg_ranked_probability_scorer, cv=FOLDS
    )


WRAPPED = {
    "cross_val_predict": held_out,
    "threads": in_threads,
    "bagging": lambda model, y: bagging(model).fit(X, y).predict_proba(X),
    "voting": lambda model, y: voting(model).fit(X, y).predict_proba(X),
    "nested": lambda model, y: held_out(voting(bagging(model)), y),
    "search": lambda model, y: voting(searching(model)).fit(X, y).predict_proba(X),
}


@pytest.mark.parametrize("wrapped", WRAPPED.values(), ids=WRAPPED)
@pytest.mark.parametrize(
    ("classes", "levels"),
    [
        (ORDER, ORDER),
        (ORDER, ["awful", *ORDER]),
        ([1, 2, 3, 4], [1, 2, 3, 4]),
        ([2, 0, 3, 1], [2, 0, 3, 1]),
        ([0, 1, 3, 4], range(5)),
        (["8", "9", "10", "11"], None),
    ],
)
def test_recoded_classes_keep_their_order(wrapped, classes, levels):
    found = wrapped(OrdinalClassifier(levels=levels), np.array(classes)[Y - 1])
    assert_allclose(found, wrapped(OrdinalClassifier(), Y - 1)[:, np.argsort(classes)], atol=1e-6)


def test_held_out_probabilities_are_those_of_direct_fits():
    """One fold lacks the lowest class, so that its codes 1 to 3 are all among the levels."""
    y = np.r_[1, np.maximum(Y[1:], 2)]
    model, wanted = OrdinalClassifier(levels=[1, 2, 3, 4]), np.empty((len(y), 4))
    found = held_out(model, y)
    for train, test in FOLDS.split(X):
        wanted[test] = model.fit(X[train], y[train]).predict_proba(X[test])
    assert_allclose(found, wanted)


@pytest.mark.parametrize("wrapped", list(WRAPPED.values())[:5], ids=list(WRAPPED)[:5])
@pytest.mark.parametrize("y", [WORDS, pd.Series(pd.Categorical(WORDS, ORDER, ordered=True))])
def test_recoded_text_is_never_taken_alphabetically(wrapped, y):
    with pytest.raises(of.OrdfitError, match=r"needs levels="):
        wrapped(OrdinalClassifier(), y)


def test_a_users_own_codes_are_not_taken_for_the_levels():
    with pytest.raises(of.OrdfitError, match="its levels are"):
        OrdinalClassifier(levels=ORDER).fit(X, Y - 1)


def test_stacking_trains_on_the_right_order():
    model = OrdinalClassifier(levels=ORDER)
    stack = StackingClassifier([("a", model)], cv=FOLDS).fit(X, WORDS)
    direct = stack.final_estimator_.__sklearn_clone__().fit(held_out(model, WORDS), WORDS)
    assert_allclose(
        stack.predict_proba(X), direct.predict_proba(model.fit(X, WORDS).predict_proba(X))
    )


@pytest.mark.parametrize("ensemble", [bagging, voting])
def test_an_ensemble_predicts_labels_and_is_scored_in_their_order(ensemble):
    words = ensemble(OrdinalClassifier(levels=ORDER)).fit(X, WORDS)
    numbers = ensemble(OrdinalClassifier()).fit(X, Y)
    assert_array_equal(words.predict(X), np.array(ORDER)[numbers.predict(X) - 1])
    wanted = ranked_probability_score(Y, numbers.predict_proba(X))
    assert_allclose(neg_ranked_probability_scorer(words, X, WORDS), -wanted)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("several", [False, True])
def test_a_search_fits_and_scores_with_fractional_weights(routing, several):
    weights = np.random.default_rng(0).uniform(0.2, 3, len(Y))
    both = {"score": neg_log_scorer, "rps": neg_ranked_probability_scorer}
    with sklearn.config_context(enable_metadata_routing=routing):
        model = OrdinalClassifier(levels=ORDER)
        search = GridSearchCV(
            model.set_fit_request(sample_weight=True) if routing else model,
            {"link": ["logit"]},
            scoring=both if several else neg_log_scorer,
            refit=False,
            cv=FOLDS,
            error_score="raise",
        ).fit(X, WORDS, sample_weight=weights)
    train, test = next(FOLDS.split(X))
    p = OrdinalClassifier().fit(X[train], Y[train], weights[train]).predict_proba(X[test])
    wanted = log_score(Y[test], p, sample_weight=weights[test])
    assert_allclose(search.cv_results_["split0_test_score"], -wanted)
