"""The two recipes of a search: where it starts, and what it minimises."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from tuner.data.dataset import Dataset
from tuner.evaluation.metrics import Metric
from tuner.evaluation.predictions import Predictions
from tuner.search.guidance.anchors import Anchor, anchors_for, searches_sizes
from tuner.search.guidance.design import design_of, evened_weights
from tuner.search.guidance.error import UserError, relative_log_loss
from tuner.search.guidance.penalty import MaskPenalty, ParameterPenalty
from tuner.space import Space
from tuner.space.points import point_of
from tuner.trial import Candidate

Starts = Sequence[Mapping[str, Any]]

SCATTERED_STARTS = 18  # with random parameters and a mask near an anchor, so that a swarm has somewhere to go
SCATTER = 0.1  # the deviation of their mask axes
FIRM_SKILL = 0.4  # of the way from chance to perfect; a weaker classifier pays less for straying
SMALLEST_ERROR = 1e-300
LOSS_DECIMALS = 7  # the last digits of an SVM's scores can differ between processes, and must steer nothing


class Guidance(Protocol):
    def starts(self, seed: int) -> Sequence[np.ndarray]:
        """The points of the cube to try first, in order."""

    def loss(self, candidate: Candidate, score: float, held_out: Predictions) -> float:
        """What the optimizer minimises, given the inner folds' predictions and the metric's `score` of them.

        A guided classifier's must be as they will be used: calibrated, and labelled at their cut-off.
        """


class Plain:
    """The papers' recipe: start anywhere, and chase the metric itself."""

    def __init__(
        self, space: Space, metric: Metric, dataset: Dataset, rows: np.ndarray, starts: Starts = ()
    ) -> None:
        self._sign = metric.sign
        self._starts = [point_of(space, start) for start in starts]

    def starts(self, seed: int) -> Sequence[np.ndarray]:
        return self._starts

    def loss(self, candidate: Candidate, score: float, held_out: Predictions) -> float:
        return -self._sign * score


class Guided:
    """Starts from sensible candidates, and minimises the log of a smooth error plus penalties."""

    def __init__(
        self, space: Space, metric: Metric, dataset: Dataset, rows: np.ndarray, starts: Starts = ()
    ) -> None:
        self._space = space
        self._metric = metric
        self._user_error = UserError(metric, dataset, rows) if metric.kind == "user" else None
        starts = [*starts, {}]  # the space's own starting values are always one
        self._points = [point_of(space, start) for start in starts]
        effective_rows = float(evened_weights(dataset, rows, dataset.weights).sum())
        self._parameter_penalty = ParameterPenalty(space, starts, effective_rows)
        self._anchors: list[Anchor] = []
        if space.mask:
            self._anchors = anchors_for(space.mask, design_of(dataset, rows), effective_rows)
            self._mask_penalty = MaskPenalty(self._anchors, effective_rows)

    def starts(self, seed: int) -> Sequence[np.ndarray]:
        """Each starting point on the first anchor, the first on each other anchor, then scattered ones.

        A short list's anchors differ in kind, and a start that suits sums may miss products. So there the
        other stated starts are tried on each anchor too.
        """
        if not self._space.mask:
            return self._points
        n_parameters = len(self._space.axes)
        values = [point[:n_parameters] for point in self._points]
        masks = [self._space.mask.encode(anchor.features) for anchor in self._anchors]
        stated, own = values[:-1], values[-1]
        pairs = [(each, masks[0]) for each in stated] + [(values[0], mask) for mask in masks]
        pairs.append((own, masks[0]))
        if searches_sizes(self._space.mask, self._space.n_features):
            pairs += [(each, mask) for each in stated[1:] for mask in masks]
        random = np.random.default_rng(seed)
        for number in range(SCATTERED_STARTS):
            near = random.normal(masks[number % 2 % len(masks)], SCATTER).clip(0, 1)
            pairs.append((random.uniform(size=n_parameters), near))
        points = (np.concatenate(pair) for pair in pairs)
        return list({point.tobytes(): point for point in points}.values())

    def loss(self, candidate: Candidate, score: float, held_out: Predictions) -> float:
        error, firmness = self._error(score, held_out), 1.0
        if held_out.scores is not None:
            # Near chance there is nothing to protect, and whatever works lies far off.
            firmness = min(max((1 - error) / FIRM_SKILL, 0.0), 1.0)
        penalty = firmness * self._parameter_penalty(candidate)
        if candidate.mask is not None:
            penalty += self._mask_penalty(candidate.mask, firmness)
        return round(math.log(max(error, SMALLEST_ERROR)) + penalty, LOSS_DECIMALS)

    def _error(self, score: float, held_out: Predictions) -> float:
        if held_out.scores is not None:
            error = relative_log_loss(self._metric, held_out)
            # A user's metric may care for something special, and may move in steps. Each has half the say.
            return math.sqrt(error * self._user_error(score)) if self._user_error else error
        if self._user_error:
            return self._user_error(score)
        return score**2 if self._metric.kind == "error" else 1 - score


RECIPES: dict[str, Callable[..., Guidance]] = {"guided": Guided, "plain": Plain}


def guidance_for(
    recipe: str, space: Space, metric: Metric, dataset: Dataset, rows: np.ndarray, starts: Starts = ()
) -> Guidance:
    """Make the guidance of one search.

    Parameters
    ----------
    recipe : {"guided", "plain"}
    space : Space
    metric : Metric
    dataset : Dataset
        With the features that the space's mask chooses from.
    rows : ndarray
        Sorted positions of the search's training rows. No other row has any effect.
    starts : sequence of mappings
        Stated parameter values. They are tried first, in order, and penalties are measured from the nearest.

    Returns
    -------
    Guidance
    """
    return RECIPES[recipe](space, metric, dataset, rows, starts)
