"""One signal's results, from its events and their held-out scores. This runs on a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from hepgrove import files
from hepgrove.arrays import Array, Bools
from hepgrove.config.cuts import Region
from hepgrove.config.schema import BinnedFit
from hepgrove.forest.forest import Forest
from hepgrove.learn import cuts
from hepgrove.learn.margins import signal_margin
from hepgrove.learn.models import Model, load_model
from hepgrove.stats import separation
from hepgrove.stats.thresholds import Cut, Scan, passes, threshold_for_yield
from hepgrove.study import binned, dataset, explain
from hepgrove.study.binned import Binned
from hepgrove.study.comparison import compared
from hepgrove.study.counting import count, count_above_cuts, count_regions, with_gain
from hepgrove.study.dataset import Dataset, Source
from hepgrove.study.plan import Variant
from hepgrove.study.results import Diagnostics, Overtraining, Ranking, Result, SampleSummary
from hepgrove.study.select import Table


@dataclass(frozen=True)
class Trained:
    variant: Variant
    scores: Table | str  # Or the reason why there is no model.
    model: Path  # For new data.
    is_unlike: bool  # Whether its models differ in more than their events.


@dataclass(frozen=True)
class Job:
    source: Source
    summaries: Mapping[str, SampleSummary]
    trained: Sequence[Trained]
    regions: Mapping[str, Region]
    systematics: Sequence[float]
    fit: BinnedFit | None
    is_ranked: bool
    cached: Path


class Outcome(BaseModel):
    results: list[Result] = []
    diagnostics: list[Diagnostics] = []
    to_fit: list[Binned] = []
    ranking: Ranking | None = None


def run(job: Job) -> None:
    source, data = job.source, dataset.load(job.source)
    found = Outcome(ranking=explain.rank(source) if job.is_ranked else None)
    baselines = regions = count_regions(job.regions, job.systematics, source, job.summaries)
    learned: list[Result] = []
    first: dict[float, tuple[Result, Bools]] = {}
    for trained in job.trained:
        variant = trained.variant
        systs = job.systematics if variant.syst is None else [variant.syst]
        if isinstance(trained.scores, str):
            events = data.weights, data.sample, job.summaries
            learned += [count(variant.method, s, *events, reason=trained.scores) for s in systs]
            continue
        scores = trained.scores.read("margin", "training_margin")
        rows = _count(job, trained, systs, scores)
        for i, row in enumerate(rows):
            fold_cuts = [Cut(value, False) for value in row.fold_thresholds]
            kept = passes(scores["margin"], data.folds, fold_cuts)
            if variant.method == job.trained[0].variant.method:
                first[row.syst] = row, kept
            elif row.syst in first:
                rows[i] = compared(row, kept, *first[row.syst], data)
        learned += rows
        found.diagnostics.append(_diagnose(source.samples[0], trained, scores, data))
        if variant.learner.threshold is not None:
            baselines = [*baselines, *rows]
        elif job.fit:
            found.to_fit += binned.of_scores(rows, scores["margin"], source, job.fit)
    found.results = [row if row in baselines else with_gain(row, baselines) for row in learned]
    found.results += regions
    if job.fit:
        found.to_fit += map(binned.of_count, baselines)
    files.write_bytes(job.cached, found.model_dump_json().encode())


def _count(
    job: Job, trained: Trained, systematics: Sequence[float], scores: Mapping[str, Array]
) -> list[Result]:
    source, data, variant = job.source, dataset.load(job.source), trained.variant
    update: dict[str, Any] = {"model": variant.name}
    learner = variant.learner
    if learner.is_multiclass and len(source.classes) > 2:
        update["classes"] = source.classes
    if isinstance(learner, cuts.Cuts):
        with_gaps = np.array(source.features)[np.isnan(data.x).any(axis=0)]
        update["cuts"] = cuts.describe(Forest.load(trained.model), list(with_gaps))
    rows = count_above_cuts(
        variant.method,
        systematics,
        scores["margin"],
        source,
        job.summaries,
        fixed=learner.threshold,
    )
    if trained.is_unlike:
        rows = _with_own_thresholds(
            rows, load_model(trained.model), scores["training_margin"], data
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


def _diagnose(
    signal: str, trained: Trained, scores: Mapping[str, Array], data: Dataset
) -> Diagnostics:
    held_out, seen, weights = scores["margin"], scores["training_margin"], data.weights
    even = np.arange(len(weights)) % 2 == 0

    def overtraining(members: Bools) -> Overtraining | None:
        # Every event has both scores. The test needs independent samples, so each gives one.
        a, b = members & even, members & ~even
        if weights[a].sum() <= 0 or weights[b].sum() <= 0:
            return None
        distance, p_value = separation.ks_test(seen[a], weights[a], held_out[b], weights[b])
        return Overtraining(ks_distance=distance, p_value=p_value)

    has_chosen = "top_features" in trained.variant.learner.params
    return Diagnostics(
        signal=signal,
        method=trained.variant.name,
        auc=separation.roc_auc(Scan.of(held_out, data.is_signal, weights)),
        auc_training=separation.roc_auc(Scan.of(seen, data.is_signal, weights)),
        signal_overtraining=overtraining(data.is_signal),
        background_overtraining=overtraining(~data.is_signal),
        features=tuple(load_model(trained.model).feature_names if has_chosen else ()),
    )
