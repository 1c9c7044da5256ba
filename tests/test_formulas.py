"""Formulas and cuts, and what a study does with them."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hepgrove import HepgroveError, asimov_significance
from hepgrove.config.cuts import Region
from hepgrove.config.expressions import Expression
from hepgrove.processors import Trilepton
from support import search, select, small_samples, table

COLUMNS = {"a": [3, 0.1, np.nan], "lambda": [4, -2, 1], "dR(h1, h2)": [1, 2, 3]}
COLUMNS = {name: np.float32(values) for name, values in COLUMNS.items()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SQRT(a^2 + Lambda**2)", 5),
        ("-a ^ 2 + 010 * 1.5D+00", 6),
        ("a − lambda / 2 * `dR(h1, h2)`", 1),
        ("max(a, lambda) - min(a, 1)", 3),
        ("where(a > 1 && !(lambda = 5), log(a), 0)", math.log(3)),
        ("delta_phi(a, -a)", 2 * math.pi - 6),
        ("(a > 1) + (a ≥ 3) + missing(a)", 2),
    ],
)
def test_formulas(text, expected):
    assert Expression.parse(text, COLUMNS).values(COLUMNS)[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cut", "expected"),
    [
        ("a > 0.1", [1, 0, 0]),
        ("a == 0.1", [0, 1, 0]),
        ("a != 3", [0, 1, 0]),
        ("not a > 1", [0, 1, 0]),
        ("a ^ 0 > 0", [1, 1, 0]),
        ("a > 1 or lambda > 0", [1, 0, 1]),
        ("a > 1 | missing(a)", [1, 0, 1]),
        ("not (a > 1 AND lambda > 2)", [0, 1, 1]),
    ],
)
def test_a_missing_value_passes_no_comparison(cut, expected):
    assert Region.parse([cut], COLUMNS).passes(COLUMNS).tolist() == expected


@pytest.mark.parametrize(
    "cut",
    [
        "__import__('os').getcwd() > a",
        "a.real > 1",
        "[a][0] > 1",
        "a and lambda",
        "(a, a) > 1",
        "sqrt(a, a) > 1",
        "sqrt(*a) > 1",
        "|a| < 1",
        "(" * 900 + "a" + ")" * 900 + " > 1",
        "-" * 1900 + "a > 1",
        "a+" * 2000 + "a > 1",
    ],
)
def test_anything_else_is_refused(cut):
    with pytest.raises(HepgroveError):
        Region.parse([cut], COLUMNS)


WORDS = "a lambda 1 2.5 + - * / ^ < >= = ( ) , and or not abs( where( missing( `"


@given(st.lists(st.sampled_from(WORDS.split()), max_size=9).map(" ".join))
def test_any_text_is_refused_or_gives_a_value_per_event(text):
    try:
        expression = Expression.parse(text, COLUMNS)
    except HepgroveError:
        return
    assert expression.values(COLUMNS).shape == (3,)


def test_definitions_and_cuts_match_numpy_and_read_no_file_again(tmp_path):
    whole = table(select(tmp_path).tables["wz"].path)
    chunks = sorted(tmp_path.glob("out/.hepgrove/cache/chunks/*"))
    results = search(
        tmp_path,
        define={"ratio": "met / ht_lep", "twice": "2 * ratio"},
        drop=["dr_*", "MT", "twice"],
        preselection=["n_jets == 0", "twice > 1"],
    )
    assert sorted(tmp_path.glob("out/.hepgrove/cache/chunks/*")) == chunks
    ratio = whole["met"] / whole["ht_lep"]
    kept = (whole["n_jets"] == 0) & (ratio > 0.5)
    found = table(tmp_path / "out/features/wz.parquet")
    np.testing.assert_array_equal(found["entry"], whole["entry"][kept])
    np.testing.assert_allclose(found["ratio"], ratio[kept], rtol=1e-6)
    last = results.samples["wz"].cutflow[-1]
    assert (last.cut, last.events) == ("twice > 1", kept.sum())
    assert last.expected == pytest.approx(whole["weight"][kept].sum())
    others = [name for name in Trilepton.features if name[:3] != "dr_" and name != "mt"]
    assert results.settings["features"] == [*others, "ratio"]


def test_k_factors_and_the_groups_systematics(tmp_path):
    keys = {"regions": {"r": ["m_sfos < 70"]}, "systematics": [0, 0.1]}
    plain = search(tmp_path, **keys)
    samples = small_samples()
    samples["wino"]["k_factor"] = 2
    groups = {"WZ": {"k_factor": 1.5, "systematic": "20%"}, "zz": {"systematic": 0.5}}
    results = search(tmp_path, samples, groups=groups, **keys)
    before, after = plain.get("wino", "r"), results.get("wino", "r")
    for name, factor in (("wino", 2), ("wz", 1.5), ("zz", 1)):
        assert after.samples[name].expected == pytest.approx(factor * before.samples[name].expected)
    for row in results.results:
        wz, zz = (row.samples[name].expected for name in ("wz", "zz"))
        sigma = math.hypot(row.syst * row.b, 0.2 * wz, 0.5 * zz)
        assert row.z == pytest.approx(asimov_significance(row.s, row.b, sigma / row.b))


def test_one_groups_systematic_chooses_the_cuts_of_an_overall_one(tmp_path):
    samples = small_samples()
    samples["zz"]["group"] = "WZ"
    overall = search(tmp_path, samples, systematics=[0, 0.3])
    own = search(tmp_path, samples, systematics=0, groups={"wz": {"systematic": 0.3}}).get("wino")
    assert own.fold_thresholds == overall.get("wino").fold_thresholds
    assert own.fold_thresholds != overall.get("wino", syst=0).fold_thresholds


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"define": {"met": "2 * mt"}}, "define.met: there is such a column"),
        ({"define": {"x": "2 * mtt"}}, "define.x: .*did you mean 'mt'"),
        ({"define": {"x": "met GeV"}}, "define.x: cannot read"),
        ({"define": {"weight": "met"}}, "every table has a column 'weight'"),
        ({"define": {"x": "met / n_jets"}}, "'x' is NaN or infinite"),
        ({"drop": "*"}, "no feature is left"),
        ({"drop": "tau*"}, "drop: no column matches"),
        ({"preselection": "met"}, "preselection: cannot read the cut"),
        ({"groups": {"wzz": {"k_factor": 2}}}, "groups: unknown group 'wzz'"),
        ({"explain": ["wz"]}, "explain: unknown signal 'wz'"),
    ],
)
def test_mistakes_are_named(tmp_path, keys, message):
    with pytest.raises(HepgroveError, match=message):
        search(tmp_path, **keys)
