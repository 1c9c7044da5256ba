"""Contours between simulated points, and never beyond them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hepgrove.arrays import Array, Floats
from hepgrove.study.results import Results

# By name: the quantity, and its value on the line.
LEVELS = {"95% CL": ("limit", 1.0), "2σ": ("z", 2.0), "5σ": ("z", 5.0)}
_WIDEST = 2.5  # A triangle this many times the spacing at all its corners spans a hole.
_FURTHEST = 20  # Values beyond this factor from a level say no more about where it lies.
_NO_LIMIT = 1e3


@dataclass(frozen=True)
class Slice:
    """The points that share their values of all parameters but the axes."""

    fixed: tuple[tuple[str, float], ...]
    points: tuple[str, ...]
    places: tuple[tuple[float, ...], ...]

    @property
    def name(self) -> str:
        return ", ".join(f"{key} = {value:g}" for key, value in self.fixed)


@dataclass(frozen=True)
class Contour:
    method: str
    level: str
    lines: tuple[list[list[float]], ...]


def slices(results: Results) -> list[Slice]:
    assert results.scan
    axes = results.scan.axes
    found: dict[tuple[tuple[str, float], ...], dict[str, tuple[float, ...]]] = {}
    for name in results.signals:
        own = results.samples[name].parameters
        fixed = tuple((key, own[key]) for key in results.scan.parameters if key not in axes)
        found.setdefault(fixed, {})[name] = tuple(own[key] for key in axes)
    return [Slice(fixed, (*own,), (*own.values(),)) for fixed, own in found.items()]


def values_of(
    results: Results, part: Slice, method: str, syst: float, quantity: str
) -> list[float | None]:
    """Z, or the limit over the cross-section. None where there is no result."""
    if quantity == "z":
        return [results.get(name, method, syst).z for name in part.points]
    found: list[float | None] = []
    for name in part.points:
        limits = (fit := results.fit(name, method, syst)) and fit.strength_limits
        known = results.is_allowed(name, method, syst) is not None
        found.append(limits[2] if limits else _NO_LIMIT if known else None)
    return found


def triangles(places: Sequence[Sequence[float]]) -> Array:
    """None at all, if the points lie on a line."""
    from scipy.spatial import Delaunay, QhullError

    scaled = np.array(places) / np.maximum(np.ptp(places, axis=0), 1e-300)
    try:
        found = Delaunay(scaled).simplices
    except (QhullError, ValueError):
        return np.zeros((0, 3), dtype=np.intp)
    corners = scaled[found]
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    spacing = np.full(len(scaled), np.inf)  # The size of the smallest triangle at each point.
    np.minimum.at(spacing, found, longest[:, np.newaxis])
    return np.asarray(found[longest <= _WIDEST * spacing[found].max(axis=1)])


def trace(
    places: Sequence[Sequence[float]], values: Sequence[float | None], level: float
) -> list[Floats]:
    """The logarithm is interpolated, since yields fall exponentially with the mass."""
    from matplotlib.figure import Figure
    from matplotlib.tri import Triangulation

    logs = np.log(np.array(values, dtype=np.float64).clip(level / _FURTHEST, level * _FURTHEST))
    usable = [corners for corners in triangles(places) if np.isfinite(logs[corners]).all()]
    if not usable or not np.min(logs[usable]) < np.log(level) < np.max(logs[usable]):
        return []
    x, y = np.transpose(places)
    mesh = Triangulation(x, y, usable)
    drawn = Figure().add_axes((0, 0, 1, 1)).tricontour(mesh, np.nan_to_num(logs), [np.log(level)])
    return [line for line in drawn.allsegs[0] if len(line) > 1]


def contours(results: Results, part: Slice, syst: float) -> Iterator[Contour]:
    for method in results.compared:
        for name, (quantity, level) in LEVELS.items():
            lines = trace(part.places, values_of(results, part, method, syst, quantity), level)
            yield Contour(method, name, tuple(line.tolist() for line in lines))
