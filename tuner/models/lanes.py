"""`Lanes`: a run of float32 values that a kernel treats as one number.

It is LLVM's own vector type, so it compiles for any processor. Unlike a loop left to the vectoriser,
it stays in registers and adds in one fixed order, wherever the arrays lie in memory.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 32  # 64 is a tenth faster with AVX-512, but spills out of AVX2's registers and halves its speed
CACHE_LINE = 64  # bytes
VECTOR = ir.VectorType(ir.FloatType(), LANES)
INDEX = ir.IntType(32)
FUSABLE = ("contract",)  # a product and a sum may become one instruction; nothing is reordered
TABLE = types.float32[:, ::1]

intrinsic: Any = extending.intrinsic  # its own type counts the typing context among a caller's arguments


class Lanes(types.Type):
    """Takes + - * /, `at_most` and `at_least`, with lanes on the left and lanes or a number on the right."""


lanes = Lanes("Lanes")
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def table(columns: int, rows: int) -> np.ndarray:
    """Zeros, columns by rows, with the rows padded to whole lanes that start on cache lines."""
    padded = -(-rows // LANES) * LANES
    memory = np.zeros(columns * padded + CACHE_LINE, np.float32)
    skip = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return memory[skip : skip + columns * padded].reshape(columns, padded)


@intrinsic
def load(_: Any, table: Any, column: Any, row: Any) -> Any:
    """The lanes that start at `table[column, row]`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, *args), align=4)

    return lanes(TABLE, types.intp, types.intp), emit


@intrinsic
def store(_: Any, table: Any, column: Any, row: Any, value: Any) -> Any:
    """Write lanes from `table[column, row]` on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, *args[:3]), align=4)

    return types.void(TABLE, types.intp, types.intp, lanes), emit


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """A number in every lane."""
    return lanes(types.float32), lambda context, builder, _, args: _spread(builder, args[0])


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes, half added to half."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        vector = args[0]
        while half := vector.type.count // 2:
            low, high = _pick(builder, vector, range(half)), _pick(builder, vector, range(half, 2 * half))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, INDEX(0))

    return types.float32(lanes), emit


def at_most(value: Any, bound: Any) -> Any:
    """The lesser in each lane."""


def at_least(value: Any, bound: Any) -> Any:
    """The greater in each lane."""


def where_positive(value: Any, test: Any) -> Any:
    """`value` in the lanes where `test` is above zero, and zero in the others."""


def _address(context: Any, builder: Any, table: Any, column: Any, row: Any) -> Any:
    array = context.make_array(TABLE)(context, builder, table)
    offset = builder.add(builder.mul(column, builder.extract_value(array.shape, 1)), row)
    return builder.bitcast(builder.gep(array.data, [offset]), VECTOR.as_pointer())


def _pick(builder: Any, vector: Any, picks: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INDEX, len(picks))(list(picks)))


def _spread(builder: Any, number: Any) -> Any:
    return _pick(builder, builder.insert_element(VECTOR(None), number, INDEX(0)), [0] * LANES)


def _define(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = args
        if signature.args[1] != lanes:
            right = _spread(builder, context.cast(builder, right, signature.args[1], types.float32))
        return emit(builder, left, right)

    type_callable(function)(lambda _: lambda left, right: lanes if left == lanes else None)
    lower_builtin(function, Lanes, types.Any)(lower)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=FUSABLE))
_define(operator.iadd, lambda builder, a, b: builder.fadd(a, b, flags=FUSABLE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=FUSABLE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=FUSABLE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(at_most, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(at_least, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(
    where_positive,
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, VECTOR(None)), a, VECTOR(None)),
)
