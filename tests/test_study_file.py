import ast

import numpy as np
import pytest

from hepgrove import HepgroveError, load_study
from hepgrove.config import quantities
from hepgrove.config.cuts import Region
from hepgrove.study.plan import prepare
from support import EVENTS

CLEAN = f"""\
analysis: trilepton
luminosity: 3000 /fb
systematics: [0, 0.1]
learners: [xgboost]
regions:
  SR: [met > 20, 10 < m_sfos < 50]
samples:
  wino:
    role: signal
    files: [{EVENTS}/wino_400_350.00.root]
    cross_section: 2.5 fb
    sum_of_weights: 10000
  zz:
    role: background
    files: [{EVENTS}/zz.00.root]
    cross_section: 1.2 pb
"""


def load(folder, text):
    (folder / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return prepare(load_study(folder / "s.yaml"), for_search=True)


def meaning(plan):
    study = plan.study
    cuts = [(cut.columns, ast.dump(cut.tree)) for cut in plan.regions["SR"].cuts]
    return study.luminosity, study.systematics, study.samples, cuts, list(plan.learners)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN + "settings:\n#  jet_pt: 30\n",
        "---\n# Title\n\n" + CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("luminosity", "Luminosity").replace("signal", "Signal"),
        CLEAN.replace("xgboost", "XGBoost").replace("met >", "MET>").replace("pb", "PB"),
        CLEAN.replace("3000 /fb", "3 ab^-1").replace("10000", "1e4").replace("0.1]", "10%]"),
        CLEAN.replace("1.2 pb", "1.2D+03 fb").replace("[xgboost]", "xgboost"),
        CLEAN.replace("[xgboost]", "[{name: xgboost, learner: xgboost, params: {}}]"),
        CLEAN.replace("  wino:", "  wino:\n    <<: &both {group: null}"),
    ],
)
def test_files_as_people_write_them(tmp_path, text):
    assert meaning(load(tmp_path, text)) == meaning(load(tmp_path, CLEAN))


@pytest.mark.parametrize("name", ["400_350", "010", "1e3", "no", "t#bar{t} <NLO>"])
def test_names_stay_as_written(tmp_path, name):
    assert load(tmp_path, CLEAN.replace("  wino:", f"  {name}:")).study.signals == [name]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("luminosity", "luminosty", "unknown key 'luminosty': did you mean 'luminosity'"),
        ("cross_section: 2", "crosssection: 2", "samples.wino: .*did you mean 'cross_section'"),
        ("    cross_section: 2.5 fb\n", "", "samples.wino: 'cross_section' is missing"),
        ("2.5 fb", "2.5", "samples.wino.cross_section: '2.5' needs a number and a unit"),
        ("2.5 fb", "2,5 fb", "cross_section: '2,5 fb' needs"),
        ("2.5 fb", "-2.5 fb", "above zero"),
        ("2.5 fb", "2.5 /fb", "cross_section"),
        ("3000 /fb", "3000 fb", "luminosity: '3000 fb' needs"),
        ("10000", "10,000", "sum_of_weights: '10,000' is not a number"),
        (" 10000", "", "sum_of_weights: is empty"),
        ("regions:", "settings: {electrons: Muon}\nregions:", "are both 'Muon'"),
        ("0.1]", "10]", "systematics: '10' must be from 0 to 1"),
        ("met >", "mett >", "regions.SR: unknown feature 'mett': did you mean 'met'"),
        ("met > 20", "met > 20 GeV", "cannot read the cut"),
        ("met > 20", "met", "cannot read the cut"),
        ("met > 20", "__import__('os').getcwd() > 1", "cannot read the cut"),
        ("10 < m_sfos < 50", "10 < m_sfos > 50", "cannot read the cut"),
        ("regions:", "features: [met, m_t]\nregions:", "features: .*did you mean 'mt'"),
        ("regions:", "settings: {jet_ptt: 3}\nregions:", "settings: .*did you mean 'jet_pt'"),
        ("[xgboost]", "[xgbost]", "did you mean 'xgboost'"),
        ("[xgboost]", "[{learner: xgboost, params: {depth: 3}}]", "did you mean 'max_depth'"),
        ("[xgboost]", "[xgboost, xgboost]", "two methods or regions are named"),
        ("  SR:", "  xgboost:", "two methods or regions are named"),
        ("trilepton\n", "trileptons\n", "did you mean 'trilepton'"),
        ("  zz:", "  wino:", "line 13: 'wino' is given twice"),
        ("  zz:", "  ../zz:", "becomes a file's name"),
        ("role: signal", "role: bkg", "role: should be 'signal', 'background' or"),
        ("role: signal", "role: background", "no sample has 'role: signal'"),
        ("[0, 0.1]", "[0, 0.1", "line 4"),
        ("regions:", "format: 2\nregions:", "upgrade"),
        ("3000 /fb", "!!python/object/apply:os.getcwd []", "line 2"),
        ("[0, 0.1]", "[" * 3000 + "]" * 3000, "nested"),
        ("[0, 0.1]", "&loop [*loop]", "nested"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_name_the_file_the_key_and_the_cure(tmp_path, old, new, message):
    with pytest.raises(HepgroveError, match=rf"s\.yaml: .*{message}"):
        load(tmp_path, CLEAN.replace(old, new))


@pytest.mark.parametrize("text", [b"", b"just words", b"\x00\xff\xfe", b"#" * 5_000_000], ids=len)
def test_what_is_not_a_study_is_refused(tmp_path, text):
    with pytest.raises(HepgroveError, match=r"s\.yaml"):
        load(tmp_path, text)


def test_aliases_cannot_blow_up(tmp_path):
    lines = ["a0: &a0 [x, x]"] + [f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]" for i in range(1, 12)]
    with pytest.raises(HepgroveError, match="values"):
        load(tmp_path, "\n".join(lines))


@pytest.mark.parametrize(
    "text",
    ["3000 /fb", "3000/fb", "3 /ab", "3e6 /pb", "3000 fb^-1", "3 ab-1", "3000 fb⁻¹", "3 iab"],
)
def test_luminosities(text):
    assert quantities.luminosity(text) == pytest.approx(3000)


@pytest.mark.parametrize("text", ["1500 fb", "1.5pb", "1.5e-3 nb", "1.5E6 ab"])
def test_cross_sections(text):
    assert quantities.cross_section(text) == pytest.approx(1500)


@pytest.mark.parametrize(
    ("cut", "kept"),
    [
        ("1 < x <= 3", [2, 3]),
        ("3 > x >= 1", [1, 2]),
        ("x == 2", [2]),
        ("x != 2", [0, 1, 3]),
        ("x ≥ 3", [3]),
        ("x > y", [2, 3]),
        ("x > -5e-1", [0, 1, 2, 3]),
    ],
)
def test_cuts(cut, kept):
    columns = {"x": np.arange(4, dtype=np.float32), "y": np.ones(4, dtype=np.float32)}
    assert np.flatnonzero(Region.parse([cut], columns).passes(columns)).tolist() == kept
