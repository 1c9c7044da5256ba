"""The di-Higgs processor, against a plain loop."""

import itertools
import math

import awkward as ak
import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

from hepgrove import Executor, Forest, HepgroveError, kernels, load_study, pipeline
from hepgrove.processors import DiHiggs
from hepgrove.study.plan import prepare
from models import lgbm
from support import command, sample, select, table, write_events, write_study
from test_cpp import decisions, trigger

JET = st.tuples(st.floats(20, 500), st.floats(-2.5, 2.5), st.floats(-3.14, 3.14), st.floats(0, 20))


def mass(a, b):
    def components(pt, eta, phi, m):
        px, py, pz = pt * math.cos(phi), pt * math.sin(phi), pt * math.sinh(eta)
        return np.array([math.hypot(px, py, pz, m), px, py, pz])

    e, *p = components(*a[:4]) + components(*b[:4])
    return math.sqrt(max(e**2 - np.dot(p, p), 0))


def brute_force(jets, target):
    masses = {p: mass(jets[p[0]], jets[p[1]]) for p in itertools.combinations(range(len(jets)), 2)}

    def cost(a, b):
        if target is None:
            return abs(masses[a] - masses[b])
        return ((masses[a] - target) ** 2 + (masses[b] - target) ** 2) / 10**2

    return {(a, b): cost(a, b) for a, b in itertools.combinations(masses, 2) if not {*a} & {*b}}


def paired(jets, target):
    columns = np.reshape(jets, (-1, 4)).T
    objects = ak.unflatten(
        ak.zip(dict(zip(("pt", "eta", "phi", "mass"), columns, strict=True))), [len(jets)]
    )
    pairs = (pair.tolist()[0] for pair in kernels.best_two_pairs(objects, target))
    return tuple(pair and (pair["first"], pair["second"]) for pair in pairs)


@given(st.lists(JET, min_size=4, max_size=9), st.sampled_from([None, 125.0]))
def test_no_pairing_is_better_than_ours(jets, target):
    costs = brute_force(jets, target)
    assert costs[paired(jets, target)] == pytest.approx(min(costs.values()), abs=1e-3)


@pytest.mark.parametrize("target", [None, 125.0])
def test_many_jets_few_jets_and_ties(target):
    jets = np.random.default_rng(0).uniform([20, -2, -3, 0], [300, 2, 3, 10], (30, 4))
    costs = brute_force(jets, target)
    assert paired(jets, target) == min(costs, key=costs.get)
    assert paired(jets[:3], target) == (None, None)
    assert paired([jets[0]] * 6, target) == ((0, 1), (2, 3))


def random_events(seed, n=300):
    rng = np.random.default_rng(seed)
    counts, ones = rng.integers(2, 9, n), np.ones(n, dtype=int)
    ranges = {"PT": (10, 200), "Eta": (-2.7, 2.7), "Phi": (-3.14, 3.14), "Mass": (0, 20)}
    jets = {leaf: rng.uniform(*ends, counts.sum()).astype("f") for leaf, ends in ranges.items()}
    jets["BTag"] = rng.choice(4, counts.sum(), p=[0.1, 0.6, 0.1, 0.2]).astype(np.uint32)
    return {
        "Event": ak.unflatten(ak.zip({"Weight": np.ones(n, "f")}), ones),
        "Jet": ak.unflatten(ak.zip(jets), counts),
        "MissingET": ak.unflatten(ak.zip({"MET": rng.exponential(30, n).astype("f")}), ones),
    }


def plain_features(jets, met, target):
    tagged = [jet for jet in jets if jet[4]]
    found = {"n_jets": len(jets), "n_bjets": len(tagged), "met": met, "ht": sum(j[0] for j in jets)}
    if len(jets) < 4:
        return dict.fromkeys(DiHiggs.features, np.nan) | found
    pool = (tagged + [jet for jet in jets if not jet[4]])[: max(len(tagged), 4)]
    costs = brute_force(pool, target)
    best = min(costs, key=costs.get)
    p = [vector.obj(pt=pt, eta=eta, phi=phi, mass=m) for pt, eta, phi, m, _ in pool]
    pairs = sorted(((p[i], p[j]) for i, j in best), key=lambda pair: -(pair[0] + pair[1]).pt)
    h1, h2 = (a + b for a, b in pairs)
    for name, own in (("hh", h1 + h2), ("h1", h1), ("h2", h2)):
        found |= {f"{name}_{leaf}": getattr(own, leaf) for leaf in ("mass", "pt", "eta", "phi")}
    for name, (a, b) in (("h1_h2", (h1, h2)), ("h1_jets", pairs[0]), ("h2_jets", pairs[1])):
        found |= {f"dr_{name}": a.deltaR(b), f"dphi_{name}": abs(a.deltaphi(b))}
    for rank, jet in enumerate(sorted((pool[i] for i in sum(best, ())), reverse=True), 1):
        found |= {
            f"jet{rank}_{n}": jet[i] for n, i in (("pt", 0), ("eta", 1), ("phi", 2), ("btag", 4))
        }
    return found


@pytest.mark.parametrize(
    ("settings", "passes"),
    [
        ({}, lambda jets, tags: tags >= 4),
        ({"pairing": "Chi2", "min_b_jets": 3}, lambda jets, tags: jets >= 4 and tags >= 3),
        ({"min_b_jets": 2, "max_b_jets": 2}, lambda jets, tags: jets >= 4 and tags == 2),
        ({"min_jets": 0, "min_b_jets": 0, "max_jets": 4}, lambda jets, tags: jets <= 4),
    ],
)
def test_each_category_has_the_features_of_a_plain_loop(settings, passes):
    events, expected = random_events(0), {}
    for entry, (own, (missing,)) in enumerate(
        zip(*(events[n].tolist() for n in ("Jet", "MissingET")), strict=True)
    ):
        jets = [(j["PT"], j["Eta"], j["Phi"], j["Mass"], j["BTag"] & 1) for j in own]
        jets = sorted((j for j in jets if j[0] > 20 and abs(j[1]) < 2.5), reverse=True)
        if passes(len(jets), sum(j[4] for j in jets)):
            expected[entry] = plain_features(
                jets, missing["MET"], 125 if "pairing" in settings else None
            )
    columns = DiHiggs(**settings).run(events, 0).columns
    assert len(expected) > 5
    assert columns["entry"].tolist() == list(expected)
    for name in DiHiggs.features:
        wanted = [row[name] for row in expected.values()]
        np.testing.assert_allclose(columns[name], wanted, rtol=1e-5, atol=1e-6, err_msg=name)


def test_a_category_that_nothing_can_pass_is_refused():
    with pytest.raises(HepgroveError, match="max_b_jets is below min_b_jets, 4"):
        DiHiggs(max_b_jets=2)


def test_the_known_answers(shared, tmp_path):
    found = pipeline.select(
        shared / "samples/dihiggs.yaml", tmp_path, executor=Executor("iterative")
    )
    hh, qcd = (found.cutflows.samples[name].cutflow[-1] for name in ("hh_4b", "qcd_bb"))
    assert (hh.events, qcd.events, round((qcd.expected / qcd.error) ** 2)) == (8594, 4858, 293)


@pytest.mark.parametrize("pairing", ["equal_mass", "chi2"])
def test_the_trigger_gives_the_bits_of_predict(tmp_path, pairing):
    path = write_events(tmp_path / "e.root", random_events(1, 600))
    keys = {"analysis": "dihiggs", "settings": {"pairing": pairing, "min_b_jets": 2}}
    columns = table(
        select(tmp_path, {"s": sample(path)}, features=["default", "chi2"], **keys).tables["s"].path
    )
    names = [name for name in reversed(columns) if name not in ("weight", "file", "entry")]
    x = np.column_stack([columns[name] for name in names])
    forest = Forest.from_model(
        lgbm().fit(x, columns["h1_mass"] > columns["chi2_h2_mass"] + 40), names
    )
    forest.save(tmp_path / "m.onnx")
    stream = command("objects", path, "--study", tmp_path / "study.yaml").stdout
    assert trigger(stream, tmp_path / "m.onnx", "--output", tmp_path / "d.csv").returncode == 0
    np.testing.assert_array_equal(decisions(tmp_path / "d.csv")[1], forest.predict(columns))
    assert (columns["h1_mass"] == columns["chi2_h1_mass"]).all() == (pairing == "chi2")


def test_the_paper_preset_is_this_papers(tmp_path):
    pytest.importorskip("torch")
    names = ["xgboost", "xgboost_forest", "dense_network", "cnn", "pfn"]
    study = write_study(tmp_path, analysis="dihiggs", preset="paper", learners=names)
    plan = prepare(load_study(study), for_search=True)
    bdt, forest, dense, cnn, pfn = (plan.learners[name].params for name in names)
    shape = {"max_depth": 9, "gamma": 1.1, "reg_alpha": 22.1, "reg_lambda": 8.3, "top_features": 17}
    assert bdt == shape | {"learning_rate": 0.1, "n_estimators": 100, "features": DiHiggs.features}
    assert (forest["n_estimators"], forest["max_depth"], forest["reg_alpha"]) == (300, 20, 1.175)
    assert {"chi2_h1_mass", "h1_mass"} & {*forest["features"]} == {"chi2_h1_mass"}
    assert (dense["sizes"], dense["top_features"]) == ((175, 90), 22)
    assert (cnn["features"], pfn["features"]) == (("ht", "n_jets", "n_bjets"), ())
    assert pfn["particle_sizes"] == (200, 200, 256)
    assert plan.has_particles
