"""What a user asks of `cluster`, checked before any work."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from mixtura.tables import ColumnRole, Role, Table, assign_roles
from mixtura.tables.atomic import StrPath

#: The most clusters, and the most values of k to compare.
MOST_CLUSTERS = {"mixture": 100, "kmeans": 1000}
MOST_COMPARED = 50

#: With no k given, the choice is in the first range, and in the next if its end is reached.
DEFAULT_RANGES = range(1, 10), range(8, 19), range(17, 33)


@dataclass(frozen=True)
class Options:
    """`mixtura.cluster` describes them. `k` has the candidates; None is the default range."""

    k: Sequence[int] | None = None
    model: str = "mixture"
    columns: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    weights: str | None = None
    roles: Mapping[str, str] | None = None
    seed: int = 0
    reading: Mapping[str, Any] = field(default_factory=dict)  # for `read_table`
    metric: str = "euclidean"
    memory: int | str | None = None
    scheduler: str | None = None
    checkpoint: StrPath | None = None

    def __post_init__(self) -> None:
        if self.model not in MOST_CLUSTERS:
            raise ValueError(f"model is {self.model!r}. Choose mixture or kmeans.")
        if self.metric not in ("euclidean", "cosine"):
            raise ValueError(f"metric is {self.metric!r}. Choose euclidean or cosine.")
        if self.cosine and self.model != "kmeans":
            raise ValueError("The cosine metric is for the model kmeans, not for a mixture.")
        if not _is_whole(self.seed) or self.seed < 0:
            raise ValueError(f"seed is {self.seed!r}. Give a whole number of 0 or more.")
        if self.k is None:
            return
        if len(self.k[: MOST_COMPARED + 1]) > MOST_COMPARED:
            raise ValueError(f"At most {MOST_COMPARED} values of k can be compared. Give fewer.")
        if not self.k or not all(_is_whole(k) and k >= 1 for k in self.k):
            raise ValueError("k must be a whole number of 1 or more, or a rising range of them.")
        if max(self.k) > (most := MOST_CLUSTERS[self.model]):
            raise ValueError(f"k is {max(self.k):,}; the limit for {self.model} is {most:,}.")

    @property
    def cosine(self) -> bool:
        return self.metric == "cosine"

    def roles_in(self, table: Table) -> tuple[ColumnRole, ...]:
        roles = assign_roles(
            table,
            columns=self.columns,
            exclude=self.exclude,
            weights=self.weights,
            categorical=self.model == "mixture",
            overrides=self.roles,
        )
        if not self.cosine:
            return roles
        plain = {"role": Role.MEASUREMENT, "reason": "part of a direction"}
        scaled = Role.MEASUREMENT, Role.LOG_MEASUREMENT
        return tuple(replace(it, **plain) if it.role in scaled else it for it in roles)  # type: ignore[arg-type]

    def candidates(self, n_rows: int) -> list[Sequence[int]]:
        """The ranges of k to try in turn. By default, clusters could have three rows each."""
        if self.k:
            return [self.k]
        stop = max(n_rows // 3, 1) + 1
        return [range(it.start, min(it.stop, stop)) for it in DEFAULT_RANGES if it.start < stop]

    def command(self, file: str) -> str:
        """The shell command that gives the same result."""
        words = ["mixtura", "fit", f"./{file}" if file.startswith("-") and file != "-" else file]
        if self.k:
            first, last = min(self.k), max(self.k)
            whole_range = 1 < len(self.k) == last - first + 1
            words += ["-k", f"{first}..{last}" if whole_range else ",".join(map(str, self.k))]
        words += ["--model", self.model]
        words += ["--metric", self.metric] if self.cosine else []
        words += ["--memory", str(self.memory)] if self.memory else []
        for flag, names in (("--columns", self.columns), ("--exclude", self.exclude)):
            words += [flag, ",".join(map(_quoted, names))] if names else []
        words += ["--weights", self.weights] if self.weights else []
        for name, role in (self.roles or {}).items():
            words += ["--role", f"{name}={role}"]
        for name, value in self.reading.items():
            if isinstance(value, bool):
                words.append(f"--{name}" if value else f"--no-{name}")
            elif value is not None:
                words += [f"--{name}", value]
        return shlex.join([*words, "--seed", str(self.seed)])


def default_model(metric: str) -> str:
    return "kmeans" if metric == "cosine" else "mixture"


def _is_whole(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _quoted(name: str) -> str:
    """As in a line of CSV."""
    return '"' + name.replace('"', '""') + '"' if set(name) & set(',"\r\n') else name
