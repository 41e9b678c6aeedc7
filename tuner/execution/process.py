"""A child process that answers one call at a time and dies with its parent.

Process pools share the terminal's Ctrl-C, replace workers unasked and outlive a killed parent.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

import psutil

from tuner.errors import InputError, TunerError
from tuner.execution import pickling

KILLED = -9  # the status after SIGKILL, which is what the system sends when memory runs out


class WorkerCrashed(TunerError):
    """The process died: a segmentation fault, an exit, or the system's memory killer."""

    def __init__(self, message: str, was_killed: bool = True) -> None:
        super().__init__(message)
        self.was_killed = was_killed  # from outside, so its work may not be to blame


class Process:
    """Starts on the first call, and again after a crash. `close` may come from any thread, and is final."""

    def __init__(self) -> None:
        self._child: Any = None
        self._sent: Callable[[Any], Any] | None = None
        self._closed = False
        self._lock = threading.Lock()

    def call(self, function: Callable[[Any], Any], item: Any) -> Any:
        """`function(item)` in the child. The function is sent once, and keeps its state between calls."""
        child = self._living_child()
        try:
            request = pickling.dumps((None if function == self._sent else function, item))
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(f"The work cannot be sent to another process: {error}") from None
        try:
            _send(child.stdin, request)
            reply = pickle.load(child.stdout)
        except OSError, ValueError, EOFError, pickle.UnpicklingError:
            status = child.wait()
            cause = _cause_of_death(status)
            raise WorkerCrashed(f"the worker process died ({cause})", status == KILLED) from None
        raised, result = pickle.loads(reply)
        self._sent = function if raised is None else None  # it may not have arrived
        if raised is not None:
            raise raised
        return result

    def wait(self) -> None:
        self._child.wait()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._bury()

    def _living_child(self) -> Any:
        with self._lock:
            if self._closed:
                raise WorkerCrashed("the worker process was stopped")
            if self._child is None or self._child.poll() is not None:
                self._bury()
                self._child = subprocess.Popen(
                    [sys.executable, "-u", "-P", "-c", f"from {__name__} import serve; serve()"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                    start_new_session=True,  # Ctrl-C is the parent's to handle
                )
            return self._child

    def _bury(self) -> None:
        child, self._child, self._sent = self._child, None, None
        if child is not None:
            if child.poll() is None:
                _kill_family(child.pid)
            with suppress(OSError), child:  # closes its pipes, and waits for it
                pass


def serve() -> None:
    """The child's side. The pipes move aside, so that the called code may print and read freely."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGTERM, lambda *_: None)  # a shutdown must not be journalled as a trial's crash
    waiting: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                waiting.put(pickle.load(requests))
        _kill_family(os.getpid())  # the parent is gone

    threading.Thread(target=listen, daemon=True).start()
    function: Any = None
    while True:
        try:
            sent, item = pickle.loads(waiting.get())
            function = function if sent is None else sent
            reply = (None, function(item))
        except SystemExit:
            os._exit(1)
        except Exception as error:
            reply = (error, None)  # type: ignore[assignment]
        with suppress(BrokenPipeError):
            _send(replies, pickling.dumps(reply))


def _send(pipe: IO[bytes], message: bytes) -> None:
    """Wrapped once more, so that a message that cannot be unpickled is still read to its end."""
    pickle.dump(message, pipe)
    pipe.flush()


def _kill_family(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        head = psutil.Process(pid)
        for member in (*head.children(recursive=True), head):
            with suppress(psutil.NoSuchProcess):
                member.kill()


def _cause_of_death(status: int) -> str:
    if status < 0:
        return signal.strsignal(-status) or "a signal"
    return f"exit status {status}"
