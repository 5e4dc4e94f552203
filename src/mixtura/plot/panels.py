"""A recording drawn by Matplotlib: the sheet of panels, the GIF and the objective's curve."""

import io
import math
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from . import marks
from .canvas import AnyFigure, add_note, frame_axes, tidy
from .palette import FAINT_INK, INK, colours
from .recording import Curve, Recording
from .ticks import set_ticks

MAX_PANELS, MAX_GIF_FRAMES = 16, 31


def draw_curve(ax: Axes, curve: Curve) -> None:
    dots = "o" if len(curve.times) <= 60 else ""
    ax.plot(curve.times, curve.values, color=FAINT_INK, lw=1.4, marker=dots, ms=3)
    ax.set(xlabel="iteration", ylabel=curve.name)
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    set_ticks(ax.yaxis, None, 5)
    tidy(ax)


def draw_frame(ax: Axes, recording: Recording, index: int, small: bool) -> None:
    frame, points, view = recording.frames[index], recording.points, recording.view
    if view.is_whole:
        marks.draw_regions(ax, frame.components, recording.ranges, 250)
    area = marks.point_area(len(points)) * (0.6 if small else 1)
    x, y = points.T
    ax.scatter(x, y, s=area, c=frame.paints, lw=0, alpha=0.85, rasterized=len(points) > 300)
    x, y = points[frame.changed].T
    ax.scatter(x, y, s=1.8 * area, c=frame.paints[frame.changed], ec=INK, lw=0.6, gid="changed")
    marks.draw_incomplete(ax, points, frame.paints)
    if len(view.titles) == 1:
        marks.draw_curves(ax, frame.components, recording.ranges[0])
        marks.density_axis(ax, recording.ranges[1, 1])
    else:
        marks.draw_ellipses(ax, frame.components)
    trails = np.stack([recording.positions(f) for f in recording.frames[: index + 1]], axis=1)
    shades = 0.6 * colours(np.arange(len(trails)))
    ax.add_collection(LineCollection(list(trails), colors=shades, lw=1.2, zorder=4, gid="trails"))
    ax.scatter(*trails[:, 0].T, s=10, c=shades, marker="s", lw=0, zorder=4)  # type: ignore[misc]
    marks.draw_centres(ax, trails[:, -1], 7 if small else 9)
    frame_axes(ax, view, recording.ranges, 4 if small else 6)


def _sheet_shape(recording: Recording) -> tuple[int, int]:
    """Rows and columns of panels. The curve has a row of its own below them."""
    cells = len(recording.chosen(MAX_PANELS))
    across = 3 if cells in (1, 2, 3, 5, 6, 9) else 4
    return math.ceil(cells / across), across


def sheet_size(recording: Recording) -> tuple[float, float]:
    down, across = _sheet_shape(recording)
    return 3 * across + 0.5, 2.9 * down + 2.6


def draw_sheet(fig: AnyFigure, recording: Recording) -> None:
    chosen, (down, across) = recording.chosen(MAX_PANELS), _sheet_shape(recording)
    cells = fig.add_gridspec(down + 1, across, height_ratios=[2] * down + [1.1])
    style: dict[str, Any] = {"fontsize": 7.5, "va": "bottom", "color": FAINT_INK}
    captions = [textwrap.wrap(recording.frames[index].sentence, 46) for index in chosen]
    depth = max(map(len, captions))
    for cell, (index, lines) in enumerate(zip(chosen, captions, strict=True)):
        ax = fig.add_subplot(cells[cell])
        draw_frame(ax, recording, index, small=True)
        caption = "\n".join(lines + [""] * (depth - len(lines)))
        ax.annotate(caption, (0, 1), (0, 2), "axes fraction", "offset points", **style)
        ax.set_title(recording.frames[index].title, loc="left", size=10, pad=6 + 9 * depth, y=1)
        ax.xaxis.label.set_visible(cell + across >= len(chosen))
        ax.yaxis.label.set_visible(cell % across == 0)
        for label in (ax.xaxis.label, ax.yaxis.label):
            label.set(fontsize=9, text=textwrap.fill(label.get_text(), 32))
    draw_curve(fig.add_subplot(cells[down, :]), recording.curve)
    fig.suptitle(recording.method, x=0.01, ha="left")
    add_note(fig, recording.notes(len(chosen)))


def indexed(image: Image.Image) -> Image.Image:
    """In 255 colours. The commonest stay exact, or the pale tints of two regions would merge."""
    image = image.convert("RGB")
    rough = image.quantize(175, Image.Quantize.FASTOCTREE)
    codes = np.asarray(image.convert("RGBX")).view("<u4")[..., 0]
    values, counts = np.unique(codes, return_counts=True)
    exact = np.sort(values[np.argsort(-counts, kind="stable")[:80]])
    nearest = np.searchsorted(exact, codes).clip(max=len(exact) - 1)
    places = np.where(exact[nearest] == codes, nearest, np.asarray(rough) + len(exact))
    result = Image.fromarray(places.astype(np.uint8))
    channels = exact.view(np.uint8).reshape(-1, 4)[:, :3]
    result.putpalette([*channels.ravel().tolist(), *(rough.getpalette() or [])[: 3 * 175]])
    return result


def write_gif(path: Path, recording: Recording) -> None:
    chosen = recording.chosen(MAX_GIF_FRAMES)
    figure = Figure((8, 4.8), dpi=100, layout="constrained")
    ax, beside = figure.subplots(1, 2, width_ratios=[3, 1.1])
    draw_curve(beside, recording.curve)
    beside.set_box_aspect(1.2)
    (now,) = beside.plot([], [], "o", color=INK, ms=8)
    add_note(figure, recording.notes(len(chosen)))
    heading = figure.suptitle("\n", x=0.01, ha="left", fontsize=12, linespacing=1.7)
    caption = figure.text(0.01, 0.895, "", fontsize=9, color=FAINT_INK)
    images = []
    for index in chosen:
        frame, pixels = recording.frames[index], io.BytesIO()
        ax.clear()
        draw_frame(ax, recording, index, small=False)
        now.set_data([frame.time], [frame.objective])
        heading.set_text(f"{recording.method}. {frame.title}\n")
        caption.set_text(frame.sentence)
        figure.savefig(pixels, format="rgba", dpi=100)
        figure.set_layout_engine("none")  # the first frame's layout serves all, so nothing jumps
        images.append(indexed(Image.frombytes("RGBA", (800, 480), pixels.getvalue())))
    milliseconds = [1500, *[900] * (len(images) - 1)]
    milliseconds[-1] = 3000
    images[0].save(path, save_all=True, append_images=images[1:], duration=milliseconds, loop=0)
