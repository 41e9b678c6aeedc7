"""Masks for the optimizers that treat a feature as on or off."""

from collections.abc import Sequence

import numpy as np

from tuner.optimizers.contract import Losses
from tuner.space import Space
from tuner.space.mask import THRESHOLD

RANDOM_FIRST = 10  # masks, before there is anything to learn from
GOOD_SHARE = 0.1
FEWEST_GOOD = 3
MOST_GOOD = 10
CANDIDATES = 8


def units_of(on: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A mask's axes. Their heights are random, so that chance picks among too many or too few features."""
    heights = random.uniform(size=on.shape)
    return np.where(on, THRESHOLD + heights * (1 - THRESHOLD), heights * THRESHOLD)


class MaskSampler:
    """TPE's idea for masks: vary the good ones, and take the variant that is most unlike the bad ones."""

    def __init__(self, space: Space, random: np.random.Generator) -> None:
        self._space = space
        self._random = random
        self._told = 0
        self._times_on = np.zeros(space.n_mask_axes)
        self._best: list[tuple[float, np.ndarray]] = []

    def tell(self, points: Sequence[np.ndarray], losses: Losses) -> None:
        if self._space.mask is None:
            return
        masks = [self._space.mask.decode(point[len(self._space.axes) :]) for point in points]
        self._told += len(masks)
        self._times_on += np.sum(masks, axis=0)
        self._best = sorted([*self._best, *zip(losses, masks, strict=True)], key=lambda pair: pair[0])
        del self._best[MOST_GOOD:]

    def draw(self) -> np.ndarray:
        """The mask's axes of a new point; none in a space without a mask."""
        if self._space.mask is None or self._told < RANDOM_FIRST:
            return self._random.uniform(size=self._space.n_mask_axes)
        count = max(int(GOOD_SHARE * self._told), FEWEST_GOOD)
        good = np.array([mask for _, mask in self._best[:count]])
        variants = [units_of(self._variant(good), self._random) for _ in range(CANDIDATES)]
        masks = np.array([self._space.mask.decode(units) for units in variants])
        return variants[int(np.argmax(masks @ self._evidence(good)))]

    def _variant(self, good: np.ndarray) -> np.ndarray:
        """A cross of two good masks, with a feature added, dropped or swapped."""
        first, second = good[self._random.integers(len(good), size=2)]
        from_first = self._random.uniform(size=len(first)) < 0.5
        mask: np.ndarray = (first & from_first) | (second & ~from_first)
        on, off = np.flatnonzero(mask), np.flatnonzero(~mask)
        move = self._random.choice(3)
        if move != 0 and len(off):
            mask[off[self._random.integers(len(off))]] = True
        if move != 1 and len(on):
            mask[on[self._random.integers(len(on))]] = False
        return mask

    def _evidence(self, good: np.ndarray) -> np.ndarray:
        """Each feature's log odds of being on in a good mask, less those in any mask."""
        usual = (self._times_on + 0.5) / (self._told + 1)
        in_good = (good.sum(axis=0) + 2 * usual) / (len(good) + 2)
        return np.log(in_good / (1 - in_good)) - np.log(usual / (1 - usual))
