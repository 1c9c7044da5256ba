"""One signal and all backgrounds, side by side, with their folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np

from hepgrove.arrays import Array, Bools, Floats
from hepgrove.errors import HepgroveError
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


def refuse_repeated_events(source: Source, columns: Sequence[str]) -> None:
    """A twin in the training set would make a held-out event look easy, and inflate Z."""
    data = load(source)
    hashes = np.zeros(len(data.x), dtype=np.uint64)
    for values in source.read(*columns).values():
        hashes = (hashes ^ values.view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    order = np.argsort(hashes, kind="stable")
    if len(repeats := np.flatnonzero(hashes[order[1:]] == hashes[order[:-1]])):
        first, second = (
            f"entry {data.entry[i]} of {data.file_labels[data.file[i]]} "
            f"({source.samples[data.sample[i]]})"
            for i in order[repeats[0] : repeats[0] + 2]
        )
        raise HepgroveError(
            f"{len(repeats):,} selected events are repeats, such as {first} and {second}, so "
            "models would be tested on what they were trained on: list each event once, and give "
            "each simulation job its own seed"
        )
