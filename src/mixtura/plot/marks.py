"""What goes inside the axes. Everything here is in a view's coordinates."""

from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from mixtura.arrays import Array

from .palette import INK, colour, colours, marker
from .view import View

#: In standard deviations, by dimension: the roots of the 90% points of chi-squared.
ELLIPSE_RADII = {2: 2.145966, 3: 2.500278}
ELLIPSE_NOTE = "Ellipses hold 90% of each component."

#: Beyond this many clusters, their numbers would hide the rows.
MAX_NUMBERED = 60


class Components(NamedTuple):
    """Clusters as a view shows them. k-means has no covariances or weights."""

    means: Array  # (k, m)
    covariances: Array | None  # (k, m, m)
    weights: Array

    @classmethod
    def seen(cls, view: View, means: Array, covariances: Array | None, weights: Any) -> Self:
        spread = None if covariances is None else view.spread(covariances)
        equal = np.full(len(means), 1 / len(means))
        return cls(view.place(means), spread, equal if weights is None else weights)

    def score(self, j: int, points: Array) -> Array:
        """A component's weighted log-density; for k-means, minus the squared distance."""
        offsets = points - self.means[j]
        if self.covariances is None:
            return np.asarray(-np.einsum("ij,ij->i", offsets, offsets))
        _, log_volume = np.linalg.slogdet(2 * np.pi * self.covariances[j])
        distances = np.einsum("ij,ij->i", offsets @ np.linalg.inv(self.covariances[j]), offsets)
        return np.asarray(np.log(self.weights[j] + 1e-300) - (log_volume + distances) / 2)

    def assign(self, points: Array) -> Array:
        labels, best = np.zeros(len(points), np.intp), self.score(0, points)
        for j in range(1, len(self.means)):
            score = self.score(j, points)
            labels[score > best] = j
            np.maximum(best, score, out=best)
        return labels

    def density(self, points: Array) -> Array:
        return np.asarray(sum(np.exp(self.score(j, points)) for j in range(len(self.means))))

    def peak(self) -> float:
        """About the greatest density; 0 for k-means, which has none."""
        return 0.0 if self.covariances is None else float(self.density(self.means).max())


def grid(ranges: Array, size: int) -> Array:
    """(size, size, 2) The middles of the cells that tile a plane's ranges."""
    sides = [low + (np.arange(size) + 0.5) / size * (high - low) for low, high in ranges]
    return np.stack(np.meshgrid(*sides), axis=-1)


def point_area(n: int) -> float:
    """In square points: smaller as the rows crowd."""
    return float(np.clip(450 / np.sqrt(n), 6, 26))


def draw_rows(ax: Axes, points: Array, labels: Array, areas: Array | float) -> None:
    """Rows by cluster, the largest cluster lowest."""
    present, sizes = np.unique(labels, return_counts=True)
    complete, areas = ~np.isnan(points).any(axis=1), np.broadcast_to(areas, len(points))
    style: dict[str, Any] = {"linewidths": 0, "alpha": 0.8, "rasterized": len(points) > 1000}
    for j in present[np.lexsort([-sizes, present >= 0])]:
        own = complete & (labels == j)
        style |= {"s": areas[own], "marker": marker(j), "color": colour(j), "gid": f"rows {j}"}
        ax.scatter(*points[own].T, **style)
    if points.shape[1] == 2:
        draw_incomplete(ax, points, colours(labels))


def draw_incomplete(ax: Axes, points: Array, paints: Array) -> None:
    """A tick on the edge for each row that has only one of the two coordinates."""
    missing = np.isnan(points)
    for axis, transform in enumerate([ax.get_xaxis_transform(), ax.get_yaxis_transform()]):
        if (own := ~missing[:, axis] & missing[:, 1 - axis]).any():
            ends = np.tile([[0.0], [0.025]], (own.sum(), 1, 2))
            ends[:, :, axis] = points[own, axis, None]
            rug = LineCollection(list(ends), colors=paints[own], lw=1, transform=transform)
            ax.add_collection(rug, autolim=False)


def draw_centres(ax: Axes, means: Array, size: float = 9) -> None:
    """Each centre as a ring around its cluster's number."""
    k = len(means)
    if k > MAX_NUMBERED:
        ax.scatter(*means.T, s=22, c="white", edgecolors=INK, linewidths=1, zorder=5)  # type: ignore[misc]
        return
    style: dict[str, Any] = {"ha": "center", "va": "center", "color": INK, "zorder": 6}
    style |= {"fontsize": size * (0.75 if k > 10 else 1), "gid": "centre"}
    for j, mean in enumerate(means):
        ring = {"boxstyle": "circle,pad=0.2", "fc": "white", "ec": colour(j), "lw": 1.6}
        ax.text(*mean, str(j), bbox=ring, **style).set_in_layout(False)  # type: ignore[call-arg]


def draw_ellipses(ax: Axes, components: Components) -> None:
    """In three dimensions, the three principal sections of each ellipsoid."""
    if components.covariances is None:
        return
    angles = np.linspace(0, 2 * np.pi, 73)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    for j, mean in enumerate(components.means):
        variances, axes = np.linalg.eigh(components.covariances[j])
        radii = axes * np.sqrt(variances.clip(0)) * ELLIPSE_RADII[len(mean)]
        for plane in ([0, 1], [0, 2], [1, 2])[: 2 * len(mean) - 3]:
            outline = mean + circle @ radii[:, plane].T
            width = 1.4 if len(mean) == 2 else 0.8
            ax.plot(*outline.T, color=0.8 * colours(np.array(j)), lw=width, zorder=3, gid="ellipse")


def draw_regions(ax: Axes, components: Components, ranges: Array, size: int = 400) -> None:
    """Tint each place with the cluster that a row there would join."""
    cells = grid(ranges, size)[..., : components.means.shape[1]]
    labels = components.assign(cells.reshape(size * size, -1)).reshape(size, size)
    tints = (255 * (0.87 + 0.13 * colours(np.arange(len(components.means))))).astype(np.uint8)
    extent: Any = tuple(ranges.ravel())
    ax.imshow(tints[labels], origin="lower", extent=extent, aspect="auto", interpolation="nearest")


def draw_curves(ax: Axes, components: Components, span: Array) -> None:
    """Over one column: each component's weighted density, and their sum."""
    if components.covariances is None:
        return
    places = np.sort(np.append(np.linspace(span[0], span[1], 400), components.means))[:, None]
    for j in range(len(components.means)):
        heights = np.exp(components.score(j, places))
        heights[heights < 1e-3 * heights.max()] = np.nan  # no line under the other components
        ax.plot(places, heights, color=0.8 * colours(np.array(j)), lw=1.6, gid="component")
    ax.plot(places, components.density(places), color=INK, lw=1, ls="--", gid="mixture")


def bin_edges(values: Array, span: Array) -> Array:
    """Bins over the values within `span`. Rounded values get whole numbers of their own step."""
    distinct = np.unique(values[(values >= span[0]) & (values <= span[1])][:20_000])
    width = (span[1] - span[0]) / np.clip(2 * np.sqrt(len(values)), 10, 80)
    if len(distinct) < 2:
        return np.linspace(span[0], span[1], 12)
    step = min(np.median(np.diff(distinct)), (span[1] - span[0]) / 5)
    width = step * max(round(width / step), 1)
    first = distinct[0] - step / 2
    first -= width * np.ceil((first - span[0]) / width)
    return np.asarray(np.arange(first, span[1] + width, width))


def density_axis(ax: Axes, top: float) -> None:
    """The heights are per fitted unit, which the ticks below may not be, so they get no numbers."""
    ax.set(ylim=(-0.07 * top, top), yticks=[], ylabel="density of rows")
