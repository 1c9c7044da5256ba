"""Each function draws one plot, from published tables and results, on the axes it is given."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from hepgrove.arrays import Array
from hepgrove.report import words
from hepgrove.report.style import (
    FILLS,
    LINES,
    draw_histograms,
    finish,
    line,
    literal,
    log_scale,
    region_style,
)
from hepgrove.stats.histograms import BINS, common_edges, fill
from hepgrove.stats.separation import roc_curve
from hepgrove.stats.thresholds import MIN_EFFECTIVE_BACKGROUND, Scan
from hepgrove.study import dataset
from hepgrove.study.dataset import Source
from hepgrove.study.results import Diagnostics, Result
from hepgrove.study.select import Table

_CURVE_POINTS = 1500
_MOST_IN_LEGEND = 6


def significances(ax: Axes, rows: Sequence[Result], regions: Sequence[str]) -> None:
    signals = list(dict.fromkeys(row.signal for row in rows))
    methods = list(dict.fromkeys(row.method for row in rows))
    if len(signals) == 1 and len(methods) > _MOST_IN_LEGEND:
        return _ranking(ax, rows)
    for i, method in enumerate(methods):
        own = [row for row in rows if row.method == method and row.z is not None]
        shift = 0.7 * ((i + 0.5) / len(methods) - 0.5)
        ax.errorbar(
            [signals.index(row.signal) + shift for row in own],
            [row.z or 0 for row in own],
            [row.z_error or 0 for row in own],
            label=literal(method),
            linestyle="none",
            **(region_style(regions.index(method)) if method in regions else line(i, marker="o")),
        )
    for i in range(1, len(signals), 2):
        ax.axvspan(i - 0.5, i + 0.5, color="0.95", zorder=0)
    for level in (2, 5):
        ax.axhline(level, color="0.6", linewidth=0.8, linestyle=":")
    slanted = sum(map(len, signals)) > 60
    ax.set_xticks(range(len(signals)), map(literal, signals), rotation=45 * slanted)
    ax.tick_params(axis="x", which="both", length=0, pad=6, labelsize="small")
    ax.set(xlim=(-0.5, len(signals) - 0.5), ylabel="Expected significance Z")
    ax.set_ylim(0, 1.35 * ax.get_ylim()[1])
    finish(ax, f"Systematic {words.percent(rows[0].syst)}", columns=4)
    return None


def _ranking(ax: Axes, rows: Sequence[Result]) -> None:
    """One signal's many methods, against the first."""
    ranked = sorted(rows, key=lambda row: row.z or 0)
    for i, row in enumerate(ranked):
        if row.z is not None:
            ax.errorbar(row.z, i, xerr=row.z_error, **line(int(row is rows[0]), marker="o"))
    ax.axvline(rows[0].z or 0, color=LINES[1], linewidth=0.8, linestyle=":")
    ax.set_yticks(range(len(ranked)), [literal(row.method) for row in ranked])
    ax.tick_params(axis="y", which="both", length=0, labelsize="small")
    ax.set(xlabel="Expected significance Z", xlim=(0, None))
    title = f"{literal(rows[0].signal)}, systematic {words.percent(rows[0].syst)}"
    ax.set_title(title, loc="left", fontsize="medium")


def feature(
    ax: Axes,
    name: str,
    label: str | None,
    groups: Mapping[str, Sequence[Table]],
    signals: Mapping[str, Table],
) -> None:
    def read(tables: Sequence[Table]) -> tuple[Array, Array]:
        parts = [table.read(name, "weight") for table in tables]
        return np.concatenate([p[name] for p in parts]), np.concatenate(
            [p["weight"] for p in parts]
        )

    stack = {group: read(tables) for group, tables in groups.items()}
    lines = {signal: read([table]) for signal, table in signals.items()}
    edges = common_edges([values for values, _ in (*stack.values(), *lines.values())])
    order = sorted(stack, key=lambda group: stack[group][1].sum())
    filled = [fill(edges, *stack[group]) for group in order]
    colours = [FILLS[list(stack).index(group) % len(FILLS)] for group in order]
    labels = [literal(group) for group in order]
    draw_histograms(ax, filled, stack=True, histtype="fill", color=colours, label=labels)
    summed = sum(filled[1:], filled[0])
    total, error = summed.values(), np.sqrt(summed.variances())
    band: dict[str, Any] = {"hatch": "/////", "color": "0.45", "linewidth": 0}
    ax.stairs(total + error, edges, baseline=total - error, label="Simulation error", **band)
    outlines = [fill(edges, *columns) for columns in lines.values()]
    for i, (signal, outline) in enumerate(zip(lines, outlines, strict=True)):
        draw_histograms(ax, outline, label=literal(signal), **line(i))
    ax.set(
        xlabel=label or literal(name), ylabel="Expected events / bin", xlim=(edges[0], edges[-1])
    )
    if edges[1] - edges[0] == 1:
        ax.locator_params(axis="x", integer=True)
    log_scale(ax, [total, *(outline.values() for outline in outlines)])
    finish(ax, "After preselection", columns=3)


def roc(
    ax: Axes,
    signal: str,
    curves: Sequence[tuple[Table, Diagnostics]],
    regions: Sequence[tuple[str, float, float]],
) -> None:
    for i, (table, diagnostics) in enumerate(curves):
        kept_signal, kept_background = roc_curve(_scan(table, signal))
        shown = _thinned(np.flatnonzero(kept_background > 0))
        label = f"{literal(diagnostics.method)}, AUC {diagnostics.auc:.4f}"
        ax.plot(
            kept_signal[shown],
            kept_background[shown],
            label=label,
            linestyle=["-", "--", ":"][i // len(LINES) % 3],
            **line(i),
        )
    for i, (name, x, y) in enumerate(regions):
        if y > 0:
            ax.plot(x, y, linestyle="none", label=literal(name), **region_style(i))
    ax.set(xlabel="Signal efficiency", ylabel="Background efficiency", xlim=(0, 1), yscale="log")
    bottom = min(ax.get_ylim()[0], 0.01)
    ax.set_yticks(10.0 ** np.arange(np.ceil(np.log10(bottom)), 1))
    is_crowded = len(curves) + len(regions) > 8
    ax.set_ylim(bottom, 1 if is_crowded else bottom**-0.3)
    finish(ax, f"{literal(signal)}, held-out events", columns=2)
    if is_crowded:
        ax.legend(loc="lower right", fontsize=7, labelspacing=0.2)


def scores(ax: Axes, table: Table, row: Result) -> None:
    columns = table.read("sample", "weight", "margin", "training_margin")
    edges = np.histogram_bin_edges([columns["margin"], columns["training_margin"]], BINS)
    is_signal = columns["sample"] == row.signal
    shown = []
    for i, (role, members) in enumerate((("Background", ~is_signal), ("Signal", is_signal))):
        shares = columns["weight"][members] / columns["weight"][members].sum()
        seen = fill(edges, columns["training_margin"][members], shares)
        held_out = fill(edges, columns["margin"][members], shares)
        draw_histograms(
            ax, seen, histtype="fill", alpha=0.3, color=LINES[i], label=f"{role}, training"
        )
        points = {"histtype": "errorbar", "yerr": np.sqrt(held_out.variances()), "markersize": 6}
        draw_histograms(ax, held_out, color=LINES[i], label=f"{role}, held out", **points)
        shown += [seen.values(), held_out.values()]
    if row.threshold is not None:
        label = f"Cut, syst. {words.percent(row.syst)}"
        ax.axvline(row.threshold, ymax=0.78, color="0.2", linestyle="--", linewidth=1, label=label)
    ax.set(xlabel="Margin", ylabel="Share of events / bin", xlim=(edges[0], edges[-1]))
    log_scale(ax, shown)
    finish(ax, f"{literal(row.signal)}, {literal(row.method)}", columns=3)


def threshold_scan(ax: Axes, source: Source, table: Table, rows: Sequence[Result]) -> None:
    data = dataset.load(source)
    scan = Scan.of(table.read("margin")["margin"], data.is_signal, data.weights, data.groups)
    shown = _thinned(np.flatnonzero(scan.keeps_signal))
    # Loose cuts, far below the best, would leave little room for those that matter.
    plain = scan.z(0.0, shown)
    notable = np.flatnonzero(plain >= 0.4 * plain[scan.above_floor[shown]].max(initial=0))
    shown = shown[: notable.max(initial=0) + 2]
    x, allowed = scan.thresholds[shown], scan.above_floor[shown]
    top = max(row.z or 0 for row in rows)
    for i, row in enumerate(rows):
        z = scan.z(row.syst, shown)
        top = max(top, z[allowed].max(initial=0))
        ax.plot(x, z, linewidth=0.8, linestyle=":", **line(i))
        label = f"Systematic {words.percent(row.syst)}"
        ax.plot(x, np.where(allowed, z, np.nan), label=label, **line(i))
        if row.threshold is not None and row.z is not None:
            ax.errorbar(row.threshold, row.z, row.z_error, **line(i, marker="o"))
    floor = f"Under {MIN_EFFECTIVE_BACKGROUND:g} effective events"
    ax.plot([], [], color="0.3", linewidth=0.8, linestyle=":", label=floor)
    ax.plot([], [], "o", color="0.3", label="Quoted")
    ax.set(xlabel="Threshold on the margin", ylabel="Z", ylim=(0, 1.7 * top or 1))
    finish(ax, f"{literal(rows[0].signal)}, {literal(rows[0].method)}", columns=2)


def _scan(table: Table, signal: str) -> Scan:
    columns = table.read("sample", "weight", "margin")
    return Scan.of(columns["margin"], columns["sample"] == signal, columns["weight"])


def _thinned(positions: Array) -> Array:
    """Fewer points, densest at the tightest cuts, where single events show."""
    if len(positions) <= _CURVE_POINTS:
        return positions
    spacing = np.linspace(0, 1, _CURVE_POINTS) ** 2
    return np.unique(positions[(spacing * (len(positions) - 1)).astype(int)])
