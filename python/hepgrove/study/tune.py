"""Tuning: one search for each fold's model, which never sees that fold, and one for the final."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hepgrove import files
from hepgrove.arrays import Bools, Floats
from hepgrove.errors import HepgroveError, resolve
from hepgrove.execution.executor import Executor
from hepgrove.learn.base import Learner
from hepgrove.learn.margins import signal_margin
from hepgrove.learn.tuning import Trial, next_trial
from hepgrove.learn.weights import Untrainable
from hepgrove.stats.smooth import SmoothZ
from hepgrove.study import census, dataset, trials
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder, digest, lasting_digest
from hepgrove.study.plan import Plan, Variant
from hepgrove.study.results import Tuning
from hepgrove.study.select import Selection
from hepgrove.study.trials import Search

DEFAULT_MINUTES = 10.0
_CUT_WIDTH = 0.2  # Of the soft cut, in the log-odds of the signal efficiency.


@dataclass(frozen=True)
class Step:
    """One more trial of one search."""

    source: Source
    learner: Learner
    syst: float
    fold: int | None
    path: Path
    blank: Search
    deadline: float
    cached: Path = Path()  # Only shows the progress.

    @property
    def search(self) -> Search:
        return Search.load(self.path) or self.blank


class _OutOfTime(Exception):
    pass


def tune(
    plan: Plan,
    selection: Selection,
    folder: Folder,
    executor: Executor,
    *,
    minutes: float | None,
    n_trials: int | None,
    signals: Sequence[str],
    methods: Sequence[str],
) -> list[Tuning]:
    if minutes is None:
        minutes = math.inf if n_trials else DEFAULT_MINUTES
    deadline = time.time() + 60 * minutes
    variants = _tunable(plan, methods)
    named = [Source.of(name, plan, selection) for name in plan.study.signals_for(signals or True)]
    checked = zip(named, census.take(plan, named, folder, executor), strict=True)
    sources = [source for source, found in checked if not found.reason]
    steps = [s for own in sources for v in variants for s in _steps(plan, own, v, folder, deadline)]
    if not steps:
        raise HepgroveError("the preselection leaves no signal or no background to tune on")

    # In rounds, so that all searches have come equally far whenever the time ends.
    while time.time() < deadline:
        counts = [len(step.search.trials) for step in steps]
        if min(counts) >= (n_trials or math.inf):
            break
        due = [
            replace(step, cached=folder.cached("trials", digest(str(step.path), count), ""))
            for step, count in zip(steps, counts, strict=True)
            if count == min(counts)
        ]
        label = f"Tuning, trial {min(counts) + 1}"
        executor.run(_step, due, label=label, seconds=2.0 * len(due))
    found = (trials.outcome(source, variant, folder) for source in sources for variant in variants)
    if not (tuned := [outcome for outcome in found if outcome]):
        raise HepgroveError("no trial finished in time: give more --minutes")
    return tuned


def _tunable(plan: Plan, methods: Sequence[str]) -> list[Variant]:
    if plan.study.folds < 3:
        raise HepgroveError(
            "tuning trains and tests without the quoted fold: set 'folds' to 3 or more"
        )
    named = [resolve(name, plan.learners, "method") for name in methods]
    variants = [v for v in plan.variants if v.tune and (not named or v.method in named)]
    if not variants or {*named} - {variant.method for variant in variants}:
        raise HepgroveError(
            "there is nothing to tune: name a tree learner without 'tune: false', and leave out of "
            "its 'params' those that are to be tuned"
        )
    return variants


def _steps(
    plan: Plan, source: Source, variant: Variant, folder: Folder, deadline: float
) -> Iterator[Step]:
    data = dataset.load(source)
    syst = plan.study.headline_syst if variant.syst is None else variant.syst
    x = data.inputs.columns(variant.learner.features_among(source.features))
    particles = data.particle_arrays if variant.learner.is_low_level else ()
    yields = data.weights, data.groups.index, source.class_systematics, syst
    goal = lasting_digest(x, *yields, *particles)
    blank = Search(folds=trials.folds_key(source, variant), goal=goal)
    for fold, path in trials.paths(source, variant, folder).items():
        if (stored := Search.load(path)) and (stored.folds, stored.goal) != (blank.folds, goal):
            folder.set_aside(path)
        yield Step(source, variant.learner, syst, fold, path, blank, deadline)


def _step(step: Step) -> None:
    search, started = step.search, time.time()
    tested = [fold for fold in range(step.source.n_folds) if fold != step.fold]
    with suppress(_OutOfTime):
        params, z, pruned = next_trial(
            step.learner,
            search.trials,
            lambda learner: _held_out_z(step, learner, tested),
            steps=len(tested),
            seed=int(lasting_digest(step.source.seed, step.fold, len(search.trials))[:7], 16),
        )
        trial = Trial(params=params, z=z, pruned=pruned, seconds=round(time.time() - started, 2))
        search.model_copy(update={"trials": (*search.trials, trial)}).save(step.path)
    files.write_bytes(step.cached, b"")


def _held_out_z(step: Step, learner: Learner, tested: list[int]) -> Iterator[float]:
    """After each fold, the smooth Z of all so far."""
    source, data = step.source, dataset.load(step.source)
    scores, done = np.zeros(len(data.x)), np.zeros(len(data.x), dtype=bool)
    for n_done, fold in enumerate(tested, 1):
        if time.time() > step.deadline:
            raise _OutOfTime
        own = data.folds == fold
        seen = np.isin(data.folds, tested) & ~own
        with suppress(Untrainable):  # Its events then all score alike.
            model = source.fit(learner, seen, (len(tested) - 1) / source.n_folds, step.syst)
            scores[own] = _by_efficiency(
                signal_margin(model, data.inputs[own]), data.is_signal[own]
            )
        done |= own
        weights = data.weights[done] * source.n_folds / n_done
        smooth = SmoothZ(data.is_signal[done], weights, data.groups[done], step.syst)
        yield smooth.best(scores[done], width=_CUT_WIDTH)[0] if done.any() else 0.0


def _by_efficiency(margins: Floats, is_signal: Bools) -> Floats:
    """The log-odds of the share of signal events that score lower: one scale for any model."""
    signal = np.sort(margins[is_signal])
    lower = sum(np.searchsorted(signal, margins, side) for side in ("left", "right")) / 2
    return np.asarray(np.log((lower + 0.5) / (len(signal) - lower + 0.5)))
