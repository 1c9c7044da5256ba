"""Counting events through a sequence of cuts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import awkward as ak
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
        self._n_events = len(weights)
        self.kept: Array = np.arange(len(weights))  # The events that passed every cut so far.
        self.weights = weights  # Theirs.
        self.steps: list[Step] = []
        self._count(ALL_EVENTS)

    def require(self, name: str, mask: Any) -> Array:
        """Keep the events where `mask` holds, and return their positions among those kept before.

        `mask` has a value for every event of the chunk, or for every event kept so far. None
        counts as false.
        """
        if isinstance(mask, ak.Array):
            mask = ak.to_numpy(ak.fill_none(mask, False)) if mask.ndim == 1 else None
        if (own := self.of_kept(np.ma.filled(mask, False))) is None or (
            own.dtype != bool and own.size
        ):
            raise HepgroveError(f"the cut '{name}' must give one true or false for each event")
        passed = np.flatnonzero(own)
        self.kept, self.weights = self.kept.take(passed), self.weights.take(passed)
        self._count(name)
        return passed

    def of_kept(self, values: Array) -> Array | None:
        """The kept events' values. None unless there is one for each of them, or for all."""
        if values.shape == self.kept.shape:
            return values
        return values.take(self.kept) if values.shape == (self._n_events,) else None

    def _count(self, name: str) -> None:
        sums = float(self.weights.sum()), float(np.square(self.weights).sum())
        self.steps.append(Step(name, len(self.kept), *sums))


def add_steps(cutflows: Sequence[Sequence[Step]]) -> tuple[Step, ...]:
    """Add the cutflows of several chunks. The result does not depend on their order."""
    if len({tuple(step.name for step in cutflow) for cutflow in cutflows}) > 1:
        raise HepgroveError("select() must apply the same cuts whatever the events, but does not")
    return tuple(
        Step(
            steps[0].name,
            sum(step.events for step in steps),
            math.fsum(step.sum_of_weights for step in steps),
            math.fsum(step.sum_of_squares for step in steps),
        )
        for steps in zip(*cutflows, strict=True)
    )
