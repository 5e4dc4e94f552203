"""Rows in a Dask array or data frame. The kernels run on the workers, one thread to a task."""

import functools
import itertools
import operator
import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import cloudpickle
import dask
import dask.array as da
import distributed
import numpy as np
from dask.delayed import Delayed, delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef

from mixtura.arrays import Array, Block, Cost

from .base import Result
from .partitioned import (
    PartitionedSource,
    as_block,
    filled_part,
    float_type,
    in_blocks,
    spread_weights,
)

#: Results that one task of the tree adds up.
FAN_IN = 8


class DaskSource(PartitionedSource):
    """Jobs and results travel as bytes, so no task shares or changes another's arrays."""

    def __init__(
        self,
        rows: Any,
        weights: Any,
        n_threads: int,
        held: Any = None,
        origins: Sequence[str] | None = None,
    ) -> None:
        """`rows` has known chunks that span its columns, and `held` is a persisted copy of it."""
        super().__init__(rows.chunks[0], rows.shape[1], rows.dtype, n_threads, origins)
        self._lazy = [rows] if weights is None else [rows, weights]
        self._held = [rows if held is None else held, *map(persisted, self._lazy[1:])]
        self._graph = dict(HighLevelGraph.merge(*(array.dask for array in self._held)))

    def each(self, jobs: dict[int, Callable[[Block], Result]]) -> Iterator[Result]:
        tasks = self._tasks(self._held, _name("part"), _packed, jobs)
        return map(pickle.loads, self._compute(tasks, list(tasks)))

    def map(self, function: Callable[..., Result], cost: Cost, *per_row: Array) -> Iterator[Result]:
        run = functools.partial(_listed, function, cost)
        return itertools.chain.from_iterable(self.each(self.jobs(run, per_row)))

    def map_reduce(self, function: Callable[..., Result], cost: Cost, *per_row: Array) -> Result:
        """The tree depends on the partitions alone, so a lost worker changes no bits."""
        run = functools.partial(_summed, function, cost)
        shared = dict.fromkeys(self.filled, functools.partial(run, []))
        jobs = self.jobs(run, per_row) if per_row else shared
        tasks = self._tasks(self._held, _name("pass"), _packed, jobs)
        level = list(tasks)
        while len(level) > FAN_IN:
            name = _name("sum")
            merges = {
                (name, i): Task((name, i), _merged, *map(TaskRef, level[i : i + FAN_IN]))
                for i in range(0, len(level), FAN_IN)
            }
            tasks |= merges
            level = list(merges)
        total: Result = _total(self._compute(tasks, level))
        return total

    def collect(
        self, fill: Callable[[Block, Array], object], cost: Cost, dtype: Any, *width: int
    ) -> Any:
        """A lazy array with the input's partitions. It does not keep the persisted rows alive."""
        name, rows = _name("rows"), self._lazy[0]
        job = functools.partial(filled_part, fill, cost, 1, dtype, width)
        jobs = dict.fromkeys(range(rows.numblocks[0]), job)
        tasks = self._tasks(self._lazy[:1], name, _run, jobs, *[0] * len(width))
        graph = HighLevelGraph.from_collections(name, tasks, [rows])
        chunks = rows.chunks[0], *[(size,) for size in width]
        return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))

    def _tasks(
        self, inputs: list[Any], name: str, run: Any, jobs: dict[int, Any], *suffix: int
    ) -> dict[Any, Any]:
        pack, tasks = functools.cache(cloudpickle.dumps), {}
        for part, job in jobs.items():
            key, start = (name, part, *suffix), int(self.starts[part])
            chunks = [TaskRef((it.name, part, 0)[: it.ndim + 1]) for it in inputs]
            tasks[key] = Task(key, run, DataNode(None, pack(job)), start, self.dtype, *chunks)
        return tasks

    def _compute(self, tasks: dict[Any, Any], keys: list[Any]) -> Any:
        return dask.base.get_scheduler(collections=self._held)(self._graph | tasks, keys)


def dask_source(X: Any, weights: Any, n_threads: int, reused: bool) -> DaskSource:
    """An array or data frame. If it will be `reused`, a cluster keeps its rows between passes."""
    if hasattr(X, "columns"):
        X = _frame_rows(X)
    if X.ndim != 2:
        raise ValueError(f"Expected rows and columns, but X has the shape {X.shape}.")
    if np.isnan(X.shape[1]):
        X = X.copy().compute_chunk_sizes()
    X, dtype = X.rechunk({1: -1}), float_type(X.dtype)
    if not isinstance(X._meta, np.ndarray):
        raise TypeError(f"The chunks of X must be NumPy arrays, not {type(X._meta).__name__}.")
    held, unknown = X, np.isnan(X.shape[0])
    is_persisted = len(X.dask) == X.npartitions and distributed.futures_of(X)
    if (reused or unknown) and not is_persisted:
        held = persisted(X.map_blocks(np.ascontiguousarray, dtype, dtype=dtype, meta=X._meta))
    if unknown:
        held = held.copy().compute_chunk_sizes()
        X = da.Array(X.dask, X.name, held.chunks, meta=X._meta)
    return DaskSource(X, _aligned(weights, X), n_threads, held)


def from_readers(
    readers: Sequence[Callable[[], Array]], lengths: Sequence[int], *width: int
) -> Any:
    """A float64 array whose chunks the workers read for themselves."""
    chunks: list[Delayed] = [delayed(reader, pure=False, traverse=False)() for reader in readers]
    shapes = [(length, *width) for length in lengths]
    return da.concatenate([da.from_delayed(*it, float) for it in zip(chunks, shapes, strict=True)])


def persisted(array: Any) -> Any:
    """Without a cluster the rows would gather in this process, so there they stay lazy."""
    scheduler = dask.base.get_scheduler(collections=[array])
    on_cluster = isinstance(getattr(scheduler, "__self__", None), distributed.Client)
    return array.persist() if on_cluster else array


def _frame_rows(frame: Any) -> Any:
    from pandas.api.types import is_numeric_dtype

    for name, dtype in frame.dtypes.items():
        if not is_numeric_dtype(dtype) or dtype.kind == "c":
            raise ValueError(f"Column {name!r} has the type {dtype}, not numbers. Drop it.")
    dtype = np.float32 if all(it == np.float32 for it in frame.dtypes) else np.float64
    return frame.astype(dtype).to_dask_array()


def _aligned(weights: Any, X: Any) -> Any:
    """Weights of any kind, cut as the rows are."""
    if weights is None:
        return None
    if not dask.is_dask_collection(weights):
        return da.from_array(spread_weights(weights, len(X)), (X.chunks[0],), name=False)
    if not isinstance(weights, da.Array):
        weights = weights.astype(np.float64).to_dask_array()
    if np.isnan(weights.shape).any():
        weights = weights.copy().compute_chunk_sizes()
    if weights.shape != X.shape[:1]:
        raise ValueError(f"sample_weight has shape {weights.shape}, but there are {len(X)} rows.")
    return weights.rechunk((X.chunks[0],))


def _name(verb: str) -> str:
    return f"mixtura-{verb}-{uuid.uuid4().hex}"


def _run(job: bytes, start: int, dtype: Any, X: Array, weights: Array | None = None) -> Any:
    return pickle.loads(job)(as_block(X, weights, start, dtype))


def _packed(*arguments: Any) -> bytes:
    return pickle.dumps(_run(*arguments))


def _listed(function: Callable[..., Any], cost: Cost, per_row: list[Array], part: Block) -> Any:
    return list(in_blocks(function, cost, 1, per_row, part))


def _summed(function: Callable[..., Any], cost: Cost, per_row: list[Array], part: Block) -> Any:
    return functools.reduce(operator.iadd, in_blocks(function, cost, 1, per_row, part))


def _total(results: Sequence[bytes]) -> Any:
    return functools.reduce(operator.iadd, map(pickle.loads, results))


def _merged(*results: bytes) -> bytes:
    return pickle.dumps(_total(results))
