"""The stored trials of ``hepgrove tune``, and the parameters that they give each fold."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel

from hepgrove import files
from hepgrove.learn.tuning import Trial, best_trial
from hepgrove.study import dataset
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder, lasting_digest
from hepgrove.study.plan import Variant
from hepgrove.study.results import Tuning


class Search(BaseModel):
    """The trials for one model. None of them saw the fold that the model will score."""

    format: Literal[1] = 1
    folds: str  # The key of `folds_key`. Under another, a trial may have seen that fold.
    goal: str  # The key of all that its Z depends on. Under another, Zs cannot be compared.
    trials: tuple[Trial, ...] = ()

    @classmethod
    def load(cls, path: Path) -> Self | None:
        return files.read_record(path, cls.model_validate_json) if path.exists() else None

    def save(self, path: Path) -> None:
        files.write_bytes(path, self.model_dump_json(indent=1).encode())


def paths(source: Source, variant: Variant, folder: Folder) -> dict[int | None, Path]:
    """By the fold that is left out, which is None for the model for new data."""
    folds = (*range(source.n_folds), None)
    return {fold: folder.tuning(source.samples[0], variant.name, fold) for fold in folds}


def folds_key(source: Source, variant: Variant) -> str:
    """Stored searches are valid only with this exact function, so it must never change."""
    data, learner = dataset.load(source), variant.learner
    given = sorted(item for item in learner.given.items() if item[0] != "features")
    method = [type(learner).__name__, given, learner.preset]
    events = [source.samples, data.file_labels, learner.features_among(source.features)]
    return lasting_digest(method, events, data.file, data.entry, data.folds)


def outcome(source: Source, variant: Variant, folder: Folder) -> Tuning | None:
    """None if the variant was never tuned."""
    found = [Search.load(path) for path in paths(source, variant, folder).values()]
    if not any(found):
        return None
    key = folds_key(source, variant)
    trials = [search.trials if search and search.folds == key else () for search in found]
    winners = [best_trial(own) for own in trials]
    *fold_params, params = (winner.params if winner else {} for winner in winners)
    return Tuning(
        signal=source.samples[0],
        method=variant.name,
        is_current=any(trials),
        trials=tuple(map(len, trials)),
        pruned=sum(trial.pruned for own in trials for trial in own),
        params=params,
        fold_params=tuple(fold_params),
    )
