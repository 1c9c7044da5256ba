"""Selected events as an experiment would record them: all of one weight, in a random order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hepgrove.arrays import Array, Floats
from hepgrove.errors import HepgroveError
from hepgrove.learn.base import require_finite
from hepgrove.study.dataset import repeated_events
from hepgrove.study.select import Table

_LEAST_KEPT = 0.02


@dataclass(frozen=True)
class Pool:
    """All that it takes to load some samples' events, small enough to send to a worker."""

    name: str
    tables: tuple[Table, ...]
    columns: tuple[str, ...]  # The mass comes last.
    seed: int
    marker: float | None  # Stands in for a missing value.

    def events(self, names: Sequence[str]) -> Floats:
        return _load(self)[0][:, [self.columns.index(name) for name in names]]

    @property
    def mass(self) -> Floats:
        return _load(self)[0][:, -1]

    @property
    def rows(self) -> Array:
        """Where each event stands in the tables, taken one after another."""
        return _load(self)[1]

    @property
    def n_selected(self) -> int:
        return _load(self)[2]

    def within(self, ends: Sequence[float]) -> Array:
        return np.flatnonzero((self.mass >= ends[0]) & (self.mass < ends[1]))

    @property
    def key(self) -> list[object]:
        return [[table.key for table in self.tables], self.seed, self.columns[-1]]


@lru_cache(maxsize=3)
def _load(pool: Pool) -> tuple[Floats, Array, int]:
    """A lighter event than the heaviest is kept with a chance in proportion to its weight."""
    parts = [table.read(*pool.columns, "weight") for table in pool.tables]
    *columns, weights = (np.concatenate([part[name] for part in parts]) for name in parts[0])
    x = np.column_stack(columns)
    require_finite(x, pool.columns, may_be_missing=pool.marker is not None)
    if np.isnan(x[:, -1]).any():
        raise HepgroveError(f"'{pool.columns[-1]}' is missing in some events: cut them away")
    x[np.isnan(x)] = pool.marker
    if (weights < 0).any():
        raise HepgroveError(
            f"{pool.name} has negative weights, which data cannot: give unweighted events"
        )
    # Repeats would be on both sides of every split, and pile up into a bump.
    if repeats := len(repeated_events(list(x.T))):
        raise HepgroveError(f"{pool.name} has {repeats:,} repeated events: list each event once")
    rng = np.random.default_rng(pool.seed)
    kept = rng.permutation(np.flatnonzero(rng.random(len(x)) * weights.max(initial=0) < weights))
    if len(kept) < _LEAST_KEPT * len(x):
        raise HepgroveError(
            f"the weights of {pool.name} are so uneven that only {len(kept):,} of {len(x):,} "
            "events stay when all are to weigh the same: give unweighted events"
        )
    return x[kept], kept, len(x)
