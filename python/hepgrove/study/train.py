"""The second stage: fold models, their held-out scores, and one model for new data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from hepgrove.errors import blaming
from hepgrove.execution.executor import Executor
from hepgrove.learn.base import Learner, require_finite
from hepgrove.learn.weights import Untrainable, training_weights
from hepgrove.study import dataset
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.plan import Plan
from hepgrove.study.select import Selection, Table
from hepgrove.study.versions import version_of
from hepgrove.tables import arrow


@dataclass(frozen=True)
class Training:
    """By signal and method, either its scores or the reason why it has no model."""

    scores: Mapping[tuple[str, str], Table]
    reasons: Mapping[tuple[str, str], str]


@dataclass(frozen=True)
class Fit:
    source: Source
    learner: Learner
    fold: int | None  # The fold that is held out. None for the model for new data.
    cached: Path  # Written last: the scores, or the reason why there is no model.
    seconds: float

    @property
    def model(self) -> Path:
        return self.cached.with_suffix(".onnx")


def train(plan: Plan, selection: Selection, folder: Folder, executor: Executor) -> Training:
    fits: dict[tuple[str, str], list[Fit]] = {}
    reasons: dict[tuple[str, str], str] = {}
    for signal in plan.study.signals:
        try:
            planned = _plan_fits(plan, Source.of(signal, plan, selection), folder)
            fits |= {(signal, method): own for method, own in planned.items()}
        except Untrainable as error:
            reasons |= {(signal, method): str(error) for method in plan.learners}

    jobs = {fit.cached: fit for own in fits.values() for fit in own if not fit.cached.exists()}
    slow_first = sorted(jobs.values(), key=lambda fit: -fit.seconds)
    executor.run(_fit, slow_first, label="Training", seconds=sum(f.seconds for f in slow_first))

    scores, outputs = {}, {}
    for (signal, method), own in fits.items():
        if failures := [
            reason for fit in own for _, reason in arrow.read_batches(fit.cached) if reason
        ]:
            reasons[signal, method] = failures[0]
            continue
        key = digest([fit.cached.name for fit in own], [t.key for t in own[0].source.tables])
        scores[signal, method] = Table(folder.scores(signal, method), key)
        outputs[folder.scores(signal, method)] = Output(key, partial(_write_scores, fits=own))
        outputs |= {folder.model(signal, method, f.fold): Output.copy_of(f.model) for f in own}
    folder.publish("train", outputs)
    return Training(scores, reasons)


def _plan_fits(plan: Plan, source: Source, folder: Folder) -> dict[str, list[Fit]]:
    """Fits are keyed on what the learner is given, so a new luminosity trains nothing."""
    data = dataset.load(source)
    with blaming(plan.study.path.name):
        require_finite(data.x, source.features)
        if plan.learners:
            dataset.refuse_repeated_events(source, plan.columns)
    for role, members in (("signal", data.is_signal), ("background", ~data.is_signal)):
        if data.weights[members].sum() <= 0:
            raise Untrainable(f"the preselection leaves no {role}: simulate more events")
    relative = training_weights(data.weights, data.is_signal, root=False)
    events = digest(data.x, data.is_signal, relative, data.folds, source.features)
    fits: dict[str, list[Fit]] = {}
    for method, learner in plan.learners.items():
        settings = [type(learner).__name__, sorted(learner.params.items()), learner.preset]
        seconds = 0.2 + 1e-6 * learner.microseconds_per_event * len(data.x)
        for fold in (*range(source.n_folds), None):
            key = digest(events, settings, version_of(learner.library), source.seed, fold)
            cached = folder.cached("fits", key, ".arrow")
            fits.setdefault(method, []).append(Fit(source, learner, fold, cached, seconds))
    return fits


def _fit(fit: Fit) -> None:
    source, data = fit.source, dataset.load(fit.source)
    seen = data.folds != (-1 if fit.fold is None else fit.fold)
    margins, reason = np.zeros(0, dtype=np.float32), None
    try:
        model = fit.learner.fit(
            data.x[seen],
            data.is_signal[seen],
            data.weights[seen],
            feature_names=source.features,
            seed=source.seed,
        )
    except Untrainable as error:
        reason = str(error)
    else:
        model.save(fit.model)
        if fit.fold is not None:
            # Its own fold, then one that it was trained on, for the overtraining check.
            rows = [data.x[data.folds == k] for k in (fit.fold, (fit.fold + 1) % source.n_folds)]
            margins = model.margin(np.concatenate(rows), threads=1)
    arrow.write_batches(fit.cached, [({"margin": margins}, reason)])


def _write_scores(path: Path, fits: Sequence[Fit]) -> None:
    source, data = fits[0].source, dataset.load(fits[0].source)
    held_out, seen = np.empty((2, len(data.x)), dtype=np.float32)
    for fold, fit in enumerate(fits[: source.n_folds]):
        ((columns, _),) = arrow.read_batches(fit.cached)
        own, following = data.folds == fold, data.folds == (fold + 1) % source.n_folds
        held_out[own], seen[following] = np.split(columns["margin"], [own.sum()])
    table = {
        "sample": arrow.text_column(source.samples, data.sample),
        "file": arrow.text_column(data.file_labels, data.file),
        "entry": data.entry,
        "weight": data.weights,
        "fold": data.folds,
        "margin": held_out,
        "training_margin": seen,
    }
    arrow.write_parquet(path, [table], {"seed": source.seed, "folds": source.n_folds})
