"""Where an input file is: at a path, or at a URL that fsspec can read."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Protocol, TypeAlias, TypeVar
from urllib.parse import unquote, urlsplit

from hepgrove.errors import HepgroveError, require_optional

_TIMEOUT_SECONDS = 60
_PAUSES = (0.2, 1.0, 3.0)  # In seconds, before each new attempt.
_AT_ONCE = 16  # Requests to one server.
_LARGEST_GAP = 16_000  # Bytes between two ranges that are fetched in one.
# Depending on its version, fsspec raises for such a server, or hands on the whole file.
_NO_RANGES = "the server cannot send parts of files: download the file"
_Found = TypeVar("_Found")
Span: TypeAlias = tuple[int, int]  # A start and a size.


class Unreachable(HepgroveError):
    """The server, not the file, is at fault."""


class Bytes(Protocol):
    """An open file."""

    size: int
    modified: int | str

    def spans(self, wanted: Sequence[Span]) -> list[bytes]: ...


@dataclass(frozen=True)
class Local:
    text: str  # Not a Path, since those in a job are carried to its worker.

    def __str__(self) -> str:
        return self.text

    @property
    def parts(self) -> tuple[str, ...]:
        return Path(os.path.normpath(self.text)).parts

    @property
    def canonical(self) -> str:
        return os.path.realpath(self.text)

    @contextmanager
    def open(self) -> Iterator[Bytes]:
        with Path(self.text).open("rb", buffering=0) as file:
            yield _OpenFile(file.fileno())

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        yield Path(self.text)


class _OpenFile:
    def __init__(self, descriptor: int) -> None:
        self._descriptor, status = descriptor, os.fstat(descriptor)
        self.size = status.st_size
        self.modified: int | str = status.st_mtime_ns

    def spans(self, wanted: Sequence[Span]) -> list[bytes]:
        return [os.pread(self._descriptor, size, start) for start, size in wanted]


@dataclass(frozen=True, repr=False)
class Url:
    text: str

    def __str__(self) -> str:
        """Without a password or a query, which may hold a token."""
        url = urlsplit(self.text)
        return f"{url.scheme}://{self.server}{url.path}"

    __repr__ = __str__

    @property
    def server(self) -> str:
        return urlsplit(self.text).netloc.rpartition("@")[2]

    @property
    def parts(self) -> tuple[str, ...]:
        """As those of a local copy, so that its events fall into the same folds."""
        path, query = unquote(urlsplit(self.text).path), urlsplit(self.text).query
        parts = (self.server, *PurePosixPath(path.lstrip("/")).parts)
        return parts if not query or PurePosixPath(path).suffix else (*parts, _short_hash(query))

    @property
    def canonical(self) -> str:
        query = urlsplit(self.text).query
        return unquote(str(self)) + f"?{_short_hash(query)}" * bool(query)

    @contextmanager
    def open(self) -> Iterator[Bytes]:
        yield _OpenUrl(self)

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        """A temporary copy. Errors inside the block name the URL."""
        file = _OpenUrl(self)
        with tempfile.TemporaryDirectory(prefix="hepgrove") as folder:
            path = Path(folder, "copy" + "".join(PurePosixPath(self.parts[-1]).suffixes))
            with path.open("wb") as copy:
                shutil.copyfileobj(Stream(file), copy, 32_000_000)
            try:
                yield path
            except HepgroveError as error:
                raise HepgroveError(str(error).replace(str(path), str(self))) from None

    def matches(self) -> list["Url"]:
        """Those of the server's listing, if this has a ``*``."""
        url = urlsplit(self.text)
        if "*" not in url.path:
            return [self]
        system, pattern = file_system(url._replace(query="").geturl())
        found = sorted(self.attempt(lambda: system.glob(pattern)))
        query = f"?{url.query}" * bool(url.query)
        return [Url(system.unstrip_protocol(path) + query) for path in found]

    def attempt(self, work: Callable[[], _Found]) -> _Found:
        """Servers drop connections now and then, so a failure counts only once it has recurred."""
        for pause in (*_PAUSES, None):
            try:
                return work()
            except (HepgroveError, MemoryError):
                raise
            except Exception as raised:  # Each protocol has its own kinds.
                error = raised.__cause__ or raised  # For the web, fsspec calls all "not found".
            cause = getattr(error, "message", None) or str(error) or type(error).__name__
            cause = cause.strip().partition("\n")[0].replace(self.text, "")
            is_absent = isinstance(error, FileNotFoundError) or "no such file" in cause.lower()
            if is_absent or getattr(error, "status", None) in (401, 403, 404, 410):
                raise HepgroveError(
                    f"{self}: {cause or 'not found'}: check the URL, and your credentials"
                )
            if pause is not None:
                time.sleep(pause)
        raise Unreachable(
            f"{self}: the server failed ({cause}): check it, and run again. Finished work is kept"
        )


class _OpenUrl:
    def __init__(self, url: Url) -> None:
        self._url, (self._system, self._path) = url, file_system(url.text)
        self._options = {"batch_size": _AT_ONCE} if self._system.async_impl else {}
        self._forget()
        about = url.attempt(lambda: self._system.info(self._path))
        if about["type"] != "file" or about["size"] is None:
            raise HepgroveError(f"{url}: is not a file of known size: give one, or end with *.root")
        self.size = int(about["size"])
        marks = ("mtime", "ETag", "Last-Modified", "LastModified")
        self.modified: int | str = " ".join(str(about[key]) for key in marks if key in about)

    def spans(self, wanted: Sequence[Span]) -> list[bytes]:
        runs: list[list[int]] = []
        run_of = {}
        for start, size in sorted(wanted):
            if not runs or start > runs[-1][1] + _LARGEST_GAP:
                runs.append([start, start])
            runs[-1][1], run_of[start] = (
                min(max(runs[-1][1], start + size), self.size),
                len(runs) - 1,
            )
        fetched = {number: b"" for number, (start, end) in enumerate(runs) if start >= end}
        self._url.attempt(lambda: self._fetch(runs, fetched))
        places = ((run_of[start], start - runs[run_of[start]][0], size) for start, size in wanted)
        return [fetched[run][at : at + size] for run, at, size in places]

    def _fetch(self, runs: list[list[int]], fetched: dict[int, bytes]) -> None:
        """What arrives is kept, so that another attempt asks only for the rest."""
        if not (missing := [number for number in range(len(runs)) if number not in fetched]):
            return
        starts, ends = ([runs[number][k] for number in missing] for k in (0, 1))
        paths, failures = [self._path] * len(missing), []
        found = self._system.cat_ranges(paths, starts, ends, **self._options)
        for number, data, start, end in zip(missing, found, starts, ends, strict=True):
            if isinstance(data, Exception):
                if "range requests" in str(data):
                    raise HepgroveError(f"{self._url}: {_NO_RANGES}")
                failures.append(data)
            elif len(data) == end - start:
                fetched[number] = data
            elif len(data) == self.size:
                raise HepgroveError(f"{self._url}: {_NO_RANGES}")
            else:
                failures.append(OSError(f"it sent {len(data):,} of {end - start:,} bytes"))
        if failures:
            raise failures[0]

    def _forget(self) -> None:
        """XRootD's client keeps a file open for a while, also one that has been replaced."""
        with suppress(OSError):
            self._system.invalidate_cache(self._path)


class Stream:
    """For libraries that seek and read."""

    closed = False

    def __init__(self, file: Bytes) -> None:
        self._file, self._at = file, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._file.size)[whence]
        return self._at

    def tell(self) -> int:
        return self._at

    def read(self, size: int = -1) -> bytes:
        (data,) = self._file.spans([(self._at, self._file.size if size < 0 else size)])
        self._at += len(data)
        return data


Location: TypeAlias = Local | Url


def locate(place: "Location | str | os.PathLike[str]") -> Location:
    if isinstance(place, Local | Url):
        return place
    scheme, is_url, rest = os.fspath(place).partition("://")
    if not is_url:
        return Local(scheme)
    try:
        _ = urlsplit(text := f"{scheme.lower()}://{rest}").port
    except ValueError:
        server = rest.partition("/")[0].rpartition("@")[2].partition("?")[0]
        raise HepgroveError(f"'{server}' is no server: write {scheme}://HOST:PORT/PATH") from None
    return Url(text)


def file_system(url: str) -> tuple[Any, str]:
    """fsspec's for a URL or a path, and the path within it."""
    import fsspec

    # A listing that is kept would hide a file's change.
    options: dict[str, Any] = {"use_listings_cache": False}
    if (scheme := url.partition("://")[0]) == "root":
        require_optional("fsspec_xrootd", "xrootd")
        options |= {"timeout": _TIMEOUT_SECONDS}
    elif scheme in ("http", "https"):
        import aiohttp

        timeout = aiohttp.ClientTimeout(sock_connect=_TIMEOUT_SECONDS, sock_read=_TIMEOUT_SECONDS)
        options |= {"client_kwargs": {"timeout": timeout}}
    try:
        system, path = fsspec.core.url_to_fs(url, **options)
    except (ImportError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise HepgroveError(f"{Url(url)}: {cause}: use a path, root:// or https://") from None
    if scheme in ("http", "https"):
        system.retries = 0  # `Url.attempt` does that, for every protocol.
    return system, path


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
