"""Chargino-neutralino pairs in three leptons and missing momentum."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import awkward as ak
import numpy as np

from hepgrove import _core
from hepgrove.arrays import Array
from hepgrove.events import kernels
from hepgrove.events.analysis import Analysis
from hepgrove.events.cutflow import Cutflow
from hepgrove.events.delphes import Events
from hepgrove.events.objects import accepted, count, only, tagged, take
from hepgrove.events.settings import Bit, LeptonSettings, Threshold


class TrileptonSettings(LeptonSettings):
    electron_pt: Threshold = 10.0
    electron_eta: Threshold = 2.5
    muon_pt: Threshold = 10.0
    muon_eta: Threshold = 2.7
    jet_pt: Threshold = 20.0
    jet_eta: Threshold = 2.8
    b_jet_eta: Threshold = 2.5
    b_tag_bit: Bit = 0
    tau_tag_bit: Bit = 0
    lepton_dr: Threshold = 0.3
    z_mass: Threshold = _core.Z_MASS


class Trilepton(Analysis[TrileptonSettings]):
    """Three separated leptons with an SFOS pair, and no τ- or b-jet."""

    settings_schema = TrileptonSettings
    features = _core.TRILEPTON_FEATURES
    extended = _core.TRILEPTON_EXTENDED
    spectators = ("gamma",)
    labels: ClassVar[Mapping[str, str]] = {
        **{f"lep{i}_pt": rf"$p_T(\ell_{i})$ [GeV]" for i in (1, 2, 3)},
        **{f"dr_l{i}_l{j}": rf"$\Delta R(\ell_{i}, \ell_{j})$" for i, j in ("12", "13", "23")},
        **{f"dphi_l{i}_met": rf"$\Delta\phi(\ell_{i}, E_T^{{miss}})$" for i in (1, 2, 3)},
        "n_jets": "Jets",
        "met": r"$E_T^{miss}$ [GeV]",
        "n_sfos": "SFOS pairs",
        "m_sfos": r"$m_{SFOS}$ [GeV]",
        "mt": r"$m_T$ [GeV]",
        "m_3l": r"$m_{3\ell}$ [GeV]",
        "dm_3l_sfos": r"$m_{3\ell} - m_{SFOS}$ [GeV]",
        "ht_lep": r"$H_T^{lep}$ [GeV]",
        "ht_jet": r"$H_T^{jet}$ [GeV]",
        "ht_lep_met": r"$H_T^{lep} + E_T^{miss}$ [GeV]",
        "ht_jet_met": r"$H_T^{jet} + E_T^{miss}$ [GeV]",
        "m_eff": r"$m_{eff}$ [GeV]",
        "gamma": r"$H_T^{lep} / E_T^{miss}$",
    }

    def branches(self) -> Iterator[tuple[str, Sequence[str]]]:
        yield self.settings.electrons, ["PT", "Eta", "Phi", "Charge"]
        yield self.settings.muons, ["PT", "Eta", "Phi", "Charge"]
        yield self.settings.jets, ["PT", "Eta", "BTag", "TauTag"]
        if self.settings.extended:
            yield self.settings.jets, ["Phi", "Mass"]
        yield self.settings.missing_et, ["MET", "Phi"]

    def select(self, events: Events, cutflow: Cutflow) -> dict[str, Array]:
        columns = kernels.trilepton_features(
            *self._objects(events, cutflow), self.settings.z_mass, extended=self.settings.extended
        )
        with np.errstate(divide="ignore"):
            return {**columns, "gamma": columns["ht_lep"] / columns["met"]}

    def trigger_settings(self) -> Sequence[float]:
        return [self.settings.z_mass]

    def trigger_objects(self, events: Events, cutflow: Cutflow) -> Sequence[ak.Array]:
        leptons, jets, missing = self._objects(events, cutflow)
        return (
            missing[["MET", "Phi"]],
            leptons[["pt", "eta", "phi", "charge", "flavor"]],
            jets[["PT", "Eta", "Phi", "Mass"] if self.settings.extended else ["PT"]],
        )

    def _objects(self, events: Events, cutflow: Cutflow) -> tuple[ak.Array, ak.Array, ak.Array]:
        s = self.settings
        electrons = accepted(events[s.electrons], pt=s.electron_pt, eta=s.electron_eta)
        muons = accepted(events[s.muons], pt=s.muon_pt, eta=s.muon_eta)
        three = cutflow.require("three leptons", count(electrons) + count(muons) == 3)
        leptons = kernels.merge(take(electrons, three), take(muons, three))

        jets = accepted(events[s.jets], pt=s.jet_pt, eta=s.jet_eta)
        tau_jets = tagged(jets, "TauTag", s.tau_tag_bit)
        b_jets = accepted(tagged(jets, "BTag", s.b_tag_bit), eta=s.b_jet_eta)

        kept = np.arange(len(three))
        kept = kept[
            cutflow.require("leptons separated", kernels.min_delta_r(leptons) > s.lepton_dr)
        ]
        kept = kept[cutflow.require("SFOS pair", kernels.count_sfos(leptons)[kept] > 0)]
        kept = kept[cutflow.require("no tau jet", count(tau_jets) == 0)]
        kept = kept[cutflow.require("no b jet", count(b_jets) == 0)]

        missing = only(events, s.missing_et)
        return take(leptons, kept), take(jets, cutflow.kept), take(missing, cutflow.kept)
