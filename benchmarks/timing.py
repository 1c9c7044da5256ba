"""Timing that is fair on a shared machine."""

import time
from collections.abc import Callable, Mapping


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
