"""An ordinal classifier and its scores for scikit-learn. It needs the extra `sklearn`."""

from ordfit.runtime.extras import needs_extra

with needs_extra("sklearn", "ordfit.sklearn"):
    from ordfit.sklearn.classifier import OrdinalClassifier
    from ordfit.sklearn.scores import (
        log_score,
        neg_log_scorer,
        neg_ranked_probability_scorer,
        ranked_probability_score,
    )

__all__ = [
    "OrdinalClassifier",
    "log_score",
    "neg_log_scorer",
    "neg_ranked_probability_scorer",
    "ranked_probability_score",
]
