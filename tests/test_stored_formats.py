"""What earlier versions wrote must open in this one."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from hepgrove import Forest, Results, load_study
from hepgrove.learn.folds import assign_folds
from hepgrove.learn.models import load_model
from hepgrove.learn.predict import predict_table
from hepgrove.study.results import Cutflows
from support import DATA, table

OLD = DATA / "format1"


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return all(holds(a, b) for a, b in zip(whole, part, strict=True))
    return whole == part


@pytest.mark.parametrize("folder", [OLD, DATA / "study_0.2.0"])
def test_results_and_cutflows_open_whole(folder):
    results = Results.load(folder / "results.json")
    cutflows = Cutflows.model_validate_json((folder / "cutflow.json").read_text())
    for found, name in ((results, "results.json"), (cutflows, "cutflow.json")):
        assert holds(found.model_dump(mode="json"), json.loads((folder / name).read_text()))


def test_the_study_opens():
    study = load_study(OLD / "study.yaml")
    assert (study.luminosity, study.signals, study.folds) == (3000, ["wino"], 2)
    assert load_study(DATA / "study_0.2.0/study.yaml").define == {"sum": "a + b"}


def test_a_fold_model_still_gives_its_scores_to_the_same_events():
    path = OLD / "scores/wino/lightgbm.parquet"
    note = json.loads(pq.read_metadata(path).metadata[b"hepgrove"])
    assert note == {"format": 1, "seed": 0, "folds": 2}
    features, scores = table(OLD / "features/wz.parquet"), table(path)
    folds = assign_folds("wz", "wz.root", features["entry"], n_folds=2, seed=0)
    stored = scores["sample"] == "wz"
    np.testing.assert_array_equal(folds, scores["fold"][stored])
    margins = Forest.load(OLD / "models/wino/folds/lightgbm.0.onnx").margin(features)
    np.testing.assert_array_equal(margins[folds == 0], scores["margin"][stored][folds == 0])


def test_a_network_still_gives_its_scores_to_stored_particles(tmp_path):
    folder, output = OLD / "low_level", tmp_path / "scored.parquet"
    model = load_model(folder / "pfn.onnx")
    predict_table(model, folder / "signal.parquet", output, particles=folder / "signal.arrow")
    np.testing.assert_allclose(table(output)["score"], table(output)["stored"], rtol=1e-5)
