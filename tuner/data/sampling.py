"""The rows that a fit uses: in a long table, every rare positive and a weighted sample of the rest."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import expit, ndtri
lazy from sklearn.linear_model import LogisticRegression

from tuner.data.dataset import Dataset

LONG_TABLE = 10_000  # rows; a shorter table is used whole
FEWEST_NEGATIVES = 4000
NEGATIVES_PER_POSITIVE = 3
EVEN_SHARE = 0.5  # of the sampled negatives are drawn whatever their risk, which bounds the weights
PILOT_ROWS = 2000  # of each class
PILOT_FEATURES = 20
PILOT_QUANTILES = 64


class Sample(NamedTuple):
    rows: np.ndarray  # sorted positions in the dataset
    weights: np.ndarray | None  # one for each row of the dataset; None where all count the same


def thinned(dataset: Dataset, rows: np.ndarray, seed: int, most: int | None = None) -> Sample:
    """Choose the rows that a fit or a search uses. Nothing outside `rows` affects the choice.

    Parameters
    ----------
    dataset : Dataset
    rows : ndarray
        Sorted positions of the training rows.
    seed : int
    most : int, optional
        The most rows that the model can take.

    Returns
    -------
    Sample
        All of `rows`, unless the positive class is rare in a long table or there are more than `most`.
        A sampled row's weight is the user's times the inverse of its chance, so weighted sums
        over the sample estimate those over `rows`.
    """
    classes = np.zeros(len(rows), np.int64) if dataset.strata is None else dataset.strata[rows]
    counts = np.bincount(classes, minlength=dataset.n_classes)
    wanted = counts.copy()
    rare = dataset.n_classes == 2 and _is_rare_in_a_long_table(counts[dataset.positive], len(rows))
    if rare:
        wanted[1 - dataset.positive] = _negatives_for(counts[dataset.positive])
    if most is not None and wanted.sum() > most:
        wanted = _shared_evenly(wanted, most)
    if (wanted == counts).all():
        return Sample(rows, dataset.weights)

    random = np.random.default_rng(seed)
    weights = np.ones(len(dataset)) if dataset.weights is None else dataset.weights.copy()
    kept = []
    for code in np.flatnonzero(wanted):
        members = rows[classes == code]
        importance = np.ones(len(members))
        if rare and code != dataset.positive:
            risk = _pilot_risk(dataset, rows[classes != code], members, random)
            importance = EVEN_SHARE + (1 - EVEN_SHARE) * risk / risk.mean()
        chances = _chances(importance, wanted[code])
        drawn = _draw(chances, random)
        weights[members[drawn]] /= chances[drawn]
        kept.append(members[drawn])
    return Sample(np.sort(np.concatenate(kept)), weights)


def _negatives_for(positives: int) -> int:
    return max(FEWEST_NEGATIVES, NEGATIVES_PER_POSITIVE * positives)


def _is_rare_in_a_long_table(positives: int, rows: int) -> bool:
    """Sampling is worth its noise only where it at least halves the rows."""
    return positives > 0 and rows > max(LONG_TABLE, 2 * (positives + _negatives_for(positives)))


def _shared_evenly(counts: np.ndarray, total: int) -> np.ndarray:
    """`total` rows shared between the classes. What a small class cannot use goes to the larger ones."""
    shares = np.zeros_like(counts)
    for place, code in enumerate(np.argsort(counts, kind="stable")):
        shares[code] = min(counts[code], (total - shares.sum()) // (len(counts) - place))
    return shares


def _chances(importance: np.ndarray, count: int) -> np.ndarray:
    """Chances that add up to `count`, in proportion to `importance` as far as none exceeds 1."""
    certain = np.zeros(len(importance), bool)
    while not certain.all():
        chances = importance * (count - certain.sum()) / importance[~certain].sum()
        if not (chances[~certain] > 1).any():
            return np.where(certain, 1.0, chances)
        certain |= chances > 1
    return np.ones(len(importance))


def _draw(chances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Systematic sampling in a random order: each row has its chance, and the sample's size is fixed."""
    order = random.permutation(len(chances))
    passed = np.floor(np.cumsum(chances[order]) + random.uniform(1e-6, 1 - 1e-6))
    return order[np.diff(passed, prepend=0) > 0]


def _pilot_risk(
    dataset: Dataset, positives: np.ndarray, negatives: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """How much each negative resembles a positive, by a logistic regression on Gaussian ranks."""
    numbers = [column.to_numpy() for _, column in dataset.features.select_dtypes("number").items()]
    if not numbers:
        return np.ones(len(negatives))
    some = [random.permutation(rows)[:PILOT_ROWS] for rows in (negatives, positives)]
    pilot, is_positive = np.concatenate(some), np.repeat([False, True], [len(rows) for rows in some])
    levels = (np.arange(PILOT_QUANTILES) + 0.5) / PILOT_QUANTILES

    def gaussian_ranks(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
        known = column[pilot][np.isfinite(column[pilot])]
        if not len(known):
            return np.zeros(len(rows))
        return np.nan_to_num(np.interp(column[rows], np.quantile(known, levels), ndtri(levels)))

    ranks = np.column_stack([gaussian_ranks(column, pilot) for column in numbers])
    separation = np.abs(ranks[is_positive].mean(axis=0) - ranks[~is_positive].mean(axis=0))
    used = np.argsort(-separation, kind="stable")[:PILOT_FEATURES]
    model = LogisticRegression(alpha=10, class_weight="balanced").fit(ranks[:, used], is_positive)
    margin = np.full(len(negatives), model.intercept_[0])
    for position, slope in zip(used, model.coef_[0], strict=True):
        margin += slope * gaussian_ranks(numbers[position], negatives)
    return np.asarray(expit(margin))
