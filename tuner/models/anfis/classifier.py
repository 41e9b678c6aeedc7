"""ANFIS for classes: a fuzzy system whose output is a class's log odds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tuner.errors import InputError
from tuner.models import checks
from tuner.models.anfis.estimator import ANFISRegressor
from tuner.models.anfis.rules import MembershipCurves, Rule
from tuner.models.linear.signed import fit_logistic, two_class_scores

LEAST_CURVATURE = 0.02  # so that a row which the logistic regression gets badly wrong cannot take over


class ANFISClassifier(ClassifierMixin, BaseEstimator):
    """A Sugeno fuzzy system for the log odds of a class. With more than two classes, each gets its own.

    A logistic regression is fitted first. Hybrid learning then minimises the log loss as a Newton step
    from there sees it, which is a weighted least-squares problem. So under a high `ridge` the model is
    close to a logistic regression. See `ANFISRegressor` for the other parameters.

    Parameters
    ----------
    class_weight : None, "balanced", or a weight by class.

    Attributes
    ----------
    classes_ : the labels, sorted.
    systems_ : an `ANFISRegressor` of the log odds for the second of two classes, or for each of more.
    n_rules_ : the number of rules in all of them.
    """

    def __init__(
        self,
        shape: str = "gaussian",
        sets: int | Sequence[int] = 2,
        epochs: int = 20,
        ridge: float = 0.1,
        shrink_to: str = "linear",
        order: int = 1,
        step: float = 0.01,
        clusters: int | None = None,
        random_state: int | None = 0,
        class_weight: str | Mapping[Any, float] | None = None,
    ) -> None:
        self.shape = shape
        self.sets = sets
        self.epochs = epochs
        self.ridge = ridge
        self.shrink_to = shrink_to
        self.order = order
        self.step = step
        self.clusters = clusters
        self.random_state = random_state
        self.class_weight = class_weight

    def fit(self, X: ArrayLike, y: ArrayLike, row_weights: ArrayLike | None = None) -> Self:
        table, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        classes, weights = np.unique(labels), checks.weights_of_labels(labels, row_weights, self.class_weight)
        if not np.array_equal(np.unique(labels[weights > 0]), classes) or len(classes) < 2:
            raise InputError(
                "ANFISClassifier needs rows of more than one class, and some weight on each class."
            )
        told_apart = classes[1:] if len(classes) == 2 else classes
        self.systems_ = [self._fit_system(table, labels == label, weights) for label in told_apart]
        self.classes_ = classes
        return self

    def _fit_system(self, X: np.ndarray, is_in_class: np.ndarray, weights: np.ndarray) -> ANFISRegressor:
        standard = (X - X.mean(axis=0)) / np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), np.inf)
        slopes, intercept = fit_logistic(standard, is_in_class, weights, alpha=1.0)
        log_odds = standard @ slopes + intercept
        chance = expit(log_odds)
        curvature = np.maximum(chance * (1 - chance), LEAST_CURVATURE)
        params = {name: value for name, value in self.get_params().items() if name != "class_weight"}
        return ANFISRegressor(**params).fit(
            X, log_odds + (is_in_class - chance) / curvature, weights * curvature
        )

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """The log odds of the second of two classes, or a column for each of more."""
        check_is_fitted(self, "systems_")
        table = validate_data(self, X, dtype=np.float64, reset=False)
        log_odds = np.column_stack([system.predict(table) for system in self.systems_])
        return log_odds[:, 0] if len(self.systems_) == 1 else log_odds

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        log_odds = self.decision_function(X)
        return two_class_scores(log_odds) if log_odds.ndim == 1 else softmax(log_expit(log_odds), axis=1)

    def predict(self, X: ArrayLike) -> np.ndarray:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    @property
    def n_rules_(self) -> int:
        return sum(system.n_rules_ for system in self.systems_)

    def rules(self, top: int | None = 20, names: Sequence[str] | None = None) -> list[Rule]:
        """The `top` strongest rules of each system, one system after the other; all of them for None."""
        names = self._names(names)
        return [
            rule
            for label, system in self._by_label()
            for rule in system.rules(top, names, f"log odds of {label}")
        ]

    def membership_curves(self, points: int = 200, label: Any = None) -> list[MembershipCurves]:
        """Each input's sets before and after training, in the system of class `label`, or else the last."""
        curves = self._system(label).membership_curves(points)
        names = self._names(None) or [each.name for each in curves]
        return [replace(each, name=name) for each, name in zip(curves, names, strict=True)]

    def to_fis(
        self, path: str | PathLike[str], names: Sequence[str] | None = None, label: Any = None
    ) -> None:
        """Write the system of class `label`, or else the last, as a MATLAB Sugeno .fis file."""
        self._system(label).to_fis(path, self._names(names), "log_odds")

    def _by_label(self) -> list[tuple[Any, ANFISRegressor]]:
        check_is_fitted(self, "systems_")
        return list(zip(self.classes_[-len(self.systems_) :].tolist(), self.systems_, strict=True))

    def _system(self, label: Any) -> ANFISRegressor:
        systems = dict(self._by_label())
        if label is not None and label not in systems:
            raise InputError(f"There is a system for {list(systems)}, but none for {label!r}.")
        return self.systems_[-1] if label is None else systems[label]

    def _names(self, names: Sequence[str] | None) -> Sequence[str] | None:
        if names is None and hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return names
