"""Writing files so that a reader sees the old one or the whole new one, never a part."""

import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn, TypeAlias, TypeVar

from hepgrove.errors import HepgroveError

PathLike: TypeAlias = str | os.PathLike[str]
Record = TypeVar("Record")
_unfinished: set[Path] = set()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a temporary path, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _unfinished.add(partial := _temporary(path.parent))
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and str(error.filename) in ("None", str(partial)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)
        _unfinished.discard(partial)


@contextmanager
def beacon(folder: Path) -> Iterator[Path]:
    """A new file, by which another process can tell that it sees this folder."""
    folder.mkdir(parents=True, exist_ok=True)
    (path := _temporary(folder)).touch()
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def sweep(folders: Iterable[Path]) -> None:
    """Remove what killed processes left half written."""
    for folder in folders:
        for path in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
            path.unlink(missing_ok=True)


def stop_now(status: int) -> NoReturn:
    """End this process and all below it. An exception could be swallowed on its way up."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.terminate()
    for path in list(_unfinished):
        path.unlink(missing_ok=True)
    os._exit(status)


def _temporary(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex}.partial"


def write_bytes(path: Path, data: bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(data)


def read_record(path: Path, parse: Callable[[bytes], Record]) -> Record:
    """One of our own JSON files."""
    try:
        return parse(path.read_bytes())
    except ValueError:
        raise HepgroveError(
            f"{path} is damaged, or from a later hepgrove: upgrade, or delete it"
        ) from None
