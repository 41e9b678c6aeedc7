"""What a result says about one search or baseline, and which of them won."""

import math
from collections import Counter
from collections.abc import Sequence

from tuner.evaluation.intervals import Resampling, estimate
from tuner.evaluation.metrics import Metric, Predictions, metrics_for
from tuner.store.layout import Record


def all_metrics(metric: Metric, held_out: Predictions) -> dict[str, float | None]:
    scores = {name: other(held_out) for name, other in metrics_for(metric.task).items()}
    return {name: score if math.isfinite(score) else None for name, score in scores.items()}


def summarise_outer(metric: Metric, held_out: Predictions, resampling: Resampling) -> Record:
    interval = estimate(metric, held_out, resampling)
    summary: Record = {"metrics": all_metrics(metric, held_out)}
    summary["estimate"] = interval.record() if math.isfinite(interval.value) else None
    if metric.task == "classification":
        summary["confusion"] = held_out.confusion.tolist()
    return summary


def feature_frequency(chosen: Sequence[list[str]], offered: list[str]) -> dict[str, float]:
    """The share of outer folds that chose each feature, the commonest first."""
    counts = Counter(name for features in chosen for name in features)
    return {name: counts[name] / len(chosen) for name in sorted(offered, key=lambda name: -counts[name])}


def choose_winner(entries: Sequence[Record], sign: int) -> Record | None:
    """The best `selection_score`. In a tie fewer features win, then the earlier entry."""
    scored = [entry for entry in entries if entry.get("selection_score") is not None]
    return max(scored, key=lambda e: (sign * e["selection_score"], -len(e["features"])), default=None)
