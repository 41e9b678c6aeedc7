"""The one way a kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba

# Everything in fastmath but its assumption that there is no NaN or infinity.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz", "afn"}


def kernel(*, fast: bool = True, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile without the GIL and cache on disk. `fast=False` keeps IEEE arithmetic in its written order."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": FAST_MATH if fast else False, **options}

    def compile_(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no folder to cache in is writable
            return numba.njit(**options)(function)

    return compile_
