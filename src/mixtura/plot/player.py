"""A recording as one HTML page that needs nothing else."""

import base64
from typing import Any

import jinja2
import numpy as np

from mixtura.arrays import Array

from .marks import ELLIPSE_RADII, MAX_NUMBERED, point_area
from .palette import colour
from .recording import Frame, Recording
from .text import number
from .ticks import ticks

MAX_CURVE_POINTS = 500

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("mixtura.plot"), autoescape=True, undefined=jinja2.StrictUndefined
)


def page(recording: Recording) -> str:
    """The page gets every place as a share of its axis, so its script knows nothing of units."""
    view, ranges, curve = recording.view, recording.ranges, recording.curve
    spans = [_axis(span, unit) for span, unit in zip(ranges, view.units, strict=False)]
    low, high = curve.values.min(), curve.values.max()
    margin = 0.06 * (high - low) or 0.06 * abs(low) or 1.0
    curve_ranges = np.array([[0, max(curve.times[-1], 1)], [low - margin, high + margin]])
    kept = np.unique(np.geomspace(1, len(curve.times), MAX_CURVE_POINTS).round().astype(int) - 1)
    frames = [_frame(recording, frame, curve_ranges) for frame in recording.frames]
    # An M-step keeps the colours of its E-step, so each set is stored once.
    paints = list(dict.fromkeys(frame["paints"] for frame in frames))
    data = {
        "points": _shares(recording.points, ranges, 4),
        "radius": float(np.sqrt(point_area(len(recording.points)))) * 0.72,
        "colours": [colour(j) for j in range(len(recording.frames[0].components.means))],
        "numbered": len(recording.frames[0].components.means) <= MAX_NUMBERED,
        "ticks": [*spans, []][:2],
        "extent": np.ptp(ranges, axis=1).tolist(),
        "flat": len(view.titles) == 1,
        "regions": view.is_whole,
        "ellipseRadius": ELLIPSE_RADII[2],
        "paints": paints,
        "frames": [frame | {"paints": paints.index(frame["paints"])} for frame in frames],
        "curve": _shares(np.column_stack(curve[1:])[kept], curve_ranges, 4),
        "curveTicks": [
            [tick for tick in _axis(curve_ranges[0], None, 4) if "." not in tick[1]],
            _axis(curve_ranges[1], None, 4),
        ],
    }
    return _TEMPLATES.get_template("player.html").render(
        method=recording.method,
        titles=[*view.titles, "density of rows"],
        objective=curve.name,
        notes=recording.notes(len(frames)),
        data=data,
    )


def _axis(span: Array, unit: Any, most: int = 6) -> list[tuple[float, str]]:
    found = ticks(span[0], span[1], unit, most)
    return [(float((place - span[0]) / np.ptp(span)), label) for place, label in found.items()]


def _shares(points: Array, ranges: Array, decimals: int) -> Any:
    """JSON has no NaN, so a missing coordinate is null."""
    shares = ((points - ranges[:, 0]) / np.ptp(ranges, axis=1)).clip(-9, 9).round(decimals)
    return np.ma.masked_invalid(shares).tolist()


def _frame(recording: Recording, frame: Frame, curve_ranges: Array) -> dict[str, Any]:
    means, covariances, weights = frame.components
    extent, spreads = np.ptp(recording.ranges, axis=1)[: means.shape[1]], None
    if covariances is not None:
        scaled = covariances / np.outer(extent, extent)
        flat = len(extent) == 1
        spreads = [[c[0, 0], 0, 1] if flat else [c[0, 0], c[0, 1], c[1, 1]] for c in scaled]
    return {
        "title": frame.title,
        "sentence": frame.sentence,
        "objective": number(frame.objective),
        "onCurve": _shares(np.array([[frame.time, frame.objective]]), curve_ranges, 4)[0],
        "centres": _shares(recording.positions(frame), recording.ranges, 6),
        "spreads": spreads,
        "weights": None if spreads is None else weights.tolist(),
        "paints": base64.b64encode(
            (255 * frame.paints).round().astype(np.uint8).tobytes()
        ).decode(),
        "changed": frame.changed.tolist(),
    }
