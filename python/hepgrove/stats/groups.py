"""Which background each event belongs to, and the systematics that follow from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hepgrove.arrays import Array, Bools


@dataclass(frozen=True)
class Groups:
    index: Array  # Each event's position in `systematics`. The signal is 0.
    systematics: tuple[float, ...]  # Relative, and independent of each other.

    @classmethod
    def plain(cls, is_signal: Bools) -> Self:
        """One background, with no systematic of its own."""
        return cls((~is_signal).astype(np.int32), (0.0, 0.0))

    def __getitem__(self, rows: Array) -> Self:
        return replace(self, index=self.index[rows])

    def uncertain(self) -> Iterator[tuple[Bools, float]]:
        """The members of each group that has a systematic, and its size."""
        return ((self.index == i, syst) for i, syst in enumerate(self.systematics) if syst)


def total_systematic(b: ArrayLike, syst: float, variance: ArrayLike) -> Any:
    """The relative uncertainty of `b`, with `variance` added to that from `syst`."""
    if not np.any(variance):
        return syst
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.hypot(syst, np.sqrt(variance) / b)
