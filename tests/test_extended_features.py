"""`features: extended`, against a plain loop on `vector` objects."""

import math
from itertools import combinations

import awkward as ak
import numpy as np
import pytest
import uproot
import vector

from hepgrove import kernels
from hepgrove.processors import Trilepton
from support import read_events, sample, select, table

Z = 91.1876


def mt2(a, b, met, invisible=0):
    """The kernel has its own test against brute force."""
    parts = [{"pt": p.pt, "eta": 0.0, "phi": p.phi, "mass": max(p.mass, 0)} for p in (a, b, met)]
    return kernels.mt2(*(ak.Array([part]) for part in parts), invisible)[0] - invisible


def by_hand(event):
    leptons = [
        (vector.obj(pt=p["PT"], eta=p["Eta"], phi=p["Phi"], mass=0), kind, p["Charge"])
        for kind, reach in (("Electron", 2.5), ("Muon", 2.7))
        for p in event[kind]
        if p["PT"] > 10 and abs(p["Eta"]) < reach
    ]
    v, kinds, q = zip(*sorted(leptons, key=lambda lepton: -lepton[0].pt), strict=True)
    jets = [
        vector.obj(pt=j["PT"], eta=j["Eta"], phi=j["Phi"], mass=max(j["Mass"], 0))
        for j in event["Jet"]
        if j["PT"] > 20 and abs(j["Eta"]) < 2.8
    ]
    (missing,) = event["MissingET"]
    met = vector.obj(pt=missing["MET"], phi=missing["Phi"], eta=0, mass=0)
    mass = {(i, j): (v[i] + v[j]).mass for i, j in combinations(range(3), 2)}
    opposite = {(i, j): m for (i, j), m in mass.items() if q[i] != q[j]}
    sfos = {(i, j): m for (i, j), m in opposite.items() if kinds[i] == kinds[j]}
    (a, b), z = min(sfos, key=sfos.get), min(sfos, key=lambda pair: abs(sfos[pair] - Z))
    pair, third, total = v[a] + v[b], v[3 - a - b], v[0] + v[1] + v[2]
    (odd,) = (i for i in range(3) if q.count(q[i]) == 1)
    hard, soft = (i for i in range(3) if i != odd)
    recoil, ht_lep, ht_jet = total + met, sum(p.pt for p in v), sum(j.pt for j in jets)
    leading = max(jets, key=lambda jet: jet.pt, default=None)

    def mt(p):
        return math.sqrt(2 * p.pt * met.pt * (1 - math.cos(p.deltaphi(met))))

    def energy(p):
        return p.boostZ(beta=-total.pz / total.E).E

    return {
        "m_sfos_min": pair.mass,
        "m_sfos_max": max(sfos.values()),
        "dm_z": abs(sfos[z] - Z),
        "m_os_min": min(opposite.values()),
        "m_os_max": max(opposite.values()),
        "m_ll_max": max(mass.values()),
        "pair_pt": pair.pt,
        "pair_dr": v[a].deltaR(v[b]),
        "pair_deta": abs(v[a].deltaeta(v[b])),
        "pair_energy": energy(pair),
        "third_pt": third.pt,
        "third_abs_eta": abs(third.eta),
        "third_mt": mt(third),
        "third_energy": energy(third),
        "dphi_third_pair": abs(third.deltaphi(pair)),
        "dr_third_pair": third.deltaR(pair),
        "dy_third_pair": abs(third.rapidity - pair.rapidity),
        "mt2": mt2(pair, third, met),
        "mt2_gap_100": mt2(pair, third, met, 100),
        "mt2_gap_400": mt2(pair, third, met, 400),
        "mt2_gap_less_pair": mt2(pair, third, met, 100) - pair.mass,
        "mt2_gap_z": mt2(v[z[0]] + v[z[1]], v[3 - sum(z)], met, 100),
        "mt2_os": mt2(v[a] if q[a] != q[3 - a - b] else v[b], third, met),
        "odd_mt": mt(v[odd]),
        "m_odd_hard": (v[odd] + v[hard]).mass,
        "soft_pt": v[soft].pt,
        "soft_mt": mt(v[soft]),
        "soft_is_sfos": kinds[soft] == kinds[odd],
        **{f"lep{i + 1}_abs_eta": abs(v[i].eta) for i in range(3)},
        "mt_min": min(map(mt, v)),
        "n_muons": kinds.count("Muon"),
        "charge": sum(q),
        "pt_3l": total.pt,
        "abs_y_3l": abs(total.rapidity),
        "dphi_3l_met": abs(total.deltaphi(met)),
        "met_over_pt_3l": met.pt / max(total.pt, 1),
        "met_over_ht_lep": met.pt / ht_lep,
        "met_over_ht_jet": met.pt / (ht_jet + 20),
        "met_significance": met.pt / math.sqrt(ht_lep + ht_jet),
        "recoil_pt": recoil.pt,
        "recoil_share": met.pt / max(recoil.pt, 1) * math.cos(recoil.deltaphi(met)),
        "imbalance": sum(jets, recoil).pt,
        "jet1_pt": leading.pt if jets else 0,
        "jet1_mass_over_pt": leading.mass / leading.pt if jets else 0,
        "dphi_jet1_met": abs(leading.deltaphi(met)) if jets else -1,
        "dr_lep_jet": min((p.deltaR(jet) for p in v for jet in jets), default=9),
    }


@pytest.mark.parametrize("name", ["wino_400_350.00.root", "wz_pt250.00.root"])
def test_every_feature_matches_a_loop(shared, tmp_path, name):
    path = shared / "samples/trilepton" / name
    found = table(select(tmp_path, {"s": sample(path)}, features="extended").tables["s"].path)
    entries = found["entry"][:60]
    events = read_events(path, entries[-1] + 1)
    with uproot.open({path: "Delphes"}) as tree:
        for leaf in ("Phi", "Mass"):
            events["Jet"][leaf] = tree[f"Jet.{leaf}"].array(entry_stop=entries[-1] + 1)
    rows = [by_hand(event) for event in ak.zip(events, depth_limit=1)[entries].tolist()]
    assert tuple(rows[0]) == Trilepton.extended
    for feature in Trilepton.extended:
        expected, slack = [row[feature] for row in rows], 0.05 if "mt2" in feature else 1e-4
        np.testing.assert_allclose(found[feature][:60], expected, 1e-5, slack, err_msg=feature)
