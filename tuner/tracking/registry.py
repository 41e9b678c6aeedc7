"""`tuner export --register`: an exported model as a new version in MLflow's model registry."""

import io
import os
from contextlib import closing, redirect_stderr, suppress
from hashlib import sha256
from pathlib import Path

lazy import mlflow

from tuner.errors import InputError, TunerError
from tuner.execution.process import Process
from tuner.store.layout import StudyBusy, Version
from tuner.tracking.contents import RunMaker
from tuner.tracking.database import prepare
from tuner.tracking.destination import Destination
from tuner.tracking.library import silence_mlflow
from tuner.tracking.mirror import catch_up, destination_of
from tuner.tracking.remote import plain_errors
from tuner.tracking.runs import Model
lazy from tuner.tracking.client import ClientWriter
lazy from tuner.tracking.client_models import log_model


def check_name(name: str) -> None:
    if not name.strip() or set(name) & set("/:"):
        raise InputError(f"{name!r} cannot name a registered model: give some text with no / or : in it.")


def register(version: Version, model_folder: Path, name: str, entry: str) -> str:
    """Log a model beside the run that it came from, and register it.

    Parameters
    ----------
    version : Version
        The study that made the model.
    model_folder : Path
        An MLflow model: the folder that holds `MLmodel`. MLflow keeps a copy.
    name : str
        The registered model, which is created if it is new. `check_name` has passed it.
    entry : str
        The search, baseline or blend that the model came from.

    Returns
    -------
    str
        The URI that loads it, such as `models:/NAME/3`.
    """
    destination, maker = destination_of(version), RunMaker(version)
    key = _fingerprint(model_folder)
    model = maker.model(version.result().entry(entry))
    # No estimate, since the folder may hold another size of a front than the entry's own.
    model = model._replace(key=key, name=f"export-{key[:8]}", folder=model_folder.resolve(), metrics=[])
    try:
        with suppress(StudyBusy), version.store.locked(version.study):  # a running study logs itself
            catch_up(version, destination)
        with closing(Process()) as process:
            return process.call(_register, (version, destination, maker.entry_key(entry), model, name))
    except TunerError as error:
        raise TunerError(
            f"The model is in {model_folder}, but is not registered as {name!r}. {error}"
        ) from None


def _fingerprint(folder: Path) -> str:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return sha256(b"".join(sha256(path.read_bytes()).digest() for path in files)).hexdigest()[:32]


def _register(request: tuple[Version, Destination, str, Model, str]) -> str:
    """Runs in the client's process."""
    version, destination, run_key, model, name = request
    silence_mlflow()
    with plain_errors(destination):
        if (registry := os.environ.get("MLFLOW_REGISTRY_URI", destination.uri)) != destination.uri:
            with plain_errors(Destination(registry)):
                prepare(Destination(registry))
        writer = ClientWriter(version, destination)
        writer.holdings()
        if (run_id := writer.id_of(run_key)) is None:
            raise TunerError(f"The run of {model.params['entry']} was deleted in MLflow. Restore it first.")
        model_id = log_model(writer.client, writer.client.get_run(run_id), model)
        source = f"models:/{model_id}" if model_id else f"runs:/{run_id}/{model.name}"
        with redirect_stderr(io.StringIO()):  # where it tells of its progress
            registered = mlflow.register_model(source, name, tags=model.params)
    return f"models:/{name}/{registered.version}"
