"""Cross entropy against the Asimov loss: python benchmarks/objectives.py STOP WORK [TRIALS SEEDS]

It prints the held-out Z of each method, as the mean over seeds with its simulation error.
"""

import sys
from pathlib import Path

import numpy as np

import hepgrove
from hepgrove.config.schema import Method
from hepgrove.learn.xgboost import XGBoost
from timing import print_header, print_row

# XGBoost's own defaults, which the slides start from.
LIBRARY = dict.fromkeys(XGBoost.defaults)
METHODS = [
    {"name": "XGBoost's defaults", "params": LIBRARY, "tune": False},
    {"name": "our defaults", "tune": False},
    {"name": "our defaults, Asimov loss", "params": {"objective": "asimov"}, "tune": False},
    {"name": "tuned cross entropy", "params": {"early_stopping_rounds": 40}},
    {"name": "tuned Asimov loss", "params": {"objective": "asimov"}},
]


def main(path: str, work: str, trials: str = "12", seeds: str = "2") -> None:
    learners = tuple(Method.parse(method | {"learner": "xgboost"}) for method in METHODS)
    runs = []
    with hepgrove.Executor() as executor:
        for seed in range(int(seeds)):
            study = hepgrove.load_study(path).model_copy(
                update={"learners": learners, "seed": seed}
            )
            hepgrove.tune(study, Path(work, str(seed)), trials=int(trials), executor=executor)
            runs.append(hepgrove.run(study, Path(work, str(seed)), executor=executor, report=False))
    print_header("point", "method", *(f"Z at {syst:g}" for syst in study.systematics))
    for signal in study.signals:
        for method in learners:
            rows = ([run.get(signal, method.name, s) for run in runs] for s in study.systematics)
            means = (np.mean([(row.z, row.z_error) for row in own], axis=0) for own in rows)
            print_row(signal, method.name, *(f"{z:.2f} ± {error:.2f}" for z, error in means))


if __name__ == "__main__":
    main(*sys.argv[1:])
