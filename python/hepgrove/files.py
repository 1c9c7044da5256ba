"""Writing files so that a reader sees the old one or the whole new one, never a part."""

import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias, TypeVar

from hepgrove.errors import HepgroveError

PathLike: TypeAlias = str | os.PathLike[str]
Record = TypeVar("Record")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a temporary path, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.errno and str(error.filename) in ("None", str(partial)):
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        raise
    finally:
        partial.unlink(missing_ok=True)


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
