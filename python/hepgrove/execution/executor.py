"""One way to run jobs on coffea's three executors."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from hepgrove import files
from hepgrove._version import VERSION
from hepgrove.errors import FULL_DISK, HepgroveError, describe, raise_all, resolve
from hepgrove.execution.cores import available_cores

if TYPE_CHECKING:
    from hepgrove.execution.exchange import Exchange


class _HasResult(Protocol):
    @property
    def cached(self) -> Path:
        """The file that a job writes last."""


Job = TypeVar("Job", bound=_HasResult)
KINDS = ("iterative", "futures", "dask")
_MOST_WORKERS = 4096
# What it costs to start worker processes, most of it imports.
_START_SECONDS = 3.0
_TASK_SECONDS, _LEAST_TASKS = 1.0, 16


class Executor:
    """Where jobs run. Use it in a ``with`` block; workers start on first need and are then kept.

    Parameters
    ----------
    kind
        ``iterative`` (this process), ``futures`` (local processes) or ``dask``. By default short
        work stays in this process, and the rest goes to local processes.
    workers
        The number of local processes; by default one per core.
    scheduler
        The address of a running dask scheduler, or a cluster object such as dask-jobqueue's.
        Without it, ``dask`` starts a cluster on loopback.
    storage
        A path or an fsspec URL, through which files go to and from dask workers that do not see
        the output folder.
    """

    def __init__(
        self,
        kind: str | None = None,
        *,
        workers: int | None = None,
        scheduler: Any = None,
        storage: str | os.PathLike[str] | None = None,
    ) -> None:
        self._kind = kind and resolve(kind, KINDS, "executor")
        if scheduler is not None:
            if self._kind not in (None, "dask") or workers is not None:
                raise HepgroveError("--scheduler goes with --executor dask, and without --workers")
            self._kind = "dask"
        if storage is not None and self._kind != "dask":
            raise HepgroveError("--storage is for dask workers: add --scheduler, or remove it")
        if workers is not None and not 1 <= workers <= _MOST_WORKERS:
            raise HepgroveError(f"--workers must be from 1 to {_MOST_WORKERS}, not {workers}")
        self._workers, self._scheduler, self.storage = workers, scheduler, storage
        self._resources = ExitStack()
        self._parallel: Any = None
        self._exchange: Exchange | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()
        self._parallel = self._exchange = None

    def run(
        self,
        function: Callable[[Job], None],
        jobs: Sequence[Job],
        *,
        label: str,
        seconds: float,
        problems: Sequence[str] = (),
    ) -> None:
        """Run every job, then report the bad input of all of them at once, and known `problems`.

        `seconds` is a rough guess of the work on one core.
        """
        failures: list[str] = []
        if jobs:
            from hepgrove.execution.progress import watching

            with watching(label, (job.cached for job in jobs)):
                if self._wants_workers(len(jobs), seconds):
                    failures = self._on_workers(function, jobs, seconds)
                else:
                    failures = _each(function, jobs)
        full = [text for text in failures if text.endswith(FULL_DISK)]
        raise_all(full[:1] or sorted([*problems, *failures]))

    def _wants_workers(self, n_jobs: int, seconds: float) -> bool:
        if self._kind is not None:
            return self._kind != "iterative"
        workers = min(self._workers or available_cores(), n_jobs)
        saved = seconds * (1 - 1 / workers)
        return workers > 1 and (self._parallel is not None or saved > _START_SECONDS)

    def _on_workers(
        self, function: Callable[[Job], None], jobs: Sequence[Job], seconds: float
    ) -> list[str]:
        self._parallel = self._parallel or self._start()
        # Short jobs go in groups, since sending one takes as long as selecting a small file.
        size = max(int(len(jobs) * min(_TASK_SECONDS / (seconds or 1), 1 / _LEAST_TASKS)), 1)
        with ExitStack() as stack:
            items: list[Any] = [jobs[i : i + size] for i in range(0, len(jobs), size)]
            if self._exchange:
                items, work = [*map(self._exchange.pack, items)], _Guarded(function)
                stack.enter_context(self._exchange.collecting())
            elif self._scheduler is not None:
                work = _Guarded(function, stack.enter_context(files.beacon(jobs[0].cached.parent)))
            else:
                work = _Guarded(function)
            with _explained(), _quiet(self._kind != "dask"):
                failures, _ = self._parallel(items, work, [])
        return list(failures)

    def _start(self) -> Any:
        from coffea import processor

        workers = self._workers or available_cores()
        if self._kind != "dask":
            import loky

            pool = loky.ProcessPoolExecutor(max_workers=workers, initializer=_tie_to_parent)
            self._resources.callback(pool.shutdown, kill_workers=True)
            return processor.FuturesExecutor(pool=pool, compression=None)
        from hepgrove.execution import cluster, exchange

        if self.storage is not None:
            self._exchange = exchange.Exchange(self.storage)
            self._resources.callback(self._exchange.close)
        client = self._resources.enter_context(cluster.connected(self._scheduler, workers))
        if self._exchange:
            self._resources.callback(_clear_scratch, client, self._exchange)
        return processor.DaskExecutor(client=client, compression=None, status=False)


@dataclass(frozen=True)
class _Guarded:
    """What a worker does with a group of jobs, or with their parcel."""

    function: Callable[[Any], None]
    beacon: Path | None = None  # A file in the output folder, if the worker may not see that.
    version: str = VERSION

    def __call__(self, task: Any) -> list[str]:
        if self.version != VERSION:
            return [f"a worker has hepgrove {VERSION}: install {self.version} there too"]
        if self.beacon and not self.beacon.exists():
            return ["a worker does not see the output folder: give --storage, a place that all see"]
        if isinstance(task, Sequence):
            return _each(self.function, task)
        failures: list[str] = []

        def unpacked(jobs: Sequence[Any]) -> None:
            failures.extend(_each(self.function, jobs))

        return _each(task.run, [unpacked]) + failures


def _each(function: Callable[[Any], None], jobs: Sequence[Any]) -> list[str]:
    """Returns bad input as messages; coffea would retry an exception, and print a traceback."""
    failures = []
    for job in jobs:
        try:
            function(job)
        except (HepgroveError, OSError) as error:
            failures.append(describe(error))
    return failures


def _clear_scratch(client: Any, exchange: "Exchange") -> None:
    from hepgrove.execution.exchange import clear_scratch

    if client.status == "running":
        with suppress(Exception):  # It must not hide the error that ended the run.
            client.run(clear_scratch, exchange.storage, on_error="ignore")


def _tie_to_parent() -> None:
    """A worker whose client was killed would finish its job, and then wait for ever."""
    import threading
    import time

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        files.stop_now(1)

    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()


@contextmanager
def _quiet(prints_errors: bool) -> Iterator[None]:
    """coffea draws its own bars whatever `status` says, and one executor prints tracebacks."""
    from coffea.util import coffea_console as console

    was_quiet, console.quiet = console.quiet, True
    try:
        with redirect_stderr(io.StringIO()) if prints_errors else nullcontext():
            yield
    finally:
        console.quiet = was_quiet


@contextmanager
def _explained() -> Iterator[None]:
    """The ways in which a cluster fails, in the user's words."""
    from concurrent.futures import BrokenExecutor, CancelledError

    try:
        yield
    except Exception as error:
        causes = " ".join(map(repr, (error, error.__cause__, error.__context__)))
        if isinstance(error, BrokenExecutor) or "KilledWorker" in causes:
            text = "a worker process died, perhaps for lack of memory: use fewer, if it recurs"
        elif "deserialization of the task graph" in causes or "No module named 'hepgrove" in causes:
            text = f"the scheduler and every worker need hepgrove {VERSION}: install it there"
        elif isinstance(error, CancelledError | OSError) or "ClosedClientError" in causes:
            text = "the connection to the dask scheduler was lost: check it"
        else:
            raise
        raise HepgroveError(f"{text}. Finished work is kept, so run again") from error
