"""MLflow's client in a process of its own, where it slows no search and touches no one's logging."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tuner.errors import TunerError
from tuner.execution.process import Process
from tuner.store.layout import Version
from tuner.tracking.destination import Destination
from tuner.tracking.library import silence_mlflow, without_credentials
from tuner.tracking.runs import Holdings, Run
lazy from tuner.tracking.client import ClientWriter

LONGEST_CAUSE = 200


class Unavailable(TunerError):
    """A request was dropped or turned away, and may get through later."""


class NoAnswer(Unavailable):
    """The server is down, or the address is wrong."""


class ClientBackend:
    """Passes each call to a `ClientWriter` in that process."""

    def __init__(self, version: Version, destination: Destination, process: Process) -> None:
        self._process = process
        self._session = _Session(version, destination)

    def holdings(self) -> Holdings:
        return self._ask("holdings")

    def add(self, trials: Sequence[Run]) -> None:
        self._ask("add", trials)

    def put(self, run: Run) -> str:
        return self._ask("put", run)

    def find(self, tags: Mapping[str, str]) -> list[str]:
        return self._ask("find", tags)

    def id_of(self, key: str) -> str | None:
        return self._ask("id_of", key)

    def tags(self, run_id: str) -> dict[str, str]:
        return self._ask("tags", run_id)

    def set_tags(self, run_id: str, tags: Mapping[str, str | None]) -> None:
        self._ask("set_tags", run_id, tags)

    def set_experiment_tags(self, tags: Mapping[str, str]) -> None:
        self._ask("set_experiment_tags", tags)

    def finish(self, trials: int) -> None:
        self._ask("finish", trials)

    def close(self) -> None:
        """The process stays for the next attempt, since MLflow is slow to import."""

    def _ask(self, method: str, *arguments: Any) -> Any:
        return self._process.call(self._session, (method, arguments))


class _Session:
    """Lives in the client's process."""

    def __init__(self, version: Version, destination: Destination) -> None:
        self._version = version
        self._destination = destination
        self._writer: Any = None

    def __call__(self, request: tuple[str, tuple]) -> Any:
        method, arguments = request
        with plain_errors(self._destination):
            if self._writer is None:
                silence_mlflow()
                self._writer = ClientWriter(self._version, self._destination)
            return getattr(self._writer, method)(*arguments)


@contextmanager
def plain_errors(destination: Destination) -> Iterator[None]:
    """Turns what MLflow and its libraries raise into a few words that hold no password."""
    try:
        yield
    except TunerError:
        raise
    except Exception as error:
        if unavailable := as_unavailable(error):
            raise unavailable from None
        if destination.uri != without_credentials(destination.uri):  # the error's own text may repeat them
            raise TunerError(getattr(error, "error_code", type(error).__name__)) from None
        raise TunerError(" ".join(str(error).split())[:LONGEST_CAUSE]) from None


def as_unavailable(error: BaseException) -> Unavailable | None:
    """Why a request failed, if the same request may succeed later."""
    from requests.exceptions import ChunkedEncodingError, ConnectionError, Timeout

    if status := re.search(r"(?:too many|error code) (408|429|50[234])\b", str(error)):
        return Unavailable(f"it answers with status {status[1]}")
    if isinstance(error, ConnectionError | Timeout | ChunkedEncodingError):
        return NoAnswer("it does not answer")
    return as_unavailable(error.__context__) if error.__context__ else None
