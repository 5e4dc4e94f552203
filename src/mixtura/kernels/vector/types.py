"""The `Vector` type, the ways to make one, and the helpers that emit LLVM for it."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate

from .host import REGISTER_BYTES, WIDE_BYTES

#: A vector inside a kernel. It has no Python counterpart.
Vector: TypeAlias = Any

#: What an intrinsic declares: its result type, and `emit(context, builder, *values)`.
Emitter: TypeAlias = tuple[Any, Callable[..., Any]]

INT32 = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@extending.register_model(VectorType)
class _VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


@extending.infer_getattr
class _VectorAttributes(AttributeTemplate):  # type: ignore[misc]
    key = VectorType

    def resolve_lanes(self, _vector: VectorType) -> Any:
        return types.intp


extending.lower_getattr(VectorType, "lanes")(
    lambda context, _builder, vector, _value: context.get_constant(types.intp, vector.lanes)
)


def intrinsic(declare: Callable[..., Emitter]) -> Callable[..., Any]:
    """Make a kernel function from one that takes the argument types and returns an `Emitter`."""

    @functools.wraps(declare)
    def definition(_typing: Any, *arguments: Any) -> Any:
        result, emit = declare(*arguments)
        return result(*arguments), lambda context, builder, _, args: emit(context, builder, *args)

    first = inspect.Parameter("typing", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    parameters = [first, *inspect.signature(declare).parameters.values()]
    definition.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    compiled: Callable[..., Any] = extending.intrinsic(prefer_literal=True)(definition)
    return compiled


def call(builder: Any, name: str, result: Any, *values: Any, fastmath: Iterable[str] = ()) -> Any:
    """Call an LLVM intrinsic."""
    shape = ir.FunctionType(result, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, shape, name)
    return builder.call(function, values, fastmath=tuple(fastmath))


def suffix(vector: VectorType) -> str:
    """The spelling of a type in the name of an LLVM intrinsic."""
    return f"v{vector.lanes}{'f' if is_float(vector) else 'i'}{vector.dtype.bitwidth}"


def is_float(vector: VectorType) -> bool:
    return isinstance(vector.dtype, types.Float)


def shuffle(builder: Any, left: Any, right: Any, lanes: Iterable[int]) -> Any:
    """Pick lanes from two vectors laid end to end."""
    picks = list(lanes)
    return builder.shuffle_vector(left, right, ir.Constant(ir.VectorType(INT32, len(picks)), picks))


def split(builder: Any, value: Any, lanes: int) -> list[Any]:
    starts = range(0, value.type.count, lanes)
    return [shuffle(builder, value, value, range(start, start + lanes)) for start in starts]


def join(builder: Any, parts: list[Any]) -> Any:
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [shuffle(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def coerce(context: Any, builder: Any, value: Any, source: Any, target: VectorType) -> Any:
    """Spread a scalar over the lanes of `target`, or convert a vector's elements to its type."""
    result = context.get_value_type(target)
    if not isinstance(source, VectorType):
        scalar = context.cast(builder, value, source, target.dtype)
        first = builder.insert_element(ir.Constant(result, ir.Undefined), scalar, INT32(0))
        return shuffle(builder, first, first, [0] * target.lanes)
    if source.dtype == target.dtype:
        return value
    if is_float(source) != is_float(target):
        return (builder.fptosi if is_float(source) else builder.sitofp)(value, result)
    if source.dtype.bitwidth < target.dtype.bitwidth:
        return (builder.fpext if is_float(source) else builder.sext)(value, result)
    return (builder.fptrunc if is_float(source) else builder.trunc)(value, result)


def _zero(like: Any, size: int) -> Emitter:
    vector = VectorType(like.dtype, size * 8 // like.dtype.bitwidth)
    return vector, lambda context, *_: context.get_constant_null(vector)


@intrinsic
def wide(like: Any) -> Emitter:
    """Zeros over several registers, in the element type of an array, a vector or `np.float32`."""
    return _zero(like, WIDE_BYTES)


@intrinsic
def twofold(like: Any) -> Emitter:
    """Zeros over two registers."""
    return _zero(like, 2 * REGISTER_BYTES)


@intrinsic
def narrow(like: Any) -> Emitter:
    """Zeros over one register."""
    return _zero(like, REGISTER_BYTES)


@intrinsic
def item_bytes(array: Any) -> Emitter:
    """`array.itemsize` as a constant, so that dividing by it costs nothing."""
    size = array.dtype.bitwidth // 8
    return types.intp, lambda context, *_: context.get_constant(types.intp, size)


@intrinsic
def splat(like: Any, scalar: Any) -> Emitter:
    """`scalar` in every lane of a vector such as `like`."""
    return like, lambda context, builder, _, value: coerce(context, builder, value, scalar, like)


@intrinsic
def lane_numbers(like: Any) -> Emitter:
    """0, 1, 2... as int32, in as many lanes as `like` has."""
    numbers = ir.Constant(ir.VectorType(INT32, like.lanes), list(range(like.lanes)))
    return VectorType(types.int32, like.lanes), lambda *_: numbers
