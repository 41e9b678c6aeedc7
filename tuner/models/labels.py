"""The last step of a classifier in a format 1 export, which names this class."""

from typing import Any

from sklearn.base import BaseEstimator


class LabelledClassifier(BaseEstimator):
    """Holds a classifier of codes. Loading such an export takes `estimator_` out of it."""

    estimator_: Any
