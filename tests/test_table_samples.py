"""Samples that are ready-made tables."""

import numpy as np
import pandas as pd
import pytest
import uproot

import toys
from hepgrove import Forest, HepgroveError
from hepgrove.learn.models import load_model
from support import LEARNERS, QUICK, search, select, small_samples, table


def test_every_format_and_spelling_gives_the_same_table(tmp_path):
    values = toys.columns(0, (0, 0), n=50)
    values["a"][::3] = -999
    frame = pd.DataFrame(values).assign(label="s")
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv.gz", index=False)
    text = frame.replace(-999, np.nan).rename(columns=str.upper).to_csv(sep=";", decimal=",")
    (tmp_path / "t.txt").write_bytes(("\ufeffMy events\n\n" + text).replace("\n", "\r\n").encode())
    with uproot.recreate(tmp_path / "t.root") as file:
        for name, data in (("other", {"x": values["b"]}), ("flat", values)):
            file.mktree(name, {key: column.dtype for key, column in data.items()}).extend(data)
    samples = {
        path.name: {"role": "background", "files": str(path), "weight": "W", "tree": "flat"}
        for path in sorted(tmp_path.glob("t.*"))
    }
    found = select(tmp_path, samples, analysis="table", features=["a", "b"], missing=-999)
    assert len(found.tables) == 4
    for columns in (table(own.path) for own in found.tables.values()):
        assert list(columns) == ["a", "b", "weight", "file", "entry"]
        np.testing.assert_equal(columns["a"], np.where(values["a"] == -999, np.nan, values["a"]))
        np.testing.assert_array_equal(columns["weight"], values["w"])


def test_weights_are_expected_events_unless_there_is_a_cross_section(tmp_path):
    values = toys.columns(0, (0, 0), n=100)
    values["w"][:10] *= -1
    options = {
        "as_is": {"k_factor": 2},
        "normalised": {"cross_section": "2 fb"},
        "skim": {"cross_section": "2 fb", "sum_of_weights": 2 * float(values["w"].sum())},
        "equal": {"cross_section": "1 fb", "weight": "none"},
    }
    samples = {n: toys.sample(tmp_path / n, values, **own) for n, own in options.items()}
    found = select(tmp_path, samples, analysis="table", features="a").cutflows.samples
    yields = [summary.cutflow[-1].expected for summary in found.values()]
    assert yields == pytest.approx([2 * values["w"].sum(), 6000, 3000, 3000])


def test_a_table_can_stand_among_delphes_samples(tmp_path):
    expected = search(tmp_path / "a", learners=[], regions={"r": ["mt < 80"]}).get("wino")
    path = str(tmp_path / "a/out/features/zz.parquet")
    samples = small_samples() | {"zz": {"role": "background", "files": path, "weight": "weight"}}
    results = search(tmp_path / "b", samples, regions={"r": ["mt < 80"]})
    assert results.get("wino", "r").z == pytest.approx(expected.z)


@pytest.mark.parametrize("marker", [-999, 99, "nan"])
def test_every_learner_treats_the_marker_and_nan_alike(tmp_path, marker):
    """Only whether `a` is missing tells the classes apart."""
    samples = {}
    for seed, (name, share) in enumerate((("signal", 0.9), ("background", 0.1))):
        values = toys.columns(seed, (0, 0), n=600)
        values["a"][: int(600 * share)] = float(marker)
        samples[name] = toys.sample(tmp_path / name, values, name)
    few = {"cuts": {}, "hist_gb": {"max_iter": 5}, "dense_network": {"epochs": 2}}
    few["autoencoder"] = few["dense_network"]
    learners = [{"learner": n, "params": few.get(n, {"n_estimators": 5})} for n in LEARNERS]
    keys = {"analysis": "table", "features": "*", "systematics": 0, "folds": 2}
    results = search(tmp_path, samples, missing=marker, learners=learners, **keys)
    for row in results.results:
        model = load_model(tmp_path / f"out/models/signal/{row.model}.onnx")
        as_nan, as_marker, known = model.margin([[a, 0, 0] for a in (np.nan, float(marker), 0)])
        assert as_nan == as_marker
        if isinstance(model, Forest):  # A network takes a missing value for the mean.
            assert row.s > 4 * row.b
            assert as_nan > known
    cuts = list(results.get("signal", "cuts").cuts)
    again = search(tmp_path, samples, missing=marker, learners=[], regions={"r": cuts}, **keys)
    assert again.get("signal").s == pytest.approx(900, rel=0.05)


def test_coarse_columns_may_repeat_but_events_may_not(tmp_path):
    keys = toys.study(tmp_path, features=["n"], define={"n": "a > 1"})
    for name in keys["samples"]:
        values = table(tmp_path / f"{name}.parquet")
        toys.sample(tmp_path / f"{name}.parquet", values | {"a": values["a"].round()})
    assert search(tmp_path, **keys).get("sig").z > 0
    keys = toys.study(tmp_path)
    toys.sample(tmp_path / "low.parquet", toys.columns(1, (0, 2), total=5))
    with pytest.raises(HepgroveError, match="3,000 selected events are repeats"):
        search(tmp_path, **keys)


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({"weight": None}, {}, "samples.low: .*'cross_section' is missing"),
        ({"weight": None, "cross_section": "1 fb"}, {}, "add 'weight: COLUMN'"),
        ({"weight": "none"}, {}, "'cross_section' is missing"),
        ({"weight": "ww"}, {}, "low.parquet: .*'ww'"),
        ({}, {"features": None}, "'features' is missing"),
        ({}, {"features": ["a", "w"]}, "unknown feature 'w'"),
        ({}, {"define": {"x": "log(a)"}}, "'x' is NaN .*'missing: nan'"),
    ],
)
def test_mistakes_are_named(tmp_path, change, keys, message):
    study = toys.study(tmp_path, **keys)
    study["samples"]["low"] |= change
    with pytest.raises(HepgroveError, match=message):
        search(tmp_path, **study)


def test_a_sample_that_lacks_a_column_or_a_weight_is_an_error(tmp_path):
    study, values = toys.study(tmp_path), toys.columns(5, (0, 0))
    toys.sample(tmp_path / "low.parquet", {name: values[name] for name in ("a", "b", "w")})
    with pytest.raises(HepgroveError, match=r"low.parquet: .*'noise'"):
        search(tmp_path, **study)
    values["w"][4] = np.nan
    toys.sample(tmp_path / "low.parquet", values)
    with pytest.raises(HepgroveError, match=r"low.parquet: row 5 has no finite 'w'"):
        search(tmp_path, **study)


def outside(shared, signal, background, **keys):
    paths = [str(shared / f"outside/tables/{name}.csv.gz") for name in (signal, background)]
    roles = zip(("signal", "background"), paths, strict=True)
    samples = {role: {"role": role, "files": path, **keys} for role, path in roles}
    return samples, *map(pd.read_csv, paths)


def test_the_higgs_challenge(shared, tmp_path):
    samples, signal, _ = outside(shared, "higgsml_sig", "higgsml_bg", weight="Weight")
    keys = {"features": ["DER_*", "PRI_*"], "missing": -999, "regions": {"r": "DER_mass_MMC < 150"}}
    results = search(tmp_path, samples, analysis="table", learners=[QUICK], **keys)
    kept = signal.DER_mass_MMC.between(0, 150, inclusive="neither")
    assert results.get("signal", "r").s == pytest.approx(signal.Weight[kept].sum())
    assert len(results.settings["features"]) == 30
    assert results.diagnostics[0].auc > 0.88


def test_columns_with_commas_in_their_names(shared, tmp_path):
    samples, _, qcd = outside(shared, "neu_dihiggs", "neu_qcd", weight="none", cross_section="1 fb")
    keys = {"features": "*", "drop": "isMatchable", "regions": {"r": "`deltaR(h1, h2)` < 3"}}
    results = search(tmp_path, samples, analysis="table", **keys)
    assert results.get("signal", "r").b == pytest.approx(3000 * np.mean(qcd["deltaR(h1, h2)"] < 3))
    assert results.settings["features"] == list(qcd.columns.drop("isMatchable"))


def test_columns_may_differ_in_case_alone_and_a_formula_may_give_the_marker(tmp_path):
    values = toys.columns(0, (0, 5), n=50)
    samples = {
        "t": toys.sample(tmp_path / "t", {"mT": values["a"], "mt": values["b"], "w": values["w"]})
    }
    keys = {"define": {"q": "where(mT > 0, mt, -999)"}, "missing": -999}
    found = table(
        select(tmp_path, samples, analysis="table", features=["mT", "q"], **keys).tables["t"].path
    )
    np.testing.assert_equal(found["mT"], values["a"])
    np.testing.assert_equal(found["q"], np.where(values["a"] > 0, values["b"], np.nan))


def test_a_region_says_how_many_events_it_lost_to_empty_cells(tmp_path):
    keys = toys.study(tmp_path, learners=[], features="b", regions={"r": ["a > 1", "b > 2"]})
    values = table(tmp_path / "left.parquet")
    toys.sample(
        tmp_path / "left.parquet", values | {"a": np.append([np.nan] * 20, values["a"][20:])}
    )
    lost = (values["b"][:20] > 2).sum()
    assert f"keep {lost} simulated events out" in search(tmp_path, **keys).get("sig").note
