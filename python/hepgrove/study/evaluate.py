"""The third stage: significances of the regions, and of cuts on held-out scores."""

from typing import Any

from hepgrove import files
from hepgrove.execution.executor import Executor
from hepgrove.study import binned, explain, outcome
from hepgrove.study.chunks import helper_keys
from hepgrove.study.curves import curves
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.outcome import Outcome, Trained
from hepgrove.study.plan import Plan
from hepgrove.study.results import Results
from hepgrove.study.select import Selection
from hepgrove.study.train import Training
from hepgrove.study.versions import versions

_SECONDS_PER_BYTE = 2e-8  # Of the tables, for each method.


def evaluate(
    plan: Plan, selection: Selection, training: Training, folder: Folder, executor: Executor
) -> Results:
    study = plan.study
    explained = explain.explain(plan, selection, training, folder, executor)
    key = digest(
        [table.key for table in (*selection.tables.values(), *training.scores.values())],
        selection.cutflows.model_dump(mode="json"),
        [tuned.model_dump(mode="json") for tuned in training.tuning],
        study.model_dump(mode="json", include={"systematics", "explain", "curves", "fit"}),
        settings_of(plan),
        _versions(plan),
    )
    if not (cached := folder.cached("results", key, ".json")).exists():
        outcomes = _outcomes(key, plan, selection, training, folder, executor)
        results = Results(
            results=tuple(row for own in outcomes for row in own.results),
            diagnostics=tuple(found for own in outcomes for found in own.diagnostics),
            methods=tuple(plan.learners),
            regions=tuple(plan.regions),
            systematics=study.systematics,
            samples=selection.cutflows.samples,
            tuning=tuple(training.tuning),
            curves=tuple(curves(plan, selection, training, folder, executor)),
            rankings=tuple(own.ranking for own in outcomes if own.ranking),
            explanations=tuple(map(explain.summarise, explained)),
            settings=settings_of(plan),
            versions=_versions(plan),
        )
        to_fit = [entry for own in outcomes for entry in own.to_fit]
        fits = binned.fit_all(to_fit, results, folder, executor)
        text = results.model_copy(update={"fits": fits}).model_dump_json(indent=1)
        files.write_bytes(cached, text.encode())
    results = Results.load(cached)
    outputs = {folder.results: Output.copy_of(cached)}
    outputs |= binned.workspaces(results, folder) if results.fits else {}
    for job in explained:
        outputs[folder.shap(job.source.samples[0], job.method)] = Output.copy_of(job.cached)
    folder.publish("evaluate", outputs)
    return results


def _outcomes(
    key: str,
    plan: Plan,
    selection: Selection,
    training: Training,
    folder: Folder,
    executor: Executor,
) -> list[Outcome]:
    study, jobs = plan.study, []
    for signal in study.signals:
        source = Source.of(signal, plan, selection)
        trained = [
            Trained(
                variant,
                training.reasons.get(own := (signal, variant.name)) or training.scores[own],
                folder.model(*own),
                own in training.unlike,
            )
            for variant in plan.variants
        ]
        jobs.append(
            outcome.Job(
                source,
                {name: selection.cutflows.samples[name] for name in source.samples},
                trained,
                plan.regions,
                study.systematics,
                study.fit,
                signal in study.signals_for(study.explain),
                folder.cached("outcomes", digest(key, signal), ".json"),
            )
        )
    missing = [job for job in jobs if not job.cached.exists()]
    seconds = _SECONDS_PER_BYTE * sum(job.source.size * len(job.trained) for job in missing)
    executor.run(outcome.run, missing, label="Evaluating", seconds=seconds)
    return [files.read_record(job.cached, Outcome.model_validate_json) for job in jobs]


def _versions(plan: Plan) -> dict[str, str]:
    return versions(*["shap"] * bool(plan.study.explain), *["pyhf"] * bool(plan.study.fit))


def settings_of(plan: Plan) -> dict[str, Any]:
    """Everything that was used, defaults included: enough to select new samples alike."""
    study = plan.study
    return {
        "analysis": study.analysis if ":" in study.analysis else study.analysis.lower(),
        "luminosity_per_fb": study.luminosity,
        "preset": study.preset,
        "folds": study.folds,
        "seed": study.seed,
        "features": plan.features,
        "selection": plan.analysis.settings.model_dump(mode="json") if plan.analysis else {},
        "modules": helper_keys(plan.analysis),
        "define": study.define,
        "preselection": study.preselection,
        "missing": None if study.missing is None else repr(study.missing),
        "groups": {name: group.model_dump() for name, group in study.groups.items()},
        "regions": study.regions,
        "methods": {
            method.name: {"learner": method.learner.lower(), **plan.learners[method.name].params}
            for method in study.learners
        },
    }
