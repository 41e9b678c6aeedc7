"""The sets of features that a guided search starts from."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tuner.search.guidance.design import Design
from tuner.search.guidance.paths import Path, Paths
from tuner.space import Mask

SHORT_SHARE = 1 / 8  # of the features, for a search that may keep all of them
# A mask's axes at an anchor. A swarm's small steps then change only the doubtful features.
ON, OFF = 0.7, 0.3


class Anchor(NamedTuple):
    features: np.ndarray  # a mask
    is_first_choice: bool  # another path must beat the greedy one clearly

    def units(self) -> np.ndarray:
        """Its place on the mask's axes of the cube."""
        return np.where(self.features, ON, OFF)


def anchors_for(mask: Mask, design: Design) -> list[Anchor]:
    """Distinct anchors that `mask` allows. The best guess is first, and every size of a front soon after."""
    paths = Paths(design, mask.keep, mask.most)
    greedy = paths.greedy()
    joint = paths.joint(greedy)
    chosen: list[tuple[Path | None, list[int], bool]]
    if mask.front or mask.most < design.n_features:
        sizes = list(reversed(replace(mask, front=True).sizes))
        chosen = [(greedy, sizes, True), (joint, sizes, True), (paths.sparse(), sizes, False)]
    else:
        short = math.ceil(SHORT_SHARE * design.n_features)
        chosen = [
            (paths.one_by_one(), [mask.most, short], True),
            (greedy, [greedy.clear], True),
            (joint, [joint.clear if joint else 0], True),
        ]
    anchors: dict[bytes, Anchor] = {}
    for path, sizes, is_first_choice in chosen:
        for size in sizes if path else ():
            features = np.argsort(path.order) < mask.nearest_size(size)
            anchors.setdefault(features.tobytes(), Anchor(features, is_first_choice))
    return list(anchors.values())
