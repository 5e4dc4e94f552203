"""What the engine asks of a model."""

import math
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

from mixtura.arrays import Array, Block, Cost

Kind = TypeVar("Kind")

#: Runs `function(block, *row_state)` on every block of the data, and yields the results.
Reach: TypeAlias = Callable[[Callable[..., Any]], Iterator[Any]]


class State(NamedTuple):
    """What one pass over the data says about `parameters`, and the M-step that follows from it."""

    parameters: Any
    prepared: Any
    statistics: Any
    objective: float
    successor: Any
    residual: float  # how far the successor is from the parameters, free of units; 0 at rest
    failed: bool  # a cluster of the successor is empty or has collapsed
    interim: float = math.nan  # the objective after the M-step, if that needs no E-step
    repaired: bool = False
    leap: float | None = None  # how far beyond the last M-step an accelerated run expected its goal


class Model(Protocol):
    """Parameters are a named tuple with `means` (k, d) among its fields."""

    def cost(self, k: int) -> Cost: ...

    def row_state(self, n: int, k: int) -> tuple[Array, ...]:
        """Unset arrays that a run keeps between its passes. The first takes the labels."""

    def prepare(self, parameters: Any, last: State | None = None) -> Any:
        """Pack the parameters for the kernel. `last` is the pass that the row state comes from."""

    def summarize(self, prepared: Any, block: Block, *row_state: Array) -> Any:
        """The E-step: a block's statistics, which add up with `+=`."""

    def update(self, prepared: Any, statistics: Any) -> State:
        """The M-step."""

    def repair(self, state: State, reach: Reach, attempt: int) -> Any | None:
        """A successor whose failed clusters start afresh, or None if that is of no use."""

    def label(self, prepared: Any, block: Block, labels: Array) -> None:
        """Fill in each row's cluster."""


def recast(value: Any, kind: type[Kind], **more: Any) -> Kind:
    """A dataclass of a related `kind`, with the fields that `value` shares with it."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: part for name, part in vars(value).items() if name in names} | more)
