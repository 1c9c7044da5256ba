"""The trilepton selection without hepgrove, twice.

Both use BaseSchema and large chunks, build a form only for their own branches, preload them, and
drop events as early as they can. `Plain` computes with awkward and vector. `Tuned` leaves awkward
once three leptons are left, and works on rectangular NumPy arrays with formulas written by hand.
"""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any

import awkward as ak
import numpy as np
import vector
from coffea import processor, util
from coffea.nanoevents import BaseSchema

LEPTON = ("PT", "Eta", "Phi", "Charge")
BRANCHES = [
    *(f"{name}.{leaf}" for name in ("Electron", "Muon") for leaf in LEPTON),
    *("Jet.PT", "Jet.Eta", "Jet.BTag", "Jet.TauTag"),
    *("MissingET.MET", "MissingET.Phi", "Event.Weight"),
]
FIRST, SECOND = [0, 0, 1], [1, 2, 2]


def delta_phi(a: Any, b: Any) -> Any:
    return np.abs((a - b + np.pi) % (2 * np.pi) - np.pi)


def read(events: Any, name: str) -> Any:
    return events[f"{name.partition('.')[0]}/{name}"]


def result(events: Any, columns: Sequence[Any], cutflow: Sequence[float]) -> dict[str, Any]:
    key = events.metadata["filename"], events.metadata["entrystart"]
    features = np.column_stack([np.asarray(column, dtype=np.float32) for column in columns])
    return {"features": {key: features}, "cutflow": np.array(cutflow)}


class Plain(processor.ProcessorABC):
    def process(self, events: Any) -> dict[str, Any]:
        def leptons(name: str, max_eta: float, code: int) -> Any:
            pt, eta, phi, charge = (read(events, f"{name}.{leaf}") for leaf in LEPTON)
            found = ak.zip({"pt": pt, "eta": eta, "phi": phi, "kind": charge * code})
            return found[(pt > 10) & (abs(eta) < max_eta)]

        electrons, muons = leptons("Electron", 2.5, 11), leptons("Muon", 2.7, 13)
        three = ak.num(electrons) + ak.num(muons) == 3
        merged = ak.concatenate([electrons[three], muons[three]], axis=1)
        merged = merged[ak.argsort(merged.pt, ascending=False)]
        merged = ak.values_astype(ak.to_packed(ak.to_regular(merged)), np.float64)
        fields = {name: merged[name] for name in merged.fields}
        lep = vector.zip({**fields, "mass": ak.zeros_like(merged.pt)})
        a, b = ak.unzip(ak.combinations(lep, 2))
        dr, sfos = a.deltaR(b), a.kind == -b.kind
        jets = ak.zip({k: read(events, f"Jet.{k}") for k in ("PT", "Eta", "BTag", "TauTag")})[three]
        jets = jets[(jets.PT > 20) & (abs(jets.Eta) < 2.8)]
        weights = read(events, "Event.Weight")[:, 0]
        cutflow, keep = [ak.sum(weights), ak.sum(weights[three])], True
        for mask in (
            ak.all(dr > 0.3, axis=1),
            ak.any(sfos, axis=1),
            ~ak.any(jets.TauTag & 1 == 1, axis=1),
            ~ak.any((jets.BTag & 1 == 1) & (abs(jets.Eta) < 2.5), axis=1),
        ):
            keep = keep & mask
            cutflow.append(ak.sum(weights[three][keep]))

        lep, a, b, dr, sfos, jets = (array[keep] for array in (lep, a, b, dr, sfos, jets))
        met, phi = (read(events, f"MissingET.{k}")[:, 0][three][keep] for k in ("MET", "Phi"))
        masses, dphi = (a + b).mass, delta_phi(lep.phi, phi[:, None])
        z = ak.argmin(ak.where(sfos, abs(masses - 91.1876), np.inf), axis=1, mask_identity=False)
        rows = np.arange(len(z))
        mt = np.sqrt(2 * lep.pt[rows, 2 - z] * met * (1 - np.cos(dphi[rows, 2 - z])))
        m_sfos, m_3l = masses[rows, z], (lep[:, 0] + lep[:, 1] + lep[:, 2]).mass
        ht_lep, ht_jet = ak.sum(lep.pt, axis=1), ak.sum(jets.PT, axis=1)
        columns = [lep.pt, dr, dphi, ak.num(jets), met, ak.sum(sfos, axis=1), m_sfos, mt]
        return result(events, columns + sums(m_3l, m_sfos, ht_lep, ht_jet, met), cutflow)


def sums(m_3l: Any, m_sfos: Any, ht_lep: Any, ht_jet: Any, met: Any) -> list[Any]:
    return [m_3l, m_3l - m_sfos, ht_lep, ht_jet, ht_lep + met, ht_jet + met, ht_lep + ht_jet + met]


class Tuned(processor.ProcessorABC):
    def process(self, events: Any) -> dict[str, Any]:
        leaf = partial(read, events)
        weights = ak.to_numpy(ak.flatten(leaf("Event.Weight")))
        good = {
            name: (leaf(f"{name}.PT") > 10) & (abs(leaf(f"{name}.Eta")) < eta)
            for name, eta in (("Electron", 2.5), ("Muon", 2.7))
        }
        n_electrons = ak.to_numpy(ak.sum(good["Electron"], axis=1))
        three = np.flatnonzero(n_electrons + ak.to_numpy(ak.sum(good["Muon"], axis=1)) == 3)
        good = {name: mask[three] for name, mask in good.items()}
        is_electron = np.arange(3) < n_electrons[three, None]

        def rectangular(field: str) -> Any:
            values = np.empty((len(three), 3))
            for name, places in (("Electron", is_electron), ("Muon", ~is_electron)):
                values[places] = ak.to_numpy(ak.flatten(leaf(f"{name}.{field}")[three][good[name]]))
            return values

        pt, eta, phi, charge = map(rectangular, LEPTON)
        order = np.argsort(-pt, axis=1, kind="stable")
        pt, eta, phi, kind = (
            np.take_along_axis(values, order, axis=1)
            for values in (pt, eta, phi, charge * np.where(is_electron, 11, 13))
        )
        dr = np.hypot(eta[:, FIRST] - eta[:, SECOND], delta_phi(phi[:, FIRST], phi[:, SECOND]))
        sfos = kind[:, FIRST] == -kind[:, SECOND]
        jet_pt, jet_eta = leaf("Jet.PT")[three], abs(leaf("Jet.Eta")[three])
        is_jet = (jet_pt > 20) & (jet_eta < 2.8)
        is_tau = is_jet & (leaf("Jet.TauTag")[three] & 1 == 1)
        is_b = is_jet & (jet_eta < 2.5) & (leaf("Jet.BTag")[three] & 1 == 1)
        vetoes = [~ak.to_numpy(ak.any(tags, axis=1)) for tags in (is_tau, is_b)]
        keep = np.ones(len(three), dtype=bool)
        cutflow = [weights.sum(), weights[three].sum()]
        for mask in (dr.min(axis=1) > 0.3, sfos.any(axis=1), *vetoes):
            keep &= mask
            cutflow.append(weights[three][keep].sum())

        pt, eta, phi, dr, sfos, kept = (a[keep] for a in (pt, eta, phi, dr, sfos, three))
        jets = jet_pt[is_jet]
        n_jets, ht_jet = ak.to_numpy(ak.num(jets))[keep], ak.to_numpy(ak.sum(jets, axis=1))[keep]
        met, met_phi = (
            ak.to_numpy(ak.flatten(leaf(f"MissingET.{name}")))[kept] for name in ("MET", "Phi")
        )
        angles = np.cosh(eta[:, FIRST] - eta[:, SECOND]) - np.cos(phi[:, FIRST] - phi[:, SECOND])
        squares = 2 * pt[:, FIRST] * pt[:, SECOND] * angles
        masses, rows = np.sqrt(squares), np.arange(len(kept))
        z = np.where(sfos, np.abs(masses - 91.1876), np.inf).argmin(axis=1)
        dphi = delta_phi(phi, met_phi[:, None])
        mt = np.sqrt(2 * pt[rows, 2 - z] * met * (1 - np.cos(dphi[rows, 2 - z])))
        m_sfos, m_3l, ht_lep = masses[rows, z], np.sqrt(squares.sum(axis=1)), pt.sum(axis=1)
        columns = [pt, dr, dphi, n_jets, met, sfos.sum(axis=1), m_sfos, mt]
        return result(events, columns + sums(m_3l, m_sfos, ht_lep, ht_jet, met), cutflow)


def select(peer: processor.ProcessorABC, paths: Sequence[str]) -> Any:
    util.coffea_console.quiet = True
    runner = processor.Runner(
        processor.IterativeExecutor(), schema=BaseSchema, chunksize=500_000, metadata_cache={}
    )
    fileset = {"sample": {"files": list(paths), "treename": "Delphes", "preload": set(BRANCHES)}}
    found = runner(fileset, peer, iteritems_options={"filter_name": BRANCHES})
    return np.concatenate([found["features"][key] for key in sorted(found["features"])])


if __name__ == "__main__":
    print(len(select(Plain(), sys.argv[1:])))
