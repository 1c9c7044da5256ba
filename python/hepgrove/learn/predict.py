"""Scoring a table on disk, a batch at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hepgrove.errors import HepgroveError, blaming
from hepgrove.learn.models import Model
from hepgrove.learn.network import Network
from hepgrove.particles import ParticleFiles
from hepgrove.tables import arrow, formats


def predict_table(
    model: Model,
    table: Path,
    output: Path,
    *,
    tree: str | None = None,
    name: str = "score",
    margin: bool = False,
    particles: Path | None = None,
) -> int:
    """Copy `table` to `output` with the scores added, and return the number of rows."""
    if (isinstance(model, Network) and model.is_low_level) != bool(particles):
        raise HepgroveError(
            "this model takes no tracks and towers: remove --particles"
            if particles
            else "this model takes tracks and towers: add --particles DIR/particles/SAMPLE.arrow"
        )
    marks, parts = arrow.read_particles(particles) if particles else ([{}], [])
    expected = {own: np.concatenate([part[own] for part in marks]) for own in marks[0]}
    stored, n_rows = ParticleFiles(parts), 0
    added = [name] if model.n_outputs == 1 else [f"{name}_{k}" for k in range(model.n_outputs)]
    unmatched = f"{table}: its rows are not the events of {particles}: give its own sample's file"

    def scored() -> Iterator[Any]:
        nonlocal n_rows
        for batch in formats.read(table, tree=tree, numeric=model.feature_names):
            with blaming(table):
                if taken := set(added) & set(batch.schema.names):
                    raise HepgroveError(f"has a column '{min(taken)}' already: give another --name")
                columns = [formats.numbers(batch, own) for own in model.feature_names]
                found = {own: formats.numbers(batch, own, np.float64) for own in expected}
            more: dict[str, Any] = {}
            if particles:
                here = slice(n_rows, n_rows + len(batch))
                if not all(np.array_equal(v, expected[k][here], True) for k, v in found.items()):
                    raise HepgroveError(unmatched)
                more["particles"] = stored.subset(n_rows + np.arange(len(batch)))
            rows = np.column_stack(columns or [np.zeros((len(batch), 0))])
            scores = (model.margin if margin else model.predict)(rows, **more)
            for column, values in zip(added, scores.reshape(-1, len(added)).T, strict=True):
                batch = batch.append_column(column, pa.array(values))
            n_rows += len(batch)
            yield batch

    formats.write(output, scored())
    return n_rows
