"""Which experiment MLflow's client logs a study to."""

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.entities import Run as LoggedRun
from mlflow.exceptions import MlflowException

from tuner.store.layout import Version, digest
from tuner.tracking.destination import Destination, Refused

NAME_ANOTHER = 'name another in the study file: `[mlflow] experiment = "{}"`'


def receipt_tag(version: Version) -> str:
    """An experiment's tag that holds how many of the version's trials it was given."""
    return f"tuner.logged.{digest(version.label)}"


def find_parent_run(client: MlflowClient, version: Version) -> LoggedRun | None:
    """None also where the run to nest under lives in another tracking store."""
    if (run_id := version.header.mlflow.parent_run) is None:
        return None
    try:
        parent = client.get_run(run_id)
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise
    return parent if parent.info.lifecycle_stage == "active" else None


def open_experiment(
    client: MlflowClient, version: Version, destination: Destination, parent: LoggedRun | None
) -> Experiment:
    stated = version.header.mlflow.experiment
    if parent and not stated:  # the UI nests runs only within one experiment
        return client.get_experiment(parent.info.experiment_id)
    name = stated or version.study
    if destination.uri.startswith("databricks") and not name.startswith("/"):
        example = NAME_ANOTHER.format(f"/Shared/{version.study}")
        raise Refused(f"Databricks wants a path as an experiment's name, so {example}.")
    experiment = client.get_experiment_by_name(name)
    if experiment is None and not stated:
        renamed = client.search_experiments(filter_string=f"tags.`{receipt_tag(version)}` != ''")
        experiment = next(iter(renamed), None)
    if experiment is None:
        beside_journal = (version.store.folder / "artifacts" / version.study).as_uri()
        made = client.create_experiment(name, None if destination.is_server else beside_journal)
        return client.get_experiment(made)
    if experiment.lifecycle_stage != "active":
        if destination.own_database is None:
            raise Refused(
                f"Its experiment {name!r} was deleted. Restore it, or {NAME_ANOTHER.format('NAME')}."
            )
        client.restore_experiment(experiment.experiment_id)
    return experiment
