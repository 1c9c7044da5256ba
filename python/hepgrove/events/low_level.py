"""From Delphes's tracks and towers to `Particles`, for any analysis."""

from collections.abc import Iterator, Sequence

import awkward as ak
import numpy as np

from hepgrove import _core
from hepgrove.arrays import Array
from hepgrove.events.delphes import Events
from hepgrove.events.settings import LowLevel
from hepgrove.particles import FIELDS, Particles


def branches(settings: LowLevel) -> Iterator[tuple[str, Sequence[str]]]:
    yield settings.tracks, ["PT", "Eta", "Phi", "D0", "DZ"]
    yield settings.towers, ["ET", "Eta", "Phi", "Eem", "Ehad"]


def particles(events: Events, kept: Array, settings: LowLevel) -> Particles:
    """Those of the `kept` events, centred. A tower gives one for each calorimeter."""
    tracks, towers = (_flat(events[name][kept]) for name in (settings.tracks, settings.towers))
    energy = towers["Eem"] + towers["Ehad"]  # Zero for a muon that a card lists among the towers.
    per_energy = np.divide(towers["ET"], energy, np.zeros_like(energy), where=energy > 0)
    parts = [
        (tracks, np.where(tracks["PT"] > settings.track_pt, tracks["PT"], 0)),
        (towers, per_energy * towers["Eem"]),
        (towers, per_energy * towers["Ehad"]),
    ]
    rows, owners = [], []
    for kind, (own, pt) in enumerate(parts):
        used = np.flatnonzero((pt > 0) & (np.abs(own["Eta"]) < settings.eta))
        impact = [own[leaf][used] for leaf in ("D0", "DZ")] if own is tracks else [0, 0]
        columns = pt[used], own["Eta"][used], own["Phi"][used], kind, *impact
        rows.append(np.stack(np.broadcast_arrays(*columns), axis=1, dtype=np.float32))
        owners.append(own["event"][used])
    event = np.concatenate(owners)
    values = np.concatenate(rows).take(np.argsort(event, kind="stable"), axis=0)
    return centred(Particles.of(np.bincount(event, minlength=len(kept)), values))


def centred(found: Particles) -> Particles:
    """Boosted along the beam to a total pz of zero, and turned until the total pT has φ = 0."""
    columns = {name: found.values[:, FIELDS.index(name)] for name in ("pt", "eta", "phi")}
    view = _core.Collection(columns, None, found.offsets[:-1], found.offsets[1:])
    rapidity, azimuth = (np.repeat(own, found.counts) for own in _core.centres(view))
    values = found.values.copy()
    values[:, 1] = columns["eta"] - rapidity
    values[:, 2] = (columns["phi"] - azimuth + np.pi) % (2 * np.pi) - np.pi
    return Particles(found.offsets, values)


def _flat(objects: ak.Array) -> dict[str, Array]:
    flat, counts = ak.flatten(objects), ak.to_numpy(ak.num(objects))
    leaves = {leaf: ak.to_numpy(flat[leaf]) for leaf in flat.fields}
    return leaves | {"event": np.repeat(np.arange(len(counts)), counts)}
