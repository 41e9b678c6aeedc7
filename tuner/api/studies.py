"""Running studies from Python, and reading their results."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from tuner.errors import TunerError
from tuner.report import tables, wording
from tuner.report.comparing import Comparison, compare
from tuner.store.exported import ExportedModel
from tuner.store.layout import Record, Store, Version, entries
from tuner.store.trials_table import trials_frame
from tuner.study.plan import plan_study
from tuner.study.progress import Progress
from tuner.study.runner import run_study
from tuner.study.schema import load_study
from tuner.study.stored import choose_entry, fit_entry

Folder = str | PathLike[str]


class Warnings(Progress):
    """Holds problems back until the run has stopped silencing its models' warnings."""

    def __init__(self) -> None:
        self._problems: list[str] = []

    def warn(self, problem: str) -> None:
        self._problems.append(problem)

    def issue(self) -> None:
        for problem in self._problems:
            warnings.warn(problem, RuntimeWarning, stacklevel=3)


class StudyResult:
    """A finished study in its store. `summary` is what `tuner show --json` prints."""

    def __init__(self, version: Version) -> None:
        self._version = replace(version, pinned=version.result())
        self._models: dict[str, ExportedModel] = {}
        self.summary: Record = version.result()

    @property
    def winner(self) -> str:
        return self.summary["winner"]

    @property
    def table(self) -> pd.DataFrame:
        """A row per search and baseline. The search score is optimistic; the estimate is not."""
        rows = {
            entry["name"]: {
                "kind": entry["kind"],
                "estimate": (entry["estimate"] or {}).get("value"),
                **{end: (entry["estimate"] or {}).get(end) for end in ("low", "high")},
                **{key: entry.get(key) for key in ("search_score", "trials", "params", "features")},
            }
            for entry in entries(self.summary)
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Every trial of every search and fold."""
        return trials_frame(self._version)

    @property
    def best_params(self) -> dict[str, Any]:
        return choose_entry(self._version, None)["params"]

    @property
    def best_pipeline(self) -> Pipeline:
        """The winning model, fitted on all rows. It takes a DataFrame with the feature columns."""
        return self.pipeline()

    def pipeline(self, search: str | None = None) -> Pipeline:
        """Its first step cleans a DataFrame as the study's table was cleaned, and makes any lags."""
        model = self._model(search)
        return Pipeline([("read", FunctionTransformer(model.reader().features_of)), *model.pipeline.steps])

    def predict(self, data: pd.DataFrame | Folder, search: str | None = None) -> pd.DataFrame:
        """What `tuner predict` would print."""
        if not isinstance(data, pd.DataFrame):
            return self._model(search).predict(Path(data))
        answers = self._model(search).predict(data)
        return answers.set_axis(data.index) if len(answers) == len(data) else answers

    def compare(self, *others: "StudyResult") -> Comparison:
        return compare([result._version for result in (self, *others)])

    def export(self, out: Folder, search: str | None = None, force: bool = False) -> None:
        from tuner.study.export import export

        export(self._version, Path(out), search, force)

    def report(self, out: Folder, tables: Folder | None = None) -> None:
        """Of the study as the store has it now, since MLflow gets a copy."""
        from tuner.study.reporting import write_report

        write_report(replace(self._version, pinned=None), Path(out), None if tables is None else Path(tables))

    def __repr__(self) -> str:
        title, frame, remarks = self._display()
        return "\n".join([title, frame.to_string(index=False), *remarks])

    def _repr_html_(self) -> str:
        title, frame, remarks = self._display()
        paragraphs = "".join(f"<p>{escape(text)}</p>" for text in (*remarks, " ".join(self.summary["notes"])))
        return f"<div><h4>{escape(title)}</h4>{frame.to_html(index=False)}{paragraphs}</div>"

    def _display(self) -> tuple[str, pd.DataFrame, list[str]]:
        table = tables.result_table(self._version.typed_result())
        remarks = wording.remarks(self._version.typed_result())
        return table.title, pd.DataFrame(table.rows, columns=table.columns), remarks

    def _model(self, search: str | None) -> ExportedModel:
        entry = choose_entry(self._version, search)
        if entry["name"] not in self._models:
            self._models[entry["name"]] = fit_entry(self._version, entry)
        return self._models[entry["name"]]


def run(
    study: Folder | Mapping[str, Any],
    data: pd.DataFrame | Folder | None = None,
    *,
    store: Folder | None = None,
    set: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
) -> StudyResult:
    """Run or resume a study: a file, a bundled study's name, or a mapping laid out like the file.

    `data` replaces the study's table, and `set` its settings by dotted key, as `--data` and `--set` do.
    """
    loaded = load_study(study if isinstance(study, Mapping) else Path(study), (set or {}).items())
    plan = plan_study(loaded, Path(data) if isinstance(data, PathLike) else data)
    progress = Warnings()
    result = StudyResult(run_study(plan, Store.at(store), progress, jobs, cluster))
    searches = result.summary["searches"]
    failures = [f"Search {entry['name']!r}: {entry['error']}" for entry in searches if entry["error"]]
    if failures and len(failures) == len(searches):
        raise TunerError(" ".join(failures))
    for failure in failures:
        progress.warn(failure)
    progress.issue()
    return result


def load(study: str, *, store: Folder | None = None) -> StudyResult:
    """A stored study's result, by `NAME` or `NAME@VERSION`."""
    return StudyResult(Store.at(store).find(study))
