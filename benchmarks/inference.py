"""Scoring against every peer, by event and in batches. docs/benchmarks.md has the set-up.

python benchmarks/inference.py WORK PEER_PYTHON RUNTIME_PREFIX SIGNAL.parquet BACKGROUND.parquet...
"""

import json
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

from hepgrove import Forest
from hepgrove._core import Task
from hepgrove.cli import native
from hepgrove.forest.form import Form
from hepgrove.forest.onnxmltools_export import as_xgboost
from scoring import bare_graph, load_events, runtimes
from timing import best_times, built_with_root, print_header, print_row

HERE = Path(__file__).resolve().parent
SINGLE_EVENTS = 10_000


def boosted(n: int, depth: int, **params: Any) -> XGBClassifier:
    # RBDT reads no base score, so it is made neutral.
    params = {"learning_rate": 0.07, "subsample": 0.5, "base_score": 0.5, "n_jobs": 1, **params}
    return XGBClassifier(n_estimators=n, max_depth=depth, **params)


MODELS = {
    "XGBoost, 100 stumps": boosted(100, 1),
    "XGBoost, 200 of depth 4": boosted(200, 4),
    "LightGBM, 200 of 70 leaves": LGBMClassifier(
        n_estimators=200, num_leaves=70, max_depth=8, reg_lambda=1, n_jobs=1, verbose=-1
    ),
    "XGBoost, 500 of depth 8": boosted(500, 8),
    "XGBoost, 1000 of depth 8": boosted(1000, 8),
    "XGBoost, 3 classes, 300 of depth 6": boosted(100, 6, objective="multi:softprob"),
    "random forest, 100 of any depth": RandomForestClassifier(random_state=0),
}


def run(*command: object, cwd: Path | None = None) -> str:
    return subprocess.check_output(list(map(str, command)), text=True, cwd=cwd)


def build_harness(work: Path, runtime: Path) -> None:
    flags = [*native.CFLAGS.split(), *native.LDFLAGS.split(), "-lTMVA", "-lTMVAUtils"]
    flags += [f"-L{runtime / 'lib'}", f"-Wl,-rpath,{runtime / 'lib'}"]
    flags += [f"-I{next(runtime.rglob('onnxruntime_cxx_api.h')).parent}", "-lonnxruntime", "-ldl"]
    built_with_root("one_event.cpp", work, *flags)


def write_files(folder: Path, model: Any, forest: Forest, x: Any) -> None:
    for name in ("model.onnx", "model.xml"):
        forest.save(folder / name)
    (folder / "bare.onnx").write_bytes(bare_graph(folder / "model.onnx"))
    x[:SINGLE_EVENTS].tofile(folder / "rows.bin")
    np.save(folder / "batch.npy", x)
    if isinstance(model, LGBMClassifier):
        model.booster_.save_model(folder / "model.txt")
        return
    if isinstance(model, XGBClassifier):
        model.get_booster().dump_model(folder / "dump.txt")
        saved = json.loads(model.get_booster().save_raw("json"))  # Made into what treelite knows.
        del saved["learner"]["gradient_booster"]["model"]["cats"]
        saved["learner"]["learner_model_param"]["base_score"] = "0.5"
    else:  # treelite cannot read this scikit-learn, so the same trees reach it as a regressor.
        saved = as_xgboost(replace(Form.of(forest._core), task=Task.regression))
    (folder / "model.json").write_text(json.dumps(saved))


def wall_time(work: Any) -> float:
    times = []
    for _ in range(9):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def measure(folder: Path, model: Any, x: Any, peer_python: str) -> tuple[list[Any], ...]:
    forest = Forest.from_model(model)
    write_files(folder, model, forest, x)
    batch = json.loads(run(peer_python, HERE / "compiled_peers.py", cwd=folder).splitlines()[-1])
    printed = run(folder.parent / "one_event", x.shape[1], forest.n_outputs, cwd=folder)
    found = {line.split()[0]: line.split()[1:] for line in printed.splitlines()[-5:]}
    single = {name: float(values[0]) for name, values in found.items()}
    for name in found.keys() - {"Runtime"}:  # Which gives margins here.
        sums = [float(found[key][1]) for key in (name, "hepgrove")]
        assert np.isclose(*sums, rtol=1e-3) or np.isclose(sum(sums), SINGLE_EVENTS), name

    rows = [row[np.newaxis] for row in x[:SINGLE_EVENTS]]
    contenders = {
        "hepgrove": lambda: forest.predict(x, threads=1),
        "trainer": lambda: model.predict_proba(x),
        "python": lambda: [forest.predict(row) for row in rows],
        **runtimes(forest, x),
    }
    batch = {name: 1e6 * t / len(x) for name, t in (batch | best_times(contenders, 3)).items()}
    from_python = batch.pop("python") * len(x) / len(rows)
    batch["Runtime"] = min(batch.pop("ours"), batch.pop("bare"))

    def cells(times: dict[str, float], *names: str) -> list[str]:
        return [f"{times[name]:.3g}" if name in times else "" for name in names]

    ours, compiled = single.pop("hepgrove"), single["tl2cgen"]
    others = min(t for name, t in single.items() if name != "tl2cgen")
    fastest = min(*single.values(), *(t for name, t in batch.items() if name != "hepgrove"))
    many = np.tile(x, (4, 1))
    one, two = (wall_time(lambda n=n: forest.predict(many, threads=n)) for n in (1, 2))
    return (
        [f"{ours:.3g}", *cells(single, "Reader", "RBDT", "Runtime", "tl2cgen")]
        + [f"{t / ours:.1f}×" for t in (others, compiled, batch["Runtime"])],
        [
            *cells(batch, "hepgrove", "trainer", "Runtime", "tl2cgen", "lleaves"),
            f"{fastest / batch['hepgrove']:.1f}×",
        ],
        [
            f"{from_python - ours:.2f}",
            f"{1e3 * wall_time(lambda: Forest.load(folder / 'model.onnx')):.0f}",
            f"{one / two:.2f}×",
        ],
    )


def main(work: Path, peer_python: str, runtime: Path, tables: list[str]) -> None:
    work.mkdir(exist_ok=True)
    build_harness(work, runtime)
    x, sample, test = load_events(tables)
    results = {}
    with threadpool_limits(1):
        for number, (name, model) in enumerate(MODELS.items()):
            y = np.minimum(sample, 2) if "classes" in name else sample == 0
            (work / str(number)).mkdir(exist_ok=True)
            results[name] = measure(work / str(number), model.fit(x, y), test, peer_python)
            print(name, *results[name], file=sys.stderr)
    headers = (
        "hepgrove|TMVA Reader|RBDT|ONNX Runtime|tl2cgen|"
        "over the first three|over tl2cgen|over ONNX Runtime's batches",
        "hepgrove|trainer|ONNX Runtime|tl2cgen|lleaves|over the fastest",
        "one event from Python, extra µs|loading, ms|two threads",
    )
    for i, header in enumerate(headers):
        print()
        print_header("model", *header.split("|"))
        for name, rows in results.items():
            print_row(name, *rows[i])


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2], Path(sys.argv[3]).resolve(), sys.argv[4:])
