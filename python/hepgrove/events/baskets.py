"""Two short cuts through uproot, which together make reading several times faster.

uproot spends 0.4 ms on each of a tree's hundreds of branches when it opens it, and 0.15 ms on
each of their small baskets. Here it parses only the branches asked for, and plain zlib baskets of
numbers are decoded directly. uproot reads every other kind of basket.
"""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, BinaryIO

import deflate
import numpy as np
import uproot

from hepgrove.arrays import Array

_KEY = struct.Struct(">ihi4xh")  # Bytes on disk, version, bytes unpacked, length of the key.
_BASKET = struct.Struct(">iix")  # Ends the key: entries, and the end of the values.
_ZLIB_HEADER = 9
_BYTE_COUNT = 0x3FFFFFFF
# Byte counts and versions of TBranchElement, TBranch and TNamed, and a TObject, precede the name.
_NAME_AT = 3 * 6 + 10
_NEW_CLASS = b"\xff\xff\xff\xffT"


@dataclass(frozen=True)
class SkippedBranch:
    name: str

    def member(self, _: str) -> str:
        """uproot asks a branch for its name, and nothing else, while it builds the tree."""
        return self.name


def classes_reading_only(wanted: Collection[str]) -> dict[str, Any]:
    """uproot's ``custom_classes`` for a file of which only these branches will be read."""
    standard = uproot.classes["TBranchElement"]
    parents = {name.partition(".")[0] for name in wanted}

    class Selective(standard):  # type: ignore[misc, valid-type]
        previous = ""

        @classmethod
        def read(cls, chunk: Any, cursor: Any, *rest: Any, **options: Any) -> Any:
            start = cursor.index - chunk.start
            size = 4 + (int.from_bytes(chunk.raw_data[start : start + 4]) & _BYTE_COUNT)
            data = chunk.raw_data[start : start + size].tobytes()
            name = data[_NAME_AT + 1 :][: data[_NAME_AT]].decode(errors="replace")
            # A collection's first leaf defines its counter, and the first object of any class
            # defines that class. Later branches refer back to both.
            defines = (cls.previous in parents and "." in name) or _NEW_CLASS in data
            cls.previous = name
            if name in wanted or name in parents or defines:
                return standard.read(chunk, cursor, *rest, **options)
            cursor.skip(size)
            return SkippedBranch(name)

    return {**uproot.classes, "TBranchElement": Selective}


def read_values(
    file: BinaryIO, branch: Any, dtype: np.dtype[Any], start: int, stop: int, *, with_counts: bool
) -> tuple[Array, Array | None]:
    """The values of entries [start, stop) of a branch of lists of `dtype`, and each list's size."""
    edges = branch.entry_offsets
    values, counts = [], []
    for number in range(bisect_right(edges, start) - 1, bisect_left(edges, stop)):
        data, offsets, origin = _basket(file, branch, number)
        if len(offsets) != edges[number + 1] - edges[number]:
            raise ValueError(f"basket {number} has the wrong number of entries")
        first, last = max(start - edges[number], 0), stop - edges[number]
        end = int(offsets[last]) - origin if last < len(offsets) else len(data)
        values.append(np.frombuffer(data[int(offsets[first]) - origin : end], dtype=dtype))
        if with_counts:
            counts.append(np.diff(offsets[first:last].astype(np.int32), append=end + origin))
    native = np.concatenate(values, dtype=dtype.base.newbyteorder("="))
    return native, np.concatenate(counts) // dtype.itemsize if with_counts else None


def _basket(file: BinaryIO, branch: Any, number: int) -> tuple[memoryview, Array, int]:
    """A basket's values, where each entry starts, and what those positions are counted from."""
    if number < branch.num_baskets - len(branch.embedded_baskets):
        file.seek(int(branch.member("fBasketSeek")[number]))
        stored = memoryview(file.read(int(branch.member("fBasketBytes")[number])))
        on_disk, _, unpacked, key = _KEY.unpack_from(stored)
        entries, end = _BASKET.unpack_from(stored, key - _BASKET.size)
        one_block = int.from_bytes(stored[key + 6 : key + _ZLIB_HEADER], "little") == unpacked
        if on_disk - key != unpacked and stored[key : key + 2] == b"ZL" and one_block:
            data = memoryview(deflate.zlib_decompress(stored[key + _ZLIB_HEADER :], unpacked))
            offsets = np.frombuffer(data, dtype=">i4", count=entries, offset=end - key + 4)
            return data[: end - key], offsets, key
    basket = branch.basket(number)
    return memoryview(basket.data), basket.byte_offsets[:-1], 0
