"""Which plots a report has, and drawing them into the cache."""

import base64
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeAlias

from hepgrove import files
from hepgrove.errors import HepgroveError
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder, digest
from hepgrove.study.plan import Plan
from hepgrove.study.results import Results
from hepgrove.study.select import Selection, Table
from hepgrove.study.train import Training

# More lines than this would hide the backgrounds.
MOST_SIGNALS_OVERLAID = 6
_SIZE = (5.9, 4.3)
_DRAWING = threading.Lock()  # A style holds for the whole process, and a worker may have threads.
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
    function: str  # With its module, which is imported only if something has to be drawn.
    arguments: tuple[Any, ...]
    cached: Path  # The PDF.

    @property
    def png(self) -> Path:
        return self.cached.with_suffix(".png")

    def data_uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png.read_bytes()).decode()


Content: TypeAlias = tuple[str, str, tuple[Any, ...]]  # A plot's name, function and arguments.


def plan_plots(
    plan: Plan, selection: Selection, training: Training, results: Results, folder: Folder
) -> dict[str, Plot]:
    """Each plot by name. Its key covers all that it shows."""
    contents = [*_summaries(results), *_features(plan, selection, results), *_curves(results)]
    for signal in results.signals:
        source = Source.of(signal, plan, selection)
        contents += _scores(plan, source, training, results)
        contents += _explanations(source, results, folder)
    return keyed(contents, folder)


def plan_summary_plots(results: Results, folder: Folder) -> dict[str, Plot]:
    """Those that need nothing but the results."""
    return keyed(_summaries(results), folder)


def keyed(contents: Iterable[Content], folder: Folder) -> dict[str, Plot]:
    return {
        name: Plot(function, args, folder.cached("plots", digest(function, repr(args)), ".pdf"))
        for name, function, args in contents
    }


def _summaries(results: Results) -> Iterator[Content]:
    syst = results.headline_syst
    headline = [row for row in results.results if row.syst == syst]
    yield "significance", "plots.significances", (headline, results.regions)
    for signal in results.signals:
        if fits := [fit for fit in results.fits if (fit.signal, fit.syst) == (signal, syst)]:
            rows = [results.get(signal, fit.method) for fit in fits]
            yield (
                f"luminosity/{signal}",
                "fit_plots.luminosity",
                (fits, rows, results.settings["luminosity_per_fb"]),
            )
        for fit in (fit for fit in fits if len(fit.b) > 1):
            yield f"bins/{signal}/{fit.method}", "fit_plots.bins", (fit,)


def _features(plan: Plan, selection: Selection, results: Results) -> Iterator[Content]:
    groups: dict[str, list[Table]] = {}
    for name in plan.study.backgrounds:
        groups.setdefault(results.samples[name].group, []).append(selection.tables[name])
    overlaid = {name: selection.tables[name] for name in results.signals[:MOST_SIGNALS_OVERLAID]}
    for name in plan.columns:
        arguments = name, plan.labels.get(name), groups, overlaid
        yield f"features/{name.replace('/', '%2F')}", "plots.feature", arguments


def _scores(plan: Plan, source: Source, training: Training, results: Results) -> Iterator[Content]:
    """Of a method that is trained per systematic, the headline's model."""
    signal, curves = source.samples[0], []
    diagnostics = {found.method: found for found in results.diagnostics if found.signal == signal}
    for method, learner in plan.learners.items():
        row = results.get(signal, method)
        if row.model is None or learner.threshold is not None:
            continue
        table = training.scores[signal, row.model]
        curves.append((table, diagnostics[row.model]))
        rows = [r for r in results.results if (r.signal, r.model) == (signal, row.model)]
        yield f"scores/{signal}/{method}", "plots.scores", (table, row)
        yield f"thresholds/{signal}/{method}", "plots.threshold_scan", (source, table, rows)
    if curves:
        rows = [results.get(signal, name) for name in (*results.regions, *results.methods)]
        points = [
            (row.method, row.confusion.recall, row.b / (row.b + row.confusion.true_negative))
            for row in rows
            if row.method in results.regions or row.cuts
        ]
        yield f"roc/{signal}", "plots.roc", (signal, curves, points)


def _curves(results: Results) -> Iterator[Content]:
    for signal, quantity in dict.fromkeys((c.signal, c.quantity) for c in results.curves):
        own = [c for c in results.curves if (c.signal, c.quantity) == (signal, quantity)]
        yield f"curves/{signal}/{quantity}", "fit_plots.curves", (own, results.methods)


def _explanations(source: Source, results: Results, folder: Folder) -> Iterator[Content]:
    signal = source.samples[0]
    for ranking in (found for found in results.rankings if found.signal == signal):
        yield f"ranking/{signal}", "explain_plots.ranking", (ranking,)
        yield (
            f"correlations/signal/{signal}",
            "explain_plots.correlations",
            (signal, source.tables[:1], source.features),
        )
        yield (
            "correlations/background",
            "explain_plots.correlations",
            ("Background", source.tables[1:], source.features),
        )
    for found in (found for found in results.explanations if found.signal == signal):
        place = f"shap/{signal}/{found.method}"
        yield (
            f"{place}.beeswarm",
            "explain_plots.beeswarm",
            (folder.shap(signal, found.method), found),
        )
        yield f"{place}.bar", "explain_plots.bars", (found,)


@cache
def _figure() -> Any:
    """One for all plots: its canvas remembers formulas, whose parsing is a third of a plot."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    return FigureCanvasAgg(Figure(figsize=_SIZE)).figure


def draw(plot: Plot) -> None:
    import warnings

    import matplotlib.style
    import mplhep

    module, _, name = plot.function.partition(".")
    function = getattr(import_module(f"hepgrove.report.{module}"), name)
    with (
        _DRAWING,
        matplotlib.style.context(["default", mplhep.style.ROOT, _STYLE]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        (figure := _figure()).clear()
        figure.set_size_inches(_SIZE)
        # Fixed margins: an automatic layout would draw everything twice.
        ax = figure.add_axes((0.13, 0.135, 0.835, 0.79))
        function(ax, *plot.arguments)
        crop = "tight" if name in ("significances", "correlations", "along") else None
        with files.atomic(plot.png) as partial:
            try:
                figure.savefig(partial, format="png", dpi=135, bbox_inches=crop)
            except ValueError as error:
                raise HepgroveError(
                    f"matplotlib cannot draw the label '{ax.get_xlabel()}': mend it in 'labels'"
                ) from error
        with files.atomic(plot.cached) as partial:
            figure.savefig(partial, format="pdf", bbox_inches=crop, metadata={"CreationDate": None})
