"""The default model: the mean log-odds of a few small networks and of boosted trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from hepgrove.arrays import Array, Bools, Floats
from hepgrove.execution.executor import Executor
from hepgrove.forest.forest import Forest
from hepgrove.learn.lightgbm import LightGBM
from hepgrove.study.dataset import event_hashes
from hepgrove.study.folder import Folder, digest
from hepgrove.study.versions import version_of
from hepgrove.surrogate import calibration, graph, network
from hepgrove.surrogate.model import Surrogate
from hepgrove.surrogate.network import CurveNetwork, Pieces
from hepgrove.surrogate.points import Labelled
from hepgrove.surrogate.records import Fitted
from hepgrove.tables import arrow

_NETWORKS, _FOLDS = 6, 5
_HELD_OUT = 7000  # Points. Folds are left out in turn until this many have a held-out score.
_TREES = {"n_estimators": 250, "num_leaves": 63, "learning_rate": 0.12, "colsample_bytree": 0.7}
_SECONDS_PER_STEP = 1e-3


@dataclass(frozen=True)
class _Job:
    x: Floats
    allowed: Bools
    seed: int
    cached: Path


def fit(points: Labelled, seed: int, folder: Folder, executor: Executor) -> Fitted:
    """The model is trained on all points. Its confidence comes from twins that saw four fifths."""
    signed = np.flatnonzero((points.x.min(axis=0) < 0) & (points.x.max(axis=0) > 0))
    x = np.hstack([points.x, np.abs(points.x[:, signed])])
    folds = _folds(points, seed)
    held = range(min(-(-_HELD_OUT * _FOLDS // len(x)), _FOLDS))
    members = {
        fold: _jobs(x[folds != fold], points.allowed[folds != fold], seed, folder)
        for fold in (-1, *held)
    }
    missing = [job for jobs in members.values() for job in jobs if not job.cached.exists()]
    seconds = sum(_SECONDS_PER_STEP * network.steps_for(len(job.x)) for job in missing)
    executor.run(_train, missing, label="Training", seconds=seconds)

    def assembled(fold: int, curve: tuple[Floats, Floats]) -> bytes:
        trees, networks = _load(members[fold])
        return graph.build(points.names, points.x, curve, trees, signed, networks)

    scores = np.full(len(x), np.nan, dtype=np.float32)
    for fold in held:
        twin = Surrogate(assembled(fold, (np.arange(2.0), np.arange(2.0))))
        scores[folds == fold] = twin.predict(points.x[folds == fold]).score
    known = ~np.isnan(scores)
    final = assembled(-1, calibration.logistic(scores[known], points.allowed[known]))
    rows = np.random.default_rng(0).permutation(len(x))[:1000]
    return Fitted(final, scores, rows, _own_scores(members[-1], x[rows]))


def _folds(points: Labelled, seed: int) -> Array:
    """Each class is spread evenly, so that a small table leaves both to every fit."""
    hashes = event_hashes([*points.x.T, np.full(len(points.x), seed, dtype=np.uint32)])
    return np.lexsort((hashes, points.allowed)).argsort() % _FOLDS


def _jobs(x: Floats, allowed: Bools, seed: int, folder: Folder) -> list[_Job]:
    """The networks', then the trees'."""
    key = digest(x, allowed, version_of("lightgbm"))
    return [
        _Job(x, allowed, seed + i, folder.cached("surrogate", digest(key, seed + i), ending))
        for i, ending in enumerate([".arrow"] * _NETWORKS + [".onnx"])
    ]


def _train(job: _Job) -> None:
    with threadpool_limits(1):
        if job.cached.suffix == ".arrow":
            trained = network.fit(job.x, job.allowed, Pieces.of(job.x), job.seed)
            arrow.write_batches(job.cached, [({"values": trained.values}, None)])
            return
        leaf = min(max(len(job.x) // 100, 1), 20)
        own = {"min_child_samples": leaf, "reg_lambda": 1, "max_bin": 255}
        estimator = LightGBM(_TREES | own).estimator(len(job.x), job.seed)
        Forest.from_model(estimator.fit(job.x, job.allowed), rows=job.x).save(job.cached)


def _load(jobs: Sequence[_Job]) -> tuple[Forest, list[tuple[Pieces, CurveNetwork]]]:
    pieces = Pieces.of(jobs[0].x)
    stored = (columns for job in jobs[:-1] for columns, _ in arrow.read_batches(job.cached))
    networks = [CurveNetwork(len(pieces.starts), columns["values"].copy()) for columns in stored]
    return Forest.load(jobs[-1].cached), [(pieces, member) for member in networks]


def _own_scores(jobs: Sequence[_Job], x: Floats) -> Floats:
    """Without ONNX Runtime."""
    trees, networks = _load(jobs)
    mean = np.mean([member.layers(pieces.shares(x))[0][-1][:, 0] for pieces, member in networks], 0)
    margins = graph.TREE_SHARE * trees.margin(x) + (1 - graph.TREE_SHARE) * mean
    return np.asarray(0.5 + 0.5 * np.tanh(margins / 2))
