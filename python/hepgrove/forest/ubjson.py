"""The part of Universal Binary JSON that XGBoost writes.

XGBoost's own reader trusts the sizes in a file, so a damaged one can crash the process.
"""

from typing import Any

import numpy as np

_NUMBERS = {
    ord(marker): np.dtype(">" + code)
    for marker, code in zip("iUIlLdD", ("i1", "u1", "i2", "i4", "i8", "f4", "f8"), strict=True)
}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_MAX_DEPTH = 20


def loads(data: bytes) -> Any:
    """Raises ValueError, KeyError or IndexError on bad data. Typed arrays become NumPy's."""
    at = 0

    def skip(marker: str) -> bool:
        nonlocal at
        found = data[at] == ord(marker)
        at += found
        return found

    def byte() -> int:
        nonlocal at
        at += 1
        return data[at - 1]

    def numbers(marker: int, count: int) -> Any:
        nonlocal at
        found = np.frombuffer(data, _NUMBERS[marker], count, at)
        at += found.nbytes
        return found

    def size() -> int:
        found = int(numbers(byte(), 1)[0])
        if not 0 <= found <= len(data) - at:
            raise ValueError("a size is beyond the end")
        return found

    def text() -> str:
        return bytes(numbers(ord("U"), size())).decode()

    def value(depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise ValueError("nested too deeply")
        if skip("{"):
            entries = {}
            while not skip("}"):
                key = text()
                entries[key] = value(depth + 1)
            return entries
        if skip("["):
            marker = byte() if skip("$") else None
            if not skip("#"):
                raise ValueError("an array has no size")
            return numbers(marker, size()) if marker else [value(depth + 1) for _ in range(size())]
        if skip("S"):
            return text()
        marker = byte()
        return _CONSTANTS[marker] if marker in _CONSTANTS else numbers(marker, 1)[0].item()

    return value(0)
