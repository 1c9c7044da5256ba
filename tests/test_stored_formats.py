"""What earlier versions wrote must open in this one."""

import json

import numpy as np
import pyarrow.parquet as pq

from hepgrove import Forest, Results, load_study
from hepgrove.learn.folds import assign_folds
from hepgrove.study.results import Cutflows
from support import DATA, table

OLD = DATA / "format1"


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return all(holds(a, b) for a, b in zip(whole, part, strict=True))
    return whole == part


def test_results_and_cutflows_open_whole():
    results = Results.load(OLD / "results.json")
    cutflows = Cutflows.model_validate_json((OLD / "cutflow.json").read_text())
    for found, name in ((results, "results.json"), (cutflows, "cutflow.json")):
        assert holds(found.model_dump(mode="json"), json.loads((OLD / name).read_text()))


def test_the_study_opens():
    study = load_study(OLD / "study.yaml")
    assert (study.luminosity, study.signals, study.folds) == (3000, ["wino"], 2)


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
