"""Points of a model, from tables, SLHA files and scans."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from hepgrove.arrays import Bools, Floats
from hepgrove.errors import HepgroveError, blaming, describe, raise_all, resolve
from hepgrove.surrogate import slha
from hepgrove.tables import formats

MAX_PARAMETERS = 200
FILE_COLUMN = "file"
_TABLE_ENDINGS = {".csv", ".tsv", ".parquet", ".root"}
_ROW_NUMBERS = re.compile(r"column_\d+|__index_level_\d+__|unnamed: \d+|index|id|entry", re.I)
_LIKE_A_NUMBER = re.compile(r"[-+−]?[\d.,]+([eEdD][-+]?\d+)?")
_YES_OR_NO = {"1": True, "1.0": True, "1,0": True, "true": True, "yes": True}
_YES_OR_NO |= {"0": False, "0.0": False, "0,0": False, "false": False, "no": False}
_EXCLUDED = re.compile(r"(is.?)?excluded", re.I)
_NEGATIVE = re.compile(r"exc|rule|forb|disal|veto|rej|fail|dead|kill|bad|invalid|no[tn]|unal", re.I)
_VERDICTS = {"allowed": True, "excluded": False}


@dataclass(frozen=True)
class Points:
    """Some points of one input, or the reason why it has none."""

    sources: Sequence[str]
    x: Floats
    problems: Sequence[str] = ()


@dataclass(frozen=True)
class Labelled:
    names: tuple[str, ...]
    x: Floats
    allowed: Bools
    notes: tuple[str, ...] = ()

    def distinct(self) -> Self:
        """Sorted and without repeats, so that neither the rows' order nor a twin matters."""
        rows = np.unique(np.column_stack([self.x + np.float32(0), self.allowed]), axis=0)
        repeats = len(self.x) - len(rows)
        notes = (*self.notes, *[f"{repeats:,} repeated rows are left out."] * bool(repeats))
        return type(self)(self.names, np.ascontiguousarray(rows[:, :-1]), rows[:, -1] > 0, notes)


def read(inputs: Sequence[Path], names: Sequence[str]) -> Iterator[Points]:
    """SLHA files, folders of them, and tables. A bad file or row does not stop the others."""
    for given in inputs:
        try:
            if given.is_dir():
                yield from _spectra(_files_in(given), names)
            elif _is_table(given):
                yield from _rows(given, names)
            else:
                yield from _spectra([given], names)
        except (HepgroveError, OSError) as error:
            yield Points([], np.zeros((0, len(names)), np.float32), [describe(error)])


def _files_in(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if not path.is_dir())
    hidden = re.compile(r"(^|/)\.")
    if not (paths := sorted(p for p in found if not hidden.search(str(p.relative_to(folder))))):
        raise HepgroveError(f"{folder} is empty: give a folder of SLHA files")
    return paths


def _is_table(path: Path) -> bool:
    endings = {ending.lower() for ending in path.suffixes[-2:]}
    if endings & {".txt", ".dat"}:
        with suppress(HepgroveError):
            return not slha.Spectrum.read(path).has_blocks
    return bool(endings & {*_TABLE_ENDINGS, ".txt", ".dat"})


def _spectra(paths: Sequence[Path], names: Sequence[str]) -> Iterator[Points]:
    sources, rows, problems = [], [], []
    for path in paths:
        try:
            rows.append(slha.read(path, names))
            sources.append(str(path))
        except (HepgroveError, OSError) as error:
            problems.append(describe(error))
    with np.errstate(over="ignore"):
        x = np.array(rows, dtype=np.float32).reshape(-1, len(names))
    yield _finite(sources, x, names, problems)


def _rows(path: Path, names: Sequence[str]) -> Iterator[Points]:
    first = 1
    for batch in formats.read(path, numeric=names, others=False):
        with blaming(path):
            x = np.column_stack([formats.numbers(batch, name) for name in names])
        yield _finite([f"{path}:{row}" for row in range(first, first + len(x))], x, names, [])
        first += len(x)


def _finite(sources: list[str], x: Floats, names: Sequence[str], problems: list[str]) -> Points:
    finite = np.isfinite(x)
    if (good := finite.all(axis=1)).all():
        return Points(sources, x, problems)
    problems += [
        f"{sources[row]}: '{names[finite[row].argmin()]}' is empty or not finite: give a number"
        for row in np.flatnonzero(~good)
    ]
    return Points([sources[row] for row in np.flatnonzero(good)], x[good], problems)


def read_labelled(path: Path, label: str, names: Sequence[str] | None) -> Labelled:
    """A table of parameters or, with a column ``file`` in their place, of SLHA files."""
    header = formats.column_names(path, numeric=[label])
    with blaming(path):
        label = resolve(label, header, "column")
    table = pa.Table.from_batches(formats.read(path, header=[label]))
    others = [name for name in table.column_names if name != label]
    numeric = [n for n in others if _is_numeric(table[n]) and not _ROW_NUMBERS.fullmatch(n)]
    with blaming(path):
        allowed, notes = _labels(table[label], label)
        has_columns = {*map(str.lower, names or ())} <= {*map(str.lower, others)}
        of_files = FILE_COLUMN in map(str.lower, others) and not (has_columns and numeric)
        is_pmssm = {*map(str.lower, slha.PMSSM)} <= {*map(str.lower, numeric)}
        if FILE_COLUMN in map(str.lower, others) and numeric and not names and not is_pmssm:
            raise HepgroveError(
                f"it has both '{FILE_COLUMN}' and columns of numbers, like '{numeric[0]}': remove "
                "one kind, or name the parameters with --features"
            )
        if of_files:
            chosen = list(names or slha.PMSSM)
        else:
            chosen = [resolve(name, others, "column") for name in names or numeric]
        if not 0 < len(chosen) <= MAX_PARAMETERS or len({*chosen}) < len(chosen):
            raise HepgroveError(
                f"it takes 1 to {MAX_PARAMETERS} distinct columns of parameters, or a column "
                f"'{FILE_COLUMN}' of SLHA files: add them, or choose with --features"
            )
    if of_files:
        files = table[resolve(FILE_COLUMN, others, "column")].to_pylist()
        parts = list(_spectra([path.parent / str(file) for file in files], chosen))
    else:
        parts = list(_rows(path, chosen))
        if not names and (unused := [name for name in others if name not in chosen]):
            notes.append(f"Not used: {', '.join(unused)}.")
    raise_all([problem for part in parts for problem in part.problems])
    return Labelled(tuple(chosen), np.concatenate([p.x for p in parts]), allowed, tuple(notes))


def _is_numeric(column: Any) -> bool:
    """Also if most cells are, so that a typo is an error and not a parameter less."""
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return bool(column.null_count < len(column))
    cells = [str(cell) for cell in column[:100].to_pylist() if cell]
    return 2 * sum(bool(_LIKE_A_NUMBER.fullmatch(cell)) for cell in cells) > len(cells)


def _labels(column: Any, name: str) -> tuple[Bools, list[str]]:
    """A yes means allowed, unless the column's name says otherwise."""
    inverted = bool(_EXCLUDED.fullmatch(name))
    meanings = {text: yes != inverted for text, yes in _YES_OR_NO.items()} | _VERDICTS
    texts = [str(cell).lower() for cell in column.to_pylist()]
    if bad := next((row for row, text in enumerate(texts, 1) if text not in meanings), None):
        raise HepgroveError(
            f"row {bad} has '{texts[bad - 1]}' under '{name}': write 1 or 0, or allowed or excluded"
        )
    has_numbers = not {*texts} <= {*_VERDICTS}
    if has_numbers and not inverted and _NEGATIVE.search(name):
        raise HepgroveError(f"1 could mean either under '{name}': name it 'allowed' or 'excluded'")
    meaning = "excluded" if inverted else "allowed"
    notes = [f"Under '{name}', 1 is taken as {meaning}."] * (
        has_numbers and name.lower() != "allowed"
    )
    return np.array([meanings[text] for text in texts], dtype=bool), notes
