"""A finished study in Python: its tables, its models and its report."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from tuner.errors import InputError
from tuner.models.family import Family
from tuner.report import notebook, tables, wording
from tuner.serving import watchlist
from tuner.serving.model import ExportedModel
from tuner.store.layout import Version
from tuner.store.trials_table import trials_frame
from tuner.study.stored import Refitter, choose_entry
lazy from tuner.report.comparing import Comparison, compare
lazy from tuner.report.held_out_rows import predictions_frame
lazy from tuner.serving.monitoring import Evaluation, UsersMetric, evaluate
lazy from tuner.study.export import export
lazy from tuner.study.reporting import write_report

Folder = str | PathLike[str]


class StudyResult:
    """A finished study in its store.

    Attributes
    ----------
    summary : dict
        What `tuner show --json` prints.
    """

    def __init__(
        self,
        version: Version,
        families: Mapping[str, Family] | None = None,
        metric: UsersMetric | None = None,
    ) -> None:
        self._result = version.result()
        self._version = replace(version, pinned=self._result)
        self._families = families
        self._metric = metric or self._result.metric
        self._models: dict[tuple[str, int | None], ExportedModel] = {}
        self.summary = self._result.as_json()

    @property
    def winner(self) -> str | None:
        return self._result.winner

    @property
    def table(self) -> pd.DataFrame:
        """A row for the blend, each search and each baseline. The search score is optimistic."""
        rows = {}
        for entry in self._result.entries:
            estimate = entry.estimate
            rows[entry.name] = {
                "kind": entry.kind,
                "estimate": estimate.value if estimate else None,
                "low": estimate.low if estimate else None,
                "high": estimate.high if estimate else None,
                "search_score": wording.tested_search_score(entry),
                "trials": entry.trials if entry.kind == "search" else None,
                "params": entry.params,
                "features": entry.features,
            }
        return pd.DataFrame.from_dict(rows, orient="index")

    @cached_property
    def trials(self) -> pd.DataFrame:
        """Every trial of every search and fold."""
        return trials_frame(self._version)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """What each entry predicted for the held-out rows, as `tuner predictions` prints it."""
        return predictions_frame(self._version)

    @property
    def best_params(self) -> dict[str, Any]:
        """The winning model's parameters. A blend gives those of its heaviest member."""
        entry = choose_entry(self._version.header, self._result)
        return entry.members[0].params if entry.members else entry.params

    @property
    def best_pipeline(self) -> Pipeline:
        """The winning model, fitted on all rows. It takes a DataFrame with the feature columns."""
        return self.pipeline()

    def pipeline(self, search: str | None = None, *, features: int | None = None) -> Pipeline:
        """An entry's model, fitted on all rows.

        Parameters
        ----------
        search : str, optional
            A search's, a baseline's or the blend's name. By default the winner.
        features : int, optional
            Takes the model of that size from a front.

        Returns
        -------
        Pipeline
            Its first step cleans a DataFrame as the study's table was cleaned, and makes any lags.
        """
        model = self._model(search, features)
        read = FunctionTransformer(model.reader().features_of)
        return Pipeline([("read", read), *model.fitted.pipeline.steps])

    def predict(
        self,
        data: Any,
        search: str | None = None,
        *,
        latest: bool = False,
        top: int | None = None,
        reasons: int = 0,
    ) -> pd.DataFrame:
        """What `tuner predict` would print. Its notes on the table are warnings.

        Parameters
        ----------
        data : DataFrame or path
        search : str, optional
            As for `pipeline`.
        latest, top, reasons
            As the command's options: the last period only, the highest so many, and why they are high.
        """
        model = self._model(search, None)
        table, notes = watchlist.predict(model, _as_source(data), watchlist.Options(latest, top, reasons))
        for note in notes:
            warnings.warn(note, UserWarning, stacklevel=2)
        changes_layout = model.facts.rows.settings.periods_as_columns or model.facts.rows.settings.indicator
        if isinstance(data, pd.DataFrame) and (len(table) == len(data) or not changes_layout):
            return table.set_axis(data.index[table.index])
        return table

    def evaluate(self, data: Any, search: str | None = None) -> Evaluation:
        """Score a model on new outcomes without refitting, as `tuner evaluate` does.

        Parameters
        ----------
        data : DataFrame or path
            Rows that the model learnt from are left out.
        search : str, optional
            As for `pipeline`.

        Returns
        -------
        Evaluation
            Its attributes are the keys of `tuner evaluate --json`.
        """
        return evaluate(self._model(search, None), _as_source(data), users_metric=self._metric)

    def compare(self, *others: StudyResult) -> Comparison:
        """Rank the entries of this and any other studies that share its folds."""
        if not all(isinstance(other, StudyResult) for other in others):
            raise InputError("compare takes other studies' results. tuner.load(name) opens one.")
        return compare([result._version for result in (self, *others)])

    def export(
        self,
        out: Folder,
        search: str | None = None,
        force: bool = False,
        *,
        features: int | None = None,
        register: str | None = None,
    ) -> None:
        """Write a model as `tuner export` does.

        Parameters
        ----------
        out : path
        search, features
            As for `pipeline`.
        force : bool
            Whether to replace an earlier export.
        register : str, optional
            A name for the model in MLflow's registry.
        """
        export(
            self._version,
            Path(out),
            search,
            force,
            features=features,
            register=register,
            given=self._families,
        )

    def report(self, out: Folder, tables: Folder | None = None, figures: Folder | None = None) -> None:
        """Write the report, of the study as the store has it now, since MLflow gets a copy.

        Parameters
        ----------
        out : path
            An HTML file.
        tables, figures : path, optional
            Folders for each table as CSV and LaTeX, and for each figure as SVG and PDF.
        """
        folders = (None if folder is None else Path(folder) for folder in (tables, figures))
        write_report(replace(self._version, pinned=None), Path(out), *folders)

    def __repr__(self) -> str:
        return notebook.as_text(tables.result_table(self._result), wording.remarks(self._result))

    def _repr_html_(self) -> str:
        sentences = [*wording.remarks(self._result), " ".join(self._result.notes)]
        return notebook.as_html(tables.result_table(self._result), sentences)

    def _model(self, search: str | None, features: int | None) -> ExportedModel:
        entry = choose_entry(self._version.header, self._result, search, features)
        if (entry.name, features) not in self._models:
            self._models[entry.name, features], _ = Refitter.of(self._version, self._families).fit(entry)
        return self._models[entry.name, features]


def _as_source(data: Any) -> Any:
    return Path(data) if isinstance(data, str | PathLike) else data
