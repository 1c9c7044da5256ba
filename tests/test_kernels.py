import itertools
import tracemalloc

import awkward as ak
import numpy as np
import pytest
import vector
from hypothesis import given
from hypothesis import strategies as st

from hepgrove import HepgroveError, kernels
from hepgrove.events import objects


def particles(seed, n=60, counts=None, dtype=np.float64):
    rng = np.random.default_rng(seed)
    counts = rng.poisson(2.5, n) if counts is None else counts
    size = counts.sum()
    fields = {
        "pt": rng.exponential(50, size) + 1,
        "eta": rng.uniform(-3, 3, size),
        "phi": rng.uniform(-np.pi, np.pi, size),
        "mass": rng.uniform(0, 20, size),
    }
    fields = {name: values.astype(dtype) for name, values in fields.items()}
    fields["charge"] = rng.choice([-1, 1], size)
    return vector.zip({name: ak.unflatten(values, counts) for name, values in fields.items()})


def close(found, expected):
    assert ak.almost_equal(found, expected, rtol=1e-9, atol=1e-9, check_regular=False)


def as_delphes(p):
    return ak.zip({"PT": p.pt, "Eta": p.eta, "Phi": p.phi, "Mass": p.mass, "Charge": p.charge})


def as_plain(p):
    return ak.zip({"pt": p.pt, "eta": p.eta, "phi": p.phi, "mass": p.mass})


def as_plain_cartesian(p):
    return ak.zip({"px": p.px, "py": p.py, "pz": p.pz, "E": p.E})


FORMS = [lambda p: p, lambda p: p.to_xyzt(), as_delphes, as_plain, as_plain_cartesian]


@pytest.mark.parametrize("form", FORMS)
def test_kinematics_match_vector(form):
    a, b = ak.unzip(ak.combinations(particles(0), 2))
    close(kernels.delta_r(form(a), form(b)), a.deltaR(b))
    close(kernels.delta_phi(form(a), form(b)), abs(a.deltaphi(b)))
    close(kernels.invariant_mass(form(a), form(b)), (a + b).mass)
    close(kernels.invariant_mass(form(a), form(b), form(a)), (a + b + a).mass)


def test_one_object_per_event_broadcasts_against_lists():
    leptons, missing = particles(1), particles(2, counts=np.ones(60, dtype=int))[:, 0]
    expected = np.sqrt(2 * leptons.pt * missing.pt * (1 - np.cos(leptons.phi - missing.phi)))
    close(kernels.transverse_mass(leptons, missing), expected)


def test_missing_momentum_is_the_met_field_even_beside_a_pt():
    lepton = ak.Array([{"pt": 50.0, "phi": 0.0}])
    missing = ak.Array([{"MET": 50.0, "Phi": np.pi, "pt": 900.0}])
    assert kernels.transverse_mass(lepton, missing).tolist() == [100.0]


def test_none_stays_none():
    a, b = ak.firsts(particles(3)), ak.firsts(particles(4))
    assert ak.any(ak.is_none(a))
    assert kernels.delta_r(a, b).tolist() == pytest.approx(a.deltaR(b).tolist())


def test_delta_phi_wraps_any_angle():
    found = kernels.delta_phi(ak.zip({"phi": [3.1, 0.0, 20.0]}), ak.zip({"phi": [-3.1, 6.0, 0.0]}))
    close(found, [2 * np.pi - 6.2, 2 * np.pi - 6, 20 - 6 * np.pi])


VIEWS = [
    lambda p: p,
    lambda p: p[p.pt > 30],
    lambda p: p[::-1],
    lambda p: p[np.arange(len(p)) * 7 % len(p)][:, 1:],
    lambda p: p[ak.argsort(p.eta)],
]


@given(st.integers(0, 1000), st.sampled_from(VIEWS), st.sampled_from([np.float32, np.float64]))
def test_merging_and_pairing_match_a_plain_loop(seed, view, dtype):
    electrons, muons = (view(particles(seed + k, 12, dtype=dtype)) for k in (0, 1))
    merged = kernels.merge(electrons, muons)
    results = zip(
        merged.tolist(),
        kernels.count_sfos(merged),
        kernels.min_delta_r(merged),
        kernels.best_pair(merged, 91.0, sfos=True).tolist(),
        kernels.best_pair(merged, 125.0).tolist(),
        strict=True,
    )
    for e, m, (found, n_sfos, least, z, higgs) in zip(
        electrons.tolist(), muons.tolist(), results, strict=True
    ):
        both = [(p, flavor) for flavor, own in enumerate((e, m)) for p in own]
        both.sort(key=lambda item: -item[0]["rho"])
        assert [tuple(p.values()) for p in found] == [
            (p["rho"], p["eta"], p["phi"], p["tau"], p["charge"], flavor) for p, flavor in both
        ]
        v = [vector.obj(pt=p["pt"], eta=p["eta"], phi=p["phi"], mass=p["mass"]) for p in found]
        pairs = list(itertools.combinations(range(len(v)), 2))
        sfos = [
            (i, j)
            for i, j in pairs
            if found[i]["flavor"] == found[j]["flavor"] and found[i]["charge"] != found[j]["charge"]
        ]
        assert n_sfos == len(sfos)
        assert least == pytest.approx(min((v[i].deltaR(v[j]) for i, j in pairs), default=np.inf))
        for pair, allowed, target in ((z, sfos, 91), (higgs, pairs, 125)):
            masses = {(i, j): (v[i] + v[j]).mass for i, j in allowed}
            best = min(masses, key=lambda key: abs(masses[key] - target), default=None)
            assert pair == (
                best and {"first": best[0], "second": best[1], "mass": pytest.approx(masses[best])}
            )


def test_merged_vector_records_are_vectors():
    merged = kernels.merge(particles(5), particles(6))
    close(merged.px, merged.pt * np.cos(merged.phi))


def test_a_cut_collection_is_read_without_a_copy():
    jets = objects.accepted(as_delphes(particles(7, counts=np.full(2000, 100))), pt=5, eta=2.9)
    tracemalloc.start()
    kernels.min_delta_r(jets)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * ak.count(jets.Eta) / 10


@pytest.mark.parametrize("view", VIEWS)
def test_object_cuts_match_awkwards(view):
    jets = as_delphes(particles(8))
    jets["pt"], jets["eta"], jets["Tag"] = jets.PT, jets.Eta, ak.local_index(jets)
    jets = view(jets)
    found = objects.tagged(objects.accepted(jets, pt=20, eta=2), "Tag", 1)
    expected = jets[(jets.PT > 20) & (abs(jets.Eta) < 2) & (jets.Tag & 2 != 0)]
    assert found.tolist() == expected.tolist()
    assert objects.count(found).tolist() == ak.num(expected).tolist()


def test_empty_arrays():
    none = particles(9)[:0]
    assert kernels.merge(none, none).tolist() == []
    assert kernels.delta_r(none, none).tolist() == []
    hollow = ak.zip({name: [[], []] for name in ("pt", "eta", "phi")})
    assert kernels.delta_r(hollow, hollow).tolist() == [[], []]
    assert kernels.best_pair(hollow).tolist() == [None, None]


def test_bad_arrays_are_refused():
    p = particles(10)
    with pytest.raises(HepgroveError, match="flavor"):
        kernels.count_sfos(p)
    with pytest.raises(ValueError, match="different numbers of events"):
        kernels.merge(p, p[1:])
    with pytest.raises(HepgroveError, match="broadcast"):
        kernels.delta_r(p, particles(11))
    with pytest.raises(HepgroveError, match="None"):
        kernels.min_delta_r(ak.pad_none(p, 3))
    with pytest.raises(ValueError, match="broadcast"):
        kernels.min_delta_r(ak.zip({"eta": p.eta, "phi": particles(11).phi}, depth_limit=1))
    with pytest.raises(ValueError, match="an event needs"):
        kernels.trilepton_features(kernels.merge(p), p, particles(1, counts=np.ones(60, dtype=int)))


def test_merging_in_steps_keeps_flavours_apart():
    e, mu, tau = (particles(seed) for seed in (12, 13, 14))
    expected = kernels.count_sfos(kernels.merge(e, mu, tau)).tolist()
    assert kernels.count_sfos(kernels.merge(kernels.merge(e, mu), tau)).tolist() == expected
    assert kernels.count_sfos(kernels.merge(e, kernels.merge(mu, tau))).tolist() == expected


def test_a_coordinate_under_two_names_must_agree():
    jets = as_delphes(particles(15))
    jets["pt"] = jets.PT
    assert kernels.best_pair(jets).tolist() == kernels.best_pair(particles(15)).tolist()
    jets["pt"] = 1.1 * jets.PT
    with pytest.raises(HepgroveError, match="differ"):
        kernels.best_pair(jets)


def test_one_events_objects_and_unsorted_leptons_are_refused():
    leptons = ak.Array(
        [
            [
                {"pt": pt, "eta": 0, "phi": pt, "charge": q, "flavor": 0}
                for pt, q in ((3, 1), (4, -1), (5, 1))
            ]
        ]
    )
    with pytest.raises(HepgroveError, match="one list of objects per event"):
        kernels.min_delta_r(leptons[0])
    with pytest.raises(ValueError, match="sorted"):
        kernels.trilepton_features(leptons, leptons, leptons[:, 0])


@pytest.mark.parametrize("n", [3, 5])
def test_rectangular_arrays_broadcast_by_event(n):
    leptons, other = particles(16, counts=np.full(n, 3)), particles(17, counts=np.full(n, 1))[:, 0]
    close(kernels.delta_r(ak.to_regular(leptons), other), leptons.deltaR(other))
