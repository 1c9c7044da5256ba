"""The report of a surrogate."""

from collections.abc import Iterator

from hepgrove.execution.executor import Executor
from hepgrove.report import figures, page
from hepgrove.report.figures import Content
from hepgrove.study.folder import Folder
from hepgrove.study.select import Table
from hepgrove.surrogate.records import Assessment
from hepgrove.surrogate.stages import column_of

_CONFIDENCES = (0.5, 0.95, 0.99)


def write_report(found: Assessment, answers: Table, folder: Folder, executor: Executor) -> None:
    plots = figures.keyed(_contents(found, answers), folder)
    page.publish("surrogate.html", found.model_dump_json(), plots, folder, executor, found=found)


def _contents(found: Assessment, answers: Table) -> Iterator[Content]:
    for name in ("scores", "confidence", "roc"):
        yield f"diagnostics/{name}", f"surrogate_plots.{name}", (answers,)
    reached = [level.confidence for level in found.levels if level.points]
    for number, pair in enumerate(found.projections):
        for least in (level for level in _CONFIDENCES if level in reached):
            for shown in ("truth", "prediction", "error"):
                arguments = answers, tuple(map(column_of, pair)), shown, least
                yield f"plane{number}/{shown}_{least:g}", "surrogate_plots.projection", arguments
