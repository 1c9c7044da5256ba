"""The surrogate: python benchmarks/surrogate.py accuracy|speed|active|large TABLE WORK [SLHA...]

TABLE is a Parquet table of parameters, with `allowed` as its last column.
"""

import resource
import shutil
import sys
import time
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from hepgrove import Executor, Surrogate, surrogate_pipeline
from hepgrove.surrogate import answers
from timing import best_times, print_header, print_row

POOL = Executor()


def trained(table: Any, place: Path, **options: Any) -> Surrogate:
    place.mkdir(parents=True, exist_ok=True)
    table.to_parquet(place / "table.parquet", index=False)
    surrogate_pipeline.train(place / "table.parquet", place, executor=POOL, report=False, **options)
    return Surrogate.load(place)


def accuracy(table: Any, work: Path) -> None:
    """Each fifth of the rows is held out in turn."""
    print_header("model", "accuracy", "each fifth", "share at 0.95", "accuracy there", "MB")
    fold = np.arange(len(table)) % 5
    for name, forest in (("default", None), ("forest, 40 trees", {"trees": [40]})):
        right, sure = np.zeros((2, len(table)), dtype=bool)
        for k in range(5):
            said = trained(table[fold != k], work / name, forest=forest).predict(table[fold == k])
            right[fold == k] = said.allowed == table.allowed[fold == k]
            sure[fold == k] = said.confidence >= 0.95
        each = ", ".join(f"{right[fold == k].mean():.1%}" for k in range(5))
        shares = f"{sure.mean():.1%}", f"{right[sure].mean():.2%}"
        size = (work / name / "surrogate.onnx").stat().st_size
        print_row(name, f"{right.mean():.2%}", each, *shares, f"{size / 1e6:.1f}")
    x, y = table.to_numpy()[:, :-1], table.allowed.to_numpy()
    for k in range(5):
        plain = lightgbm.train(
            {"objective": "binary", "verbose": -1},
            lightgbm.Dataset(x[fold != k], y[fold != k]),
            400,
        )
        right[fold == k] = (plain.predict(x[fold == k]) > 0.5) == y[fold == k]
    print_row("LightGBM, 400 trees", f"{right.mean():.2%}", "", "", "", "")


def speed(table: Any, work: Path, *spectra: str) -> None:
    """Of the models that `accuracy` leaves."""
    x = np.ascontiguousarray(table.to_numpy(np.float32)[:10_000, :-1])
    for name in ("default", "forest, 40 trees"):
        model = Surrogate.load(work / name)
        work_of = {
            "batch": lambda m=model: m.predict(x),
            "single": lambda m=model: [*map(m.predict, x)],
        }
        print(
            name, {key: f"{1e6 * t / len(x):.1f} µs" for key, t in best_times(work_of, 3).items()}
        )
    (folder := work / "spectra").mkdir(exist_ok=True)
    for i in range(2000):
        shutil.copy(spectra[i % len(spectra)], folder / f"{i}.slha")
    model = Surrogate.load(work / "default")
    seconds = best_times({"": lambda: answers.predict(model, [folder], work / "answers.csv")}, 3)
    print(f"{2000 / seconds['']:.0f} SLHA files a second, to CSV")


def active(table: Any, work: Path) -> None:
    """Labels are taken from a pool, at random or as suggested. The last fifth is for testing."""
    pool, test = table[: -len(table) // 5], table[-len(table) // 5 :]
    x, known = pool.to_numpy(np.float32)[:, :-1], np.arange(2000)
    print_header("points", "random", "suggested")
    for _ in range(4):
        models = (
            trained(pool[: len(known)], work / "random"),
            trained(pool.iloc[known], work / "random"),
        )
        print_row(
            len(known), *(f"{np.mean(m.predict(test).allowed == test.allowed):.1%}" for m in models)
        )
        known = np.append(known, answers.choose(models[1], x[known], x, 2000))
    for n in (16_000, 32_000):
        said = trained(pool[:n], work / "random").predict(test)
        print_row(n, f"{np.mean(said.allowed == test.allowed):.1%}", "")


def large(table: Any, work: Path) -> None:
    """310,000 points, drawn from each column and labelled by the model that `accuracy` leaves."""
    rng = np.random.default_rng(0)
    drawn = table.iloc[:, :-1].apply(lambda column: rng.choice(column, 310_000))
    said = Surrogate.load(work / "default").predict(drawn)
    start = time.perf_counter()
    trained(
        drawn.assign(allowed=said.allowed ^ (rng.random(len(drawn)) > said.confidence)),
        work / "large",
    )
    print(f"{time.perf_counter() - start:.0f} s")
    POOL.__exit__()
    for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN):
        print(f"{resource.getrusage(who).ru_maxrss / 1e3:.0f} MB")


if __name__ == "__main__":
    with POOL:
        part = {"accuracy": accuracy, "speed": speed, "active": active, "large": large}[sys.argv[1]]
        part(pd.read_parquet(sys.argv[2]), Path(sys.argv[3]), *sys.argv[4:])
