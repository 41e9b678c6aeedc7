"""Trials as scikit-learn's `cv_results_`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from tuner.trial import Trial


def cv_results(trials: Sequence[Trial], n_splits: int, score_names: Sequence[str]) -> dict[str, Any]:
    """A failed trial has no scores, and ranks last."""
    params = [trial.candidate.params for trial in trials]
    results: dict[str, Any] = {"params": params}
    for name in dict.fromkeys(name for setting in params for name in setting):
        values = np.fromiter((setting.get(name) for setting in params), dtype=object)
        results[f"param_{name}"] = np.ma.array(values, mask=[name not in setting for setting in params])

    scores = np.full((len(score_names), len(trials), n_splits), np.nan)
    for row, trial in enumerate(trials):
        if not trial.failed:
            scores[:, row] = np.reshape([*trial.outcome.fold_scores, *trial.outcome.values], (-1, n_splits))
    for name, by_fold in zip(score_names, scores, strict=True):
        means = by_fold.mean(axis=1)
        results |= {f"split{fold}_test_{name}": by_fold[:, fold] for fold in range(n_splits)}
        results |= {f"mean_test_{name}": means, f"std_test_{name}": by_fold.std(axis=1)}
        results[f"rank_test_{name}"] = rankdata(np.nan_to_num(-means, nan=np.inf), "min").astype(np.int32)

    results["loss"] = np.array([trial.outcome.loss for trial in trials])
    results["mean_fit_time"] = np.array([trial.outcome.seconds / n_splits for trial in trials])
    results["error"] = [trial.outcome.error for trial in trials]
    if trials[0].candidate.mask is not None:
        results["support"] = [trial.candidate.mask for trial in trials]
    return results
