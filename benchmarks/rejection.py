"""What `features: extended` rejects: python benchmarks/rejection.py STUDY WORK [SEEDS]

LightGBM with default settings is compared with `preset: paper` on the 21 features. The measure is
the geometric mean of the held-out background over signal efficiencies from 30 to 70%. Where no
event is left, the lightest one is counted.
"""

import sys
from pathlib import Path

import numpy as np

import hepgrove
from hepgrove import pipeline
from hepgrove.config.schema import Method
from hepgrove.stats.thresholds import Scan
from timing import print_header, print_row

EFFICIENCIES = np.linspace(0.3, 0.7, 41)
CONTENDERS = {
    "paper": {"preset": "paper"},
    "default": {},
    "extended": {"features": ("extended",)},
}


def backgrounds(study: Path, output: Path, **changes: object) -> dict[str, float]:
    changes["learners"] = (Method(name="lightgbm", learner="lightgbm"),)
    training = pipeline.train(hepgrove.load_study(study).model_copy(update=changes), output)
    found = {}
    for (signal, _), table in training.scores.items():
        columns = table.read("sample", "weight", "margin")
        scan = Scan.of(columns["margin"], columns["sample"] == signal, columns["weight"])
        left = scan.b[np.searchsorted(scan.s, EFFICIENCIES * scan.s[-1])]
        lightest = columns["weight"][columns["sample"] != signal].min()
        found[signal] = np.log(np.maximum(left, lightest)).mean()
    return found


def main(study: str, work: str, seeds: str = "5") -> None:
    logs = {
        name: [backgrounds(Path(study), Path(work), seed=i, **keys) for i in range(int(seeds))]
        for name, keys in CONTENDERS.items()
    }
    print_header("point", *CONTENDERS, "less than the paper's", "with each seed")
    for signal in logs["paper"][0]:
        own = {name: np.array([run[signal] for run in runs]) for name, runs in logs.items()}
        ratios = own["extended"] - own["paper"]
        print_row(
            signal,
            *(f"{np.exp(values.mean()):.4g}" for values in own.values()),
            f"{1 - np.exp(ratios.mean()):.0%}",
            ", ".join(f"{1 - np.exp(ratio):.0%}" for ratio in ratios),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
