"""Which sets of features a search may try, and how a point of the cube picks one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

THRESHOLD = 0.5  # a feature is on from here
MARGIN = 0.2
MOST_SIZES_IN_FULL = 20  # a front with more possible sizes than this takes a ladder of them
SINGLE_STEPS = 8  # a ladder's first sizes, one feature apart
ROUND_SIZES = tuple(step * 10**power for power in range(6) for step in (10, 15, 20, 30, 50))


@dataclass(frozen=True)
class Mask:
    """Keeps between `fewest` and `most` features, and so is never empty.

    Parameters
    ----------
    fewest, most : int
        Limits on the number of features, those of `keep` included.
    keep : tuple of int
        Positions of the features that are in every mask.
    front : bool
        Whether the search is for the best model of each of `sizes`.
    """

    fewest: int
    most: int
    keep: tuple[int, ...] = ()
    front: bool = False

    def __post_init__(self) -> None:
        if max(self.fewest, len(set(self.keep))) > self.most:
            raise ValueError(f"{self} allows no set of features.")

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The numbers of features that a candidate can have, rising."""
        every = range(max(self.fewest, len(self._kept)), self.most + 1)
        if not self.front or len(every) <= MOST_SIZES_IN_FULL:
            return tuple(every)
        return tuple(
            sorted({*every[:SINGLE_STEPS], *(size for size in ROUND_SIZES if size in every), self.most})
        )

    def decode(self, units: np.ndarray) -> np.ndarray:
        """The features that are on. Where their number is not allowed, the highest of the nearest size."""
        mask = units >= THRESHOLD
        if self.keep:
            mask[self._kept] = True
        count = int(np.count_nonzero(mask))
        size = self.nearest_size(count)
        return mask if size == count else self.highest(units, size)

    def encode(self, mask: np.ndarray) -> np.ndarray:
        """Units for an allowed mask. They are near enough to the threshold for a swarm to cross it."""
        return np.where(mask, THRESHOLD + MARGIN, THRESHOLD - MARGIN)

    def highest(self, heights: np.ndarray, size: int) -> np.ndarray:
        """The mask of `size` features: the kept ones, then the highest."""
        heights = heights.astype(float)
        heights[self._kept] = np.inf
        mask = np.zeros(len(heights), dtype=bool)
        mask[np.argsort(-heights, kind="stable")[:size]] = True
        return mask

    def nearest_size(self, count: int) -> int:
        """The allowed size that is nearest to `count`; the smaller of two."""
        if self.front:
            return min(self.sizes, key=lambda size: abs(size - count))
        return min(max(count, self.sizes[0]), self.most)

    def count(self, n_features: int, size: int) -> int:
        """How many masks there are of one size."""
        return math.comb(n_features - len(self._kept), size - len(self._kept))

    def every(self, n_features: int) -> Iterator[np.ndarray]:
        """Every allowed mask, the smallest first."""
        free = [feature for feature in range(n_features) if feature not in self.keep]
        for size in self.sizes:
            for chosen in combinations(free, size - len(self._kept)):
                yield np.isin(np.arange(n_features), [*self._kept, *chosen])

    @cached_property
    def _kept(self) -> list[int]:
        return sorted(set(self.keep))
