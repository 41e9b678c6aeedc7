"""What steers a search toward models that hold up on unseen rows. docs/quality.md has the evidence.

A search that may go anywhere for any gain fits the noise in its folds. So a guided search starts from
a few sensible candidates, minimises a smooth error, and pays a toll for straying from them.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from tuner.data.dataset import Dataset
from tuner.evaluation.metrics import Metric, Predictions
from tuner.models.preparation import Preparer
from tuner.models.redundancy import unit_columns
from tuner.space import Range, Space
from tuner.trial import Candidate

# Tolls are in log error, and are divided by the square root of the rows, as the noise in a score is.
MASK_TOLL = 4.0  # for differing from the nearest anchor in every feature
PARAMETER_TOLL = 10.0  # for the squared distance from a stated start, as a share of the range
SHORTLIST_TOLL = 1.0  # for the short anchor, whose features were picked with the inner folds in sight
FULL_TOLL_SKILL = 0.4  # of the way from chance to perfect; a weaker classifier pays in proportion
ANCHOR_SHARES = (1, 1 / 8)  # of the features, the most relevant first
MASKED_STARTS = 20
SMALLEST_ERROR = 1e-300
LOSS_DECIMALS = 7  # the last digits of an SVM's scores can differ between processes, and must steer nothing


class Guidance(Protocol):
    def starts(self, seed: int) -> Sequence[np.ndarray]: ...

    def loss(self, candidate: Candidate, score: float, held_out: Predictions) -> float: ...


class Plain:
    """The papers' recipe: start anywhere, and chase the metric itself."""

    def __init__(self, space: Space, metric: Metric, dataset: Dataset, rows: np.ndarray) -> None:
        self._sign = metric.sign

    def starts(self, seed: int) -> Sequence[np.ndarray]:
        return []

    def loss(self, candidate: Candidate, score: float, held_out: Predictions) -> float:
        return -self._sign * score


class Guided:
    def __init__(self, space: Space, metric: Metric, dataset: Dataset, rows: np.ndarray) -> None:
        """It sees only `rows`, the ones that the search trains on."""
        self._space = space
        self._metric = metric
        self._toll_scale = 1 / math.sqrt(len(rows))
        self._started = {
            name: dimension
            for name, dimension in space.dimensions.items()
            if isinstance(dimension, Range) and dimension.start is not None and dimension.count > 1
        }
        self._anchors = np.empty((0, 0), dtype=bool)
        if mask := space.mask:
            place = np.argsort(np.argsort(-relevance(dataset, rows), kind="stable"))
            sizes = (
                min(max(math.ceil(share * len(place)), mask.fewest), mask.most) for share in ANCHOR_SHARES
            )
            self._anchors = np.array([place < size for size in dict.fromkeys(sizes)])

    def starts(self, seed: int) -> Sequence[np.ndarray]:
        """The starting values on each anchor, then random parameters on masks near the anchors."""
        if not self._space.mask:
            return [self._space.start()]
        random, centres = np.random.default_rng(seed), 0.3 + 0.4 * self._anchors
        starts = [self._space.start(centre) for centre in centres]
        while len(starts) < MASKED_STARTS:
            near = random.normal(centres[len(starts) % len(centres)], 0.1).clip(0, 1)
            starts.append(np.concatenate([random.uniform(size=len(self._space.axes)), near]))
        return starts

    def loss(self, candidate: Candidate, score: float, held_out: Predictions) -> float:
        toll = 0.0
        for name, dimension in self._started.items():
            if name in candidate.params:
                values = candidate.params[name] if dimension.each else [candidate.params[name]]
                away = sum((dimension.unit(value) - dimension.start_unit()) ** 2 for value in values)
                toll += PARAMETER_TOLL * away / len(values)
        if (mask := candidate.mask) is not None:
            full, *short = (
                MASK_TOLL * np.count_nonzero(anchor != mask) / len(mask) for anchor in self._anchors
            )
            toll += min([full, *(SHORTLIST_TOLL + away for away in short)])
        if self._metric.name in ("accuracy", "balanced_accuracy"):  # step functions, which a search overfits
            error, by_chance = _brier(held_out, balanced=self._metric.name == "balanced_accuracy")
            # Near chance there is nothing to protect, and features that only work together lie far off.
            toll *= min(max((1 - error / by_chance) / FULL_TOLL_SKILL, 0.0), 1.0) if by_chance else 1.0
        else:
            error = score**2 if self._metric.kind == "error" else 1 - score
        return round(math.log(max(error, SMALLEST_ERROR)) + toll * self._toll_scale, LOSS_DECIMALS)


RECIPES: dict[str, Callable[..., Guidance]] = {"guided": Guided, "plain": Plain}


def guidance_for(
    recipe: str,
    space: Space,
    metric: Metric,
    dataset: Dataset,
    rows: np.ndarray,
    starts: Sequence[Mapping[str, Any]] = (),
) -> Guidance:
    """The guidance of one search, which sees only `rows`. `starts` are stated parameter sets."""
    return RECIPES[recipe](space, metric, dataset, rows)


def relevance(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    """Each feature's strongest correlation, as ranks, with the target or with any one class."""
    features, target = dataset.features.take(rows), dataset.target(rows).values[rows]
    preparer = Preparer("rank", "flag").fit(features)
    targets = np.eye(dataset.n_classes)[target] if dataset.n_classes else target[:, None]
    strengths = np.abs(unit_columns(preparer.transform(features)).T @ unit_columns(targets)).max(axis=1)
    strongest = np.zeros(len(dataset.names))
    np.maximum.at(strongest, preparer.source_, strengths.round(12))
    return strongest


def _brier(held_out: Predictions, balanced: bool) -> tuple[float, float]:
    """The squared error of the class scores, and that of the best constant scores."""
    truth, scores = held_out.truth, held_out.class_scores
    errors = np.einsum("ij,ij->i", scores, scores) - 2 * scores[np.arange(len(truth)), truth] + 1
    counts = np.bincount(truth)
    shares = (counts > 0) / np.count_nonzero(counts) if balanced else counts / len(truth)
    return float((errors * (shares[truth] / counts[truth])).sum()), float(1 - shares @ shares)
