"""Placing blocks of test periods, so that waves of failures and calm years both make workable folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

Split = tuple[np.ndarray, np.ndarray]  # training rows, test rows

FIRST_TRAINING_SHARE = 1 / 3  # of the rows
TRAINING_EVENTS_SHARE = 1 / 4
AMPLE_TRAINING_EVENTS = 30
TESTED_EVENTS_SHARE = 1 / 3


def known_before(periods: np.ndarray, first_test: int, gap: int) -> np.ndarray:
    """Which rows are from an earlier period and have a target that is known by `first_test`."""
    return periods + max(gap, 1) <= first_test


@dataclass(frozen=True, eq=False)
class Timeline:
    """Rows in time. An event is a row of any class but the commonest; a start is a place in `distinct`."""

    periods: np.ndarray
    strata: np.ndarray | None
    gap: int

    @cached_property
    def distinct(self) -> np.ndarray:
        return np.unique(self.periods)

    @cached_property
    def counts(self) -> np.ndarray:
        """Rows by period and class."""
        strata = np.zeros(len(self.periods), np.int64) if self.strata is None else self.strata
        classes = strata.max() + 1
        cells = np.searchsorted(self.distinct, self.periods) * classes + strata
        return np.bincount(cells, minlength=len(self.distinct) * classes).reshape(-1, classes)

    def starts(self, tested_share: float | None = None) -> np.ndarray:
        """Where testing can start, the best first.

        That is where a third of the rows can train, or where `tested_share` of them are left. It moves
        as far as it must for a fair part of the events to be learnt from and to be tested.
        """
        before = np.vstack([np.zeros_like(self.counts[:1]), self.counts.cumsum(axis=0)])
        known = np.searchsorted(self.distinct, self.distinct - max(self.gap, 1), side="right")
        trained, tested = before[known], before[-1] - before[:-1]
        usable = trained.sum(axis=1) >= 2
        if tested_share is None:
            wanted = np.searchsorted(trained.sum(axis=1), FIRST_TRAINING_SHARE * len(self.periods))
        else:
            wanted = np.searchsorted(
                self.distinct, np.quantile(self.periods, 1 - tested_share, method="higher")
            )
        fitness = np.ones(len(self.distinct))
        if self.strata is not None:
            usable &= self._are_mixed(trained) & self._are_mixed(tested)
            events = max(_events(before[-1:], before[-1])[0], 1)
            to_train = min(TRAINING_EVENTS_SHARE * events, AMPLE_TRAINING_EVENTS)
            to_test = (TESTED_EVENTS_SHARE if tested_share is None else tested_share / 3) * events
            fitness = np.minimum(
                _events(trained, before[-1]) / to_train, _events(tested, before[-1]) / to_test
            )
            fitness = fitness.clip(max=1) * np.count_nonzero(trained, axis=1)
        starts = np.flatnonzero(usable)
        is_short = (
            known[np.maximum(known - 1, 0)] == 0
        )  # its training periods hold no forward fold themselves
        return starts[np.lexsort((np.abs(starts - wanted), is_short[starts], -fitness[starts]))]

    def even_blocks(self, start: int, most: int) -> list[int]:
        """The starts of up to `most` blocks of about equal length."""
        places = np.arange(start, len(self.distinct))
        return self._with_calm_ones_joined(
            [block[0] for block in np.array_split(places, min(most, len(places)))]
        )

    def grid_blocks(self, start: int, most: int) -> list[int]:
        """The starts of up to `most` blocks on a grid that is counted from the first period.

        Timelines that begin alike share many blocks, and so their fits, though each sees only its own rows.
        """
        width = 1
        while len(later := range((start // width + 1) * width, len(self.distinct), width)) >= most:
            width *= 2
        return self._with_calm_ones_joined([start, *later])

    def splits(self, starts: list[int]) -> list[Split]:
        """Each block, with the rows whose target is known when it begins."""
        firsts = self.distinct[starts]
        block = np.searchsorted(firsts, self.periods, side="right") - 1
        return [
            (np.flatnonzero(known_before(self.periods, first, self.gap)), np.flatnonzero(block == number))
            for number, first in enumerate(firsts)
        ]

    def _are_mixed(self, counts: np.ndarray) -> np.ndarray:
        return np.asarray(np.count_nonzero(counts, axis=-1) >= 2)

    def _with_calm_ones_joined(self, starts: list[int]) -> list[int]:
        """A block of one class can score nothing, so it runs on into the next, or the last one back."""
        if self.strata is None:
            return starts
        kept = starts[:1]
        for start in starts[1:]:
            ending, rest = self.counts[kept[-1] : start], self.counts[start:]
            if self._are_mixed(ending.sum(axis=0)) and self._are_mixed(rest.sum(axis=0)):
                kept.append(start)
        return kept


def _events(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return np.asarray(counts.sum(axis=1) - counts[:, totals.argmax()])
