"""`tuner evaluate`: a frozen model on outcomes that it has not seen, beside what its study expected."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tuner.data.dataset import Dataset
from tuner.data.outcomes import outcomes_of
from tuner.data.settings import ValidationSettings
from tuner.data.validation import default_metric
from tuner.errors import InputError, counted
from tuner.evaluation.held_out import described
from tuner.evaluation.metrics import Metric, make_metric
from tuner.evaluation.predictions import Predictions
from tuner.evaluation.resampling import Resampling
from tuner.evaluation.summary import assess
from tuner.results import Estimate, Scores, Stored
from tuner.serving.model import ExportedModel
from tuner.serving.profile import middle_of
from tuner.serving.seen import were_seen
from tuner.tables.reading import TableSource

UsersMetric = str | Callable[..., float]  # "package.module:function", or the function itself


class Period(Stored):
    period: str
    rows: int
    expected_events: float | None
    actual_events: int | None


class Drift(Stored):
    feature: str
    stability_index: float  # under 0.1 is small, and over 0.25 large
    training_middle: float | str | None  # the median, or the commonest category
    middle: float | str | None
    training_missing: float
    missing: float


class Evaluation(Stored):
    """What `tuner evaluate --json` prints."""

    study: str
    search: str
    metric: str
    rows: int
    score: Estimate | None  # on the new outcomes; None where they do not define it
    estimate: Estimate | None  # what the study expected
    metrics: Scores
    expected_events: float | None = None  # the sum of the positive class's probabilities
    actual_events: int | None = None
    interval_coverage: float | None = None  # the share of numbers that fell within their interval
    periods: list[Period]
    drift: list[Drift]  # the largest first
    notes: list[str]


def evaluate(
    model: ExportedModel,
    source: TableSource,
    overrides: Mapping[str, Any] | None = None,
    users_metric: UsersMetric | None = None,
) -> Evaluation:
    """Nothing is refitted. A metric of the user's is never imported on the export's word, so it is passed."""
    dataset, notes = _unseen_outcomes(model, source, overrides)
    config, rows = model.config, np.arange(len(dataset))
    metric = _metric(model, dataset, users_metric)
    if metric.name != config.metric:
        notes.append(
            f"Scored by {metric.name}, not by the study's {config.metric}. "
            "That needs --trust and its module, or the result that tuner.run returned."
        )
    prediction, scores = model.outputs(dataset.features)
    truth, (offset, scale) = dataset.about["target"].to_numpy(), model.facts.target_units
    folds = np.zeros_like(rows)
    if dataset.classes:
        predictions = Predictions(truth, prediction, folds, scores)
    else:
        predictions = Predictions((truth - offset) / scale, (prediction - offset) / scale, folds, None)
    predictions = described(predictions, dataset, rows)
    resampling = Resampling.of(dataset, [rows], 0.0, dataset.periods is not None)
    assessment = assess(metric, [predictions], resampling)

    coverage = None
    if (interval := config.recipe.interval) is not None:
        coverage = float(np.mean((prediction + interval[0] <= truth) & (truth <= prediction + interval[1])))
    expected, actual = _events(predictions)
    if dataset.base_rate:
        notes.append(
            f"The probabilities are for a base rate of {dataset.base_rate:g}, so the expected and the actual "
            "events agree only on rows that are no matched sample."
        )
    if dataset.classes and len(np.unique(truth)) == 1:
        notes.append(f"Every new row is {dataset.classes[truth[0]]!r}, so the score is of that class alone.")
    return Evaluation(
        study=config.study,
        search=config.search,
        metric=metric.name,
        rows=len(dataset),
        score=assessment.estimate,
        estimate=config.estimate if metric.name == config.metric else None,
        metrics=assessment.metrics,
        expected_events=expected,
        actual_events=actual,
        interval_coverage=coverage,
        periods=_by_period(dataset, predictions),
        drift=_drift(model, dataset.features),
        notes=notes,
    )


def _unseen_outcomes(
    model: ExportedModel, source: TableSource, overrides: Mapping[str, Any] | None
) -> tuple[Dataset, list[str]]:
    facts = model.facts.dataset
    if facts.index:
        raise InputError("An index is defined by the rows that it is fitted on, so new rows have no outcome.")
    rows, settings = model.read(source, overrides), model.reader(overrides).settings
    # An export knows only the name of its table of events, which is looked for beside the new table.
    folder = source.parent if isinstance(source, Path) and "events" not in (overrides or {}) else Path()
    about, notes = outcomes_of(rows.frame, settings, facts, folder)
    notes = [*rows.notes, *notes]
    if about.empty:
        raise InputError(" ".join(["No row has a known outcome yet.", *notes]))
    features = rows.features.loc[about.index]
    seen = were_seen(model.seen, features, about)
    if seen.all():
        raise InputError(
            f"The model learnt from all {len(seen):,} of these rows, so a score on them would flatter. "
            "Give it later periods or other entities."
        )
    if not len(model.seen):
        notes.append("This export cannot tell which rows it learnt from, so make sure that these are new.")
    if seen.any():
        notes.append(f"Left out {counted(int(seen.sum()), 'row')} that the model learnt from.")
    features, about = (frame[~seen].reset_index(drop=True) for frame in (features, about))
    if "period" not in about:
        facts = facts.model_copy(update={"frequency": None})
    return Dataset.restore(features, about, facts), notes


def _metric(model: ExportedModel, dataset: Dataset, users_metric: UsersMetric | None) -> Metric:
    name, validation = model.config.metric, ValidationSettings.model_validate(model.facts.validation)
    wanted = users_metric if ":" in name else name
    if wanted is not None:
        with suppress(InputError):
            return make_metric(dataset.task, wanted, validation.top, validation.costs, dataset.classes)
    return make_metric(
        dataset.task, default_metric(dataset), validation.top, validation.costs, dataset.classes
    )


def _events(predictions: Predictions) -> tuple[float | None, int | None]:
    """How many positive rows the model expected, and how many there were."""
    if predictions.scores is None or predictions.n_classes != 2:
        return None, None
    positive = predictions.positive
    return float(predictions.scores[:, positive].sum()), int((predictions.truth == positive).sum())


def _by_period(dataset: Dataset, predictions: Predictions) -> list[Period]:
    if (periods := dataset.periods) is None:
        return []
    found = []
    for ordinal in np.unique(periods.ordinals):
        own = predictions.take(periods.ordinals == ordinal)
        expected, actual = _events(own)
        label = periods.label(ordinal)
        found.append(
            Period(period=label, rows=len(own.truth), expected_events=expected, actual_events=actual)
        )
    return found


def _drift(model: ExportedModel, features: pd.DataFrame) -> list[Drift]:
    derived = model.facts.rows.derived  # whose gaps are those of a table's first periods
    drifts = [
        Drift(
            feature=name,
            stability_index=spread.drift(features[name], count_gaps=name not in derived),
            training_middle=spread.middle,
            middle=middle_of(features[name]),
            training_missing=spread.shares[-1],
            missing=float(features[name].isna().mean()),
        )
        for name, spread in model.facts.profile.items()
    ]
    return sorted(drifts, key=lambda drift: -drift.stability_index)
