"""Batch scoring on one thread: python benchmarks/scoring.py SIGNAL.parquet BACKGROUND.parquet...

The tables are those of `hepgrove select`. Models are fitted on half the events, and timed on the
other half.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from lightgbm import LGBMClassifier
from sklearn import ensemble, tree
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from hepgrove import Forest
from hepgrove.forest.parity import runtime
from hepgrove.processors import Trilepton
from hepgrove.tables.arrow import read_parquet
from timing import best_times, print_header, print_row

REPEATS = 5
MODELS = {
    **{
        f"XGBoost, {n} trees of depth {depth}": XGBClassifier(
            n_estimators=n, max_depth=depth, learning_rate=0.07, subsample=0.5, n_jobs=1
        )
        for n, depth in ((100, 3), (500, 3), (200, 4), (300, 6), (500, 8))
    },
    "XGBoost, 200 full trees of depth 8": XGBClassifier(
        n_estimators=200,
        max_depth=8,
        learning_rate=0.02,
        min_child_weight=0,
        reg_lambda=0,
        n_jobs=1,
    ),
    **{
        f"LightGBM, {n} trees of {leaves} leaves": LGBMClassifier(
            n_estimators=n, num_leaves=leaves, max_depth=8, reg_lambda=1, n_jobs=1, verbose=-1
        )
        for n, leaves in ((150, 15), (200, 70))
    },
    "hist_gb, 150 trees of 31 leaves": ensemble.HistGradientBoostingClassifier(
        max_iter=150, max_depth=8, early_stopping=False
    ),
    "AdaBoost, 30 trees of depth 6": ensemble.AdaBoostClassifier(
        tree.DecisionTreeClassifier(max_depth=6), n_estimators=30, random_state=0
    ),
    "random forest, 100 trees of depth 14": ensemble.RandomForestClassifier(
        max_depth=14, min_samples_leaf=5, random_state=0
    ),
    "random forest, 100 trees of any depth": ensemble.RandomForestClassifier(random_state=0),
}


def bare_graph(path: Path) -> bytes:
    """Our file's tree operator alone, in float32 and with no link function."""
    model = onnx.load(path)
    del model.graph.node[2:], model.graph.node[0], model.graph.output[0]
    model.graph.node[0].input[0] = "features"
    return model.SerializeToString()


def runtimes(forest: Forest, x: Any) -> dict[str, Callable[[], object]]:
    """ONNX Runtime on our graph, and on the bare one."""
    with tempfile.TemporaryDirectory() as folder:
        forest.save(path := Path(folder, "model.onnx"))
        sessions = {"ours": runtime(path.read_bytes()), "bare": runtime(bare_graph(path))}
    return {name: lambda s=s: s.run(None, {"features": x}) for name, s in sessions.items()}


def compare(name: str, model: Any, x: Any) -> None:
    forest = Forest.from_model(model)
    np.testing.assert_allclose(forest.predict(x), model.predict_proba(x)[:, 1], atol=1e-5)
    contenders = {
        "hepgrove": lambda: forest.predict(x, threads=1),
        "trainer": lambda: model.predict_proba(x),
        **runtimes(forest, x),
    }
    times = {key: 1e6 * time / len(x) for key, time in best_times(contenders, REPEATS).items()}
    peers = times["trainer"], min(times["ours"], times["bare"])
    cells = (f"{time:.3g}" for time in (times["hepgrove"], *peers))
    print_row(name, f"{forest.n_splits:,}", *cells, f"{min(peers) / times['hepgrove']:.1f}×")


def load_events(paths: list[str]) -> tuple[Any, Any, Any]:
    """Half the events with the number of each one's table, and the other half."""
    tables = [read_parquet(Path(path), Trilepton.features) for path in paths]
    x = np.concatenate([np.column_stack(list(table.values())) for table in tables])
    sample = np.repeat(np.arange(len(tables)), [len(table["met"]) for table in tables])
    train, test = np.array_split(np.random.default_rng(0).permutation(len(x)), 2)
    return x[train], sample[train], x[test]


def main(paths: list[str]) -> None:
    x, sample, test = load_events(paths)
    print(f"Microseconds per event, in a batch of {len(test):,}\n")
    print_header("model", "splits", "hepgrove", "trainer", "ONNX Runtime", "speed over the faster")
    with threadpool_limits(1):
        for name, model in MODELS.items():
            compare(name, model.fit(x, sample == 0), test)


if __name__ == "__main__":
    main(sys.argv[1:])
