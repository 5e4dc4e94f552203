"""A file from which a fit goes on after it was killed.

It holds the parameters of each run and whatever else the loop remembers, as plain arrays. Starts
are not saved: a resumed fit makes them again, and each run then jumps to where it was.
"""

import dataclasses
import hashlib
import io
import json
import time
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mixtura.arrays import Array, Block, Cost, SparseRows
from mixtura.engine.loop import Observer
from mixtura.engine.step import Step
from mixtura.kernels.table import Space
from mixtura.sources.base import Source
from mixtura.tables.atomic import StrPath, atomic_path, check_destination

_FORMAT = "mixtura checkpoint 1"
_AFRESH = "Delete it to start afresh, or name another file."

#: After a save, the fit works this many times as long as it took before it saves again.
_WORK_PER_SAVE = 10


class Checkpoint:
    """An observer of a fit. It refuses a file that other rows or `settings` led to."""

    def __init__(
        self,
        path: StrPath,
        source: Source,
        settings: Mapping[str, Any],
        observer: Observer | None = None,
    ) -> None:
        self._path, self._observer = check_destination(path), observer
        self._runs, self._due = 0, 0.0
        self._saved = _load(self._path) if self._path.exists() else {}
        described = {name: _digest(value) for name, value in settings.items()}
        about = {"format": _FORMAT, "settings": described, "data": fingerprint(source)}
        if self._saved:
            self._compare(json.loads(self._saved["about"].item()), about)
        self._saved["about"] = np.array(json.dumps(about))

    def __call__(self, step: Step) -> None:
        if step.phase == "start":
            self._runs += 1
            step.run.forget_rows()
            if f"{self._runs}.iteration" in self._saved:
                self._restore(step)
        elif step.phase == "expectation":
            progress, name = step.run.progress, str(self._runs)
            if time.monotonic() >= self._due or progress.finished:
                others = {key: it for key, it in self._saved.items() if key.split(".")[0] != name}
                self._saved = others | dict(_leaves(name, progress.remembered(step.run)))
                self._write()
        if self._observer:
            self._observer(step)

    def _restore(self, step: Step) -> None:
        progress = step.run.progress
        try:
            memory = _rebuilt(str(self._runs), progress.remembered(step.run), self._saved)
        except ValueError as error:
            raise ValueError(
                f"The checkpoint {self._path} is damaged: {error}. {_AFRESH}"
            ) from None
        progress.resume(step.run, memory)

    def _write(self) -> None:
        began = time.monotonic()
        with atomic_path(self._path) as temporary, temporary.open("wb") as file:
            np.savez(file, allow_pickle=False, **self._saved)
        self._due = time.monotonic() + _WORK_PER_SAVE * (time.monotonic() - began)

    def _compare(self, saved: dict[str, Any], own: dict[str, Any]) -> None:
        theirs, ours = saved["settings"], own["settings"]
        changed = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
        if saved["data"] != own["data"] or changed:
            cause = f"other settings ({', '.join(changed[:5])})" if changed else "other data"
            raise ValueError(f"The checkpoint {self._path} is from a fit with {cause}. {_AFRESH}")


def _load(path: Path) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(path) as archive:
            saved = {
                name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                for name in archive.namelist()
            }
        if json.loads(saved["about"].item())["format"] == _FORMAT:
            return saved
    except (zipfile.BadZipFile, zlib.error, ValueError, KeyError, TypeError, EOFError):
        pass
    raise ValueError(
        f"{path} is not a checkpoint of this version of Mixtura, or is damaged. "
        "It was left as it is. Name another file for the checkpoint."
    )


def _children(tree: Any) -> dict[Any, Any] | None:
    if isinstance(tree, tuple):
        return dict(enumerate(tree))
    return tree if isinstance(tree, dict) else None


def _leaves(name: str, tree: Any) -> Iterator[tuple[str, Any]]:
    """The arrays and numbers in nested tuples and dictionaries."""
    if (children := _children(tree)) is not None:
        for key, child in children.items():
            yield from _leaves(f"{name}.{key}", child)
    elif tree is not None:
        yield name, np.array(tree)


def _rebuilt(name: str, like: Any, saved: Mapping[str, Array]) -> Any:
    """A tree of the same form with the saved leaves. Kernels check no bounds, so this does."""
    if isinstance(like, Space):  # it follows from the data, and kernels index by it
        return like
    if (children := _children(like)) is None:
        return _leaf(name, like, saved.get(name))
    values = {key: _rebuilt(f"{name}.{key}", it, saved) for key, it in children.items()}
    if isinstance(like, dict):
        return values
    return getattr(like, "_make", tuple)(values.values())


def _leaf(name: str, like: Any, leaf: Array | None) -> Any:
    """None is not saved, and stands for a number that is not known yet."""
    if leaf is None and like is None:
        return None
    model = np.asarray(0.0 if like is None else like)
    if leaf is None or leaf.ndim != model.ndim or leaf.dtype != model.dtype:
        raise ValueError(f"{name} is missing or of the wrong type")
    if leaf.shape != model.shape and not name.endswith(".objectives"):  # they alone grow
        raise ValueError(f"{name} has the shape {leaf.shape}, not {model.shape}")
    return leaf.copy() if leaf.ndim else leaf.item()


def _digest(value: Any) -> str:
    """A setting as short text that is the same in every process."""
    if isinstance(value, np.ndarray):
        plain = value.astype(str) if value.dtype.hasobject else value
        return f"{value.shape} {hashlib.sha256(plain.tobytes()).hexdigest()}"
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return hashlib.sha256(repr([_digest(it) for it in value]).encode()).hexdigest()
    if hasattr(value, "__array__"):
        return _digest(np.asarray(value)) if np.ndim(value) else repr(np.asarray(value).item())
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return type(value).__name__
    return str(getattr(value, "__qualname__", repr(value)))


def fingerprint(source: Source) -> str:
    """Of every value and weight, and of their order. How the rows are cut does not matter."""
    total = source.map_reduce(_hashed, Cost(3 * (source.stored_per_row or source.shape[1])))
    return f"{source.shape} {source.dtype} {total % 2**64:016x}"


def _hashed(block: Block) -> int:
    X = block.X
    if isinstance(X, SparseRows):  # always in memory, where blocks depend on the shape alone
        arrays = X.values, X.indices[X.indptr[0] : X.indptr[-1]], X.indptr, block.weights
        return hash(tuple(zlib.crc32(array.data, block.start % 2**32) for array in arrays))
    rows = np.arange(block.start, block.start + len(X), dtype=np.uint64)
    factors = _mixed(np.arange(1, X.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    step = max(2**16 // X.shape[1], 1)
    for at in range(0, len(X), step):
        bits = X[at : at + step].view(f"u{X.itemsize}").astype(np.uint64)
        rows[at : at + step] += (bits ^ (bits >> np.uint64(32))) @ factors
    return int(_mixed(_mixed(rows) + block.every_weight().view(np.uint64)).sum())


def _mixed(values: Array) -> Array:
    product = values * np.uint64(0x9E3779B97F4A7C15)
    mixed: Array = product ^ (product >> np.uint64(29))
    return mixed
