"""Logging through MLflow's public client, for servers and for schemas that the bulk writer does not know.

Only the process that remote.py starts imports this.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag

from tuner.store.layout import Version
from tuner.tracking.runs import KEY_TAG, Run

REQUESTS_AT_ONCE = 4


class ClientWriter:
    def __init__(self, version: Version, uri: str) -> None:
        self._client = MlflowClient(uri)
        self._version = version
        self._on_server = uri.startswith(("http", "databricks"))
        self._experiment_id = self._open_experiment(version)
        self._runs: dict[str, Any] = {}
        self._surplus: list[str] = []

    def experiment_id(self) -> str:
        return self._experiment_id

    def whole_runs(self) -> set[str]:
        """Their keys. A run that was cut off halfway is still running, and is completed, not made again."""
        for run in self._search(f"tags.version = '{self._version.id}'"):
            key = run.data.tags.get(KEY_TAG, run.info.run_id)  # the bulk writer's ids are its keys
            if self._runs.setdefault(key, run) is not run:  # replaced, then restored with its experiment
                self._surplus.append(run.info.run_id)
        return {key for key, run in self._runs.items() if run.info.status != "RUNNING"}

    def add(self, runs: Sequence[Run]) -> None:
        with ThreadPoolExecutor(REQUESTS_AT_ONCE if self._on_server else 1) as requests:
            list(requests.map(self._log, runs))

    def put(self, run: Run) -> None:
        while self._surplus:
            self._client.delete_run(self._surplus.pop())
        old = self._runs.get(run.key)
        if old is not None and _contradicts(old, run):  # parameters cannot change, nor metrics be taken back
            self._client.delete_run(self._runs.pop(run.key).info.run_id)
        run_id = self._log(run)
        self._runs[run.key] = self._client.get_run(run_id)
        for key, value in run.views.items():
            self._client.set_experiment_tag(self._experiment_id, key, value)
        for artifact in run.artifacts:
            self._client.log_artifact(run_id, str(artifact))
        for child in self._runs.values():
            if child.data.tags.get("search") == run.name and child.data.tags["mlflow.parentRunId"] != run_id:
                self._client.set_tag(child.info.run_id, "mlflow.parentRunId", run_id)
                child.data.tags["mlflow.parentRunId"] = run_id

    def _open_experiment(self, version: Version) -> str:
        experiment = self._client.get_experiment_by_name(version.study)
        if experiment is None:
            beside_journal = (version.store.folder / "artifacts" / version.study).as_uri()
            return self._client.create_experiment(version.study, None if self._on_server else beside_journal)
        if experiment.lifecycle_stage != "active":
            self._client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _search(self, condition: str) -> Iterator[Any]:
        page = self._client.search_runs([self._experiment_id], condition)
        yield from page
        while page.token:
            page = self._client.search_runs([self._experiment_id], condition, page_token=page.token)
            yield from page

    def _log(self, run: Run) -> str:
        tags = dict(run.tags)
        if run.parent:
            tags["mlflow.parentRunId"] = self._runs[run.parent].info.run_id
        if is_new := run.key not in self._runs:
            self._runs[run.key] = self._client.create_run(
                self._experiment_id, run.start, tags | {KEY_TAG: run.key}, run.name
            )
        run_id = self._runs[run.key].info.run_id
        self._client.log_batch(
            run_id,
            [Metric(key, value, run.end or run.start, step) for key, value, step in run.metrics],
            [Param(*pair) for pair in run.params.items()],
            [] if is_new else [RunTag(*pair) for pair in tags.items() if pair[0] != "mlflow.note.content"],
            synchronous=True,
        )
        if run.status == "RUNNING":
            self._client.update_run(run_id, "RUNNING")
        else:
            self._client.set_terminated(run_id, run.status, run.end)
        return run_id


def _contradicts(logged: Any, run: Run) -> bool:
    """A raised budget changes a search's best config and its scores."""
    latest = {key: value for key, value, _ in run.metrics}
    return not (
        logged.data.params.items() <= run.params.items() and logged.data.metrics.items() <= latest.items()
    )
