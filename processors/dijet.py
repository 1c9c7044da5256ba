"""Two large jets, for searches for a resonance that decays to unknown particles."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import awkward as ak
import numpy as np

from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError
from hepgrove.events import kernels, substructure
from hepgrove.events.analysis import Analysis
from hepgrove.events.cutflow import Cutflow
from hepgrove.events.delphes import Events
from hepgrove.events.objects import count
from hepgrove.events.settings import Settings, Threshold

_JETS, _MASSES = ("j1", "j2"), ("m_j1", "dm_j")
_BETAS = {"b05": 0.5, "b1": 1.0, "b2": 2.0}
_MOST_AXES = 9
_RATIOS = tuple(f"tau{n}{n - 1}_{jet}" for n in range(2, 6) for jet in _JETS)
_TAUS = tuple(f"tau{n}_{jet}" for n in range(1, 6) for jet in _JETS)
_OF_CONSTITUENTS = tuple(
    f"tau{n}_{beta}_{jet}" for beta in _BETAS for n in range(1, _MOST_AXES + 1) for jet in _JETS
)


class DijetSettings(Settings):
    jets: str = "FatJet"
    jet_pt: Threshold = 1200.0
    constituents: bool = False  # Whether to compute `extended3`. A study sets it when needed.
    radius: Threshold = 1.0
    tracks: str = "EFlowTrack"
    photons: str = "EFlowPhoton"
    neutral_hadrons: str = "EFlowNeutralHadron"


class Dijet(Analysis[DijetSettings]):
    """The two leading jets, of which ``j1`` is the lighter."""

    settings_schema = DijetSettings
    features = (*_MASSES, *_RATIOS[:2])
    spectators = ("mjj",)
    extended = (*_RATIOS[2:], *_TAUS)
    optional: ClassVar[Mapping[str, Sequence[str]]] = {"constituents": _OF_CONSTITUENTS}
    feature_sets: ClassVar[Mapping[str, Sequence[str]]] = {
        "baseline": features,
        "extended1": (*_MASSES, *_RATIOS),
        "extended2": (*_MASSES, *_TAUS),
        "extended3": (*_MASSES, *_OF_CONSTITUENTS),
    }
    labels: ClassVar[Mapping[str, str]] = {
        "mjj": "$m_{JJ}$ [GeV]",
        "m_j1": "$m_{J_1}$ [GeV]",
        "dm_j": "$m_{J_2} - m_{J_1}$ [GeV]",
        **{name: rf"$\tau_{{{name[3:-3]}}}(J_{name[-1]})$" for name in (*_RATIOS, *_TAUS)},
    }

    def branches(self) -> Iterator[tuple[str, Sequence[str]]]:
        s = self.settings
        yield s.jets, ["PT", "Eta", "Phi", "Mass", "Tau[5]"]
        if s.constituents:
            yield s.tracks, ["PT", "Eta", "Phi", "Mass"]
            yield from ((name, ["ET", "Eta", "Phi"]) for name in (s.photons, s.neutral_hadrons))

    def select(self, events: Events, cutflow: Cutflow) -> dict[str, Array]:
        s = self.settings
        cutflow.require("two jets", count(events[s.jets]) >= 2)
        jets = events[s.jets][cutflow.kept]
        jets = jets[ak.argsort(jets.PT, ascending=False)][:, :2]
        leaves = ("PT", "Eta", "Phi", "Mass", "Tau[5]")
        *momenta, taus = (ak.to_numpy(ak.flatten(jets[leaf])) for leaf in leaves)
        pairs = np.reshape(momenta, (4, -1, 2))
        if len(taus) and not taus.any():
            raise HepgroveError(f"{s.jets} has no τ: set ComputeNsubjettiness in the Delphes card")
        found, order = self.of_pairs(pairs, taus.reshape(-1, 2, 5), cutflow)
        if s.constituents:
            tracks, photons, hadrons = (
                events[name][cutflow.kept] for name in (s.tracks, s.photons, s.neutral_hadrons)
            )
            own = substructure.constituents(tracks, photons, hadrons, order[1], order[2], s.radius)
            for suffix, beta in _BETAS.items():
                values = substructure.subjettiness(own, _MOST_AXES, beta, s.radius)
                found |= _by_jet(values.reshape(-1, 2, _MOST_AXES), f"tau{{}}_{suffix}")
        return found

    def of_pairs(
        self, pairs: Array, taus: Array, cutflow: Cutflow
    ) -> tuple[dict[str, Array], Array]:
        """The columns of the events that pass, and their `pairs` with the lighter jet first.

        `pairs` holds pT, η, φ and mass, by event and jet; `taus` is by event, jet and N.
        """
        kept = cutflow.require("leading jet pT", pairs[0].max(axis=1) > self.settings.jet_pt)
        order = kept[:, np.newaxis], np.argsort(pairs[3, kept], axis=1, kind="stable")
        pairs, taus = pairs[:, order[0], order[1]], taus[order].astype(np.float64)
        names = ("pt", "eta", "phi", "mass")
        both = (ak.zip(dict(zip(names, pairs[..., i].copy(), strict=True))) for i in (0, 1))
        # A jet of fewer particles than axes has no τ, and its ratio counts as zero.
        ratios = taus[..., 1:] / np.where(taus[..., :-1] > 0, taus[..., :-1], np.inf)
        found = {
            "mjj": ak.to_numpy(kernels.invariant_mass(*both)),
            "m_j1": pairs[3, :, 0],
            "dm_j": pairs[3, :, 1] - pairs[3, :, 0],
            **_by_jet(taus, "tau{}"),
            **{
                f"tau{n + 2}{n + 1}_{jet}": ratios[:, i, n]
                for n in range(ratios.shape[2])
                for i, jet in enumerate(_JETS)
            },
        }
        return found, pairs


def _by_jet(taus: Array, pattern: str) -> dict[str, Array]:
    return {
        f"{pattern.format(n + 1)}_{jet}": taus[:, i, n]
        for n in range(taus.shape[2])
        for i, jet in enumerate(_JETS)
    }
