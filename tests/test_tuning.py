"""Tuning, and the curves of Z against a setting."""

import json
import shutil

import numpy as np
import pytest

import hepgrove
import toys
from hepgrove import Executor, Forest, HepgroveError
from hepgrove.learn.folds import assign_folds
from hepgrove.learn.registry import make_learner
from hepgrove.learn.tuning import Trial, best_trial, next_trial
from hepgrove.study.trials import Search
from support import DATA, LEARNERS, search, table, write_study

METHOD = {"learner": "lightgbm", "params": {"n_estimators": 10}}


def tune(folder, keys, **options):
    study = write_study(folder, **keys)
    return hepgrove.tune(study, folder / "out", executor=Executor("iterative"), **options)


def study(folder, **keys):
    return toys.study(folder, **{"learners": [METHOD], "folds": 3, **keys})


def trials(folder, name):
    stored = json.loads((folder / f"out/tuning/sig/lightgbm/{name}.json").read_text())
    return [(trial["params"], trial["z"]) for trial in stored["trials"]]


def test_the_search_climbs_and_prunes():
    def measure(learner):
        yield from [-abs(np.log(learner.params["learning_rate"] / 0.03))] * 3

    learner, found = make_learner("lightgbm", {"num_leaves": 7}), []
    for seed in range(25):
        params, z, pruned = next_trial(learner, found, measure, steps=3, seed=seed)
        found.append(Trial(params=params, z=z, pruned=pruned, seconds=0))
    assert found[0].params == {}
    assert best_trial(found).params["learning_rate"] == pytest.approx(0.03, rel=0.15)
    assert any(trial.pruned and len(trial.z) == 1 for trial in found)
    assert not any("num_leaves" in trial.params for trial in found)


@pytest.mark.parametrize("name", LEARNERS)
def test_both_ends_of_every_range_are_valid(name):
    learner = make_learner(name)
    for end in (0, 1):
        params = {key: ends[end] for key, ends in learner.space.items()}
        assert learner.with_params(params).params.items() >= params.items()


def test_resuming_gives_the_trials_of_one_run_and_feeds_the_study(tmp_path):
    keys = study(tmp_path, learners=[METHOD, METHOD | {"name": "fixed", "tune": False}])
    tune(tmp_path / "a", keys, trials=2)
    (resumed,) = tune(tmp_path / "a", keys, trials=4)
    assert tune(tmp_path / "b", keys, trials=4) == [resumed]
    assert trials(tmp_path / "a", "all") == trials(tmp_path / "b", "all")
    assert resumed.trials == (4,) * 4
    assert resumed.params

    results = search(tmp_path / "a", **keys)
    assert results.tuning == (resumed,)
    assert results.get("sig", "lightgbm").s != results.get("sig", "fixed").s
    pasted = METHOD | {"params": METHOD["params"] | resumed.params}
    search(tmp_path / "c", **keys | {"learners": [pasted]})
    tuned, by_hand = (tmp_path / f"{name}/out/models/sig/lightgbm.onnx" for name in "ac")
    assert tuned.read_bytes() == by_hand.read_bytes()
    # The folds' models differ in their parameters, but the threshold holds for the final one.
    row, fresh = results.get("sig"), toys.columns(9, (2, 2), 30_000, 100)
    kept = Forest.load(tuned).margin(fresh) >= row.threshold
    assert fresh["w"][kept].sum() == pytest.approx(row.s, rel=0.2)


def test_a_folds_search_never_sees_that_fold(tmp_path):
    keys = study(tmp_path)
    tune(tmp_path / "a", keys, trials=2)
    values = table(tmp_path / "sig.parquet")
    quoted = assign_folds("sig", "sig.parquet", np.arange(3000), n_folds=3, seed=0) == 1
    toys.sample(
        tmp_path / "sig.parquet", values | {"a": np.where(quoted, -values["a"], values["a"])}
    )
    tune(tmp_path / "b", keys, trials=2)
    for name, is_same in (("without_fold1", True), ("without_fold0", False), ("all", False)):
        assert (trials(tmp_path / "a", name) == trials(tmp_path / "b", name)) == is_same


def test_a_search_for_other_folds_is_not_used(tmp_path):
    keys = study(tmp_path)
    tune(tmp_path, keys, trials=3)
    assert search(tmp_path, **keys | {"luminosity": "1 /ab"}).tuning[0].is_current
    narrow = {"features": ["a", "b", "noise"], "define": {"c": "a + b"}}
    narrow["learners"] = [
        *keys["learners"],
        {"learner": "xgboost", "params": {"features": "c", "n_estimators": 2}},
    ]
    assert search(tmp_path, **keys | narrow).tuning[0].is_current
    stale, untuned = (search(folder, **keys, seed=1) for folder in (tmp_path, tmp_path / "new"))
    assert not stale.tuning[0].is_current
    assert stale.results == untuned.results
    assert tune(tmp_path, keys | {"seed": 1}, trials=1)[0].trials == (1,) * 4
    assert len(list(tmp_path.glob("out/outdated/tuning/sig/lightgbm/*.json"))) == 4


def test_stored_searches_open_and_are_used(tmp_path):
    shutil.copytree(DATA / "format1/tuning", tmp_path / "out/tuning")
    stored = Search.load(tmp_path / "out/tuning/sig/lightgbm/without_fold0.json")
    (found,) = search(tmp_path, **study(tmp_path)).tuning
    assert found.is_current
    assert found.fold_params[0] == best_trial(stored.trials).params != {}


@pytest.mark.parametrize(
    ("keys", "options", "message"),
    [
        ({"folds": 2}, {}, "'folds' to 3"),
        ({"learners": ["cuts"]}, {}, "nothing to tune"),
        ({}, {"methods": ["lightgmb"]}, "did you mean 'lightgbm'"),
        ({}, {"minutes": 0}, "above zero"),
        ({}, {"minutes": 1e-9}, "no trial finished"),
    ],
)
def test_mistakes_are_named(tmp_path, keys, options, message):
    with pytest.raises(HepgroveError, match=message):
        tune(tmp_path, study(tmp_path, **keys), **options)


def test_a_curves_points_are_whole_studies(tmp_path):
    results = search(tmp_path, **study(tmp_path, curves=True), report=True)
    curves = {curve.quantity: {p.value: p.z for p in curve.points} for curve in results.curves}
    assert curves["learning_rate"][0.1] == curves["trees"][10] == results.get("sig").z
    assert curves["training_events"][6000] == results.get("sig").z
    assert curves["training_events"][60] is None
    longer = METHOD | {"params": {"n_estimators": 40}}
    assert (
        curves["trees"][40]
        == search(tmp_path / "b", **study(tmp_path, learners=[longer])).get("sig").z
    )
    assert len(list(tmp_path.glob("out/plots/curves/sig/*.pdf"))) == 3
