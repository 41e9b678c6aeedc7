"""The one way a kernel is declared, and how it comes from the disk cache."""

import hashlib
import os
import subprocess
import sys
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock

from tuner.models.arrays import argument_types

SHARED_SOURCES = ("jit.py", "lanes.py", "compiler.py")
ON_COMPILE: ContextVar[Callable[[], None]] = ContextVar("ON_COMPILE", default=lambda: None)
# Kernels allocate nothing, and counting references to arrays would cost as much as their arithmetic.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INNER_OPTIONS: dict[str, Any] = {**OPTIONS, "no_cpython_wrapper": True}

_MODULE_LOCKS: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def inner(function: Callable[..., Any]) -> Any:
    """Decorates a function that only kernels call."""
    return numba.njit(forceinline=False, **INNER_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """As `inner`, for one whose code is copied into each caller."""
    return numba.njit(forceinline=True, **INNER_OPTIONS)(function)


class Kernel:
    """Decorates a function that Python calls, with parameters annotated as `arrays` describes.

    It releases the GIL and is cached on disk. A child process fills the cache, because Numba compiles
    one thing at a time and holds the GIL for much of it, which would stall every other search.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.signature = argument_types(function)
        self._module = function.__module__
        self._lock = _MODULE_LOCKS[self._module]
        # Numba watches only a kernel's own file, and names the cache's files after the function.
        function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
        try:
            self.dispatcher = numba.njit(cache=True, nogil=True, **OPTIONS)(function)
        except RuntimeError:  # no folder to cache in is writable
            self.dispatcher = numba.njit(nogil=True, **OPTIONS)(function)

    def __call__(self, *arguments: Any) -> Any:
        if not self.dispatcher.overloads:
            self._load()
        return self.dispatcher(*arguments)

    def _load(self) -> None:
        with self._lock:
            if self.dispatcher.overloads or self._read_cache():
                return
            ON_COMPILE.get()()
            if self.dispatcher.stats.cache_path is not None:
                _compile_in_child(self._module)
            if not self._read_cache():
                self.dispatcher.compile(self.signature)

    def _read_cache(self) -> bool:
        """Numba's public way would first set up its whole compiler, which takes ten times as long.

        Should a release of Numba change this private way, `_load` still ends in the public one.
        """
        dispatcher = self.dispatcher
        with global_compiler_lock, suppress(AttributeError, TypeError, OSError):
            if compiled := dispatcher._cache._load_overload(self.signature, dispatcher.targetctx):
                dispatcher.add_overload(compiled)
        return bool(dispatcher.overloads)


def _compile_in_child(module: str) -> None:
    with suppress(OSError):
        subprocess.run(
            [sys.executable, "-P", "-m", "tuner.models.compiler", module],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdin=subprocess.DEVNULL,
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
