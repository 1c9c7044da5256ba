"""One signal and all backgrounds, side by side, with their folds."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np

from hepgrove.arrays import Array, Bools, Floats
from hepgrove.learn.folds import assign_folds
from hepgrove.study.plan import Plan
from hepgrove.study.select import Selection, Table


@dataclass(frozen=True)
class Dataset:
    x: Floats
    is_signal: Bools
    weights: Floats
    folds: Array
    sample: Array  # Positions in `Source.samples`.
    file: Array  # Positions in `file_labels`.
    entry: Array
    file_labels: tuple[str, ...]


@dataclass(frozen=True)
class Source:
    """All that it takes to load a dataset, small enough to send to a worker."""

    samples: tuple[str, ...]  # The signal first.
    tables: tuple[Table, ...]
    features: tuple[str, ...]
    n_folds: int
    seed: int

    @classmethod
    def of(cls, signal: str, plan: Plan, selection: Selection) -> Self:
        # Sorted, so that the order of the study file does not change a model.
        samples = (signal, *sorted(plan.study.backgrounds))
        tables = tuple(selection.tables[name] for name in samples)
        return cls(samples, tables, plan.features, plan.study.folds, plan.study.seed)

    def read(self, *names: str) -> dict[str, Array]:
        parts = [table.read(*names) for table in self.tables]
        return {name: np.concatenate([part[name] for part in parts]) for name in names}


@lru_cache(maxsize=1)
def load(source: Source) -> Dataset:
    """Consecutive fits in a worker mostly share their signal, so the last dataset is kept."""
    labels: list[str] = []
    runs = []  # The rows of each file are consecutive.
    for position, (name, table) in enumerate(zip(source.samples, source.tables, strict=True)):
        rows = table.read("file", "entry")
        files, entries = rows["file"], rows["entry"]
        changes = np.flatnonzero(files[1:] != files[:-1]) + 1
        for start, stop in pairwise([0, *changes, len(files)] if len(files) else []):
            folds = assign_folds(
                name, files[start], entries[start:stop], n_folds=source.n_folds, seed=source.seed
            )
            labels.append(files[start])
            runs.append((position, folds))
    sizes = [len(folds) for _, folds in runs]
    sample = np.repeat(np.array([position for position, _ in runs], dtype=np.int32), sizes)
    columns = source.read(*source.features, "weight", "entry")
    return Dataset(
        x=np.column_stack([columns[name] for name in source.features]),
        is_signal=sample == 0,
        weights=columns["weight"],
        folds=np.concatenate([np.zeros(0, dtype=np.int8), *(folds for _, folds in runs)]),
        sample=sample,
        file=np.repeat(np.arange(len(runs), dtype=np.int32), sizes),
        entry=columns["entry"],
        file_labels=tuple(labels),
    )
