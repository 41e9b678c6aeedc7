"""A candidate's cross-validated outputs, and the loss that a search makes of them."""

from collections.abc import Sequence
from typing import Any

from tuner.data.dataset import Dataset
from tuner.data.splits import Split
from tuner.evaluation.held_out import HeldOut
from tuner.evaluation.metrics import Metric, Predictions
from tuner.models.crossfit import CrossFitter
from tuner.models.pipeline import Model
from tuner.search.guidance import Guidance
from tuner.trial import Candidate, Outcome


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
        self._fitter = CrossFitter(model, dataset)

    def __reduce__(self) -> tuple[Any, ...]:
        return Objective, (self._model, self._dataset, self._splits, self._metric, self._guidance)

    def __call__(self, candidate: Candidate) -> Outcome:
        predictions = self.predict(candidate)
        score = self._metric(predictions)
        return Outcome(self._guidance.loss(candidate, score, predictions), score)

    def predict(self, candidate: Candidate) -> Predictions:
        return self._held_out.beside(self._fitter.held_out(candidate.params, candidate.mask, self._splits))
