"""Compiling a family's kernels before its search, so that no trial or budget pays for it."""

from collections.abc import Callable
from functools import cache

from tuner.models.pipeline import Model


def warm_up(model: Model, on_compile: Callable[[], None]) -> None:
    """`on_compile` is called once if the family's kernels are not cached."""
    if not model.family.has_kernels:
        model.family.warm_up(model.task)
        return
    from tuner.models.jit import ON_COMPILE

    token = ON_COMPILE.set(cache(on_compile))
    try:
        model.family.warm_up(model.task)
    finally:
        ON_COMPILE.reset(token)
