"""`Lanes`: a run of floats that a kernel treats as one number.

It is LLVM's own vector type, so it compiles for any processor. Unlike a loop left to the vectoriser,
it stays in registers and adds in one fixed order, wherever the arrays lie in memory.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 32  # 64 is a tenth faster with AVX-512, but spills out of AVX2's registers and halves its speed
CACHE_LINE = 64  # bytes
INT32 = ir.IntType(32)
FUSABLE = ("contract",)  # a product and a sum may become one instruction; nothing is reordered
EXPONENT_BIAS, FRACTION_BITS = 127, 23  # of float32

intrinsic: Any = extending.intrinsic  # its own type counts the typing context among a caller's arguments


class Lanes(types.Type):
    """Takes + - * /, `at_most` and `at_least`, with lanes on the left and lanes or a number on the right."""

    def __init__(self, dtype: Any, element: Any) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype
        self.vector = ir.VectorType(element, LANES)


SINGLES, DOUBLES = Lanes(types.float32, ir.FloatType()), Lanes(types.float64, ir.DoubleType())
LANES_OF = {types.float32: SINGLES, types.float64: DOUBLES}
register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def padded(count: int) -> int:
    """Rounded up to whole lanes."""
    return (count + LANES - 1) & -LANES


def table(lines: int, length: int, dtype: type = np.float32) -> np.ndarray:
    """Zeros, in lines that are padded to whole lanes and start on cache lines."""
    size = lines * padded(length)
    memory: np.ndarray = np.zeros(size + CACHE_LINE, dtype)
    skip = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return memory[skip : skip + size].reshape(lines, padded(length))


@intrinsic
def load(_: Any, table: Any, line: Any, first: Any) -> Any:
    """The lanes that start at `table[line, first]`. The table must be in C order."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, table, *args), align=4)

    return LANES_OF[table.dtype](table, types.intp, types.intp), emit


@intrinsic
def store(_: Any, table: Any, line: Any, first: Any, value: Any) -> Any:
    """Write lanes from `table[line, first]` on."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, table, *args[:3]), align=4)

    return types.void(table, types.intp, types.intp, LANES_OF[table.dtype]), emit


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """A number in every lane, in float32."""
    return SINGLES(types.float32), lambda context, builder, _, args: _spread(builder, args[0])


@intrinsic
def in_double(_: Any, value: Any) -> Any:
    return DOUBLES(SINGLES), lambda context, builder, _, args: builder.fpext(args[0], DOUBLES.vector)


@intrinsic
def in_single(_: Any, value: Any) -> Any:
    return SINGLES(DOUBLES), lambda context, builder, _, args: builder.fptrunc(args[0], SINGLES.vector)


@intrinsic
def rounded(_: Any, value: Any) -> Any:
    """The nearest whole number in each lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = ir.FunctionType(SINGLES.vector, [SINGLES.vector])
        return builder.call(get_or_insert_function(builder.module, kind, f"llvm.rint.v{LANES}f32"), args)

    return SINGLES(SINGLES), emit


@intrinsic
def two_to(_: Any, exponent: Any) -> Any:
    """Powers of two, for whole exponents that float32 can hold."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        integers = ir.VectorType(INT32, LANES)
        biased = builder.add(builder.fptosi(args[0], integers), integers([EXPONENT_BIAS] * LANES))
        return builder.bitcast(builder.shl(biased, integers([FRACTION_BITS] * LANES)), SINGLES.vector)

    return SINGLES(SINGLES), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes, half added to half."""
    return types.float32(SINGLES), lambda context, builder, _, args: _fold(builder, args[0], _add)


@intrinsic
def greatest(_: Any, value: Any) -> Any:
    """The greatest of lanes that hold no NaN."""
    return types.float32(SINGLES), lambda context, builder, _, args: _fold(builder, args[0], _greater)


@intrinsic
def last_equal(_: Any, value: Any, number: Any) -> Any:
    """The last lane that equals a number, or -1."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        equal = builder.fcmp_ordered("==", args[0], _spread(builder, args[1]))
        bits = builder.bitcast(equal, ir.IntType(LANES))
        unequal_after = builder.zext(builder.ctlz(bits, ir.IntType(1)(0)), ir.IntType(64))
        return builder.sub(unequal_after.type(LANES - 1), unequal_after)

    return types.int64(SINGLES, types.float32), emit


def at_most(value: Any, bound: Any) -> Any:
    """The lesser in each lane. A NaN gives way to the bound."""


def at_least(value: Any, bound: Any) -> Any:
    """The greater in each lane. A NaN gives way to the bound."""


def where_positive(value: Any, test: Any) -> Any:
    """`value` in the lanes where `test` is above zero, and zero in the others."""


def _address(context: Any, builder: Any, kind: Any, table: Any, line: Any, first: Any) -> Any:
    array = context.make_array(kind)(context, builder, table)
    offset = builder.add(builder.mul(line, builder.extract_value(array.shape, 1)), first)
    return builder.bitcast(builder.gep(array.data, [offset]), LANES_OF[kind.dtype].vector.as_pointer())


def _pick(builder: Any, vector: Any, picks: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, len(picks))(list(picks)))


def _spread(builder: Any, number: Any) -> Any:
    zeros = ir.VectorType(number.type, LANES)(None)
    return _pick(builder, builder.insert_element(zeros, number, INT32(0)), [0] * LANES)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    while half := vector.type.count // 2:
        low, high = _pick(builder, vector, range(half)), _pick(builder, vector, range(half, 2 * half))
        vector = combine(builder, low, high)
    return builder.extract_element(vector, INT32(0))


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=FUSABLE)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _define(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (left, right), (left_type, right_type) = args, signature.args
        if right_type != left_type:
            right = _spread(builder, context.cast(builder, right, right_type, left_type.dtype))
        return emit(builder, left, right)

    type_callable(function)(lambda _: lambda left, right: left if isinstance(left, Lanes) else None)
    lower_builtin(function, Lanes, types.Any)(lower)


_define(operator.add, _add)
_define(operator.iadd, _add)
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=FUSABLE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=FUSABLE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(at_most, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(at_least, _greater)
_define(
    where_positive,
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, b.type(None)), a, a.type(None)),
)
