"""Models through MLflow's public client."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Metric
from mlflow.entities import Run as LoggedRun
from mlflow.exceptions import MlflowException

from tuner.tracking.remote import as_unavailable
from tuner.tracking.runs import KEY_TAG, RESULT_TAG, Model


def log_model(client: MlflowClient, run: LoggedRun, model: Model) -> str | None:
    """Log it once, as made by this run, and return its id.

    MLflow 2 has no models apart from runs. There it becomes the run's artifact, and has no id.
    """
    run_id, experiment_id = run.info.run_id, run.info.experiment_id
    try:
        same = client.search_logged_models([experiment_id], f"tags.`{KEY_TAG}` = '{model.key}'")
    except MlflowException as error:
        if error.error_code != "ENDPOINT_NOT_FOUND":
            raise
        client.log_artifacts(run_id, str(model.folder), model.name)
        return None
    logged = next((found for found in same if found.source_run_id == run_id), None)
    if logged is None:
        logged = client.create_logged_model(
            experiment_id, model.name, run_id, {KEY_TAG: model.key}, model.params
        )
    if logged.status != "READY":
        client.log_model_artifacts(logged.model_id, str(model.folder))
        stamp = run.info.end_time or int(time.time() * 1000)
        metrics = [Metric(name, value, stamp, step, logged.model_id) for name, value, step in model.metrics]
        client.log_batch(run_id, metrics, synchronous=True)
        client.finalize_logged_model(logged.model_id, "READY")
    return logged.model_id


def log_output(client: MlflowClient, run_id: str, model: Model) -> None:
    """Log the run's own model, unless it has had one. The UI's Artifacts tab needs a copy of its own."""
    run = client.get_run(run_id)
    if not _outputs(run) and (model_id := log_model(client, run, model)):
        client.log_artifacts(run_id, str(model.folder), model.name)
        client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])


def is_registered(client: MlflowClient, run: LoggedRun) -> bool:
    """Whether the registry holds a model of this run."""
    try:
        return bool(client.search_model_versions(f"run_id = '{run.info.run_id}'"))
    except MlflowException as error:
        if as_unavailable(error):
            raise
        return RESULT_TAG in run.data.tags  # this registry cannot be searched, and a winner may be in it


def mark_outdated(client: MlflowClient, run: LoggedRun) -> None:
    for model_id in _outputs(run):
        with _unless_gone():
            client.set_logged_model_tags(model_id, {"outdated": "true"})


def delete_outputs(client: MlflowClient, run: LoggedRun) -> None:
    for model_id in _outputs(run):
        with _unless_gone():
            client.delete_logged_model(model_id)


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise


def _outputs(run: LoggedRun) -> list[str]:
    return [output.model_id for output in run.outputs.model_outputs] if run.outputs else []
