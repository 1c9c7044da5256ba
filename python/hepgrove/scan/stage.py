"""The scan: models for the plane, then every point by itself."""

from dataclasses import replace
from pathlib import Path

from hepgrove.config.schema import require_distinct
from hepgrove.errors import HepgroveError, blaming
from hepgrove.execution.executor import Executor
from hepgrove.scan import outputs, parametric, point, scorers
from hepgrove.scan.plane import Plane
from hepgrove.scan.point import BEST_REGION, Point
from hepgrove.scan.scorers import Scorer
from hepgrove.study import binned, dataset
from hepgrove.study.dataset import Source
from hepgrove.study.evaluate import settings_of
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.plan import Plan
from hepgrove.study.results import Results, ScanSummary
from hepgrove.study.select import Selection
from hepgrove.study.versions import versions

_SECONDS_PER_CHOICE = 0.1
_TUNING = {
    "benchmarks": "A benchmark that was tuned in this folder has its tuned parameters.",
    "parametric": "The parametric model does not use this folder's tuning.",
}


def prepare(plan: Plan, output: Path) -> Plane:
    """Check what can be checked before the selection."""
    with blaming(plan.study.path.name):
        require_distinct([*plan.learners, *plan.regions, BEST_REGION], "methods or regions")
        if plan.study.scan.models and scorers.finished_folder(plan).resolve() == output.resolve():
            raise HepgroveError(f"scan.models: the scan would replace {output}: give another -o")
        plane = Plane.of(plan.study)
        if plan.study.scan.mode == "parametric":
            parametric.learners_of(plan, plane)
    return plane


def scan(
    plane: Plane, plan: Plan, selection: Selection, folder: Folder, executor: Executor
) -> Results:
    study, summaries = plan.study, selection.cutflows.samples
    found, trained_on = _scorers(plane, plan, selection, folder, executor)
    methods = tuple(dict.fromkeys(s.method for s in found) if study.scan.models else plan.learners)
    shared = digest(
        [methods, study.systematics, study.regions, study.folds, study.seed, study.missing],
        [(scorer.name, scorer.method, scorer.key) for scorer in found],
    )
    points = []
    for name in study.signals:
        source = Source.of(name, plan, selection)
        own = {sample: summaries[sample] for sample in source.samples}
        inputs = tuple(parametric.inputs_at(plane, name).values())
        described = {sample: summary.model_dump(mode="json") for sample, summary in own.items()}
        key = digest(shared, inputs, described, [table.key for table in source.tables])
        common = methods, tuple(found), trained_on, plan.regions, study.systematics
        points.append(Point(source, own, inputs, *common, folder.cached("points", key, ".json")))
    missing = [own for own in points if not own.cached.exists()]
    seconds = _SECONDS_PER_CHOICE * len(missing) * (len(found) + len(plan.regions))
    executor.run(point.evaluate, missing, label="Scanning", seconds=seconds)

    unused = [key for key in ("explain", "curves", "fit") if getattr(study, key)]
    results = Results(
        results=tuple(row for own in points for row in own.results),
        diagnostics=(),
        methods=methods,
        regions=(*[BEST_REGION] * (len(plan.regions) > 1), *plan.regions),
        systematics=study.systematics,
        samples=summaries,
        scan=ScanSummary(
            mode=study.scan.mode,
            parameters=plane.parameters,
            axes=plane.axes,
            trained_on=trained_on.signals if trained_on else (),
            models=study.scan.models,
        ),
        notes=(
            *[f"A scan does not use: {', '.join(unused)}."] * bool(unused),
            *[_TUNING[study.scan.mode]] * (folder.has_tuning and not study.scan.models),
        ),
        settings=settings_of(plan),
        versions=versions("pyhf"),
    )
    counts = list(map(binned.of_count, results.results))
    fits = binned.fit_all(counts, results, folder, executor, by_luminosity=False)
    results = results.model_copy(update={"fits": fits})
    text = results.model_dump_json(indent=1)
    stored = {folder.results: Output.of_text(digest(text), lambda: text)}
    folder.publish("evaluate", {**stored, **outputs.tables(results, digest(text), folder)})
    return results


def _scorers(
    plane: Plane, plan: Plan, selection: Selection, folder: Folder, executor: Executor
) -> tuple[list[Scorer], Source | None]:
    """The models, and the events that they were trained on."""
    study, found = plan.study, []
    if study.scan.models or not plan.learners:
        found, source = scorers.of_finished(plan) if study.scan.models else ([], None)
        if source:
            dataset.refuse_repeated_events(source, source.features)
        folder.publish("train", {})
        folder.publish("parametric", {})
        return found, source
    is_parametric = study.scan.mode == "parametric"
    benchmarks = plane.benchmarks(
        {n: s.cutflow[-1].events for n, s in selection.cutflows.samples.items()}
    )
    if study.scan.train and not is_parametric:
        benchmarks = plane.trainable
    names = plane.trainable if is_parametric else benchmarks
    source = scorers.joined([Source.of(name, plan, selection) for name in names])
    learners = parametric.learners_of(plan, plane) if is_parametric else {}
    others = {name: learner for name, learner in plan.learners.items() if name not in learners}
    with blaming(study.path.name):
        dataset.refuse_repeated_events(source, plan.columns)
    own = replace(plan, learners=others)
    found = scorers.of_benchmarks(benchmarks if others else (), own, selection, folder, executor)
    return [*found, *parametric.train(learners, source, plane, folder, executor)], source
