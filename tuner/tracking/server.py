"""MLflow's own UI, served by this process on loopback."""

import os
import socket
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from tuner.errors import InputError
from tuner.tracking.destination import Destination
from tuner.tracking.library import silence_mlflow
from tuner.tracking.views import CURRENT, saved_states

HOST = "127.0.0.1"
USUAL_PORT = 5000
ANY_PORT = 0


def listen(wanted: int | None) -> socket.socket:
    """Hold the port from now on, so that whatever answers there is this server."""
    for port in (USUAL_PORT, ANY_PORT) if wanted is None else (wanted,):
        with suppress(OSError, OverflowError):
            return _bound(port)
    raise InputError(f"Port {wanted} is in use or cannot be opened. Choose another with --port.")


def _bound(port: int) -> socket.socket:
    with socket.socket() as probe:
        # macOS and Windows let us bind a port that another program, such as AirPlay, has on every address.
        probe.settimeout(0.5)
        if port != ANY_PORT and probe.connect_ex((HOST, port)) == 0:
            raise OSError("in use")
    return socket.create_server((HOST, port))


def address_of(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}"


class Server:
    def __init__(self, destination: Destination, artifacts: Path) -> None:
        silence_mlflow()
        os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"  # a sixth of the memory
        import uvicorn  # first: MLflow guards its pages against other sites only if it sees a web server
        from mlflow.server import (
            ARTIFACT_ROOT_ENV_VAR,
            BACKEND_STORE_URI_ENV_VAR,
            REGISTRY_STORE_URI_ENV_VAR,
            app,
        )
        from mlflow.server.fastapi_app import create_fastapi_app
        from mlflow.server.handlers import initialize_backend_stores

        uri = destination.uri
        os.environ.update({BACKEND_STORE_URI_ENV_VAR: uri, REGISTRY_STORE_URI_ENV_VAR: uri})
        os.environ[ARTIFACT_ROOT_ENV_VAR] = artifacts.as_uri()
        initialize_backend_stores(uri, uri, artifacts.as_uri())
        self._uri = uri
        self._page = Path(app.static_folder or "", "index.html")
        app.before_request(self._front_page)
        self._server = uvicorn.Server(
            uvicorn.Config(create_fastapi_app(app), log_config=None, timeout_graceful_shutdown=1)
        )

    def run(self, listener: socket.socket) -> None:
        """Until Ctrl-C."""
        self._server.run([listener])

    def _front_page(self) -> Any:
        """MLflow's, with the script that keeps a view's columns."""
        from flask import render_template_string, request
        from mlflow import MlflowClient

        if request.path != "/":
            return None
        experiments = MlflowClient(self._uri).search_experiments()
        views = {experiment.experiment_id: saved_states(experiment.tags) for experiment in experiments}
        template = (files(__package__) / "keep_views.html").read_text(encoding="utf-8")
        script = render_template_string(template, views=views, current=CURRENT)
        page = self._page.read_text(encoding="utf-8").replace("</head>", f"{script}</head>")
        return page, {"Cache-Control": "no-store"}
