"""Slepton pairs: two leptons of one flavour, away from the Z, and missing momentum."""

import awkward as ak

from hepgrove import Analysis, Settings, kernels, objects


class SleptonSettings(Settings):
    lepton_pt: float = 25


class Slepton(Analysis):
    settings_schema = SleptonSettings
    features = ("lep1_pt", "lep2_pt", "m_ll", "dr_ll", "met", "mt", "mt2", "n_jets", "ht")

    def branches(self):
        yield "Electron", ["PT", "Eta", "Phi", "Charge"]
        yield "Muon", ["PT", "Eta", "Phi", "Charge"]
        yield "Jet", ["PT", "Eta", "Phi", "BTag"]
        yield "MissingET", ["MET", "Phi"]

    def select(self, events, cutflow):
        leptons = kernels.merge(events["Electron"], events["Muon"])
        leptons = objects.accepted(leptons, pt=self.settings.lepton_pt, eta=2.5)
        jets = kernels.clean(objects.accepted(events["Jet"], pt=30, eta=2.4), leptons, 0.4)
        pair = kernels.best_pair(leptons, 91.1876, sfos=True)  # None if there is no such pair.

        cutflow.require("two leptons", objects.count(leptons) == 2)
        cutflow.require("SFOS pair above the Z", pair.mass > 100)
        cutflow.require("no b jet", objects.count(objects.tagged(jets, "BTag")) == 0)

        kept = cutflow.kept
        first, second = leptons[kept, 0], leptons[kept, 1]
        missing = objects.only(events, "MissingET")[kept]
        return {
            "lep1_pt": first.pt,
            "lep2_pt": second.pt,
            "m_ll": kernels.invariant_mass(first, second),
            "dr_ll": kernels.delta_r(first, second),
            "met": missing.MET,
            "mt": kernels.transverse_mass(first, missing),
            "mt2": kernels.mt2(first, second, missing),
            "n_jets": objects.count(jets[kept]),
            "ht": ak.sum(jets[kept].PT, axis=1),
        }
