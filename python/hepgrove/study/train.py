"""The second stage: fold models, their held-out scores, and one model for new data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hepgrove.execution.executor import Executor
from hepgrove.learn.base import Learner
from hepgrove.learn.margins import aligned, signal_margin
from hepgrove.learn.models import load_model
from hepgrove.learn.weights import Untrainable
from hepgrove.study import census, dataset, trials
from hepgrove.study.census import Census
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.plan import Plan, Variant
from hepgrove.study.results import Tuning
from hepgrove.study.select import Selection, Table
from hepgrove.study.versions import version_of
from hepgrove.tables import arrow


@dataclass(frozen=True)
class Training:
    """By signal and variant, either its scores or the reason why it has no model."""

    scores: Mapping[tuple[str, str], Table]
    reasons: Mapping[tuple[str, str], str]
    tuning: Sequence[Tuning]
    unlike: Collection[tuple[str, str]]  # Those whose models differ in more than their events.


@dataclass(frozen=True)
class Fit:
    source: Source
    learner: Learner
    syst: float | None
    fold: int | None  # The fold that is held out. None for the model for new data.
    reference: Path | None  # The model whose scale the margins take.
    seconds: float
    model: Path
    cached: Path  # Written last: the scores, or the reason why there is no model.


@dataclass(frozen=True)
class _Scores:
    source: Source
    folds: tuple[Path, ...]  # What each fold's fit cached.
    cached: Path


def train(plan: Plan, selection: Selection, folder: Folder, executor: Executor) -> Training:
    fits: dict[tuple[str, str], list[Fit]] = {}
    reasons: dict[tuple[str, str], str] = {}
    tuning = []
    sources = [Source.of(signal, plan, selection) for signal in plan.study.signals]
    for source, found in zip(sources, census.take(plan, sources, folder, executor), strict=True):
        for variant in plan.variants:
            if found.reason:
                reasons[source.samples[0], variant.name] = found.reason
                continue
            tuned = trials.outcome(source, variant, folder) if variant.tune else None
            tuning += [tuned] if tuned else []
            fits[source.samples[0], variant.name] = _plan_fits(
                source, variant, tuned, found, folder
            )

    jobs = {fit.cached: fit for own in fits.values() for fit in own if not fit.cached.exists()}
    slow_first = sorted(jobs.values(), key=lambda fit: -fit.seconds)
    for waits in (False, True):
        ready = [fit for fit in slow_first if bool(fit.reference) == waits]
        executor.run(_fit, ready, label="Training", seconds=sum(fit.seconds for fit in slow_first))

    scores, outputs, tables = {}, {}, []
    for (signal, name), own in fits.items():
        if failures := [why for fit in own for _, why in arrow.read_batches(fit.cached) if why]:
            reasons[signal, name] = failures[0]
            continue
        key = digest([fit.cached.name for fit in own], own[0].source.key)
        folds = tuple(fit.cached for fit in own[:-1])
        tables.append(_Scores(own[0].source, folds, folder.cached("scores", key, ".parquet")))
        scores[signal, name] = Table(folder.scores(signal, name), key)
        outputs[folder.scores(signal, name)] = Output.copy_of(tables[-1].cached)
        outputs |= {folder.model(signal, name, f.fold): Output.copy_of(f.model) for f in own}
    missing = list({table.cached: table for table in tables if not table.cached.exists()}.values())
    executor.run(_write_scores, missing, label="Scoring", seconds=0.05 * len(missing))
    folder.publish("train", outputs)
    return Training(
        scores, reasons, tuning, [name for name, own in fits.items() if own[0].reference]
    )


def learner_key(source: Source, learner: Learner, syst: float | None) -> str:
    """All that a fit depends on, besides its events."""
    params = sorted(item for item in learner.params.items() if item[0] != "features")
    return digest(
        [type(learner).__name__, params, learner.preset, source.seed],
        learner.features_among(source.features),
        version_of(learner.library),
        source.class_of_sample if learner.is_multiclass or learner.per_systematic else None,
        *((source.class_systematics, syst) if learner.per_systematic else ()),
    )


def _plan_fits(
    source: Source, variant: Variant, tuned: Tuning | None, found: Census, folder: Folder
) -> list[Fit]:
    """Each fold's, then that of the model for new data."""
    untuned = variant.learner
    learners = [untuned] * (source.n_folds + 1)
    if tuned and tuned.is_current:
        learners = [untuned.with_params(p) for p in (*tuned.fold_params, tuned.params)]
    keys = [learner_key(source, learner, variant.syst) for learner in learners]
    events = (
        found.events,
        [(name, found.features[name]) for name in untuned.features_among(source.features)],
        found.yields * untuned.per_systematic,
        found.particles * untuned.is_low_level,
    )
    seconds = 0.2 + 1e-6 * untuned.microseconds_per_event * found.n_events

    def fit(fold: int | None, reference: Path | None) -> Fit:
        place = -1 if fold is None else fold
        key = digest(events, keys[place], fold, reference and reference.name)
        paths = (folder.cached("fits", key, suffix) for suffix in (".onnx", ".arrow"))
        return Fit(source, learners[place], variant.syst, fold, reference, seconds, *paths)

    final = fit(None, None)
    scales_differ = len(set(keys)) > 1 or untuned.per_systematic or untuned.stops_early
    reference = final.model if scales_differ and untuned.threshold is None else None
    return [*(fit(fold, reference) for fold in range(source.n_folds)), final]


def _fit(fit: Fit) -> None:
    source, data = fit.source, dataset.load(fit.source)
    seen = data.folds != (-1 if fit.fold is None else fit.fold)
    share = 1 if fit.fold is None else 1 - 1 / source.n_folds
    margins, reason = np.zeros(0, dtype=np.float32), None
    try:
        model = source.fit(fit.learner, seen, share, fit.syst)
    except Untrainable as error:
        reason = str(error)
    else:
        if fit.reference and fit.reference.exists():
            model = aligned(model, load_model(fit.reference), data.inputs[seen & data.is_signal])
        model.save(fit.model)
        if fit.fold is not None:
            # Its own fold, then one that it was trained on, for the overtraining check.
            folds = fit.fold, (fit.fold + 1) % source.n_folds
            rows = np.concatenate([np.flatnonzero(data.folds == k) for k in folds])
            margins = signal_margin(model, data.inputs[rows])
    arrow.write_batches(fit.cached, [({"margin": margins}, reason)])


def _write_scores(job: _Scores) -> None:
    source, data = job.source, dataset.load(job.source)
    held_out, seen = np.empty((2, len(data.x)), dtype=np.float32)
    for fold, path in enumerate(job.folds):
        ((columns, _),) = arrow.read_batches(path)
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
    arrow.write_parquet(job.cached, [table], {"seed": source.seed, "folds": source.n_folds})
