"""The LHC Olympics' tables of jet features, as pandas saves them in HDF5."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, blaming, decoding, optional_module
from hepgrove.events.analysis import Chunk
from hepgrove.events.cutflow import Cutflow
from hepgrove.processors.dijet import Dijet

_LABELS = {"signal": 1, "background": 0}
_ROWS = 500_000


@dataclass(frozen=True)
class OlympicsReader:
    """A signal or a background takes the rows of its ``label``, and data takes all."""

    columns: tuple[str, ...]
    role: str
    jet_pt: float
    is_shared: bool  # With a sample of the other role.

    def chunks(self, path: Path) -> Iterator[Chunk]:
        # Not with pandas, whose reader would run what a file has pickled.
        h5py = optional_module("h5py", "anomaly")
        optional_module("hdf5plugin", "anomaly")
        with blaming(path), decoding("its contents"), h5py.File(path) as file:
            blocks = _blocks(file, h5py)
            for first in range(0, len(blocks[0][1]), _ROWS) or [0]:
                parts = ((names, values[first : first + _ROWS].T) for names, values in blocks)
                table = {
                    n.lower(): column
                    for names, own in parts
                    for n, column in zip(names, own, strict=True)
                }
                yield self._chunk(table, first)

    def _chunk(self, table: dict[str, Array], first: int) -> Chunk:
        def both(name: str) -> Array:
            if absent := [key for key in (f"{name}j1", f"{name}j2") if key not in table]:
                raise HepgroveError(f"has no column '{absent[0]}': give a table of jet features")
            return np.column_stack([table[f"{name}j1"], table[f"{name}j2"]])[rows]

        rows = np.arange(len(next(iter(table.values()))))
        if self.role in _LABELS and "label" in table:
            rows = rows[table["label"] == _LABELS[self.role]]
        elif self.is_shared:
            raise HepgroveError("is both signal and background, but has no 'label': add that")
        px, py, pz, mass = map(both, ("px", "py", "pz", "m"))
        taus = np.stack([both(f"tau{n}") for n in range(1, 6) if n < 3 or f"tau{n}j1" in table], 2)
        if not all(np.isfinite(values).all() for values in (px, py, pz, mass, taus)):
            raise HepgroveError("holds NaN or infinity: remove those rows")
        pt, cutflow = np.hypot(px, py), Cutflow(np.ones(len(rows)))
        two = cutflow.require("two jets", (pt > 0).all(axis=1))
        pairs = np.array(
            [pt[two], np.arcsinh(pz[two] / pt[two]), np.arctan2(py, px)[two], mass[two]]
        )
        found, _ = Dijet(jet_pt=self.jet_pt).of_pairs(pairs, taus[two], cutflow)
        if absent := [name for name in self.columns if name not in found]:
            raise HepgroveError(f"lacks the τ for '{absent[0]}': use the baseline features")
        columns: dict[str, Array] = {name: found[name].astype(np.float32) for name in self.columns}
        columns |= {"generator_weight": cutflow.weights, "entry": first + rows[cutflow.kept]}
        return Chunk(columns, tuple(cutflow.steps), has_negative_weights=False)


def _blocks(file: Any, h5py: Any) -> list[tuple[list[str], Any]]:
    """pandas keeps the columns of each type together."""
    frames = [own for own in file.values() if isinstance(own, h5py.Group) and "axis0" in own]
    if len(frames) != 1:
        raise HepgroveError("must hold one table, as saved by to_hdf(..., format='fixed')")
    (frame,) = frames
    return [
        ([str(name.decode() if isinstance(name, bytes) else name) for name in frame[key]], values)
        for key in frame
        if key.endswith("_items") and (values := frame[key.replace("items", "values")]).ndim == 2
    ]
