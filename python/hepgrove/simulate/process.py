"""What Pythia is to generate: a card, perhaps with a spectrum or an LHE file, at some points."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np

from hepgrove.config import quantities
from hepgrove.config.cuts import Region
from hepgrove.config.expressions import Expression, Unreadable
from hepgrove.errors import HepgroveError, blaming, resolve
from hepgrove.simulate.programs import CARDS, read_text
from hepgrove.tables import formats

MAX_POINTS = 10_000
_PLACEHOLDER = re.compile(r"\$\{([^}\n]*)\}")
_NAME = re.compile(r"(?<![\w.])(?!(?:and|or|not)\b)[A-Za-z_]\w*\b(?!\s*\()")
_DIRECTIVE = re.compile(r"(?mi)^\s*[!#][ \t]*(role|group|require|branching.ratio)[ \t]*[:=](.*)")
_DECAY = re.compile(r"(?mi)^\s*(\d+):(?:\d+:)?(?:on|off)(?:Mode|If|Pos|Neg|eChannel)")
_RESONANCES = {6, *range(23, 26), *range(32, 43)}
_INCLUDE = re.compile(r"(?mi)^[ \t]*include[ \t=]+(\S+).*")
_SUBRUN = re.compile(r"(?mi)^\s*Main:subrun")
_DEEPEST_INCLUDE = 5
_LHE_ENDINGS = re.compile(r"\.lhef?(\.gz)?$", re.IGNORECASE)
Point = Mapping[str, float]


@dataclass(frozen=True)
class Process:
    name: str
    card: str
    slha: str | None
    lhe: Path | None
    folder: Path  # From which the card's other paths start.

    @classmethod
    def load(cls, given: str, more: Path | None, slha: Path | None) -> Self:
        """`given` is a recipe, a card or an LHE file. The card `more` is read after it."""
        path, lhe = Path(given), None
        if not path.is_file():
            if path.suffix or len(path.parts) > 1:
                raise HepgroveError(f"{path}: there is no such file: give a card or an LHE file")
            path = CARDS / f"{resolve(given, recipes(), 'recipe')}.cmnd"
        cards = [path, more] if more else [path]
        if _LHE_ENDINGS.search(path.name):
            lhe, cards = path, cards[1:]
        texts = list(map(_card_text, cards))
        named_slha = named_lhe = None
        for card, text in zip(cards, texts, strict=True):
            named_slha = _file_under("SLHA:file", text, card) or named_slha
            # Every job would otherwise shower the same first events of that file.
            named_lhe = _file_under("Beams:LHEF", text, card) or named_lhe
        spectrum, lhe = slha or named_slha, lhe or named_lhe
        added = texts[-1] if more else ""
        new_spectrum = path.parent == CARDS and (slha or _file_under("SLHA:file", added, path))
        if cards[:1] == [path] and (new_spectrum or _DECAY.search(added)):
            texts[0] = re.sub("(?i)branching.ratio", "", texts[0])  # It was for other decays.
        name = _LHE_ENDINGS.sub("", path.name) if lhe == path else path.stem
        folder = (cards[-1] if cards else path).absolute().parent
        return cls(name, "\n".join(texts), spectrum and read_text(spectrum), lhe, folder)

    @property
    def settings(self) -> list[str]:
        """The card's lines that Pythia acts on."""
        return [line.strip() for line in self.card.splitlines() if line.strip()[:1] not in "!#"]

    def directives(self, key: str) -> list[str]:
        found = _DIRECTIVE.findall(self.card)
        return [value.strip() for own, value in found if own[:4].lower() == key[:4]]

    @property
    def branching_ratio(self) -> float:
        """What Pythia's cross-section leaves out: most forced decays."""
        with blaming(self.name):
            if given := self.directives("branching_ratio"):
                try:
                    return quantities.fraction(given[-1])
                except ValueError as error:
                    raise HepgroveError(f"branching_ratio: {error}") from None
            forced = {*map(int, _DECAY.findall(self.card))}
            if forced - _RESONANCES or (forced and (self.slha or self.lhe)):
                raise HepgroveError(
                    "the card forces decays that Pythia's cross-section leaves out: add a line "
                    "like '! branching_ratio: 0.0146' to it, or to a --card"
                )
        return 1.0

    @property
    def parameters(self) -> list[str]:
        """Those that its placeholders use."""
        texts = [*self.directives("require"), *_PLACEHOLDER.findall(f"{self.card}{self.slha}")]
        return list(dict.fromkeys(name for text in texts for name in _NAME.findall(text)))

    def allows(self, point: Point) -> bool:
        cuts = self.directives("require")
        return not cuts or bool(Region.parse(cuts, point).passes(_as_table(point)).all())

    def at(self, point: Point) -> Self:
        def value(placeholder: re.Match[str]) -> str:
            try:
                found = Expression.parse(placeholder[1], point).values(_as_table(point)).item()
            except Unreadable:
                found = math.nan
            if not math.isfinite(found):
                raise HepgroveError(
                    f"{self.name}: {placeholder[0]} has no value: write a formula of the "
                    "parameters, like ${m_nlsp - m_lsp}"
                )
            return f"{found:.12g}"

        slha = self.slha and _PLACEHOLDER.sub(value, self.slha)
        return replace(self, card=_PLACEHOLDER.sub(value, self.card), slha=slha)


def recipes() -> dict[str, str]:
    """Each with the first line of its card."""
    cards = sorted(CARDS.glob("*.cmnd"))
    return {card.stem: read_text(card).partition("\n")[0].lstrip("! ") for card in cards}


def points_of(process: Process, grid: Sequence[str], table: Path | None) -> list[Point]:
    """Every combination of the rows of `table` and the values of each ``name=values``."""
    names = process.parameters
    axes = {}
    for text in grid:
        name, _, values = (part.strip() for part in text.partition("="))
        with blaming(f"--grid {text}"):
            if (name := resolve(name, names, "placeholder")) in axes:
                raise HepgroveError("it is given twice: join the values with commas")
            axes[name] = [value for part in values.split(",") for value in _values(part)]
    rest, rows = [name for name in names if name not in axes], [()]
    if table:
        if not rest:
            raise HepgroveError(f"--points {table}: no placeholder is left for it: remove it")
        rows = []
        for batch in formats.read(table, numeric=rest, others=False):
            with blaming(table):
                columns = [formats.numbers(batch, name, np.float64).tolist() for name in rest]
            rows += zip(*columns, strict=True)
        if not rows or not np.isfinite(rows).all():
            raise HepgroveError(f"{table}: has no rows, or an empty cell: give every value")
    elif rest:
        raise HepgroveError(
            f"{process.name} needs {' and '.join(rest)}: add, for example, --grid {rest[0]}=400,600"
        )
    if len(rows) * math.prod(map(len, axes.values())) > MAX_POINTS:
        raise HepgroveError(f"the grid has over {MAX_POINTS:,} points: make it coarser")
    combined = dict.fromkeys((*row, *more) for row in rows for more in product(*axes.values()))
    points = (dict(zip([*rest, *axes], values, strict=True)) for values in combined)
    return [{name: point[name] for name in names} for point in points]


def _values(text: str) -> list[float]:
    """A number, or ``first:last:step``."""
    try:
        first, *more = map(quantities.number, text.split(":"))
    except ValueError as error:
        raise HepgroveError(str(error)) from None
    if not more:
        return [first]
    if len(more) != 2 or more[1] <= 0 or not 0 <= (more[0] - first) / more[1] < MAX_POINTS:
        raise HepgroveError("write a range as first:last:step, like 400:1000:200")
    steps = math.floor((more[0] - first) / more[1] + 1e-9)
    return [float(f"{first + i * more[1]:.12g}") for i in range(steps + 1)]


def _as_table(point: Point) -> dict[str, np.ndarray]:
    return {name: np.array([value]) for name, value in point.items()}


def _card_text(path: Path, depth: int = 0) -> str:
    """With the cards that it includes in place, so that an edit to those shows too."""
    if _SUBRUN.search(text := read_text(path)):
        raise HepgroveError(f"{path}: subruns would all get one seed: give each a card of its own")
    if depth > _DEEPEST_INCLUDE:
        raise HepgroveError(f"{path}: includes go over {_DEEPEST_INCLUDE} deep: join the cards")
    return _INCLUDE.sub(lambda line: _card_text(path.parent / line[1], depth + 1), text)


def _file_under(setting: str, text: str, card: Path) -> Path | None:
    """The file that a card names last."""
    found = re.findall(rf"^\s*{setting}[\s=]+([^\s!#]+)", text, re.MULTILINE | re.IGNORECASE)
    return card.parent / found[-1] if found and found[-1].lower() != "void" else None
