"""The decorators that compile kernels, and the cache that keeps them between runs."""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused. The flags that assume finite values stay off.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, on first use, and keep it on disk."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _Cache(function)
    return cast(Function, dispatcher)


def stage(function: Function) -> Function:
    """Compile a function that only kernels call. It may allocate."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True, _nrt=True)(function))


def inline(function: Function) -> Function:
    """Compile a piece of an inner loop. It counts no references, so it returns no array."""
    options = {"no_cpython_wrapper": True, "forceinline": True, "_nrt": False}
    return cast(Function, numba.njit(**_OPTIONS, **options)(function))


@functools.cache
def _cache_folder() -> Path:
    """A folder named after all the kernels' source, since they inline each other."""
    digest = hashlib.sha256(f"{numba.__version__} {sys.version}".encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir()
    return Path(root, "mixtura", digest.hexdigest()[:16])


class _Cache(caching.NullCache):  # type: ignore[misc]
    """One file per kernel, signature and processor.

    Numba's own cache misses edits to inlined helpers, needs a writable folder, raises on a
    damaged file, and has an index on which two processes can race. Here a file that cannot be
    read or written only costs a compilation.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"

    def _path(self, signature: Any, context: Any) -> Path:
        key = repr((signature, context.codegen().magic_tuple())).encode()
        return _cache_folder() / f"{self._name}-{hashlib.sha256(key).hexdigest()[:16]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._path(signature, context).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:32], content[32:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        path, payload = (
            self._path(signature, result.target_context),
            serialize.dumps(result._reduce()),
        )
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(dir=path.parent)
            with os.fdopen(descriptor, "wb") as file:
                file.write(hashlib.sha256(payload).digest() + payload)
            Path(name).replace(path)
