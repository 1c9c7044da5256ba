"""The Asimov objective, the cut search and MT2W: python benchmarks/search_tools.py TRILEPTON STOP

TRILEPTON is the `features` folder of the trilepton study, and STOP a Delphes file of top pairs.
"""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from hepgrove import kernels, objects
from hepgrove.events.delphes import open_delphes
from hepgrove.learn.registry import make_learner
from hepgrove.processors import Stop, Trilepton
from hepgrove.tables.arrow import read_parquet
from numpy_mt2w import mt2w
from timing import best_times, print_header, print_row


def learners(folder: Path) -> None:
    paths = [folder / "wino_400_350.parquet", *sorted(folder.glob("[!w]*")), *folder.glob("wz*")]
    tables = [read_parquet(path, [*Trilepton.features, "weight"]) for path in paths]
    rows = np.concatenate([np.column_stack(list(table.values())) for table in tables])
    y = np.arange(len(rows)) < len(tables[0]["weight"])

    def fit(name: str, n: int, **params: Any) -> Any:
        drawn = np.random.default_rng(0).permutation(len(rows))[:n]
        events = rows[drawn, :-1], y[drawn], rows[drawn, -1]
        learner = make_learner(name, params)
        return partial(learner.fit, *events, feature_names=Trilepton.features, syst=0.1)

    print_header("learner", "events", "cross entropy, ms", "Asimov", "with early stopping")
    asimov = {"objective": "asimov", "warm_up_rounds": 10}
    options = {}, asimov | {"early_stopping_rounds": 0}, asimov | {"early_stopping_rounds": 1000}
    for name in ("xgboost", "lightgbm"):
        for n in (20_000, 100_000):
            fits = {str(i): fit(name, n, n_estimators=200, **own) for i, own in enumerate(options)}
            plain, *others = best_times(fits, 3).values()
            print_row(name, n, f"{plain / 200e-3:.2f}", *(f"{t / plain:.2f}×" for t in others))
    print(f"cut search, 100,000 events: {best_times({'': fit('cuts', 100_000)}, 3)['']:.2f} s")


def top_masses(path: Path) -> None:
    with open_delphes(path, "Delphes", Stop().all_branches()) as reader:
        events = reader.read(0, reader.n_entries)
    leptons = kernels.merge(events["Electron"], events["Muon"])
    jets = objects.accepted(events["Jet"], pt=30, eta=2.4)
    b_jets = kernels.merge(objects.tagged(jets, "BTag"))
    kept = (objects.count(leptons) > 0) & (objects.count(b_jets) == 2)
    lepton, pair, missing = leptons[kept, 0], b_jets[kept], objects.only(events, "MissingET")[kept]
    plain = [{f: ak.to_numpy(p[f]) for f in p.fields} for p in (lepton, pair[:, 0], pair[:, 1])]
    met = {"pt": ak.to_numpy(missing.MET), "phi": ak.to_numpy(missing.Phi)}
    contenders = {
        "C++": lambda: kernels.mt2w(lepton, pair, pair[:, :0], missing),
        "NumPy": lambda: np.minimum(mt2w(*plain, met), mt2w(plain[0], plain[2], plain[1], met)),
    }
    ours, theirs = (np.minimum(work(), 500) for work in contenders.values())
    print(f"MT2W of {len(ours)} events: {np.mean(abs(ours - theirs) < 0.05):.2%} within 0.05 GeV")
    for name, seconds in best_times(contenders, 3).items():
        print(f"{name}: {1e6 * seconds / len(ours):.2f} µs an event")


if __name__ == "__main__":
    top_masses(Path(sys.argv[2]))
    learners(Path(sys.argv[1]))
