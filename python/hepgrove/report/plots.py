"""Each function draws one plot, from published tables and results, on the axes it is given."""

from collections.abc import Mapping, Sequence
from typing import Any

import mplhep
import numpy as np
from matplotlib.axes import Axes

from hepgrove.arrays import Array
from hepgrove.report import words
from hepgrove.stats.histograms import BINS, common_edges, fill
from hepgrove.stats.separation import roc_curve
from hepgrove.stats.significance import asimov_significance
from hepgrove.stats.thresholds import MIN_EFFECTIVE_BACKGROUND, Scan
from hepgrove.study.results import Diagnostics, Result
from hepgrove.study.select import Table

_FILLS = ["#9ecae1", "#fdd49e", "#c7e9c0", "#dadaeb", "#fcbba1", "#d9d9d9", "#c6dbb0", "#e7cb94"]
_LINES = ["#1f5fbf", "#d1342b", "#1b8a5a", "#8a3fb8", "#d98300", "#222222", "#0b9aa8", "#a3623a"]
_MARKERS = "sD^vP*Xh"
_CURVE_POINTS = 1500


def literal(text: str) -> str:
    """Users' names as they are: matplotlib reads $...$ as maths, and hides a leading _."""
    return " " * text.startswith("_") + text.replace("$", r"\$")


def significances(ax: Axes, rows: Sequence[Result], regions: Sequence[str]) -> None:
    signals = list(dict.fromkeys(row.signal for row in rows))
    methods = list(dict.fromkeys(row.method for row in rows))
    for i, method in enumerate(methods):
        own = [row for row in rows if row.method == method and row.z is not None]
        shift = 0.7 * ((i + 0.5) / len(methods) - 0.5)
        ax.errorbar(
            [signals.index(row.signal) + shift for row in own],
            [row.z or 0 for row in own],
            [row.z_error or 0 for row in own],
            label=literal(method),
            linestyle="none",
            **(_region_style(regions.index(method)) if method in regions else _line(i, marker="o")),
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
    _finish(ax, f"Systematic {words.percent(rows[0].syst)}", columns=4)


def feature(
    ax: Axes,
    name: str,
    label: str,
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
    colours = [_FILLS[list(stack).index(group) % len(_FILLS)] for group in order]
    labels = [literal(group) for group in order]
    _draw(ax, filled, stack=True, histtype="fill", color=colours, label=labels)
    summed = sum(filled[1:], filled[0])
    total, error = summed.values(), np.sqrt(summed.variances())
    band: dict[str, Any] = {"hatch": "/////", "color": "0.45", "linewidth": 0}
    ax.stairs(total + error, edges, baseline=total - error, label="Simulation error", **band)
    outlines = [fill(edges, *columns) for columns in lines.values()]
    for i, (signal, outline) in enumerate(zip(lines, outlines, strict=True)):
        _draw(ax, outline, label=literal(signal), **_line(i))
    ax.set(xlabel=label, ylabel="Expected events / bin", xlim=(edges[0], edges[-1]))
    if edges[1] - edges[0] == 1:
        ax.locator_params(axis="x", integer=True)
    _log_scale(ax, [total, *(outline.values() for outline in outlines)])
    _finish(ax, "After preselection", columns=3)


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
        ax.plot(kept_signal[shown], kept_background[shown], label=label, **_line(i))
    for i, (name, x, y) in enumerate(regions):
        if y > 0:
            ax.plot(x, y, linestyle="none", label=literal(name), **_region_style(i))
    ax.set(xlabel="Signal efficiency", ylabel="Background efficiency", xlim=(0, 1), yscale="log")
    bottom = min(ax.get_ylim()[0], 0.01)
    ax.set_yticks(10.0 ** np.arange(np.ceil(np.log10(bottom)), 1))
    ax.set_ylim(bottom, bottom**-0.3)
    _finish(ax, f"{literal(signal)}, held-out events", columns=2)


def scores(ax: Axes, table: Table, row: Result) -> None:
    columns = table.read("sample", "weight", "margin", "training_margin")
    edges = np.histogram_bin_edges([columns["margin"], columns["training_margin"]], BINS)
    is_signal = columns["sample"] == row.signal
    shown = []
    for i, (role, members) in enumerate((("Background", ~is_signal), ("Signal", is_signal))):
        shares = columns["weight"][members] / columns["weight"][members].sum()
        seen = fill(edges, columns["training_margin"][members], shares)
        held_out = fill(edges, columns["margin"][members], shares)
        _draw(ax, seen, histtype="fill", alpha=0.3, color=_LINES[i], label=f"{role}, training")
        points = {"histtype": "errorbar", "yerr": np.sqrt(held_out.variances()), "markersize": 6}
        _draw(ax, held_out, color=_LINES[i], label=f"{role}, held out", **points)
        shown += [seen.values(), held_out.values()]
    if row.threshold is not None:
        label = f"Cut, syst. {words.percent(row.syst)}"
        ax.axvline(row.threshold, ymax=0.78, color="0.2", linestyle="--", linewidth=1, label=label)
    ax.set(xlabel="Margin", ylabel="Share of events / bin", xlim=(edges[0], edges[-1]))
    _log_scale(ax, shown)
    _finish(ax, f"{literal(row.signal)}, {literal(row.method)}", columns=3)


def threshold_scan(ax: Axes, table: Table, rows: Sequence[Result]) -> None:
    scan = _scan(table, rows[0].signal)
    shown = _thinned(np.flatnonzero(scan.keeps_signal))
    # Loose cuts, far below the best, would leave little room for those that matter.
    plain = asimov_significance(scan.s[shown], scan.b[shown])
    notable = np.flatnonzero(plain >= 0.4 * plain[scan.above_floor[shown]].max(initial=0))
    shown = shown[: notable.max(initial=0) + 2]
    x, allowed = scan.thresholds[shown], scan.above_floor[shown]
    top = max(row.z or 0 for row in rows)
    for i, row in enumerate(rows):
        z = asimov_significance(scan.s[shown], scan.b[shown], row.syst)
        top = max(top, z[allowed].max(initial=0))
        ax.plot(x, z, linewidth=0.8, linestyle=":", **_line(i))
        label = f"Systematic {words.percent(row.syst)}"
        ax.plot(x, np.where(allowed, z, np.nan), label=label, **_line(i))
        if row.threshold is not None and row.z is not None:
            ax.errorbar(row.threshold, row.z, row.z_error, **_line(i, marker="o"))
    floor = f"Under {MIN_EFFECTIVE_BACKGROUND:g} effective events"
    ax.plot([], [], color="0.3", linewidth=0.8, linestyle=":", label=floor)
    ax.plot([], [], "o", color="0.3", label="Quoted")
    ax.set(xlabel="Threshold on the margin", ylabel="Z", ylim=(0, 1.7 * top or 1))
    _finish(ax, f"{literal(rows[0].signal)}, {literal(rows[0].method)}", columns=2)


def _scan(table: Table, signal: str) -> Scan:
    columns = table.read("sample", "weight", "margin")
    return Scan.of(columns["margin"], columns["sample"] == signal, columns["weight"])


def _thinned(positions: Array) -> Array:
    """Fewer points, densest at the tightest cuts, where single events show."""
    if len(positions) <= _CURVE_POINTS:
        return positions
    spacing = np.linspace(0, 1, _CURVE_POINTS) ** 2
    return np.unique(positions[(spacing * (len(positions) - 1)).astype(int)])


def _draw(ax: Axes, histograms: Any, **style: Any) -> None:
    mplhep.histplot(histograms, ax=ax, flow="none", **{"yerr": False, **style})


def _line(position: int, **more: Any) -> dict[str, Any]:
    return {"color": _LINES[position % len(_LINES)], **more}


def _region_style(position: int) -> dict[str, Any]:
    return {"marker": _MARKERS[position % len(_MARKERS)], "color": "0.3", "markerfacecolor": "w"}


def _log_scale(ax: Axes, contents: Sequence[Array]) -> None:
    """From below the smallest peak to above the largest, with room for the legend."""
    peaks = [peak for values in contents if (peak := values.max()) > 0] or [1]
    lowest = min(values[values > 0].min(initial=min(peaks)) for values in contents)
    bottom, top = max(lowest / 2, min(peaks) * 1e-6), max(peaks)
    ax.set_ylim(bottom, top * max(top / bottom, 10) ** 0.35)
    ax.set_yscale("log")


def _finish(ax: Axes, title: str, *, columns: int) -> None:
    ax.set_title(title, loc="left", fontsize="medium")
    ax.legend(loc="upper center", ncols=columns, columnspacing=1.2, handlelength=1.5)
