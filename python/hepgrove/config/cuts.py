"""Cuts such as ``10 < m_sfos < 50``."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from hepgrove.arrays import Array, Bools
from hepgrove.config.expressions import Expression, Unreadable
from hepgrove.errors import HepgroveError


@dataclass(frozen=True)
class Region:
    """Cuts that an event must all pass. It fails one that rests on a missing value."""

    cuts: tuple[Expression, ...]

    @classmethod
    def parse(cls, cuts: Iterable[str], columns: Iterable[str]) -> Self:
        columns = list(columns)
        return cls(tuple(_parse(cut, columns) for cut in cuts))

    @property
    def columns(self) -> list[str]:
        return [name for cut in self.cuts for name in cut.columns]

    def each(self, table: Mapping[str, Array]) -> list[Bools]:
        return [cut.values(table) == 1 for cut in self.cuts]

    def passes(self, table: Mapping[str, Array]) -> Bools:
        return np.asarray(np.logical_and.reduce(self.each(table)))

    def is_unknown(self, table: Mapping[str, Array]) -> Bools:
        """The events that might pass, but for a missing value."""
        might = np.logical_and.reduce([cut.values(table) != 0 for cut in self.cuts])
        return np.asarray(might & ~self.passes(table))


def _parse(cut: str, columns: list[str]) -> Expression:
    with suppress(Unreadable):
        if (expression := Expression.parse(cut, columns)).is_condition:
            return expression
    raise HepgroveError(
        f"cannot read the cut '{cut}': write it like 'met > 100' or '10 < m_sfos < 50', "
        "in GeV without the unit; several go in brackets, like [met > 100, mt < 80], and one "
        "with a comma in quotes"
    )
