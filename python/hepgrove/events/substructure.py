"""Large jets' constituents and N-subjettiness, from the ``fastjet`` package."""

from typing import Any

import awkward as ak
import numpy as np

from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, optional_module
from hepgrove.events import kernels

_LEAST_PT = 50.0
_FURTHEST = 0.05  # In ΔR, from Delphes's jet.


def constituents(
    tracks: ak.Array, photons: ak.Array, hadrons: ak.Array, eta: Array, phi: Array, radius: float
) -> ak.Array:
    """A list of particles for each jet at `eta` and `phi`, which are by event and jet.

    Delphes stores only references to them, so the event is clustered again with anti-kt.
    """
    fastjet = optional_module("fastjet", "anomaly")
    parts = [_cartesian(tracks.PT, tracks.Eta, tracks.Phi, tracks.Mass)]
    parts += [_cartesian(own.ET, own.Eta, own.Phi, 0) for own in (photons, hadrons)]
    if not len(eta):
        return parts[0]
    definition = fastjet.JetDefinition(fastjet.antikt_algorithm, radius)
    clustered = fastjet.ClusterSequence(ak.concatenate(parts, axis=1), definition)
    jets, members = clustered.inclusive_jets(_LEAST_PT), clustered.constituents(_LEAST_PT)
    directions = ak.zip(
        {
            "eta": np.arcsinh(jets.pz / np.hypot(jets.px, jets.py)),
            "phi": np.arctan2(jets.py, jets.px),
        }
    )
    nearest = []
    for own_eta, own_phi in zip(eta.T, phi.T, strict=True):
        distances = kernels.delta_r(directions, ak.zip({"eta": own_eta, "phi": own_phi}))
        if not ak.all(ak.any(distances < _FURTHEST, axis=1)):
            raise HepgroveError(
                f"its particle-flow objects do not give its jets at R = {radius:g}: set "
                "settings.radius, or simulate with '--detector constituents'"
            )
        nearest.append(ak.drop_none(ak.argmin(distances, axis=1, keepdims=True)))
    return ak.to_packed(ak.flatten(members[ak.concatenate(nearest, axis=1)]))


def subjettiness(jets: ak.Array, most_axes: int, beta: float, radius: float) -> Array:
    """τ1, τ2, ... of each list of particles: normalised, with one-pass kt axes."""
    fastjet = optional_module("fastjet", "anomaly")
    if not len(jets):
        return np.zeros((0, most_axes))
    # The measure takes all particles as they are, whatever this clustering makes of them.
    clustered = fastjet.ClusterSequence(jets, fastjet.JetDefinition(fastjet.kt_algorithm, radius))
    axes = list(range(1, most_axes + 1))
    return np.asarray(clustered.njettiness(njets=axes, beta=beta, R0=radius))


def _cartesian(pt: Any, eta: Any, phi: Any, mass: Any) -> ak.Array:
    pt, eta, phi = (ak.values_astype(values, np.float64) for values in (pt, eta, phi))
    pz = pt * np.sinh(eta)
    energy = np.sqrt(pt**2 + pz**2 + mass**2)
    return ak.zip({"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pz, "E": energy})
