"""A run's steps, cut down to what an animation can hold however long or large the run is."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mixtura.arrays import Array, Block, dense
from mixtura.engine.step import Step
from mixtura.tables.names import count

from .description import Clustering, Units, describe, drawn_rows
from .marks import ELLIPSE_NOTE, Components, bin_edges
from .palette import blend, colours
from .text import number
from .view import Columns, View, caveats, choose_view, limits

MAX_ROWS, MAX_ITERATIONS = 4000, 40

#: Most of the movement comes early, so these iterations are never skipped.
OPENING = 10


class Curve(NamedTuple):
    """The objective at every step. The start is at 0, E-step i at i - 1/2 and M-step i at i."""

    name: str
    times: Array
    values: Array


class Frame(NamedTuple):
    iteration: int
    time: float
    title: str
    sentence: str
    objective: float
    components: Components
    paints: Array  # (n, 3) the rows' colours
    changed: Array  # the rows that this step moved to another cluster


@dataclass(frozen=True)
class Recording:
    method: str
    view: View
    ranges: Array  # (2, 2)
    points: Array  # (n, 2); over one column, the rows are piled up into their histogram
    frames: Sequence[Frame]
    curve: Curve
    caveats: Sequence[str]

    def notes(self, n_frames: int) -> list[str]:
        """The small print of a picture that shows so many of the frames."""
        total = len(self.curve.times)
        skipped = f"Shows {n_frames} of {total:,} steps; the curve has them all."
        return [*self.caveats, *[skipped] * (n_frames < total)]

    def chosen(self, most: int) -> list[int]:
        """At most so many frames: the first ones, then whole iterations up to the last."""
        if len(self.frames) <= most:
            return list(range(len(self.frames)))
        later = np.geomspace(1, len(self.frames) // 2, (most - 1) // 2).round().astype(int)
        for i in range(1, len(later)):
            later[i] = max(later[i], later[i - 1] + 1)
        kept = [0, *(i for pair in later for i in (2 * pair - 1, 2 * pair))]
        return [int(i) for i in kept if i < len(self.frames)]

    def positions(self, frame: Frame) -> Array:
        """(k, 2) The centres; over one column they lie on the baseline."""
        means = frame.components.means
        return np.pad(means, [(0, 0), (0, 2 - means.shape[1])])


class _Seen(NamedTuple):
    step: Step
    assigned: Step  # the step whose parameters gave the labels
    before: Step | None  # for an E-step but the first, the E-step before it
    n_changed: int
    gain: float


def steps_of(source: Any, X: Any) -> Iterator[Step]:
    """The steps of an estimator on X, or those given, checked to be a run from its start."""
    if callable(getattr(source, "steps", None)):
        if X is None:
            raise ValueError("Pass X with an estimator, or pass estimator.steps(X).")
        source = source.steps(X)
    elif X is not None or not isinstance(source, Iterable):
        raise TypeError("Pass model.steps(X), or one of Mixtura's estimators and X.")
    i = -1
    for i, step in enumerate(source):
        phase = ("maximization", "expectation")[i % 2] if i else "start"
        if getattr(step, "phase", None) != phase:
            raise ValueError(f"Step {i} should be the {phase}. Pass a run's steps from its start.")
        yield step
    if i < 0:
        raise ValueError("There are no steps. They can be read only once: call steps(X) again.")


def curve_of(values: Sequence[float], is_mixture: bool) -> Curve:
    name = "mean log-likelihood" if is_mixture else "sum of squares"
    return Curve(name, np.arange(len(values)) / 2, np.array(values))


def record(
    steps: Iterable[Step],
    columns: Columns | None,
    names: Sequence[str] | None,
    units: Units | None,
    random_start: bool,
) -> Recording:
    """Run the steps to their end. The view and the sample are chosen on the final clusters."""
    kept, objectives, labels = _follow(steps)
    last = kept[-1].step
    model: Any = last.run.model
    picks = drawn_rows(labels, last.run.source.shape[1], MAX_ROWS)
    block = last.run.source.take(picks)
    rows = np.asarray(dense(block.X), np.float64)
    shown = Clustering(rows, labels[picks], last.means, n_rows=len(labels))
    shown = describe(shown, None, names, units)
    view = choose_view(shown, columns)
    soft = last.is_mixture and not model.hard
    frames = [_frame(seen, view, block, soft) for seen in kept]
    if last.phase == "expectation" and not last.converged:
        sentence = f"{frames[-1].sentence} The run stops before converging."
        frames[-1] = frames[-1]._replace(sentence=sentence)
    if random_start:
        drawn = np.random.default_rng(0).integers(shown.k, size=len(rows))
        sentence = f"{frames[0].sentence} The rows are coloured at random."
        frames[0] = frames[0]._replace(paints=colours(drawn), sentence=sentence)

    points = view.points(shown)
    ranges = limits(points, np.vstack([frame.components.means for frame in frames]))
    notes = caveats(shown, view, ranges)
    if any(len(frame.changed) for frame in frames):
        notes.append("Ringed rows have just changed cluster.")
    if soft:
        notes.append("A row's colour is blended from its memberships.")
    if points.shape[1] == 1:
        points, ranges = _piled(points[:, 0], ranges[0], frames[-1].components)
    elif last.is_mixture:
        notes.append(ELLIPSE_NOTE)
    method = "Soft EM" if soft else "Hard EM" if last.is_mixture else "k-means"
    method += f", {count(shown.k, 'cluster')}"
    curve = curve_of(objectives, last.is_mixture)
    return Recording(method, view, ranges, points, frames, curve, notes)


def _follow(steps: Iterable[Step]) -> tuple[list[_Seen], list[float], Array]:
    """The steps to show, every objective, and the last labels. Only parameters are kept."""
    kept: list[_Seen] = []
    objectives: list[float] = []
    labels, stride, expectation = np.empty(0, np.int32), 1, None
    for step in steps:
        before, n_changed = None, 0
        if step.phase != "maximization":
            # Not `step.labels`, which would stay in memory with the step.
            earlier, labels = labels, step.run.labels(step.state)
            if step.iteration > 1:
                before, n_changed = expectation, int(np.count_nonzero(labels != earlier))
            expectation = step
        gain = step.objective - objectives[-1] if objectives else 0.0
        objectives.append(step.objective)
        kept.append(_Seen(step, expectation or step, before, n_changed, gain))
        while len(kept := _thinned(kept, stride)) > 2 * MAX_ITERATIONS + 1:
            stride *= 2
    return kept, objectives, labels


def _thinned(kept: list[_Seen], stride: int) -> list[_Seen]:
    closing = range(OPENING + 1, kept[-1].step.iteration - 1)
    return [s for s in kept if s.step.iteration not in closing or s.step.iteration % stride == 0]


def _labels(step: Step, block: Block) -> Array:
    labels = np.empty(len(block.X), np.int32)
    step.run.model.label(step.state.prepared, block, labels)
    return labels


def _frame(seen: _Seen, view: View, block: Block, soft: bool) -> Frame:
    step, labels = seen.step, _labels(seen.assigned, block)
    if step.phase == "start":
        paints = colours(np.full(len(labels), -1))
    elif soft:
        model: Any = step.run.model
        memberships = np.empty((len(labels), len(step.means)), model.dtype)
        model.responsibilities(seen.assigned.state.prepared, block, memberships)
        paints = blend(memberships)
    else:
        paints = colours(labels)
    changed = np.flatnonzero(labels != (_labels(seen.before, block) if seen.before else labels))
    parameters = step.state.parameters
    shape = (parameters.matrices(), parameters.weights) if step.is_mixture else (None, None)
    components = Components.seen(view, step.means, *shape)
    time = step.iteration - (step.phase == "expectation") / 2
    title = f"Iteration {step.iteration}: {step.phase}" if step.iteration else "Start"
    sentence = _sentence(seen, soft)
    return Frame(step.iteration, time, title, sentence, step.objective, components, paints, changed)


def _sentence(seen: _Seen, soft: bool) -> str:
    step = seen.step
    if step.phase == "start":
        return f"The {'components' if step.is_mixture else 'centres'} take their starting places."
    if step.phase == "maximization":
        if step.repaired:
            return "A cluster had too few rows, so it starts afresh while the others are refitted."
        if step.is_mixture:
            did = f"Each component is refitted to {'its share of the' if soft else 'its'} rows"
        else:
            did = "Each centre moves to the mean of its rows"
        name = curve_of([], step.is_mixture).name
        if math.isclose(step.objective - seen.gain, step.objective, rel_tol=1e-12):
            return f"{did}; the {name} stays the same."
        verb = "rises" if seen.gain > 0 else "falls"
        return f"{did}; the {name} {verb} by {number(abs(seen.gain), 3)}."
    if soft:
        did = "Each row is shared among the components by their probability"
    else:
        did = f"Each row joins its {'likeliest component' if step.is_mixture else 'nearest centre'}"
    if seen.before:
        moved = count(seen.n_changed, "row") if seen.n_changed else "no row"
        did += f"; {moved} {'change' if seen.n_changed > 1 else 'changes'} cluster"
    return did + (", and the fit has converged." if step.converged else ".")


def _piled(values: Array, span: Array, last: Components) -> tuple[Array, Array]:
    """Heights that fill each bar of the histogram evenly with its own rows, and the new ranges."""
    edges = bin_edges(values, span)
    bins = np.searchsorted(edges, values)
    order = np.lexsort([np.random.default_rng(0).random(len(bins)), bins])
    heights = np.empty(len(values))
    heights[order] = np.arange(len(bins)) - np.searchsorted(bins[order], bins[order]) + 0.5
    heights /= max(np.count_nonzero(~np.isnan(values)), 1) * (edges[1] - edges[0])
    heights[np.isnan(values)] = np.nan
    tallest = np.nanmax(heights)
    top = 1.1 * np.clip(last.peak(), tallest, 1.5 * tallest)
    return np.column_stack([values, heights]), np.array([span, [-0.07 * top, top]])
