"""Carries jobs' files through a storage, for workers that do not see the output folder.

A job names its files as `Path`s. Those that exist go to the storage, and from there to the worker's
own disk. What the job writes there comes back the same way.
"""

import errno
import hashlib
import io
import os
import pickle
import shutil
import tarfile
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle

from hepgrove import files
from hepgrove.errors import HepgroveError
from hepgrove.locations import file_system, locate

_POLL_SECONDS = 2.0
_BLOCK, _BUFFER = 4_000_000, 65_536
_DONE = ".done"


@dataclass(frozen=True)
class Storage:
    """One run's own folder within the user's storage."""

    url: str
    name: str

    @contextmanager
    def using(self) -> Iterator[tuple[Any, str]]:
        system, root = file_system(self.url)
        try:
            yield system, f"{root.rstrip('/')}/{self.name}"
        except (HepgroveError, MemoryError):
            raise
        except Exception as error:  # Each protocol has its own kinds.
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                raise HepgroveError(
                    f"a disk is full: free space in the output folder, in {locate(self.url)} or on "
                    "the workers, and run again"
                ) from error
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise HepgroveError(
                f"--storage {locate(self.url)}: {cause}: you and the workers must be able to write "
                "there. Finished work is kept"
            ) from error

    @contextmanager
    def open(self, name: str, mode: str) -> Iterator[Any]:
        with self.using() as (system, folder), system.open(f"{folder}/{name}", mode) as file:
            yield file


@dataclass(frozen=True)
class Parcel:
    """Some jobs, ready to run anywhere."""

    storage: Storage
    number: int
    pickled: bytes  # With positions in `paths` for its paths.
    paths: Sequence[Path]
    sent: Mapping[Path, tuple[str, int]]  # Each existing file's name in the storage, and its size.
    last: Sequence[Path]  # These mark jobs as done, so they arrive after all else.

    @property
    def folders(self) -> list[Path]:
        return sorted({path.parent for path in self.paths})

    def run(self, function: Callable[[Any], None]) -> None:
        kept, folders = scratch(self.storage), self.folders
        kept.mkdir(parents=True, exist_ok=True)
        fetched = {path: self._fetched(path, kept) for path in self.sent}
        before = {path: own.stat().st_ino for path, own in fetched.items()}
        with tempfile.TemporaryDirectory(dir=kept) as work:
            names = {path: f"{folders.index(path.parent)}/{path.name}" for path in self.paths}
            places = [fetched.get(path) or Path(work, names[path]) for path in self.paths]
            unpickler = _Unpickler(io.BytesIO(self.pickled))
            unpickler.places = places
            function(unpickler.load())

            made = {str(path.relative_to(work)): path for path in Path(work).glob("*/*")}
            changed = {p: own for p, own in fetched.items() if own.stat().st_ino != before[p]}
            made |= {names[path]: own for path, own in changed.items()}
            # A job that was lost may run again, so each attempt has a name of its own.
            name = f"{self.number}.{uuid.uuid4().hex}"
            with (
                self.storage.open(name, "wb") as file,
                tarfile.open(None, "w|", file, _BUFFER) as tar,
            ):
                for member in sorted(made, key={names[path] for path in self.last}.__contains__):
                    tar.add(made[member], member)
            for path in changed.values():
                path.unlink()
        with self.storage.open(name + _DONE, "wb") as file:
            file.write(b"\n")

    def _fetched(self, path: Path, kept: Path) -> Path:
        """It stays in one place from job to job, as does what they have loaded from it."""
        name, size = self.sent[path]
        with _FETCHING:
            if not (own := kept / name / path.name).exists():
                with files.atomic(own) as partial, self.storage.open(name, "rb") as file:
                    with partial.open("wb") as copy:
                        shutil.copyfileobj(file, copy, _BLOCK)
                    if partial.stat().st_size != size:
                        raise OSError(f"it gave only a part of {path.name}")
        return own


_FETCHING = threading.Lock()


def scratch(storage: Storage) -> Path:
    """On a worker. dask removes its folder when it closes."""
    import distributed

    return Path(distributed.get_worker().local_directory, storage.name)


def clear_scratch(storage: Storage, dask_worker: Any) -> None:
    shutil.rmtree(Path(dask_worker.local_directory, storage.name), ignore_errors=True)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    paths: dict[Path, int]

    def persistent_id(self, value: object) -> int | None:
        return self.paths.setdefault(value, len(self.paths)) if isinstance(value, Path) else None


class _Unpickler(pickle.Unpickler):
    places: Sequence[Path]

    def persistent_load(self, position: int) -> Path:
        return self.places[position]


class Exchange:
    """The client's end."""

    def __init__(self, url: str | os.PathLike[str]) -> None:
        text = os.fspath(url)
        text = text if "://" in text else str(Path(text).expanduser().absolute())
        self.storage = Storage(text, f"hepgrove-{uuid.uuid4().hex}")
        self._sent: set[str] = set()
        self._waiting: dict[int, list[Path]] = {}
        self._count = 0
        with self.storage.using() as (system, folder):
            system.makedirs(folder, exist_ok=True)

    def close(self) -> None:
        with suppress(HepgroveError), self.storage.using() as (system, folder):
            for name in self._listed():
                system.rm_file(f"{folder}/{name}")
            system.rmdir(folder)

    def pack(self, jobs: Sequence[Any]) -> Parcel:
        pickler = _Pickler(buffer := io.BytesIO())
        pickler.paths = {}
        pickler.dump(jobs)
        sent = {path: self._send(path) for path in pickler.paths if path.is_file()}
        self._count += 1
        parcel = Parcel(
            self.storage,
            self._count,
            buffer.getvalue(),
            list(pickler.paths),
            sent,
            [job.cached for job in jobs],
        )
        self._waiting[parcel.number] = parcel.folders
        return parcel

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Fetch results as they come, so that they are kept if the run is cut short."""
        finished = threading.Event()

        def poll() -> None:
            while not finished.wait(_POLL_SECONDS):
                with suppress(HepgroveError, OSError):  # It recurs at the end, if it lasts.
                    self._collect()

        (thread := threading.Thread(target=poll, daemon=True)).start()
        try:
            yield
        finally:
            finished.set()
            thread.join()
        self._collect()

    def _send(self, path: Path) -> tuple[str, int]:
        status = path.stat()
        stamp = os.fsencode(f"{path} {status.st_ino} {status.st_size} {status.st_mtime_ns}")
        if (name := hashlib.sha256(stamp).hexdigest()[:32]) not in self._sent:
            with path.open("rb") as file, self.storage.open(name, "wb") as copy:
                shutil.copyfileobj(file, copy, _BLOCK)
            self._sent.add(name)
        return name, status.st_size

    def _listed(self) -> list[str]:
        with self.storage.using() as (system, folder):
            system.invalidate_cache(folder)
            return [own["name"].rpartition("/")[2] for own in system.ls(folder, detail=True)]

    def _collect(self) -> None:
        for name in (own.removesuffix(_DONE) for own in self._listed() if own.endswith(_DONE)):
            if wanted := self._waiting.get(number := int(name.partition(".")[0])):
                self._unpack(name, wanted)
                del self._waiting[number]
            with self.storage.using() as (system, folder):
                system.rm_file(f"{folder}/{name}{_DONE}")
                system.rm_file(f"{folder}/{name}")

    def _unpack(self, name: str, folders: Sequence[Path]) -> None:
        with self.storage.open(name, "rb") as file, tarfile.open(None, "r|", file, _BUFFER) as tar:
            for member in tar:
                folder, _, own = member.name.partition("/")
                path, source = folders[int(folder)] / Path(own).name, tar.extractfile(member)
                assert source
                with files.atomic(path) as partial, partial.open("wb") as copy:
                    shutil.copyfileobj(source, copy, _BUFFER)
