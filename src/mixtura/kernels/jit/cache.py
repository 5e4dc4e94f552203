"""Compiled kernels, kept between runs."""

import contextlib
import functools
import hashlib
import importlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys


@functools.cache
def _folder() -> Path:
    """A folder named after all the kernels' source, since they inline each other."""
    digest = hashlib.sha256(f"{numba.__version__} {sys.version}".encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    root = numba.config.CACHE_DIR or platformdirs.user_cache_dir()
    return Path(root, "mixtura", digest.hexdigest()[:16])


class Cache(caching.NullCache):  # type: ignore[misc]
    """One file per kernel, signature and processor.

    Numba's own cache misses edits to inlined helpers, needs a writable folder, raises on a
    damaged file, and has an index on which two processes can race. Here a file that cannot be
    read or written only costs a compilation.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._module, self._name = function.__module__, function.__name__

    def _path(self, signature: Any, context: Any) -> Path:
        key = hashlib.sha256(repr((signature, context.codegen().magic_tuple())).encode())
        return _folder() / f"{self._module.rpartition('.')[2]}.{self._name}-{key.hexdigest()[:16]}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            content = self._path(signature, context).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:32], content[32:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        rtsys.initialize(context)
        callees, parts = pickle.loads(payload)
        for module, name, arguments in callees:
            getattr(importlib.import_module(module), name).compile(arguments)
        result = compiler.CompileResult._rebuild(context, *parts)
        result.library.origin = self._module, self._name, signature
        return result

    def save_overload(self, signature: Any, result: Any) -> None:
        result.library.origin = self._module, self._name, signature
        path = self._path(signature, result.target_context)
        payload = serialize.dumps((result.library.callees, result._reduce()))
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(dir=path.parent)
            with os.fdopen(descriptor, "wb") as file:
                file.write(hashlib.sha256(payload).digest() + payload)
            Path(name).replace(path)
