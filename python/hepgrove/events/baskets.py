"""A short cut past uproot for the plain leaves of Delphes's collections.

uproot spends 0.4 ms on each of a tree's hundreds of branches when it opens it, and 0.15 ms on each
of their small baskets; for a file of 10,000 events that is ten times the rest of the selection.
This module finds the wanted leaves' baskets in the tree's record, and decodes them. It handles one
layout, which ROOT 6 writes for a closed file, and leaves any other to uproot.
"""

import re
import struct
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import deflate
import numpy as np
import uproot

from hepgrove.arrays import Array
from hepgrove.locations import Bytes

_HEADER = struct.Struct(">Ih")  # Starts every object: its byte count, and its class's version.
_BYTE_COUNT = 0x3FFFFFFF
_TOBJECT = 10
_ELEMENT_START, _NEW_CLASS = struct.Struct(">II"), 0xFFFFFFFF  # The byte count, and the class.
_VERSIONS = struct.Struct(">4xh4xh16xB")  # Of an element and its branch; the name's length.
_TREE_VERSIONS, _BRANCH_VERSIONS, _ELEMENT_VERSION = (19, 20), (12, 13), 10
_TREE = struct.Struct(">q56xi48x")  # Entries, cluster ranges.
_BRANCH_START = struct.Struct(">12xi8x")  # Baskets written.
_BRANCH_SIZES = struct.Struct(">4xi4xq8xq8x")  # Room for baskets, entries, bytes unpacked.
_ELEMENT = struct.Struct(">10xii")  # Kind of branch, type of value.
_MEMBER_OF_CLONES, _FIXED_ARRAY = 31, 20
_DTYPES = {2: ">i2", 3: ">i4", 5: ">f4", 8: ">f8", 12: ">u2", 13: ">u4", 16: ">i8", 17: ">u8"}
_KEY = struct.Struct(">i2xi4xh")  # Bytes on disk, bytes unpacked, length of the key.
_BASKET = struct.Struct(">iix")  # Ends the key: entries, and the end of the values.
_ZLIB_HEADER = 9


@dataclass
class FlatLeaf:
    """A branch that holds a list of numbers per entry."""

    file: Bytes
    dtype: np.dtype[Any]
    edges: list[int]  # The first entry of each basket, and the end of the last.
    positions: list[int]
    sizes: list[int]
    unpacked_bytes: int
    _last: tuple[int, tuple[memoryview, Array]] | None = None  # The next read may start in it.

    def read(self, start: int, stop: int, *, with_offsets: bool) -> tuple[Array, Array | None]:
        """The values of entries [start, stop), and where each entry's list starts and ends."""
        values = [np.empty(0, dtype=self.dtype)]
        offsets = np.zeros(stop - start + 1, dtype=np.int64) if with_offsets else None
        total = 0
        numbers = range(bisect_right(self.edges, start) - 1, bisect_left(self.edges, stop))
        new = [number for number in numbers if self._last is None or self._last[0] != number]
        stored = iter(self.file.spans([(self.positions[n], self.sizes[n]) for n in new]))
        for number in numbers:
            if self._last is None or self._last[0] != number:
                self._last = number, self._basket(number, memoryview(next(stored)))
            data, starts = self._last[1]
            edge = self.edges[number]
            first, last = max(start - edge, 0), min(stop - edge, len(starts))
            # Positions count from the start of the key.
            key, begin = int(starts[0]), int(starts[first])
            end = int(starts[last]) if last < len(starts) else key + len(data)
            values.append(np.frombuffer(data[begin - key : end - key], dtype=self.dtype))
            if offsets is not None:
                own = offsets[edge + first - start : edge + last - start]
                own[:] = starts[first:last]
                own += total - begin
            total += end - begin
        if offsets is not None:
            offsets[-1] = total
            offsets //= self.dtype.itemsize
        return np.concatenate(values, dtype=self.dtype.base.newbyteorder("=")), offsets

    def _basket(self, number: int, stored: memoryview) -> tuple[memoryview, Array]:
        on_disk, unpacked, key = _KEY.unpack_from(stored)
        entries, end = _BASKET.unpack_from(stored, key - _BASKET.size)
        if on_disk != len(stored) or entries != self.edges[number + 1] - self.edges[number]:
            raise ValueError(f"basket {number} is not what the tree says")
        data = _unpack(stored[key:], unpacked)
        starts = np.frombuffer(data, dtype=">i4", count=entries, offset=end - key + 4)
        if starts[0] != key:
            raise ValueError(f"basket {number} does not start with its first entry")
        return data[: end - key], starts


def _unpack(stored: memoryview, size: int) -> memoryview:
    if len(stored) == size:
        return stored
    if bytes(stored[:2]) == b"ZL" and int.from_bytes(stored[6:_ZLIB_HEADER], "little") == size:
        return memoryview(deflate.zlib_decompress(stored[_ZLIB_HEADER:], size))
    chunk = uproot.source.chunk.Chunk.wrap(None, np.frombuffer(stored, dtype=np.uint8))
    unpacked = uproot.compression.decompress(chunk, uproot.Cursor(0), {}, len(stored), size)
    return memoryview(unpacked.raw_data)


def record_of(file: Bytes, key: Any) -> bytes:
    (stored,) = file.spans([(key.fSeekKey + key.fKeylen, key.data_compressed_bytes)])
    return bytes(_unpack(memoryview(stored), key.fObjlen))


def find_leaves(
    file: Bytes, record: bytes, names: Collection[str]
) -> tuple[int, dict[str, FlatLeaf]] | None:
    """The number of entries and the leaves, if the tree has all of them in the plain layout."""
    version, at = _HEADER.unpack_from(record)[1], _HEADER.size
    if version not in _TREE_VERSIONS:
        return None
    at = _after(record, at, objects=4)  # The name, and three kinds of drawing attributes.
    n_entries, n_ranges = _TREE.unpack_from(record, at)
    at = _after(record, at + _TREE.size + 2 + 16 * n_ranges, objects=version - 19)

    leaves = {}
    for collection, start in _elements(record, at, {n.partition(".")[0] for n in names}).items():
        own = {name for name in names if name.partition(".")[0] == collection}
        for name, member in _elements(record, _Branch.at(record, start).children, own).items():
            if leaf := _leaf(file, record, member, name, n_entries):
                leaves[name] = leaf
    return (n_entries, leaves) if len(leaves) == len(names) else None


@dataclass(frozen=True)
class _Branch:
    n_baskets: int
    room: int
    n_entries: int
    unpacked_bytes: int
    plain: bool  # No optional features of the format.
    children: int

    @staticmethod
    def at(record: bytes, start: int) -> "_Branch":
        version = _HEADER.unpack_from(record, start)[1]
        at = _after(record, start + _HEADER.size, objects=2)  # The name, and fill attributes.
        (n_baskets,) = _BRANCH_START.unpack_from(record, at)
        at = _after(record, at + _BRANCH_START.size, objects=version - 12)
        room, n_entries, unpacked_bytes = _BRANCH_SIZES.unpack_from(record, at)
        plain = version == 12 or record[at - 1] == 0
        return _Branch(n_baskets, room, n_entries, unpacked_bytes, plain, at + _BRANCH_SIZES.size)


def _leaf(file: Bytes, record: bytes, start: int, name: str, n_entries: int) -> FlatLeaf | None:
    branch = _Branch.at(record, start)
    at = _after(record, start)
    for _ in range(3):  # The names of the class, its parent and the clones.
        at += 1 + record[at]
    kind, code = _ELEMENT.unpack_from(record, at)
    length = re.fullmatch(r"[^[]*\[(\d+)\]", name)
    base = _DTYPES.get(code - _FIXED_ARRAY if length else code)
    n = branch.n_baskets
    if kind != _MEMBER_OF_CLONES or base is None or not branch.plain or n >= branch.room:
        return None
    at = _after(record, branch.children, objects=3)  # Branches, leaves, unwritten baskets.
    sizes = np.frombuffer(record, ">i4", n, at + 1).tolist()
    edges = np.frombuffer(record, ">i8", n + 1, at + 2 + 4 * branch.room).tolist()
    positions = np.frombuffer(record, ">i8", n, at + 3 + 12 * branch.room).tolist()
    if not (edges[0] == 0 and edges[-1] == branch.n_entries == n_entries and all(positions)):
        return None
    dtype = np.dtype((base, (int(length[1]),)) if length else base)
    return FlatLeaf(file, dtype, edges, positions, sizes, branch.unpacked_bytes)


def _elements(record: bytes, at: int, wanted: Collection[str]) -> dict[str, int]:
    """By name, the TBranch part of the `wanted` TBranchElements in a TObjArray.

    Of two with one name, ROOT takes the first.
    """
    at += _HEADER.size + _TOBJECT
    at += 1 + record[at]
    count, found = int.from_bytes(record[at : at + 4]), dict[str, int]()
    at += 8
    for _ in range(count):
        size, tag = _ELEMENT_START.unpack_from(record, at)
        start = record.index(0, at + 8) + 1 if tag == _NEW_CLASS else at + 8
        element, branch, length = _VERSIONS.unpack_from(record, start)
        name = record[start + _VERSIONS.size : start + _VERSIONS.size + length].decode("latin-1")
        if name in wanted and element == _ELEMENT_VERSION and branch in _BRANCH_VERSIONS:
            found.setdefault(name, start + _HEADER.size)
            if len(found) == len(wanted):
                break
        at += 4 + (size & _BYTE_COUNT)
    return found


def _after(record: bytes, at: int, objects: int = 1) -> int:
    for _ in range(objects):
        at += 4 + (_HEADER.unpack_from(record, at)[0] & _BYTE_COUNT)
    return at
