"""The curves behind the metrics. Each weights its rows, folds and years as its metric does."""

from typing import NamedTuple

import numpy as np

from tuner.evaluation.predictions import Predictions, Totals
from tuner.evaluation.ranking import Ranking, caught, mixed_folds, rankable

RATES = np.linspace(0, 1, 401)  # where the ROC and precision-recall curves are taken
FEWEST_BINS, MOST_BINS = 3, 10  # of a reliability curve
ROWS_IN_A_BIN = 30


class Reliability(NamedTuple):
    """One value for each bin of rows with similar probabilities."""

    predicted: np.ndarray
    observed: np.ndarray
    rows: np.ndarray


def _ranking(held_out: Predictions, code: int, blocks: np.ndarray | None) -> Ranking:
    return Ranking.of(held_out, Totals(len(held_out), held_out.weights), code, blocks)


def _by_block(ranking: Ranking) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each block's running totals of hits and of other rows, from its top."""
    hits, others = (np.split(amounts[0], ranking.firsts[1:]) for amounts in (ranking.hits, ranking.others))
    return [(own.cumsum(), rest.cumsum()) for own, rest in zip(hits, others, strict=True)]


def roc_curve(held_out: Predictions, code: int) -> np.ndarray | None:
    """The true positive rate at each false positive rate of `RATES`. Its area is the AUC."""
    curves, pairs = [], []
    for hits, others in _by_block(_ranking(held_out, code, mixed_folds(held_out, code))):
        if hits[-1] and others[-1]:
            curves.append(np.interp(RATES, np.append(0, others / others[-1]), np.append(0, hits / hits[-1])))
            pairs.append(hits[-1] * others[-1])
    return np.average(curves, axis=0, weights=pairs) if curves else None


def precision_curve(held_out: Predictions, code: int) -> np.ndarray | None:
    """The precision at each recall of `RATES`. Its area is the average precision."""
    curves, positives = [], []
    for hits, others in _by_block(_ranking(held_out, code, rankable(held_out.year, held_out.period))):
        if hits[-1]:
            others, hits = others[hits > 0], hits[hits > 0]
            curves.append((hits / (hits + others))[np.searchsorted(hits / hits[-1], RATES)])
            positives.append(hits[-1])
    return np.average(curves, axis=0, weights=positives) if curves else None


def caught_curve(held_out: Predictions, tops: np.ndarray) -> np.ndarray:
    """`recall_at_top` at each of these shares. There must be a positive row."""
    ranking = _ranking(held_out, held_out.positive, rankable(held_out.period, held_out.year))
    return np.concatenate([caught(ranking, top, whole_rows=held_out.weights is None) for top in tops])


def reliability(held_out: Predictions, code: int) -> Reliability:
    """How often a class occurs beside how often it was expected, at any stated base rate."""
    held_out = held_out.at_base_rate()
    order = held_out.highest_first(code)[::-1]
    chances, member = held_out.class_scores[order, code], held_out.truth[order] == code
    weights = held_out.row_weights[order]
    # Bins of equally many rows would put every rare event in the last one, so expected events count as much.
    expected = weights * chances
    size = weights / weights.sum() + expected / (expected.sum() or 1.0)
    before = (size.cumsum() - size) / size.sum()
    count = np.clip(len(order) // ROWS_IN_A_BIN, FEWEST_BINS, MOST_BINS)
    bins = (before * count).astype(int)[np.searchsorted(chances, chances)]  # ties stay together
    totals, rows = np.bincount(bins, weights), np.bincount(bins)
    used = totals > 0
    return Reliability(
        np.bincount(bins, expected)[used] / totals[used],
        np.bincount(bins, weights * member)[used] / totals[used],
        rows[used],
    )
