"""The surrogate, on a toy model whose border is known."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy import special
from sklearn.ensemble import RandomForestClassifier

from hepgrove import HepgroveError, Surrogate, surrogate_pipeline
from hepgrove.surrogate import answers, calibration, network, points
from support import DATA, command, examples, output_of_program


def toy(seed, n):
    """Allowed outside an ellipse, with a blurred border."""
    rng = np.random.default_rng(seed)
    x = rng.uniform((-1000, 200, 1), (1000, 2000, 60), (n, 3)).astype(np.float32)
    chance = special.expit(12 * (np.hypot(x[:, 0] / 800, x[:, 1] / 1500) - 1))
    table = pd.DataFrame(x, columns=["M1", "M3", "tanbeta"])
    return table.assign(allowed=(rng.random(n) < chance).astype(int)), chance


def spectrum(m1, m3):
    return f"BLOCK MSOFT Q= 1E3\n 1 {m1}\n 3 {m3}\nBLOCK HMIX\n 2 10\n"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("surrogate")
    toy(0, 2000)[0].to_csv(folder / "points.csv")
    done = command(
        "surrogate", "train", "points.csv", "--label", "Allowed", "-o", "model", cwd=folder
    )
    assert done.returncode == 0, done.stderr
    return folder / "model"


def test_the_gradient_is_that_of_the_loss():
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(50, 3)), rng.random(50) < 0.5
    shares, size = network.Pieces.of(x).shares(x), len(network.CurveNetwork(3).values)
    values, direction = rng.normal(0, 0.2, (2, size))

    def loss(step):
        margins = network.CurveNetwork(3, values + step * direction).layers(shares)[0][-1][:, 0]
        return np.logaddexp(0, np.where(labels, -margins, margins)).mean()

    network.CurveNetwork(3, values).gradient(
        shares, labels, found := network.CurveNetwork(3, np.zeros(size))
    )
    assert found.values @ direction == pytest.approx((loss(1e-6) - loss(-1e-6)) / 2e-6, rel=1e-6)


def test_it_finds_the_border_and_its_confidence_is_the_true_chance(trained):
    table, chance = toy(1, 20_000)
    said = Surrogate.load(trained).predict(table)
    right = np.where(said.allowed, chance, 1 - chance)
    assert right.mean() > np.maximum(chance, 1 - chance).mean() - 0.01
    for low, high, within in ((0.5, 0.8, 0.04), (0.8, 0.95, 0.03), (0.95, 1, 0.006)):
        own = (said.confidence >= low) & (said.confidence < high)
        assert said.confidence[own].mean() == pytest.approx(right[own].mean(), abs=within)
    stated = json.loads((trained / "surrogate.json").read_text())["levels"][0]
    assert stated["accuracy"] == pytest.approx(right.mean(), abs=3 * stated["accuracy_error"])
    assert (trained / "report.html").read_text(encoding="utf-8").count("<img") == 30


@pytest.mark.parametrize("calibrator", [calibration.logistic, calibration.by_shares])
def test_wrong_labels_and_few_points_cap_the_confidence(calibrator):
    rng = np.random.default_rng(0)
    scores = special.expit(rng.normal(0, 8, 5000)).astype(np.float32)
    _, chances = calibrator(scores, (scores > 0.5) != (rng.random(5000) < 0.1))
    assert np.quantile(chances, [0.1, 0.9]) == pytest.approx([0.1, 0.9], abs=0.06)
    assert calibrator(scores[:20], scores[:20] > 0.5)[1].max() < 0.98


def test_one_point_a_batch_and_none_agree(trained):
    surrogate, table = Surrogate.load(trained / "surrogate.onnx"), toy(2, 600)[0]
    batch, one = surrogate.predict(table), surrogate.predict(dict(table.iloc[550]))
    assert one.confidence[0] == pytest.approx(batch.confidence[550], abs=1e-5)
    assert surrogate.predict(table[:0]).out_of_range.shape == (0, 3)
    with pytest.raises(HepgroveError, match="'M3' is not finite"):
        surrogate.predict([0, np.nan, 5])
    onnx.checker.check_model(trained / "surrogate.onnx", full_check=True)


def test_bad_inputs_are_named_and_the_others_answered(trained, tmp_path):
    (tmp_path / "in").mkdir()
    texts = {"a.slha": spectrum(0, 400), "b": spectrum(-5000, 9000), "c.spc": "BLOCK HMIX\n 2 10"}
    for name, text in (texts | {"d": spectrum(1, 1) + "Block SPINFO\n 4 no EWSB"}).items():
        (tmp_path / "in" / name).write_text(text)
    (tmp_path / "=t.txt").write_text("TANBETA;m3;m1\n5;1900,5;900\n5;;1\n")
    done = command("surrogate", "predict", trained, "in", "=t.txt", "-o", "o.csv", cwd=tmp_path)
    assert done.returncode == 1
    assert re.search("in/c.spc: lacks M1.*in/d: .* invalid.*=t.txt:2: 'M3'", done.stderr, re.DOTALL)
    found = pd.read_csv(tmp_path / "o.csv", keep_default_na=False)
    assert found[["source", "allowed", "out_of_range"]].to_numpy().tolist() == [
        ["in/a.slha", 0, ""],
        ["in/b", 1, "M1 M3"],
        ["'=t.txt:1", 1, ""],
    ]
    assert found.confidence.min() > 0.95


def test_a_check_on_a_plane_leaves_out_the_training_points(trained, tmp_path):
    plane = toy(3, 300)[0].assign(tanbeta=10)
    pd.concat([plane, toy(0, 2000)[0][:50]]).to_parquet(tmp_path / "plane.parquet")
    found = surrogate_pipeline.check(
        trained, tmp_path / "plane.parquet", tmp_path / "c", planes=["m1,m3"]
    )
    expected = np.mean(Surrogate.load(trained).predict(plane).allowed == plane.allowed)
    assert (found.levels[0].points, found.levels[0].accuracy) == (300, expected)
    assert (tmp_path / "c/plots/plane0/error_0.95.pdf").exists()
    with pytest.raises(HepgroveError, match="holds other results"):
        surrogate_pipeline.check(trained, tmp_path / "plane.parquet", trained)


def test_suggestions_lie_along_the_whole_border(trained, tmp_path):
    assert (
        command("surrogate", "suggest", trained, "-n", 40, "-o", tmp_path / "n.csv").returncode == 0
    )
    found = pd.read_csv(tmp_path / "n.csv")
    assert np.hypot(found.M1 / 800, found.M3 / 1500).to_numpy() == pytest.approx(
        np.ones(40), abs=0.2
    )
    assert np.histogram(found.M1, 4, (-800, 800))[0].min() >= 3
    known = toy(0, 2000)[0].to_numpy(np.float32)[:, :3]
    assert answers.choose(
        Surrogate.load(trained), known, np.vstack([known, known[:1] + 1]), 5
    ).tolist() == [2000]


@pytest.mark.parametrize("tied", [False, True])
def test_suggestions_follow_a_log_scale_and_a_line(tmp_path, tied):
    a = np.random.default_rng(0).uniform(-8, 0, 60)
    table = pd.DataFrame({"a": a, "b": a - 20} if tied else {"a": 10**a}).assign(allowed=a < -6)
    table.to_csv(tmp_path / "t.csv", index=False)
    surrogate_pipeline.train(tmp_path / "t.csv", tmp_path, forest={"trees": [30]}, report=False)
    known = table.to_numpy(np.float32)[:, :-1]
    answers.suggest(Surrogate.load(tmp_path), known, [], 5, 0, tmp_path / "n.csv")
    found = pd.read_csv(tmp_path / "n.csv").a.to_numpy()
    assert (found if tied else np.log10(found)) == pytest.approx([-6] * 5, abs=0.5)
    table.rename(columns={"allowed": "ruled_out"}).to_csv(tmp_path / "t.csv")
    with pytest.raises(HepgroveError, match="1 could mean either"):
        points.read_labelled(tmp_path / "t.csv", "ruled_out", None)


def test_the_papers_forest_is_scikit_learns_best_out_of_bag(tmp_path):
    table = toy(0, 1500)[0].sort_values(["M1", "M3"])
    table.to_parquet(tmp_path / "t.parquet")
    grid = {"trees": [30, 60], "depth": [1, 6], "max_features": [12]}
    found = surrogate_pipeline.train(
        tmp_path / "t.parquet", tmp_path / "f", forest=grid, report=False
    )
    best = max(found.grid, key=lambda tried: tried.accuracy)
    assert (len(found.grid), best.depth) == (4, 6)
    x = table.to_numpy(np.float32)[:, :3]
    own = RandomForestClassifier(
        best.trees, max_depth=6, max_features=3, oob_score=True, random_state=0
    )
    assert own.fit(x, table.allowed).oob_score_ == pytest.approx(best.accuracy)
    said = Surrogate.load(tmp_path / "f").predict(x)
    np.testing.assert_allclose(said.score, own.predict_proba(x)[:, 1], atol=1e-5)


def test_labels_and_files_as_people_give_them(tmp_path):
    for name, m1 in (("a b.slha", 100), ("c.slha", 200)):
        (tmp_path / name).write_text(spectrum(m1, 500))
    for text, names in (
        ("File,label\na b.slha,Excluded\nc.slha,allowed\n", ["M1", "MSOFT:3"]),
        ("Scan 3\n\nid;M1;M3;name;label\n1;100,0;500;x;no\n2;200;500;y;YES\n", None),
        ("M1\tM3\tis_excluded\n1D2\t500\t1\n200\t500\t0\n", None),
    ):
        (tmp_path / "t.csv").write_text(text)
        found = points.read_labelled(
            tmp_path / "t.csv", re.search("label|is_excluded", text)[0], names
        )
        assert (found.x.tolist(), found.allowed.tolist()) == (
            [[100, 500], [200, 500]],
            [False, True],
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,allowd\n1,1\n", "did you mean 'allowd'"),
        ("a,allowed\n1,1\n2,0.7\n", "row 2 has '0.7'"),
        ("a,b,allowed\n1,1,1\n2,2,0\n3,x,0\n", "column 'b' holds 'x'"),
        ("a,allowed\n1,1\n,0\n", "t.csv:2: 'a' is empty"),
        ("model,file,allowed\n1,a.slha,1\n", "both 'file' and columns of numbers"),
        ("a,allowed\n1,1\n2,1\n", "2 allowed and 0 excluded"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(HepgroveError, match=message):
        surrogate_pipeline.train(tmp_path / "t.csv", tmp_path / "out")


def test_the_manuals_python_and_cpp_give_the_same_answer(
    trained, tmp_path, monkeypatch, root_compiler
):
    monkeypatch.chdir(trained.parent)
    Path("point.slha").write_text(spectrum(300, 900))
    exec(examples("surrogate.md", "python")[0], names := {})
    (tmp_path / "ask.cpp").write_text(examples("surrogate.md", "cpp")[0])
    include = Path(shutil.which("root-config")).parents[1] / "include/onnxruntime/core/session"
    root_compiler(tmp_path / "ask.cpp", tmp_path / "ask", f"-I{include}", "-lonnxruntime")
    allowed, confidence = output_of_program(tmp_path / "ask").split()
    assert (int(allowed), float(confidence)) == pytest.approx(
        (0, names["answer"].confidence[0]), abs=1e-5
    )


def test_a_stored_surrogate_opens():
    said = Surrogate.load(DATA / "format1/surrogate").predict([[0, 400, 10], [900, 1900, 99]])
    assert said.allowed.tolist() == [False, True]
    assert said.out_of_range.tolist() == [[False] * 3, [False, False, True]]
