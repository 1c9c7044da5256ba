"""Columns of NumPy arrays as Parquet tables, and as the Arrow batches of the cache."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hepgrove import files
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, blaming, decoding
from hepgrove.particles import FIELDS, Particles

FORMAT = 1
_BLOCK_ROWS = 16_384
_NOTE = "hepgrove"
Columns: TypeAlias = Mapping[str, Any]


def text_column(texts: Sequence[str], positions: Array) -> Any:
    """``texts[positions]``, without repeating the texts in memory."""
    offsets = np.cumsum([0, *(len(text.encode()) for text in texts)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer("".join(texts).encode())]
    dictionary = pa.Array.from_buffers(pa.string(), len(texts), buffers)
    return pa.DictionaryArray.from_arrays(_to_arrow(positions.astype(np.int32)), dictionary)


def write_parquet(
    path: Path, parts: Iterable[Columns], note: Mapping[str, Any], *, keep_types: bool = False
) -> None:
    """Write one part at a time. `note` goes into the file's metadata, with the format version.

    With `keep_types`, Arrow's own types and metadata are stored too; without, a `text_column`
    reads back as plain text.
    """
    batches = map(_batch, parts)
    first = next(batches)
    texts = [field.name for field in first.schema if not pa.types.is_primitive(field.type)]
    # Measured floats hardly compress, and trying takes longer than selecting them.
    options = {"use_dictionary": texts, "compression": "none", "write_statistics": False}
    with (
        files.atomic(path) as partial,
        partial.open("wb") as file,
        pq.ParquetWriter(file, first.schema, store_schema=keep_types, **options) as writer,
    ):
        for batch in chain([first], batches):
            writer.write_batch(batch)
        writer.add_key_value_metadata({_NOTE: json.dumps({"format": FORMAT, **note})})


def read_parquet(path: Path, names: Sequence[str]) -> dict[str, Array]:
    with _parquet(path) as file:
        table = file.read(list(names), use_threads=False)
    return {name: _joined(table[name]) for name in names}


def read_rows(path: Path, names: Sequence[str]) -> Iterator[Array]:
    """Columns of one type side by side, a block of rows at a time."""
    with _parquet(path) as file:
        for batch in file.iter_batches(_BLOCK_ROWS, columns=list(names), use_threads=False):
            yield np.stack([np.from_dlpack(batch[name]) for name in names], axis=1)


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    """One of our own. Its texts are read as dictionaries, since few are distinct."""
    with path.open("rb") as file, blaming(path), decoding("its contents"):
        about = pq.read_metadata(file)
        texts = [own.path for own in about.schema if own.physical_type == "BYTE_ARRAY"]
        yield pq.ParquetFile(file, metadata=about, read_dictionary=texts, pre_buffer=False)


def _joined(column: Any) -> Array:
    if not pa.types.is_dictionary(column.type):
        return np.array(np.from_dlpack(column.combine_chunks()))
    parts = (
        np.array(own.dictionary.to_pylist(), dtype=object)[
            np.asarray(np.from_dlpack(own.indices), int)
        ]
        for own in column.chunks
    )
    return np.concatenate([np.zeros(0, dtype=object), *parts])


def write_batches(path: Path, parts: Iterable[tuple[Columns, Any]]) -> None:
    """Write one part at a time, each with a note that JSON can hold."""
    batches = ((_batch(columns), {_NOTE: json.dumps(note)}) for columns, note in parts)
    first = next(batches)
    with (
        files.atomic(path) as partial,
        partial.open("wb") as file,
        pa.ipc.new_file(file, first[0].schema) as writer,
    ):
        for batch, metadata in chain([first], batches):
            writer.write_batch(batch, custom_metadata=metadata)


def read_batches(path: Path, *, notes_only: bool = False) -> Iterator[tuple[dict[str, Any], Any]]:
    """The parts and their notes. The columns are mapped, so unused ones cost nothing."""
    try:
        with pa.memory_map(str(path)) as file:
            reader = pa.ipc.open_file(file)
            for number in range(reader.num_record_batches):
                batch, metadata = reader.get_batch_with_custom_metadata(number)
                pairs = () if notes_only else zip(batch.schema.names, batch.columns, strict=True)
                columns = {name: _from_arrow(values) for name, values in pairs}
                yield columns, json.loads(metadata[_NOTE])
    except pa.ArrowInvalid as error:
        raise HepgroveError(f"{path} is damaged: delete it, and run again") from error


def write_particles(path: Path, parts: Iterable[tuple[Columns, Particles]]) -> None:
    """Each event's particles, and columns that tell which row of its sample's table it is."""
    note = {"format": FORMAT, "fields": FIELDS}
    write_batches(path, (({**columns, "particles": own}, note) for columns, own in parts))


def read_particles(path: Path) -> tuple[list[dict[str, Array]], list[Particles]]:
    """Of each part, those columns, and the particles as they are mapped from the file."""
    try:
        found = [(own, own.pop("particles"), n["format"]) for own, n in read_batches(path)]
    except (HepgroveError, KeyError, TypeError):
        raise HepgroveError(f"{path}: give a whole file from a study's particles/") from None
    if any(number > FORMAT for *_, number in found):
        raise HepgroveError(f"{path}: has a later format: upgrade hepgrove")
    return [columns for columns, *_ in found], [own for _, own, _ in found]


def _to_arrow(values: Any) -> Any:
    """``pa.array`` would import pandas, which takes longer than selecting a small study."""
    if isinstance(values, Particles):
        rows = pa.FixedSizeListArray.from_arrays(_to_arrow(values.values.ravel()), len(FIELDS))
        return pa.LargeListArray.from_arrays(_to_arrow(values.offsets), rows)
    if not isinstance(values, np.ndarray):
        return values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _from_arrow(values: Any) -> Array | Particles:
    if not pa.types.is_large_list(values.type):
        return np.from_dlpack(values)
    rows: Array = np.from_dlpack(values.values.values).reshape(-1, len(FIELDS))
    return Particles(np.from_dlpack(values.offsets), rows)


def _batch(columns: Columns) -> Any:
    if isinstance(columns, pa.RecordBatch):
        return columns
    arrays = {name: _to_arrow(values) for name, values in columns.items()}
    schema = pa.schema([pa.field(name, a.type, nullable=False) for name, a in arrays.items()])
    return pa.RecordBatch.from_arrays(list(arrays.values()), schema=schema)
