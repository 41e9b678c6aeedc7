"""What steers a search toward models that hold up on unseen rows. docs/quality.md has the evidence."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tuner.data.dataset import Dataset
from tuner.metrics import Metric, Predictions
from tuner.space import Space


@dataclass(frozen=True)
class Guidance:
    recipe: Literal["guided", "plain"] = "guided"

    def loss(self, metric: Metric, score: float, held_out: Predictions, mask: np.ndarray | None) -> float:
        if self.recipe == "plain" or metric.name not in ("accuracy", "balanced_accuracy"):
            return -metric.sign * score
        return _brier(held_out, balanced=metric.name == "balanced_accuracy")

    def starts(self, space: Space, dataset: Dataset, rows: np.ndarray) -> list[np.ndarray]:
        if self.recipe == "plain":
            return []
        return [space.start()]


def _brier(held_out: Predictions, balanced: bool) -> float:
    truth, scores = held_out.truth, held_out.class_scores
    errors = np.einsum("ij,ij->i", scores, scores) - 2 * scores[np.arange(len(truth)), truth] + 1
    if not balanced:
        return float(errors.mean())
    counts = np.bincount(truth)
    return float(errors @ (1 / counts[truth]) / np.count_nonzero(counts))
