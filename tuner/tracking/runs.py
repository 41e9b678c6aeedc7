"""An MLflow run before any database is involved, and what a database must be able to do with one."""

import base64
import json
import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from tuner.store.layout import digest

LONGEST_VALUE = 6000
LONGEST_NAME = 240
KEY_LENGTH = 12  # a run's id is repeated in some sixty rows and index entries
PARAMETER_METRIC = "param."
PARAMETER_DIGITS = 4  # as many as fit a column of the UI

KEY_TAG = "tuner.key"  # holds a run's key where MLflow picks the run's id
RESULT_TAG = "tuner.result"  # on the winner: which result its report and model belong to
PARENT_TAG = "mlflow.parentRunId"
DESCRIPTION_TAG = "mlflow.note.content"
OCCASIONAL_TAGS = ("winner", "ending", "error", RESULT_TAG, PARENT_TAG)  # taken off when they no longer apply

CONFIG_FILE = "config.json"
REPORT_FILE = "report.html"
MODEL_NAME = "model"


class Metric(NamedTuple):
    name: str
    value: float
    step: int = 0


class Model(NamedTuple):
    """An MLflow model folder. A logged model never changes, since a registered one points to its files."""

    key: str
    name: str
    folder: Path
    params: dict[str, str]
    metrics: list[Metric]


class Run(NamedTuple):
    key: str  # follows from what the run is, so that it is never logged twice
    parent: str | None  # a trial's search, by its key
    name: str
    status: str
    start: int  # milliseconds
    end: int | None
    params: dict[str, str]
    tags: dict[str, str]
    metrics: list[Metric]
    files: Mapping[str, bytes] = {}
    model: Model | None = None


class Holdings(NamedTuple):
    """What a database had of a version when it was opened."""

    experiment_id: str
    starts: dict[str, int | None]  # by key; None for a run that was cut off halfway, or is there twice
    deleted: set[str]
    receipt: int | None = None  # how many trials it had when it last had them all


class Backend(Protocol):
    def holdings(self) -> Holdings: ...

    def add(self, trials: Sequence[Run]) -> None:
        """Log trials, whose searches are there already, in place of any with the same keys."""

    def put(self, run: Run) -> str:
        """Log a search, baseline or blend in place of what it said before, and return its id."""

    def find(self, tags: Mapping[str, str]) -> list[str]:
        """The ids of the experiment's runs that have these tags."""

    def id_of(self, key: str) -> str | None: ...

    def tags(self, run_id: str) -> dict[str, str]: ...

    def set_tags(self, run_id: str, tags: Mapping[str, str | None]) -> None:
        """None takes a tag off."""

    def set_experiment_tags(self, tags: Mapping[str, str]) -> None: ...

    def finish(self, trials: int) -> None:
        """Called once all of the version is logged."""

    def close(self) -> None: ...


def run_key(long_key: str) -> str:
    """The first letters differ between runs, since the UI's charts tell runs apart by them."""
    return base64.b32encode(sha256(long_key.encode()).digest()[:10])[:KEY_LENGTH].decode().lower()


def key_of(found: str) -> str:
    """The key of a run that has this id or key tag. Release 0.1.0 logged runs under their long keys."""
    return found if len(found) == KEY_LENGTH else run_key(found)


@cache
def safe_name(name: str) -> str:
    """MLflow takes few characters in a parameter's or a metric's name, and none that read as a path."""
    if re.fullmatch(rf"\w[\w. -]{{0,{LONGEST_NAME - 1}}}", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name)[: LONGEST_NAME - 7]}_{digest(name, 6)}"


def quoted(features: Sequence[str]) -> list[str]:
    return [json.dumps(name, ensure_ascii=False) for name in features]


def as_params(params: Mapping[str, Any], quoted_features: list[str]) -> dict[str, str]:
    """Features go by name into values, as JSON lists: `features`, then `features.2` if they overflow."""
    texts = {safe_name(name): str(value)[:LONGEST_VALUE] for name, value in params.items()}
    for part, text in enumerate(_json_lists(quoted_features) if quoted_features else ()):
        texts[f"features.{part + 1}" if part else "features"] = text
    return texts


def _json_lists(names: list[str]) -> list[str]:
    text = f"[{', '.join(names)}]"
    if len(text) <= LONGEST_VALUE or len(names) == 1:
        return [text[:LONGEST_VALUE]]
    return _json_lists(names[: len(names) // 2]) + _json_lists(names[len(names) // 2 :])


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def as_metrics(numbers: Mapping[str, Any]) -> list[Metric]:
    return [Metric(safe_name(name), float(value)) for name, value in numbers.items() if is_number(value)]


def parameter_metrics(params: Mapping[str, Any]) -> list[Metric]:
    """MLflow sorts and filters parameters as text, so the numeric ones are metrics too."""
    return [
        Metric(PARAMETER_METRIC + safe_name(name), _to_fit_a_column(value))
        for name, value in params.items()
        if is_number(value)
    ]


def _to_fit_a_column(value: float) -> float:
    is_long = abs(value) >= 10**PARAMETER_DIGITS
    return float(round(value) if is_long else f"{value:.{PARAMETER_DIGITS}g}")
