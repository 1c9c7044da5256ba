"""Cuts such as ``10 < m_sfos < 50``. They are parsed, never evaluated as code."""

import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from hepgrove.arrays import Array, Bools
from hepgrove.config import quantities
from hepgrove.errors import HepgroveError, resolve

_OPERATORS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_SPELLINGS = {"≤": "<=", "≥": ">=", "≠": "!=", "=": "=="}
_SPLIT = re.compile(f"({'|'.join([*_OPERATORS, *_SPELLINGS])})")


@dataclass(frozen=True)
class Comparison:
    left: str | float
    sign: str
    right: str | float


@dataclass(frozen=True)
class Region:
    """Comparisons of columns and numbers, all of which an event must meet."""

    comparisons: tuple[Comparison, ...]

    @classmethod
    def parse(cls, cuts: Iterable[str], columns: Iterable[str]) -> Self:
        columns = list(columns)
        return cls(tuple(found for cut in cuts for found in _comparisons(cut, columns)))

    def passes(self, table: Mapping[str, Array]) -> Bools:
        def value(operand: str | float) -> Array | float:
            return table[operand].astype(np.float64) if isinstance(operand, str) else operand

        masks = [_OPERATORS[c.sign](value(c.left), value(c.right)) for c in self.comparisons]
        return np.asarray(np.logical_and.reduce(masks))


def _comparisons(cut: str, columns: list[str]) -> list[Comparison]:
    unreadable = HepgroveError(
        f"cannot read the cut '{cut}': write it like 'met > 100' or '10 < m_sfos < 50', "
        "in GeV without the unit; several go in brackets, like [met > 100, mt < 80]"
    )
    parts = [part.strip() for part in _SPLIT.split(quantities.plain(cut))]
    operands: list[str | float] = []
    for part in parts[::2]:
        if re.fullmatch(quantities.NUMBER, part):
            operands.append(quantities.number(part))
        elif part.isidentifier():
            operands.append(resolve(part, columns, "feature"))
        else:
            raise unreadable
    signs = [_SPELLINGS.get(sign, sign) for sign in parts[1::2]]
    pairs = list(pairwise(operands))
    if not pairs or any(isinstance(a, float) and isinstance(b, float) for a, b in pairs):
        raise unreadable
    if len(signs) > 1 and {sign[0] for sign in signs} not in ({"<"}, {">"}):
        raise unreadable
    return [Comparison(a, sign, b) for (a, b), sign in zip(pairs, signs, strict=True)]
