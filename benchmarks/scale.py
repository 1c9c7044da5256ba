"""A study on a dask cluster: python benchmarks/scale.py WORK SIGNAL.root BACKGROUND.root

It needs ROOT and Delphes on the PATH, to make 1,000 files of 10,000 events from the two that are
given. The workers run in mount namespaces in which the user's folder is empty.
"""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import distributed

from commands import HEPGROVE, run
from timing import built_with_root, print_header, print_row

FILES = {"signal": 100, "background": 900}
STAGES = ("select", "train", "evaluate", "report")


def make_events(work: Path, sources: list[str]) -> None:
    (events := work / "events").mkdir(parents=True)
    program = built_with_root("smear.cpp", work, "-lDelphes", "-lEG")
    for (role, n), source in zip(FILES.items(), sources, strict=True):
        subprocess.run([program, source, events / role, str(n), "10000"], check=True)


def write_study(work: Path, share: float) -> Path:
    samples = {
        role: {
            "role": role,
            "files": [f"{work}/events/{role}{i}.root" for i in range(round(share * n))],
            "cross_section": f"{n} fb",
        }
        for role, n in FILES.items()
    }
    path = work / "user" / f"{share}.yaml"
    keys = {"analysis": "trilepton", "luminosity": "3 /ab", "folds": 3, "samples": samples}
    path.write_text(json.dumps(keys))
    return path


@contextmanager
def cluster(work: Path, n_workers: int) -> Iterator[tuple[list[str | Path], list[int]]]:
    """The options that use it, and its workers' process numbers."""
    hide = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', work / "user"]
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    about = work / "scheduler.json"
    about.unlink(missing_ok=True)

    def start(*line: str | Path) -> int:
        options = [*quiet, "--scheduler-file", about]
        process = stack.enter_context(
            subprocess.Popen([*line, *options], stderr=subprocess.DEVNULL)
        )
        stack.callback(process.kill)
        return process.pid

    with ExitStack() as stack:
        dask = HEPGROVE.with_name("dask")
        start(dask, "scheduler", "--port", "0")
        worker = [*hide, dask, "worker", "--no-nanny", "--nthreads", "1", "--memory-limit", "0"]
        workers = [start(*worker, "--local-directory", work / "local") for _ in range(n_workers)]
        client = stack.enter_context(distributed.Client(scheduler_file=about))
        client.wait_for_workers(n_workers)
        options = ["--scheduler", client.scheduler.address, "--storage", work / "storage"]
        run(HEPGROVE, "select", write_study(work, 0.1), "-o", fresh(work), *options)  # Imports.
        yield options, workers


def fresh(work: Path) -> Path:
    shutil.rmtree(out := work / "user" / "out", ignore_errors=True)
    return out


def peak_megabytes(pid: int) -> float:
    """Since the last call."""
    peak = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return int(peak) / 1024


def main(work: Path, sources: list[str]) -> None:
    if not (work / "events").exists():
        make_events(work, sources)
    (work / "user").mkdir(exist_ok=True)
    print_header("workers", "files", "stage", "command, s", "jobs, s", "client, MB", "worker, MB")
    for n_workers, share, stages in ((1, 1, STAGES[:1]), (2, 0.1, STAGES), (2, 1, STAGES)):
        with cluster(work, n_workers) as (options, workers):
            study, out = write_study(work, share), fresh(work)
            for stage in stages:
                with distributed.get_task_stream() as tasks:
                    seconds, client = run(HEPGROVE, stage, study, "-o", out, *options)
                spans = [span for task in tasks.data for span in task["startstops"]]
                jobs = max(span["stop"] for span in spans) - min(span["start"] for span in spans)
                memory = f"{client:.0f}", f"{max(map(peak_megabytes, workers)):.0f}"
                times = f"{seconds:.1f}", f"{jobs:.1f}"
                print_row(n_workers, f"{1000 * share:,.0f}", stage, *times, *memory)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
