"""Ticks at round values of a column's own units, on an axis that is on the fitted scale."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator

from .description import Unit
from .text import number


def ticks(low: float, high: float, unit: Unit | None, most: int = 6) -> dict[float, str]:
    """Places on the fitted scale, and their labels."""
    places = np.linspace(low, high, 2001)
    values = places if unit is None else np.asarray(unit(places), np.float64)
    least, middle, greatest = values[[0, 1000, -1]]
    if not least < greatest:
        raise ValueError("A function in units must rise, and give a number for every value.")
    if middle - least < 0.25 * (greatest - least):  # a logarithmic scale
        round_values: list[float] = []
        top = math.ceil(math.log10(max(abs(least), abs(greatest))))
        powers = 10.0 ** np.arange(top, top - 16, -1)
        for value in [0.0, *powers, *(powers * 3)]:
            gaps = np.interp(round_values, values, places) - np.interp(value, values, places)
            if least <= value <= greatest and (abs(gaps) > (high - low) / (1.7 * most)).all():
                round_values.append(value)
    else:
        round_values = list(MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(least, greatest))
    return {
        float(np.interp(value, values, places)): number(value, 12)
        for value in sorted(round_values)
        if least <= value <= greatest
    }


class _UnitLocator(Locator):
    def __init__(self, axis: Axis, unit: Unit | None, most: int) -> None:
        self._axis, self._unit, self._most = axis, unit, most
        self._interval: list[float] = []
        self._ticks: dict[float, str] = {}

    def __call__(self) -> Sequence[float]:
        if (interval := sorted(self._axis.get_view_interval())) != self._interval:
            self._interval = interval
            self._ticks = ticks(interval[0], interval[1], self._unit, self._most)
        if self._axis is not self._axis.axes.xaxis:
            return list(self._ticks)
        # Labels side by side need room: about six points for a character, and one between them.
        axes, places, free = self._axis.axes, [], -math.inf
        character = 6 * axes.figure.dpi / 72 / axes.bbox.width * (interval[1] - interval[0])
        for place, label in self._ticks.items():
            half = (len(label) + 1) * character / 2
            if place - half >= free:
                places.append(place)
                free = place + half
        return places

    def label(self, place: float, _position: int | None) -> str:
        value = place if self._unit is None else self._unit(np.array([place]))[0]
        return self._ticks.get(place) or number(value)


def set_ticks(axis: Axis, unit: Unit | None, most: int = 6) -> None:
    """Label an axis in a column's own units, also after a zoom."""
    locator = _UnitLocator(axis, unit, most)
    axis.set_major_locator(locator)
    axis.set_major_formatter(FuncFormatter(locator.label))
