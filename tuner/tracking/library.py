"""MLflow itself, used without telemetry, log output or long waits."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from tuner.environment import variables

QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "1",
    "MLFLOW_CONFIGURE_LOGGING": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # The journal makes up for a failed request later, and a repeated one could create a run twice.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}


@contextmanager
def quiet_mlflow() -> Iterator[None]:
    """Import and use MLflow inside this. A variable that the user has set keeps its value."""
    unset = {name: value for name, value in QUIET.items() if name not in os.environ}
    with variables(unset), warnings.catch_warnings(action="ignore"):
        yield


def outside_uri() -> str | None:
    """The tracking store that the user has named in place of the embedded one."""
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def without_credentials(uri: str) -> str:
    """Secrets stand before an @ or after a ?. Where the two overlap, only the scheme is safe to show."""
    scheme = match[0] if (match := re.match(r"[\w+.-]+://", uri)) else ""
    rest = uri.removeprefix(scheme)
    return scheme + rest[rest.rfind("@") + 1 : len(rest.partition("?")[0])]
