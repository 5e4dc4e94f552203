"""Moving values between lanes."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .host import HAS_PERMUTE, REGISTER_BYTES
from .memory import INT64, address_of
from .types import INT32, Emitter, call, intrinsic, join, shuffle, suffix

#: The widest rows that `transpose_run` takes.
RUN_COLUMNS = 4


def _permuted(builder: Any, x: Any, picks: Any) -> Any:
    name = "avx512.permvar.sf.512" if REGISTER_BYTES == 64 else "avx2.permps"
    floats = builder.bitcast(x, ir.VectorType(ir.FloatType(), x.type.count))
    return builder.bitcast(call(builder, f"llvm.x86.{name}", floats.type, floats, picks), x.type)


@intrinsic
def permute(vector: Any, indices: Any) -> Emitter:
    """`vector[indices % lanes]` for one register of 32-bit lanes. Slow unless `HAS_PERMUTE`."""

    def emit(_context: Any, builder: Any, x: Any, picks: Any) -> Any:
        if HAS_PERMUTE:
            return _permuted(builder, x, picks)
        result = x
        for lane in map(INT32, range(vector.lanes)):
            pick = builder.and_(builder.extract_element(picks, lane), INT32(vector.lanes - 1))
            result = builder.insert_element(result, builder.extract_element(x, pick), lane)
        return result

    return vector, emit


@intrinsic
def compress(vector: Any, chosen: Any) -> Emitter:
    """The lanes of a register whose `bits` are `chosen`, moved to the front. The rest are junk."""

    def emit(context: Any, builder: Any, x: Any, integer: Any) -> Any:
        if HAS_PERMUTE and vector.lanes == 8:  # AVX2 has no such instruction
            picks = (bytes(i for i in range(8) if mask >> i & 1) for mask in range(256))
            table = b"".join(line.ljust(8, b"\0") for line in picks)
            start = context.insert_const_bytes(builder.module, table, "compress_table")
            lines = builder.bitcast(start, ir.VectorType(ir.IntType(8), 8).as_pointer())
            line = builder.load(builder.gep(lines, [integer]), align=1)
            return _permuted(builder, x, builder.zext(line, ir.VectorType(INT32, 8)))
        mask = builder.trunc(integer, ir.IntType(vector.lanes))
        mask = builder.bitcast(mask, ir.VectorType(ir.IntType(1), vector.lanes))
        name = f"llvm.experimental.vector.compress.{suffix(vector)}"
        return call(builder, name, x.type, x, mask, ir.Constant(x.type, ir.Undefined))

    return vector, emit


def _load(builder: Any, address: Any, count: int) -> Any:
    kind = ir.VectorType(address.type.pointee, count)
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def _store(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


def _columns(builder: Any, pieces: list[Any]) -> list[Any]:
    """The columns of short rows. Each stage swaps the off-diagonal blocks of one size."""
    lanes, width = len(pieces), pieces[0].type.count
    parts = [join(builder, pieces[i::width]) for i in range(width)]
    for size in (2**power for power in range(width.bit_length() - 1)):
        low = [i + lanes - size if i & size else i for i in range(lanes)]
        high = [i + lanes if i & size else i + size for i in range(lanes)]
        parts = [
            shuffle(builder, parts[i & ~size], parts[i | size], high if i & size else low)
            for i in range(width)
        ]
    return parts


@intrinsic
def transpose_rows(out: Any, lane: Any, X: Any, rows: Any, at: Any) -> Emitter:
    """`out[column, lane + i] = X[rows[at + i], column]`, for one register of `i`.

    Short loads and shuffles are several times faster than the gather instruction.
    """
    lanes = REGISTER_BYTES * 8 // X.dtype.bitwidth

    def emit(context: Any, builder: Any, *values: Any) -> None:
        target, first_lane, source, row_list, position = values
        d = builder.extract_value(context.make_array(out)(context, builder, target).shape, 0)
        listed, starts = address_of(context, builder, rows, row_list, [position]), []
        for i in map(INT64, range(lanes)):
            row = builder.sext(builder.load(builder.gep(listed, [i])), INT64)
            starts.append(address_of(context, builder, X, source, [row, INT64(0)]))

        def move(column: Any, width: int) -> None:
            pieces = [_load(builder, builder.gep(start, [column]), width) for start in starts]
            for c, value in enumerate(_columns(builder, pieces)):
                index = [builder.add(column, INT64(c)), first_lane]
                _store(builder, address_of(context, builder, out, target, index), value)

        width = max(lanes // 2, min(lanes, 4))
        whole = builder.and_(d, INT64(-width))
        with cgutils.for_range_slice(builder, INT64(0), whole, INT64(width)) as (column, _):
            move(column, width)
        while width := width // 2:
            with builder.if_then(cgutils.as_bool_bit(builder, builder.and_(d, INT64(width)))):
                move(builder.and_(d, INT64(-2 * width)), width)

    return types.void, emit


@intrinsic
def transpose_run(out: Any, lane: Any, X: Any, first: Any) -> Emitter:
    """As `transpose_rows`, for the rows from `first` on. They are read as whole registers."""
    lanes = REGISTER_BYTES * 8 // X.dtype.bitwidth

    def emit(context: Any, builder: Any, *values: Any) -> None:
        target, first_lane, source, row = values
        d = builder.extract_value(context.make_array(X)(context, builder, source).shape, 1)
        start = address_of(context, builder, X, source, [row, INT64(0)])
        for width in range(1, RUN_COLUMNS + 1):
            with builder.if_then(builder.icmp_signed("==", d, INT64(width))):
                block = _load(builder, start, lanes * width)
                for c in range(width):
                    value = shuffle(builder, block, block, range(c, lanes * width, width))
                    index = [INT64(c), first_lane]
                    _store(builder, address_of(context, builder, out, target, index), value)

    return types.void, emit
