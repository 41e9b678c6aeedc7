"""The sets of features that a guided search starts from."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tuner.search.guidance.design import Design
from tuner.search.guidance.paths import Path, Paths
from tuner.space import Mask

SHORT_SHARE = 1 / 8  # of the features, for a search that may keep all of them
# How much better than the first choice another must be, in log error times the root of the rows.
SPARSE_HANDICAP = 0.25
SHORT_HANDICAP = 1.0  # for a short list where all features may be kept


class Anchor(NamedTuple):
    features: np.ndarray  # a mask
    handicap: float


def anchors_for(mask: Mask, design: Design) -> list[Anchor]:
    """Distinct anchors that `mask` allows. The best guess is first, and every size of a front follows it."""
    paths = Paths(design, mask.keep, mask.most)
    greedy = paths.greedy()
    joint = paths.joint(greedy)

    def along(path: Path, sizes: Iterable[int], handicap: float = 0.0) -> list[Anchor]:
        place = np.argsort(path.order)
        return [Anchor(place < mask.nearest_size(size), handicap) for size in sizes]

    if mask.front or mask.most < design.n_features:
        sizes = replace(mask, front=True).sizes[::-1]
        anchors = along(greedy, sizes)
        anchors += along(joint, sizes) if joint else []
        anchors += along(paths.sparse(), sizes, SPARSE_HANDICAP)
    else:
        anchors = along(greedy, [mask.most])
        anchors += along(paths.one_by_one(), [math.ceil(SHORT_SHARE * mask.most)], SHORT_HANDICAP)
        anchors += along(greedy, [greedy.clear], SHORT_HANDICAP)
        anchors += along(joint, [joint.clear], SHORT_HANDICAP) if joint else []
    distinct: dict[bytes, Anchor] = {}
    for anchor in anchors:
        distinct.setdefault(anchor.features.tobytes(), anchor)
    return list(distinct.values())
