"""Plots of what the features tell, and of what the models make of them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from hepgrove.arrays import Array
from hepgrove.report.style import LINES, line, literal
from hepgrove.stats import separation
from hepgrove.study.results import Explanation, Ranking
from hepgrove.study.select import Table
from hepgrove.tables import arrow

MOST_FEATURES = 15
_LONGEST_LABEL = 24
_MOST_NUMBERED = 25


def ranking(ax: Axes, found: Ranking) -> None:
    names = list(found.ks_distance)[:MOST_FEATURES]
    ax.barh(range(len(names)), [found.ks_distance[name] for name in names], 0.7, **line(0))
    _feature_axis(ax, names, "KS distance", literal(found.signal))


def bars(ax: Axes, found: Explanation) -> None:
    """Stacked by class, if the model has several."""
    by_class = found.mean_abs_shap
    names = sorted(by_class[found.signal], key=lambda n: -sum(c[n] for c in by_class.values()))
    names = names[:MOST_FEATURES]
    left = np.zeros(len(names))
    for i, (label, means) in enumerate(by_class.items()):
        widths = [means[name] for name in names]
        ax.barh(range(len(names)), widths, 0.7, left, label=literal(label), **line(i))
        left = left + widths
    if len(by_class) > 1:
        ax.legend(loc="lower right")
    _feature_axis(ax, names, "Mean |SHAP value|", _title(found))


def beeswarm(ax: Axes, path: Path, found: Explanation) -> None:
    """The signal's class. A point's colour is the rank of its feature's value; grey is missing."""
    names = list(found.mean_abs_shap[found.signal])[:MOST_FEATURES]
    wanted = [f"{kind}_{name}" for kind in ("shap", "value") for name in names]
    table = arrow.read_parquet(path, ["class", *wanted])
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.flatnonzero(table["class"] == found.signal))
    shap, values = np.array([table[name][rows] for name in wanted]).reshape(2, len(names), -1)
    edges = np.histogram_bin_edges(shap, 120)
    heights = [row + _spread(np.searchsorted(edges, x), rng) for row, x in enumerate(shap)]
    colours = LinearSegmentedColormap.from_list("", [LINES[0], LINES[3], LINES[1]])
    points = ax.scatter(
        shap.ravel(),
        np.ravel(heights),
        s=5,
        c=np.ravel([_ranks(own) for own in values]),
        cmap=colours.with_extremes(bad="0.7"),
        vmin=0,
        vmax=1,
        linewidths=0,
        plotnonfinite=True,
        rasterized=True,
    )
    ax.axvline(0, color="0.6", linewidth=0.8, zorder=0)
    _feature_axis(ax, names, "SHAP value", _title(found), right=0.9)
    bar = ax.figure.colorbar(points, cax=ax.inset_axes((1.02, 0, 0.025, 1)))
    bar.set_ticks([0, 1], labels=["low", "high"])
    bar.minorticks_off()
    bar.set_label("Feature", labelpad=-18, loc="center", fontsize="small")


def correlations(ax: Axes, title: str, tables: Sequence[Table], names: Sequence[str]) -> None:
    parts = [table.read(*names, "weight") for table in tables]
    x = np.concatenate([np.column_stack([part[name] for name in names]) for part in parts])
    matrix = separation.correlations(x, np.concatenate([part["weight"] for part in parts]))
    ax.set_position((0, 0, 0.9, 1.15))
    image = ax.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1)
    size = min(10, 260 / len(names))
    labels = list(map(_short, names))
    ax.set_xticks(range(len(names)), labels, rotation=90, fontsize=size)
    ax.set_yticks(range(len(names)), labels, fontsize=size)
    ax.minorticks_off()
    ax.tick_params(length=0, pad=3)
    if len(names) <= _MOST_NUMBERED:
        for i, j in np.argwhere(np.tril(np.abs(matrix) >= 0.3, -1)):
            colour = "w" if abs(matrix[i, j]) > 0.6 else "k"
            style = {"ha": "center", "va": "center", "fontsize": 0.7 * size, "color": colour}
            ax.text(j, i, f"{100 * matrix[i, j]:.0f}", style)
    ax.figure.colorbar(image, cax=ax.inset_axes((1.02, 0, 0.03, 1)))
    ax.set_title(f"{literal(title)}: weighted correlations", loc="left", fontsize="medium")


def _spread(places: Array, rng: np.random.Generator) -> Array:
    """Wider where points crowd."""
    crowd = np.sqrt(np.bincount(places))
    return np.asarray(rng.uniform(-0.42, 0.42, len(places)) * crowd[places] / crowd.max())


def _ranks(values: Array) -> Array:
    known = np.sort(values[~np.isnan(values)])
    ranks = np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")
    return np.where(np.isnan(values), np.nan, ranks / max(2 * len(known), 1))


def _title(found: Explanation) -> str:
    return f"{literal(found.signal)}, {literal(found.method)}"


def _short(name: str) -> str:
    half = _LONGEST_LABEL // 2
    return literal(name if len(name) <= _LONGEST_LABEL else f"{name[:half]}...{name[3 - half :]}")


def _feature_axis(
    ax: Axes, names: Sequence[str], label: str, title: str, *, right: float = 0.965
) -> None:
    labels = list(map(_short, names))
    left = 0.05 + 0.0135 * max(map(len, labels))
    ax.set_position((left, 0.135, right - left, 0.79))
    ax.set_yticks(range(len(names)), labels, fontsize=9.5)
    ax.tick_params(axis="y", which="both", length=0, pad=4)
    ax.set(xlabel=label, ylim=(len(names) - 0.4, -0.6))
    ax.set_title(title, loc="left", fontsize="medium")
