"""Searches, baselines and trials as MLflow runs, before any database is involved."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from tuner.store.journal import journalled_times
from tuner.store.layout import Record, Version, digest
from tuner.tracking.views import link_to, searches_view, trials_view
from tuner.trial import FINAL, Trial, improvements

LONGEST_VALUE = 6000
LONGEST_KEY = 240
KEY_TAG = "tuner.key"  # holds a run's key where MLflow picks the run's id


class Run(NamedTuple):
    key: str  # 32 hex digits that follow from what the run is, so that it is never logged twice
    parent: str | None
    name: str
    status: str
    start: int  # milliseconds
    end: int | None
    params: dict[str, str]
    tags: dict[str, str]
    metrics: list[tuple[str, float, int]]  # key, value, step
    artifacts: tuple[Path, ...] = ()
    views: Mapping[str, str] = {}  # tags for its experiment


class Backend(Protocol):
    experiment_id: str

    def holds(self, key: str) -> bool: ...

    def add(self, runs: Sequence[Run]) -> None:
        """Log trials, whose searches are there already."""

    def put(self, run: Run) -> None:
        """Log a search or baseline in place of what it said before."""

    def close(self) -> None: ...


class RunMaker:
    def __init__(self, version: Version) -> None:
        self._version = version
        self._header = version.header
        self.prefix = digest(version.label, 16)
        self._key_stem = cache(lambda name, fold: self.prefix + digest([name, fold], 8))
        self._quoted = {
            name: [json.dumps(feature, ensure_ascii=False) for feature in entry["features"]]
            for name, entry in self._header["entries"].items()
        }

    def trial_key(self, search: str, fold: str, number: int) -> str:
        return f"{self._key_stem(search, fold)}{number:08x}"  # in order, which keeps inserts cheap

    def trial(self, search: str, fold: str, trial: Trial) -> Run:
        outcome, params = trial.outcome, trial.candidate.params
        started, seconds = journalled_times(outcome)
        features = trial.candidate.features(self._quoted[search])
        numbers = {"score": outcome.score, "loss": None if trial.failed else outcome.loss}
        numbers |= {"seconds": seconds, "n_features": len(features) or None}
        tags = {"kind": "trial", "search": search, "fold": fold, "version": self._version.id}
        return Run(
            self.trial_key(search, fold, trial.number),
            self.trial_key(search, "", 0),
            f"{search} {fold} #{trial.number}",
            "FAILED" if trial.failed else "FINISHED",
            round(started * 1000),
            round((started + seconds) * 1000),
            _params(params, features),
            tags | ({"error": outcome.error} if outcome.error else {}),
            _metrics(numbers, params),
        )

    def unfinished(self, name: str, status: str, experiment_id: str) -> Run:
        header, entry = self._header, self._header["entries"][name]
        tags = {key: entry[key] for key in ("kind", "model", "optimizer") if entry.get(key)}
        tags |= {"version": self._version.id, "metric": header["metric"]}
        tags |= {f"version.{library}": number for library, number in header["libraries"].items()}
        tags |= {key: header[key] for key in ("data_fingerprint", "data") if key in header}
        key, views = self.trial_key(name, "", 0), searches_view(header["lower_is_better"])
        if entry["kind"] == "search":
            views |= trials_view(key, {"search": name, "version": self._version.id}, [])
            tags["mlflow.note.content"] = (
                f"[Show this search's trials]({link_to(key, experiment_id)}). `estimate` is the score on "
                "outer folds; `search_score` is the best trial's inner score, and is optimistic."
            )
        return Run(key, None, name, status, int(header["created"] * 1000), None, {}, tags, [], views=views)

    def finished(self, entry: Record, result: Record, final_trials: list[Trial], experiment_id: str) -> Run:
        run = self.unfinished(entry["name"], "FAILED" if entry["error"] else "FINISHED", experiment_id)
        estimate = entry["estimate"] or {}
        numbers = {"estimate": estimate.get("value")}
        numbers |= {f"estimate_{end}": estimate.get(end) for end in ("low", "high")}
        numbers |= {key: entry.get(key) for key in ("search_score", "trials", "seconds")}
        numbers |= {f"outer_{name}": value for name, value in entry.get("metrics", {}).items()}
        numbers["n_features"] = len(entry["features"]) or None
        curve = improvements(final_trials[: entry.get("trials", 0)])
        steps = [(trial, trial.number) for trial in curve]
        if curve and curve[-1].number < entry["trials"] - 1:
            steps.append((curve[-1], entry["trials"] - 1))
        convergence = [("best_loss", trial.outcome.loss, step) for trial, step in steps]
        convergence += [("best_score", trial.outcome.score or 0.0, step) for trial, step in steps]
        tags = {"winner": str(entry["name"] == result["winner"]).lower()}
        tags |= {key: entry[key] for key in ("ending", "error") if entry.get(key)}
        params = _params(
            entry["params"], [json.dumps(name, ensure_ascii=False) for name in entry["features"]]
        )
        run = run._replace(
            end=run.start + int(entry["seconds"] * 1000),
            params=params,
            tags=run.tags | tags,
            metrics=_metrics(numbers, entry["params"]) + convergence,
        )
        if run.tags["kind"] != "search":
            return run
        on_all_rows = {"search": run.name, "fold": FINAL, "version": self._version.id}
        report = self._version.report_path
        return run._replace(
            artifacts=(report,) if report.exists() else (),
            views={**run.views, **trials_view(run.key, on_all_rows, list(params))},
        )


@cache
def _key(name: str) -> str:
    """MLflow takes few characters in a key, and none that read as a path."""
    if re.fullmatch(rf"\w[\w. -]{{0,{LONGEST_KEY - 1}}}", name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9]+', '_', name)[: LONGEST_KEY - 7]}_{digest(name, 6)}"


def _params(params: Mapping[str, Any], quoted_features: list[str]) -> dict[str, str]:
    """Features go by name into values, as JSON lists: `features`, then `features.2` if they overflow."""
    texts = {_key(name): str(value)[:LONGEST_VALUE] for name, value in params.items()}
    for part, text in enumerate(_json_lists(quoted_features) if quoted_features else ()):
        texts[f"features.{part + 1}" if part else "features"] = text
    return texts


def _json_lists(quoted: list[str]) -> list[str]:
    text = f"[{', '.join(quoted)}]"
    if len(text) <= LONGEST_VALUE or len(quoted) == 1:
        return [text[:LONGEST_VALUE]]
    return _json_lists(quoted[: len(quoted) // 2]) + _json_lists(quoted[len(quoted) // 2 :])


def _metrics(numbers: Mapping[str, Any], params: Mapping[str, Any]) -> list[tuple[str, float, int]]:
    """Numeric parameters are metrics too, since MLflow sorts and filters parameters as text."""
    numeric = {f"param.{_key(name)}": value for name, value in params.items() if type(value) in (int, float)}
    pairs = {**numbers, **numeric}.items()
    return [(key, float(value), 0) for key, value in pairs if value is not None and math.isfinite(value)]
