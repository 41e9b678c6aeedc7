"""A candidate's cross-validated outputs, and the loss that a search makes of them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tuner.data.dataset import Dataset
from tuner.data.splits import Split
from tuner.evaluation.held_out import HeldOut
from tuner.evaluation.metrics import Metric, Predictions
from tuner.models.families import load
from tuner.models.folds import Fold, FoldEvaluator, Outputs
from tuner.models.pipeline import Config, Model, join_outputs, outputs_of
from tuner.models.preparation import Preparer
from tuner.search.guidance import Guidance
from tuner.trial import Candidate, Outcome

MOST_CACHED_CELLS = 250_000_000  # 2 GB of prepared folds


@dataclass(frozen=True)
class _Prepared:
    folds: list[Fold]
    evaluator: FoldEvaluator | None
    target_units: np.ndarray | None  # offset and scale per held-out row, where the evaluator's are scaled


class Objective:
    """Scores candidates on inner folds, which are prepared once for each way of scaling them."""

    def __init__(
        self, model: Model, dataset: Dataset, splits: Sequence[Split], metric: Metric, guidance: Guidance
    ) -> None:
        self._model = model
        self._dataset = dataset
        self._splits = splits
        self._metric = metric
        self._guidance = guidance
        self._held_out = HeldOut(dataset, splits)
        self._every_feature = np.ones(len(dataset.names), dtype=bool)
        self._prepared: dict[tuple[str, ...], _Prepared] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Objective, (self._model, self._dataset, self._splits, self._metric, self._guidance)

    def __call__(self, candidate: Candidate) -> Outcome:
        predictions = self.predict(candidate)
        score = self._metric(predictions)
        return Outcome(self._guidance.loss(candidate, score, predictions), score)

    def predict(self, candidate: Candidate) -> Predictions:
        config = self._model.config(candidate.params)
        mask = self._every_feature if candidate.mask is None else candidate.mask
        prepared = self._prepare(config)
        outputs = prepared.evaluator(config.model, mask) if prepared.evaluator else None
        if outputs is None:
            pairs = zip(prepared.folds, self._splits, self._held_out.targets, strict=True)
            outputs = join_outputs(
                [self._fit(config, mask, fold, target.values[train]) for fold, (train, _), target in pairs]
            )
        elif prepared.target_units is not None:
            outputs = Outputs(outputs.prediction * prepared.target_units[1] + prepared.target_units[0])
        return self._held_out.beside(outputs)

    def _fit(self, config: Config, mask: np.ndarray, fold: Fold, target: np.ndarray) -> Outputs:
        kept = mask[fold.source]
        train, test = fold.train.compress(kept, axis=1), fold.test.compress(kept, axis=1)
        estimator = self._model.fit_estimator(config, train, target, fold.source[kept])
        return outputs_of(estimator, test, self._dataset.n_classes)

    def _prepare(self, config: Config) -> _Prepared:
        key = (config.scaling, config.imputation, config.target_scaling)
        if (prepared := self._prepared.get(key)) is not None:
            return prepared
        with self._lock:
            if key not in self._prepared:
                cells = self._dataset.features.size * len(self._splits)
                if cells * (len(self._prepared) + 1) > MOST_CACHED_CELLS:
                    self._prepared.clear()
                self._prepared[key] = self._make_folds(config)
            return self._prepared[key]

    def _make_folds(self, config: Config) -> _Prepared:
        features = self._dataset.features
        folds, units = [], []
        for (train, test), target in zip(self._splits, self._held_out.targets, strict=True):
            preparer = Preparer(config.scaling, config.imputation).fit(features.take(train))
            columns, values = preparer.transform(features), target.values[train]
            if config.target_scaling != "none":
                minmax = config.target_scaling == "minmax"
                offset, scale = (values.min(), np.ptp(values)) if minmax else (values.mean(), values.std())
                units.append((offset, scale or 1.0))
                values = (values - offset) / (scale or 1.0)
            folds.append(Fold(columns[train], columns[test], values, preparer.source_))
        reference = self._model.family.evaluator if config.imputation != "none" else None
        evaluator = load(reference)(folds, self._dataset.n_classes) if reference else None
        return _Prepared(folds, evaluator, np.array(units)[self._held_out.fold].T if units else None)
