"""A user's own processor, and the tutorial."""

import shutil
import subprocess
import sys

import awkward as ak
import distributed
import numpy as np
import pytest
import uproot
import vector
import yaml

from hepgrove import HepgroveError, Results
from support import ROOT, command, examples, sample, select, table, write_study

EXAMPLE = ROOT / "examples" / "slepton"
SCRIPT = """\
import awkward as ak
from hepgrove import Analysis, objects

class Mine(Analysis):
    features = ("met", "jet_pt")

    def branches(self):
        return {"MissingET": ["MET"], "Jet": ["PT"]}

    def select(self, events, cutflow):
        met = objects.only(events, "MissingET").MET
        cutflow.require("MET", met > 50)
        return {"met": met, "jet_pt": ak.firsts(events["Jet"].PT)}
"""


def run(folder, script=SCRIPT, analysis="mine.py:Mine"):
    (folder / "mine.py").write_text(script)
    found = select(folder, {"zz": sample("zz.00.root")}, analysis=analysis)
    return table(found.tables["zz"].path)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    folder = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("tutorial") / "slepton")
    (folder / "new.yaml").write_text(examples("own-analysis.md", "yaml")[-1])
    for block in examples("own-analysis.md", "sh"):
        for line in block.splitlines():
            done = command(*line.split()[1:], cwd=folder)
            assert (done.returncode, done.stderr) == (0, "")
    return folder


def test_the_tutorial_is_the_example_and_is_short():
    script = (EXAMPLE / "slepton.py").read_text()
    assert examples("own-analysis.md", "python") == [script]
    assert len(script.splitlines()) < 50
    shown = yaml.safe_load(examples("own-analysis.md", "yaml")[0])
    assert shown.items() <= yaml.safe_load((EXAMPLE / "study.yaml").read_text()).items()


def test_the_example_selects_what_vector_does(tutorial):
    with uproot.open({EXAMPLE / "events/ww.root": "Delphes"}) as tree:
        leaves = tree.arrays()
    parts = []
    for name in ("Electron", "Muon"):
        pt, eta, phi, charge = (leaves[f"{name}.{k}"] for k in ("PT", "Eta", "Phi", "Charge"))
        found = vector.zip({"pt": pt, "eta": eta, "phi": phi, "mass": 0 * pt, "q": charge})
        parts.append(found[(pt > 25) & (abs(eta) < 2.5)])
    leptons = ak.pad_none(ak.concatenate(parts, axis=1), 2)
    mass = (leptons[:, 0] + leptons[:, 1]).mass
    one_flavor = abs(ak.num(parts[0]) - ak.num(parts[1])) == 2
    kept = one_flavor & (ak.num(leptons) == 2) & (ak.sum(leptons.q, axis=1) == 0) & (mass > 100)
    steps = Results.load(tutorial / "out/results.json").samples["ww"].cutflow
    assert steps[2].events == ak.sum(kept)
    columns = table(tutorial / "out/features/ww.parquet")
    np.testing.assert_allclose(columns["m_ll"], mass[columns["entry"]].tolist(), rtol=1e-4)
    # Two on-shell W bosons bound MT2, but for the detector's resolution.
    assert np.average(columns["mt2"] < 110, weights=columns["weight"]) > 0.95


def test_the_report_shows_all_that_the_study_asks_for(tutorial):
    page = (tutorial / "out/report.html").read_text()
    for section in ("fits", "explanation", "tuning"):
        assert f'<h2 id="{section}">' in page
    plots = [p.relative_to(tutorial / "out/plots") for p in tutorial.glob("out/plots/**/*.pdf")]
    assert page.count("<img") == len(plots)
    kinds = {"bins", "luminosity", "ranking", "shap", "correlations"}
    assert {plot.parts[0] for plot in plots} >= kinds
    assert Results.load(tutorial / "applied/results.json").get("slepton_400_100").z > 0


@pytest.mark.filterwarnings("ignore")
def test_workers_need_not_see_the_file(tmp_path):
    """It deletes itself when the client has read it."""
    expected = run(tmp_path)
    script = SCRIPT + "import pathlib\npathlib.Path(__file__).unlink(missing_ok=True)\n"
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster:
        choices = ["--scheduler", cluster.scheduler_address], ["--executor", "futures"]
        for number, options in enumerate(choices):
            (tmp_path / "mine.py").write_text(script)
            done = command(
                "select", tmp_path / "study.yaml", "-o", tmp_path / f"{number}", *options
            )
            assert (done.returncode, done.stderr) == (0, "")
            np.testing.assert_equal(table(tmp_path / f"{number}/features/zz.parquet"), expected)


def test_none_is_missing_and_an_edit_selects_again(tmp_path):
    columns = run(tmp_path)
    assert 50 < columns["met"].min() < 51
    assert 0 < np.isnan(columns["jet_pt"]).mean() < 1
    assert run(tmp_path, SCRIPT.replace("50", "70"))["met"].min() > 70


def test_an_edit_to_an_imported_module_selects_again_and_stops_apply(tmp_path):
    (tmp_path / "mine.py").write_text("from limits import MET\n" + SCRIPT.replace("50", "MET"))
    study = write_study(
        tmp_path, analysis="mine.py:Mine", learners=[], regions={"r": "met > 0"}, missing="nan"
    )

    def after_edit(least, *arguments):
        (tmp_path / "limits.py").write_text(f"MET = {least}")
        line = [sys.executable, "-B", "-m", "hepgrove", *arguments]
        return subprocess.run(line, cwd=tmp_path, check=False, capture_output=True, text=True)

    for least in (60, 100):
        after_edit(least, "evaluate", study, "-o", "out")
        assert table(tmp_path / "out/features/zz.parquet")["met"].min() > least
    assert "'limits' has changed" in after_edit(5, "apply", "out", study, "-o", "new").stderr


def test_a_masked_value_fails_a_cut(tmp_path):
    found = run(
        tmp_path, SCRIPT.replace("met > 50", '~(ak.to_numpy(ak.firsts(events["Jet"].PT)) > 90)')
    )
    assert (found["jet_pt"] <= 90).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Mine(Analysis):", "class Mine(Analysis)", "mine.py, line 4: SyntaxError"),
        ("import awkward", "import awkwart", "line 1: ModuleNotFoundError"),
        ("class Mine", "class Mien", "named 'Mine': did you mean 'Mien'"),
        ('events["Jet"]', 'events["Muon"]', "line 13: KeyError: 'Muon'"),
        ('("met", "jet_pt")', '("met")', "list the features' names"),
        ('"jet_pt": ', '"pt": ', "with the feature 'jet_pt'"),
        ("ak.firsts", "ak.Array", "'jet_pt' must have one value for each"),
        ("met > 50", 'events["Jet"].PT > 50', "line 12: the cut 'MET' must give one"),
        ("def select", "def selection", "abstract.*select"),
        ("    def branches", "    def __init__(self): pass\n    def branches", "must call super"),
        ('["PT"]', '["Pt"]', "no branch 'Jet.Pt'"),
    ],
)
def test_a_mistake_gives_its_line_and_no_traceback(tmp_path, old, new, message):
    with pytest.raises(HepgroveError, match=message):
        run(tmp_path, SCRIPT.replace(old, new))


@pytest.mark.parametrize(
    ("analysis", "message"), [("mine.py", "mine.py:MyAnalysis"), ("other.py:Mine", "No such file")]
)
def test_a_wrong_name(tmp_path, analysis, message):
    with pytest.raises(HepgroveError, match=message):
        run(tmp_path, analysis=analysis)
