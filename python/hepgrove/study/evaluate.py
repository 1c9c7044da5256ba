"""The third stage: significances of the regions, and of cuts on held-out scores."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hepgrove import files
from hepgrove.arrays import Array, Bools
from hepgrove.execution.executor import Executor
from hepgrove.forest.forest import Forest
from hepgrove.learn import cuts
from hepgrove.learn.margins import signal_margin
from hepgrove.learn.models import Model, load_model
from hepgrove.stats import separation
from hepgrove.stats.thresholds import Cut, Scan, passes, threshold_for_yield
from hepgrove.study import dataset, explain
from hepgrove.study.chunks import helper_keys
from hepgrove.study.comparison import compared
from hepgrove.study.counting import count, count_above_cuts, count_regions, with_gain
from hepgrove.study.curves import curves
from hepgrove.study.dataset import Dataset, Source
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.plan import Plan, Variant
from hepgrove.study.results import Diagnostics, Overtraining, Result, Results, SampleSummary
from hepgrove.study.select import Selection
from hepgrove.study.train import Training
from hepgrove.study.versions import versions

if TYPE_CHECKING:
    from hepgrove.study.binned import Binned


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
        sources = (Source.of(name, plan, selection) for name in study.signals_for(study.explain))
        more = {
            "rankings": tuple(filter(None, map(explain.rank, sources))),
            "explanations": tuple(map(explain.summarise, explained)),
            "curves": tuple(curves(plan, selection, training, folder, executor)),
        }
        results = _evaluate(plan, selection, training, folder, executor).model_copy(update=more)
        files.write_bytes(cached, results.model_dump_json(indent=1).encode())
    results = Results.load(cached)
    outputs = {folder.results: Output.copy_of(cached)}
    for job in explained:
        outputs[folder.shap(job.source.samples[0], job.method)] = Output.copy_of(job.cached)
    if results.fits:
        from hepgrove.study.binned import workspaces

        outputs |= workspaces(results, folder)
    folder.publish("evaluate", outputs)
    return results


def _evaluate(
    plan: Plan, selection: Selection, training: Training, folder: Folder, executor: Executor
) -> Results:
    study = plan.study
    if study.fit:
        from hepgrove.study import binned
    rows: list[Result] = []
    to_fit: list[Binned] = []
    diagnostics = []
    for signal in study.signals:
        source = Source.of(signal, plan, selection)
        data = dataset.load(source)
        summaries = {name: selection.cutflows.samples[name] for name in source.samples}
        learned: list[Result] = []
        first: dict[float, tuple[Result, Bools]] = {}
        baselines = regions = count_regions(plan.regions, study.systematics, source, summaries)
        for variant in plan.variants:
            systs = study.systematics if variant.syst is None else [variant.syst]
            if reason := training.reasons.get((signal, variant.name)):
                events = data.weights, data.sample, summaries
                learned += [count(variant.method, s, *events, reason=reason) for s in systs]
                continue
            scores = training.scores[signal, variant.name].read("margin", "training_margin")
            own = _count(variant, systs, scores["margin"], source, summaries, folder)
            if (signal, variant.name) in training.unlike:
                final = load_model(folder.model(signal, variant.name))
                own = _with_own_thresholds(own, final, scores["training_margin"], data)
            for i, row in enumerate(own):
                kept = passes(
                    scores["margin"], data.folds, [Cut(t, False) for t in row.fold_thresholds]
                )
                if variant.method == plan.variants[0].method:
                    first[row.syst] = row, kept
                elif row.syst in first:
                    own[i] = compared(row, kept, *first[row.syst], data)
            learned += own
            found = _diagnose(signal, variant.name, scores, data)
            if "top_features" in variant.learner.params:
                names = load_model(folder.model(signal, variant.name)).feature_names
                found = found.model_copy(update={"features": tuple(names)})
            diagnostics.append(found)
            if variant.learner.threshold is not None:
                baselines = [*baselines, *own]
            elif study.fit:
                to_fit += binned.of_scores(own, scores["margin"], source, study.fit)
        rows += [row if row in baselines else with_gain(row, baselines) for row in learned]
        rows += regions
        if study.fit:
            to_fit += map(binned.of_count, baselines)
    results = Results(
        results=tuple(rows),
        diagnostics=tuple(diagnostics),
        methods=tuple(plan.learners),
        regions=tuple(plan.regions),
        systematics=study.systematics,
        samples=selection.cutflows.samples,
        tuning=tuple(training.tuning),
        settings=settings_of(plan),
        versions=_versions(plan),
    )
    if not study.fit:
        return results
    return results.model_copy(update={"fits": binned.fit_all(to_fit, results, folder, executor)})


def _count(
    variant: Variant,
    systematics: Sequence[float],
    margins: Array,
    source: Source,
    summaries: Mapping[str, SampleSummary],
    folder: Folder,
) -> list[Result]:
    update: dict[str, Any] = {"model": variant.name}
    learner = variant.learner
    if learner.is_multiclass and len(source.classes) > 2:
        update["classes"] = source.classes
    if isinstance(learner, cuts.Cuts):
        gaps = np.isnan(dataset.load(source).x).any(axis=0)
        model = Forest.load(folder.model(source.samples[0], variant.name))
        update["cuts"] = cuts.describe(model, list(np.array(source.features)[gaps]))
    rows = count_above_cuts(
        variant.method, systematics, margins, source, summaries, fixed=learner.threshold
    )
    return [row.model_copy(update=update) for row in rows]


def _with_own_thresholds(
    rows: list[Result], final: Model, seen: Array, data: Dataset
) -> list[Result]:
    """Where the final model keeps as much of its training signal as the folds' models do."""
    scan = Scan.of(signal_margin(final, data.inputs), data.is_signal, data.weights)

    def threshold(row: Result) -> float:
        cuts = [Cut(value, False) for value in row.fold_thresholds]
        kept = passes(seen, (data.folds - 1) % len(cuts), cuts)
        s, b = (data.weights[kept & (data.is_signal == role)].sum() for role in (True, False))
        return threshold_for_yield(scan, s, b)

    return [
        row if row.threshold is None else row.model_copy(update={"threshold": threshold(row)})
        for row in rows
    ]


def _diagnose(signal: str, method: str, scores: Mapping[str, Array], data: Dataset) -> Diagnostics:
    held_out, seen, weights = scores["margin"], scores["training_margin"], data.weights
    even = np.arange(len(weights)) % 2 == 0

    def overtraining(members: Bools) -> Overtraining | None:
        # Every event has both scores. The test needs independent samples, so each gives one.
        a, b = members & even, members & ~even
        if weights[a].sum() <= 0 or weights[b].sum() <= 0:
            return None
        distance, p_value = separation.ks_test(seen[a], weights[a], held_out[b], weights[b])
        return Overtraining(ks_distance=distance, p_value=p_value)

    return Diagnostics(
        signal=signal,
        method=method,
        auc=separation.roc_auc(Scan.of(held_out, data.is_signal, weights)),
        auc_training=separation.roc_auc(Scan.of(seen, data.is_signal, weights)),
        signal_overtraining=overtraining(data.is_signal),
        background_overtraining=overtraining(~data.is_signal),
    )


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
