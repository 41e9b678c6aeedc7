"""Where a study is logged: the store's own database, or a server or database of the user's."""

import sys
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from tuner.errors import TunerError
from tuner.store.layout import Store
from tuner.tracking.library import active_run_id, outside_uri, without_credentials

SQLITE = "sqlite:///"


class Refused(TunerError):
    """Trying again cannot help. The message says what would."""


class Destination(NamedTuple):
    uri: str
    own_database: Path | None = None  # None where others may use it too

    @classmethod
    def own(cls, database: Path) -> Destination:
        return cls(SQLITE + quote(database.as_posix(), safe="/:"), database)

    @classmethod
    def of(cls, store: Store, parent_run: str | None = None) -> Destination:
        uri = outside_uri()
        if uri is None and parent_run and "mlflow" in sys.modules and parent_run == active_run_id():
            uri = sys.modules["mlflow"].get_tracking_uri()  # a child must live where its parent does
        if uri is None or _names_file(uri, store.database):
            return cls.own(store.database)
        return cls(uri)

    @property
    def is_server(self) -> bool:
        return self.uri.startswith(("http", "databricks"))

    @property
    def name(self) -> str:
        """Safe to print."""
        return str(self.own_database or f"MLflow at {without_credentials(self.uri)}")


def _names_file(uri: str, path: Path) -> bool:
    return uri.startswith(SQLITE) and Path(unquote(uri.removeprefix(SQLITE))).resolve() == path
