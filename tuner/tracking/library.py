"""MLflow itself, used without telemetry, log output or long waits."""

import logging
import os
import re
import sys
import warnings

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # Pauses of under a second, or what Retry-After asks. MLflow's own add up to minutes on a dead server.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "5",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}


def outside_uri() -> str | None:
    """The tracking store that the user has named in place of the embedded one."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def active_run_id() -> str | None:
    """The user's own MLflow run that is open in this thread, or that `mlflow run` started this process in."""
    mlflow = sys.modules.get("mlflow")  # whoever has a run open has imported it
    run = mlflow.active_run() if mlflow else None
    return run.info.run_id if run else os.environ.get("MLFLOW_RUN_ID") or None


def without_credentials(uri: str) -> str:
    """Secrets stand before an @ or after a ?. Where the two overlap, only the scheme is safe to show."""
    scheme = match[0] if (match := re.match(r"[\w+.-]+://", uri)) else ""
    rest = uri.removeprefix(scheme)
    return scheme + rest[rest.rfind("@") + 1 : len(rest.partition("?")[0])]


def silence_mlflow() -> None:
    """For good, so only in a process that exists to run MLflow."""
    os.environ.update({**QUIET, **os.environ})
    logging.disable()  # its messages may hold the URI's password
    warnings.simplefilter("ignore")
