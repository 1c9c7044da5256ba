"""Array types for signatures, and users' rows as arrays."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hepgrove.errors import HepgroveError, suggest

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def as_rows(x: Any, names: Sequence[str]) -> Array:
    """A float32 matrix, from rows or from a table whose columns are matched by name."""
    if (type(x) is not np.ndarray or x.dtype.names) and (columns := column_names(x)):
        for name in names:
            if name not in columns:
                raise HepgroveError(f"the table has no column '{name}': {suggest(name, columns)}")
        x = np.column_stack([np.asarray(x[name], dtype=np.float32) for name in names])
    elif isinstance(x, np.ma.MaskedArray):
        x = np.ma.filled(x.astype(np.float32), np.nan)
    rows = np.ascontiguousarray(x, dtype=np.float32)
    if rows.ndim == 1 and len(rows) == len(names):
        return rows[np.newaxis]
    if rows.ndim != 2 or rows.shape[1] != len(names):
        raise HepgroveError(f"expected an array of shape (events, {len(names)}), not {rows.shape}")
    return rows


def column_names(table: Any) -> list[str]:
    if hasattr(type(table), "keys"):  # A dictionary, or a pandas table or row.
        return [name for name in table.keys() if isinstance(name, str)]  # noqa: SIM118
    for attribute in ("column_names", "columns", "fields"):  # Arrow, polars, awkward.
        if hasattr(type(table), attribute):
            return [name for name in getattr(table, attribute) if isinstance(name, str)]
    return list(getattr(getattr(table, "dtype", None), "names", None) or ())
