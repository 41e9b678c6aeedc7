"""The one way a kernel is compiled."""

import hashlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numba

# Everything in fastmath but its assumption that there is no NaN or infinity.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}
SHARED_SOURCES = ("jit.py", "lanes.py")
ON_COMPILE: ContextVar[Callable[[], None]] = ContextVar("ON_COMPILE", default=lambda: None)
CHILD = """
import gc, importlib, pickle, sys
gc.disable()
module, name, signature = pickle.load(sys.stdin.buffer)
getattr(importlib.import_module(module), name).dispatcher.compile(signature)
"""


def inner(*, fast: bool = False, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """For a function that only kernels call. Without `fast`, arithmetic keeps its written order."""
    return numba.njit(**{"no_cpython_wrapper": True, **_options(fast), **options})


def kernel(*, fast: bool = False, small: bool = False) -> Callable[[Callable[..., Any]], "Kernel"]:
    """For a function that Python calls, always with the same types. A `small` one gets no child process."""
    return lambda function: Kernel(function, fast, small)


def _options(fast: bool) -> dict[str, Any]:
    """Kernels allocate nothing, and counting references to arrays would cost as much as their arithmetic."""
    fastmath = FAST_MATH if fast else False
    return {"error_model": "numpy", "fastmath": fastmath, "_nrt": False, "no_cfunc_wrapper": True}


class Kernel:
    """A compiled function that releases the GIL and is cached on disk.

    A child process fills the cache. Numba compiles one thing at a time and holds the GIL for much of
    it, so compiling here would stall every other search.
    """

    def __init__(self, function: Callable[..., Any], fast: bool, small: bool) -> None:
        self._is_small = small
        self._function = function
        self._lock = threading.Lock()
        # Numba watches only a kernel's own file, and names the cache's files after the function.
        function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
        try:
            self.dispatcher = numba.njit(cache=True, nogil=True, **_options(fast))(function)
        except RuntimeError:  # no folder to cache in is writable
            self.dispatcher = numba.njit(nogil=True, **_options(fast))(function)

    def __call__(self, *arguments: Any) -> Any:
        if not self.dispatcher.overloads:
            with self._lock:
                if not self.dispatcher.overloads:
                    self._load(tuple(map(numba.typeof, arguments)))
        return self.dispatcher(*arguments)

    def _load(self, signature: tuple[Any, ...]) -> None:
        folder = self.dispatcher.stats.cache_path
        index = f"*.{self._function.__qualname__}-*.py{sys.version_info.major}{sys.version_info.minor}*.nbi"
        if folder is None or not any(Path(folder).glob(index)):
            ON_COMPILE.get()()
            if folder is not None and not self._is_small:
                self._compile_in_child(signature)
        self.dispatcher.compile(signature)  # from the cache, unless the child failed

    def _compile_in_child(self, signature: tuple[Any, ...]) -> None:
        with suppress(OSError):
            subprocess.run(
                [sys.executable, "-P", "-c", CHILD],
                input=pickle.dumps((self._function.__module__, self._function.__name__, signature)),
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                capture_output=True,
                check=False,
            )


@cache
def _digest(folder: Path) -> str:
    """Of everything that a kernel in this folder may be made of."""
    digest = hashlib.sha256(numba.__version__.encode())
    for path in [*sorted(folder.glob("*.py")), *(Path(__file__).with_name(name) for name in SHARED_SOURCES)]:
        source = path.read_bytes()
        if b"import jit" in source or path.name in SHARED_SOURCES:
            digest.update(source)
    return digest.hexdigest()[:12]
