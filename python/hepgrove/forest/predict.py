"""Scoring a table on disk, a batch at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from hepgrove.errors import HepgroveError, blaming
from hepgrove.tables import formats

if TYPE_CHECKING:
    from hepgrove.learn.models import Model


def predict_table(
    forest: "Model",
    table: Path,
    output: Path,
    *,
    tree: str | None = None,
    name: str = "score",
    margin: bool = False,
) -> int:
    """Copy `table` to `output` with the scores added, and return the number of rows."""
    n_rows = 0
    added = [name] if forest.n_outputs == 1 else [f"{name}_{k}" for k in range(forest.n_outputs)]

    def scored() -> Iterator[Any]:
        nonlocal n_rows
        for batch in formats.read(table, tree=tree, numeric=forest.feature_names):
            with blaming(table):
                if taken := set(added) & set(batch.schema.names):
                    raise HepgroveError(f"has a column '{min(taken)}' already: give another --name")
                rows = np.column_stack([formats.numbers(batch, n) for n in forest.feature_names])
            scores = (forest.margin if margin else forest.predict)(rows)
            for column, values in zip(added, scores.reshape(-1, len(added)).T, strict=True):
                batch = batch.append_column(column, pa.array(values))
            n_rows += len(batch)
            yield batch

    formats.write(output, scored())
    return n_rows
