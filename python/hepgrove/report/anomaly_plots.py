"""Plots of an anomaly study."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

from hepgrove.anomaly.records import EFFICIENCIES, QUOTED, Excess, Hunt, Sic
from hepgrove.report.style import finish, line, literal, log_scale
from hepgrove.report.words import percent

_DASHES = {"trees": "-", "network": "--"}


def sic(ax: Axes, title: str, curves: Sequence[tuple[str, Sic]]) -> None:
    labels = list(dict.fromkeys(label for label, _ in curves))
    for label, curve in curves:
        median, low, high = np.array([curve.median, curve.low, curve.high], dtype=np.float64)
        style, is_trees = line(labels.index(label)), curve.case.method == "trees"
        ax.plot(
            EFFICIENCIES,
            median,
            _DASHES[curve.case.method],
            label=literal(label) * is_trees,
            **style,
        )
        ax.fill_between(EFFICIENCIES, low, high, alpha=0.18, linewidth=0, **style)
    if any(curve.case.method == "network" for _, curve in curves):
        ax.plot([], [], "--", color="0.3", label="network")
    ax.set(xlabel="Signal efficiency", ylabel="SIC", xlim=(0, 1), ylim=(0, 1.3 * ax.get_ylim()[1]))
    ax.plot(EFFICIENCIES, curves[0][1].highest, ":", color="0.6", linewidth=1, scaley=False)
    finish(ax, title, columns=3)


def injections(ax: Axes, curves: Mapping[str, Sequence[Sic]], data_events: int) -> None:
    for i, (method, own) in enumerate(curves.items()):
        x = np.array([curve.case.injected for curve in own]) / data_events**0.5
        values = [[c.median[QUOTED], c.low[QUOTED], c.high[QUOTED]] for c in own]
        median, low, high = np.array(values, dtype=np.float64).T
        ax.plot(x, median, _DASHES[method], marker="o", label=method, **line(i))
        ax.fill_between(x, low, high, alpha=0.18, linewidth=0, **line(i))
        if len(beyond := x[np.isnan(median)]):
            ax.plot(
                beyond, [own[0].highest[QUOTED]] * len(beyond), "^", label="at least", **line(i)
            )
    ax.set(xlabel=r"Injected $S/B^{1/2}$", ylabel="SIC at 40%", ylim=(0, 1.25 * ax.get_ylim()[1]))
    finish(ax, "Injected signal", columns=2)


def p_values(ax: Axes, hunt: Hunt, mass: str) -> None:
    shares = sorted({own.working_point for own in hunt.excesses}, reverse=True)
    for i, share in enumerate(shares):
        points = [(sum(e.window) / 2, e.p) for e in hunt.excesses if e.working_point == share]
        x, p = np.transpose(points)
        ax.plot(x, np.maximum(p, 1e-300), marker="o", markersize=4, label=percent(share), **line(i))
    lowest = min(max(hunt.excesses[hunt.best].p, 1e-300) / 10, 1e-4)
    for z in (z for z in (1, 3, 5, 10) if stats.norm.sf(z) > lowest):
        ax.axhline(stats.norm.sf(z), color="0.6", linewidth=0.8, linestyle=":")
        ax.text(
            0.02, stats.norm.sf(z), f"{z}σ", transform=ax.get_yaxis_transform(), color="0.4", size=9
        )
    ax.set(xlabel=f"{literal(mass)}, centre of the window", ylabel="Local p", yscale="log")
    ax.set_ylim(lowest, lowest**-0.2)
    finish(ax, f"{hunt.name.capitalize()}: global p = {hunt.global_p:.2g}", columns=5)


def spectrum(ax: Axes, name: str, found: Sequence[Excess], mass: str) -> None:
    centres = _frame(ax, found, mass)
    ax.stairs(found[0].events, found[0].edges, color="0.3", label="All")
    for i, own in enumerate(found):
        ax.stairs(own.fitted, own.edges, baseline=None, **line(i))
        counts, label = np.array(own.passing), percent(own.working_point)
        ax.errorbar(
            centres,
            counts,
            np.sqrt(counts),
            fmt="o",
            markersize=3,
            label=label,
            **line(i, linewidth=1),
        )
    ax.set_ylabel("Tested events / bin")
    log_scale(ax, [np.array(own) for own in (found[0].events, found[-1].passing)])
    finish(ax, f"{name.capitalize()}: cuts and sideband fits", columns=3)


def sculpting(ax: Axes, name: str, found: Sequence[Excess], mass: str) -> None:
    """Pairs of bins are joined. A cut that leaves the spectrum as it is gives 1 everywhere."""
    centres = _frame(ax, found, mass)
    starts = np.arange(0, len(centres), 2)
    for i, own in enumerate(found):
        events, passing, fitted, moments = (
            np.add.reduceat(np.array(values, dtype=float), starts)
            for values in (own.events, own.passing, own.fitted, centres * own.events)
        )
        flat, x = np.ma.masked_equal(events, 0) * own.working_point, np.ma.divide(moments, events)
        x = x + 0.1 * (i - len(found) / 2) * (centres[1] - centres[0])
        style = line(i, linewidth=1, label=percent(own.working_point))
        ax.errorbar(x, passing / flat, np.sqrt(passing) / flat, fmt="o", markersize=3, **style)
        ax.plot(x, fitted / flat, **line(i, linewidth=1))
    ax.axhline(1, color="0.6", linewidth=0.8, linestyle=":")
    ax.set(ylabel="Share that passes / its mean", ylim=(0, 1.2 * ax.get_ylim()[1]))
    finish(ax, f"{name.capitalize()}: mass sculpting", columns=5)


def _frame(ax: Axes, found: Sequence[Excess], mass: str) -> np.ndarray:
    edges = np.array(found[0].edges)
    ax.axvspan(*found[0].window, color="0.93", zorder=0)
    ax.set(xlabel=literal(mass), xlim=edges[[0, -1]])
    return np.asarray((edges[1:] + edges[:-1]) / 2)
