"""The stages in order. Each runs those before it, which cost little when nothing has changed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hepgrove.config.load import load_study
from hepgrove.config.schema import Study
from hepgrove.errors import HepgroveError
from hepgrove.execution.executor import Executor
from hepgrove.files import PathLike
from hepgrove.study import evaluate as evaluating
from hepgrove.study import select as selecting
from hepgrove.study import train as training
from hepgrove.study.folder import Folder, working_in
from hepgrove.study.plan import Plan, prepare
from hepgrove.study.results import Results, Tuning

if TYPE_CHECKING:
    from hepgrove.anomaly.records import AnomalyResults


def select(
    study: Study | PathLike, output: PathLike, *, executor: Executor | None = None
) -> selecting.Selection:
    """Write the feature tables and cutflows."""
    with _selected(study, output, executor, for_search=False) as (_, selection, _, _):
        return selection


def train(
    study: Study | PathLike, output: PathLike, *, executor: Executor | None = None
) -> training.Training:
    """Select, then write the models and their held-out scores."""
    with _selected(study, output, executor) as stage:
        return training.train(*stage)


def export(
    study: Study | PathLike, output: PathLike, *, executor: Executor | None = None
) -> list[Path]:
    """Select and train, then write the tables and scores as ROOT trees and histograms."""
    from hepgrove.study import export as exporting

    with _selected(study, output, executor) as (plan, selection, folder, workers):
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
    with _selected(study, output, executor) as (plan, selection, folder, workers):
        trained = training.train(plan, selection, folder, workers)
        results = evaluating.evaluate(plan, selection, trained, folder, workers)
        if report:
            from hepgrove.report import figures, page

            plots = figures.plan_plots(plan, selection, trained, results, folder)
            page.write_report(plan.study.path.name, results, plots, folder, workers)
        return results


def tune(
    study: Study | PathLike,
    output: PathLike,
    *,
    minutes: float | None = None,
    trials: int | None = None,
    signals: Sequence[str] = (),
    methods: Sequence[str] = (),
    executor: Executor | None = None,
) -> list[Tuning]:
    """Search for the learners' parameters, which `run` then uses in the same `output`.

    Parameters
    ----------
    minutes
        The time budget: by default ten minutes, or none if `trials` is given.
    trials
        Stop once every search has this many, counting those of earlier calls.
    signals, methods
        By default all.
    """
    from hepgrove.study import tune as tuning

    for name, budget in (("minutes", minutes), ("trials", trials)):
        if budget is not None and not budget > 0:
            raise HepgroveError(f"--{name} must be above zero, not {budget:g}")
    with _selected(study, output, executor) as stage:
        return tuning.tune(
            *stage, minutes=minutes, n_trials=trials, signals=signals, methods=methods
        )


def apply(
    finished: PathLike, samples: PathLike, output: PathLike, *, executor: Executor | None = None
) -> Results:
    """Take the models and cuts in the folder `finished`, frozen, to the file of new `samples`."""
    from hepgrove.report import figures, page
    from hepgrove.study import apply as applying
    from hepgrove.study.finished import Finished

    frozen = Finished.open(Path(finished))
    if Folder(Path(output)).has_models or Path(output).resolve() == Path(finished).resolve():
        raise HepgroveError(f"{output} holds a study of its own: give another folder to -o")
    request = applying.Request.load(Path(samples), frozen)
    with _selected(request.study, output, executor, for_search=False) as stage:
        _, _, folder, workers = stage
        results = applying.apply(request, frozen, *stage)
        plots = figures.plan_summary_plots(results, folder)
        page.write_report(Path(samples).name, results, plots, folder, workers)
        return results


def scan(
    study: Study | PathLike,
    output: PathLike,
    *,
    executor: Executor | None = None,
    report: bool = True,
) -> Results:
    """Search at every signal point of a study, with models that the points share."""
    from hepgrove.scan import stage as scanning

    plan = _prepared(study, for_search=True)
    plane = scanning.prepare(plan, Path(output))
    with working_in(output, executor) as (folder, workers):
        results = scanning.scan(
            plane, plan, selecting.select(plan, folder, workers), folder, workers
        )
        if report:
            from hepgrove.report import scan_page

            scan_page.write_report(plan.study.path.name, results, folder, workers)
        return results


def anomaly(
    study: Study | PathLike,
    output: PathLike,
    *,
    executor: Executor | None = None,
    report: bool = True,
) -> "AnomalyResults":
    """Search without a signal model, as the study's section ``anomaly`` says."""
    from hepgrove.anomaly import request, stage

    asked = request.Request.of(study if isinstance(study, Study) else load_study(study))
    with working_in(output, executor) as (folder, workers):
        results = stage.search(
            asked, selecting.select(asked.plan, folder, workers), folder, workers
        )
        if report:
            from hepgrove.report import anomaly_page

            anomaly_page.write_report(asked.plan.study.path.name, results, folder, workers)
        return results


def _prepared(study: Study | PathLike, *, for_search: bool) -> Plan:
    return prepare(study if isinstance(study, Study) else load_study(study), for_search=for_search)


@contextmanager
def _selected(
    study: Study | PathLike, output: PathLike, executor: Executor | None, *, for_search: bool = True
) -> Iterator[tuple[Plan, selecting.Selection, Folder, Executor]]:
    plan = _prepared(study, for_search=for_search)
    with working_in(output, executor) as (folder, workers):
        yield plan, selecting.select(plan, folder, workers), folder, workers
