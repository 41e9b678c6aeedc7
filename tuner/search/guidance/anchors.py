"""The sets of features that a guided search starts from."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tuner.search.guidance.design import Design
from tuner.search.guidance.paths import Path, Paths
from tuner.space import Mask

# A feature's price, in log error times the rows, for each unit of the log of the choice that it came from.
CLEAR_PRICE = 0.25  # one that clearly matters, alone or beside those before it: the shorter list wins a tie
DOUBTFUL_PRICE = 3.0  # any other: about what the luckiest of so many useless features seems to gain
# How much better than the first choice another must be, in log error times the root of the rows.
SPARSE_HANDICAP = 0.25
SHORT_HANDICAP = 2.0  # for a short list where all features may be kept


class Anchor(NamedTuple):
    """Its features were picked with the inner folds in sight. The price takes back what that flatters."""

    features: np.ndarray  # a mask
    price: float  # in log error


def searches_sizes(mask: Mask, n_features: int) -> bool:
    """Whether a short list was asked for, so that there are anchors of each size."""
    return mask.front or mask.most < n_features


def anchors_for(mask: Mask, design: Design, rows: float) -> list[Anchor]:
    """Distinct anchors that `mask` allows. The best guess is first, and every size of a front follows it."""
    paths = Paths(design, mask.keep, mask.most)
    greedy = paths.greedy()
    joint = paths.joint(greedy)

    relevant = paths.clearly_relevant()
    clear = [relevant, *(path.order[: path.clear] for path in (greedy, joint) if path)]
    rates = np.full(design.n_features, DOUBTFUL_PRICE)
    rates[np.concatenate(clear)] = CLEAR_PRICE
    steps = np.arange(1, design.n_features + 1)
    choices = np.log(np.maximum(steps[::-1] / steps, 1.0))  # how many were left for each one taken

    def along(path: Path, sizes: Iterable[int], handicap: float = 0.0) -> list[Anchor]:
        place = np.argsort(path.order)
        prices = np.cumsum(rates[path.order] * choices) / rows + handicap / math.sqrt(rows)
        return [Anchor(place < size, prices[size - 1]) for size in map(mask.nearest_size, sizes)]

    if searches_sizes(mask, design.n_features):
        sizes = replace(mask, front=True).sizes[::-1]
        anchors = along(greedy, sizes)
        anchors += along(joint, sizes) if joint else []
        anchors += along(paths.sparse(), sizes, SPARSE_HANDICAP)
    else:
        anchors = [Anchor(np.ones(design.n_features, dtype=bool), price=0.0)]
        anchors += along(paths.one_by_one(), [len({*mask.keep, *relevant})], SHORT_HANDICAP)
        anchors += along(greedy, [greedy.clear], SHORT_HANDICAP)
        anchors += along(joint, [joint.clear], SHORT_HANDICAP) if joint else []
    distinct: dict[bytes, Anchor] = {}
    for anchor in anchors:
        distinct.setdefault(anchor.features.tobytes(), anchor)
    return list(distinct.values())
