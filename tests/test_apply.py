"""A finished study's models and cuts on new samples."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

import hepgrove
import toys
from hepgrove import Executor, HepgroveError
from hepgrove.report import page
from support import DATA, QUICK, sample, search, small_samples, table

DEEP = {"name": "deep", "learner": "xgboost", "params": {"max_depth": 10, "n_estimators": 30}}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    """The tutorial's test draws it."""
    monkeypatch.setattr(page, "write_report", lambda *_: None)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    keys = toys.study(
        folder,
        learners=[QUICK, DEEP, "cuts"],
        systematics=[0, 0.1],
        define={"c": "a + b"},
        preselection="c > 0",
        regions={"r": ["c > 4"]},
        groups={"left": {"k_factor": 2, "systematic": 0.2}},
    )
    return folder / "out", search(folder, **keys), keys["samples"]


def apply(finished, folder, samples, **keys):
    (folder / "new.yaml").write_text(yaml.safe_dump({"samples": samples, **keys}))
    executor = Executor("iterative")
    return hepgrove.apply(finished, folder / "new.yaml", folder / "new", executor=executor)


def test_the_studys_own_events_give_its_results_under_any_name(finished, tmp_path):
    out, results, samples = finished
    renamed = {
        f"new_{name}": own | {"group": name, "files": shutil.copy(own["files"][0], tmp_path / name)}
        for name, own in samples.items()
    }
    renamed = {name: own | {"files": str(own["files"])} for name, own in renamed.items()}
    found = apply(out, tmp_path, renamed, keep=[])
    for row in results.results:
        again = found.get("new_sig", row.method, row.syst)
        assert (again.s, again.b, again.z) == pytest.approx((row.s, row.b, row.z), rel=1e-12)


def test_a_new_signal_meets_the_old_backgrounds_at_a_new_luminosity(finished, tmp_path):
    out, results, _ = finished
    events = toys.columns(7, (2, 2), 20_000)
    new = toys.sample(tmp_path / "s", events, "signal", cross_section=f"{100 / 3000} fb")
    found = apply(out, tmp_path, {"new": new}, luminosity="6 /ab", learners="adaboost", fit=True)
    assert found.signals == ["new"]
    for row in results.results:
        again = found.get("new", row.method, row.syst)
        assert again.b == pytest.approx(2 * row.b)
        assert again.s == pytest.approx(2 * row.s, abs=8 * row.s_error)
        assert again.fold_thresholds == row.fold_thresholds
    assert "not taken from the new file: learners" in found.notes[-1]
    assert len(found.fits) == len(found.results)


def test_new_backgrounds_join_or_replace_only_when_told(finished, tmp_path):
    out, results, samples = finished
    new = {"more": toys.sample(tmp_path / "b", toys.columns(8, (1, 1)))}
    with pytest.raises(HepgroveError, match=r"keep: \[left, low\]"):
        apply(out, tmp_path, new)
    joined = apply(out, tmp_path, new, keep=["left", "low"]).get("sig")
    alone = apply(out, tmp_path, new, keep=[]).get("sig")
    assert joined.b == pytest.approx(results.get("sig").b + alone.b)
    with pytest.raises(HepgroveError, match="repeats"):
        apply(out, tmp_path, {"again": samples["low"]}, keep="low")


def test_what_is_frozen_cannot_change(tmp_path):
    samples = small_samples() | {"heavy": sample("wino_800_100.00.root", role="signal")}
    results = search(tmp_path, samples, settings={"jet_pt": 30}, features="extended")
    new = {"more": sample("wino_400_350.01.root", role="signal", cross_section="0.5 fb")}
    found = apply(tmp_path / "out", tmp_path, new, settings={"jet_pt": "30.0"})
    assert found.methods == ("lightgbm (wino)", "lightgbm (heavy)")
    old = results.get("wino")
    assert found.get("more").s == pytest.approx(old.s, abs=5 * old.s_error)
    for keys, message in (
        ({"settings": {"jet_pt": 20}}, "'jet_pt' is frozen at 30"),
        ({"systematics": [0.5]}, "chose no cuts for 0.5"),
        ({"sample": {}}, "did you mean 'samples'"),
    ):
        with pytest.raises(HepgroveError, match=message):
            apply(tmp_path / "out", tmp_path, new, **keys)
    with pytest.raises(HepgroveError, match="holds a study of its own"):
        hepgrove.apply(tmp_path / "out", tmp_path / "new.yaml", tmp_path / "out")
    with pytest.raises(HepgroveError, match=r"no results\.json"):
        apply(tmp_path, tmp_path, new)


def test_a_folder_of_the_first_release_can_be_applied(tmp_path):
    old = hepgrove.Results.load(DATA / "study_0.1.0/results.json").get("wino")
    new = {"more": sample("wino_400_350.01.root", role="signal", cross_section="2 fb")}
    found = apply(DATA / "study_0.1.0", tmp_path, new).get("more")
    assert found.b == pytest.approx(old.b)
    assert found.s == pytest.approx(old.s, abs=4 * old.s_error)


def test_a_folder_of_the_second_release_gives_its_own_results_again(tmp_path):
    old = hepgrove.Results.load(DATA / "study_0.2.0/results.json")
    same = toys.sample(tmp_path / "sig.parquet", toys.columns(0, (2, 2), 300, 100), "signal")
    new = apply(DATA / "study_0.2.0", tmp_path, {"sig": same})
    assert old.methods == ("xgboost", "dense_network", "cuts")
    for row in old.results:
        assert new.get("sig", row.method).z == pytest.approx(row.z)


def test_shifted_copies_of_the_studys_events_keep_their_folds(finished, tmp_path):
    out, results, samples = finished
    shifted = {}
    for name, own in samples.items():
        values = table(Path(own["files"][0]))
        values |= {"noise": values["noise"] * np.float32(1 + 1e-6)}
        shifted[f"{name}_up"] = toys.sample(
            tmp_path / f"{name}_up", values, own["role"], group=name
        )
    found, old = (
        apply(out, tmp_path, shifted, keep=[]).get("sig_up", "deep"),
        results.get("sig", "deep"),
    )
    assert (found.s, found.b) == pytest.approx((old.s, old.b), rel=2e-3)
    assert (found.best_region, found.gain) == (old.best_region, pytest.approx(old.gain, rel=0.01))


def test_a_group_keeps_what_is_not_given_and_unclear_samples_are_refused(finished, tmp_path):
    out, results, samples = finished
    found = apply(
        out, tmp_path, {"left": samples["left"]}, keep="low", groups={"left": {"k_factor": 2}}
    )
    assert found.get("sig").z == pytest.approx(results.get("sig").z)
    with pytest.raises(HepgroveError, match="has a background of that name"):
        apply(out, tmp_path, {"low": samples["sig"]})
    with pytest.raises(HepgroveError, match="the old luminosity or the new"):
        apply(out, tmp_path, {"sig": samples["sig"]}, luminosity="1 /fb")


def test_each_of_several_signals_has_its_own_model_as_the_headline(tmp_path):
    keys = toys.study(tmp_path, folds=2)
    keys["samples"]["low"]["role"] = "signal"
    old = search(tmp_path, **keys)
    new = apply(tmp_path / "out", tmp_path, keys["samples"])
    for signal in ("sig", "low"):
        assert new.get(signal).method == f"lightgbm ({signal})"
        assert new.get(signal).z == pytest.approx(old.get(signal).z)
