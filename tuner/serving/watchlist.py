"""`tuner predict`: a model's answers for a table, or a ranked list of them with reasons."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit

from tuner.data.new_rows import NewRows
from tuner.data.panel import Panel
from tuner.errors import InputError, counted
from tuner.serving.model import ExportedModel
from tuner.serving.profile import middle_of
from tuner.serving.reasons import contributions

FEWEST_PEERS = 30  # in a row's period; with fewer, the training rows are its peers
SMALLEST_CHANCE = 1e-15
SMALLEST_SHARE = 1e-9  # of a row's largest effect; below it is rounding
DIGITS_SHOWN = 12


@dataclass(frozen=True)
class Options:
    """Which rows to list, and how."""

    latest: bool = False  # only those of the table's last period
    top: int | None = None  # only so many, the highest first
    reasons: int = 0  # how many to give for each

    def __post_init__(self) -> None:
        if self.top is not None and not (isinstance(self.top, Integral) and self.top >= 1):
            raise InputError(f"top must be a whole number of at least 1; got {self.top!r}.")
        if not (isinstance(self.reasons, Integral) and self.reasons >= 0):
            raise InputError(f"reasons must be a whole number of at least 0; got {self.reasons!r}.")


class Predicted(NamedTuple):
    table: pd.DataFrame  # its index is each row's position in the source
    notes: list[str]


def predict(
    model: ExportedModel, source: Any, options: Options, overrides: Mapping[str, Any] | None = None
) -> Predicted:
    """Who and when each row is, its prediction, and its probabilities or its interval."""
    rows = model.read(source, overrides)
    features, notes = rows.features, rows.notes
    periods = None
    if options.latest or options.reasons:
        periods = _periods(model, rows, overrides, required=options.latest)
    if options.latest and periods is not None:
        features = features[periods == periods.max()]
        notes = [*notes, *_about_a_thin_last_period(periods)]
    answers = model.answers(features)
    if options.top is not None:
        answers = answers.sort_values(_ranked_by(model), ascending=False, kind="stable").head(options.top)
    if options.reasons:
        listed, peers = features.loc[answers.index], _peers(model, features, periods, answers.index)
        answers = answers.join(_reasons(model, listed, peers, options.reasons))
    ranks = pd.DataFrame({} if options.top is None else {"rank": range(1, len(answers) + 1)}, answers.index)
    keys = rows.keys.loc[answers.index].rename(
        columns={name: f"{name} (given)" for name in (*ranks, *answers)}
    )
    return Predicted(pd.concat([ranks, keys, answers], axis=1), notes)


def _periods(
    model: ExportedModel, rows: NewRows, overrides: Mapping[str, Any] | None, required: bool
) -> pd.Series | None:
    """Each row's period as a number, or NaN."""
    settings = model.reader(overrides).settings
    if settings.time_column not in rows.frame:
        if required:
            cause = (
                f"the table lacks {settings.time_column!r}" if settings.time_column else "the model has none"
            )
            raise InputError(
                f"--latest needs a column of periods, and {cause}. Name one with --set time=NAME."
            )
        return None
    keys = [name for name in (settings.entity_column, settings.time_column) if name in rows.frame]
    placed = rows.frame[keys].dropna(subset=settings.time_column)
    if placed.empty:
        raise InputError(f"No row has a period in {settings.time_column!r}.")
    return pd.Series(Panel(placed, settings).periods.ordinals, placed.index).reindex(rows.features.index)


def _about_a_thin_last_period(periods: pd.Series) -> list[str]:
    """A few early filers would otherwise pass for everyone."""
    *earlier, last = periods.value_counts().sort_index()
    if not earlier or 2 * last >= earlier[-1]:
        return []
    return [
        f"The last period has only {counted(last, 'row')}, and the one before has {earlier[-1]:,}. "
        "To list that one, take the last period out of the table."
    ]


def _ranked_by(model: ExportedModel) -> str:
    if model.config.classes is None:
        return "prediction"
    if (positive := model.facts.dataset.positive_label) is None:
        raise InputError(
            "--top ranks by one probability or number, and this model has more than two classes."
        )
    return f"score_{positive}"


def _peers(
    model: ExportedModel, features: pd.DataFrame, periods: pd.Series | None, index: pd.Index
) -> pd.DataFrame:
    """For each row of `index`, the medians and commonest categories of its period."""
    groups = pd.Series(0.0, features.index) if periods is None else periods[features.index].fillna(-np.inf)
    middles = {}
    for period in groups[index].unique():
        together = features[groups == period]
        if len(together) >= FEWEST_PEERS or not model.facts.profile:
            middles[period] = [middle_of(together[name]) for name in features]
        else:
            middles[period] = [model.facts.profile[name].middle for name in features]
    peers = pd.DataFrame.from_dict(middles, orient="index", columns=features.columns).loc[groups[index]]
    return peers.set_axis(index).astype(dict.fromkeys(features.select_dtypes("number"), float))


def _reasons(model: ExportedModel, rows: pd.DataFrame, peers: pd.DataFrame, count: int) -> pd.DataFrame:
    """The features that raise a row's number, or the log odds of the positive or the predicted class."""
    explained = np.full(len(rows), model.facts.dataset.positive)
    if len(model.config.classes or ()) > 2:
        explained = model.outputs(rows).prediction

    def measure(mixed: pd.DataFrame, origin: np.ndarray) -> np.ndarray:
        prediction, scores = model.outputs(mixed)
        if scores is None:
            return prediction
        return logit(
            scores[np.arange(len(mixed)), explained[origin]].clip(SMALLEST_CHANCE, 1 - SMALLEST_CHANCE)
        )

    effects = contributions(measure, rows, peers)
    each = np.arange(len(rows))
    columns: dict[str, Any] = {}
    for number, feature in enumerate(np.argsort(-effects, axis=1, kind="stable").T[:count], start=1):
        effect = effects[each, feature]
        raises = effect > SMALLEST_SHARE * np.abs(effects).max(axis=1)
        columns[f"reason_{number}"] = np.where(raises, rows.columns.to_numpy()[feature], None)
        for part, frame in (("value", rows), ("peers", peers)):
            values = np.where(raises, frame.to_numpy(object)[each, feature], None)
            columns[f"reason_{number}_{part}"] = list(map(_tidy, values))
        columns[f"reason_{number}_effect"] = np.where(raises, effect, np.nan)
    return pd.DataFrame(columns, index=rows.index).infer_objects()


def _tidy(value: Any) -> Any:
    """A change or a median would otherwise print as 9.844999999999999."""
    return float(f"{value:.{DIGITS_SHOWN}g}") if isinstance(value, float) else value
