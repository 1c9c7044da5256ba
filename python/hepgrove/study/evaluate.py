"""The third stage: significances of the regions, and of cuts on held-out scores."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from hepgrove.arrays import Array, Bools
from hepgrove.stats import separation, thresholds
from hepgrove.stats.thresholds import Scan
from hepgrove.study import dataset
from hepgrove.study.counting import count
from hepgrove.study.dataset import Dataset, Source
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.plan import Plan
from hepgrove.study.results import Diagnostics, Overtraining, Result, Results, SampleSummary
from hepgrove.study.select import Selection
from hepgrove.study.train import Training
from hepgrove.study.versions import versions


def evaluate(plan: Plan, selection: Selection, training: Training, folder: Folder) -> Results:
    key = digest(
        [table.key for table in (*selection.tables.values(), *training.scores.values())],
        selection.cutflows.model_dump(mode="json"),
        plan.study.systematics,
        _settings(plan),
        versions(),
    )
    output = Output.of_text(
        key, lambda: _evaluate(plan, selection, training).model_dump_json(indent=1)
    )
    folder.publish("evaluate", {folder.results: output})
    return Results.load(folder.results)


def _evaluate(plan: Plan, selection: Selection, training: Training) -> Results:
    study = plan.study
    rows: list[Result] = []
    diagnostics = []
    for signal in study.signals:
        source = Source.of(signal, plan, selection)
        data = dataset.load(source)
        summaries = {name: selection.cutflows.samples[name] for name in source.samples}
        regions = list(_regions(plan, source, data, summaries))
        for method in plan.learners:
            if reason := training.reasons.get((signal, method)):
                rows += [
                    count(method, syst, data.weights, data.sample, summaries, reason=reason)
                    for syst in study.systematics
                ]
                continue
            scores = training.scores[signal, method].read("margin", "training_margin")
            cuts = _score_cuts(plan, method, scores["margin"], data, summaries)
            rows += [_with_gain(row, regions) for row in cuts]
            diagnostics.append(_diagnose(signal, method, scores, data))
        rows += regions
    return Results(
        results=tuple(rows),
        diagnostics=tuple(diagnostics),
        methods=tuple(plan.learners),
        regions=tuple(plan.regions),
        systematics=study.systematics,
        samples=selection.cutflows.samples,
        settings=_settings(plan),
        versions=versions(),
    )


def _regions(
    plan: Plan, source: Source, data: Dataset, summaries: Mapping[str, SampleSummary]
) -> Iterator[Result]:
    columns = source.read(*plan.columns) if plan.regions else {}
    for name, region in plan.regions.items():
        kept = region.passes(columns)
        for syst in plan.study.systematics:
            yield count(name, syst, data.weights[kept], data.sample[kept], summaries)


def _score_cuts(
    plan: Plan, method: str, margins: Array, data: Dataset, summaries: Mapping[str, SampleSummary]
) -> Iterator[Result]:
    pooled = Scan.of(margins, data.is_signal, data.weights)
    chosen = thresholds.fold_cuts(
        margins,
        data.is_signal,
        data.weights,
        data.folds,
        n_folds=plan.study.folds,
        systematics=plan.study.systematics,
    )
    for syst, cuts in chosen.items():
        kept = thresholds.passes(margins, data.folds, cuts)
        floored = sum(cut.set_by_floor for cut in cuts)
        row = count(
            method,
            syst,
            data.weights[kept],
            data.sample[kept],
            summaries,
            folds_set_by_floor=floored,
        )
        update: dict[str, Any] = {"fold_thresholds": tuple(cut.threshold for cut in cuts)}
        uncut = update["fold_thresholds"].count(None)
        if uncut < len(cuts):
            update["threshold"] = thresholds.threshold_for_yield(pooled, row.s, row.b)
        if uncut:
            update["note"] = (
                f"no cut was applied in {uncut} of {len(cuts)} folds, because none keeps "
                f"{thresholds.MIN_EFFECTIVE_BACKGROUND:g} effective background events and "
                f"{thresholds.MIN_SIGNAL_EFFICIENCY:.0%} of the signal"
            )
        yield row.model_copy(update=update)


def _with_gain(row: Result, regions: list[Result]) -> Result:
    rivals = {r.method: r.z for r in regions if r.syst == row.syst and r.z is not None and r.z > 0}
    if row.z is None or not rivals:
        return row
    best = max(rivals, key=lambda name: rivals[name])
    return row.model_copy(update={"gain": row.z / rivals[best], "best_region": best})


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


def _settings(plan: Plan) -> dict[str, Any]:
    """Everything that was used, defaults included."""
    study = plan.study
    return {
        "analysis": study.analysis.lower(),
        "luminosity_per_fb": study.luminosity,
        "preset": study.preset,
        "folds": study.folds,
        "seed": study.seed,
        "features": plan.features,
        "selection": plan.analysis.settings.model_dump(mode="json"),
        "regions": study.regions,
        "methods": {
            method.name: {"learner": method.learner.lower(), **plan.learners[method.name].params}
            for method in study.learners
        },
    }
