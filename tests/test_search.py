"""Training and evaluation, checked from the files that they leave."""

import json
import shutil

import numpy as np
import pytest

from hepgrove import Forest, Results, asimov_significance
from hepgrove.learn.base import Learner
from hepgrove.processors import Trilepton
from support import (
    EVENTS,
    QUICK,
    read_events,
    sample,
    search,
    small_samples,
    subset,
    table,
    with_weights,
    write_events,
)

REGIONS = {"low": ["10 < m_sfos < 50", "mt < 100"], "void": ["met > 1e5"], "high": ["mt > 250"]}


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("search")
    events = read_events(EVENTS / "zz.00.root")
    signs = np.where(np.arange(len(events["Event"])) % 6 == 0, -1, 1)
    signed = write_events(folder / "nlo.root", with_weights(events, signs))
    samples = small_samples() | {"zz": sample(signed, cross_section="40 fb")}
    return search(folder, samples, regions=REGIONS), folder / "out"


def features(out, names=("wino", "wz", "zz")):
    tables = [table(out / "features" / f"{name}.parquet") for name in names]
    return {key: np.concatenate([t[key] for t in tables]) for key in tables[0]}


def test_results_json_has_the_fixed_keys(done):
    results, out = done
    stored = json.loads((out / "results.json").read_text())
    assert stored["format"] == 1
    assert len(stored["results"]) == 4 * 3
    fixed = {
        "signal",
        "method",
        "syst",
        "threshold",
        "s",
        "s_error",
        "b",
        "b_error",
        "z",
        "z_error",
    }
    assert all(row.keys() >= fixed for row in stored["results"])
    assert Results.load(out / "results.json") == results
    assert (results.get("wino").method, results.get("wino").syst) == ("lightgbm", 0.1)


def test_each_event_is_scored_by_its_stored_fold_model(done):
    _, out = done
    scores, columns = table(out / "scores/wino/lightgbm.parquet"), features(out)
    np.testing.assert_array_equal(scores["entry"], columns["entry"])
    for fold in range(5):
        margins = Forest.load(out / f"models/wino/folds/lightgbm.{fold}.onnx").margin(columns)
        own = scores["fold"] == fold
        np.testing.assert_array_equal(scores["margin"][own], margins[own])


def test_a_fold_model_never_sees_its_fold(tmp_path, monkeypatch):
    trained_on, fit = [], Learner.fit

    def spy(self, x, *rest, **options):
        trained_on.append({row.tobytes() for row in x})
        return fit(self, x, *rest, **options)

    monkeypatch.setattr(Learner, "fit", spy)
    search(tmp_path, folds=3)
    columns = features(tmp_path / "out")
    x = np.column_stack([columns[name] for name in Trilepton.features])
    folds = table(tmp_path / "out/scores/wino/lightgbm.parquet")["fold"]
    assert trained_on == [{row.tobytes() for row in x[folds != fold]} for fold in (0, 1, 2, None)]


@pytest.mark.parametrize("syst", [0, 0.1, 0.2])
def test_quoted_numbers_follow_from_the_scores_with_signed_weights(done, syst):
    results, out = done
    row, scores = results.get("wino", "lightgbm", syst), table(out / "scores/wino/lightgbm.parquet")
    kept = scores["margin"] >= np.array(row.fold_thresholds)[scores["fold"]]
    s, b = (scores["weight"][kept & ((scores["sample"] == "wino") == y)] for y in (True, False))
    assert scores["weight"].min() < 0
    assert (row.s, row.s_error) == pytest.approx((s.sum(), np.linalg.norm(s)))
    assert (row.b, row.b_error) == pytest.approx((b.sum(), np.linalg.norm(b)))
    assert row.z == pytest.approx(asimov_significance(row.s, row.b, syst))
    wider = np.hypot(syst, row.b_error / row.b)
    assert row.z_with_simulation_error == pytest.approx(asimov_significance(row.s, row.b, wider))
    assert sum(count.events for count in row.samples.values()) == kept.sum()
    assert row.gain == pytest.approx(row.z / results.get("wino", "low", syst).z)

    precision, recall = row.s / (row.s + row.b), row.s / features(out, ["wino"])["weight"].sum()
    found = row.confusion
    expected = precision, recall, 2 / (1 / precision + 1 / recall)
    assert (found.precision, found.recall, found.f_score) == pytest.approx(expected)


def test_regions(done):
    results, out = done
    b = features(out, ["wz", "zz"])
    kept = (b["m_sfos"] > 10) & (b["m_sfos"] < 50) & (b["mt"] < 100)
    assert results.get("wino", "low").b == pytest.approx(b["weight"][kept].sum())
    void = results.get("wino", "void")
    assert (void.z, void.z_error) == (None, None)
    assert "no simulated background event" in void.reason


def test_the_model_for_new_data_keeps_the_quoted_signal_at_its_threshold(tmp_path):
    row = search(tmp_path, learners=["lightgbm"]).get("wino")
    fresh = {"wino": sample("wino_400_350.0[12].root", role="signal", cross_section="0.5 fb")}
    search(tmp_path / "fresh", small_samples() | fresh, learners=[], regions=REGIONS)
    events = features(tmp_path / "fresh/out", ["wino"])
    margins = Forest.load(tmp_path / "out/models/wino/lightgbm.onnx").margin(events)
    assert events["weight"][margins >= row.threshold].sum() == pytest.approx(row.s, rel=0.12)


def test_results_depend_on_neither_the_folder_nor_the_order_of_samples(tmp_path):
    shutil.copytree(EVENTS, tmp_path / "moved")
    moved = {
        name: entry | {"files": [entry["files"][0].replace(str(EVENTS), "../moved")]}
        for name, entry in reversed(small_samples().items())
    }
    assert search(tmp_path / "a").results == search(tmp_path / "b", moved).results


def test_samples_without_survivors(tmp_path):
    events = read_events(EVENTS / "zz.00.root")
    four = subset(events, np.array([len(muons) == 4 for muons in events["Muon"].PT.tolist()]))
    four = subset(four, np.array([min(muons) > 10 for muons in four["Muon"].PT.tolist()]))
    samples = small_samples() | {
        "lost": sample(write_events(tmp_path / "a.root", four), role="signal"),
        "rare": sample(
            write_events(tmp_path / "b.root", four), sum_of_weights=10000, cross_section="1 pb"
        ),
    }
    results = search(tmp_path, samples, regions=REGIONS, report=True)
    lost, row = results.get("lost"), results.get("wino")
    assert (lost.z, lost.s) == (None, 0)
    assert "leaves no signal" in lost.reason
    assert results.get("lost", "low").z == 0
    assert row.samples["rare"].z_with_one_more == pytest.approx(
        asimov_significance(row.s, row.b + 300, 0.1)
    )
    assert "rare" in row.needs_simulation

    alone = search(tmp_path, {name: samples[name] for name in ("wino", "rare")}, report=True)
    assert "leaves no background" in alone.get("wino").reason


def test_too_few_events_give_a_reason_or_no_cut(tmp_path):
    def few(name, n):
        return write_events(tmp_path / name, read_events(EVENTS / name, n))

    samples = {
        "s": sample(few("wino_400_350.00.root", 40), role="signal"),
        "b": sample(few("zz.00.root", 14)),
    }
    tiny = {"name": "tiny", "learner": "random_forest", "params": {"min_samples_leaf": 1}}
    results = search(tmp_path, samples, learners=[QUICK, tiny], report=True)
    assert results.get("s").z is None
    assert "no tree found a split" in results.get("s").reason
    uncut = results.get("s", "tiny")
    assert uncut.threshold is None
    assert "no cut was applied in 5 of 5 folds" in uncut.note
    assert uncut.b == pytest.approx(results.samples["b"].cutflow[-1].expected)


def test_signals_that_are_only_more_background_gain_nothing(tmp_path):
    ratios = []
    files = [f"wz_pt0to100.0{i}.root" for i in range(3)]
    for seed in range(9):
        signal = files[seed % 3]
        samples = {
            "more": sample(signal, role="signal", cross_section="5 fb"),
            "wz": sample(*(name for name in files if name != signal), cross_section="100 fb"),
        }
        results = search(
            tmp_path, samples, seed=seed, systematics=[0.1], regions={"all": "met >= 0"}
        )
        ratios.append(results.get("more").gain)
    assert np.mean(ratios) == pytest.approx(1, abs=0.07)
