"""The estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ordfit.arrays import Floats
from ordfit.core.prediction.probabilities import probabilities
from ordfit.data import Dropped, Response
from ordfit.data.arguments import check_flag
from ordfit.data.labels import Values, as_values, match
from ordfit.errors import OrdfitError, caution
from ordfit.fitting.api import fit_design
from ordfit.formulas import Blueprint, Design, Matrices, Variable
from ordfit.formulas.components import Component
from ordfit.formulas.formula import Formula, Term
from ordfit.formulas.parts import Part
from ordfit.formulas.syntax import quote
from ordfit.messages import Message
from ordfit.record.form import check_names, make_form
from ordfit.sklearn.recoding import Recodings, find_recodings, original_classes
from ordfit.sklearn.targets import declared_order, order_classes, row_weights

_NO_FRAME = pd.DataFrame()


def _blueprint(response: Response, names: list[str]) -> Blueprint:
    """The model in which each column is a location term of its own."""
    texts = list(map(quote, names))
    terms = tuple(Term((text,)) for text in texts)
    return Blueprint(
        formula=str(Formula(response.name, terms)),
        response=response,
        location=Part(terms, tuple(((Component(text), False),) for text in texts)),
        scale=Part(),
        nominal=Part(),
        random=(),
        offsets=(),
        variables={name: Variable(name) for name in names},
        constants={},
    )


def _matrices(X: Floats) -> Matrices:
    """X is not copied: whitening and prediction read it through NumPy, in any layout."""
    nothing = np.empty((0, len(X)))
    return Matrices(X.T, nothing, nothing, None, ())


def _is_plain(X: Any, y: Any) -> bool:
    """Whether these are valid arrays already. scikit-learn's own check outlasts a small fit."""
    if type(X) is not np.ndarray or type(y) is not np.ndarray:
        return False
    typed = X.dtype == np.float64 and y.dtype.kind in "if"
    shaped = X.ndim == 2 and X.size > 0 and y.shape == X.shape[:1]
    with np.errstate(all="ignore"):
        return typed and shaped and bool(np.isfinite(X.sum() + y.sum()))


class OrdinalClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Ordinal regression by maximum likelihood, on a matrix of numbers.

    Args:
        family, link, threshold, firth: as in `of.fit`.
        levels: the classes from lowest to highest. Numbers and ordered categoricals need none.

    Attributes:
        classes_: sorted, as everywhere in scikit-learn; the columns of `predict_proba`.
        levels_: the classes from lowest to highest.
        coef_: one for each feature. A positive one means higher classes.
        thresholds_: the cuts between the classes that have a probability.
        n_iter_: the steps of Newton's method.
        model_: the same fit as `of.fit` would give, without its rows.
    """

    _recodings: Recodings = ()
    _places: NDArray[np.intp] | None = None
    """Where `levels_` holds a caller's codes: the place of each among the model's levels."""

    def __init__(
        self,
        *,
        family: str = "cumulative",
        link: str = "logit",
        threshold: str = "flexible",
        levels: Any = None,
        firth: bool = False,
    ) -> None:
        self.family = family
        self.link = link
        self.threshold = threshold
        self.levels = levels
        self.firth = firth

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """`sample_weight` holds frequencies: a weight of 2 is the row twice."""
        check_names(self.family, self.link, self.threshold)
        check_flag("firth", self.firth)
        originals = self._originals()
        design, levels = self._design(X, y, sample_weight, originals)
        form = make_form(design, self.family, self.link, self.threshold)
        self.model_ = replace(fit_design(design, form, firth=self.firth), design=None)
        self._places = None
        if originals is not None:  # The caller expects its own codes, and no other classes.
            codes = match(as_values(levels.tolist()), as_values(originals.tolist()))
            self._places, levels = np.flatnonzero(codes >= 0), codes[codes >= 0].astype(np.intp)
        self.levels_, self.classes_ = levels, np.sort(levels)
        self.coef_ = self.model_.parameters[form.model.blocks["location"]].copy()
        self.thresholds_ = form.model.cut_table(self.model_.parameters)[0].copy()
        self.n_iter_ = self.model_.diagnosis.iterations
        for message in self.model_.cautions:
            caution(message)
        return self

    def _originals(self) -> Values | None:
        """The classes behind the codes in `y`, for the one fit that this clone was made for."""
        if not (recodings := self.__dict__.pop("_recodings", ())):
            return None
        classes = original_classes(recodings)
        if self.levels is not None:
            return classes
        if len(classes) <= 2:
            return None
        try:
            order_classes(classes, None, "y", [])
        except OrdfitError as error:
            error.args = (
                "Inside cross_val_predict or an ensemble, even an ordered categorical loses its "
                f"order, so OrdinalClassifier needs levels=. {error}",
            )
            raise
        return classes

    def _design(
        self, X: Any, y: Any, sample_weight: Any, originals: Values | None
    ) -> tuple[Design, Values]:
        levels = declared_order(y, self.levels)
        ready = _is_plain(X, y)
        X, y = validate_data(self, X, y, skip_check_array=ready, dtype=np.float64)
        y = y if originals is None else originals[y]
        whole = y.dtype.kind in "iub" or (y.dtype.kind == "f" and not (y % 1).any())
        if levels is None and not whole:
            check_classification_targets(y)
        weights, given = row_weights(sample_weight, len(y)), len(y)
        if weights is not None and not (used := weights > 0).all():
            X, y, weights = X[used], y[used], weights[used]
        if (y == y[0]).all():
            raise OrdfitError(f"y holds only one class, {y[0]}. A model needs at least two.")
        names = list(getattr(self, "feature_names_in_", (f"x{j}" for j in range(X.shape[1]))))
        outcome, cautions = "y", list[Message]()
        while outcome in names:
            outcome += "_"
        response, codes, labels = order_classes(y, levels, outcome, cautions)
        design = Design(
            blueprint=_blueprint(response, names),
            frame=_NO_FRAME,
            y=codes,
            weights=weights,
            sampling_weights=None,
            cluster=None,
            strata=None,
            matrices=_matrices(X),
            dropped=Dropped(0, {}, given - len(y)),
            cautions=tuple(cautions),
        )
        return design, labels

    def _by_level(self, X: Any) -> Floats:
        """(levels, rows)"""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        form = self.model_.form
        found = np.zeros((len(form.blueprint.response.levels), len(X)))
        found[form.seen] = probabilities(
            form.model, form.rows(_matrices(X)), self.model_.parameters
        )
        if self._places is not None:
            found = found[self._places] / found[self._places].sum(axis=0)
        return found

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probabilities, in the order of `classes_`."""
        return self._by_level(X)[np.argsort(self.levels_)].T

    def predict(self, X: Any) -> Values:
        """Each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_clone__(self) -> Self:
        clone: Self = super().__sklearn_clone__()
        if recodings := find_recodings(self._recodings):
            clone._recodings = recodings
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # On the checks' clusters, which have no order.
        return tags
