"""MT2, MT2W, cleaning and the stop search, against plain loops and brute force."""

import awkward as ak
import numpy as np
import pytest
import uproot

import top_mass
from hepgrove import HepgroveError, kernels, objects
from hepgrove.processors import Stop
from support import select, table
from test_kernels import as_delphes, particles
from test_known_answers import keys_of


def single(seed, n, mass):
    found = ak.to_list(particles(seed, counts=np.ones(n, dtype=int))[:, 0])
    return [{"pt": p["rho"], "eta": p["eta"], "phi": p["phi"], "mass": float(mass)} for p in found]


@pytest.mark.parametrize("masses", [(0, 0, 0), (0, 0, 100), (30, 0, 0), (91, 50, 400)])
def test_mt2_is_the_minimum_over_all_shares(masses):
    a, b, missing = single(1, 40, masses[0]), single(2, 40, masses[1]), single(3, 40, 0)
    for i in range(6):  # Parallel, back to back, and along the missing momentum.
        b[i]["phi"] = a[i]["phi"] + np.pi * (i % 2)
        missing[i % 4]["phi"] = a[i % 4]["phi"] + np.pi * (i // 2)
    missing[4]["pt"] = missing[7]["pt"] = a[8]["pt"] = 0.0
    found = ak.to_numpy(kernels.mt2(*map(ak.Array, (a, b, missing)), masses[2]))
    expected = np.array([top_mass.mt2(*e, masses[2]) for e in zip(a, b, missing, strict=True)])
    np.testing.assert_allclose(found, expected, atol=0.05)
    assert np.median(np.abs(found - expected)) < 1e-4


def test_mt2_has_its_closed_form_without_recoil():
    a, b = (ak.Array(single(seed, 50, 0)) for seed in (1, 2))
    missing = ak.zip(
        {k: -(a.pt * f(a.phi) + b.pt * f(b.phi)) for k, f in (("px", np.cos), ("py", np.sin))}
    )
    expected = np.sqrt(2 * a.pt * b.pt * (1 + np.cos(a.phi - b.phi)))
    np.testing.assert_allclose(kernels.mt2(a, b, missing), expected, atol=0.02)


def brute_mt2w(lepton, b_jets, light_jets, missing):
    pairs = top_mass.assignments(b_jets, sorted(light_jets, key=lambda jet: -jet["pt"]))
    return min((top_mass.mt2w(lepton, *pair, missing) for pair in pairs), default=np.inf)


@pytest.mark.parametrize(("n_tags", "n_light"), [(0, 1), (0, 4), (1, 0), (1, 4), (2, 2), (3, 1)])
def test_mt2w_is_the_minimum_over_all_neutrinos_and_assignments(n_tags, n_light):
    n, jets = 5, single(n_tags, 25, 9)
    b_jets = [jets[5 * i : 5 * i + n_tags] for i in range(n)]
    light = [jets[5 * i + n_tags : 5 * i + n_tags + n_light] for i in range(n)]
    events = single(10 + n_tags, n, 0), b_jets, light, single(20, n, 0)
    all_jets = ak.unflatten(ak.Array(jets), 5)
    found = kernels.mt2w(
        ak.Array(events[0]),
        all_jets[:, :n_tags],
        all_jets[:, n_tags : n_tags + n_light],
        ak.Array(events[3]),
    )
    expected = [brute_mt2w(*event) for event in zip(*events, strict=True)]
    np.testing.assert_allclose(found, expected, rtol=5e-4)


def test_cleaning_matches_a_loop_and_the_object_cuts_take_its_result():
    jets, leptons = particles(1), particles(2)
    cleaned = kernels.clean(as_delphes(jets), leptons, 1.0)
    expected = [
        [jet.pt for jet in own if all(jet.deltaR(lepton) >= 1 for lepton in others)]
        for own, others in zip(jets, leptons, strict=True)
    ]
    assert cleaned.PT.tolist() == expected != jets.pt.tolist()
    hard = objects.accepted(kernels.merge(cleaned), pt=40)
    assert objects.count(hard).tolist() == [sum(pt > 40 for pt in own) for own in expected]


def test_negative_masses_are_refused():
    one = ak.Array(single(0, 1, 0))
    with pytest.raises(HepgroveError, match="invisible_mass"):
        kernels.mt2(one, one, one, -1)


@pytest.fixture(scope="module")
def stop(shared, tmp_path_factory):
    return select(tmp_path_factory.mktemp("stop"), **keys_of(shared / "samples/stop.yaml"))


def test_the_stop_preselection_gives_the_known_counts(stop):
    counts = {name: s.cutflow[-1].events for name, s in stop.cutflows.samples.items()}
    assert counts == {"stop_600_400": 3444, "stop_900_100": 2652, "ttbar_13tev": 21941}


@pytest.mark.parametrize("sample", ["stop_900_100", "ttbar_13tev"])
def test_the_stop_features_match_a_loop(shared, stop, sample):
    columns = table(stop.tables[sample].path)
    with uproot.open({shared / "samples/stop" / columns["file"][0]: "Delphes"}) as tree:
        leaves = tree.arrays(filter_name="*.*", entry_stop=columns["entry"][25] + 1, how=dict)
    leaves = {name.rpartition("/")[2]: values.tolist() for name, values in leaves.items()}

    def accepted(name, entry, pt, *more):
        keys = ("PT", "Eta", "Phi", *more)
        rows = zip(*(leaves[f"{name}.{key}"][entry] for key in keys), strict=True)
        found = [dict(zip(map(str.lower, keys), row, strict=True)) for row in rows]
        return [p for p in found if p["pt"] > pt and abs(p["eta"]) < 2.4]

    for row, entry in enumerate(columns["entry"][:25]):
        (lepton,) = accepted("Electron", entry, 40) + accepted("Muon", entry, 40)
        jets = sorted(accepted("Jet", entry, 30, "Mass", "BTag"), key=lambda jet: -jet["pt"])
        b_jets, light = ([jet for jet in jets if jet["btag"] & 1 == tag] for tag in (1, 0))
        (met,), (phi,) = leaves["MissingET.MET"][entry], leaves["MissingET.Phi"][entry]
        expected = [
            sum(jet["pt"] for jet in jets),
            met,
            np.sqrt(2 * lepton["pt"] * met * (1 - np.cos(lepton["phi"] - phi))),
            min(brute_mt2w(lepton, b_jets, light, {"pt": met, "eta": 0, "phi": phi}), 1000),
            len(jets),
            len(b_jets),
            *lepton.values(),
            *(jet[key] for jet in jets[:3] for key in ("pt", "eta", "phi", "mass")),
        ]
        found = [columns[name][row] for name in Stop.features]
        np.testing.assert_allclose(found, expected, rtol=5e-4)
