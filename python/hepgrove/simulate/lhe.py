"""Splitting a Les Houches event file, so that its parts can be showered side by side."""

import gzip
import mmap
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from hepgrove import files
from hepgrove.arrays import Array
from hepgrove.config import quantities
from hepgrove.errors import HepgroveError, blaming, decoding
from hepgrove.study.folder import Folder, lasting_digest

_EVENT = re.compile(rb"<event[\s>]")
_WEIGHT = re.compile(rb"<event[^>]*>\s*\S+\s+\S+\s+(\S+)")
_END = b"</LesHouchesEvents>"


@dataclass(frozen=True)
class Piece:
    """Some events of a file, by their bytes."""

    path: Path
    header_end: int
    start: int
    stop: int
    scale: float  # For Pythia's cross-section.

    def write(self, target: Path) -> None:
        with _mapped(self.path) as data, target.open("wb") as file:
            for part in (data[: self.header_end], data[self.start : self.stop], _END, b"\n"):
                file.write(part.replace(b"\r\n", b"\n"))


@dataclass(frozen=True)
class Events:
    path: Path  # Not compressed.
    starts: Array  # Of each event, then the end of the last.
    key: str
    scale: float

    @classmethod
    def index(cls, given: Path, folder: Folder) -> Self:
        path, status = given.absolute(), given.stat()
        with blaming(given), decoding("its contents"):
            if given.suffix.lower() == ".gz":
                stamp = lasting_digest(str(path), status.st_size, status.st_mtime_ns)
                if not (path := folder.cached("lhe", stamp, ".lhe")).exists():
                    with (
                        gzip.open(given) as packed,
                        files.atomic(path) as partial,
                        partial.open("wb") as plain,
                    ):
                        shutil.copyfileobj(packed, plain)
            with _mapped(path) as data:
                after, end = data.find(b"</init>"), data.rfind(_END)
                starts = [found.start() for found in _EVENT.finditer(data, max(after, 0))]
                if after < 0 or not starts or end < starts[-1]:
                    raise HepgroveError("is cut off, or holds no LHE events: make it again")
                if data.find(b"<eventgroup", after) >= 0:
                    raise HepgroveError("has event groups, which cannot be showered: give events")
                key = lasting_digest(np.frombuffer(data, "B"))
                return cls(path, np.array([*starts, end]), key, _scale(data, after, starts))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def piece(self, first: int, n: int) -> Piece:
        header_end, start, stop = self.starts[[0, first, first + n]].tolist()
        return Piece(self.path, header_end, start, stop, self.scale)


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        yield data


def _scale(data: mmap.mmap, init_end: int, starts: list[int]) -> float:
    """From Pythia's cross-section to that which the file states."""
    init = data[data.rfind(b"<init", 0, init_end) : init_end].partition(b">")[2].decode().split()
    strategy, n_processes = map(int, init[8:10])
    if strategy not in (-2, -3, -4, 4):
        return 1.0
    found = (_WEIGHT.match(data, start) for start in starts)
    weights = np.array([quantities.number(own[1].decode()) for own in found if own])
    if weights.sum() <= 0:
        raise HepgroveError("its weights add up to zero or less: make more events")
    if abs(strategy) != 4:
        # XSECUP is net of the negative weights, and Pythia would subtract them again.
        return float(np.abs(weights).sum() / weights.sum())
    # Pythia takes the mean weight. POWHEG leaves XSECUP at 1 or -1.
    stated = sum(map(quantities.number, init[10 : 10 + 4 * n_processes : 4]))
    slack = 0.1 + 5 * weights.std() / len(weights) ** 0.5 / weights.mean()
    for scale in (1, len(weights)):  # MadGraph's weights may add up to it instead.
        if stated <= 0 or stated == 1 or abs(scale * weights.mean() / stated - 1) < slack:
            return scale
    raise HepgroveError(
        f"it states {stated:g} pb, but its weights have a mean of {weights.mean():g}: make it "
        "again with 'event_norm = average'"
    )
