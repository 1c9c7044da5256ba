import itertools
import math

import awkward as ak
import numpy as np
import pytest
import vector
from coffea import processor
from coffea.nanoevents import BaseSchema, DelphesSchema

from hepgrove.processors import Trilepton
from support import EVENTS, read_events, sample, select, table, write_events

DEFAULTS = {"electron_pt": 10, "electron_eta": 2.5, "muon_pt": 10, "muon_eta": 2.7}
DEFAULTS |= {"jet_pt": 20, "jet_eta": 2.8, "b_jet_eta": 2.5, "b_tag_bit": 0, "tau_tag_bit": 0}
DEFAULTS |= {"lepton_dr": 0.3, "z_mass": 91.1876}
CHANGED = {"electron_pt": 14, "electron_eta": 2.1, "muon_pt": 12, "muon_eta": 2.3, "jet_pt": 35}
CHANGED |= {"jet_eta": 2.2, "b_jet_eta": 1.0, "b_tag_bit": 1, "tau_tag_bit": 2}
CHANGED |= {"lepton_dr": 0.6, "z_mass": 50}


def by_hand(event, s):
    """How many cuts an event passes, and its columns: a plain loop on `vector` objects."""
    leptons = [
        (vector.obj(pt=p["PT"], eta=p["Eta"], phi=p["Phi"], mass=0), kind, p["Charge"])
        for kind in ("electron", "muon")
        for p in event[kind.title()]
        if p["PT"] > s[f"{kind}_pt"] and abs(p["Eta"]) < s[f"{kind}_eta"]
    ]
    if len(leptons) != 3:
        return 0, None
    v, kinds, charges = zip(*sorted(leptons, key=lambda lepton: -lepton[0].pt), strict=True)
    jets = [j for j in event["Jet"] if j["PT"] > s["jet_pt"] and abs(j["Eta"]) < s["jet_eta"]]
    pairs = list(itertools.combinations(range(3), 2))
    sfos = [(i, j) for i, j in pairs if kinds[i] == kinds[j] and charges[i] == -charges[j]]
    cuts = [
        all(v[i].deltaR(v[j]) > s["lepton_dr"] for i, j in pairs),
        bool(sfos),
        not any(j["TauTag"] & 2 ** s["tau_tag_bit"] for j in jets),
        not any(j["BTag"] & 2 ** s["b_tag_bit"] and abs(j["Eta"]) < s["b_jet_eta"] for j in jets),
    ]
    if not all(cuts):
        return 1 + cuts.index(False), None
    a, b = min(sfos, key=lambda pair: abs((v[pair[0]] + v[pair[1]]).mass - s["z_mass"]))
    (w,) = (v[k] for k in range(3) if k not in (a, b))
    met = vector.obj(pt=event["MissingET"][0]["MET"], phi=event["MissingET"][0]["Phi"])
    m_sfos, m_3l = (v[a] + v[b]).mass, (v[0] + v[1] + v[2]).mass
    ht_lep, ht_jet = sum(p.pt for p in v), sum(j["PT"] for j in jets)
    return 5, {
        **{f"lep{i + 1}_pt": v[i].pt for i in range(3)},
        **{f"dr_l{i + 1}_l{j + 1}": v[i].deltaR(v[j]) for i, j in pairs},
        **{f"dphi_l{i + 1}_met": abs(v[i].deltaphi(met)) for i in range(3)},
        "n_jets": len(jets),
        "met": met.pt,
        "n_sfos": len(sfos),
        "m_sfos": m_sfos,
        "mt": math.sqrt(2 * w.pt * met.pt * (1 - math.cos(w.deltaphi(met)))),
        "m_3l": m_3l,
        "dm_3l_sfos": m_3l - m_sfos,
        "ht_lep": ht_lep,
        "ht_jet": ht_jet,
        "ht_lep_met": ht_lep + met.pt,
        "ht_jet_met": ht_jet + met.pt,
        "m_eff": ht_lep + ht_jet + met.pt,
        "gamma": ht_lep / met.pt,
    }


def assert_matches_by_hand(selection, events, settings):
    outcomes = [by_hand(event, settings) for event in ak.zip(events, depth_limit=1).tolist()]
    expected = {entry: row for entry, (_, row) in enumerate(outcomes) if row}
    found = table(selection.tables["s"].path)
    assert len(expected) > 5
    assert found["entry"].tolist() == list(expected)
    names = list(next(iter(expected.values())))
    assert list(found) == [*names, "weight", "file", "entry"]
    for name in names:
        np.testing.assert_allclose(found[name], [r[name] for r in expected.values()], 3e-7, 1e-6)
    counts = [step.events for step in selection.cutflows.samples["s"].cutflow]
    assert counts == [sum(passed >= k for passed, _ in outcomes) for k in range(6)]


@pytest.mark.parametrize("name", ["zz.00.root", "ttbar_2l.00.root", "wino_400_350.00.root"])
def test_features_and_cutflow_match_vector(tmp_path, name):
    selection = select(tmp_path, {"s": sample(name)})
    assert_matches_by_hand(selection, read_events(EVENTS / name), DEFAULTS)


def test_a_file_with_every_branch(shared, tmp_path):
    path = shared / "samples/untouched/wino_800_100_all_branches.root"
    assert_matches_by_hand(select(tmp_path, {"s": sample(path)}), read_events(path), DEFAULTS)


def test_names_bits_and_thresholds_are_settings(tmp_path):
    events = read_events(EVENTS / "wz_pt250.00.root", 2000)
    rng, counts = np.random.default_rng(0), ak.num(events["Jet"])
    for tag in ("BTag", "TauTag"):
        bits = rng.choice([0, 0, 0, 0, 1, 2, 3, 4, 6], ak.sum(counts)).astype(np.uint32)
        events["Jet"] = ak.with_field(events["Jet"], ak.unflatten(bits, counts), tag)
    new = {"Electron": "El", "Muon": "MuonTight", "Jet": "JetPUPPI", "MissingET": "PuppiMET"}
    renamed = {new.get(name, name): objects for name, objects in events.items()}
    path = write_events(tmp_path / "a.root", renamed, tree="Skim")
    names = dict(zip(["electrons", "muons", "jets", "missing_et"], new.values(), strict=True))
    selection = select(tmp_path, {"s": sample(path)}, settings={"tree": "Skim", **names, **CHANGED})
    assert_matches_by_hand(selection, events, CHANGED)


def run_with_coffea(paths, schema, executor):
    runner = processor.Runner(executor, schema=schema, chunksize=3000, metadata_cache={})
    return runner({"s": list(map(str, paths))}, Trilepton(), treename="Delphes")["s"]


def assert_same_events(found, selection):
    ours = table(selection.tables["s"].path)
    for name in (*Trilepton.features, "gamma", "entry"):
        np.testing.assert_array_equal(found.columns[name], ours[name])
    assert [path.rpartition("/")[2] for path in found.columns["file"]] == ours["file"].tolist()
    expected = selection.cutflows.samples["s"].cutflow
    assert [(s.name, s.events) for s in found.cutflow] == [(s.cut, s.events) for s in expected]


@pytest.mark.parametrize("schema", [BaseSchema, DelphesSchema])
def test_a_stock_runner_selects_the_same_events(tmp_path, schema):
    paths = [EVENTS / "zz.01.root", EVENTS / "wz_pt0to100.00.root"]
    found = run_with_coffea(paths, schema, processor.IterativeExecutor())
    assert_same_events(found, select(tmp_path, {"s": sample(*paths)}))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # DelphesSchema's, about its own mixins.
def test_a_stock_runner_on_worker_processes_and_an_untouched_file(shared, tmp_path):
    paths = [shared / "samples/untouched/wino_800_100_all_branches.root"]
    found = run_with_coffea(paths, DelphesSchema, processor.FuturesExecutor(workers=1))
    assert_same_events(found, select(tmp_path, {"s": sample(*paths)}))
