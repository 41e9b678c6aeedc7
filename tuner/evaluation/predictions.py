"""Held-out predictions beside their truth, and the weighted totals that metrics are made of."""

from dataclasses import dataclass, field, replace

import numpy as np

PER_ROW = ("truth", "prediction", "fold", "scores", "weights", "period", "year", "stretch")


@dataclass(frozen=True)
class Predictions:
    """Held-out rows of all folds, end to end. Classes are codes from 0."""

    truth: np.ndarray
    prediction: np.ndarray
    fold: np.ndarray
    scores: np.ndarray | None = None  # rows by classes
    positive: int = 1  # the class that precision and recall are about, when there are two
    weights: np.ndarray | None = None
    period: np.ndarray | None = None  # ordinals, of the features' period
    year: np.ndarray | None = None  # None also where periods have no calendar
    base_rate: float | None = None  # the positive class's true share, where the rows are a matched sample
    # Numbered from 0: the runs of periods that were tested one after another, where a target's level in
    # each is no merit of the features. R² and the correlation then compare rows within their stretch.
    stretch: np.ndarray | None = None
    _orders: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: np.ndarray | slice) -> Predictions:
        columns = {name: getattr(self, name) for name in PER_ROW}
        taken = {name: column[rows] for name, column in columns.items() if column is not None}
        return replace(self, **taken)

    @property
    def class_scores(self) -> np.ndarray:
        assert self.scores is not None, "only classifiers have scores"
        return self.scores

    @property
    def row_weights(self) -> np.ndarray:
        """`weights`, or 1 for each row where there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def n_classes(self) -> int:
        return 0 if self.scores is None else self.scores.shape[1]

    @property
    def scored_classes(self) -> list[int]:
        """The positive class of two, or else every class."""
        return [self.positive] if self.n_classes == 2 else list(range(self.n_classes))

    @property
    def confusion(self) -> np.ndarray:
        """Counts of rows, without weights, by true class (rows) and predicted class (columns)."""
        n = self.n_classes
        return np.bincount(self.truth * n + self.prediction, minlength=n * n).reshape(n, n)

    def at_base_rate(self) -> Predictions:
        """With each class weighted up to its true share, which is what probabilities and costs are about."""
        is_positive = self.truth == self.positive
        if self.base_rate is None or is_positive.all() or not is_positive.any():
            return self
        weights = self.row_weights
        share = np.average(is_positive, weights=weights)
        factors = np.where(is_positive, self.base_rate / share, (1 - self.base_rate) / (1 - share))
        return replace(self, weights=weights * factors, base_rate=None)

    def highest_first(self, code: int) -> np.ndarray:
        """The rows in falling order of one class's score. Several metrics share the sort."""
        if code not in self._orders:
            self._orders[code] = np.argsort(-self.class_scores[:, code])
        return self._orders[code]


@dataclass(frozen=True)
class Totals:
    """Adds up weighted rows for some cases: all rows as one, each group alone, or all but each group.

    A formula that is written on totals gives every fold's score, or a whole jackknife, in one pass.
    """

    rows: int
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    cases: int = 1
    leaves_out: bool = False  # whether a case is the rows outside its group

    def rows_of(self, case: int) -> np.ndarray:
        assert self.groups is not None
        return self.groups != case if self.leaves_out else self.groups == case

    def by_cell(self, cell: np.ndarray, cells: int, values: np.ndarray | None = None) -> np.ndarray:
        """Cases by cells: the sum of the weights, times any `values`, of the rows in each cell."""
        amounts = self.weights
        if values is not None:
            amounts = values if amounts is None else values * amounts
        if self.groups is None:
            return np.bincount(cell, amounts, cells).astype(float)[None]
        sums = np.bincount(self.groups * cells + cell, amounts, self.cases * cells)
        by_group = sums.astype(float).reshape(self.cases, cells)
        return by_group.sum(axis=0) - by_group if self.leaves_out else by_group

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The weighted mean in each case."""
        if self.groups is None and self.weights is None:
            return values.mean(keepdims=True)
        cell = np.zeros(self.rows, dtype=np.int64)
        return (self.by_cell(cell, 1, values) / self.by_cell(cell, 1))[:, 0]
