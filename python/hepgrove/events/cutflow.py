"""Counting events through a sequence of cuts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hepgrove.arrays import Array, Floats
from hepgrove.errors import HepgroveError

ALL_EVENTS = "all events"


@dataclass(frozen=True)
class Step:
    """The events left after a cut, with the sums of their generator weights."""

    name: str
    events: int
    sum_of_weights: float
    sum_of_squares: float


class Cutflow:
    """Applies cuts one after another to the events of a chunk."""

    def __init__(self, weights: Floats) -> None:
        self._weights = weights
        self._kept = np.arange(len(weights))
        self.steps: list[Step] = []
        self._count(ALL_EVENTS)

    def require(self, name: str, mask: Any) -> None:
        """Keep the events where `mask`, which has one value for every event of the chunk, holds."""
        mask = np.asarray(mask)
        if mask.dtype != bool or mask.shape != self._weights.shape:
            raise HepgroveError(f"the cut '{name}' must give one true or false for each event")
        self._kept = self._kept.compress(mask[self._kept])
        self._count(name)

    @property
    def kept(self) -> Array:
        """The positions of the events that passed every cut so far."""
        return self._kept

    def _count(self, name: str) -> None:
        kept = self._weights[self._kept]
        self.steps.append(Step(name, len(kept), float(kept.sum()), float(np.square(kept).sum())))


def add_steps(cutflows: Sequence[Sequence[Step]]) -> tuple[Step, ...]:
    """Add the cutflows of several chunks. The result does not depend on their order."""
    return tuple(
        Step(
            steps[0].name,
            sum(step.events for step in steps),
            math.fsum(step.sum_of_weights for step in steps),
            math.fsum(step.sum_of_squares for step in steps),
        )
        for steps in zip(*cutflows, strict=True)
    )
