"""Files and studies for the tests."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import awkward as ak
import numpy as np
import pyarrow.parquet as pq
import uproot
import yaml

import hepgrove
from hepgrove import Executor, pipeline
from hepgrove.learn import registry
from hepgrove.learn.base import TreeLearner

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
DATA = ROOT / "tests" / "data"
DEMO = Path(hepgrove.__file__).parent / "demo"
EVENTS = DEMO / "events"
LEAVES = {
    "Event": ["Weight"],
    "Electron": ["PT", "Eta", "Phi", "Charge"],
    "Muon": ["PT", "Eta", "Phi", "Charge"],
    "Jet": ["PT", "Eta", "BTag", "TauTag"],
    "MissingET": ["MET", "Phi"],
}
# Every learner on features that can be made here. CI has PyTorch.
LEARNERS = [
    name
    for name, kind in registry.LEARNERS.items()
    if not kind.is_low_level and (not kind.extra or find_spec("torch"))
]
TREES = [name for name in LEARNERS if issubclass(registry.LEARNERS[name], TreeLearner)]
QUICK = {"learner": "lightgbm", "params": {"n_estimators": 15}}


def read_events(path, stop=None):
    """With uproot alone."""
    with uproot.open({path: "Delphes"}) as tree:
        return {
            name: ak.zip({leaf: tree[f"{name}.{leaf}"].array(entry_stop=stop) for leaf in leaves})
            for name, leaves in LEAVES.items()
        }


def write_events(path, events, *, tree="Delphes", basket=1000):
    path.parent.mkdir(parents=True, exist_ok=True)
    with uproot.recreate(path) as file:
        written = file.mktree(
            tree,
            {name: objects.type.content for name, objects in events.items()},
            counter_name=lambda name: f"{name}_size",
            field_name=lambda name, leaf: f"{name}.{leaf}",
        )
        for start in range(0, len(events["Event"]), basket):
            written.extend({name: a[start : start + basket] for name, a in events.items()})
    return path


def subset(events, rows):
    return {name: objects[rows] for name, objects in events.items()}


def with_weights(events, weights):
    lists = ak.unflatten(np.float32(weights), np.ones(len(weights), dtype=int))
    return events | {"Event": ak.zip({"Weight": lists})}


def sample(*files, role="background", cross_section="10 fb", **more):
    paths = [str(EVENTS / file) for file in files]
    return {"role": role, "files": paths, "cross_section": cross_section, **more}


def small_samples():
    return {
        "wino": sample("wino_400_350.00.root", role="signal", cross_section="0.5 fb"),
        "wz": sample("wz_pt0to100.00.root", cross_section="100 fb"),
        "zz": sample("zz.0[01].root", cross_section="40 fb"),
    }


def write_study(folder, samples=None, **keys):
    study = {"analysis": "trilepton", "luminosity": "3000 /fb", "learners": [QUICK], **keys}
    path = folder / "study.yaml"
    folder.mkdir(parents=True, exist_ok=True)
    text = yaml.safe_dump({**study, "samples": samples or small_samples()}, sort_keys=False)
    path.write_text(text, encoding="utf-8")
    return path


def select(folder, samples=None, **keys):
    study = write_study(folder, samples, **keys)
    return pipeline.select(study, folder / "out", executor=Executor("iterative"))


def search(folder, samples=None, *, report=False, **keys):
    study = write_study(folder, samples, **keys)
    return pipeline.run(study, folder / "out", executor=Executor("iterative"), report=report)


def table(path):
    with path.open("rb") as file:
        found = pq.read_table(file)
    return {name: found[name].to_numpy() for name in found.column_names}


def command(*arguments, cwd=None):
    line = [sys.executable, "-m", "hepgrove", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, cwd=cwd, check=False)


def examples(page, language):
    """The fenced blocks of a page of the manual."""
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def output_of_program(*line, **options):
    done = subprocess.run(
        list(map(str, line)), capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def outputs(folder):
    kinds = (".parquet", ".onnx", ".json")
    found = [path for path in folder.rglob("*") if path.suffix in kinds]
    return {p.relative_to(folder): p.read_bytes() for p in found if ".hepgrove" not in p.parts}
