"""Scoring a user's own estimator as scikit-learn would, through a compiled evaluator where one applies."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import check_scoring
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils import _safe_indexing, check_X_y
from sklearn.utils.multiclass import check_classification_targets

from tuner.data.splits import Split
from tuner.errors import InputError
from tuner.evaluation.metrics import METRICS, Metric, Predictions
from tuner.models.families import FAMILIES, load
from tuner.models.folds import Fold, FoldEvaluator, Outputs
from tuner.trial import Candidate, Outcome

SCORINGS = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "r2": "r2",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}
TWO_CLASS_SCORINGS = {"roc_auc": "auc", "f1": "f1", "precision": "precision", "recall": "recall"}
COLUMNWISE_SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)  # they commute with a mask


def keep_columns(X: Any, mask: np.ndarray | None) -> Any:
    return X if mask is None else _safe_indexing(np.asarray(X) if isinstance(X, list) else X, mask, axis=1)


class EstimatorObjective:
    """The mean of the folds' scores."""

    def __init__(
        self, estimator: Any, X: Any, y: Any, splits: Sequence[Split], scoring: Any, names: list[str]
    ) -> None:
        if isinstance(scoring, list | tuple | set | dict):
            raise InputError("scoring must be one name or one callable.")
        self._estimator, self._X, self._y, self._splits = estimator, X, y, splits
        self.scorer = check_scoring(estimator, scoring)
        self._compiled = None
        with suppress(ValueError, TypeError):  # not plain numbers: the estimator decides what that means
            self._compiled = _Compiled.if_possible(estimator, X, y, splits, scoring, names)

    @property
    def is_compiled(self) -> bool:
        return self._compiled is not None

    def __call__(self, candidate: Candidate) -> Outcome:
        scores = self._compiled.fold_scores(candidate) if self._compiled else None
        if scores is None:
            estimator = clone(self._estimator).set_params(**clone(candidate.params, safe=False))
            X = keep_columns(self._X, candidate.mask)
            scores = cross_val_score(
                estimator, X, self._y, cv=self._splits, scoring=self.scorer, error_score="raise"
            ).tolist()
        mean = sum(scores) / len(scores)
        return Outcome(-mean, mean, fold_scores=tuple(scores))


class _Compiled:
    """A plain SVM or tree, alone or behind column-wise scalers."""

    def __init__(
        self, evaluator: FoldEvaluator, model: Any, metric: Metric, truths: list[np.ndarray], columns: int
    ) -> None:
        self._evaluator = evaluator
        self._metric = metric
        self._truths = truths
        self._ends = np.cumsum([len(truth) for truth in truths]).tolist()
        self._every_column = np.ones(columns, dtype=bool)
        self._defaults = type(model)().get_params()
        self._fixed = model.get_params()

    @classmethod
    def if_possible(
        cls, estimator: Any, X: Any, y: Any, splits: Sequence[Split], scoring: Any, names: list[str]
    ) -> "_Compiled | None":
        steps = estimator.steps if type(estimator) is Pipeline else [(None, estimator)]
        *scalers, model = (step for _, step in steps)
        reference = _evaluator_for(model)
        tunes_model_only = steps[-1][0] is None or all(name.startswith(f"{steps[-1][0]}__") for name in names)
        if not (reference and tunes_model_only and all(type(step) in COLUMNWISE_SCALERS for step in scalers)):
            return None
        X, y = check_X_y(X, y, dtype=np.float64)
        scorings, n_classes = SCORINGS, 0
        if is_classifier(model):
            check_classification_targets(y)
            classes, y = np.unique(y, return_inverse=True)
            n_classes = len(classes)
            if n_classes == 2 and (scoring == "roc_auc" or classes[1] == 1):  # scikit-learn's positive label
                scorings = SCORINGS | TWO_CLASS_SCORINGS
        name = scorings.get(scoring or ("accuracy" if n_classes else "r2"))
        if name is None or n_classes == 1 or (METRICS[name].task == "classification") != bool(n_classes):
            return None
        y = y.astype(np.int64 if n_classes else np.float64)
        folds = []
        for train, test in splits:
            scaled = X
            for scaler in scalers:
                scaled = clone(scaler).fit(scaled[train]).transform(scaled.copy())
            folds.append(Fold(scaled[train], scaled[test], y[train], np.arange(X.shape[1])))
        return cls(
            load(reference)(folds, n_classes), model, METRICS[name], [y[t] for _, t in splits], X.shape[1]
        )

    def fold_scores(self, candidate: Candidate) -> list[float] | None:
        settings = self._fixed | {name.split("__")[-1]: value for name, value in candidate.params.items()}
        changed = {name: value for name, value in settings.items() if value != self._defaults[name]}
        if settings.get("kernel") is not None:
            changed.pop("random_state", None)  # an SVM uses it only for probabilities
        outputs = self._evaluator(changed, self._every_column if candidate.mask is None else candidate.mask)
        if outputs is None:
            return None
        return [self._score(outputs, truth, end) for truth, end in zip(self._truths, self._ends, strict=True)]

    def _score(self, outputs: Outputs, truth: np.ndarray, end: int) -> float:
        rows = slice(end - len(truth), end)
        scores = None if outputs.scores is None else outputs.scores[rows]
        held_out = Predictions(truth, outputs.prediction[rows], np.zeros(len(truth), np.int64), scores)
        return self._metric.sign * self._metric(held_out)


def _evaluator_for(model: Any) -> str | None:
    for family in FAMILIES.values():
        if family.evaluator and type(model) in map(load, filter(None, (family.classifier, family.regressor))):
            return family.evaluator
    return None
