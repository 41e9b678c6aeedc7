"""A search's training rows as plain arrays, for the quick linear fits that rank its features."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tuner.data.dataset import Dataset
from tuner.data.sampling import thinned
from tuner.models.preparation import Preparer

MOST_CELLS = 500_000  # rows times features; a larger table is sampled
FEWEST_SAMPLED_ROWS = 1000
INDICATOR_SCALE = 4.0  # being missing, or in a category, may matter as much as this many deviations
TINY_CLASS = 10  # rows; evening out the classes must not let a handful of rows decide


@dataclass(frozen=True)
class Design:
    """Every array of columns is rows by columns, and centred."""

    columns: np.ndarray  # Gaussian ranks of the numbers, then was-missing flags and categories
    bounded: np.ndarray  # the same from -1 to 1, so that no outlier rules a product of them
    source: np.ndarray  # the feature that each column was made from
    unshared: np.ndarray  # the part of a column's evidence that the other levels of its category lack
    targets: np.ndarray  # targets by rows: Gaussian ranks of a number, or 0 and 1 for each class
    weights: np.ndarray  # they add up to the effective number of rows
    is_classes: bool
    n_features: int

    @property
    def freedom(self) -> int:
        """How many of the targets are independent, since the last of many classes follows from the rest."""
        return max(len(self.targets) - 1, 1)

    def by_feature(self, values: np.ndarray) -> np.ndarray:
        """Add up a value of each column."""
        return np.bincount(self.source, values * self.unshared, self.n_features)


def design_of(dataset: Dataset, rows: np.ndarray) -> Design:
    """The design of `rows`. No other row has any effect on it."""
    target = dataset.target(rows).values
    if dataset.weights is not None:
        rows = rows[dataset.weights[rows] > 0]
    sample = thinned(dataset, rows, seed=0, most=max(MOST_CELLS // len(dataset.names), FEWEST_SAMPLED_ROWS))
    features, target = dataset.features.take(sample.rows), target[sample.rows]
    weights = evened_weights(dataset, sample.rows, sample.weights)

    preparer = Preparer("rank", "flag").fit(features)
    ranks, n_numbers = preparer.transform(features), len(preparer.numbers_)
    columns = np.hstack([ndtri(ranks[:, :n_numbers]), INDICATOR_SCALE * ranks[:, n_numbers:]])
    means = np.average(ranks, axis=0, weights=weights)
    is_level = ~np.isin(preparer.source_, preparer.numbers_)
    return Design(
        columns=columns - np.average(columns, axis=0, weights=weights),
        bounded=(ranks - means) / np.maximum(means, 1 - means),
        source=preparer.source_,
        unshared=np.where(is_level, 1 - means, 1.0),
        targets=_class_targets(target) if dataset.n_classes else _gaussian_ranks(target)[None],
        weights=weights,
        is_classes=bool(dataset.n_classes),
        n_features=len(dataset.names),
    )


def evened_weights(dataset: Dataset, rows: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """Weights of `rows` that make the classes count alike, scaled to add up to the effective rows.

    That number (Kish's) tells how much evidence there is: 20 failures among a million rows are worth
    about a hundred rows. `weights` has a value for each row of the dataset.
    """
    evened = np.ones(len(rows)) if weights is None else weights[rows]
    if dataset.strata is not None:
        classes = dataset.strata[rows]
        totals, counts = np.bincount(classes, evened), np.bincount(classes, evened > 0)
        shares = counts / (counts + TINY_CLASS)
        evened = evened * (shares / np.where(totals > 0, totals, 1.0))[classes]
    return evened * evened.sum() / (evened @ evened)


def _class_targets(codes: np.ndarray) -> np.ndarray:
    present = np.unique(codes)
    return (codes == (present if len(present) > 2 else present[-1:])[:, None]).astype(float)


def _gaussian_ranks(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values)
    middles = (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / 2
    return ndtri(middles / len(values))
