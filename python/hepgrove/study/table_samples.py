"""Samples that are ready-made tables: one row per selected event."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hepgrove.errors import HepgroveError, blaming
from hepgrove.events.analysis import Chunk
from hepgrove.events.cutflow import Cutflow
from hepgrove.tables import formats


@dataclass(frozen=True)
class TableReader:
    columns: tuple[str, ...]
    weight: str | None  # None if all rows weigh the same.
    tree: str | None
    missing: float | None

    def chunks(self, path: Path) -> Iterator[Chunk]:
        first = 0
        wanted = [*self.columns, *([self.weight] if self.weight else [])]
        for batch in formats.read(path, tree=self.tree, numeric=wanted, others=False):
            with blaming(path):
                columns = {name: formats.numbers(batch, name) for name in self.columns}
                weights = np.ones(len(batch))
                if self.weight:
                    weights = formats.numbers(batch, self.weight, np.float64)
                if len(bad := np.flatnonzero(~np.isfinite(weights) | (weights == self.missing))):
                    raise HepgroveError(
                        f"row {first + bad[0] + 1} has no finite '{self.weight}': give it a weight"
                    )
            cutflow = Cutflow(weights)
            columns |= {"generator_weight": weights, "entry": cutflow.kept + first}
            yield Chunk(columns, tuple(cutflow.steps), bool((weights < 0).any()))
            first += len(batch)
