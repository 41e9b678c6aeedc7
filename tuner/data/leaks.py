"""Columns that give the target away, and numbers that predict it so well that they deserve a second look."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tuner.data.dependence import ranks
from tuner.data.levels import Levels

COPY = "a copy of the target"
CATEGORIES = "its categories give the target away"
BLANKS = "its blanks give the target away"

MOST_WRONG_ROWS = 0.04
MOST_WRONG_OF_GUESSING = 0.3  # of the mistakes made by always guessing the commonest class
MOST_CODES = 12  # a column of whole numbers with more values is a measure
FEW_SLIPS = 3
FEWEST_IN_CLASS = 8
FEWEST_ORDERED = 20  # fewer rows may fall into one order by chance
MOST_SWAPPED = 0.03  # of the neighbours, for mistyped cells
STRONG = 0.97  # AUC, or rank correlation


@dataclass(frozen=True, eq=False)
class KnownTarget:
    """A target without blanks, to hold columns of the same rows against."""

    values: pd.Series
    is_classes: bool
    only_grows: bool = False  # or only shrinks, from period to period

    @cached_property
    def _codes(self) -> np.ndarray:
        return pd.factorize(self.values, sort=True)[0]

    @cached_property
    def _counts(self) -> np.ndarray:
        return np.bincount(self._codes)

    @cached_property
    def _ranks(self) -> np.ndarray:
        return ranks(self.values)

    @cached_property
    def _as_usual_or_not(self) -> KnownTarget | None:
        """Whether a number has its commonest value, such as a loss of 0, if many rows have."""
        usual = self._codes == self._counts.argmax()
        return KnownTarget(pd.Series(usual), is_classes=True) if usual.mean() >= 0.2 else None

    def is_copied_by(self, column: Levels) -> bool:
        """The same classes under other labels, or the same numbers in other units."""
        known = column.codes >= 0
        if len(column) <= min(len(self._counts), len(known) / 4):
            every_row = np.ones(len(known), bool)  # a blank may itself stand for a class
            for rows in (every_row, known) if known.mean() >= 0.5 else (every_row,):
                own, target = column.codes[rows] + 1, self._codes[rows]
                pairs = len(pd.unique(own * len(self._counts) + target))
                if 1 < pairs == len(pd.unique(own)) == len(pd.unique(target)):
                    return True
        return len(self._counts) > 3 and self._is_rescaled(column)

    def leak(self, column: Levels) -> str | None:
        """Why the column all but reproduces the target, if it does."""
        if len(self._counts) < 2:
            return None
        if self.is_copied_by(column) or self._is_transformed(column):
            return COPY
        blank = column.codes < 0
        if not self.is_classes:
            if blank.any() and self._as_usual_or_not and self._as_usual_or_not._is_marked_by(blank):
                return BLANKS
            is_category = column.kind == "text" or len(column) <= 3
            return CATEGORIES if is_category and self._is_banded_by(column) else None
        if blank.any() and self._is_marked_by(blank):
            return BLANKS
        is_category = column.kind == "text" or (len(column) <= MOST_CODES and not self._is_scale(column))
        if is_category and self._is_reproduced_by(column.codes + 1):
            return CATEGORIES
        if is_category and 0.5 <= column.filled_share < 1:  # a status that is not always entered
            filled = KnownTarget(self.values[~blank], is_classes=True)
            if len(filled._counts) > 1 and filled._is_reproduced_by(column.codes[~blank]):
                return CATEGORIES
        # One value, such as 0, -999 or "none", may have been written for "does not apply".
        filler = blank | (column.codes == column.counts.argmax())
        may_be_filled = len(column) > MOST_CODES or _commonest_lies_apart(column)
        return BLANKS if may_be_filled and self._is_reproduced_by(filler.astype(int)) else None

    def correlation(self, column: Levels) -> float:
        """The size of the rank correlation with a column of numbers, where that is filled."""
        own, target = _ranks_of(column), self._ranks[column.codes >= 0]
        return float(abs(np.corrcoef(own, target)[0, 1])) if len(column) > 1 and np.ptp(target) else 0.0

    def strength(self, column: Levels) -> float:
        """How well a column of numbers alone ranks the target: its AUC, or its rank correlation."""
        if column.filled_share < 0.5:
            return 0.0
        if len(self._counts) != 2:
            return self.correlation(column)
        own, second = _ranks_of(column), self._codes[column.codes >= 0] == 1
        return 0.5 + abs(own[second].mean() - own[~second].mean()) if 0 < second.mean() < 1 else 0.0

    def _is_rescaled(self, column: Levels) -> bool:
        known = column.codes >= 0
        if (
            not column.is_number
            or self.values.dtype.kind not in "iuf"
            or len(column) <= 3
            or known.sum() < 10
        ):
            return False
        # One outlier that both share also gives a correlation near 1, so the order must agree too.
        if self.correlation(column) <= 0.999:
            return False
        own = column.values.to_numpy(float)[column.codes[known]]
        with np.errstate(all="ignore"):
            return bool(abs(np.corrcoef(own, self.values.to_numpy(float)[known])[0, 1]) > 1 - 1e-7)

    def _is_transformed(self, column: Levels) -> bool:
        """Whether the numbers put a numeric target in its exact order, as its log does, even when rounded.

        Any noise of a real predictor swaps some neighbours.
        """
        if self.is_classes or not column.is_number or column.counts.sum() < FEWEST_ORDERED:
            return False
        if len(column) <= 3 or self.correlation(column) < 0.7:
            return False
        known = column.codes >= 0
        own, target = column.values.to_numpy(float)[column.codes[known]], self.values.to_numpy(float)[known]
        own *= np.sign(np.corrcoef(_ranks_of(column), self._ranks[known])[0, 1])
        coarse, fine = sorted((own, target), key=lambda values: len(pd.unique(values)))
        order = np.lexsort((fine, coarse))
        coarse, fine = coarse[order], fine[order]
        borders = np.flatnonzero(np.diff(coarse))
        if len(borders) < 3 or np.mean(np.diff(fine)[borders] < 0) > MOST_SWAPPED:
            return False
        if self.only_grows:  # any two trends are in one order, but only a copy speeds up with the target
            return _speed_up_together(coarse, fine)
        return _bands_touch(fine, borders)

    def _table(self, categories: np.ndarray) -> np.ndarray:
        """Rows by category and class."""
        classes = len(self._counts)
        cells = np.bincount(categories * classes + self._codes, minlength=(categories.max() + 1) * classes)
        return cells.reshape(-1, classes)

    def _is_reproduced_by(self, categories: np.ndarray) -> bool:
        table = self._table(categories)
        # A category of one row proves nothing, so it counts as a guess of the commonest class.
        alone = table.sum(axis=1) == 1
        right = table[~alone].max(axis=1, initial=0).sum() + table[alone, self._counts.argmax()].sum()
        return _few_are_wrong(len(categories) - right, self._counts)

    def _is_marked_by(self, blank: np.ndarray) -> bool:
        """Whether being blank, or being filled, goes with one class alone."""
        table = self._table(blank.astype(int))
        for is_blank, side in enumerate(table):
            for inside, size in zip(side, self._counts, strict=True):
                strays, rest = side.sum() - inside, len(blank) - size
                if _few_are_wrong(strays + size - inside, np.array([size, rest])) and inside > 2:
                    return True
                most_of_it = inside >= max(size / 2, FEWEST_IN_CLASS) and strays <= 0.05 * inside
                part_of_it = inside >= max(size / 4, 3 * FEWEST_IN_CLASS) and strays <= 0.02 * inside
                # That some failing firms leave a ratio out is no reason to lose it for all the others.
                if size <= rest and (most_of_it or (part_of_it and not is_blank)):
                    return True
        return False

    def _is_scale(self, column: Levels) -> bool:
        """Whether the numbers give the classes in order, as a rating does and a code does not."""
        if len(column) <= len(self._counts) + 1:
            return False
        steps = np.diff(self._table(column.codes + 1)[1:].argmax(axis=1))
        return bool((steps >= 0).all() or (steps <= 0).all())

    def _is_banded_by(self, column: Levels) -> bool:
        """Whether the categories fix a numeric target, or were cut from it."""
        values, categories = self.values.to_numpy(float), column.codes + 1
        counts = np.bincount(categories)
        levels = np.count_nonzero(counts)
        if not 1 < levels <= len(values) / 4:
            return False
        means = np.bincount(categories, values) / counts.clip(1)
        close = np.abs(values - means[categories]) <= 0.05 * values.std()
        if (
            close.mean() >= 1 - MOST_WRONG_ROWS
            and np.mean(np.abs(values - np.median(values)) > 0.1 * values.std()) > 0.2
        ):
            return True
        order = np.argsort(values, kind="stable")
        steps, changes = np.diff(values[order]), np.diff(categories[order]) != 0
        if levels >= 5 and changes.sum() < levels + MOST_WRONG_ROWS * len(values):
            return bool(np.median(steps[changes]) <= 3 * np.median(steps[steps > 0]))
        # Bands touch, where groups that merely differ a lot leave room between them.
        return bool(changes.sum() < levels and np.median(steps[changes]) <= 5 * np.median(steps[steps > 0]))


def _few_are_wrong(wrong: int, class_sizes: np.ndarray) -> bool:
    """In a small table, a few slips are a large share by chance alone."""
    usual, by_guessing = MOST_WRONG_ROWS * class_sizes.sum(), class_sizes.sum() - class_sizes.max()
    of_guessing = max(MOST_WRONG_OF_GUESSING * by_guessing, min(FEW_SLIPS, (by_guessing - 1) // 2))
    return bool(wrong <= min(usual + np.sqrt(usual), of_guessing))


def _speed_up_together(one: np.ndarray, other: np.ndarray) -> bool:
    agreement = np.sign(np.diff(one, 2).round(9)) * np.sign(np.diff(other, 2))
    return bool(agreement.sum() > 0.75 * np.count_nonzero(agreement))


def _bands_touch(ordered: np.ndarray, borders: np.ndarray) -> bool:
    """Whether sorted numbers run on across the borders. Groups that merely differ a lot leave room there."""
    steps = np.diff(ordered)
    beside = (np.append(steps[1:], 0) + np.append(0, steps[:-1]))[borders]
    usual = np.median(steps[steps > 0])
    return bool(np.median(steps[borders] / np.maximum(beside / 2, usual)) <= 3)


def _commonest_lies_apart(column: Levels) -> bool:
    """Whether the commonest number is far from the rest, as 0 or 9999 is from years."""
    if not column.is_number or len(column) < 3:
        return False
    values = column.values.to_numpy(float)
    others = np.delete(values, column.counts.argmax())
    return bool(np.ptp(values) > 5 * np.ptp(others))


def _ranks_of(column: Levels) -> np.ndarray:
    """Between 0 and 1, for the rows that are filled."""
    middles = (column.counts.cumsum() - column.counts / 2) / column.counts.sum()
    return np.asarray(middles[column.codes[column.codes >= 0]])
