"""Annotations for the arrays that kernels take. They let a kernel be compiled before its first call."""

from typing import Annotated, Any, get_args, get_origin, get_type_hints

import numpy as np
from numba import types

# All are contiguous, in C order.
Bool1D = Annotated[np.ndarray, types.boolean[::1]]
Single1D = Annotated[np.ndarray, types.float32[::1]]
Single2D = Annotated[np.ndarray, types.float32[:, ::1]]
Single3D = Annotated[np.ndarray, types.float32[:, :, ::1]]
Double1D = Annotated[np.ndarray, types.float64[::1]]
Double2D = Annotated[np.ndarray, types.float64[:, ::1]]
Int1D = Annotated[np.ndarray, types.int64[::1]]
Int2D = Annotated[np.ndarray, types.int64[:, ::1]]
Short2D = Annotated[np.ndarray, types.int32[:, ::1]]
Short3D = Annotated[np.ndarray, types.int32[:, :, ::1]]
Index1D = Annotated[np.ndarray, types.uint32[::1]]
Index2D = Annotated[np.ndarray, types.uint32[:, ::1]]
Index3D = Annotated[np.ndarray, types.uint32[:, :, ::1]]
Word1D = Annotated[np.ndarray, types.uint64[::1]]
Word2D = Annotated[np.ndarray, types.uint64[:, ::1]]
Word3D = Annotated[np.ndarray, types.uint64[:, :, ::1]]

SCALARS = {bool: types.boolean, int: types.int64, float: types.float64}


def argument_types(annotated: Any) -> tuple[Any, ...]:
    """Numba's types for a function's parameters, or for a named tuple's fields."""
    hints = get_type_hints(annotated, include_extras=True)
    return tuple(_numba_type(hint) for name, hint in hints.items() if name != "return")


def _numba_type(hint: Any) -> Any:
    if hint in SCALARS:
        return SCALARS[hint]
    if get_origin(hint) is Annotated:
        return get_args(hint)[1]
    return types.BaseTuple.from_types(argument_types(hint), hint)
