"""The report of a scan."""

from collections.abc import Iterator

from hepgrove.execution.executor import Executor
from hepgrove.report import figures, page, words
from hepgrove.report.figures import Content
from hepgrove.scan import contours
from hepgrove.study.folder import Folder
from hepgrove.study.results import Results


def write_report(title: str, results: Results, folder: Folder, executor: Executor) -> None:
    plots = figures.keyed(_contents(results), folder)
    page.write_report(title, results, plots, folder, executor, template="scan.html")


def _contents(results: Results) -> Iterator[Content]:
    assert results.scan
    axes = results.scan.axes
    for number, part in enumerate(contours.slices(results)):
        for syst in results.systematics:
            title = ", ".join(filter(None, [f"syst. {words.percent(syst)}", part.name]))
            name = f"syst{syst:g}" + f"_slice{number}" * bool(part.fixed)
            if len(axes) == 1:
                for quantity in ("z", "limit"):
                    values = {
                        method: contours.values_of(results, part, method, syst, quantity)
                        for method in results.compared
                    }
                    arguments = f"Expected, {title}", axes[0], part, quantity, values
                    yield f"exclusion/{name}_{quantity}", "scan_plots.along", arguments
                continue
            found = list(contours.contours(results, part, syst))
            yield (
                f"exclusion/{name}",
                "scan_plots.exclusion",
                (f"Expected, {title}", axes, part, found),
            )
            for method in results.compared:
                z = contours.values_of(results, part, method, syst, "z")
                trained = [
                    n in results.scan.trained_on and method in results.methods for n in part.points
                ]
                own = [contour for contour in found if contour.method == method]
                shown = f"Z of {method}, {title}", axes, part, z, trained, own
                yield f"significance/{method}/{name}", "scan_plots.significance", shown
