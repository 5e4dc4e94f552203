"""k-means: each row goes to its nearest centre, and each centre to the mean of its rows.

A pass is incremental. Rows that their distance bounds hold in place are not searched, and only
the rows that change cluster are added to the statistics carried over from the last pass.
"""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from mixtura.arrays import Array, Block, Cost, dense
from mixtura.kernels.bounds import Bounds
from mixtura.kernels.centres import (
    LEAST_OF_PEAK,
    MASS,
    ROWS,
    SCATTER,
    carry_over,
    move_centres,
    renumber,
    split_squares,
)
from mixtura.kernels.distances import all_distances, own_distances
from mixtura.kernels.encoding import Codes
from mixtura.kernels.lloyd import lloyd_pass
from mixtura.kernels.tally import tally_moves

from .base import Reach, State
from .screens import Packed, Screens

_NO_TALLY, _NO_DRIFT, _UNSCREENED = np.empty((0, 0)), np.empty(0, np.float32), Packed()

#: From this many values, blocks share one tally.
LARGE_TALLY = 2**14


class Centres(NamedTuple):
    means: Array  # (k, d) float64


class Prepared(NamedTuple):
    parameters: Centres
    centres: Array  # the means in the rows' type
    packed: Any  # the centres as the search wants them
    drift: Array  # the slack that each cluster's rows have lost; empty on a first pass
    carried: Array | None  # the last tally, about these means; None if all rows count afresh
    peaks: Array
    travelled: Array  # by each centre, since the first pass


class Moves:
    """A block's tally, not yet worked out.

    With many columns and centres, a tally for each block would cost more than the search. So the
    blocks' rows are added to one, as `+=` meets them. As an array or a pickle it is that tally.
    It is the `carried` one, changed in place, if there is one.
    """

    def __init__(
        self, shape: tuple[int, int], arguments: tuple[Array, ...], carried: Array | None
    ) -> None:
        self._shape, self._arguments, self._tally = shape, arguments, carried

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if self._tally is None:
            self._tally = np.zeros(self._shape)
        if self._arguments:
            self._add_to(self._tally)
        return self._tally

    def __iadd__(self, other: "Array | Moves") -> Self:
        tally = np.asarray(self)
        if isinstance(other, Moves) and other._arguments:
            other._add_to(tally)
        else:
            tally += other
        return self

    def __reduce__(self) -> Any:
        return np.array, (np.asarray(self),)

    def _add_to(self, tally: Array) -> None:
        X, weights, before, labels, means = self._arguments
        tally_moves(X, weights, before, labels, means, tally)
        self._arguments = ()


class SumsOfSquares(NamedTuple):
    masses: Array  # (k,)
    within: Array  # (k,) about each centre
    total: float  # about the mean of all rows


@dataclass(frozen=True)
class KMeansModel:
    dtype: np.dtype[Any]
    n_columns: int
    screens: Screens | None = None
    has_gaps: bool = False  # then distances are over the columns that a row has

    def cost(self, k: int) -> Cost:
        size = self.n_columns * (1 if self.screens and self.screens.in_bytes else 4)
        work = k * (size + 16) / 900 + self.n_columns * self.dtype.itemsize / 40
        return Cost(0.6 + work, least_rows=min(4 * k, 512) if self.screens else 4 * k)

    def tally_shape(self, k: int) -> tuple[int, int]:
        return k, self.n_columns * (1 + self.has_gaps) + 3

    def row_state(self, n: int, k: int) -> tuple[Array, ...]:
        codes = self.screens.row_state(n, k) if self.screens else ()
        return np.empty(n, np.int32), np.empty(n, np.float32), *codes

    def prepare(self, parameters: Centres, last: State | None = None) -> Prepared:
        means = parameters.means
        centres = means.astype(self.dtype, copy=False)
        if last is None:
            zeros = np.zeros(len(means))
            packed = self._pack(centres, zeros, None)
            return Prepared(parameters, centres, packed, _NO_DRIFT, None, zeros, zeros)
        old, carried, drift = (
            last.prepared,
            np.empty(last.statistics.shape),
            np.empty(len(means), np.float32),
        )
        peaks, travelled = old.peaks.copy(), old.travelled.copy()
        moves = old.parameters.means, means, old.centres, centres
        sound = carry_over(last.statistics, *moves, peaks, travelled, carried, drift)
        packed = self._pack(centres, travelled, old.travelled)
        if sound:
            return Prepared(parameters, centres, packed, drift, carried, peaks, travelled)
        return Prepared(parameters, centres, packed, drift, None, np.zeros(len(means)), travelled)

    def summarize(self, prepared: Prepared, block: Block, *row_state: Array) -> Any:
        k = len(prepared.centres)
        labels, *bounds = row_state or (np.empty(len(block.X), np.int32), *self.row_state(0, k)[1:])
        shape = self.tally_shape(k)
        if self.screens is None or shape[0] * shape[1] < LARGE_TALLY:
            tally = np.empty(shape)
            self._pass(prepared, block, tally, labels, *bounds)
            return tally
        before = labels[:0] if prepared.carried is None else labels.copy()
        self._pass(prepared, block, _NO_TALLY, labels, *bounds)
        moved = block.X, block.weights, before, labels, prepared.parameters.means
        return Moves(shape, moved, prepared.carried)

    def update(self, prepared: Prepared, statistics: "Array | Moves") -> State:
        if prepared.carried is not None and not isinstance(statistics, Moves):
            statistics += prepared.carried
        statistics = np.asarray(statistics)
        parameters = prepared.parameters
        means = np.empty_like(parameters.means)
        inertia, remaining, residual, empty = move_centres(statistics, parameters.means, means)
        successor = Centres(means)
        return State(
            parameters, prepared, statistics, inertia, successor, residual, empty > 0, remaining
        )

    def is_accurate(self, state: State) -> bool:
        """Whether the scatters have kept their digits. If not, the next pass counts afresh."""
        pairs = zip(
            state.statistics[:, SCATTER].tolist(), state.prepared.peaks.tolist(), strict=True
        )
        return all(scatter >= LEAST_OF_PEAK * peak for scatter, peak in pairs)

    def renumbered(self, state: State, order: Array, labels: Array | None = None) -> State | None:
        """The same pass with its clusters in another order, if there are `labels` to renumber."""
        if labels is None:
            return None
        renumber(labels, np.argsort(order).astype(np.int32))
        old, parameters = state.prepared, Centres(state.parameters.means[order])
        new = old._replace(
            parameters=parameters,
            centres=old.centres[order],
            peaks=old.peaks[order],
            travelled=np.full(len(order), 1e300),  # the bounds are for the old numbers
        )
        return state._replace(prepared=new, statistics=state.statistics[order])

    def repair(self, state: State, reach: Reach, attempt: int) -> Centres | None:
        """Give each empty cluster one of the rows that are farthest from their centres."""
        counts, masses = state.statistics[:, ROWS].copy(), state.statistics[:, MASS].copy()
        empty = list(np.flatnonzero(counts == 0))
        found = reach(functools.partial(self._farthest, state.prepared, counts > 1, len(empty)))
        distances, rows, weights, donors = map(np.concatenate, zip(*found, strict=True))
        if not len(distances):
            return None
        means = state.successor.means.copy()
        for i in _farthest_distinct(distances, len(empty)):
            donor = donors[i]
            means[empty.pop(0)] = rows[i] = np.where(np.isnan(rows[i]), means[donor], rows[i])
            counts[donor] -= 1
            masses[donor] -= weights[i]
            if counts[donor] and masses[donor] > 0:
                means[donor] += (means[donor] - rows[i]) * (weights[i] / masses[donor])
        return Centres(means)

    def label(self, prepared: Prepared, block: Block, labels: Array) -> None:
        _, *scratch = self.row_state(0, len(prepared.centres))
        afresh = prepared._replace(drift=_NO_DRIFT, carried=None)
        self._pass(afresh, block, _NO_TALLY, labels, *scratch)

    def distances(self, centres: Array, block: Block, out: Array) -> None:
        """Fill `out[row, j]`."""
        all_distances(block.X, centres, self.has_gaps, False, out)

    def squared_distances_by_centre(self, centres: Array, block: Block) -> Array:
        """(centres, rows), for a few centres."""
        out = np.empty((len(centres), len(block.X)), self.dtype)
        all_distances(block.X, centres, self.has_gaps, True, out)
        return out

    def errors(self, prepared: Prepared, block: Block, labels: Array) -> Array:
        """Each row's squared distance to the centre of its cluster."""
        out = np.empty(len(labels))
        own_distances(block.X, prepared.centres, labels, out)
        return out

    def _pack(self, centres: Array, *travels: Any) -> Any:
        return self.screens.pack(centres, *travels) if self.screens else _UNSCREENED

    def _pass(self, prepared: Prepared, block: Block, tally: Array, *row_state: Array) -> None:
        (means,), centres, (floats, octets, travels), drift, carried, _, _ = prepared
        labels, slack, *more = row_state
        codes = bounds = None
        if more:
            codes, bounds = Codes(*more[:2]), Bounds(*more[2:])
        given = block.X, block.weights, means, centres, drift, carried is None, self.has_gaps
        lloyd_pass(*given, labels, slack, tally, floats, octets, codes, bounds, travels)

    def _farthest(
        self, prepared: Prepared, can_spare: Array, count: int, block: Block, *row_state: Array
    ) -> tuple[Array, Array, Array, Array]:
        labels = row_state[0] if row_state else np.empty(len(block.X), np.int32)
        if not row_state:
            self.label(prepared, block, labels)
        weights = block.every_weight()
        errors = self.errors(prepared, block, labels) * (can_spare[labels] & (weights > 0))
        picks = _farthest_distinct(errors, count)
        return errors[picks], dense(block.X[picks]), weights[picks], labels[picks]


def _farthest_distinct(distances: Array, count: int) -> Array:
    """The places of the largest positive distances. Repeated rows have equal ones: take one."""
    cut = max(len(distances) - 16 * count, 0)
    top = np.sort(np.argpartition(distances, cut)[cut:])
    values, first = np.unique(distances[top], return_index=True)
    picks: Array = top[first[values > 0]][::-1][:count]
    return picks


def sums_of_squares(state: State) -> SumsOfSquares:
    """From a pass's tally, with no further look at the rows."""
    masses, within = np.empty(len(state.statistics)), np.empty(len(state.statistics))
    between = split_squares(state.statistics, state.successor.means, masses, within)
    return SumsOfSquares(masses, within, between + state.interim)
