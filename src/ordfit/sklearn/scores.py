"""Proper scores for predicted probabilities. Lower is better, so the scorers negate them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.metadata_routing import MetadataRequest

from ordfit.arrays import Floats, Ints
from ordfit.core.prediction.scores import mean_log_score, mean_ranked_score
from ordfit.data.labels import as_values, match
from ordfit.errors import OrdfitError, listing
from ordfit.sklearn.classifier import OrdinalClassifier
from ordfit.sklearn.targets import declared_order, order_classes, row_weights


def _aligned(y_true: Any, y_proba: Any, levels: Any) -> tuple[Ints, Floats]:
    """Each row's place among the levels, and its probabilities from the lowest level upward."""
    y, p = column_or_1d(y_true), check_array(y_proba, dtype=np.float64, input_name="y_proba")
    if len(p) != len(y) or p.min() < 0 or not np.allclose(p.sum(axis=1), 1.0, atol=1e-4):
        raise OrdfitError(
            f"y_proba must hold probabilities that add up to 1 for each of the {len(y):,} rows."
        )
    labelled = isinstance(y_proba, pd.DataFrame) and not isinstance(y_proba.columns, pd.RangeIndex)
    # A column's class has its place in the order even if no row has it.
    answers = np.concatenate([y, np.array(y_proba.columns.tolist())]) if labelled else y
    response, codes, labels = order_classes(answers, declared_order(y_true, levels), "y", [])
    columns = y_proba.columns if labelled else np.sort(labels)
    if len(columns) != p.shape[1]:
        raise OrdfitError(
            f"y_proba has {p.shape[1]} columns, but the classes are {listing(labels)}. "
            "List them all with levels=[...]."
        )
    ordered = np.zeros((len(p), len(labels)))
    ordered[:, match(as_values(columns.tolist()), response.levels)] = p
    return codes[: len(y)], ordered


def ranked_probability_score(
    y_true: Any, y_proba: Any, *, levels: Any = None, sample_weight: Any = None
) -> float:
    """The mean over rows of Σ_k (P(Y ≤ k) − [y ≤ k])², which is not divided by the cuts' number.

    Args:
        y_proba: an array with the classes sorted, as `predict_proba` gives it; or a frame whose
            columns are the classes, as `fit.predict` gives it.
        levels: the classes from lowest to highest, where `y_true` does not show them all in order.
    """
    codes, p = _aligned(y_true, y_proba, levels)
    return mean_ranked_score(codes, p.T, row_weights(sample_weight, len(p)))


def log_score(y_true: Any, y_proba: Any, *, levels: Any = None, sample_weight: Any = None) -> float:
    """The mean of −log P(Y = y), unclipped. The arguments are `ranked_probability_score`'s."""
    codes, p = _aligned(y_true, y_proba, levels)
    return mean_log_score(codes, p.T, row_weights(sample_weight, len(p)))


def _inner(estimator: Any) -> Any:
    """The classifier at the end of any pipelines and searches."""
    if isinstance(estimator, Pipeline):
        return _inner(estimator[-1])
    return _inner(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator


def _levels_of(estimator: Any) -> Any:
    """The order that was given to a classifier, or to a member of an ensemble."""
    estimator = _inner(estimator)
    if isinstance(estimator, OrdinalClassifier):
        known = estimator.model_.form.blueprint.response.declared or estimator._places is not None
        return estimator.levels_ if known else None
    members = [*getattr(estimator, "estimators_", ()), getattr(estimator, "final_estimator_", None)]
    for member in map(_inner, members):
        if isinstance(member, OrdinalClassifier) and (levels := _levels_of(member)) is not None:
            levels = levels if member._places is None else estimator.classes_[levels]
            if len(levels) >= len(estimator.classes_):
                return levels
    return None


class _Scorer:
    """For `scoring=`, with any classifier that has `predict_proba`. It takes `sample_weight`.

    `make_scorer` would not do, as the score needs the classifier's order of the classes.
    """

    def __init__(self, score: Callable[..., float], name: str) -> None:
        self._score, self.__name__ = score, name

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        p = pd.DataFrame(estimator.predict_proba(X), columns=estimator.classes_)
        return -self._score(y, p, levels=_levels_of(estimator), sample_weight=sample_weight)

    def __repr__(self) -> str:
        return self.__name__

    def _accept_sample_weight(self) -> bool:
        """A search with several scorers asks this of each, unless metadata routing is on."""
        return True

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner=self.__name__)
        request.score.add_request(param="sample_weight", alias=True)
        return request


neg_ranked_probability_scorer = _Scorer(ranked_probability_score, "neg_ranked_probability_scorer")
neg_log_scorer = _Scorer(log_score, "neg_log_scorer")
