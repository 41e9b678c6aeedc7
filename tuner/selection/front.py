"""The best model of each size, from the trials of one search."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from tuner.space import Space
from tuner.trial import Trial, best_trial


def best_of_each_size(trials: Iterable[Trial], space: Space) -> dict[int, Trial]:
    """Find the trial with the lowest loss for each number of features.

    Parameters
    ----------
    trials : iterable of Trial
        One search's trials.
    space : Space
        Its space. The sizes are `space.mask.sizes`, so they are the same in every fold.

    Returns
    -------
    dict
        By size, rising. A front's starting points cover every size, so one is absent only if all of
        its trials failed or the budget ended before them.
    """
    by_size = defaultdict(list)
    for trial in trials:
        mask = trial.candidate.mask
        by_size[space.n_features if mask is None else int(np.count_nonzero(mask))].append(trial)
    best = {size: best_trial(by_size[size]) for size in sorted(by_size)}
    return {size: trial for size, trial in best.items() if trial is not None}
