"""Every classifier is fitted on class codes, since labels such as "0" and 0.5 trip some estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone

from tuner.models.pipeline import outputs_of


class LabelledClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of codes that answers in the user's own labels."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @classmethod
    def of_fitted(cls, estimator: Any, labels: list[Any]) -> Self:
        labelled = cls(estimator)
        labelled.estimator_, labelled.classes_ = estimator, np.array(labels)
        return labelled

    def fit(self, X: np.ndarray, y: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.estimator_ = clone(self.estimator).fit(X, codes)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[np.ravel(self.estimator_.predict(X)).astype(np.int64)]

    def predict_proba(self, X: np.ndarray) -> Any:
        """The model's probabilities, or else its decision values squashed, which only rank rows."""
        return outputs_of(self.estimator_, X, len(self.classes_)).scores
