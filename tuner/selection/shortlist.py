"""The few trials of a search that a blend may choose from."""

from collections.abc import Iterable

from tuner.space import Range, Space
from tuner.trial import Candidate, Trial, best_trial

MOST_TRIALS = 4
LEAST_DISTANCE = 0.2


def shortlist(trials: Iterable[Trial], space: Space) -> list[Trial]:
    """The best trial, then the next best that differ from those before them.

    Parameters
    ----------
    trials : iterable of Trial
    space : Space
        The search's space, which says how far apart two values are.

    Returns
    -------
    list of Trial
        Empty if no trial finished.
    """
    chosen: list[Trial] = []
    left = list(trials)
    while len(chosen) < MOST_TRIALS and (best := best_trial(left)):
        chosen.append(best)
        left = [t for t in left if _distance(t.candidate, best.candidate, space) >= LEAST_DISTANCE]
    return chosen


def _distance(one: Candidate, other: Candidate, space: Space) -> float:
    """The largest difference in a parameter, as a share of its range, or in the features kept."""
    gaps = [0.0]
    for name, dimension in space.dimensions.items():
        a, b = one.params.get(name), other.params.get(name)
        if dimension.count == 1 or a == b:
            continue
        if isinstance(dimension, Range) and not dimension.each and a is not None and b is not None:
            gaps.append(abs(dimension.unit(a) - dimension.unit(b)))
        else:
            gaps.append(1.0)
    if one.mask is not None and other.mask is not None:
        gaps.append((one.mask ^ other.mask).sum() / (one.mask | other.mask).sum())
    return max(gaps)
