"""One model for the whole plane, with the masses among its inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from hepgrove.arrays import Floats
from hepgrove.errors import HepgroveError, blaming
from hepgrove.execution.executor import Executor
from hepgrove.learn.base import Learner, require_finite
from hepgrove.scan.plane import Plane
from hepgrove.scan.scorers import Scorer
from hepgrove.study import dataset
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.plan import Plan
from hepgrove.study.train import learner_key

NAME = "parametric"
_MORE_TREES = 4  # Times the learner's default, since it has more to learn.
_BACKGROUND_COPIES = 2


@dataclass(frozen=True)
class _Fit:
    source: Source
    inputs: tuple[Mapping[str, float], ...]  # Of each signal.
    learner: Learner
    fold: int | None
    cached: Path


def inputs_at(plane: Plane, point: str) -> dict[str, float]:
    """The parameters and, since trees cannot subtract, the mass gaps between them."""
    own = dict(zip(plane.parameters, plane.points[point], strict=True))
    return own | {f"{a}_minus_{b}": own[a] - own[b] for a, b in combinations(own, 2)}


def with_inputs(x: Floats, values: Floats) -> Floats:
    return np.hstack([x, np.broadcast_to(np.float32(values), (len(x), np.shape(values)[-1]))])


def learners_of(plan: Plan, plane: Plane) -> dict[str, Learner]:
    """All but cuts, which cannot depend on the masses and are found for benchmarks."""
    if taken := {*plan.features} & {*inputs_at(plane, plane.trainable[0])}:
        raise HepgroveError(f"'{min(taken)}' is both a parameter and a feature: rename one")
    found = {}
    for method, learner in plan.learners.items():
        if learner.threshold is not None:
            continue
        if learner.is_low_level:
            raise HepgroveError(
                f"learners.{method}: a parametric model takes no tracks and towers: remove it, or "
                "use 'mode: benchmarks'"
            )
        if learner.per_systematic:
            raise HepgroveError(
                f"learners.{method}: a parametric scan has no one Z to train for: remove "
                "'objective' and 'early_stopping_rounds'"
            )
        count = learner.tree_count
        more = (
            {count: _MORE_TREES * learner.params[count]}
            if count and count not in learner.given
            else {}
        )
        found[method] = learner.with_params(more)
    return found


def train(
    learners: Mapping[str, Learner],
    source: Source,
    plane: Plane,
    folder: Folder,
    executor: Executor,
) -> list[Scorer]:
    if not learners:
        folder.publish(NAME, {})
        return []
    data = dataset.load(source)
    require_finite(data.x, source.features, may_be_missing=source.missing is not None)
    inputs = tuple(inputs_at(plane, name) for name in source.signals)
    # A signal's cross-section and the luminosity do not enter.
    shares = (data.weights / _totals(data, len(inputs), np.abs(data.weights))).astype(np.float32)
    events = digest(
        data.x, data.sample, shares, data.folds, source.features, source.missing, inputs
    )
    fits = {}
    for method, learner in learners.items():
        key = learner_key(source, learner, None)
        for fold in (*range(source.n_folds), None):
            cached = folder.cached("fits", digest(events, key, fold), ".onnx")
            fits[method, fold] = _Fit(source, inputs, learner, fold, cached)
    missing = [fit for fit in fits.values() if not fit.cached.exists()]
    executor.run(_fit, missing, label="Training", seconds=1e-4 * len(data.x) * len(missing))
    outputs = {folder.model(NAME, *key): Output.copy_of(fit.cached) for key, fit in fits.items()}
    folder.publish(NAME, outputs)
    paths = {method: [fits[method, k].cached for k in range(source.n_folds)] for method in learners}
    return [Scorer(NAME, method, None, None, (*own,), own[0].name) for method, own in paths.items()]


def _totals(data: dataset.Dataset, n_signals: int, values: Floats) -> Floats:
    """For each event, the sum of `values` over its signal point, or over all backgrounds."""
    place = np.minimum(data.sample, n_signals)
    return np.maximum(np.bincount(place, values), np.finfo(np.float64).tiny)[place]


def _fit(fit: _Fit) -> None:
    """Every point weighs the same, and the background is given the points' masses at random.

    The masses alone then tell nothing about an event's class.
    """
    source, data, n_signals = fit.source, dataset.load(fit.source), len(fit.inputs)
    power = 1 if fit.learner.preset == "paper" else 2  # The learner takes the root of the weights.
    used = np.maximum(data.weights, 0) ** (1 / power)
    weights = (used / _totals(data, n_signals, used)).astype(np.float32) ** power
    seen = data.folds != (-1 if fit.fold is None else fit.fold)
    signal, background = (np.flatnonzero(seen & own) for own in (data.is_signal, ~data.is_signal))
    rows = np.concatenate([signal, np.tile(background, _BACKGROUND_COPIES)])
    filled = np.unique(data.sample[signal]) if len(signal) else np.zeros(1, dtype=np.intp)
    drawn = np.random.default_rng(source.seed).choice(filled, len(rows) - len(signal))
    values = np.array([list(own.values()) for own in fit.inputs])
    with blaming("the parametric model"):
        fit.learner.fit(
            with_inputs(data.x[rows], values[np.append(data.sample[signal], drawn)]),
            np.arange(len(rows)) < len(signal),
            weights[rows],
            feature_names=(*source.features, *fit.inputs[0]),
            seed=source.seed,
            groups=data.groups[rows],
            missing=source.missing,
            always=[*fit.inputs[0]],
        ).save(fit.cached)
