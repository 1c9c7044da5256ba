"""Plots of the binned fits, and of Z against a setting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hepgrove.report import words
from hepgrove.report.style import FILLS, finish, line, literal, log_scale
from hepgrove.stats.significance import asimov_significance
from hepgrove.study.results import Curve, Fit, Result

_QUANTITIES = {
    "learning_rate": "Learning rate",
    "trees": "Trees",
    "training_events": "Training events",
}


def bins(ax: Axes, fit: Fit) -> None:
    s, b, b_error = (np.array(values[::-1]) for values in (fit.s, fit.b, fit.b_error))
    error = np.sqrt(b_error**2 + np.sum(np.square(fit.b_systematics), axis=0)[::-1])
    edges = np.arange(len(b) + 1) + 0.5
    ax.stairs(b, edges, fill=True, color=FILLS[0], label="Background")
    band: dict[str, Any] = {"hatch": "/////", "color": "0.45", "linewidth": 0}
    ax.stairs(b + error, edges, baseline=b - error, label="Uncertainty", **band)
    ax.stairs(s, edges, label="Signal", **line(1, linewidth=1.6))
    ax.set(xlabel="Bin, by rising score", ylabel="Expected events", xlim=edges[[0, -1]])
    ax.set_xticks(edges[:-1] + 0.5)
    ax.set_xticks([], minor=True)
    log_scale(ax, [b, s])
    title = f"{literal(fit.signal)}, {literal(fit.method)}, syst. {words.percent(fit.syst)}"
    finish(ax, title, columns=3)


def luminosity(ax: Axes, fits: Sequence[Fit], rows: Sequence[Result], nominal: float) -> None:
    for i, (fit, row) in enumerate(zip(fits, rows, strict=True)):
        x = np.array(fit.luminosities_per_fb)
        ax.plot(x, fit.z_by_luminosity, label=literal(fit.method), **line(i))
        syst = row.syst if row.total_syst is None else row.total_syst
        z = asimov_significance(row.s * x / nominal, row.b * x / nominal, syst)
        ax.plot(x, z, linewidth=1, linestyle="--", **line(i))
    ax.plot([], [], color="0.3", linewidth=1, linestyle="--", label="One cut, no sim. error")
    for level in (2, 5):
        ax.axhline(level, color="0.6", linewidth=0.8, linestyle=":")
    ax.axvline(nominal, ymax=0.7, color="0.6", linewidth=0.8, linestyle=":")
    ax.set(xlabel="Luminosity [fb$^{-1}$]", ylabel="Expected significance Z", xscale="log")
    ax.set(xlim=(x[0], x[-1]), ylim=(0, 1.4 * ax.get_ylim()[1]))
    finish(ax, f"{literal(fits[0].signal)}, syst. {words.percent(fits[0].syst)}", columns=3)


def curves(ax: Axes, found: Sequence[Curve], methods: Sequence[str]) -> None:
    for curve in found:
        points = [(p.value, p.z, p.z_error) for p in curve.points]
        x, z, error = np.array(points, dtype=np.float64).T
        style = line(methods.index(curve.method))
        ax.plot(x, z, marker="o", markersize=4, label=literal(curve.method), **style)
        ax.fill_between(x, z - error, z + error, alpha=0.15, linewidth=0, **style)
    ax.set(xlabel=_QUANTITIES[found[0].quantity], ylabel="Held-out Z", xscale="log")
    ax.set_ylim(0, 1.3 * ax.get_ylim()[1])
    finish(ax, f"{literal(found[0].signal)}, syst. {words.percent(found[0].syst)}", columns=3)
