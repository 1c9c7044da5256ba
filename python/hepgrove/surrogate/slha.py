"""Numbers from SLHA1 and SLHA2 spectrum files. What is doubtful is refused, never guessed."""

import gzip
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Self, TypeAlias

from hepgrove.config import quantities
from hepgrove.errors import HepgroveError, blaming, decoding

MAX_BYTES = 20_000_000
_MOST_REPEATS = 1000  # Of one block.
_NAME = re.compile(rb"block[ \t]+([^\s#]+)([^\n#]*)[^\n]*")
_BODY = re.compile(rb"(?:\n(?![ \t]*(?:block|decay|xsection|<))[^\n]*)*")
_SCALE = re.compile(rb"q\s*=\s*(\S+)")
_ENTRY = re.compile(r"(\w+)((?::-?\d+)*)")
Indices: TypeAlias = tuple[int, ...]


class _Absent(Exception):
    pass


class Spectrum:
    """Only the blocks that are asked for are parsed: most of a file is decay tables."""

    def __init__(self, data: bytes) -> None:
        text = data.removeprefix(b"\xef\xbb\xbf").lower()
        self._text = text = text.replace(b"\r", b"\n") if b"\r" in text else text
        self._places: dict[str, list[re.Match[bytes]]] = {}
        self._parsed: dict[str, list[tuple[float | None, dict[Indices, list[bytes]]]]] = {}
        for found in _NAME.finditer(text):
            if not text[text.rfind(b"\n", 0, found.start()) + 1 : found.start()].strip():
                self._places.setdefault(found[1].decode("latin-1"), []).append(found)

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file, decoding("its contents"):
            data = (gzip.open(file) if path.suffix.lower() == ".gz" else file).read(MAX_BYTES + 1)  # noqa: SIM115
        if len(data) > MAX_BYTES:
            raise HepgroveError(f"an SLHA file can have {MAX_BYTES:,} bytes: is this one?")
        return cls(data)

    @property
    def has_blocks(self) -> bool:
        return bool(self._places)

    def require_valid(self) -> None:
        if not self.has_blocks:
            raise HepgroveError("has no line that starts with BLOCK: give SLHA, as UTF-8 text")
        for header in self._places.get("spinfo", ()):
            for words in self._lines(header):
                if words[0] == b"4":
                    reason = b" ".join(words[1:]).decode(errors="replace")[:100]
                    raise HepgroveError(
                        f"its generator marks it as invalid (SPINFO 4: {reason!r}): leave it out"
                    )

    def entry(self, block: str, *indices: int) -> float:
        found = [(q, texts) for q, own in self._blocks(block) if (texts := own.get(indices))]
        if not found:
            raise _Absent
        if len({scale for scale, _ in found}) > 1:
            chosen = self._susy_scale(block, [scale for scale, _ in found])
            found = [(scale, texts) for scale, texts in found if scale == chosen]
        values = {_number(text, block, indices) for _, texts in found for text in texts}
        if len(values) > 1:
            raise HepgroveError(f"{_spelt(block, indices)} has two values: remove one")
        return values.pop()

    def _lines(self, header: re.Match[bytes]) -> list[list[bytes]]:
        body = _BODY.match(self._text, header.end())
        lines = body[0].split(b"\n") if body else []
        return [words for line in lines if (words := line.partition(b"#")[0].split())]

    def _blocks(self, name: str) -> list[tuple[float | None, dict[Indices, list[bytes]]]]:
        if name not in self._parsed:
            if len(headers := self._places.get(name, [])) > _MOST_REPEATS:
                raise HepgroveError(f"has over {_MOST_REPEATS} blocks {name.upper()}: split it")
            self._parsed[name] = [self._parse(name, header) for header in headers]
        return self._parsed[name]

    def _parse(
        self, name: str, header: re.Match[bytes]
    ) -> tuple[float | None, dict[Indices, list[bytes]]]:
        entries: dict[Indices, list[bytes]] = {}
        for words in self._lines(header):
            try:
                entries.setdefault(tuple(map(int, words[:-1])), []).append(words[-1])
            except ValueError:
                line = b" ".join(words).decode(errors="replace")[:60]
                raise HepgroveError(
                    f"block {name.upper()} has the line {line!r}: write indices, one number, and "
                    "# before a comment"
                ) from None
        scale = _SCALE.search(header[2])
        return scale and _number(scale[1], f"the scale of {name}", ()), entries

    def _susy_scale(self, block: str, scales: Sequence[float | None]) -> float:
        """The one of `scales` near the geometric mean of the stop masses."""
        if block != "mass":
            try:
                mean = math.sqrt(abs(self.entry("mass", 1000006) * self.entry("mass", 2000006)))
            except _Absent:
                mean = 0
            if near := [scale for scale in scales if scale and mean / 2 < scale < 2 * mean]:
                return min(near, key=lambda scale: abs(math.log(scale / mean)))
        raise HepgroveError(
            f"block {block.upper()} is given at several scales, none of them near the stop "
            "masses: keep one"
        )


def _spelt(block: str, indices: Indices) -> str:
    return " ".join([block.upper(), *map(str, indices)])


def _number(text: bytes, block: str, indices: Indices) -> float:
    with suppress(ValueError):  # The quick way, which would also take 1_000.
        if math.isfinite(value := float(text)) and b"_" not in text:
            return value
    try:
        return quantities.number(text.decode(errors="replace"))
    except ValueError as error:
        raise HepgroveError(f"{_spelt(block, indices)}: {error}") from None


def _root(block: str, generation: int, spectrum: Spectrum) -> float:
    """A negative square gives a negative mass, as in SLHA1."""
    square = spectrum.entry(block, generation, generation)
    return math.copysign(math.sqrt(abs(square)), square)


def _trilinear(kind: str, spectrum: Spectrum) -> float:
    return spectrum.entry(f"t{kind}", 3, 3) / spectrum.entry(f"y{kind}", 3, 3)


def _ratio_of_vevs(spectrum: Spectrum) -> float:
    """SARAH's spectra give these, and Bμ, in place of tan β and m_A²."""
    return spectrum.entry("hmix", 103) / spectrum.entry("hmix", 102)


def _pseudoscalar_from_b_mu(spectrum: Spectrum) -> float:
    ratio = _ratio_of_vevs(spectrum)
    return spectrum.entry("hmix", 101) * (ratio + 1 / ratio)


# An input's block and indices, and another way to find it.
_Recipe: TypeAlias = tuple[str, Indices, Callable[[Spectrum], float] | None]
_SFERMIONS = {"L": 31, "E": 34, "Q": 41, "U": 44, "D": 47}
PMSSM: dict[str, _Recipe] = {
    **{f"M{i}": ("msoft", (i,), None) for i in (1, 2, 3)},
    **{
        f"m{kind}{i}": ("msoft", (first + i - 1,), partial(_root, f"ms{kind.lower()}2", i))
        for kind, first in _SFERMIONS.items()
        for i in (1, 3)
    },
    **{
        name: (f"a{kind}", (3, 3), partial(_trilinear, kind))
        for name, kind in (("At", "u"), ("Ab", "d"), ("Atau", "e"))
    },
    "mu": ("hmix", (1,), None),
    "MA2": ("hmix", (4,), _pseudoscalar_from_b_mu),
    "tanbeta": ("hmix", (2,), _ratio_of_vevs),
}


@cache
def _recipe(name: str) -> _Recipe:
    for known, recipe in PMSSM.items():
        if known.lower() == name.lower():
            return recipe
    if ":" not in name or not (found := _ENTRY.fullmatch(name.removesuffix(":"))):
        raise HepgroveError(
            f"SLHA has no place for the input '{name}': give a table, or train on inputs named "
            "like MASS:1000021"
        )
    return found[1].lower(), tuple(map(int, found[2].split(":")[1:])), None


def read(path: Path, names: Sequence[str]) -> list[float]:
    """The inputs `names`: those of `PMSSM`, or a block and indices like ``NMIX:1:2``."""
    with blaming(path):
        spectrum = Spectrum.read(path)
        spectrum.require_valid()
        values, absent = [], []
        for name in names:
            block, indices, other = _recipe(name)
            try:
                try:
                    values.append(spectrum.entry(block, *indices))
                except _Absent:
                    if other is None:
                        raise
                    values.append(other(spectrum))
            except (_Absent, ZeroDivisionError):
                absent.append(name if ":" in name else f"{name} ({_spelt(block, indices)})")
        if absent:
            raise HepgroveError(f"lacks {', '.join(absent)}: give a full spectrum")
    return values
