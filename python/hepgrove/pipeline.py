"""The stages in order. Each runs those before it, which cost little when nothing has changed."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeAlias

from hepgrove.config.load import load_study
from hepgrove.config.schema import Study
from hepgrove.execution.executor import Executor
from hepgrove.study import evaluate as evaluating
from hepgrove.study import select as selecting
from hepgrove.study import train as training
from hepgrove.study.folder import Folder
from hepgrove.study.plan import Plan, prepare
from hepgrove.study.results import Results

PathLike: TypeAlias = str | os.PathLike[str]


def select(
    study: Study | PathLike, output: PathLike, *, executor: Executor | None = None
) -> selecting.Selection:
    """Write the feature tables and cutflows."""
    with _opened(study, output, executor, for_search=False) as (plan, folder, workers):
        return selecting.select(plan, folder, workers)


def train(
    study: Study | PathLike, output: PathLike, *, executor: Executor | None = None
) -> training.Training:
    """Select, then write the models and their held-out scores."""
    with _opened(study, output, executor) as (plan, folder, workers):
        return training.train(plan, selecting.select(plan, folder, workers), folder, workers)


def export(
    study: Study | PathLike, output: PathLike, *, executor: Executor | None = None
) -> list[Path]:
    """Select and train, then write the tables and scores as ROOT trees and histograms."""
    from hepgrove.study import export as exporting

    with _opened(study, output, executor) as (plan, folder, workers):
        selection = selecting.select(plan, folder, workers)
        trained = training.train(plan, selection, folder, workers)
        return exporting.export(plan, selection, trained, folder)


def run(
    study: Study | PathLike,
    output: PathLike,
    *,
    executor: Executor | None = None,
    report: bool = True,
) -> Results:
    """Run a study into the folder `output`, redoing only what has changed.

    Parameters
    ----------
    study
        A study file, or what `load_study` made of one.
    executor
        Where the work runs. By default on the local cores.
    report
        Whether to go on from ``results.json`` to the plots and ``report.html``.
    """
    with _opened(study, output, executor) as (plan, folder, workers):
        selection = selecting.select(plan, folder, workers)
        trained = training.train(plan, selection, folder, workers)
        results = evaluating.evaluate(plan, selection, trained, folder)
        if report:
            from hepgrove.report.page import write_report

            write_report(plan, selection, trained, results, folder, workers)
        return results


@contextmanager
def _opened(
    study: Study | PathLike, output: PathLike, executor: Executor | None, *, for_search: bool = True
) -> Iterator[tuple[Plan, Folder, Executor]]:
    plan = prepare(study if isinstance(study, Study) else load_study(study), for_search=for_search)
    with Folder.locked(Path(output)) as folder, ExitStack() as stack:
        yield plan, folder, executor or stack.enter_context(Executor())
