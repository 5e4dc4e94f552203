"""The decorators that compile kernels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from .cache import Cache
from .compiler import Compiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused. The flags that assume finite values stay off.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "no_cfunc_wrapper": True,
    "pipeline_class": Compiler,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep it on disk."""
    dispatcher = _dispatcher(function, _nrt=True)
    dispatcher._cache = Cache(function)
    return cast(Function, dispatcher)


def stage(function: Function) -> Function:
    """Compile a function that only kernels call. It may allocate."""
    return cast(Function, _dispatcher(function, _nrt=True, no_cpython_wrapper=True))


def routine(function: Function) -> Function:
    """Compile a function that an inner loop calls. It counts no references, which is slow."""
    return cast(Function, _dispatcher(function, _nrt=False, no_cpython_wrapper=True))


def inline(function: Function) -> Function:
    """As `routine`, for a piece to copy into its callers. Neither returns an array."""
    options = {"_nrt": False, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, _dispatcher(function, **options))


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(**_OPTIONS, **options)(function)
    template, unliteral = dispatcher.get_call_template, numba.types.unliteral
    # Numba would compile the function again for each constant that a kernel passes to it.
    dispatcher.get_call_template = lambda args, kws: template(tuple(map(unliteral, args)), kws)
    return dispatcher
