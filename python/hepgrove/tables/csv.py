"""Delimited text as spreadsheets and people write it, read in batches."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hepgrove.errors import HepgroveError

_SEPARATORS = ",;\t| "
_HEADER_BYTES, _HEADER_LINES = 1 << 20, 100
_BLOCK_BYTES = 4 << 20
_MISSING = ["", "NA", "N/A", "#N/A", "n/a", "null", "NULL", "None"]
_COULD_BE_THOUSANDS = r"^[-+]?[1-9]\d{0,2},\d{3}$"


@dataclass(frozen=True)
class _Layout:
    separator: str
    lines_to_skip: int
    names: list[str]


def batches(path: Path, numeric: Sequence[str]) -> Iterator[Any]:
    """The header is the first line that names the `numeric` columns, in any letter case.

    The file is read twice, since only its last row can show that a column is not of numbers.
    """
    wanted = {name.lower() for name in numeric}
    layout = _find_header(path, wanted)
    kinds = dict.fromkeys(layout.names, 0)
    has_commas, commas_are_decimal = None, False
    for batch in _texts(path, layout):
        for name, texts in batch.items():
            while (numbers := _converted(texts, kinds[name])) is None:
                kinds[name] += 1
            if kinds[name] == _DECIMAL_COMMA:
                commas = texts.filter(pc.match_substring(texts, ","))
                has_commas = has_commas or (len(commas) and f"'{commas[0]}' in column '{name}'")
                doubtful = pc.match_substring_regex(commas, _COULD_BE_THOUSANDS)
                commas_are_decimal |= pc.all(doubtful).as_py() is False
            if name.lower() in wanted and pa.types.is_string(numbers.type):
                bad = next(t for t in texts if _converted(pa.array([t]), _DECIMAL_COMMA) is None)
                raise HepgroveError(
                    f"column '{name}' holds '{bad}': write plain numbers, like 1500.5"
                )
    if has_commas and not commas_are_decimal:
        raise HepgroveError(
            f"the comma of {has_commas} could mark thousands or decimals: use points"
        )
    for batch in _texts(path, layout):
        yield pa.record_batch(
            {name: _converted(texts, kinds[name]) for name, texts in batch.items()}
        )


def _find_header(path: Path, wanted: set[str]) -> _Layout:
    with pa.input_stream(path) as file:
        head = file.read(_HEADER_BYTES)
    if not head.strip() or b"\0" in head:
        raise HepgroveError(
            "is empty, or not UTF-8 text: give Parquet, ROOT, or CSV saved as UTF-8"
        )
    lines = re.split(r"\r\n|\r|\n", head.decode("utf-8-sig", errors="replace"))[:_HEADER_LINES]
    candidates = []
    for number, line in enumerate(lines):
        for separator in _SEPARATORS:
            names = [name.strip() for name in next(csv.reader([line], delimiter=separator), [])]
            found = len(wanted & {name.lower() for name in names})
            # Without names to look for, blanks are too common in titles to count as separators.
            rank = (
                found,
                -number if found else 0,
                sum(map(bool, names)) * (found or separator != " "),
            )
            candidates.append((rank, _Layout(separator, number + 1, names)))
    layout = max(candidates, key=lambda candidate: candidate[0])[1]
    names = [name or f"column_{i}" for i, name in enumerate(layout.names)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise HepgroveError(f"has two columns named '{min(repeated)}': rename one")
    return _Layout(layout.separator, layout.lines_to_skip, names)


def _texts(path: Path, layout: _Layout) -> Iterator[dict[str, Any]]:
    """Trimmed text, without empty rows."""

    def skip_if_blank(row: Any) -> str:
        return "error" if row.text.strip(_SEPARATORS) else "skip"

    yield {name: pa.array([], pa.string()) for name in layout.names}
    reader = pyarrow.csv.open_csv(
        path,
        pyarrow.csv.ReadOptions(
            skip_rows=layout.lines_to_skip,
            column_names=layout.names,
            block_size=_BLOCK_BYTES,
            use_threads=False,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(layout.names, pa.string())),
    )
    for batch in reader:
        columns = [pc.utf8_trim_whitespace(column) for column in batch.columns]
        filled = pc.not_equal(pc.binary_join_element_wise(*columns, ""), "")
        yield {
            name: column.filter(filled) for name, column in zip(layout.names, columns, strict=True)
        }


_INTEGER, _FLOAT, _FORTRAN, _DECIMAL_COMMA, _TEXT = range(5)


def _converted(texts: Any, kind: int) -> Any:
    """None if the texts are not all of that kind. Each kind takes those before it too."""
    if kind == _TEXT:
        return texts
    texts = pc.if_else(pc.is_in(texts, pa.array(_MISSING)), None, texts)
    if kind == _INTEGER and texts.null_count:
        return None
    if kind >= _FORTRAN:
        texts = pc.replace_substring_regex(
            pc.replace_substring(texts, "−", "-"), r"(\d)[dD]", r"\1e"
        )
    if kind == _DECIMAL_COMMA:
        texts = pc.replace_substring(texts, ",", ".")
    try:
        return texts.cast(pa.int64() if kind == _INTEGER else pa.float64())
    except pa.ArrowInvalid:
        return None
