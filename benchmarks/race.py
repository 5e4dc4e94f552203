"""What a benchmark case is, and how its contestants are timed against each other."""

import math
import time
import tracemalloc
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from benchmarks import data, machine
from benchmarks.data import Shape

OURS = "mixtura"
FASTEST = "fastest"  # as a key of `Case.targets`: whichever rival was fastest


@dataclass(frozen=True)
class Work:
    """What a run achieved, which must be the same for all contestants. None is not compared."""

    iterations: int | None = None
    objective: float | None = None

    def matches(self, other: "Work", tolerance: float) -> bool:
        pairs = (self.iterations, other.iterations, 0), (self.objective, other.objective, tolerance)
        return all(a is None or b is None or math.isclose(a, b, rel_tol=t) for a, b, t in pairs)


@dataclass(frozen=True)
class Entry:
    """A contestant that is ready to start. Only `run` is timed; the others inspect its result."""

    run: Callable[[], Any]
    work: Callable[[Any], Work] = lambda _: Work()
    note: str = ""
    quality: Callable[[Any], dict[str, float]] = lambda _: {}
    clock: Callable[[Any], float] | None = None  # the seconds, for a program that times itself


@dataclass(frozen=True)
class Case:
    """One line of the results. It goes to another process, so build `entries` with `partial`."""

    group: str
    label: str
    entries: Mapping[str, Callable[[], Entry]]
    targets: Mapping[str, float] = field(default_factory=dict)  # least rival's time over ours
    limit: float | None = None  # most seconds
    goals: Mapping[str, float] = field(default_factory=dict)  # most for each figure of our quality
    shape: Shape | None = None  # given for work in this process, whose memory is then measured
    flops: float = 0  # of the textbook algorithm, for each pass over the rows
    tolerance: float = 1e-3  # on the objective, relative
    once: bool = False
    quick: bool = False
    avx2: bool = False

    @property
    def name(self) -> str:
        return f"{self.group}: {self.label}"


@dataclass
class Result:
    group: str
    label: str
    targets: dict[str, float]
    limit: float | None
    seconds: dict[str, float] = field(default_factory=dict)
    work: dict[str, Any] = field(default_factory=dict)
    megabytes: float | None = None
    allowed_megabytes: float | None = None
    share: str = ""
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    goals: dict[str, float] = field(default_factory=dict)
    quality: dict[str, dict[str, float]] = field(default_factory=dict)  # by contestant

    def ratio(self, rival: str = FASTEST) -> float | None:
        """How many times as long as Mixtura the rival took, if both ran."""
        times = [t for name, t in self.seconds.items() if name != OURS and rival in (name, FASTEST)]
        return min(times) / self.seconds[OURS] if times and OURS in self.seconds else None

    @property
    def verdict(self) -> str:
        if self.faults:
            return "invalid"
        if OURS not in self.seconds:
            return "skipped"
        ratios = [(self.ratio(rival), target) for rival, target in self.targets.items()]
        figures = self.quality.get(OURS, {})
        if (
            any(ratio is not None and ratio < target for ratio, target in ratios)
            or self.seconds[OURS] > (self.limit or math.inf)
            or not all(value <= self.goals.get(name, math.inf) for name, value in figures.items())
            or (self.megabytes or 0) > (self.allowed_megabytes or math.inf)
        ):
            return "missed"
        judged = all(ratio is not None for ratio, _ in ratios) and set(self.goals) <= set(figures)
        return "met" if judged else "skipped"


def blank(case: Case) -> Result:
    return Result(case.group, case.label, dict(case.targets), case.limit, goals=dict(case.goals))


def race(case: Case, contestants: Collection[str] | None, rounds: int) -> Result:
    """Time the contestants in turn, round after round, and keep the best time of each."""
    warnings.simplefilter("ignore")  # a fit of a fixed length does not converge
    result = blank(case)
    entries = prepare(case, contestants, result)
    work: dict[str, Work] = {}
    for finished in range(1, 2 if case.once else 5 * rounds):
        for name, entry in list(entries.items()):
            try:
                seconds, outcome = timed(entry.run)
                if name not in work:
                    work[name], result.quality[name] = entry.work(outcome), entry.quality(outcome)
            except Exception as error:
                record_failure(result, name, error)
                del entries[name]
                continue
            seconds = entry.clock(outcome) if entry.clock else seconds
            result.seconds[name] = min(seconds, result.seconds.get(name, math.inf))
        entries = {name: entries[name] for name in entries if worth_repeating(name, result.seconds)}
        # Short calls are the noisiest, and cheap to repeat.
        if finished >= rounds and finished * sum(result.seconds[name] for name in entries) > 0.3:
            break

    result.work = {name: vars(done) for name, done in work.items()}
    compare(work, case.tolerance, result)
    if case.shape and OURS in entries:
        result.megabytes = peak_bytes(entries[OURS].run) / 1e6
        result.allowed_megabytes = data.load(case.shape).nbytes / 2e6 + 200
        if case.flops:
            passes = 1 + (work[OURS].iterations or 0)
            result.share = share(case.shape, case.flops, result.seconds[OURS] / passes)
    return result


def prepare(case: Case, contestants: Collection[str] | None, result: Result) -> dict[str, Entry]:
    entries = {}
    for name, build in case.entries.items():
        if contestants and name.split(",")[0] not in contestants:
            continue
        try:
            entries[name] = build()
        except Exception as error:
            record_failure(result, name, error)
    result.notes += [entry.note for entry in entries.values() if entry.note]
    return entries


def record_failure(result: Result, name: str, error: Exception) -> None:
    """A peer that is absent or fails drops out. A failure of ours makes the result invalid."""
    absent = isinstance(error, ModuleNotFoundError | FileNotFoundError)
    ours = name.startswith(OURS) and not absent
    message = f"{name} {'skipped' if absent else 'failed'}: {type(error).__name__}: {error}"
    (result.faults if ours else result.notes).append(" ".join(message.split())[:300])


def timed(run: Callable[[], Any]) -> tuple[float, Any]:
    """Seconds for one call, begun once the last library's idle threads have stopped spinning."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.001:
            break
    began = time.perf_counter()
    outcome = run()
    return time.perf_counter() - began, outcome


def worth_repeating(name: str, seconds: Mapping[str, float]) -> bool:
    """Not a rival that is far behind another, or so slow that warming up cannot matter."""
    fastest = min((t for rival, t in seconds.items() if rival != OURS), default=math.inf)
    return name.startswith(OURS) or seconds[name] < min(max(0.5, 2.5 * fastest), 5)


def compare(work: Mapping[str, Work], tolerance: float, result: Result) -> None:
    """The first contestant needs one rival that did the same work. Others that differ are noted."""
    names = list(work)
    odd = [name for name in names[1:] if not work[name].matches(work[names[0]], tolerance)]
    remarks = result.faults if odd == names[1:] else result.notes
    remarks += [f"{name} did other work: {work[name]}, not {work[names[0]]}" for name in odd]


def peak_bytes(run: Callable[[], Any]) -> int:
    """The most that a call holds at once, its result included. NumPy and Numba both report here."""
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def share(shape: Shape, flops: float, seconds: float) -> str:
    """A pass's speed beside the tighter limit of the machine. Skipped work takes it past 100%."""
    floor, limit = max(
        (flops / machine.flops_per_second(shape.dtype), "arithmetic"),
        (data.load(shape).nbytes / machine.bytes_per_second(), "memory"),
    )
    return f"{floor / seconds:.0%} of {limit}"
