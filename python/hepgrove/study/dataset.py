"""One signal and all backgrounds, side by side, with their folds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from hepgrove.arrays import Array, Bools, Floats
from hepgrove.errors import HepgroveError
from hepgrove.learn.base import Learner
from hepgrove.learn.folds import assign_folds
from hepgrove.learn.inputs import Inputs
from hepgrove.learn.models import Model
from hepgrove.particles import ParticleFiles
from hepgrove.stats.groups import Groups
from hepgrove.study.plan import Plan
from hepgrove.study.results import SampleSummary
from hepgrove.study.select import Selection, Table
from hepgrove.tables import arrow


@dataclass(frozen=True)
class Dataset:
    x: Floats
    is_signal: Bools
    weights: Floats
    folds: Array
    groups: Groups
    sample: Array  # Positions in `Source.samples`.
    file: Array  # Positions in `file_labels`.
    entry: Array
    file_labels: tuple[str, ...]
    inputs: Inputs  # `x`, with its names and any particles.

    @property
    def particle_arrays(self) -> list[Array]:
        """For a key."""
        parts = () if self.inputs.particles is None else self.inputs.particles.parts
        return [own for part in parts for own in (part.offsets, part.values)]


@dataclass(frozen=True)
class Source:
    """All that it takes to load a dataset, small enough to send to a worker."""

    samples: tuple[str, ...]  # The signal first.
    tables: tuple[Table, ...]
    features: tuple[str, ...]
    n_folds: int
    seed: int
    classes: tuple[str, ...]  # The signal, then each background group that has events.
    class_of_sample: tuple[int, ...]
    class_systematics: tuple[float, ...]
    missing: float | None = field(default=None, compare=False)  # NaN would equal nothing.
    n_signals: int = 1

    @classmethod
    def of(cls, signal: str, plan: Plan, selection: Selection) -> Self:
        study, summaries = plan.study, selection.cutflows.samples
        return cls.assemble(
            signal,
            summaries,
            selection.tables,
            plan.features,
            study.folds,
            study.seed,
            study.missing,
        )

    @classmethod
    def assemble(
        cls,
        signal: str,
        summaries: Mapping[str, SampleSummary],
        tables: Mapping[str, Table],
        features: Sequence[str],
        n_folds: int,
        seed: int,
        missing: float | None = None,
    ) -> Self:
        # Sorted, so that the order of the study file does not change a model.
        backgrounds = {n: summaries[n] for n in sorted(summaries) if summaries[n].role != "signal"}
        filled = {s.group: s.systematic for s in backgrounds.values() if s.cutflow[-1].events}
        places = {group: place for place, group in enumerate(sorted(filled), 1)}
        return cls(
            samples=(signal, *backgrounds),
            tables=tuple(tables[name] for name in (signal, *backgrounds)),
            features=tuple(features),
            n_folds=n_folds,
            seed=seed,
            classes=(signal, *places),
            class_of_sample=(0, *(places.get(s.group, 0) for s in backgrounds.values())),
            class_systematics=(0.0, *(filled[group] for group in places)),
            missing=missing,
        )

    @property
    def signals(self) -> tuple[str, ...]:
        """One, except in a scan's training."""
        return self.samples[: self.n_signals]

    @property
    def key(self) -> list[Any]:
        """All that its dataset depends on."""
        own = self.samples, self.features, self.n_folds, self.seed, self.missing
        classes = self.classes, self.class_of_sample, self.class_systematics
        return [[table.key for table in self.tables], *own, *classes]

    @property
    def size(self) -> int:
        """Of its tables, in bytes."""
        return sum(table.path.stat().st_size for table in self.tables)

    def read(self, *names: str) -> dict[str, Array]:
        parts = [table.read(*names) for table in self.tables]
        return {name: np.concatenate([part[name] for part in parts]) for name in names}

    def fit(self, learner: Learner, rows: Bools, share: float, syst: float | None) -> Model:
        """Train on some `rows`, which stand for all since they are a random `share` of them."""
        data = load(self)
        inputs = data.inputs[rows]
        return learner.fit(
            inputs.x,
            data.is_signal[rows],
            data.weights[rows] / (share if learner.per_systematic else 1),
            feature_names=self.features,
            seed=self.seed,
            syst=syst or 0.0,
            groups=data.groups[rows],
            missing=self.missing,
            particles=inputs.particles,
        )


@lru_cache(maxsize=1)
def load(source: Source) -> Dataset:
    """Consecutive fits in a worker mostly share their signal, so the last dataset is kept."""
    labels: list[str] = []
    runs = []  # The rows of each file are consecutive.
    parts = [table.read("weight", "file", "entry") for table in source.tables]
    for position, (name, rows) in enumerate(zip(source.samples, parts, strict=True)):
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

    def column(name: str) -> Array:
        return np.concatenate([part[name] for part in parts])

    x, filled, particles = np.empty((len(sample), len(source.features)), np.float32), 0, None
    for table in source.tables:
        for block in arrow.read_rows(table.path, source.features):
            x[filled : (filled := filled + len(block))] = block
    if all(paths := [table.particles for table in source.tables]):
        particles = ParticleFiles([own for p in paths if p for own in arrow.read_particles(p)[1]])
    return Dataset(
        x=x,
        inputs=Inputs(source.features, x, particles),
        is_signal=sample < source.n_signals,
        weights=column("weight"),
        folds=np.concatenate([np.zeros(0, dtype=np.int8), *(folds for _, folds in runs)]),
        groups=Groups(np.array(source.class_of_sample, np.int32)[sample], source.class_systematics),
        sample=sample,
        file=np.repeat(np.arange(len(runs), dtype=np.int32), sizes),
        entry=column("entry"),
        file_labels=tuple(labels),
    )


def event_hashes(columns: Iterable[Array]) -> Array:
    """Equal for events whose float32 values are all equal."""
    hashes: Array = np.zeros(1, dtype=np.uint64)
    for values in columns:
        hashes = (hashes ^ values.view(np.uint32)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


def repeated_events(columns: Sequence[Array]) -> Array:
    """Pairs of equal events, by position. None, unless there are more than chance explains."""
    hashes = event_hashes(columns)
    order = np.argsort(hashes, kind="stable")
    pairs = np.column_stack([order[:-1], order[1:]])[hashes[order[1:]] == hashes[order[:-1]]]
    if not len(pairs):
        return np.asarray(pairs)
    # Few or coarse columns repeat by chance, and then still do if each is shuffled by itself.
    mixed = event_hashes(map(np.random.default_rng(0).permutation, columns))
    by_chance = len(mixed) - len(np.unique(mixed))
    return np.asarray(pairs[:0] if by_chance and len(pairs) < 3 * by_chance + 10 else pairs)


def refuse_repeated_events(source: Source, columns: Sequence[str]) -> None:
    """A twin in the training set would make a held-out event look easy, and inflate Z."""
    data = load(source)
    values = [*data.x.T, *source.read(*(n for n in columns if n not in source.features)).values()]
    if not len(repeats := repeated_events(values)):
        return
    first, second = (
        f"entry {data.entry[i]} of {data.file_labels[data.file[i]]} "
        f"({source.samples[data.sample[i]]})"
        for i in repeats[0]
    )
    raise HepgroveError(
        f"{len(repeats):,} selected events are repeats, such as {first} and {second}, so "
        "models would be tested on what they were trained on: list each event once, and give "
        "each simulation job its own seed"
    )
