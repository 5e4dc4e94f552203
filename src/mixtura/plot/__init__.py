"""Plots of clusters, and of the steps that found them.

Each function draws on the `ax` or `fig` that it is given, returns it, and never calls `show`.
"""

from .animation import Animation, objective, steps
from .description import Clustering
from .figures import classes, clusters, compare, density, pairs
from .judging import selection, silhouette
from .palette import colour
from .traits import profiles

__all__ = [
    "Animation",
    "Clustering",
    "classes",
    "clusters",
    "colour",
    "compare",
    "density",
    "objective",
    "pairs",
    "profiles",
    "selection",
    "silhouette",
    "steps",
]
