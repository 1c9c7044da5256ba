"""What the benchmarks share: fair timing, their tables, and building against ROOT."""

import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path


def best_times(contenders: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Each one's least CPU time. They take turns, so that a slow spell hits all alike."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(repeats):
        for name, work in contenders.items():
            start = time.process_time()
            work()
            best[name] = min(best[name], time.process_time() - start)
    return best


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def built_with_root(source: str, folder: Path, *more: str | Path) -> Path:
    def config(*options: str) -> list[str]:
        return subprocess.check_output(["root-config", *options], text=True).split()

    path, program = Path(__file__).with_name(source), folder / Path(source).stem
    flags = [*more, *config("--cflags", "--libs"), f"-Wl,-rpath,{config('--libdir')[0]}"]
    subprocess.run([*config("--cxx"), "-O2", path, "-o", program, *flags], check=True)
    return program
