"""Which plots a report has, and drawing them into the cache."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hepgrove import files
from hepgrove.study.folder import Folder, digest
from hepgrove.study.plan import Plan
from hepgrove.study.results import Results
from hepgrove.study.select import Selection, Table
from hepgrove.study.train import Training

# More lines than this would hide the backgrounds.
MOST_SIGNALS_OVERLAID = 6
_STYLE = {
    "font.size": 12,
    "axes.labelsize": 13,
    "xtick.labelsize": 11,
    "ytick.labelsize": 11,
    "legend.fontsize": 9.5,
    "axes.linewidth": 1,
    "lines.linewidth": 1.6,
    "lines.markersize": 6,
    "axes.titley": 1.0,  # Placing a title automatically would lay out every tick twice.
    "pdf.fonttype": 3,  # As type 42, the style's OpenType font makes PDF readers warn.
    **{f"{axis}tick.major.size": 6 for axis in "xy"},
    **{f"{axis}tick.minor.size": 3 for axis in "xy"},
}


@dataclass(frozen=True)
class Plot:
    function: str  # In `plots`, which is imported only if something has to be drawn.
    arguments: tuple[Any, ...]
    cached: Path  # The PDF.

    @property
    def png(self) -> Path:
        return self.cached.with_suffix(".png")

    def data_uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png.read_bytes()).decode()


def plan_plots(
    plan: Plan, selection: Selection, training: Training, results: Results, folder: Folder
) -> dict[str, Plot]:
    """Each plot by name. Its key covers all that it shows."""
    return {
        name: Plot(function, args, folder.cached("plots", digest(function, repr(args)), ".pdf"))
        for name, function, args in _contents(plan, selection, training, results)
    }


def _contents(
    plan: Plan, selection: Selection, training: Training, results: Results
) -> Iterator[tuple[str, str, tuple[Any, ...]]]:
    headline = [row for row in results.results if row.syst == results.headline_syst]
    yield "significance", "significances", (headline, results.regions)

    groups: dict[str, list[Table]] = {}
    for name in plan.study.backgrounds:
        groups.setdefault(results.samples[name].group, []).append(selection.tables[name])
    overlaid = {name: selection.tables[name] for name in results.signals[:MOST_SIGNALS_OVERLAID]}
    for name in plan.columns:
        label = plan.analysis.labels.get(name, name)
        yield f"features/{name}", "feature", (name, label, groups, overlaid)

    for signal in results.signals:
        trained = [found for found in results.diagnostics if found.signal == signal]
        curves = [(training.scores[signal, found.method], found) for found in trained]
        if curves:
            regions = [
                (row.method, row.confusion.recall, row.b / (row.b + row.confusion.true_negative))
                for row in (results.get(signal, name) for name in results.regions)
            ]
            yield f"roc/{signal}", "roc", (signal, curves, regions)
        for table, found in curves:
            rows = [results.get(signal, found.method, syst) for syst in results.systematics]
            yield (
                f"scores/{signal}/{found.method}",
                "scores",
                (table, results.get(signal, found.method)),
            )
            yield f"thresholds/{signal}/{found.method}", "threshold_scan", (table, rows)


def draw(plot: Plot) -> None:
    import warnings

    import matplotlib.style
    import mplhep
    from matplotlib.figure import Figure

    from hepgrove.report import plots

    with (
        matplotlib.style.context(["default", mplhep.style.ROOT, _STYLE]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(5.9, 4.3))
        # Fixed margins: an automatic layout would draw everything twice.
        ax = figure.add_axes((0.13, 0.135, 0.835, 0.79))
        getattr(plots, plot.function)(ax, *plot.arguments)
        crop = "tight" if plot.function == "significances" else None
        with files.atomic(plot.png) as partial:
            figure.savefig(partial, format="png", dpi=135, bbox_inches=crop)
        with files.atomic(plot.cached) as partial:
            figure.savefig(partial, format="pdf", bbox_inches=crop, metadata={"CreationDate": None})
