"""A study's guided recipe for a user's own estimator."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.base import is_classifier, is_regressor

from tuner.api.compiled_folds import SCORINGS, TWO_CLASS_SCORINGS
from tuner.api.single_search import Stated
from tuner.data.dataset import Dataset
from tuner.data.forward import Split
from tuner.errors import InputError
from tuner.evaluation.held_out import HeldOut
from tuner.evaluation.metrics import METRICS
from tuner.models.folds import Outputs, scores_from_decision
from tuner.search.guidance import guidance_for
from tuner.selection.calibration import calibrate, probabilities
from tuner.space import Space
from tuner.trial import Candidate

OWN_SCORE_SHARE = 0.5  # the weight of the log of the user's own error, beside the guided loss


class EstimatorGuidance:
    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: Any,
        weights: Any,
        splits: Sequence[Split],
        scoring: Any,
        space: Space,
        starts: Sequence[Stated],
    ) -> None:
        """`scoring` is the name of scikit-learn's scorer that the search follows, or None for the default."""
        if issparse(X) or np.ndim(X) != 2 or not (is_classifier(estimator) or is_regressor(estimator)):
            raise InputError('recipe="guided" needs a classifier or a regressor, and a dense table.')
        if callable(scoring):
            raise InputError(
                'recipe="guided" needs `scoring` by name, to know how far from perfect a score is.'
            )
        if y is None or np.size(y) != len(X):
            raise InputError('recipe="guided" needs a target of one column.')
        dataset = _as_dataset(X, np.ravel(y), weights, is_classifier(estimator))
        self._classes = None if dataset.classes is None else np.array(dataset.classes)
        usual = "r2" if self._classes is None else "accuracy"
        self._metric = METRICS[(SCORINGS | TWO_CLASS_SCORINGS).get(scoring or usual, usual)]
        self._perfect_score = 0.0 if (scoring or "").startswith("neg_") else 1.0
        self._held_out = HeldOut(dataset, splits)
        self._guidance = guidance_for("guided", space, self._metric, dataset, np.arange(len(dataset)), starts)

    def starts(self, seed: int) -> Sequence[np.ndarray]:
        return self._guidance.starts(seed)

    def outputs(self, estimator: Any, X: Any) -> Outputs:
        """A fitted estimator's answers, in class codes."""
        prediction = np.ravel(estimator.predict(X))
        if self._classes is None:
            return Outputs(prediction.astype(float))
        codes = np.searchsorted(self._classes, prediction)
        if hasattr(estimator, "predict_proba"):
            own_scores = estimator.predict_proba(X)
        elif hasattr(estimator, "decision_function"):
            own_scores = scores_from_decision(estimator.decision_function(X))
        else:
            return Outputs(codes, np.eye(len(self._classes))[codes])
        scores = np.zeros((len(codes), len(self._classes)))
        scores[:, np.searchsorted(self._classes, estimator.classes_)] = own_scores
        return Outputs(codes, scores)

    def loss(self, candidate: Candidate, outputs: Outputs, own_score: float) -> float:
        """A study goes on to calibrate a classifier. This one stays as it is, so its own score counts too."""
        predictions = self._held_out.beside(outputs)
        if (scores := predictions.scores) is not None:  # the guided loss is of probabilities
            calibration = calibrate(scores, predictions.truth, predictions.weights)
            predictions = replace(predictions, scores=probabilities(calibration, scores))
        loss = self._guidance.loss(candidate, self._metric(predictions), predictions)
        if self._classes is None:
            return loss
        own_error = max(self._perfect_score - own_score, 0.0) + 1 / len(predictions)
        return loss + OWN_SCORE_SHARE * math.log(own_error)


def _as_dataset(X: Any, y: np.ndarray, weights: Any, has_classes: bool) -> Dataset:
    table = pd.DataFrame(X if isinstance(X, pd.DataFrame) else np.asarray(X)).infer_objects()
    columns = {}
    for position, (_, column) in enumerate(table.reset_index(drop=True).items()):
        is_number = pd.api.types.is_numeric_dtype(column)
        columns[f"x{position}"] = column.astype(float) if is_number else column.astype(str).astype("category")
    classes, target = np.unique(y, return_inverse=True) if has_classes else (None, y.astype(float))
    about = pd.DataFrame({"target": target})
    if weights is not None:
        about["weight"] = np.asarray(weights, dtype=float)
    return Dataset(pd.DataFrame(columns), about, "y", None if classes is None else classes.tolist())
