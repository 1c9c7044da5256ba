"""Plots of a surrogate's answers on points that it was not trained on."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hepgrove.arrays import Array
from hepgrove.report.style import finish, line, literal, log_scale
from hepgrove.stats.thresholds import Scan
from hepgrove.study.select import Table
from hepgrove.surrogate.assessment import LEVELS

_MOST_DRAWN_SINGLY = 400


def _read(table: Table) -> tuple[Array, Array, Array]:
    truth, scores, chances = table.read("allowed", "score", "chance").values()
    return truth > 0, scores, chances


def _edges(n_points: int) -> Array:
    return np.linspace(0, 1, int(np.clip(np.sqrt(n_points) / 2, 5, 40)) + 1)


def scores(ax: Axes, table: Table) -> None:
    truth, values, _ = _read(table)
    edges = _edges(len(truth))
    counts = [np.histogram(values[truth == kind].clip(0, 1), edges)[0] for kind in (True, False)]
    for i, label in enumerate(("Truly allowed", "Truly excluded")):
        ax.stairs(counts[i], edges, label=label, **line(i, linewidth=1.6))
    ax.set(xlabel="Score", ylabel="Points", xlim=(0, 1))
    log_scale(ax, counts)
    finish(ax, "Scores", columns=2)


def confidence(ax: Axes, table: Table) -> None:
    truth, values, chances = _read(table)
    edges, order = _edges(len(truth)), np.argsort(values)
    place = np.digitize(values, edges[1:-1])
    n, right, total = (np.bincount(place, w) for w in (None, truth == (chances >= 0.5), values))
    n, right, total = n[n > 0], right[n > 0], total[n > 0]
    smoothed = (right + 1) / (n + 2)
    errors = np.sqrt(smoothed * (1 - smoothed) / n)
    stated = np.maximum(chances, 1 - chances)[order]
    ax.plot(values[order], stated, ".", label="Stated", rasterized=True, **line(0, markersize=2))
    ax.errorbar(total / n, right / n, errors, fmt="o", color="0.1", markersize=3, label="Found")
    for level in (0.68, 0.9, 0.95, 0.99):
        ax.axhline(level, color="0.6", linewidth=0.8, linestyle=":")
    ax.set(xlabel="Score", ylabel="Share of right answers", xlim=(-0.01, 1.01), ylim=(0.3, 1.12))
    finish(ax, "Confidence", columns=2)


def roc(ax: Axes, table: Table) -> None:
    truth, values, chances = _read(table)
    for i, level in enumerate(LEVELS):
        sure = np.maximum(chances, 1 - chances) >= level
        if truth[sure].any() and not truth[sure].all():
            scan = Scan.of(values[sure], truth[sure], np.ones(sure.sum()))
            rates = (np.append(0, sums / sums[-1]) for sums in (scan.b, scan.s))
            ax.plot(*rates, label=f"≥ {level:g}" if i else "All", **line(i))
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    ax.set(xlim=(-0.005, 0.3), ylim=(0.7, 1.005))
    ax.set_title("ROC by least confidence; allowed is positive", loc="left", fontsize="medium")
    if ax.lines:
        ax.legend(loc="lower right")


def projection(ax: Axes, table: Table, names: tuple[str, str], shown: str, least: float) -> None:
    """Of the `truth`, the `prediction` or the `error`, among points of at least that confidence."""
    truth, _, chances = _read(table)
    x, y = (table.read(name)[name] for name in names)
    said, sure = chances >= 0.5, np.maximum(chances, 1 - chances) >= least
    flags = {"truth": truth, "prediction": said, "error": said != truth}[shown].astype(np.float64)
    style: dict[str, Any] = {"cmap": "Reds" if shown == "error" else "RdYlBu", "vmin": 0}
    style["vmax"] = 0.5 if shown == "error" else 1
    drawn: Any
    if len(x) <= _MOST_DRAWN_SINGLY:
        drawn = ax.scatter(x[sure], y[sure], 45, flags[sure], edgecolors="0.3", lw=0.5, **style)
    else:
        edges = [_bins(values, int(np.clip(np.sqrt(len(x) / 25), 6, 40))) for values in (x, y)]
        n, hits = (
            np.histogram2d(x[sure], y[sure], edges, weights=w)[0] for w in (None, flags[sure])
        )
        drawn = ax.pcolormesh(*edges, np.ma.divide(hits, n).T, **style)
    ax.set_facecolor("0.85")
    ax.set_position((0.155, 0.135, 0.69, 0.79))
    bar = ax.figure.colorbar(drawn, cax=ax.figure.add_axes((0.86, 0.135, 0.025, 0.79)))
    bar.set_label("Share wrong" if shown == "error" else "Share allowed", fontsize="small")
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    title = shown.capitalize() + f", confidence ≥ {least:g}" * (least > 0.5)
    ax.set_title(title, loc="left", fontsize="medium")


def _bins(values: Array, n: int) -> Array:
    """A grid's own values each get one."""
    if 1 < len(distinct := np.unique(values)) <= 2 * n:
        middles = (distinct[1:] + distinct[:-1]) / 2
        return np.array([2 * distinct[0] - middles[0], *middles, 2 * distinct[-1] - middles[-1]])
    return np.histogram_bin_edges(values, n)
