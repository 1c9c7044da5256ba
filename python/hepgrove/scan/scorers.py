"""The fold models that a scan's points choose from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hepgrove.errors import HepgroveError, blaming, resolve
from hepgrove.execution.executor import Executor
from hepgrove.learn.cuts import Cuts
from hepgrove.study import train as training
from hepgrove.study.dataset import Source
from hepgrove.study.evaluate import settings_of
from hepgrove.study.finished import Finished
from hepgrove.study.folder import Folder, digest
from hepgrove.study.plan import Plan
from hepgrove.study.select import Selection

# What must be equal for another study's models to see the same inputs.
_SHARED_SETTINGS = ("features", "selection", "define", "preselection", "missing", "folds")


@dataclass(frozen=True)
class Scorer:
    name: str  # The point that it was trained for.
    method: str
    syst: float | None  # If it was trained for one.
    threshold: float | None  # If training settled the cut too.
    models: tuple[Path, ...]  # By the fold that each did not see.
    key: str


def joined(sources: Sequence[Source]) -> Source:
    """Several signals, then their backgrounds."""
    first = sources[0]
    return replace(
        first,
        samples=(*(source.samples[0] for source in sources), *first.samples[1:]),
        tables=(*(source.tables[0] for source in sources), *first.tables[1:]),
        class_of_sample=(0,) * len(sources) + first.class_of_sample[1:],
        n_signals=len(sources),
    )


def of_benchmarks(
    names: Sequence[str], plan: Plan, selection: Selection, folder: Folder, executor: Executor
) -> list[Scorer]:
    """Trained and exported as in any study."""
    study = plan.study
    samples = {name: study.samples[name] for name in (*names, *study.backgrounds)}
    own = replace(plan, study=study.model_copy(update={"samples": samples}))
    trained = training.train(own, selection, folder, executor)
    return [
        Scorer(
            name,
            variant.method,
            variant.syst,
            variant.learner.threshold,
            tuple(folder.model(name, variant.name, fold) for fold in range(study.folds)),
            trained.scores[name, variant.name].key,
        )
        for name in names
        for variant in plan.variants
        if (name, variant.name) in trained.scores
    ]


def finished_folder(plan: Plan) -> Path:
    return plan.study.path.parent / Path(str(plan.study.scan.models)).expanduser()


def of_finished(plan: Plan) -> tuple[list[Scorer], Source]:
    """Those of another study's folder, and the events that they were trained on."""
    study = plan.study
    with blaming(f"{study.path.name}: scan.models"):
        finished = Finished.open(finished_folder(plan))
        old, now = finished.results, settings_of(plan)
        for key in _SHARED_SETTINGS:
            if _plain(old.settings.get(key)) != _plain(now[key]):
                raise HepgroveError(
                    f"that study has {key} = {old.settings.get(key)}: use the same in this one"
                )
        named = [resolve(name, old.signals, "signal") for name in study.scan.train or old.signals]
        scorers = {}
        for row in (row for row in old.results if row.signal in named and row.fold_thresholds):
            model = row.model or row.method
            paths = tuple(finished.folder.model(row.signal, model, k) for k in range(study.folds))
            syst = None if model == row.method else row.syst
            key = digest(*(path.read_bytes() for path in paths))
            threshold = Cuts.threshold if row.cuts else None
            scorers[paths] = Scorer(row.signal, row.method, syst, threshold, paths, key)
        if not scorers:
            raise HepgroveError("that study has no models: name one with learners")
    tables = {name: finished.table(name) for name in old.samples}
    return list(scorers.values()), joined([finished.source(n, old.samples, tables) for n in named])


def _plain(setting: object) -> object:
    """As it is after a trip through JSON, and without what an earlier version did not store."""
    if isinstance(setting, dict):
        return {
            key: value
            for key, value in setting.items()
            if key not in ("extended", "constituents", "chi2_features") and value is not None
        } or None
    return list(setting) if isinstance(setting, tuple) else setting
