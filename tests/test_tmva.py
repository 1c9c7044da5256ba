"""Both directions, against the real TMVA."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import uproot

from hepgrove import Forest, HepgroveError
from models import LEARNERS, REGRESSORS, fitted, hard_rows, output_of
from support import DEMO, ROOT, command, examples, output_of_program, table, write_study

VARIABLES = ["met", "mt", "m_sfos", "n_jets", "lep1_pt/met"]
TRAINED = {
    "Classification": [
        "BoostType=Grad",
        "BoostType=AdaBoost",
        "BoostType=AdaBoost:UseYesNoLeaf=False",
        "BoostType=RealAdaBoost",
        "BoostType=Bagging",
        "BoostType=AdaBoost:MaxDepth=8:PruneMethod=CostComplexity:PruneStrength=20",
        "BoostType=Grad:VarTransform=N",
        "BoostType=Grad:VarTransform=N(met,m_sfos)",
        "BoostType=AdaBoost:VarTransform=D",
        "BoostType=Grad:VarTransform=D(mt,met)",
        "BoostType=Grad:VarTransform=D,N",
    ],
    "Multiclass": [
        "BoostType=Grad",
        "BoostType=Grad:VarTransform=N",
        "BoostType=Grad:VarTransform=D",
    ],
    "Regression": ["BoostType=Grad", "BoostType=Bagging", "BoostType=Grad:VarTransform=N"],
}
REFUSED = {
    "Classification": {
        "VarTransform=G": "Gauss",
        "VarTransform=P": "PCA",
        "DoPreselection": "DoPreselection",
        "UseFisherCuts:MinLinCorrForFisher=0.01": "Fisher",
    },
    "Multiclass": {},
    "Regression": {"BoostType=AdaBoostR2": "AdaBoostR2"},
}


@pytest.fixture(scope="module")
def tool(root_compiler, tmp_path_factory):
    program = tmp_path_factory.mktemp("tool") / "tmva_tool"
    return root_compiler(ROOT / "tests/cpp/tmva_tool.cpp", program, "-lTMVA")


def in_reader(tool, weights, names, rows, kind="Exported"):
    rows.astype(np.float32).tofile(weights.parent / "rows.bin")
    output_of_program(tool, "read", kind, weights, *names, cwd=weights.parent)
    return np.fromfile(weights.parent / "scores.bin").reshape(len(rows), -1).squeeze()


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    done = command("export", write_study(folder), "-o", folder)
    assert (done.returncode, done.stderr) == (0, "")
    return folder


@pytest.fixture(scope="module")
def trained(tool, exported, tmp_path_factory):
    """Weight files from a TMVA::Factory that read our trees, by kind and options."""
    found = {}
    for kind, n in (("Classification", 2), ("Multiclass", 3), ("Regression", 1)):
        folder, methods = tmp_path_factory.mktemp(kind), [*TRAINED[kind], *REFUSED[kind]]
        trees = [exported / f"root/trees/{name}.root" for name in ("wino", "wz", "zz")[:n]]
        output_of_program(
            tool, "train", kind, n, *trees, len(methods), *methods, *VARIABLES, cwd=folder
        )
        found |= {
            (kind, m): folder / f"set/weights/job_{i}.weights.xml" for i, m in enumerate(methods)
        }
    return found


@pytest.mark.parametrize(("kind", "options"), [(k, o) for k in TRAINED for o in TRAINED[k]])
def test_tmvas_models_score_as_in_its_reader(tool, trained, exported, tmp_path, kind, options):
    forest = Forest.load(trained[kind, options])
    assert forest.feature_names == VARIABLES
    columns = table(exported / "features/wino.parquet")
    x = np.column_stack(
        [*(columns[name] for name in VARIABLES[:4]), columns["lep1_pt"] / columns["met"]]
    )
    rows = hard_rows(forest, x, with_nan=True)
    expected = in_reader(tool, trained[kind, options], VARIABLES, rows, kind)
    assert len(np.unique(expected)) > 10
    # A normalised target is rounded to float32 within its whole range.
    close = {"rtol": 0, "atol": 1e-6 * max(np.ptp(expected[expected != -999]), 1)}
    forest.save(tmp_path / "m.onnx")
    for model in (forest, Forest.load(tmp_path / "m.onnx")):
        np.testing.assert_allclose(model.predict(rows), expected, **close)

    Forest.load(tmp_path / "m.onnx").save(tmp_path / "back.xml")
    whole = ~np.isnan(rows).any(axis=1)
    found = in_reader(tool, tmp_path / "back.xml", VARIABLES, rows[whole])
    np.testing.assert_allclose(found, expected[whole], **close)


@pytest.mark.parametrize(("kind", "options"), [(k, o) for k in REFUSED for o in REFUSED[k]])
def test_what_cannot_be_held_exactly_is_refused_by_name(trained, kind, options):
    with pytest.raises(HepgroveError, match=f"cannot convert .*{REFUSED[kind][options]}"):
        Forest.load(trained[kind, options])


EXPORTS = [(name, classes) for name in LEARNERS for classes in (2, 3)] + [
    (n, 0) for n in REGRESSORS
]
EXPORTS.remove(("random forest", 3))


@pytest.mark.parametrize(("name", "classes"), EXPORTS)
def test_the_reader_scores_our_models_as_their_trainers_do(tool, tmp_path, name, classes):
    model, x = fitted(name, classes, missing=True)
    names = ["Jet[0].PT", "a<b&&c>d", "abs(eta) + 1", "n", 'x"y']
    forest = Forest.from_model(model, names)
    forest.save(tmp_path / "m.xml")
    rows = hard_rows(forest, x, with_nan=False)
    whole = ~np.isnan(rows).any(axis=1)
    expected = output_of(model, rows[whole])
    rows = np.concatenate([rows[whole], np.float32([[0, 0, np.nan, 0, 0]])])
    found = in_reader(tool, tmp_path / "m.xml", names, rows)
    np.testing.assert_allclose(
        found[:-1], 2 * expected - 1 if classes == 2 else expected, 1e-6, 2e-6
    )
    # A missing value, which TMVA cannot route, never gives an ordinary number.
    np.testing.assert_array_equal(found[-1], -999 if classes == 2 else np.nan)
    np.testing.assert_allclose(Forest.load(tmp_path / "m.xml").predict(rows), found, 1e-6, 1e-6)


def test_a_multiclass_random_forest_has_no_tmva_form(tmp_path):
    with pytest.raises(HepgroveError, match="TMVA cannot hold 3 output"):
        Forest.from_model(fitted("random forest", 3)[0]).save(tmp_path / "m.xml")


def test_other_peoples_models(shared, tmp_path):
    answers = sorted((shared / "outside/tmva").glob("*.expected.csv"))
    assert len(answers) == 8
    for path in answers:
        (weights,) = path.parent.glob(path.name.replace("expected.csv", "xml*"))
        known = pd.read_csv(path)
        forest = Forest.load(weights)
        forest.save(tmp_path / "m.onnx")
        for model in (forest, Forest.load(tmp_path / "m.onnx")):
            expected = known.filter(regex="^tmva_").to_numpy().squeeze()
            np.testing.assert_allclose(model.predict(known), expected, rtol=0, atol=1e-6)
    with pytest.raises(HepgroveError, match="cannot convert Category"):
        Forest.load(shared / "outside/tmva/category_407_jetid.xml.gz")


def test_an_old_normalised_model_once_the_reader_is_given_the_attribute_it_misses(
    shared, tool, tmp_path
):
    path = shared / "outside/tmva/ada_421_normalize.xml"
    forest = Forest.load(path)
    patched = path.read_text().replace(
        'Name="Normalize"', 'Name="Normalize" UseOffsetOrNot="UseOffset"'
    )
    (tmp_path / "m.xml").write_text(patched)
    rows = hard_rows(forest, np.float32(np.random.default_rng(0).lognormal(3, 2, (200, 17))), False)
    expected = in_reader(tool, tmp_path / "m.xml", forest.feature_names, rows)
    np.testing.assert_allclose(forest.predict(rows), expected, rtol=0, atol=1e-6)


def test_exported_trees_and_histograms_hold_the_studys_numbers(exported):
    features, scores = (
        table(exported / "features/zz.parquet"),
        table(exported / "scores/wino/lightgbm.parquet"),
    )
    with uproot.open(exported / "root/trees/zz.root") as file:
        assert file.classname_of("events") == "TTree"
        tree = file["events"].arrays(library="np")
    np.testing.assert_array_equal(
        tree.pop("margin_wino_lightgbm"), scores["margin"][scores["sample"] == "zz"]
    )
    np.testing.assert_equal(tree, features)
    with uproot.open(exported / "root/histograms.root") as file:
        for name in ("met", "margin_wino_lightgbm"):
            histogram = file[f"zz/{name}"]
            assert histogram.classname == "TH1D"
            assert histogram.values().sum() == pytest.approx(features["weight"].sum())
            assert histogram.variances().sum() == pytest.approx((features["weight"] ** 2).sum())
            assert histogram.axis() == file[f"wino/{name}"].axis()


def test_the_manuals_example(root_compiler, tmp_path):
    folder = tmp_path / "hepgrove-demo"
    folder.mkdir()
    (folder / "events").symlink_to(DEMO / "events")
    study = (DEMO / "study.yaml").read_text().split("\n")
    (folder / "study.yaml").write_text(
        "\n".join(s for s in study if not s.startswith(("  - x", "  - {")))
    )
    (macro,) = examples("tmva.md", "cpp")
    (folder / "tmva.C").write_text(macro)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "\n".join(examples("tmva.md", "sh"))
    printed = output_of_program("bash", "-ec", script, cwd=folder, env=os.environ | {"PATH": path})
    ours = table(folder / "scored.parquet")
    expected = 2 * Forest.load(folder / "models/wino_800_100/lightgbm.onnx").predict(ours)[0] - 1
    assert float(printed.partition("Reader: ")[2].split()[0]) == pytest.approx(expected, abs=1e-5)
    assert np.median(ours["score"]) < 0
