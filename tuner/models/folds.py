"""What a family is given to fit on, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.special import expit, softmax


@dataclass(frozen=True)
class Training:
    """Training rows, imputed, encoded and scaled."""

    columns: np.ndarray  # float64, rows by columns; a DataFrame for a user's model that takes it as given
    target: np.ndarray  # int64 class codes (a class may be absent), or float64
    source: np.ndarray  # int64, for each column the feature it was made from
    weights: np.ndarray | None = None  # positive, on the scale that `weights.normalised` gives
    directions: np.ndarray | None = None  # 1, -1 or 0 for each column; None if none has one


@dataclass(frozen=True)
class Fold:
    """One split, prepared on its training rows as `Training` is. Folds may differ in their columns."""

    train: np.ndarray  # finite
    test: np.ndarray  # finite
    target: np.ndarray
    source: np.ndarray
    weights: np.ndarray | None = None


class Outputs(NamedTuple):
    """A model's answers for some rows."""

    prediction: np.ndarray  # int64 class codes, or float64
    scores: np.ndarray | None = None  # classes only: float64, rows by classes, each row summing to 1

    def take(self, rows: np.ndarray | slice) -> Outputs:
        return Outputs(self.prediction[rows], None if self.scores is None else self.scores[rows])


class FoldEvaluator(Protocol):
    """Ranks one family's candidates faster than its estimator. Called from several threads at once.

    A row's answer may not depend on which other rows or folds are tested with it.
    """

    def __init__(self, folds: Sequence[Fold], n_classes: int) -> None:
        """Do the work that no candidate changes. `n_classes` is 0 for regression."""

    def __call__(self, params: Mapping[str, Any], mask: np.ndarray) -> Outputs | None:
        """Outputs for every fold's held-out rows, end to end, from the features that `mask` keeps.

        None hands the candidate to the estimator: its settings are not covered or not valid, or it
        would not fit in memory.
        """


def scores_from_decision(decision: np.ndarray) -> np.ndarray:
    """Squash a `decision_function` into class scores. They rank rows; they are not calibrated."""
    if decision.ndim == 2:
        return softmax(decision, axis=1)
    second = expit(2.0 * decision)
    return np.column_stack([1.0 - second, second])
