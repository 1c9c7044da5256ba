"""The folder of a simulation: a subfolder per sample, and ``samples.yaml`` for studies."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import yaml
from pydantic import BaseModel

from hepgrove import files
from hepgrove.errors import HepgroveError
from hepgrove.simulate.job import Record

ENTRIES, _ABOUT = "samples.yaml", "sample.json"
_HEADER = "# Written anew by every 'hepgrove simulate'. A study takes it in with 'include'.\n"


class About(BaseModel, frozen=True):
    format: Literal[1] = 1
    role: Literal["signal", "background"]
    group: str | None
    k_factor: float
    branching_ratio: float
    parameters: dict[str, float]

    @classmethod
    def load(cls, place: Path) -> Self:
        return files.read_record(place / _ABOUT, cls.model_validate_json)

    def updated(self, place: Path, given: Collection[str]) -> Self:
        """What an earlier call has set stays, unless it is `given` again."""
        if not finished(place) or not (place / _ABOUT).exists():
            return self
        kept = {"role", "group", "k_factor"} - {*given}
        return self.model_copy(update=About.load(place).model_dump(include=kept))

    def save(self, place: Path) -> None:
        files.write_bytes(place / _ABOUT, self.model_dump_json(indent=1).encode())


@dataclass(frozen=True)
class Simulated:
    """The finished files of one sample."""

    name: str
    about: About
    records: dict[Path, Record]

    @classmethod
    def all_in(cls, root: Path) -> Iterator[Self]:
        for path in sorted(root.glob(f"*/{_ABOUT}")):
            if records := finished(path.parent):
                yield cls(path.parent.name, About.load(path.parent), records)

    @property
    def events(self) -> int:
        return sum(record.events for record in self.records.values())

    @property
    def cross_section(self) -> tuple[float, float]:
        """In fb, with its error: the mean of Pythia's estimates, by the events behind each."""
        records = self.records.values()
        scale = self.about.branching_ratio / sum(record.requested for record in records)
        total = math.fsum(record.requested * record.cross_section_fb for record in records)
        errors = (record.requested * record.cross_section_error_fb for record in records)
        return scale * total, scale * math.hypot(*errors)

    @property
    def entry(self) -> dict[str, object]:
        about = self.about.model_dump(exclude={"format", "branching_ratio"})
        return {
            **{key: value for key, value in about.items() if value and value != 1},
            "cross_section": f"{self.cross_section[0]:.6g} fb",
            "sum_of_weights": math.fsum(r.sum_of_weights for r in self.records.values()),
            "files": [f"{self.name}/{path.name}" for path in self.records],
        }


def finished(place: Path) -> dict[Path, Record]:
    """A file without a record was interrupted, and a record without a file is made again."""
    outputs = (path for path in sorted(place.glob("*.root")) if path.with_suffix(".json").exists())
    return {
        path: files.read_record(path.with_suffix(".json"), Record.model_validate_json)
        for path in outputs
    }


def missing_ranges(done: Sequence[Record], n_events: int, per_file: int) -> Iterator[range]:
    first = 0
    taken = sorted((record.first, record.first + record.requested) for record in done)
    for start, stop in [*taken, (n_events, n_events)]:
        end = min(start, n_events)
        yield from (range(at, min(at + per_file, end)) for at in range(first, end, per_file))
        first = max(first, stop)


def write_entries(root: Path, samples: Sequence[Simulated]) -> None:
    entries = {"samples": {sample.name: sample.entry for sample in samples}}
    text = yaml.safe_dump(entries, sort_keys=False, allow_unicode=True)
    files.write_bytes(root / ENTRIES, (_HEADER + text).encode())


def require_ours(root: Path) -> None:
    if (path := root / ENTRIES).exists() and not path.read_bytes().startswith(_HEADER.encode()):
        raise HepgroveError(f"{path} is not from 'hepgrove simulate': give another folder to -o")
