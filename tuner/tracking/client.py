"""Logging through MLflow's public client, for servers and for tables that the bulk writer does not know.

Only the process that remote.py starts imports this.
"""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.entities import Run as LoggedRun
from mlflow.exceptions import MlflowException

from tuner.store.layout import Version, digest
from tuner.tracking import client_models
from tuner.tracking.client_experiment import find_parent_run, open_experiment, receipt_tag
from tuner.tracking.database import prepare
from tuner.tracking.destination import Destination
from tuner.tracking.remote import as_unavailable
from tuner.tracking.runs import (
    DESCRIPTION_TAG,
    KEY_TAG,
    OCCASIONAL_TAGS,
    PARAMETER_METRIC,
    PARENT_TAG,
    RESULT_TAG,
    Holdings,
    Run,
    key_of,
)

REQUESTS_AT_ONCE = 4
PAUSES_TO_CREATE = (0.0, 0.2, 0.5, 1.0, 2.0)
STATE_TAG = "tuner.state"  # set last, so that a run with the right one needs no request


class ClientWriter:
    """A backend, as runs.py describes one."""

    def __init__(self, version: Version, destination: Destination) -> None:
        prepare(destination)
        os.environ["MLFLOW_TRACKING_URI"] = destination.uri  # where the client looks for a model's files
        self.client = MlflowClient(destination.uri)
        self._version = version
        self._at_once = REQUESTS_AT_ONCE if destination.is_server else 1
        self._parent = find_parent_run(self.client, version)
        self._experiment = open_experiment(self.client, version, destination, self._parent)
        self.experiment_id: str = self._experiment.experiment_id
        self._copies: dict[str, list[LoggedRun]] = defaultdict(list)  # the runs of each key: one, as a rule
        self._doubtful: set[str] = set()

    def holdings(self) -> Holdings:
        deleted = set()
        for logged in self._search({"version": self._version.id}, ViewType.ALL):
            key = key_of(logged.data.tags.get(KEY_TAG, logged.info.run_id))
            if logged.info.lifecycle_stage == "active":
                self._copies[key].append(logged)
            else:
                deleted.add(key)
        starts = {
            key: None if others or first.info.status == "RUNNING" else first.info.start_time
            for key, (first, *others) in self._copies.items()
        }
        receipt = self._experiment.tags.get(receipt_tag(self._version))
        return Holdings(self.experiment_id, starts, deleted - set(starts), int(receipt) if receipt else None)

    def add(self, trials: Sequence[Run]) -> None:
        with ThreadPoolExecutor(self._at_once) as requests:
            list(requests.map(self._add_trial, trials))

    def put(self, run: Run) -> str:
        tags = run.tags | ({PARENT_TAG: self._parent.info.run_id} if self._parent else {})
        state = digest([run._replace(model=None), run.model is not None, tags])
        copies = self._copies[run.key]
        logged = next((copy for copy in copies if _can_become(copy, run)), None)
        if logged is None:  # parameters cannot change, nor metrics and artifacts be taken back
            logged = self._create(run, (_users_tags(copies[0], run) if copies else {}) | tags)
        run_id = logged.info.run_id
        if logged.data.tags.get(STATE_TAG) != state:
            self._write(logged, run, tags)
            self.set_tags(run_id, {name: None for name in OCCASIONAL_TAGS if name not in tags})
            self._upload(run_id, run.files)
            if run.model:
                client_models.log_output(self.client, run_id, run.model)
            self.client.set_tag(run_id, STATE_TAG, state)
            logged = self.client.get_run(run_id)
        for copy in copies:
            if copy.info.run_id != run_id:
                self._retire(copy.info.run_id, run_id)
        self._copies[run.key] = [logged]
        return run_id

    def find(self, tags: Mapping[str, str]) -> list[str]:
        return [logged.info.run_id for logged in self._search(tags)]

    def id_of(self, key: str) -> str | None:
        copies = self._copies.get(key)
        return copies[0].info.run_id if copies else None

    def tags(self, run_id: str) -> dict[str, str]:
        return self.client.get_run(run_id).data.tags

    def set_tags(self, run_id: str, tags: Mapping[str, str | None]) -> None:
        present = self.tags(run_id)
        for name, value in tags.items():
            if value is None and name in present:
                self.client.delete_tag(run_id, name)
            elif value != present.get(name):
                self.client.set_tag(run_id, name, value, synchronous=True)

    def set_experiment_tags(self, tags: Mapping[str, str]) -> None:
        for name, value in tags.items():
            if self._experiment.tags.get(name) != value:
                self.client.set_experiment_tag(self.experiment_id, name, value)
                self._experiment.tags[name] = value

    def finish(self, trials: int) -> None:
        for key in self._doubtful:  # a request that timed out may have been served since
            for run_id in self.find({KEY_TAG: key}):
                if run_id != self.id_of(key):
                    self.client.delete_run(run_id)
        self.set_experiment_tags({receipt_tag(self._version): str(trials)})

    def _search(self, tags: Mapping[str, str], stage: int = ViewType.ACTIVE_ONLY) -> Iterator[LoggedRun]:
        condition = " and ".join(f"tags.`{name}` = '{value}'" for name, value in tags.items())
        page = self.client.search_runs([self.experiment_id], condition, stage)
        yield from page
        while page.token:
            page = self.client.search_runs([self.experiment_id], condition, stage, page_token=page.token)
            yield from page

    def _add_trial(self, trial: Run) -> None:
        copies = self._copies.get(trial.key, [])
        logged = next((copy for copy in copies if copy.info.start_time == trial.start), None)
        parent_id = self._copies[trial.parent or ""][0].info.run_id
        logged = logged or self._create(trial, trial.tags | {PARENT_TAG: parent_id})
        for copy in copies:
            if copy is not logged:
                self.client.delete_run(copy.info.run_id)
        self._write(logged, trial, {})
        self._copies[trial.key] = [logged]

    def _create(self, run: Run, tags: dict[str, str]) -> LoggedRun:
        """The one request that cannot simply be repeated: it may have been served, and its answer lost."""
        known = {copy.info.run_id for copy in self._copies.get(run.key, [])}
        pauses = list(PAUSES_TO_CREATE)
        while True:
            try:
                return self.client.create_run(
                    self.experiment_id, run.start, tags | {KEY_TAG: run.key}, run.name
                )
            except MlflowException as error:
                if not (pauses and as_unavailable(error)):
                    raise
            self._doubtful.add(run.key)
            time.sleep(pauses.pop(0))
            for logged in self._search({KEY_TAG: run.key}):
                if logged.info.run_id not in known:
                    return logged

    def _write(self, logged: LoggedRun, run: Run, tags: dict[str, str]) -> None:
        run_id, stamp = logged.info.run_id, run.end or run.start
        self.client.log_batch(
            run_id,
            [
                Metric(name, value, stamp, step)
                for name, value, step in run.metrics
                if name not in logged.data.metrics
            ],
            [Param(name, value) for name, value in run.params.items()],
            [RunTag(name, value) for name, value in tags.items()],
            synchronous=True,
        )
        if run.status == "RUNNING":
            self.client.update_run(run_id, "RUNNING")
        else:
            self.client.set_terminated(run_id, run.status, run.end)

    def _upload(self, run_id: str, files: Mapping[str, bytes]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).write_bytes(content)
                self.client.log_artifact(run_id, str(Path(folder, name)))

    def _retire(self, old_id: str, new_id: str) -> None:
        """The old run goes last: a key that has only deleted runs counts as deleted by a user."""
        with ThreadPoolExecutor(self._at_once) as requests:
            children = self.find({PARENT_TAG: old_id})
            list(requests.map(lambda child: self.client.set_tag(child, PARENT_TAG, new_id, True), children))
        old = self.client.get_run(old_id)
        if client_models.is_registered(self.client, old):  # `mlflow gc` would take a deleted run's files
            client_models.mark_outdated(self.client, old)
            self.client.update_run(old_id, name=f"{old.info.run_name} (outdated)")
            self.set_tags(old_id, {"kind": "outdated", "current": "false", "winner": None, KEY_TAG: None})
        else:
            client_models.delete_outputs(self.client, old)
            self.client.delete_run(old_id)


def _can_become(logged: LoggedRun, run: Run) -> bool:
    """Whether all that it says is still true. A raised budget changes configs, scores and the winner."""
    latest = {metric.name: metric.value for metric in run.metrics}
    scores = {
        name: value for name, value in logged.data.metrics.items() if not name.startswith(PARAMETER_METRIC)
    }
    return (
        logged.data.params.items() <= run.params.items()
        and scores.items() <= latest.items()
        and logged.data.tags.get(RESULT_TAG) in (None, run.tags.get(RESULT_TAG))
    )


def _users_tags(logged: LoggedRun, run: Run) -> dict[str, Any]:
    own = {*run.tags, *OCCASIONAL_TAGS, STATE_TAG}
    return {
        name: value
        for name, value in logged.data.tags.items()
        if name == DESCRIPTION_TAG or not (name in own or name.startswith("mlflow."))
    }
