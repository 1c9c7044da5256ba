"""How a method's Z depends on its learning rate, its number of trees and its training events."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from hepgrove import files
from hepgrove.execution.executor import Executor
from hepgrove.learn.base import Learner
from hepgrove.learn.margins import signal_margin
from hepgrove.learn.weights import Untrainable
from hepgrove.study import dataset
from hepgrove.study.counting import count_above_cuts
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder, digest
from hepgrove.study.plan import Plan
from hepgrove.study.results import Curve, CurvePoint, SampleSummary
from hepgrove.study.select import Selection
from hepgrove.study.train import Training, learner_key

_RATES = (0.001, 0.01, 0.03, 0.1, 0.3, 1.0)
_TREE_FACTORS = (1 / 64, 1 / 16, 1 / 4, 1, 4)
_SHARES = (0.01, 0.03, 0.1, 0.3, 1.0)


@dataclass(frozen=True)
class Point:
    """The whole procedure, folds and cuts, for one setting."""

    source: Source
    summaries: Mapping[str, SampleSummary]
    learner: Learner
    syst: float
    share: float  # Of the training events.
    cached: Path


def curves(
    plan: Plan, selection: Selection, training: Training, folder: Folder, executor: Executor
) -> list[Curve]:
    syst, points = plan.study.headline_syst, []
    for signal in plan.study.signals_for(plan.study.curves):
        source = Source.of(signal, plan, selection)
        summaries = {name: selection.cutflows.samples[name] for name in source.samples}
        n_events = sum(s.cutflow[-1].events for s in summaries.values()) * (1 - 1 / source.n_folds)
        for method, learner in plan.learners.items():
            if (signal, plan.variant(method, syst).name) not in training.scores:
                continue
            for quantity, value, changed, share in _settings(learner, n_events):
                key = digest(source.key, learner_key(source, changed, syst), syst, share)
                point = Point(
                    source, summaries, changed, syst, share, folder.cached("curves", key, "")
                )
                points.append(((signal, method, quantity), value, point))
    jobs = list({point.cached: point for *_, point in points if not point.cached.exists()}.values())
    executor.run(_measure, jobs, label="Curves", seconds=3.0 * len(jobs))
    return [
        Curve(
            signal=signal,
            method=method,
            syst=syst,
            quantity=quantity,
            points=tuple(
                CurvePoint(value=value, **json.loads(point.cached.read_bytes()))
                for _, value, point in own
            ),
        )
        for (signal, method, quantity), own in groupby(points, key=lambda entry: entry[0])
    ]


def _settings(learner: Learner, n_events: float) -> Iterator[tuple[str, float, Learner, float]]:
    if "learning_rate" in learner.schema.model_fields:
        for rate in _RATES:
            yield "learning_rate", rate, learner.with_params({"learning_rate": rate}), 1.0
    if learner.tree_count:
        usual = learner.params.get(learner.tree_count, 100)
        for count in sorted({min(max(round(f * usual), 1), 100_000) for f in _TREE_FACTORS}):
            yield "trees", count, learner.with_params({learner.tree_count: count}), 1.0
    for share in _SHARES:
        yield "training_events", round(share * n_events), learner, share


def _measure(point: Point) -> None:
    source, data = point.source, dataset.load(point.source)
    drawn = np.random.default_rng(source.seed).random(len(data.x)) < point.share
    margins = np.empty(len(data.x), dtype=np.float32)
    try:
        for fold in range(source.n_folds):
            own, share = data.folds == fold, point.share * (1 - 1 / source.n_folds)
            model = source.fit(point.learner, drawn & ~own, share, point.syst)
            margins[own] = signal_margin(model, data.inputs[own])
    except Untrainable:
        found = {"z": None, "z_error": None}
    else:
        (row,) = count_above_cuts(
            "", [point.syst], margins, source, point.summaries, fixed=point.learner.threshold
        )
        found = row.model_dump(include={"z", "z_error"})
    files.write_bytes(point.cached, json.dumps(found).encode())
