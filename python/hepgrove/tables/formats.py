"""Users' tables in any of our formats, as a stream of Arrow batches."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, blaming, decoding, resolve
from hepgrove.tables import arrow

_ROWS = 100_000
_PARQUET, _ROOT = b"PAR1", b"root\0"
ENDINGS = (".parquet", ".root")


def read(
    path: Path,
    *,
    tree: str | None = None,
    numeric: Sequence[str] = (),
    others: bool = True,
    header: Sequence[str] = (),
) -> Iterator[Any]:
    """At least one batch. `numeric` names columns of numbers, which helps to read text.

    Without `others`, all other columns are left out. `header` names more columns, of any type.
    """
    wanted = {name.lower() for name in numeric}

    def keep(name: str) -> bool:
        return others or name.lower() in wanted

    with path.open("rb") as file, blaming(path), decoding("its contents"):
        magic = file.read(5)
        if magic.startswith(_PARQUET):
            source = pq.ParquetFile(file, pre_buffer=False)
            yield pa.RecordBatch.from_pylist([], schema=source.schema_arrow)
            columns = None if others else list(filter(keep, source.schema_arrow.names))
            yield from source.iter_batches(_ROWS, columns=columns, use_threads=False)
        elif magic == _ROOT:
            from hepgrove.tables import root

            yield from root.batches(path, tree, keep)
        else:
            from hepgrove.tables import csv

            yield from csv.batches(path, numeric, keep, header)


def column_names(path: Path, *, tree: str | None = None, numeric: Sequence[str] = ()) -> list[str]:
    """Without reading any row."""
    with path.open("rb") as file, blaming(path), decoding("its contents"):
        magic = file.read(5)
        if magic.startswith(_PARQUET):
            return list(pq.read_schema(file).names)
        if magic == _ROOT:
            from hepgrove.tables import root

            return root.column_names(path, tree)
        from hepgrove.tables import csv

        return csv.column_names(path, numeric)


def numbers(batch: Any, name: str, dtype: type = np.float32) -> Array:
    """The column of that name, in any letter case. An empty cell is NaN."""
    found = resolve(name, batch.schema.names, "column")
    if batch.schema.names.count(found) > 1:
        raise HepgroveError(f"has two columns named '{found}': rename one")
    column = batch[found]
    kinds = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_null
    if not any(is_kind(column.type) for is_kind in kinds):
        raise HepgroveError(f"column '{found}' must hold one number per row, not {column.type}")
    cast = column.cast(pa.from_numpy_dtype(dtype), safe=False)
    return np.asarray(cast.to_numpy(zero_copy_only=False))


def write(path: Path, batches: Iterable[Any]) -> None:
    if path.suffix.lower() not in ENDINGS:
        raise HepgroveError(f"{path}: a table's name must end in {' or '.join(ENDINGS)}")
    if path.suffix.lower() == ".parquet":
        arrow.write_parquet(path, batches, {}, keep_types=True)
    else:
        from hepgrove.tables import root

        root.write_tree(path, batches)
