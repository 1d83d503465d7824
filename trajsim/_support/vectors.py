"""Vectors of sixteen float32 numbers, with which kernels compute as they do with single numbers.

Numba vectorises plain loops by itself, but it writes each partial sum back to its array, and a small neural network
then spends most of its time on that. A vector stays in the processor's registers, however wide those are.
Vectors take + - * /, `min` and `max`, with one another and with numbers. They exist only within kernels.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from trajsim._support.arrays import Floats

LANES = 16
Vector: TypeAlias = Any
_Write = Callable[..., Any]  # given LLVM's builder and some values, it adds instructions and gives their result

_LANE = ir.IntType(32)
_NUMBERS = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):  # type: ignore[misc]
    """Numba's type of a vector."""


_VECTOR = _VectorType("vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _NUMBERS))


def unset(shape: tuple[int, ...]) -> Floats:
    """Give a new float32 array of some `shape` that begins on a cache line, so that no vector lies across two."""
    room = np.empty(math.prod(shape) + LANES, np.float32)
    return room[-room.ctypes.data // 4 % LANES :][: len(room) - LANES].reshape(shape)


def padded(values: Floats) -> Floats:
    """Give a float32 copy of `values` whose rows are filled up with zeros to whole vectors."""
    width = values.shape[-1]
    copy = unset((*values.shape[:-1], width + -width % LANES))
    copy[..., :width] = values
    copy[..., width:] = 0
    return copy


def _address(context: Any, builder: Any, signature: Any, array: Any, index: Any) -> Any:
    """Point at the vector that begins at an `index` of an `array`. No bounds are checked."""
    array_type, index_type = signature.args[:2]
    if array_type.dtype != types.float32 or array_type.layout != "C":
        raise TypeError("vectors lie in contiguous arrays of float32")
    indices = zip(cgutils.unpack_tuple(builder, index), index_type, strict=True)
    places = [context.cast(builder, each, kind, types.intp) for each, kind in indices]
    array = context.make_array(array_type)(context, builder, array)
    first = cgutils.get_item_pointer(context, builder, array_type, array, places)
    return builder.bitcast(first, _NUMBERS.as_pointer())


def _shuffled(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_LANE, LANES), lanes))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Give a `value` of some `kind` as a vector. A number is repeated in every lane."""
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    return _shuffled(builder, builder.insert_element(_NUMBERS(None), number, _LANE(0)), [0] * LANES)


def _load(_: Any, array: Any, index: Any) -> Any:
    """Give the vector that begins in an `array` at an `index`, which is a tuple."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, *values), align=4)

    return _VECTOR(array, index), write


def _store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write into an `array`, from an `index` on, a `vector`."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, *values[:2]), align=4)

    return types.none(array, index, vector), write


def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Have the processor fetch from memory, while it does other work, the vector of an `array` at an `index`."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, *values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _LANE, _LANE, _LANE])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _LANE(0), _LANE(3), _LANE(1)])  # to read, into the nearest cache, as data

    return types.none(array, index), write


def _filled(_: Any, number: Any) -> Any:
    """Give a vector with this `number` in every lane."""
    return _VECTOR(number), lambda context, builder, _, values: _as_vector(context, builder, values[0], number)


def _lane_sum(_: Any, vector: Any) -> Any:
    """Give the sum of the numbers of a `vector`, by adding halves."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = values[0]
        for half in (8, 4, 2, 1):
            total = builder.fadd(total, _shuffled(builder, total, [(lane + half) % LANES for lane in range(LANES)]))
        return builder.extract_element(total, _LANE(0))

    return types.float32(vector), write


load, store, prefetch, filled, lane_sum = map(intrinsic, (_load, _store, _prefetch, _filled, _lane_sum))


def _define(instruction: _Write, *functions: Callable[..., Any]) -> None:
    """Let some of Python's `functions` of two values be this `instruction`, if one of the two is a vector."""

    def write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return instruction(builder, *(_as_vector(context, builder, *each) for each in pairs))

    for function in functions:
        type_callable(function)(lambda _: _type_of_result)
        for kinds in ((_VECTOR, _VECTOR), (_VECTOR, types.Number), (types.Number, _VECTOR)):
            lower_builtin(function, *kinds)(write)


def _type_of_result(a: Any, b: Any) -> Any:
    return _VECTOR if _VECTOR in (a, b) else None


_FUSED = ("contract",)  # a product and a sum may become one instruction
_define(lambda builder, a, b: builder.fadd(a, b, flags=_FUSED), operator.add, operator.iadd)
_define(lambda builder, a, b: builder.fsub(a, b, flags=_FUSED), operator.sub)
_define(lambda builder, a, b: builder.fmul(a, b, flags=_FUSED), operator.mul, operator.imul)
_define(lambda builder, a, b: builder.fdiv(a, b), operator.truediv)
_define(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), min)
_define(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), max)
