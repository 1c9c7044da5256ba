"""Reading collections from a Delphes file, with a clear error for all that can be wrong with it."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import awkward as ak
import numpy as np
import uproot

from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, blaming, decoding, suggest
from hepgrove.events import baskets
from hepgrove.files import PathLike
from hepgrove.locations import Location, Stream, locate

# Collections and the leaves wanted of each, as in {"Jet": ["PT", "Eta"]}.
Branches: TypeAlias = Mapping[str, Sequence[str]]
Events: TypeAlias = Mapping[str, ak.Array]

_HEADERS = {False: struct.Struct(">4si4xi29x2x16s"), True: struct.Struct(">4si4xq37x2x16s")}
_LARGE_FILE_VERSION = 1_000_000
_STEP_BYTES = 20_000_000


@dataclass(frozen=True)
class Identity:
    """Changes whenever the file does."""

    size: int
    modified: int | str
    uuid: str


def identify(path: Location | PathLike) -> Identity:
    """Check from its first bytes that a file is a whole ROOT file. This takes microseconds."""
    with locate(path).open() as file:
        (head,) = file.spans([(0, _HEADERS[True].size)])
    if not head.startswith(b"root\0") or len(head) < _HEADERS[True].size:
        problem = "is not a ROOT file" if head else "is empty"
        raise HepgroveError(f"{path}: {problem}: replace it, or leave it out of the study")
    is_large = int.from_bytes(head[4:8]) >= _LARGE_FILE_VERSION
    _, _, end, uuid = _HEADERS[is_large].unpack_from(head)
    if file.size < end:
        raise HepgroveError(
            f"{path}: is truncated, with {file.size:,} of {end:,} bytes: copy or make it again"
        )
    return Identity(file.size, file.modified, uuid.hex())


@contextmanager
def open_delphes(path: Location | PathLike, tree: str, branches: Branches) -> Iterator["Reader"]:
    """Open a file and check that it has the branches. Errors inside the block name the file."""
    names = {f"{name}.{leaf}" for name, leaves in branches.items() for leaf in leaves}
    with locate(path).open() as file, blaming(path):
        with decoding("its list of branches"):
            directory = uproot.open(
                Stream(file), handler=uproot.ObjectSource, use_threads=False, array_cache=None
            )
            trees = directory.keys(filter_classname="TTree", cycle=False)
            if tree not in trees:
                cure = f"it has {', '.join(trees)}: set settings.tree" if trees else "make it again"
                raise HepgroveError(f"has no tree '{tree}'; {cure}")
            record = baskets.record_of(file, directory.key(tree))
            found = baskets.find_leaves(file, record, names)
            n_entries, leaves = found or _find_with_uproot(directory[tree], branches)
        yield Reader(n_entries, leaves, branches)


@dataclass(frozen=True)
class _UprootLeaf:
    branch: Any
    unpacked_bytes: int

    def read(self, start: int, stop: int, *, with_offsets: bool) -> tuple[Array, Array | None]:
        array = self.branch.array(entry_start=start, entry_stop=stop)
        if array.ndim == 1:
            array = array[:, np.newaxis]
        offsets = np.append(0, np.cumsum(ak.to_numpy(ak.num(array)))) if with_offsets else None
        return ak.to_numpy(ak.flatten(array)), offsets


class Reader:
    def __init__(
        self,
        n_entries: int,
        leaves: Mapping[str, baskets.FlatLeaf | _UprootLeaf],
        branches: Branches,
    ) -> None:
        self.n_entries = n_entries
        self.leaves = leaves
        self._branches = branches
        size = sum(leaf.unpacked_bytes for leaf in leaves.values())
        # How many entries to read at a time, so that memory does not grow with the file.
        self.step = max(_STEP_BYTES * n_entries // max(size, 1), 1)

    def read(self, start: int, stop: int) -> Events:
        """Each collection as a list of records per event, with Delphes's leaf names as fields."""
        return {name: self._collection(name, start, stop) for name in self._branches}

    def _collection(self, name: str, start: int, stop: int) -> ak.Array:
        contents: list[Any] = []
        for leaf in self._branches[name]:
            with decoding(f"branch {name}.{leaf}"):
                # A collection's leaves share their offsets, so the first one's serve for all.
                found = self.leaves[f"{name}.{leaf}"].read(start, stop, with_offsets=not contents)
            if found[1] is not None:
                offsets = found[1]
            if len(offsets) != stop - start + 1 or len(found[0]) != offsets[-1]:
                raise HepgroveError(f"the leaves of {name} differ in length: make the file again")
            contents.append(ak.contents.NumpyArray(found[0]))
        records = ak.contents.RecordArray(contents, list(self._branches[name]))
        return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), records))


def _find_with_uproot(tree: Any, branches: Branches) -> tuple[int, dict[str, _UprootLeaf]]:
    # Of two branches with one name, ROOT takes the first.
    available = {branch.name: branch for branch in reversed(tree.values())}
    present = dict.fromkeys(n.partition(".")[0] for n in reversed(available) if "." in n)
    if absent := [f"'{name}'" for name in branches if name not in present]:
        raise HepgroveError(
            f"has no branch {', '.join(absent)} ({suggest(absent[0][1:-1], present)}): "
            "write it from the Delphes card, or name another collection under 'settings'"
        )
    leaves = {}
    for name in (f"{collection}.{leaf}" for collection, own in branches.items() for leaf in own):
        if name not in available:
            raise HepgroveError(f"has no branch '{name}', which is needed: keep it when you skim")
        if (count := available[name].num_entries) != tree.num_entries:
            raise HepgroveError(
                f"{name} has {count} entries and the tree {tree.num_entries}: make the file again"
            )
        leaves[name] = _UprootLeaf(available[name], available[name].uncompressed_bytes)
    return int(tree.num_entries), leaves
