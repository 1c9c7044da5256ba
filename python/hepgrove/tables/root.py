"""Tables as ROOT trees, and histograms as TH1."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import uproot

from hepgrove import files
from hepgrove.errors import HepgroveError

TREE = "events"
_STEP = 100_000


def batches(path: Path, tree: str | None, keep: Callable[[str], bool]) -> Iterator[Any]:
    """The branches of the tree or RNTuple, which need not be named if it is the only one."""
    with _opened(path, tree) as source:
        # Without any of the wanted branches, the first stands in, for the caller to complain of.
        names = list(filter(keep, _names(source))) or _names(source)[:1]
        options = {"filter_name": set(names).__contains__} if names != _names(source) else {}
        for start in range(0, source.num_entries, _STEP) or [0]:
            arrays = source.arrays(entry_start=start, entry_stop=start + _STEP, **options)
            yield pa.record_batch(
                {n: ak.to_arrow(arrays[n], extensionarray=False) for n in arrays.fields}
            )


def column_names(path: Path, tree: str | None) -> list[str]:
    with _opened(path, tree) as source:
        return _names(source)


def _names(source: Any) -> list[str]:
    return list(source.keys(recursive=False))


@contextmanager
def _opened(path: Path, tree: str | None) -> Iterator[Any]:
    with path.open("rb") as file, uproot.open(file, array_cache=None) as directory:
        trees = directory.keys(filter_classname=["TTree", "TNtuple*", "*RNTuple"], cycle=False)
        if tree not in trees and (tree or len(trees) != 1):
            raise HepgroveError(
                f"has the trees {trees}: choose one with --tree or, in a study, the sample's 'tree'"
            )
        source = directory[tree or trees[0]]
        if isinstance(source, uproot.TTree) and any(branch.branches for branch in source.branches):
            raise HepgroveError(
                "holds objects, not a flat table: for Delphes files, use 'select', and a sample "
                "without 'weight'"
            )
        yield source


def write_tree(path: Path, parts: Iterable[Any]) -> None:
    """A TTree, which TMVA and every ROOT 6 read, from Arrow batches."""
    columns = (_branches(part) for part in parts)
    first = next(columns)
    types = {
        name: a.dtype if isinstance(a, np.ndarray) else a.type.content for name, a in first.items()
    }
    with _created(path) as file:
        with _explaining(path):
            tree = file.mktree(
                TREE, {n: "string" if str(t) == "string" else t for n, t in types.items()}
            )
        for part in chain([first], columns):
            if len(next(iter(part.values()))):
                with _explaining(path):
                    tree.extend(part)


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, NotImplementedError) as error:
        cause = " ".join(str(error).split())[:150]
        raise HepgroveError(f"{path}: a tree cannot hold this ({cause}): write Parquet") from None


def _branches(batch: Any) -> dict[str, Any]:
    found = {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if name in found or set(name) & set("[]/:"):
            raise HepgroveError(
                f"a ROOT branch needs a name of its own without [ ] / or a colon, unlike '{name}': "
                "rename the column, or write Parquet"
            )
        found[name] = _branch(name, column)
    return found


def write_histograms(path: Path, histograms: Mapping[str, Any]) -> None:
    with _created(path) as file:
        for name, histogram in histograms.items():
            file[name] = histogram


@contextmanager
def _created(path: Path) -> Iterator[Any]:
    compression = uproot.ZLIB(1)
    compression.library = "deflate"  # The same format, several times as fast.
    with (
        files.atomic(path) as partial,
        partial.open("w+b") as raw,
        uproot.recreate(raw, compression=compression) as file,
    ):
        yield file


def _branch(name: str, column: Any) -> Any:
    """ROOT has no null: a float becomes NaN, and a text or a list empty."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return ak.drop_none(ak.from_arrow(column.fill_null("")))
    if pa.types.is_nested(column.type):
        items = column.flatten()
        if (
            pa.types.is_struct(column.type)
            or items.null_count
            or not pa.types.is_primitive(items.type)
        ):
            raise HepgroveError(
                f"column '{name}' is not a list of numbers without gaps: write Parquet"
            )
        counts = pc.list_value_length(column).fill_null(0).to_numpy()
        return ak.unflatten(items.to_numpy(zero_copy_only=False), counts)
    if column.null_count and not pa.types.is_floating(column.type):
        raise HepgroveError(
            f"column '{name}' has gaps, and is not of floats: fill them, or write Parquet"
        )
    return column.to_numpy(zero_copy_only=False)
