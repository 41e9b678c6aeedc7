"""LightGBM on one thread, quiet and repeatable, stored as its own text format."""

from collections.abc import Mapping
from typing import Any, Self

import lightgbm
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from tuner.models.weights import times_class_weights

FIXED = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbosity": -1, "metric": "None"}
ROUNDS = 100


class _LightGBM(BaseEstimator):
    """`params` has the names of LightGBM's scikit-learn interface, whose checks slow a small fit."""

    booster_: lightgbm.Booster

    def __init__(self, params: Mapping[str, Any] | None = None) -> None:
        self.params = params

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "booster_" in state:
            state["booster_"] = self.booster_.model_to_string()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(dict(state))
        if "booster_" in state:
            self.booster_ = lightgbm.Booster(model_str=state["booster_"])

    def _train(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None, **objective: Any) -> None:
        params = {**objective, **(self.params or {}), **FIXED}
        params.pop("class_weight", None)
        rounds = params.pop("n_estimators", ROUNDS)
        if params.get("subsample", 1) < 1:
            params.setdefault("subsample_freq", 1)  # without which LightGBM ignores it
        booster = lightgbm.Booster(params, lightgbm.Dataset(X, y, weight=weights, params=params))
        for _ in range(rounds):
            booster.update()
        self.booster_, self.n_features_in_ = booster.free_dataset(), X.shape[1]

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self.booster_.predict(X, num_threads=1))


class LightGBMRegressor(RegressorMixin, _LightGBM):
    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self._train(X, y, sample_weight, objective="regression")
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self._predict(X)


class LightGBMClassifier(ClassifierMixin, _LightGBM):
    """A classifier of class codes."""

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        if (class_weight := (self.params or {}).get("class_weight")) is not None:
            weights = np.ones(len(y)) if sample_weight is None else sample_weight
            sample_weight = times_class_weights(weights, y, class_weight)
        if len(self.classes_) > 2:
            self._train(X, codes, sample_weight, objective="multiclass", num_class=len(self.classes_))
        else:
            self._train(X, codes, sample_weight, objective="binary")
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        scores = self._predict(X)
        return scores if scores.ndim == 2 else np.column_stack([1 - scores, scores])[:, : len(self.classes_)]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
