"""All that a model may see of some events."""

from collections.abc import Sequence
from dataclasses import dataclass

from hepgrove.arrays import Array, Floats
from hepgrove.particles import ParticleFiles


@dataclass(frozen=True)
class Inputs:
    names: Sequence[str]
    x: Floats
    particles: ParticleFiles | None = None

    def __getitem__(self, rows: Array) -> "Inputs":
        particles = None if self.particles is None else self.particles.subset(rows)
        return Inputs(self.names, self.x[rows], particles)

    def columns(self, names: Sequence[str]) -> Floats:
        if list(names) == list(self.names):
            return self.x
        return self.x.take([self.names.index(name) for name in names], axis=1)
