"""Logging through MLflow's public client, for servers and for schemas that the bulk writer does not know."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tuner.store.layout import Version, digest
from tuner.store.tracking.library import quiet_mlflow
from tuner.store.tracking.runs import Run

with quiet_mlflow():
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param, RunTag

KEY_TAG = "tuner.key"  # a server picks its own run ids
CONTENT_TAG = "tuner.content"
REQUESTS_AT_ONCE = 4


class ClientBackend:
    def __init__(self, version: Version, uri: str) -> None:
        self._client = MlflowClient(uri)
        self._on_server = uri.startswith(("http", "databricks"))
        self.experiment_id = self._open_experiment(version)
        self._runs: dict[str, Any] = {}
        for run in self._search(f"tags.version = '{version.id}'"):
            if KEY_TAG in run.data.tags:
                self._runs[run.data.tags[KEY_TAG]] = run

    def holds(self, key: str) -> bool:
        """A run that was cut off halfway is still running, and is completed, not made again."""
        return key in self._runs and self._runs[key].info.status != "RUNNING"

    def add(self, runs: Sequence[Run]) -> None:
        with ThreadPoolExecutor(REQUESTS_AT_ONCE if self._on_server else 1) as requests:
            list(requests.map(self._log, runs))

    def put(self, run: Run) -> None:
        content = digest([run.params, run.metrics]) if run.end else None
        old = self._runs.get(run.key)
        if old is not None and old.data.tags.get(CONTENT_TAG) not in (None, content):
            self._retire(run.key)  # parameters cannot change, and a raised budget changes the best ones
        run_id = self._log(run._replace(tags=run.tags | ({CONTENT_TAG: content} if content else {})))
        self._runs[run.key] = self._client.get_run(run_id)
        for artifact in run.artifacts:
            self._client.log_artifact(run_id, str(artifact))
        for child in self._runs.values():
            if child.data.tags.get("search") == run.name and child.data.tags["mlflow.parentRunId"] != run_id:
                self._client.set_tag(child.info.run_id, "mlflow.parentRunId", run_id)
                child.data.tags["mlflow.parentRunId"] = run_id

    def close(self) -> None:
        self._runs.clear()

    def _open_experiment(self, version: Version) -> str:
        experiment = self._client.get_experiment_by_name(version.study)
        if experiment is None:
            beside_journal = (version.store.folder / "artifacts" / version.study).as_uri()
            return self._client.create_experiment(version.study, None if self._on_server else beside_journal)
        if experiment.lifecycle_stage != "active":
            self._client.restore_experiment(experiment.experiment_id)
        return experiment.experiment_id

    def _search(self, condition: str) -> Iterator[Any]:
        page = self._client.search_runs([self.experiment_id], condition)
        yield from page
        while page.token:
            page = self._client.search_runs([self.experiment_id], condition, page_token=page.token)
            yield from page

    def _retire(self, key: str) -> None:
        self._client.delete_run(self._runs.pop(key).info.run_id)

    def _log(self, run: Run) -> str:
        tags = run.tags | {KEY_TAG: run.key}
        if run.parent:
            tags["mlflow.parentRunId"] = self._runs[run.parent].info.run_id
        if is_new := run.key not in self._runs:
            self._runs[run.key] = self._client.create_run(self.experiment_id, run.start, tags, run.name)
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


if __name__ == "__main__":  # makes the empty database that the argument names
    with quiet_mlflow():
        MlflowClient(sys.argv[1]).search_experiments()
