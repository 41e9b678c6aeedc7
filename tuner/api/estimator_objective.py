"""Scoring a user's own estimator as scikit-learn would, through a compiled evaluator where one applies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.utils import _safe_indexing, get_tags

from tuner.api.compiled_folds import CompiledFolds
from tuner.api.scoring import Routed, Scoring
from tuner.data.forward import Split
from tuner.models.folds import Outputs
from tuner.models.pipeline import join_outputs
from tuner.trial import Candidate, Outcome
lazy from tuner.api.estimator_guidance import EstimatorGuidance


def keep_columns(X: Any, mask: np.ndarray | None) -> Any:
    return X if mask is None else _safe_indexing(np.asarray(X) if isinstance(X, list) else X, mask, axis=1)


def configured(estimator: Any, params: Mapping[str, Any]) -> Any:
    """An unfitted copy. A parameter may be an estimator, so those are copied too."""
    return clone(estimator).set_params(**clone(dict(params), safe=False))


@dataclass
class EstimatorObjective:
    """The mean of the folds' scores. With several scorers, an outcome's `values` hold the others' folds."""

    estimator: Any
    X: Any
    y: Any
    splits: Sequence[Split]
    scoring: Scoring
    routed: Routed
    compiled: CompiledFolds | None
    guidance: EstimatorGuidance | None
    # scikit-learn keeps its settings by thread, and the workers need the caller's.
    config: dict[str, Any] = field(default_factory=get_config)

    def __call__(self, candidate: Candidate) -> Outcome:
        outputs = self.compiled.outputs(candidate) if self.compiled else None
        if self.compiled and outputs is not None:
            scores = np.array([self.compiled.fold_scores(outputs)])
        else:
            with config_context(**self.config):
                scores, outputs = self._fit_each_fold(candidate)
        mean = float(scores[0].mean())
        loss = -mean
        if self.guidance and outputs is not None:
            loss = self.guidance.loss(candidate, outputs, mean)
        return Outcome(
            loss, mean, fold_scores=tuple(scores[0].tolist()), values=tuple(scores[1:].ravel().tolist())
        )

    def _fit_each_fold(self, candidate: Candidate) -> tuple[np.ndarray, Outputs | None]:
        """The scores by scorer and fold, and the outputs if the guidance needs them."""
        X, scores, outputs = keep_columns(self.X, candidate.mask), [], []
        for train, test in self.splits:
            estimator = configured(self.estimator, candidate.params)
            X_train, X_test = _safe_indexing(X, train), _safe_indexing(X, test)
            if get_tags(estimator).input_tags.pairwise:  # the columns are rows too
                X_train, X_test = (_safe_indexing(part, train, axis=1) for part in (X_train, X_test))
            estimator.fit(X_train, self._rows(self.y, train), **self._params_for(self.routed.fit, train))
            params = self._params_for(self.routed.score, test)
            scores.append(self.scoring(estimator, X_test, self._rows(self.y, test), **params))
            if self.guidance:
                outputs.append(self.guidance.outputs(estimator, X_test))
        return np.transpose(scores), join_outputs(outputs) if outputs else None

    def _params_for(self, params: Mapping[str, Any], rows: np.ndarray) -> dict[str, Any]:
        return {name: self._rows(value, rows) for name, value in params.items()}

    def _rows(self, value: Any, rows: np.ndarray) -> Any:
        """Those rows of whatever has one entry for each row of X. Anything else stays whole."""
        if _count_rows(value) != _count_rows(self.X):
            return value
        return _safe_indexing(value if hasattr(value, "__getitem__") else np.asarray(value), rows)


def _count_rows(value: Any) -> int | None:
    if getattr(value, "shape", None) is not None:
        return value.shape[0] if value.shape else None
    if isinstance(value, list | tuple):
        return len(value)
    return len(np.asarray(value)) if hasattr(value, "__array__") else None
