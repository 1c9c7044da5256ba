"""Hunts in background alone: python benchmarks/false_alarms.py FEATURES_FOLDER EVENTS N [all-folds]

Each of N pseudo-experiments is EVENTS of the dijet background, drawn at random. The features keep
their correlations with the mass. `all-folds` scores each fold with a model of all the others.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from hepgrove.anomaly import hunt
from hepgrove.anomaly.settings import AnomalySettings
from hepgrove.processors import Dijet
from hepgrove.tables.arrow import read_parquet
from timing import print_header, print_row

MEMBERS = 10


def experiment(folder: str, n_events: int, all_folds: bool, seed: int) -> Any:
    if all_folds:
        hunt.training_folds = lambda fold: [k for k in range(hunt.FOLDS) if k != fold]
    columns = read_parquet(Path(folder, "qcd_dijet.parquet"), [*Dijet.features, "mjj"])
    rows = np.random.default_rng(seed).permutation(np.column_stack([*columns.values()]))[:n_events]
    x, mass, settings, found = rows[:, :-1], rows[:, -1], AnomalySettings(), []
    for window in hunt.Window.all_in(mass, settings.signal_region, None):
        ranks = hunt.ranks(x, mass, window, MEMBERS, seed)
        found += hunt.excesses(mass, ranks, window, settings.working_points)
    return [own.z for own in found], hunt.global_chance(found)[0]


def main(folder: str, n_events: str, n: str, way: str = "") -> None:
    with ProcessPoolExecutor() as pool:
        found = list(pool.map(partial(experiment, folder, int(n_events), bool(way)), range(int(n))))
    z, chances = np.concatenate([own for own, _ in found]), np.array([p for _, p in found])
    levels = 0.05, 0.01, 0.001
    print_header(
        "tests", "mean Z", "its spread", *(f"local p < {p}" for p in levels), "global p < 0.05"
    )
    shares = (f"{np.mean(stats.norm.sf(z) < p):.4f}" for p in levels)
    print_row(
        len(z), f"{z.mean():.2f}", f"{z.std():.2f}", *shares, f"{np.sum(chances < 0.05)} of {n}"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
