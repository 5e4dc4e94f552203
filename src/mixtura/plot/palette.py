"""A cluster's colour and marker, which depend on its number alone."""

import numpy as np
from matplotlib.colors import to_rgba_array

from mixtura.arrays import Array

#: Okabe and Ito's six, then each time the colour farthest from all before it, in normal vision
#: and in the three dichromacies as simulated by Machado, Oliveira and Fernandes (2009).
COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
    "#683018", "#283098", "#e0c080", "#583858", "#807038", "#8880f8",
    "#a0d0a8", "#306048", "#782880", "#983008", "#78a848", "#b03080",
    "#f84870", "#c0c858", "#d8b8e0", "#f878e0", "#b81850", "#7070a0",
    "#b060d0", "#2850a8", "#48d8c0", "#509810", "#782030", "#985870",
)  # fmt: skip

#: Seven has no factor in common with thirty, so 210 clusters pass before a pair repeats.
MARKERS = "o^sDvPp"
GREY, INK, FAINT_INK = "#9a9a9a", "#1f2328", "#59636e"


def colour(cluster: int) -> str:
    """A cluster's colour; grey for -1, which is no cluster."""
    return GREY if cluster < 0 else COLOURS[cluster % len(COLOURS)]


def marker(cluster: int) -> str:
    return "X" if cluster < 0 else MARKERS[cluster % len(MARKERS)]


def colours(labels: Array) -> Array:
    """(..., 3) The RGB colour of each label."""
    table = to_rgba_array([*COLOURS, GREY])[:, :3]
    return table[np.where(labels < 0, -1, labels % len(COLOURS))]


def blend(responsibilities: Array) -> Array:
    """(n, 3) The clusters' colours, mixed in each row's proportions."""
    mixed: Array = responsibilities @ colours(np.arange(responsibilities.shape[1]))
    return mixed.clip(0, 1)
