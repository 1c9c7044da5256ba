"""The second stage: fold models, their held-out scores, and one model for new data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from hepgrove.errors import blaming
from hepgrove.execution.executor import Executor
from hepgrove.learn.base import Learner, require_finite
from hepgrove.learn.margins import aligned, signal_margin
from hepgrove.learn.models import load_model
from hepgrove.learn.weights import Untrainable, training_weights
from hepgrove.study import dataset, trials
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
    reference: "Fit | None"  # Whose scale the margins take.
    cached: Path  # Written last: the scores, or the reason why there is no model.
    seconds: float

    @property
    def model(self) -> Path:
        return self.cached.with_suffix(".onnx")


def train(plan: Plan, selection: Selection, folder: Folder, executor: Executor) -> Training:
    fits: dict[tuple[str, str], list[Fit]] = {}
    reasons: dict[tuple[str, str], str] = {}
    tuning = []
    for signal in plan.study.signals:
        source = Source.of(signal, plan, selection)
        try:
            events = check_events(plan, source)
        except Untrainable as error:
            reasons |= {(signal, variant.name): str(error) for variant in plan.variants}
            continue
        for variant in plan.variants:
            tuned = trials.outcome(source, variant, folder) if variant.tune else None
            tuning += [tuned] if tuned else []
            fits[signal, variant.name] = _plan_fits(source, variant, tuned, events, folder)

    jobs = {fit.cached: fit for own in fits.values() for fit in own if not fit.cached.exists()}
    slow_first = sorted(jobs.values(), key=lambda fit: -fit.seconds)
    for waits in (False, True):
        ready = [fit for fit in slow_first if bool(fit.reference) == waits]
        executor.run(_fit, ready, label="Training", seconds=sum(fit.seconds for fit in slow_first))

    scores, outputs = {}, {}
    for (signal, name), own in fits.items():
        if failures := [
            reason for fit in own for _, reason in arrow.read_batches(fit.cached) if reason
        ]:
            reasons[signal, name] = failures[0]
            continue
        key = digest([fit.cached.name for fit in own], [t.key for t in own[0].source.tables])
        scores[signal, name] = Table(folder.scores(signal, name), key)
        outputs[folder.scores(signal, name)] = Output(key, partial(_write_scores, fits=own))
        outputs |= {folder.model(signal, name, f.fold): Output.copy_of(f.model) for f in own}
    folder.publish("train", outputs)
    return Training(
        scores, reasons, tuning, [name for name, own in fits.items() if own[0].reference]
    )


def check_events(plan: Plan, source: Source) -> str:
    """Their key covers what a learner is given, so a new luminosity trains nothing."""
    data = dataset.load(source)
    with blaming(plan.study.path.name):
        require_finite(data.x, source.features, may_be_missing=source.missing is not None)
        if plan.learners:
            dataset.refuse_repeated_events(source, plan.columns)
    for role, members in (("signal", data.is_signal), ("background", ~data.is_signal)):
        if data.weights[members].sum() <= 0:
            raise Untrainable(f"the preselection leaves no {role}: simulate more events")
    relative = training_weights(data.weights, data.is_signal, root=False)
    return digest(data.x, data.is_signal, relative, data.folds, source.features, source.missing)


def learner_key(source: Source, learner: Learner, syst: float | None) -> str:
    """All that a fit depends on, besides the events of `check_events`."""
    data = dataset.load(source)
    return digest(
        [type(learner).__name__, sorted(learner.params.items()), learner.preset, source.seed],
        version_of(learner.library),
        [table.key for table in source.tables] if learner.is_low_level else None,
        data.groups.index if learner.is_multiclass or learner.per_systematic else None,
        *((data.weights, source.class_systematics, syst) if learner.per_systematic else ()),
    )


def _plan_fits(
    source: Source, variant: Variant, tuned: Tuning | None, events: str, folder: Folder
) -> list[Fit]:
    """Each fold's, then that of the model for new data."""
    learners = [variant.learner] * (source.n_folds + 1)
    if tuned and tuned.is_current:
        learners = [variant.learner.with_params(p) for p in (*tuned.fold_params, tuned.params)]
    keys = [learner_key(source, learner, variant.syst) for learner in learners]
    seconds = 0.2 + 1e-6 * variant.learner.microseconds_per_event * len(dataset.load(source).x)

    def fit(fold: int | None, reference: Fit | None) -> Fit:
        place = -1 if fold is None else fold
        key = digest(events, keys[place], fold, reference and reference.cached.name)
        cached = folder.cached("fits", key, ".arrow")
        return Fit(source, learners[place], variant.syst, fold, reference, cached, seconds)

    final = fit(None, None)
    scales_differ = (
        len(set(keys)) > 1 or variant.learner.per_systematic or variant.learner.stops_early
    )
    reference = final if scales_differ and variant.learner.threshold is None else None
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
        if fit.reference and fit.reference.model.exists():
            model = aligned(
                model, load_model(fit.reference.model), data.inputs[seen & data.is_signal]
            )
        model.save(fit.model)
        if fit.fold is not None:
            # Its own fold, then one that it was trained on, for the overtraining check.
            folds = fit.fold, (fit.fold + 1) % source.n_folds
            rows = np.concatenate([np.flatnonzero(data.folds == k) for k in folds])
            margins = signal_margin(model, data.inputs[rows])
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
