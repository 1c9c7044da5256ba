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
from hepgrove.errors import HepgroveError, blaming, decoding
from hepgrove.study.folder import Folder, lasting_digest

_EVENT = re.compile(rb"<event[\s>]")
_END = b"</LesHouchesEvents>"


@dataclass(frozen=True)
class Piece:
    """Some events of a file, by their bytes."""

    path: Path
    header_end: int
    start: int
    stop: int

    def write(self, target: Path) -> None:
        with _mapped(self.path) as data, target.open("wb") as file:
            for part in (data[: self.header_end], data[self.start : self.stop], _END, b"\n"):
                file.write(part.replace(b"\r\n", b"\n"))


@dataclass(frozen=True)
class Events:
    path: Path  # Not compressed.
    starts: Array  # Of each event, then the end of the last.
    key: str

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
                return cls(path, np.array([*starts, end]), lasting_digest(np.frombuffer(data, "B")))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def piece(self, first: int, n: int) -> Piece:
        return Piece(self.path, *self.starts[[0, first, first + n]].tolist())


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        yield data
