"""TPE, random and grid search on Optuna."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import create_trial

from tuner.space import Choice, Space

BATCH = 8
# TPE's cost grows with its history, so it sees only the best and the latest proposals.
BEST_KEPT = 20
LATEST_KEPT = 100
# A proposal costs more than a fast trial, so with a mask, or in a long search, each yields several points.
MASKS_PER_PROPOSAL = 4
NEIGHBOURS_PER_PROPOSAL = 8
LONG_SEARCH = 200
ELITE_MASKS = 20


def _new_study(sampler: BaseSampler) -> optuna.Study:
    """A study in memory. `optuna.create_study` would write to the user's log."""
    storage = optuna.storages.InMemoryStorage()
    logger = optuna.logging.get_logger("optuna.storages._in_memory")
    logger.addFilter(_drop_record)
    try:
        storage.create_new_study([optuna.study.StudyDirection.MINIMIZE], "search")
    finally:
        logger.removeFilter(_drop_record)
    return optuna.Study("search", storage, sampler)


def _drop_record(record: object) -> bool:
    return False


class _Sampled:
    """Optuna proposes the parameters. Masks are drawn in NumPy: Optuna takes 44 ms for 60 booleans."""

    def __init__(self, space: Space, seed: int, sampler: BaseSampler) -> None:
        self._space = space
        self._random = np.random.default_rng(seed)
        self._study = _new_study(sampler)
        self._distributions: dict[str, BaseDistribution] = {
            str(index): CategoricalDistribution(axis.grid())
            if isinstance(axis, Choice)
            else FloatDistribution(0.0, 1.0)
            for index, axis in enumerate(space.axes)
        }

    def _propose(self) -> tuple[optuna.Trial, list[float]]:
        trial = self._study.ask(self._distributions)
        params = trial.params
        return trial, [params[name] for name in self._distributions]

    def _enqueue(self, point: np.ndarray) -> None:
        self._study.enqueue_trial(dict(zip(self._distributions, point.tolist(), strict=False)))

    def _forget(self) -> None:
        self._study = _new_study(self._study.sampler)


class Random(_Sampled):
    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray]) -> None:
        super().__init__(space, seed, RandomSampler(seed))
        self._starts = list(starts)

    def ask(self) -> Sequence[np.ndarray]:
        masks = self._random.uniform(size=(BATCH, self._space.n_mask_axes))
        return self._starts or [np.concatenate([self._propose()[1], mask]) for mask in masks]

    def tell(self, losses: Sequence[float]) -> None:
        self._starts = []
        self._forget()


class Grid(_Sampled):
    """Every point once, shuffled so that a budget short of the grid still spans it."""

    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray]) -> None:
        super().__init__(space, seed, RandomSampler(seed))
        self._waiting = self._random.permutation(np.array(list(space.grid())))

    def ask(self) -> Sequence[np.ndarray]:
        batch, self._waiting = np.split(self._waiting, [8 * BATCH])
        for point in batch:
            self._enqueue(point)
            point[: len(self._distributions)] = self._propose()[1]
        return list(batch)

    def tell(self, losses: Sequence[float]) -> None:
        self._forget()


class Tpe(_Sampled):
    """Each proposal is tried on several masks, drawn by how often the best ones keep each feature."""

    def __init__(self, space: Space, seed: int, starts: Sequence[np.ndarray]) -> None:
        super().__init__(space, seed, TPESampler(seed=seed))
        self._told = 0
        self._is_range = np.array([not isinstance(axis, Choice) for axis in space.axes], dtype=bool)
        self._starts = list(starts)
        self._asked: list[optuna.Trial] = []
        self._points: list[np.ndarray] = []
        self._elite: list[tuple[float, np.ndarray]] = []
        if starts:
            self._enqueue(starts[0])

    def ask(self) -> Sequence[np.ndarray]:
        if self._starts:
            self._asked, self._points, self._starts = [self._propose()[0]], self._starts, []
            return self._points
        if self._space.mask:
            proposals = [self._propose() for _ in range(BATCH // MASKS_PER_PROPOSAL)]
            repeated = (units for _, units in proposals for _ in range(MASKS_PER_PROPOSAL))
            self._points = [np.concatenate([units, self._draw_mask()]) for units in repeated]
        elif self._is_long:
            proposals = [self._propose()]
            self._points = self._neighbours(np.array(proposals[0][1]))
        else:
            proposals = [self._propose() for _ in range(BATCH)]
            self._points = [np.array(units) for _, units in proposals]
        self._asked = [trial for trial, _ in proposals]
        return self._points

    def tell(self, losses: Sequence[float]) -> None:
        """A failure's infinity steers TPE away."""
        for trial, shared in zip(self._asked, np.reshape(losses, (len(self._asked), -1)), strict=True):
            self._study.tell(trial, float(shared.min() if self._space.mask else shared[0]))
        if self._space.mask:
            self._remember_masks(losses)
        elif self._is_long and (best := int(np.argmin(losses))):
            params = dict(zip(self._distributions, self._points[best].tolist(), strict=True))
            neighbour = create_trial(params=params, distributions=self._distributions, value=losses[best])
            self._study.add_trial(neighbour)
        self._told += len(losses)
        history = self._study.get_trials(deepcopy=False)
        if len(history) > 1.5 * (BEST_KEPT + LATEST_KEPT):
            kept = sorted(history[:-LATEST_KEPT], key=_value)[:BEST_KEPT]
            self._forget()
            self._study.add_trials([*kept, *history[-LATEST_KEPT:]])

    @property
    def _is_long(self) -> bool:
        return self._told >= LONG_SEARCH and bool(self._is_range.any())

    def _neighbours(self, proposal: np.ndarray) -> list[np.ndarray]:
        """The proposal, then steps from it of a thousandth to a tenth of each range."""
        shape = (NEIGHBOURS_PER_PROPOSAL - 1, len(proposal))
        steps = self._random.normal(size=shape) * np.geomspace(0.001, 0.1, shape[0])[:, None]
        return [proposal, *(proposal + steps * self._is_range).clip(0, 1)]

    def _remember_masks(self, losses: Sequence[float]) -> None:
        masks = [self._space.decode(point).mask for point in self._points]
        self._elite += [pair for pair in zip(losses, masks, strict=True) if math.isfinite(pair[0])]  # type: ignore[misc]
        self._elite = sorted(self._elite, key=lambda pair: pair[0])[:ELITE_MASKS]

    def _draw_mask(self) -> np.ndarray:
        kept = sum(mask for _, mask in self._elite)
        chance = (kept + 1) / (len(self._elite) + 2)
        # Above the mask's threshold of one half with exactly that chance.
        return 0.5 + (chance - self._random.uniform(size=self._space.n_mask_axes)) / 2


def _value(trial: Any) -> float:
    return trial.value
