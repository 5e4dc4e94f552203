"""Scratch arrays, and moving vectors to and from memory. Nothing here checks bounds."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from .host import WIDE_BYTES
from .types import INT32, Emitter, VectorType, call, coerce, intrinsic, suffix

INT64 = ir.IntType(64)


def _integers(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    """An integer, or a tuple of them, as a list of intp values."""
    if not isinstance(kind, types.BaseTuple):
        return [context.cast(builder, value, kind, types.intp)]
    pairs = zip(cgutils.unpack_tuple(builder, value), kind, strict=True)
    return [context.cast(builder, *pair, types.intp) for pair in pairs]


def address_of(context: Any, builder: Any, kind: Any, array: Any, index: list[Any]) -> Any:
    structure = context.make_array(kind)(context, builder, array)
    return cgutils.get_item_pointer(context, builder, kind, structure, index, wraparound=False)


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any], owner: Any) -> Any:
    element = context.get_data_type(kind.dtype)
    strides = [INT64(context.get_abi_sizeof(element))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    data = builder.bitcast(data, element.as_pointer())
    populate_array(array, data, shape, strides, strides[-1], owner)
    return array._getvalue()


@intrinsic
def zeros(like: Any, shape: Any) -> Emitter:
    """An aligned array of vectors such as `like`, or of the element type of an array or dtype."""
    dtype = like if isinstance(like, VectorType) else like.dtype
    kind = types.Array(dtype, len(shape) if isinstance(shape, types.BaseTuple) else 1, "C")

    def emit(context: Any, builder: Any, _like: Any, value: Any) -> Any:
        lengths = _integers(context, builder, shape, value)
        element = context.get_abi_sizeof(context.get_data_type(dtype))
        size = functools.reduce(builder.mul, lengths, INT64(element))
        owner = context.nrt.meminfo_alloc_aligned(builder, size, max(element, WIDE_BYTES))
        data = context.nrt.meminfo_data(builder, owner)
        cgutils.memset(builder, data, size, 0)
        return _array(context, builder, kind, data, lengths, owner)

    return kind, emit


@intrinsic
def registers(like: Any, count: Any) -> Emitter:
    """An unset array of a constant number of vectors. Constant loops over it stay in registers."""
    kind = types.Array(like, 1, "C")

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        with builder.goto_entry_block():
            data = builder.alloca(ir.ArrayType(context.get_value_type(like), count.literal_value))
        return _array(context, builder, kind, data, [INT64(count.literal_value)], None)

    return kind, emit


@intrinsic
def scalars(vectors: Any) -> Emitter:
    """A view of an array of vectors, with the lanes as one more axis."""
    kind = types.Array(vectors.dtype.dtype, vectors.ndim + 1, "C")

    def emit(context: Any, builder: Any, value: Any) -> Any:
        array = context.make_array(vectors)(context, builder, value)
        shape = [*cgutils.unpack_tuple(builder, array.shape), INT64(vectors.dtype.lanes)]
        if context.enable_nrt:
            context.nrt.incref(builder, vectors, value)
        return _array(context, builder, kind, array.data, shape, array.meminfo)

    return kind, emit


@intrinsic
def view(array: Any, index: Any, shape: Any) -> Emitter:
    """The elements from `array[index]` on, in another shape. It does not keep `array` alive."""
    kind = array.copy(ndim=len(shape) if isinstance(shape, types.BaseTuple) else 1)

    def emit(context: Any, builder: Any, value: Any, first: Any, lengths: Any) -> Any:
        data = address_of(context, builder, array, value, _integers(context, builder, index, first))
        return _array(
            context, builder, kind, data, _integers(context, builder, shape, lengths), None
        )

    return kind, emit


@intrinsic
def flat(array: Any) -> Emitter:
    """All the elements as a vector. It does not keep `array` alive."""
    kind = array.copy(ndim=1)

    def emit(context: Any, builder: Any, value: Any) -> Any:
        whole = context.make_array(array)(context, builder, value)
        return _array(context, builder, kind, whole.data, [whole.nitems], None)

    return kind, emit


@intrinsic
def as_bytes(matrix: Any) -> Emitter:
    """A view of an int32 matrix as int8. It does not keep `matrix` alive."""
    kind = matrix.copy(dtype=types.int8)

    def emit(context: Any, builder: Any, value: Any) -> Any:
        whole = context.make_array(matrix)(context, builder, value)
        rows, columns = cgutils.unpack_tuple(builder, whole.shape)
        return _array(
            context, builder, kind, whole.data, [rows, builder.shl(columns, INT64(2))], None
        )

    return kind, emit


def _pointer(context: Any, builder: Any, kinds: Any, values: Any, stored: VectorType) -> Any:
    """The address of `array[index]` as a pointer to a vector. Both tuples are (array, index)."""
    index = _integers(context, builder, kinds[1], values[1])
    address = address_of(context, builder, kinds[0], values[0], index)
    return builder.bitcast(address, context.get_value_type(stored).as_pointer())


def _whole_or_masked(
    context: Any, builder: Any, counts: Any, lanes: int, whole: Any, masked: Any
) -> Any:
    """Emit `whole()` if there is no count or it fills the lanes, and otherwise `masked(mask)`.

    On AMD processors a masked access does not set the hardware prefetcher going.
    """
    if not counts:
        return whole()
    (count,), results = counts, []
    with builder.if_else(builder.icmp_signed(">=", count, INT64(lanes))) as (full, partial):
        with full:
            results.append((whole(), builder.block))
        with partial:
            limit = coerce(context, builder, count, types.intp, VectorType(types.int32, lanes))
            mask = builder.icmp_signed("<", ir.Constant(limit.type, list(range(lanes))), limit)
            results.append((masked(mask), builder.block))
    if results[0][0].type == ir.VoidType():
        return None
    value = builder.phi(results[0][0].type)
    for incoming in results:
        value.add_incoming(*incoming)
    return value


def _load(like: Any, array: Any, index: Any) -> Emitter:
    stored = VectorType(array.dtype, like.lanes)

    def emit(context: Any, builder: Any, _like: Any, *values: Any) -> Any:
        pointer = _pointer(context, builder, (array, index), values, stored)
        name, zero = f"llvm.masked.load.{suffix(stored)}.p0", context.get_constant_null(stored)
        whole = functools.partial(builder.load, pointer, align=1)

        def masked(mask: Any) -> Any:
            return call(builder, name, zero.type, pointer, INT32(1), mask, zero)

        value = _whole_or_masked(context, builder, values[2:], like.lanes, whole, masked)
        return coerce(context, builder, value, stored, like)

    return like, emit


@intrinsic
def load(like: Any, array: Any, index: Any) -> Emitter:
    """The elements from `array[index]` on, converted to a vector such as `like`."""
    return _load(like, array, index)


@intrinsic
def load_some(like: Any, array: Any, index: Any, count: Any) -> Emitter:
    """As `load`, reading at most `count` elements. The other lanes are zero."""
    return _load(like, array, index)


def _store(array: Any, index: Any, vector: Any) -> Emitter:
    stored = VectorType(array.dtype, vector.lanes)

    def emit(context: Any, builder: Any, *values: Any) -> None:
        pointer = _pointer(context, builder, (array, index), values, stored)
        value = coerce(context, builder, values[2], vector, stored)
        name = f"llvm.masked.store.{suffix(stored)}.p0"
        whole = functools.partial(builder.store, value, pointer, align=1)
        masked = functools.partial(call, builder, name, ir.VoidType(), value, pointer, INT32(1))
        _whole_or_masked(context, builder, values[3:], vector.lanes, whole, masked)

    return types.void, emit


@intrinsic
def store(array: Any, index: Any, vector: Any) -> Emitter:
    """Write the lanes from `array[index]` on, converted to the array's type."""
    return _store(array, index, vector)


@intrinsic
def store_some(array: Any, index: Any, vector: Any, count: Any) -> Emitter:
    """As `store`, writing at most `count` elements."""
    return _store(array, index, vector)


@intrinsic
def gather(table: Any, indices: Any) -> Emitter:
    """`table[indices]`, for a vector of int32."""
    vector = VectorType(table.dtype, indices.lanes)

    def emit(context: Any, builder: Any, array: Any, picks: Any) -> Any:
        result = context.get_constant_null(vector)
        for lane in map(INT32, range(vector.lanes)):
            index = builder.zext(builder.extract_element(picks, lane), INT64)
            value = builder.load(address_of(context, builder, table, array, [index]))
            result = builder.insert_element(result, value, lane)
        return result

    return vector, emit


@intrinsic
def prefetch(array: Any, index: Any) -> Emitter:
    """Ask for the cache line of `array[index]`, which may be out of bounds."""

    def emit(context: Any, builder: Any, *values: Any) -> None:
        pointer = _pointer(context, builder, (array, index), values, VectorType(types.int8, 1))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(3), INT32(1))

    return types.void, emit


@intrinsic
def peek(array: Any) -> Emitter:
    """`array[0]`, read afresh each time, since another thread may write it."""

    def emit(context: Any, builder: Any, value: Any) -> Any:
        address = address_of(context, builder, array, value, [INT64(0)])
        return builder.load_atomic(address, "monotonic", array.dtype.bitwidth // 8)

    return array.dtype, emit
