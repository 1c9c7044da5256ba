"""Delimited text as spreadsheets and people write it, read in batches."""

import csv
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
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
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
# Leading zeros, or more digits than a double holds.
_IDENTIFIER = r"^[-+]?(0\d+|\d{16,})$"
_TYPES = (pa.int64(), pa.float64(), pa.string())


@dataclass(frozen=True)
class _Layout:
    separator: str
    lines_to_skip: int
    names: list[str]
    kept: list[str]


def column_names(path: Path, numeric: Sequence[str]) -> list[str]:
    return _find_header(path, {name.lower() for name in numeric}).names


def batches(
    path: Path, numeric: Sequence[str], keep: Callable[[str], bool], header: Sequence[str]
) -> Iterator[Any]:
    """The header is the first line that names the `numeric` and `header` ones, in any case.

    The file is read more than once, since only its last row can settle a column's type.
    """
    wanted = {name.lower() for name in numeric}
    layout = _find_header(path, wanted | {name.lower() for name in header})
    # The first column stands in if none is wanted, for the caller to complain of.
    layout = replace(layout, kept=list(filter(keep, layout.names)) or layout.names[:1])
    features = [name for name in layout.names if name.lower() in wanted]
    types, decimal_comma = _survey(path, layout, features, decimal_comma=False)
    if decimal_comma:
        types, _ = _survey(path, layout, features, decimal_comma=True)
    if text := next((name for name in features if types[name] == pa.string()), None):
        for batch in _texts(path, layout):
            _refuse_text(text, batch[text], decimal_comma)
    for batch in _texts(path, layout):
        yield pa.record_batch(
            {n: _converted(batch[n], types[n], n in features, decimal_comma) for n in batch}
        )


def _survey(
    path: Path, layout: _Layout, features: list[str], *, decimal_comma: bool
) -> tuple[dict[str, Any], bool]:
    """Each column's narrowest type, and whether the features are written with decimal commas."""
    types = dict.fromkeys(layout.names, _TYPES[0])
    comma, certain, has_points = None, False, False
    for batch in _texts(path, layout):
        for name, texts in batch.items():
            while _converted(texts, types[name], name in features, decimal_comma) is None:
                types[name] = _TYPES[_TYPES.index(types[name]) + 1]
            if name in features:
                has_points = has_points or _any(pc.match_substring(texts, "."))
                if len(commas := texts.filter(pc.match_substring(texts, ","))):
                    comma = comma or f"'{commas[0]}' in column '{name}'"
                    certain |= _any(
                        pc.invert(pc.match_substring_regex(commas, _COULD_BE_THOUSANDS))
                    )
    if comma and (has_points or not certain):
        raise HepgroveError(
            f"the comma of {comma} could mark thousands or decimals: write numbers like 1500.5"
        )
    return types, comma is not None


def _refuse_text(name: str, texts: Any, decimal_comma: bool) -> None:
    def is_numeric(part: Any) -> bool:
        return _converted(part, pa.float64(), True, decimal_comma) is not None

    if not is_numeric(texts):
        first = bisect_left(range(len(texts)), True, key=lambda i: not is_numeric(texts[: i + 1]))
        raise HepgroveError(f"column '{name}' holds '{texts[first]}': write numbers like 1500.5")


def _any(flags: Any) -> bool:
    return bool(pc.any(flags).as_py())


def _find_header(path: Path, wanted: set[str]) -> _Layout:
    with pa.input_stream(path) as file:
        head = file.read(_HEADER_BYTES)
    if not head.strip() or b"\0" in head:
        raise HepgroveError(
            "is empty, or not UTF-8 text: give Parquet, ROOT, or CSV saved as UTF-8"
        )
    lines = re.split(r"\r\n|\r|\n", head.decode("utf-8-sig", errors="replace"))[:_HEADER_LINES]
    candidates = []
    for number, line in enumerate(line.removeprefix("#").lstrip(" ") for line in lines):
        for separator in _SEPARATORS:
            names = [name.strip() for name in next(csv.reader([line], delimiter=separator), [])]
            found = len(wanted & {name.lower() for name in names})
            # Without names to look for, blanks are too common in titles to count as separators.
            rank = (
                found,
                -number if found else 0,
                sum(map(bool, names)) * (found or separator != " "),
            )
            candidates.append((rank, _Layout(separator, number + 1, names, names)))
    layout = max(candidates, key=lambda candidate: candidate[0])[1]
    names = [name or f"column_{i}" for i, name in enumerate(layout.names)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise HepgroveError(f"has two columns named '{min(repeated)}': rename one")
    return _Layout(layout.separator, layout.lines_to_skip, names, names)


def _texts(path: Path, layout: _Layout) -> Iterator[dict[str, Any]]:
    """Trimmed text, without empty rows."""

    ragged = []

    def skip_if_blank(row: Any) -> str:
        if row.text.strip(_SEPARATORS):
            ragged.append(row)
        return "error" if ragged else "skip"

    yield {name: pa.array([], pa.string()) for name in layout.kept}
    options = (
        pyarrow.csv.ReadOptions(
            skip_rows=layout.lines_to_skip,
            column_names=layout.names,
            block_size=_BLOCK_BYTES,
            use_threads=False,
        ),
        pyarrow.csv.ParseOptions(delimiter=layout.separator, invalid_row_handler=skip_if_blank),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(layout.names, pa.string())),
    )
    try:
        for batch in pyarrow.csv.open_csv(path, *options):
            columns = [pc.utf8_trim_whitespace(column) for column in batch.columns]
            rows = pc.binary_join_element_wise(*columns, "")
            if _any(pc.match_substring(rows, "\n")):
                raise HepgroveError(
                    "has a quote that is not closed on its line: close or remove it"
                )
            filled = pc.not_equal(rows, "")
            yield {name: columns[layout.names.index(name)].filter(filled) for name in layout.kept}
    except pa.ArrowInvalid as error:
        if not ragged:
            raise HepgroveError(f"cannot be read as UTF-8 CSV ({str(error)[:100]})") from None
        raise HepgroveError(
            f"the row {ragged[0].text[:60]!r} has {ragged[0].actual_columns} cells, and the header "
            f"{len(layout.names)}: separate cells by exactly one {layout.separator!r}"
        ) from None


def _converted(texts: Any, kind: Any, is_feature: bool, decimal_comma: bool) -> Any:
    """None if the texts do not fit. Other columns become numbers only where nothing is lost."""
    if kind == pa.string():
        return texts
    if kind == pa.int64():
        return (
            None if _any(pc.invert(pc.match_substring_regex(texts, _INTEGER))) else texts.cast(kind)
        )
    if not is_feature and _any(pc.match_substring_regex(texts, _IDENTIFIER)):
        return None
    texts = pc.if_else(pc.is_in(texts, pa.array(_MISSING)), None, texts)
    if decimal_comma:
        texts = pc.replace_substring(texts, ",", ".")
    with suppress(pa.ArrowInvalid):
        return texts.cast(kind)
    if is_feature:  # Fortran's exponents, the true minus sign, and flags.
        texts = pc.utf8_lower(texts)
        for old, new in (("d", "e"), ("−", "-"), ("true", "1"), ("false", "0")):
            texts = pc.replace_substring(texts, old, new)
        with suppress(pa.ArrowInvalid):
            return texts.cast(kind)
    return None
