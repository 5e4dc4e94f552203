"""Operators, comparisons and reductions on vectors."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from .host import HAS_VNNI, REGISTER_BYTES
from .types import (
    INT32,
    Emitter,
    VectorType,
    call,
    coerce,
    intrinsic,
    is_float,
    join,
    split,
    suffix,
)


def _vector_among(*operands: Any) -> Any:
    return next((operand for operand in operands if isinstance(operand, VectorType)), None)


def _overload(functions: list[Any], emit: Callable[..., Any], *, compares: bool = False) -> None:
    """Define binary operators through `emit(builder, vector_type, left, right)`."""

    def result(left: Any, right: Any) -> Any:
        vector = _vector_among(left, right)
        return VectorType(types.boolean, vector.lanes) if vector and compares else vector

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _vector_among(*signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, vector, *(coerce(context, builder, *pair, vector) for pair in pairs))

    for function in functions:
        extending.type_callable(function)(lambda _context: result)
        for operands in (
            (VectorType, VectorType),
            (VectorType, types.Number),
            (types.Number, VectorType),
        ):
            extending.lower_builtin(function, *operands)(lower)


def _arithmetic(name: str, builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
    if is_float(vector):
        return getattr(builder, f"f{name}")(left, right, flags=("contract",))
    return getattr(builder, name)(left, right)


def _compare(symbol: str, builder: Any, vector: VectorType, left: Any, right: Any) -> Any:
    return (builder.fcmp_ordered if is_float(vector) else builder.icmp_signed)(symbol, left, right)


_overload([operator.add, operator.iadd], functools.partial(_arithmetic, "add"))
_overload([operator.sub, operator.isub], functools.partial(_arithmetic, "sub"))
_overload([operator.mul, operator.imul], functools.partial(_arithmetic, "mul"))
_overload([operator.truediv], functools.partial(_arithmetic, "div"))
_overload([operator.lt], functools.partial(_compare, "<"), compares=True)
_overload([operator.le], functools.partial(_compare, "<="), compares=True)
_overload([operator.gt], functools.partial(_compare, ">"), compares=True)
_overload([operator.eq], functools.partial(_compare, "=="), compares=True)
_overload([operator.ne], functools.partial(_compare, "!="), compares=True)


@intrinsic
def convert(vector: Any, like: Any) -> Emitter:
    """The same lanes in the element type of `like`."""
    target = VectorType(like.dtype, vector.lanes)
    return target, lambda context, builder, x, _: coerce(context, builder, x, vector, target)


@intrinsic
def reinterpret(vector: Any, like: Any) -> Emitter:
    """The same bits, as a vector such as `like`."""
    return like, lambda context, builder, x, _: builder.bitcast(x, context.get_value_type(like))


@intrinsic
def as_keys(vector: Any) -> Emitter:
    """Floats in a form that compares faster, and in the same order unless both are negative.

    Comparisons of integers leave the multipliers free. A NaN may come first or last.
    """
    keys = VectorType(types.int32, vector.lanes) if vector.dtype == types.float32 else vector
    if vector.dtype == types.float64 and REGISTER_BYTES == 64:
        keys = VectorType(types.int64, vector.lanes)
    return keys, lambda context, builder, x: builder.bitcast(x, context.get_value_type(keys))


@intrinsic
def where(mask: Any, if_true: Any, if_false: Any) -> Emitter:
    vector = _vector_among(if_true, if_false)

    def emit(context: Any, builder: Any, condition: Any, first: Any, second: Any) -> Any:
        first = coerce(context, builder, first, if_true, vector)
        return builder.select(condition, first, coerce(context, builder, second, if_false, vector))

    return vector, emit


def _choose(symbol: str, vector: VectorType, other: Any) -> Emitter:
    def emit(context: Any, builder: Any, x: Any, y: Any) -> Any:
        y = coerce(context, builder, y, other, vector)
        return builder.select(_compare(symbol, builder, vector, x, y), x, y)

    return vector, emit


@intrinsic
def minimum(x: Any, y: Any) -> Emitter:
    """The smaller in each lane; `y` where either is NaN."""
    return _choose("<", x, y)


@intrinsic
def maximum(x: Any, y: Any) -> Emitter:
    """The larger in each lane; `y` where either is NaN."""
    return _choose(">", x, y)


def _lanewise(name: str, vector: VectorType) -> Emitter:
    return vector, lambda _, builder, x: call(builder, f"llvm.{name}.{suffix(vector)}", x.type, x)


@intrinsic
def sqrt(x: Any) -> Emitter:
    return _lanewise("sqrt", x)


@intrinsic
def nearest_integer(x: Any) -> Emitter:
    return _lanewise("rint", x)


@intrinsic
def epsilon(like: Any) -> Emitter:
    """The spacing of floats at 1, in the element type of `like`."""
    return types.float64, lambda *_: ir.DoubleType()(float(np.finfo(str(like.dtype)).eps))


def _float_layout(vector: VectorType) -> tuple[Any, int, int]:
    """The integer vector of the same size, the mantissa's bits, and the exponent's bias."""
    info = np.finfo(str(vector.dtype))
    return ir.VectorType(ir.IntType(info.bits), vector.lanes), info.nmant, info.maxexp - 1


def _every(vector: Any, value: float) -> Any:
    return ir.Constant(vector, [value] * vector.count)


@intrinsic
def power_of_two(exponent: Any) -> Emitter:
    """2 to the power of whole numbers that give a normal float."""
    integers, mantissa, bias = _float_layout(exponent)

    def emit(_context: Any, builder: Any, n: Any) -> Any:
        # The sum has the biased exponent in its lowest bits.
        biased = builder.bitcast(builder.fadd(n, _every(n.type, 2.0**mantissa + bias)), integers)
        return builder.bitcast(builder.shl(biased, _every(integers, mantissa)), n.type)

    return exponent, emit


@intrinsic
def floor_log2(x: Any) -> Emitter:
    """The floor of log2 of positive normal floats."""
    integers, mantissa, bias = _float_layout(x)

    def emit(_context: Any, builder: Any, value: Any) -> Any:
        biased = builder.lshr(builder.bitcast(value, integers), _every(integers, mantissa))
        return builder.sitofp(builder.sub(biased, _every(integers, bias)), value.type)

    return x, emit


@intrinsic
def total(vector: Any) -> Emitter:
    """The sum over the lanes."""

    def emit(_context: Any, builder: Any, x: Any) -> Any:
        if not is_float(vector):
            return call(builder, f"llvm.vector.reduce.add.{suffix(vector)}", x.type.element, x)
        name, element = f"llvm.vector.reduce.fadd.{suffix(vector)}", x.type.element
        return call(builder, name, element, element(-0.0), x, fastmath=["reassoc"])

    return vector.dtype, emit


def _extreme(symbol: str, vector: VectorType) -> Emitter:
    def emit(_context: Any, builder: Any, x: Any) -> Any:
        while x.type.count > 1:
            left, right = split(builder, x, x.type.count // 2)
            x = builder.select(builder.fcmp_ordered(symbol, left, right), left, right)
        return builder.extract_element(x, INT32(0))

    return vector.dtype, emit


@intrinsic
def largest(vector: Any) -> Emitter:
    """The maximum over the lanes, none of which may be NaN."""
    return _extreme(">", vector)


@intrinsic
def smallest(vector: Any) -> Emitter:
    return _extreme("<", vector)


@intrinsic
def fold(sums: Any, x: Any, y: Any) -> Emitter:
    """Add the products of two wide vectors into the narrow vector `sums`."""

    def emit(_context: Any, builder: Any, result: Any, left: Any, right: Any) -> Any:
        for a, b in zip(*(split(builder, v, sums.lanes) for v in (left, right)), strict=True):
            result = call(builder, f"llvm.fmuladd.{suffix(sums)}", result.type, a, b, result)
        return result

    return sums, emit


@intrinsic
def bits(mask: Any) -> Emitter:
    """A comparison's result as an integer, with lane 0 in the lowest bit."""

    def emit(_context: Any, builder: Any, value: Any) -> Any:
        return builder.zext(builder.bitcast(value, ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64, emit


@intrinsic
def lowest_bit(integer: Any) -> Emitter:
    """The position of the lowest bit that is set."""
    return types.int64, lambda _, builder, x: builder.cttz(x, ir.IntType(1)(1))


@intrinsic
def count_bits(integer: Any) -> Emitter:
    return types.int64, lambda _, builder, x: builder.ctpop(x)


@intrinsic
def dot_bytes(sums: Any, unsigned: Any, signed: Any) -> Emitter:
    """Add to each int32 lane the dot product of its four bytes with four signed ones.

    Those come from a scalar or from the same lane, and must be within `BYTE_DOT_LIMIT` of zero.
    """
    size = REGISTER_BYTES
    octets, words = ir.VectorType(ir.IntType(8), size), ir.VectorType(ir.IntType(16), size // 2)
    pairs, quads = (
        ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512")
        if size == 64
        else ("avx2.pmadd.ub.sw", "avx2.pmadd.wd")
    )

    def one_register(builder: Any, result: Any, x: Any, y: Any) -> Any:
        x, y = builder.bitcast(x, octets), builder.bitcast(y, octets)
        if HAS_VNNI:
            return call(builder, f"llvm.x86.avx512.vpdpbusd.{8 * size}", result.type, result, x, y)
        halves = call(builder, f"llvm.x86.{pairs}", words, x, y)
        whole = ir.VectorType(INT32, size // 4)
        return builder.add(
            result, call(builder, f"llvm.x86.{quads}", whole, halves, _every(words, 1))
        )

    def emit(context: Any, builder: Any, result: Any, x: Any, y: Any) -> Any:
        values = result, x, coerce(context, builder, y, signed, sums)
        parts = zip(*(split(builder, value, size // 4) for value in values), strict=True)
        return join(builder, [one_register(builder, *part) for part in parts])

    return sums, emit
