"""What all plots share."""

from collections.abc import Sequence
from typing import Any

import mplhep
from matplotlib.axes import Axes

from hepgrove.arrays import Array

FILLS = ["#9ecae1", "#fdd49e", "#c7e9c0", "#dadaeb", "#fcbba1", "#d9d9d9", "#c6dbb0", "#e7cb94"]
LINES = ["#1f5fbf", "#d1342b", "#1b8a5a", "#8a3fb8", "#d98300", "#222222", "#0b9aa8", "#a3623a"]
_MARKERS = "sD^vP*Xh"


def literal(text: str) -> str:
    """Users' names as they are: matplotlib reads $...$ as maths, and hides a leading _."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def draw_histograms(ax: Axes, histograms: Any, **style: Any) -> None:
    mplhep.histplot(histograms, ax=ax, flow="none", **{"yerr": False, **style})


def line(position: int, **more: Any) -> dict[str, Any]:
    return {"color": LINES[position % len(LINES)], **more}


def region_style(position: int) -> dict[str, Any]:
    return {"marker": _MARKERS[position % len(_MARKERS)], "color": "0.3", "markerfacecolor": "w"}


def log_scale(ax: Axes, contents: Sequence[Array]) -> None:
    """From below the smallest peak to above the largest, with room for the legend."""
    peaks = [peak for values in contents if (peak := values.max()) > 0] or [1]
    lowest = min(values[values > 0].min(initial=min(peaks)) for values in contents)
    bottom, top = max(lowest / 2, min(peaks) * 1e-6), max(peaks)
    ax.set_ylim(bottom, top * max(top / bottom, 10) ** 0.35)
    ax.set_yscale("log")


def finish(ax: Axes, title: str, *, columns: int) -> None:
    ax.set_title(title, loc="left", fontsize="medium")
    ax.legend(loc="upper center", ncols=columns, columnspacing=1.2, handlelength=1.5)
