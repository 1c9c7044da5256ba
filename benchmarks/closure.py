"""Whether quoted numbers hold: python benchmarks/closure.py SIGNAL.parquet BACKGROUND.parquet...

The checks repeat the default procedure with LightGBM, at a systematic of 0.1, on random splits of
the tables of `hepgrove select`.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from hepgrove import asimov_significance
from hepgrove.learn.registry import make_learner
from hepgrove.processors import Trilepton
from hepgrove.stats import thresholds
from hepgrove.tables.arrow import read_parquet
from timing import print_header, print_row

FOLDS, SYST = 5, 0.1


def fit(x: Any, y: Any, weights: Any) -> Any:
    return make_learner("lightgbm").fit(x, y, weights, feature_names=Trilepton.features)


def quote(x: Any, y: Any, weights: Any, rng: np.random.Generator) -> tuple[float, float, Any]:
    """The quoted s and b, and the scan of all held-out scores."""
    folds, margins = rng.integers(FOLDS, size=len(x)), np.empty(len(x))
    for fold in range(FOLDS):
        seen = folds != fold
        margins[~seen] = fit(x[seen], y[seen], weights[seen]).margin(x[~seen], threads=1)
    cuts = thresholds.fold_cuts(margins, y, weights, folds, n_folds=FOLDS, systematics=[SYST])
    kept = thresholds.passes(margins, folds, cuts[SYST])
    return (
        weights[kept & y].sum(),
        weights[kept & ~y].sum(),
        thresholds.Scan.of(margins, y, weights),
    )


def false_gain(x: Any, weights: Any, rng: np.random.Generator) -> tuple[float, float]:
    """Z over that of no cut if a fifth of the events is called signal, and the scan's peak."""
    y = rng.random(len(x)) < 0.2
    weights = np.where(y, 0.02 * weights, weights / 0.8)
    s, b, scan = quote(x, y, weights, rng)
    z = asimov_significance(scan.s, scan.b, SYST)
    return asimov_significance(s, b, SYST) / z[-1], z[scan.keeps_signal].max() / z[-1]


def fresh_yields(x: Any, y: Any, weights: Any, rng: np.random.Generator) -> tuple[float, float]:
    """What the final model and its threshold keep of the other half, over what was quoted."""
    half = rng.random(len(x)) < 0.5
    s, b, scan = quote(x[half], y[half], 2 * weights[half], rng)
    margins = fit(x[half], y[half], weights[half]).margin(x, threads=1)
    kept = ~half & (margins >= thresholds.threshold_for_yield(scan, s, b))
    return 2 * weights[kept & y].sum() / s, 2 * weights[kept & ~y].sum() / b


def main(paths: list[str]) -> None:
    tables = [read_parquet(Path(path), [*Trilepton.features, "weight"]) for path in paths]
    columns = np.concatenate([np.column_stack(list(table.values())) for table in tables])
    x, weights = columns[:, :-1].astype(np.float32), columns[:, -1]
    y = np.arange(len(x)) < len(tables[0]["weight"])
    rng = np.random.default_rng(0)
    largest = max(tables[1:], key=lambda table: len(table["weight"]))
    alone = np.column_stack([largest[name] for name in Trilepton.features])
    peak = "the same, maximised on the quoted events"
    print_header("ratio", "repeats", "mean", "median")
    for names, repeats, check in (
        (["false signal, one sample", peak], 40, lambda: false_gain(alone, largest["weight"], rng)),
        (["false signal, all samples", peak], 80, lambda: false_gain(x[~y], weights[~y], rng)),
        (["fresh signal", "fresh background"], 20, lambda: fresh_yields(x, y, weights, rng)),
    ):
        for name, values in zip(
            names, np.transpose([check() for _ in range(repeats)]), strict=True
        ):
            mean = f"{values.mean():.3f} ± {values.std(ddof=1) / np.sqrt(repeats):.3f}"
            print_row(name, repeats, mean, f"{np.median(values):.3f}")


if __name__ == "__main__":
    main(sys.argv[1:])
