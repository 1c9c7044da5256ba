"""Writing CSV that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hepgrove import files

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write(path: Path, parts: Iterable[Mapping[str, Any]]) -> None:
    """Each part has the same columns. None is an empty cell."""
    options: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    with files.atomic(path) as partial, partial.open("w", **options) as file:
        writer = csv.writer(file, lineterminator="\n")
        for number, columns in enumerate(parts):
            if number == 0:
                writer.writerow(_cells(columns))
            writer.writerows(zip(*map(_cells, columns.values()), strict=True))


def _cells(values: Any) -> list[Any]:
    """Text that would run as a formula gets a leading apostrophe."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "fi":
        return list((values.astype(str) if values.dtype == np.float32 else values).tolist())
    return [f"'{v}" if isinstance(v, str) and v.startswith(_FORMULA_STARTS) else v for v in values]
