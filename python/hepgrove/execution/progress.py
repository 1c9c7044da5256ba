"""A progress bar that is the same on every executor."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import progress
from rich.console import Console

_POLL_SECONDS = 0.5


@contextmanager
def watching(label: str, outputs: Iterable[Path]) -> Iterator[None]:
    """On a terminal, show how many of the jobs' files exist."""
    console = Console(file=sys.stderr)  # Bound now: the executor may redirect it.
    if not (console.is_terminal or console.is_jupyter):
        yield
        return
    pending, finished = list(outputs), threading.Event()
    columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    bar = progress.Progress(label, *columns, console=console, transient=True, redirect_stdout=False)
    task = bar.add_task(label, total=len(pending))

    def poll() -> None:
        while not finished.wait(_POLL_SECONDS):
            left = [path for path in pending if not path.exists()]
            bar.advance(task, len(pending) - len(left))
            pending[:] = left

    threading.Thread(target=poll, daemon=True).start()
    try:
        with bar:
            yield
    finally:
        finished.set()
