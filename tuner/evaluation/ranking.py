"""Metrics of how class scores rank the rows. Each gives one score for each case of its `Totals`."""

from dataclasses import dataclass

import numpy as np

from tuner.evaluation.formulas import share
from tuner.evaluation.predictions import Predictions, Totals

FEWEST_TO_RANK = 10  # rows in a period or year, on average. One row alone would always rank perfectly
JACKKNIFE_LEVELS = 5_000  # more are merged with their neighbours, which leaves a variance as it is


@dataclass(frozen=True)
class Ranking:
    """Weighted rows by level of score: block after block, and the highest level first in each.

    A level is a set of tied rows, or a run of rows that holds none of the class.
    """

    hits: np.ndarray  # cases by levels: the rows of the class
    others: np.ndarray  # and the rest
    block: np.ndarray  # of each level, numbered from 0
    firsts: np.ndarray  # each block's first level

    @classmethod
    def of(cls, held_out: Predictions, totals: Totals, code: int, blocks: np.ndarray | None) -> Ranking:
        """Rank the rows for class `code`, within each of `blocks` or else all together."""
        order = held_out.highest_first(code)
        starts_block = np.zeros(len(order), dtype=bool)
        if blocks is not None:
            blocks = blocks - blocks.min()
            blocks = blocks.astype(np.min_scalar_type(blocks.max()))  # small integers sort in linear time
            order = order[np.argsort(blocks[order], kind="stable")]
            starts_block = _changes(blocks[order])
        starts_block[0] = True
        member = held_out.truth == code
        ties = np.flatnonzero(starts_block | _changes(held_out.class_scores[order, code]))
        has_hit = np.logical_or.reduceat(member[order], ties)
        starts = ties[has_hit | _changes(has_hit)]
        if totals.leaves_out:
            starts = starts[:: 1 + len(starts) // JACKKNIFE_LEVELS]
        starts_level = starts_block.copy()
        starts_level[starts] = True

        level = np.empty(len(order), dtype=np.int64)
        level[order] = starts_level.cumsum() - 1
        is_first = starts_block[starts_level]
        counts = totals.by_cell(2 * level + member, 2 * len(is_first))
        return cls(counts[:, 1::2], counts[:, ::2], is_first.cumsum() - 1, np.flatnonzero(is_first))

    def down_to(self, amounts: np.ndarray) -> np.ndarray:
        """Running totals from the top of each block, with the level itself."""
        running = amounts.cumsum(axis=1)
        before_block = running[:, self.firsts] - amounts[:, self.firsts]
        return running - before_block[:, self.block]

    def in_block(self, amounts: np.ndarray) -> np.ndarray:
        """For each level, the total of its block."""
        return np.add.reduceat(amounts, self.firsts, axis=1)[:, self.block]

    def mean_over_hits(self, values: np.ndarray) -> np.ndarray:
        return (self.hits * values).sum(axis=1) / self.hits.sum(axis=1)


def _changes(values: np.ndarray) -> np.ndarray:
    changed = np.ones(len(values), dtype=bool)
    changed[1:] = values[1:] != values[:-1]
    return changed


def rankable(*groupings: np.ndarray | None) -> np.ndarray | None:
    """The first of these groupings whose blocks hold enough rows to rank them."""
    for blocks in groupings:
        if blocks is not None:
            count = np.count_nonzero(np.bincount(blocks - blocks.min()))
            if len(blocks) >= FEWEST_TO_RANK * count:
                return blocks
    return None


def mixed_folds(held_out: Predictions, code: int) -> np.ndarray | None:
    """Each row's fold, if some fold holds rows both of this class and of another."""
    member = held_out.truth == code
    pairs = np.bincount(held_out.fold, member) @ np.bincount(held_out.fold, ~member)
    return held_out.fold if pairs else None


def _over_classes(by_class: list[np.ndarray]) -> np.ndarray:
    """The mean over the classes whose score is defined."""
    if len(by_class) == 1:
        return by_class[0]
    return np.nansum(by_class, axis=0) / np.isfinite(by_class).sum(axis=0)


def auc(held_out: Predictions, totals: Totals) -> np.ndarray:
    """Area under the ROC curve; with many classes, the mean of each against the rest.

    Rows are compared within their fold, since each fold's model has its own scale. Where no fold holds
    two classes, as in leave-one-out, they are pooled.
    """
    areas = []
    for code in held_out.scored_classes:
        ranking = Ranking.of(held_out, totals, code, mixed_folds(held_out, code))
        rivals = ranking.in_block(ranking.others)
        beaten = rivals - ranking.down_to(ranking.others) + ranking.others / 2
        areas.append((ranking.hits * beaten).sum(axis=1) / (ranking.hits * rivals).sum(axis=1))
    return _over_classes(areas)


def average_precision(held_out: Predictions, totals: Totals) -> np.ndarray:
    """The mean precision at which the positive rows are found, each ranked within its year or period."""
    blocks = rankable(held_out.year, held_out.period)
    by_class = []
    for code in held_out.scored_classes:
        ranking = Ranking.of(held_out, totals, code, blocks)
        precision = share(ranking.down_to(ranking.hits), ranking.down_to(ranking.hits + ranking.others))
        by_class.append(ranking.mean_over_hits(precision))
    return _over_classes(by_class)


def recall_at_top(held_out: Predictions, totals: Totals, top: float) -> np.ndarray:
    """The share of the positive rows that are among the `top` share of their period."""
    ranking = Ranking.of(held_out, totals, held_out.positive, rankable(held_out.period, held_out.year))
    return caught(ranking, top, whole_rows=held_out.weights is None)


def caught(ranking: Ranking, top: float, whole_rows: bool) -> np.ndarray:
    """The share of the hits in the `top` share of each block. Rows that tie at the edge share its places."""
    rows = ranking.hits + ranking.others
    places = top * ranking.in_block(rows)
    if whole_rows:
        places = np.ceil(places.round(9))
    places_left = places - (ranking.down_to(rows) - rows)
    return ranking.mean_over_hits(share(places_left, rows).clip(0, 1))
