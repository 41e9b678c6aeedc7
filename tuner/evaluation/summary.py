"""What a result says about one search, baseline or blend, and which of them won."""

import math
from collections import Counter
from collections.abc import Sequence

from tuner.evaluation.intervals import estimate
from tuner.evaluation.metrics import Metric, reported_metrics
from tuner.evaluation.predictions import Predictions
from tuner.evaluation.resampling import Resampling
from tuner.results import Assessment, Entry, Scores


def assess(metric: Metric, repeats: Sequence[Predictions], resampling: Resampling) -> Assessment:
    """The estimate with its interval, and every reported metric.

    Parameters
    ----------
    metric : Metric
    repeats : sequence of Predictions
        The pooled outer folds of each repeat.
    resampling : Resampling
        Of the same rows.

    Returns
    -------
    Assessment
    """
    replicates = resampling.replicates(metric, repeats)
    several = len(repeats) > 1 and math.isfinite(replicates.value)
    # Only a user's function can be missing when the study is compared, so only its jackknife is kept.
    jackknife = [[_defined(score) for score in scores] for scores in replicates.left_out]
    return Assessment(
        estimate=estimate(metric, replicates, repeats[0], resampling),
        metrics=all_metrics(metric, *repeats),
        confusion=repeats[0].confusion.tolist() if metric.task == "classification" else None,
        repeats=replicates.repeats.tolist() if several else [],
        deviation=float(replicates.repeats.std(ddof=1)) if several else None,
        jackknife=jackknife if metric.kind == "user" else None,
    )


def all_metrics(metric: Metric, *repeats: Predictions) -> Scores:
    """Every reported metric's mean over the repeats."""
    return {
        name: _defined(sum(other(held_out) for held_out in repeats) / len(repeats))
        for name, other in reported_metrics(metric, repeats[0]).items()
    }


def _defined(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None


def feature_frequency(chosen: Sequence[list[str]], offered: list[str]) -> dict[str, float]:
    """The share of outer folds that chose each feature, the commonest first."""
    counts = Counter(name for features in chosen for name in features)
    return {name: counts[name] / len(chosen) for name in sorted(offered, key=lambda name: -counts[name])}


def choose_winner(entries: Sequence[Entry], sign: int) -> Entry | None:
    """The best `selection_score`. In a tie fewer features win, then the earlier entry."""

    def merit(entry: Entry) -> tuple[float, int]:
        assert entry.selection_score is not None
        return sign * entry.selection_score, -len(entry.features)

    return max((entry for entry in entries if entry.selection_score is not None), key=merit, default=None)
