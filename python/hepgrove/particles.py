"""The tracks and calorimeter deposits of whole events, which the low-level networks take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hepgrove.arrays import Array, Floats

# Angles count from the event's centre. Impact parameters are in mm.
# `kind` is 0 for a track, 1 for a deposit in the ECAL, and 2 for one in the HCAL.
FIELDS = ("pt", "eta", "phi", "kind", "d0", "dz")
PIXELS = 31


@dataclass(frozen=True)
class Particles:
    """Event i has the rows ``values[offsets[i]:offsets[i + 1]]``, with the columns `FIELDS`."""

    offsets: Array
    values: Floats

    @classmethod
    def of(cls, counts: Array, values: Floats) -> Self:
        return cls(np.append(0, np.cumsum(counts, dtype=np.int64)), values)

    @classmethod
    def join(cls, parts: Sequence["Particles"]) -> Self:
        counts = np.concatenate([np.zeros(0, np.int64), *(part.counts for part in parts)])
        empty = np.zeros((0, len(FIELDS)), np.float32)
        return cls.of(counts, np.concatenate([empty, *(part.values for part in parts)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, events: Array) -> "Particles":
        """By position. Only these events are read, if `values` is mapped from a file."""
        starts = self.offsets[events]
        counts = self.offsets[events + 1] - starts
        shifts = np.repeat(starts - (np.cumsum(counts) - counts), counts)
        return Particles.of(counts, self.values.take(shifts + np.arange(len(shifts)), axis=0))

    @property
    def counts(self) -> Array:
        return np.diff(self.offsets)

    def images(self, layers: int) -> Floats:
        """Shape (events, layers, 31, 31): η by φ, each from -π to π.

        The layers hold the pT of tracks, of ECAL and of HCAL, then the tracks' |d0| and |dz|.
        """
        pt, eta, phi, kind, d0, dz = self.values.T
        row, column = (np.floor((a / (2 * np.pi) + 0.5) * PIXELS).astype(int) for a in (eta, phi))
        inside = (row >= 0) & (row < PIXELS)
        event = np.repeat(np.arange(len(self)), self.counts)
        pixel = (event * layers * PIXELS + row) * PIXELS + column % PIXELS
        found = np.zeros(len(self) * layers * PIXELS**2, dtype=np.float32)
        for layer, weights in [(kind.astype(int), pt), (3, abs(d0)), (4, abs(dz))][: layers - 2]:
            np.add.at(found, (pixel + layer * PIXELS**2)[inside], weights[inside])
        return found.reshape(len(self), layers, PIXELS, PIXELS)

    def padded(self) -> Floats:
        """Shape (events, most particles, 3): pT, η and φ, filled up with zeros."""
        found = np.zeros((len(self), self.counts.max(initial=1), 3), dtype=np.float32)
        found[np.arange(found.shape[1]) < self.counts[:, np.newaxis]] = self.values[:, :3]
        return found


class ParticleFiles:
    """Events of many `Particles`, which stay on disk until some are asked for."""

    def __init__(self, parts: Sequence[Particles], rows: Array | None = None) -> None:
        self.parts = parts
        self._starts = np.cumsum([0, *map(len, parts)])
        self._rows = np.arange(self._starts[-1]) if rows is None else rows

    def __len__(self) -> int:
        return len(self._rows)

    def subset(self, events: Array) -> "ParticleFiles":
        return ParticleFiles(self.parts, self._rows[events])

    def __getitem__(self, events: Array) -> Particles:
        order = np.argsort(rows := self._rows[events])
        parts = np.searchsorted(self._starts, rows[order], "right") - 1
        numbers, firsts = np.unique(parts, return_index=True)
        groups = zip(numbers, np.split(rows[order], firsts)[1:], strict=True)
        found = Particles.join([self.parts[n][own - self._starts[n]] for n, own in groups])
        return found[np.argsort(order)]
