"""Compiling a family's kernels before its search, so that no trial or budget pays for it."""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module

from tuner.models.pipeline import Model
lazy from tuner.models.jit import ON_COMPILE


def warm_up(model: Model, on_compile: Callable[[], None]) -> None:
    """`on_compile` is called once if the family's kernels are not cached."""
    if not model.family.has_kernels:
        model.family.warm_up(model.task)
        return
    token = ON_COMPILE.set(cache(on_compile))
    try:
        model.family.warm_up(model.task)
    finally:
        ON_COMPILE.reset(token)


def warm_up_ahead(model: Model, on_compile: Callable[[], None]) -> None:
    """Start on a family's kernels and return, so that all compile side by side, before their turns come."""

    def attempt() -> None:
        with suppress(Exception):  # its search will meet the same error, and report it
            warm_up(model, on_compile)

    if model.family.has_kernels:
        import_module("tuner.models.jit")  # threads that import Numba at once can deadlock
        threading.Thread(target=attempt, daemon=True).start()
