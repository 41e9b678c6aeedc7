"""The few trials of a search that a blend may choose from."""

from collections.abc import Iterable

from tuner.space import Range, Space
from tuner.trial import Candidate, Trial, best_trial

MOST_STARTS = 4
MOST_BEST = 2
LEAST_DISTANCE = 0.2


def shortlist(trials: Iterable[Trial], space: Space, starts: int = 0) -> list[Trial]:
    """The best trial, the next best that differs from it, and the best of the starting points.

    Parameters
    ----------
    trials : iterable of Trial
    space : Space
        The search's space, which says how far apart two values are.
    starts : int
        How many of the first trials are stated starting points. They owe nothing to luck in these folds,
        so they are listed even where later trials look better.

    Returns
    -------
    list of Trial
        Empty if no trial finished.
    """
    chosen: list[Trial] = []
    left = list(trials)
    stated = [trial for trial in left if trial.number < starts and trial.outcome.status == "finished"]
    while len(chosen) < MOST_BEST and (best := best_trial(left)):
        chosen.append(best)
        left = [t for t in left if _distance(t.candidate, best.candidate, space) >= LEAST_DISTANCE]
    best_stated = sorted(stated, key=lambda trial: trial.outcome.loss)[:MOST_STARTS]
    return list({trial.number: trial for trial in (*chosen, *best_stated)}.values())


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
