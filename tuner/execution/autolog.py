"""Keeps our own fits out of the user's MLflow, whose autolog would make a run of each."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


class _Pause:
    """MLflow's switch is one for the process and does not nest, so the last user to leave turns it back."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._switch = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        # Where MLflow was never imported, autolog is off.
        disable = getattr(sys.modules.get("mlflow.utils.autologging_utils"), "disable_autologging", None)
        if disable is None:
            yield
            return
        with self._lock:
            if not self._users:
                self._switch.enter_context(disable())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._switch.close()


without_autolog = _Pause()
