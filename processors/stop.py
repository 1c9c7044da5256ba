"""Stop pairs in one lepton, jets and missing momentum."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, ClassVar

from pydantic import Field

from hepgrove import _core
from hepgrove.arrays import Array
from hepgrove.events import kernels
from hepgrove.events.analysis import Analysis
from hepgrove.events.cutflow import Cutflow
from hepgrove.events.delphes import Events
from hepgrove.events.objects import accepted, count, only, tagged, take
from hepgrove.events.settings import Bit, LeptonSettings, Threshold


class StopSettings(LeptonSettings):
    lepton_pt: Threshold = 40.0
    lepton_eta: Threshold = 2.4
    jet_pt: Threshold = 30.0
    jet_eta: Threshold = 2.4
    b_tag_bit: Bit = 0
    min_jets: Annotated[int, Field(ge=3)] = 4
    min_b_jets: Annotated[int, Field(ge=0)] = 1


class Stop(Analysis[StopSettings]):
    """Exactly one lepton and at least four jets, at least one of them b-tagged."""

    settings_schema = StopSettings
    features = _core.STOP_FEATURES
    labels: ClassVar[Mapping[str, str]] = {
        "ht": r"$H_T$ [GeV]",
        "met": r"$E_T^{miss}$ [GeV]",
        "mt": r"$m_T$ [GeV]",
        "mt2w": r"$M_{T2}^W$ [GeV]",
        "n_jets": "Jets",
        "n_bjets": "b jets",
        **{
            f"{name}_{leaf}": label.replace("X", symbol)
            for name, symbol in [("lep", r"\ell"), *((f"jet{i}", f"j_{i}") for i in (1, 2, 3))]
            for leaf, label in [
                ("pt", "$p_T(X)$ [GeV]"),
                ("eta", r"$\eta(X)$"),
                ("phi", r"$\phi(X)$"),
                ("mass", "$m(X)$ [GeV]"),
            ]
        },
    }

    def branches(self) -> Iterator[tuple[str, Sequence[str]]]:
        yield self.settings.electrons, ["PT", "Eta", "Phi"]
        yield self.settings.muons, ["PT", "Eta", "Phi"]
        yield self.settings.jets, ["PT", "Eta", "Phi", "Mass", "BTag"]
        yield self.settings.missing_et, ["MET", "Phi"]

    def select(self, events: Events, cutflow: Cutflow) -> dict[str, Array]:
        s = self.settings
        electrons, muons = (
            accepted(events[name], pt=s.lepton_pt, eta=s.lepton_eta)
            for name in (s.electrons, s.muons)
        )
        jets = accepted(events[s.jets], pt=s.jet_pt, eta=s.jet_eta)
        b_jets = tagged(jets, "BTag", s.b_tag_bit)
        cutflow.require("one lepton", count(electrons) + count(muons) == 1)
        cutflow.require(f"{s.min_jets} or more jets", count(jets) >= s.min_jets)
        cutflow.require(f"{s.min_b_jets} or more b jets", count(b_jets) >= s.min_b_jets)

        kept = cutflow.kept
        return kernels.stop_features(
            kernels.merge(take(electrons, kept), take(muons, kept)),
            take(b_jets, kept),
            take(tagged(jets, "BTag", s.b_tag_bit, invert=True), kept),
            take(only(events, s.missing_et), kept),
        )
