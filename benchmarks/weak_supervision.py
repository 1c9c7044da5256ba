"""The ensemble against the paper's: python benchmarks/weak_supervision.py sic|speed TRAIN TEST

Both are `features` folders of the dijet study, with independent events. As in the paper, the
reference is the mean of 50 scikit-learn fits. Data are 12,900 background events of the signal
region, with some injected; the template is the rest.
"""

import sys
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from hepgrove import anomaly
from hepgrove.processors import Dijet
from hepgrove.tables.arrow import read_parquet
from timing import best_times, print_header, print_row

CASES = [(100, 0), (150, 0), (250, 0), (400, 0), (400, 10)]


def events(folder: str, name: str, noise: int, rng: Any) -> Any:
    *columns, mass = read_parquet(
        Path(folder, f"{name}.parquet"), [*Dijet.features, "mjj"]
    ).values()
    x = rng.permutation(np.column_stack(columns)[(mass >= 3300) & (mass < 3700)])
    return np.hstack([x, rng.normal(size=(len(x), noise))]).astype(np.float32)


def split(train: str, test: str, injected: int, noise: int, seed: int) -> Any:
    rng = np.random.default_rng(seed)
    signal, background, *tests = (
        events(folder, name, noise, rng)
        for folder in (train, test)
        for name in ("zprime", "qcd_dijet")
    )
    return np.vstack([background[:12_900], signal[:injected]]), background[12_900:], *tests


def reference(data: Any, template: Any) -> Any:
    x, y = np.vstack([data, template]), np.arange(len(data) + len(template)) < len(data)
    options = {"early_stopping": True, "validation_fraction": 0.5, "class_weight": "balanced"}
    fits = [
        HistGradientBoostingClassifier(max_iter=200, random_state=i, **options) for i in range(50)
    ]
    fits = [fit.fit(x, y) for fit in fits]
    return lambda rows: np.mean([fit.predict_proba(rows)[:, 1] for fit in fits], axis=0)


def ours(data: Any, template: Any) -> Any:
    forest = anomaly.train(data, template, threads=1)
    return lambda rows: forest.predict(rows, threads=1)


def sic_of(score: Any, signal: Any, background: Any) -> float:
    return 0.4 / np.sqrt(np.mean(score(background) >= np.quantile(score(signal), 0.6)))


def sic(train: str, test: str) -> None:
    """At a signal efficiency of 0.4: the median and its 68% band."""
    print_header("injected", "noise features", "scikit-learn", "hepgrove")
    for injected, noise in CASES:
        found: dict[Any, list[float]] = {reference: [], ours: []}
        for seed in range(4 if noise else 10):
            data, template, signal, background = split(train, test, injected, noise, seed)
            for method in found:
                found[method].append(sic_of(method(data, template), signal, background))
        bands = (np.quantile(values, [0.5, 0.16, 0.84]) for values in found.values())
        print_row(injected, noise, *("{:.1f} ({:.1f} to {:.1f})".format(*band) for band in bands))


def speed(train: str, test: str) -> None:
    print_header(
        "features",
        "training, s",
        "scikit-learn",
        "scoring, µs",
        "scikit-learn",
        "SIC",
        "scikit-learn",
    )
    import lightgbm  # noqa: F401  So that the import is not timed.

    for noise in (0, 50):
        data, template, signal, background = split(train, test, 400, noise, 0)
        training, scores = [], {}
        for method in (ours, reference):
            start = time.process_time()
            scores[method.__name__] = method(data, template)
            training.append(time.process_time() - start)
        scoring = best_times({name: partial(own, background) for name, own in scores.items()}, 3)
        each = (1e6 * seconds / len(background) for seconds in scoring.values())
        sics = (sic_of(own, signal, background) for own in scores.values())
        print_row(4 + noise, *(f"{own:.2f}" for own in (*training, *each, *sics)))


if __name__ == "__main__":
    with threadpool_limits(1):
        {"sic": sic, "speed": speed}[sys.argv[1]](*sys.argv[2:])
