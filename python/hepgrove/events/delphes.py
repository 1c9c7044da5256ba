"""Reading collections from a Delphes file, with a clear error for all that can be wrong with it."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import awkward as ak
import numpy as np
import uproot

from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, blaming, suggest
from hepgrove.events import baskets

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
    modified: int
    uuid: str


def identify(path: Path) -> Identity:
    """Check from its first bytes that a file is a whole ROOT file. This takes microseconds."""
    with path.open("rb") as file:
        head = file.read(_HEADERS[True].size)
    status = path.stat()
    if not head.startswith(b"root") or len(head) < _HEADERS[True].size:
        problem = "is not a ROOT file" if head else "is empty"
        raise HepgroveError(f"{path}: {problem}: replace it, or leave it out of the study")
    is_large = int.from_bytes(head[4:8]) >= _LARGE_FILE_VERSION
    _, _, end, uuid = _HEADERS[is_large].unpack_from(head)
    if status.st_size < end:
        raise HepgroveError(
            f"{path}: is truncated, with {status.st_size:,} of {end:,} bytes: copy or make it again"
        )
    return Identity(status.st_size, status.st_mtime_ns, uuid.hex())


@contextmanager
def open_delphes(path: Path, tree: str, branches: Branches) -> Iterator["Reader"]:
    """Open a file and check that it has the branches. Errors inside the block name the file."""
    wanted = [f"{name}.{leaf}" for name, leaves in branches.items() for leaf in leaves]
    with path.open("rb") as file, blaming(path):
        with _decoding("its list of branches"):
            directory = uproot.open(
                file,
                handler=uproot.ObjectSource,
                use_threads=False,
                custom_classes=baskets.classes_reading_only(wanted),
                object_cache=None,
                array_cache=None,
            )
            trees = directory.keys(filter_classname="TTree", cycle=False)
            if tree not in trees:
                cure = f"it has {', '.join(trees)}: set settings.tree" if trees else "make it again"
                raise HepgroveError(f"has no tree '{tree}'; {cure}")
            reader = Reader(file, directory[tree], branches)
        yield reader


class Reader:
    def __init__(self, file: BinaryIO, tree: Any, branches: Branches) -> None:
        self._file = file
        self.n_entries = int(tree.num_entries)
        top = _by_name(tree)
        self._branches = {name: _find(top, name, leaves) for name, leaves in branches.items()}
        for leaves in self._branches.values():
            for branch in leaves.values():
                if branch.num_entries != self.n_entries:
                    raise HepgroveError(
                        f"{branch.name} has {branch.num_entries} entries and the tree "
                        f"{self.n_entries}: make the file again"
                    )
        size = sum(b.uncompressed_bytes for c in self._branches.values() for b in c.values())
        # How many entries to read at a time, so that memory does not grow with the file.
        self.step = max(_STEP_BYTES * self.n_entries // max(size, 1), 1)

    def read(self, start: int, stop: int) -> Events:
        """Each collection as a list of records per event, with Delphes's leaf names as fields."""
        return {name: self._collection(name, start, stop) for name in self._branches}

    def _collection(self, name: str, start: int, stop: int) -> ak.Array:
        offsets = np.zeros(stop - start + 1, dtype=np.int64)
        contents: list[Any] = []
        for branch in self._branches[name].values():
            with _decoding(f"branch {branch.name}"):
                # A collection's leaves share their counts, so the first one's serve for all.
                values, counts = self._leaf(branch, start, stop, with_counts=not contents)
            if counts is not None:
                np.cumsum(counts, out=offsets[1:])
            if len(values) != offsets[-1]:
                raise HepgroveError(f"the leaves of {name} differ in length: make the file again")
            contents.append(ak.contents.NumpyArray(values))
        records = ak.contents.RecordArray(contents, list(self._branches[name]))
        return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(offsets), records))

    def _leaf(
        self, branch: Any, start: int, stop: int, *, with_counts: bool
    ) -> tuple[Array, Array | None]:
        kind = branch.interpretation
        if (
            start < stop
            and isinstance(kind, uproot.AsJagged)
            and type(kind.content) is uproot.AsDtype
            and kind.header_bytes == 0
        ):
            dtype = kind.content.from_dtype
            return baskets.read_values(
                self._file, branch, dtype, start, stop, with_counts=with_counts
            )
        array = branch.array(entry_start=start, entry_stop=stop)
        if array.ndim == 1:
            array = array[:, np.newaxis]
        return ak.to_numpy(ak.flatten(array)), ak.to_numpy(ak.num(array))


def _by_name(parent: Any) -> dict[str, Any]:
    """Of two branches with one name, ROOT and uproot take the first."""
    found: dict[str, Any] = {}
    for branch in parent.member("fBranches"):
        found.setdefault(branch.name, branch)
    return found


def _find(top: dict[str, Any], collection: str, leaves: Sequence[str]) -> dict[str, Any]:
    # Delphes nests a collection's leaves; trees written by uproot keep them side by side.
    nested = collection in top and _by_name(top[collection])
    available = nested or {name: top[name] for name in top if name.startswith(f"{collection}.")}
    if not available:
        present = dict.fromkeys(n.partition(".")[0] for n in top if not n.endswith("_size"))
        raise HepgroveError(
            f"has no branch '{collection}', only {', '.join(present)}: "
            "write it from the Delphes card, or name another collection under 'settings'"
        )
    names = {leaf: f"{collection}.{leaf}" for leaf in leaves}
    for name in names.values():
        if name not in available:
            raise HepgroveError(
                f"has no branch '{name}', which the analysis needs: keep it when you skim. "
                f"Of those that it has, {suggest(name, available)}"
            )
    return {leaf: available[name] for leaf, name in names.items()}


@contextmanager
def _decoding(what: str) -> Iterator[None]:
    """Damaged bytes can raise anything in uproot and the decompressors."""
    try:
        yield
    except (HepgroveError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise HepgroveError(f"is damaged in {what} ({cause}): copy or make it again") from error
