"""A user's plain SVM or tree on the compiled evaluators, where they give scikit-learn's own scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import check_X_y
from sklearn.utils.multiclass import check_classification_targets

from tuner.data.forward import Split
from tuner.evaluation.metrics import METRICS, Metric
from tuner.evaluation.predictions import Predictions
from tuner.models.families import family_of
from tuner.models.family import load
from tuner.models.folds import Fold, FoldEvaluator, Outputs
from tuner.trial import Candidate

SCORINGS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "r2": "r2",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}
TWO_CLASS_SCORINGS = {"roc_auc": "auc", "f1": "f1", "precision": "precision", "recall": "recall"}
COLUMNWISE_SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)  # they commute with a mask
MATCHED_MODELS = (SVC, SVR, DecisionTreeClassifier, DecisionTreeRegressor)


class CompiledFolds:
    """For the model alone or behind column-wise scalers."""

    def __init__(
        self, evaluator: FoldEvaluator, model: Any, metric: Metric, truths: list[np.ndarray], columns: int
    ) -> None:
        self._evaluator = evaluator
        self._metric = metric
        self._truth = np.concatenate(truths)
        self._fold = np.repeat(np.arange(len(truths)), [len(truth) for truth in truths])
        self._every_column = np.ones(columns, dtype=bool)
        self._defaults = type(model)().get_params()
        self._fixed = model.get_params()

    @classmethod
    def if_possible(
        cls, estimator: Any, X: Any, y: Any, splits: Sequence[Split], scoring: Any, names: Sequence[str]
    ) -> CompiledFolds | None:
        """`names` are the parameters that are tuned."""
        steps = estimator.steps if type(estimator) is Pipeline else [(None, estimator)]
        *scalers, model = (step for _, step in steps)
        tunes_model_only = steps[-1][0] is None or all(name.startswith(f"{steps[-1][0]}__") for name in names)
        only_scales = all(type(step) in COLUMNWISE_SCALERS for step in scalers)
        if not (type(model) in MATCHED_MODELS and tunes_model_only and only_scales):
            return None
        try:
            X, y = check_X_y(X, y, dtype=np.float64)
            classes = None
            if is_classifier(model):
                check_classification_targets(y)
                classes, y = np.unique(y, return_inverse=True)
            y = y.astype(np.float64 if classes is None else np.int64)
            folds = [_scaled_fold(scalers, X, y, split) for split in splits]
        except ValueError, TypeError:  # not plain numbers: the estimator decides what that means
            return None
        kind: type = type(model)
        metric, family = _metric_for(scoring, classes), family_of(kind)
        if metric is None or family is None or family.evaluator is None:
            return None
        evaluator = load(family.evaluator)(folds, 0 if classes is None else len(classes))
        return cls(evaluator, model, metric, [y[test] for _, test in splits], X.shape[1])

    def outputs(self, candidate: Candidate) -> Outputs | None:
        """For the test rows of every split, end to end. None leaves the candidate to the estimator."""
        settings = self._fixed | {name.split("__")[-1]: value for name, value in candidate.params.items()}
        if isinstance(settings.get("class_weight"), dict | list):  # by label, and the evaluator knows codes
            return None
        changed = {name: value for name, value in settings.items() if value != self._defaults[name]}
        if settings.get("kernel") is not None:
            changed.pop("random_state", None)  # an SVM uses it only for probabilities
        return self._evaluator(changed, self._every_column if candidate.mask is None else candidate.mask)

    def fold_scores(self, outputs: Outputs) -> list[float]:
        held_out = Predictions(self._truth, outputs.prediction, self._fold, outputs.scores)
        return [self._metric.sign * score for score in self._metric.by_fold(held_out)]


def _scaled_fold(scalers: Sequence[Any], X: np.ndarray, y: np.ndarray, split: Split) -> Fold:
    train, test = split
    for scaler in scalers:
        X = clone(scaler).fit(X[train]).transform(X.copy())
    return Fold(X[train], X[test], y[train], np.arange(X.shape[1]))


def _metric_for(scoring: Any, classes: np.ndarray | None) -> Metric | None:
    """Our metric that equals scikit-learn's `scoring`, if there is one."""
    if not isinstance(scoring, str | None) or (classes is not None and len(classes) < 2):
        return None
    scorings = SCORINGS
    if classes is not None and len(classes) == 2 and (scoring == "roc_auc" or classes[1] == 1):
        scorings = SCORINGS | TWO_CLASS_SCORINGS  # scikit-learn's positive label is 1
    name = scorings.get(scoring or ("r2" if classes is None else "accuracy"))
    task = "regression" if classes is None else "classification"
    return METRICS[name] if name and METRICS[name].task == task else None
