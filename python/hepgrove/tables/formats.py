"""Users' tables in any of our formats, as a stream of Arrow batches."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hepgrove.errors import HepgroveError, blaming, decoding
from hepgrove.tables import arrow

_ROWS = 100_000
ENDINGS = (".parquet", ".root")


def read(path: Path, *, tree: str | None = None, numeric: Sequence[str] = ()) -> Iterator[Any]:
    """At least one batch. `numeric` names columns of numbers, which helps to read text."""
    with path.open("rb") as file, blaming(path), decoding("its contents"):
        magic = file.read(5)
        if magic.startswith(b"PAR1"):
            source = pq.ParquetFile(file, pre_buffer=False)
            yield pa.RecordBatch.from_pylist([], schema=source.schema_arrow)
            yield from source.iter_batches(_ROWS, use_threads=False)
        elif magic == b"root\0":
            from hepgrove.tables import root

            yield from root.batches(path, tree)
        else:
            from hepgrove.tables import csv

            yield from csv.batches(path, numeric)


def write(path: Path, batches: Iterable[Any]) -> None:
    if path.suffix.lower() not in ENDINGS:
        raise HepgroveError(f"{path}: a table's name must end in {' or '.join(ENDINGS)}")
    if path.suffix.lower() == ".parquet":
        arrow.write_parquet(path, batches, {}, keep_types=True)
    else:
        from hepgrove.tables import root

        root.write_tree(path, batches)
