"""A search for few trials: a smooth model of the losses picks among many steps from the best point."""

from collections.abc import Sequence

import numpy as np
lazy from scipy.interpolate import RBFInterpolator
lazy from scipy.spatial.distance import cdist

from tuner.optimizers.contract import Losses
from tuner.space import Choice, Space
from tuner.space.points import axes_by_name

TRUST = (0.5, 0.8, 0.95, 1.0)  # for each point of a batch: the weight of the model, against novelty
CANDIDATES = 300
SWITCH_CHANCE = 0.2  # that a candidate draws a choice afresh
# Steps are shares of each range. They grow after a batch that gains, and shrink after one that does not.
WIDEST_STEP = 0.2
NARROWEST_STEP = 0.003
GROWTH = 1.2
SHRINKAGE = 0.6
TOO_CLOSE = 0.02  # of a step, to a point that was tried
NEAREST_FITTED = 100
SMOOTHING = 1e-6
CHOICE_DISTANCE = 0.25  # how unlike two choices are, where a whole range counts 1


class Surrogate:
    """For one objective and no mask. When its steps have become too short, it begins anew elsewhere."""

    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray]) -> None:
        self._space = space
        self._random = np.random.default_rng(seed)
        self._is_choice = np.array([isinstance(axis, Choice) for axis in space.axes])
        self._points = np.reshape(starts, (-1, space.n_axes))
        self._losses = np.empty(0)
        self._step = WIDEST_STEP

    def tell_starts(self, losses: Losses) -> None:
        self._losses = np.array(losses)

    def ask(self) -> Sequence[np.ndarray]:
        known = np.count_nonzero(np.isfinite(self._losses))
        batch = self._modelled() if known > self._space.n_axes + 1 else self._scattered()
        self._points = np.vstack([self._points, batch])
        return list(batch)

    def tell(self, losses: Losses) -> None:
        gained = min(losses) < self._losses.min(initial=np.inf)
        self._step = min(self._step * (GROWTH if gained else SHRINKAGE), WIDEST_STEP)
        self._losses = np.append(self._losses, losses)
        if self._step < NARROWEST_STEP:
            self._points, self._losses, self._step = self._points[:0], self._losses[:0], WIDEST_STEP

    def _scattered(self) -> np.ndarray:
        """A Latin hypercube."""
        count = 2 * (self._space.n_axes + 1)
        slices = self._random.permuted(np.tile(np.arange(count), (self._space.n_axes, 1)), axis=1).T
        return (slices + self._random.uniform(size=slices.shape)) / count

    def _modelled(self) -> np.ndarray:
        best = int(np.argmin(self._losses))
        candidates = self._steps_from(self._points[best])
        tried, places = self._places(self._points), self._places(candidates)
        promise = _scaled(-self._predicted(tried, best, places))
        novelty = cdist(places, tried).min(axis=1)
        chosen = []
        for trust in TRUST:
            merit = trust * promise + (1 - trust) * _scaled(novelty)
            merit[novelty <= TOO_CLOSE * self._step] = -1
            chosen.append(int(np.argmax(merit)))
            novelty = np.minimum(novelty, np.linalg.norm(places - places[chosen[-1]], axis=1))
        return candidates[chosen]

    def _steps_from(self, point: np.ndarray) -> np.ndarray:
        shape = (CANDIDATES, len(point))
        lengths = self._step * 2 ** self._random.uniform(-2, 1, (CANDIDATES, 1))
        moved = (point + lengths * self._random.normal(size=shape)).clip(0, 1)
        switched = self._random.uniform(size=shape) < SWITCH_CHANCE
        chosen = np.where(switched, self._random.uniform(size=shape), point)
        return np.where(self._is_choice, chosen, moved)

    def _predicted(self, tried: np.ndarray, best: int, places: np.ndarray) -> np.ndarray:
        """By radial basis functions through the points that are nearest to the best."""
        distances = np.linalg.norm(tried - tried[best], axis=1)
        distances[best] = -1  # first, even among equal points
        near = np.argsort(distances, kind="stable")[:NEAREST_FITTED]
        width = np.median(distances[near[1:]]) or 1.0
        model = RBFInterpolator(
            tried[near],
            _tamed(self._losses[near]),
            smoothing=SMOOTHING,
            kernel="multiquadric",
            epsilon=1 / width,
        )
        return model(places)

    def _places(self, points: np.ndarray) -> np.ndarray:
        """Where the model sees the points: by their values, with a column for each choice."""
        columns = []
        active = self._active(points)
        for index, axis in enumerate(self._space.axes):
            units, is_active = points[:, [index]], active[:, [index]]
            if isinstance(axis, Choice):
                is_chosen = _level(units, axis.count) == np.arange(axis.count)
                columns.append(np.where(is_chosen & is_active, CHOICE_DISTANCE, 0.0))
                continue
            if axis.spacing and not axis.log:
                units = (_level(units, axis.count) + 0.5) / axis.count
            columns.append(np.where(is_active, units, 0.5))
        return np.hstack(columns)

    def _active(self, points: np.ndarray) -> np.ndarray:
        """For each point and axis, whether the conditions on other axes hold."""
        active = np.ones(points.shape, dtype=bool)
        axes = axes_by_name(self._space)
        for name, dimension in self._space.dimensions.items():
            for parent, values in dimension.when.items():
                for axis in axes[parent]:  # one, or none if it is fixed
                    value_at = self._space.axes[axis].value
                    holds = np.array([value_at(unit) in values for unit in points[:, axis].tolist()])
                    active[:, axes[name]] &= (holds & active[:, axis])[:, None]
        return active


def _level(units: np.ndarray, count: float) -> np.ndarray:
    return np.minimum(np.floor(units * count), count - 1)


def _tamed(losses: np.ndarray) -> np.ndarray:
    """Logarithmic past their median, so that huge ones do not bend the model. A failure ties the worst."""
    finite = losses[np.isfinite(losses)] / 2  # halved, so that no difference overflows
    excess = np.minimum(losses / 2, finite.max()) - finite.min()
    usual = np.median(excess) or excess.max() or 1.0
    return np.log(usual / 2 + excess / 2) - np.log(usual / 2)


def _scaled(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / (np.ptp(values) or 1.0)
