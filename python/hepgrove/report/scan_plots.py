"""Plots of a scan."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.tri import Triangulation

from hepgrove.report.style import finish, line, literal
from hepgrove.scan.contours import LEVELS, Contour, Slice, triangles

_DASHES = dict(zip(LEVELS, ("-", ":", "--"), strict=True))
_MOST_LABELLED = 80


def exclusion(
    ax: Axes, title: str, axes: Sequence[str], part: Slice, found: Sequence[Contour]
) -> None:
    _plane(ax, axes, part)
    ax.plot(*np.transpose(part.places), ".", color="0.45", markersize=3)
    for i, method in enumerate(dict.fromkeys(contour.method for contour in found)):
        _lines(ax, [contour for contour in found if contour.method == method], **line(i))
        ax.plot([], [], label=literal(method), **line(i, linewidth=5))
    _finish(ax, title)


def significance(
    ax: Axes,
    title: str,
    axes: Sequence[str],
    part: Slice,
    z: Sequence[float | None],
    trained: Sequence[bool],
    found: Sequence[Contour],
) -> None:
    _plane(ax, axes, part)
    x, y = np.transpose(part.places)
    colours = np.array(z, dtype=np.float64).clip(0.1, 100)
    size = min(330, 26_000 / len(x))
    style: dict[str, Any] = {
        "cmap": "RdYlBu",
        "norm": LogNorm(0.04, 100),
        "linewidths": np.where(trained, 1.6, 0),
    }
    if not np.isnan(colours).all():
        ax.scatter(x, y, size, colours, marker="s", edgecolors="k", alpha=0.6, zorder=3, **style)
    for place, value in zip(part.places, z, strict=True) if len(x) <= _MOST_LABELLED else ():
        text = "–" if value is None else f"{value:.{0 if value >= 10 else 1}f}"
        ax.text(place[0], place[1], text, ha="center", va="center", fontsize=7.5, zorder=4)
    _lines(ax, found, color="0.15", linewidth=1.1)
    _finish(ax, title)


def along(
    ax: Axes,
    title: str,
    axis: str,
    part: Slice,
    quantity: str,
    values: Mapping[str, Sequence[float | None]],
) -> None:
    """For a scan of one parameter."""
    x = np.array(part.places)[:, 0]
    for i, (method, own) in enumerate(values.items()):
        y = np.array(own, dtype=np.float64).clip(1e-3)[x.argsort()]
        ax.plot(np.sort(x), y, label=literal(method), **line(i, marker="o", markersize=4))
    for name, (_, level) in (item for item in LEVELS.items() if item[1][0] == quantity):
        ax.axhline(level, color="0.4", linewidth=1, linestyle=_DASHES[name], label=name)
    label = "Expected significance Z" if quantity == "z" else "Limit / cross-section"
    ax.set(xlabel=literal(axis), ylabel=label, yscale="log")
    low, high = ax.get_ylim()
    ax.set_ylim(low, high * (high / low) ** 0.25)
    finish(ax, literal(title), columns=4)


def _plane(ax: Axes, axes: Sequence[str], part: Slice) -> None:
    """The simulated area is white, with room above it for the legend."""
    x, y = np.transpose(part.places)
    ax.set_facecolor("0.92")
    if len(corners := triangles(part.places)):
        mesh = Triangulation(x, y, corners)
        ax.tripcolor(mesh, facecolors=np.zeros(len(corners)), cmap="binary", edgecolors="w")
    width, height = np.ptp(x) or 1, np.ptp(y) or 1
    ax.set(xlabel=literal(axes[0]), xlim=(x.min() - 0.06 * width, x.max() + 0.06 * width))
    ax.set(ylabel=literal(axes[1]), ylim=(y.min() - 0.08 * height, y.max() + 0.25 * height))


def _lines(ax: Axes, found: Sequence[Contour], **style: Any) -> None:
    for contour in found:
        for own in contour.lines:
            ax.plot(*np.transpose(own), linestyle=_DASHES[contour.level], **style)


def _finish(ax: Axes, title: str) -> None:
    for name, dashes in _DASHES.items():
        ax.plot([], [], color="0.15", linestyle=dashes, label=name)
    finish(ax, literal(title), columns=5)
