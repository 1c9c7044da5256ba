"""One way to run jobs on coffea's three executors."""

import io
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext, redirect_stderr
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, Self, TypeVar

from hepgrove.errors import HepgroveError, describe, raise_all, resolve
from hepgrove.execution.cores import available_cores


class _HasResult(Protocol):
    @property
    def cached(self) -> Path:
        """The file that a job writes last."""


Job = TypeVar("Job", bound=_HasResult)
KINDS = ("iterative", "futures", "dask")
_MOST_WORKERS = 4096
_CONNECT_SECONDS = 15
# What it costs to start worker processes, most of it imports.
_START_SECONDS = 3.0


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
        The address of a running dask scheduler. Without it, ``dask`` starts a cluster on loopback.
    """

    def __init__(
        self, kind: str | None = None, *, workers: int | None = None, scheduler: str | None = None
    ) -> None:
        self._kind = kind and resolve(kind, KINDS, "executor")
        if scheduler is not None:
            if self._kind not in (None, "dask") or workers is not None:
                raise HepgroveError("--scheduler goes with --executor dask, and without --workers")
            self._kind = "dask"
        if workers is not None and not 1 <= workers <= _MOST_WORKERS:
            raise HepgroveError(f"--workers must be from 1 to {_MOST_WORKERS}, not {workers}")
        self._workers = workers
        self._scheduler = scheduler
        self._resources = ExitStack()
        self._parallel: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()
        self._parallel = None

    def run(
        self, function: Callable[[Job], None], jobs: Sequence[Job], *, label: str, seconds: float
    ) -> None:
        """Run every job, then report the bad input of all of them at once.

        `seconds` is a rough guess of the work on one core.
        """
        if not jobs:
            return
        from coffea import processor, util

        from hepgrove.execution.progress import watching

        if self._wants_workers(len(jobs), seconds):
            self._parallel = self._parallel or self._start()
            executor = self._parallel
        else:
            executor = processor.IterativeExecutor()
        # coffea draws its own bars whatever `status` says.
        console, was_quiet = util.coffea_console, util.coffea_console.quiet
        console.quiet = True
        try:
            # This executor prints the traceback of an error before it raises it.
            noisy = isinstance(executor, processor.FuturesExecutor)
            with (
                watching(label, (job.cached for job in jobs)),
                redirect_stderr(io.StringIO()) if noisy else nullcontext(),
            ):
                failures, _ = executor(jobs, _Guarded(function), [])
        except RuntimeError as error:
            if self._parallel is None or not _is_lost_worker(error):
                raise
            raise HepgroveError(
                "a worker process died, perhaps for lack of memory. Finished work is kept: "
                "run again, with fewer --workers if it recurs"
            ) from error
        finally:
            console.quiet = was_quiet
        raise_all(sorted(failures))

    def _wants_workers(self, n_jobs: int, seconds: float) -> bool:
        if self._kind is not None:
            return self._kind != "iterative"
        workers = min(self._workers or available_cores(), n_jobs)
        saved = seconds * (1 - 1 / workers)
        return workers > 1 and (self._parallel is not None or saved > _START_SECONDS)

    def _start(self) -> Any:
        from coffea import processor

        workers = self._workers or available_cores()
        if self._kind == "dask":
            return processor.DaskExecutor(
                client=self._connect(workers), compression=None, status=False
            )
        import loky

        pool = loky.ProcessPoolExecutor(max_workers=workers)
        self._resources.callback(pool.shutdown, kill_workers=True)
        return processor.FuturesExecutor(pool=pool, compression=None)

    def _connect(self, workers: int) -> Any:
        import logging

        import distributed

        cluster = self._scheduler or self._resources.enter_context(
            distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                # The status servers run even without a dashboard, by default on every interface.
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = distributed.Client(cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise HepgroveError(
                f"cannot reach a dask scheduler at {cluster} ({error}): check --scheduler"
            ) from error
        return self._resources.enter_context(client)


@dataclass(frozen=True)
class _Guarded(Generic[Job]):
    """Returns bad input as a message; coffea would retry an exception, and print a traceback."""

    function: Callable[[Job], None]

    def __call__(self, job: Job) -> list[str]:
        try:
            self.function(job)
        except (HepgroveError, OSError) as error:
            return [describe(error)]
        return []


def _is_lost_worker(error: RuntimeError) -> bool:
    from concurrent.futures import BrokenExecutor

    return isinstance(error, BrokenExecutor) or "KilledWorker" in str(error)
