"""The results of one point. Each fold's model and cut are chosen on the other folds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from hepgrove import files
from hepgrove.arrays import Array, Floats
from hepgrove.config.cuts import Region
from hepgrove.errors import blaming
from hepgrove.learn.base import require_finite
from hepgrove.learn.inputs import Inputs
from hepgrove.learn.models import Model, load_model
from hepgrove.scan import parametric
from hepgrove.scan.scorers import Scorer
from hepgrove.stats.thresholds import Cut, Scan, best_cut, passes, scans_without
from hepgrove.study import dataset
from hepgrove.study.counting import count, count_regions, no_cut_note, with_gain
from hepgrove.study.dataset import Source
from hepgrove.study.finished import held_out_margins
from hepgrove.study.results import Result, SampleSummary
from hepgrove.study.seen import Seen

BEST_REGION = "best region"
_ROWS = TypeAdapter(list[Result])
_seen = lru_cache(maxsize=1)(Seen)


@dataclass(frozen=True)
class Point:
    source: Source
    summaries: Mapping[str, SampleSummary]
    inputs: tuple[float, ...]  # For a parametric model.
    methods: tuple[str, ...]
    scorers: tuple[Scorer, ...]
    trained_on: Source | None
    regions: Mapping[str, Region]
    systematics: tuple[float, ...]
    cached: Path

    @property
    def results(self) -> list[Result]:
        return _ROWS.validate_json(self.cached.read_bytes())


@dataclass(frozen=True)
class _Choice:
    """A model or a region, with each fold's cut and its Z on the other folds, by systematic."""

    name: str
    syst: float | None
    scores: Floats
    cuts: Mapping[float, Sequence[tuple[Cut, float]]]


def evaluate(point: Point) -> None:
    seen = point.trained_on and _seen(point.trained_on)
    source, data = point.source, dataset.load(point.source)
    folds = seen.folds_of(data) if seen else data.folds
    if point.scorers:
        with blaming(f"samples.{source.samples[0]}"):
            require_finite(data.x, source.features, may_be_missing=source.missing is not None)
    learned: list[Result] = []
    baselines = count_regions(point.regions, point.systematics, source, point.summaries)
    if len(point.regions) > 1:
        columns = source.read(*{name for own in point.regions.values() for name in own.columns})
        choices = [
            _choice(point, name, None, 0.5, region.passes(columns).astype(np.float32), folds)
            for name, region in point.regions.items()
        ]
        baselines = [*_best(point, BEST_REGION, choices, folds), *baselines]
    for method in point.methods:
        choices = []
        for scorer in (scorer for scorer in point.scorers if scorer.method == method):
            models = _models(scorer)
            inputs = data.inputs
            if masses := [name for name in models[0].feature_names if name not in source.features]:
                x = parametric.with_inputs(data.x, np.array(point.inputs))
                inputs = Inputs([*source.features, *masses], x)
            margins = held_out_margins(models, inputs, folds)
            choices.append(
                _choice(point, scorer.name, scorer.syst, scorer.threshold, margins, folds)
            )
        learned += _best(point, method, choices, folds)
    rows = [*(with_gain(row, baselines) for row in learned), *baselines]
    files.write_bytes(point.cached, _ROWS.dump_json(rows))


@lru_cache(maxsize=64)
def _models(scorer: Scorer) -> list[Model]:
    return [load_model(path) for path in scorer.models]


def _choice(
    point: Point, name: str, own: float | None, fixed: float | None, scores: Floats, folds: Array
) -> _Choice:
    data, order = dataset.load(point.source), np.argsort(-scores)  # Later sorts are then quick.
    events = scores[order], data.is_signal[order], data.weights[order], folds[order]
    scans = list(scans_without(*events, point.source.n_folds, data.groups[order]))
    cuts = {syst: [_cut(scan, syst, fixed) for scan in scans] for syst in point.systematics}
    return _Choice(name, own, scores, cuts)


def _cut(scan: Scan, syst: float, fixed: float | None) -> tuple[Cut, float]:
    cut = best_cut(scan, syst) if fixed is None else Cut(fixed, False)
    last = np.flatnonzero(scan.thresholds >= (-np.inf if cut.threshold is None else cut.threshold))
    return cut, float(np.fmax.reduce(scan.z(syst, last[-1:]), initial=-np.inf))


def _best(point: Point, method: str, choices: Sequence[_Choice], folds: Array) -> Iterator[Result]:
    data = dataset.load(point.source)
    for syst in point.systematics:
        if not (usable := [own for own in choices if own.syst in (None, syst)] or choices):
            reason = "no benchmark point gave a model: simulate more events"
            yield count(method, syst, data.weights, data.sample, point.summaries, reason=reason)
            continue
        scores, cuts, names = np.empty(len(folds), np.float32), [], []
        for fold in range(point.source.n_folds):
            best = usable[int(np.argmax([own.cuts[syst][fold][1] for own in usable]))]
            scores[folds == fold] = best.scores[folds == fold]
            cuts.append(best.cuts[syst][fold][0])
            names.append(best.name)
        kept, floored = passes(scores, folds, cuts), sum(cut.set_by_floor for cut in cuts)
        passing = data.weights[kept], data.sample[kept]
        row = count(method, syst, *passing, point.summaries, folds_set_by_floor=floored)
        thresholds = tuple(cut.threshold for cut in cuts)
        update = {"fold_choices": tuple(names), "fold_thresholds": thresholds}
        yield row.model_copy(update=update | {"note": no_cut_note(cuts)})
