"""Finding Delphes, its detector cards, and ours."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hepgrove.errors import HepgroveError, suggest

CARDS = Path(__file__).parent / "cards"
_PROGRAM = "DelphesPythia8"
_SOURCE = re.compile(r"^\s*source\s+[\"{]?([^\s\"}]+)", re.MULTILINE)
_MOST_CARDS = 200


@dataclass(frozen=True)
class Delphes:
    program: Path
    cards: Path

    @classmethod
    def find(cls) -> Self:
        if not (found := shutil.which(_PROGRAM)):
            raise HepgroveError(
                f"{_PROGRAM} is not on the PATH. Install Delphes and Pythia 8 with:\n"
                "  micromamba create -p ~/delphes -c conda-forge delphes pythia8\n"
                '  export PATH="$PATH:$HOME/delphes/bin"'
            )
        program = Path(found).resolve()
        # A build from source has its cards beside the program.
        beside = program.parent / "cards"
        return cls(program, beside if beside.is_dir() else program.parent.parent / "cards")

    @property
    def environment(self) -> dict[str, str]:
        """Pythia needs its data, also if nobody has activated its environment."""
        data = self.program.parent.parent / "share" / "Pythia8" / "xmldoc"
        return {**os.environ, **({"PYTHIA8DATA": str(data)} if data.is_dir() else {})}

    def detector(self, name: str) -> dict[str, str]:
        """The text of a card, then of those that it loads, by the names that they are loaded by."""
        path = Path(name) if Path(name).is_file() else self._known(name)
        texts, pending = {}, [(path.name, path)]
        for own, file in pending:  # The list grows as it is read.
            texts[own] = read_text(file)
            for used in _SOURCE.findall(texts[own]):
                found = [f for d in (path.parent, CARDS, self.cards) if (f := d / used).is_file()]
                if not found or ".." in Path(used).parts or Path(used).is_absolute():
                    raise HepgroveError(f"{file}: it loads '{used}': put that in the card's folder")
                if used not in dict(pending):
                    pending.append((used, found[0]))
            if len(pending) > _MOST_CARDS:
                raise HepgroveError(f"{path}: it loads over {_MOST_CARDS} cards: join them")
        return texts

    def _known(self, name: str) -> Path:
        paths = [*sorted(CARDS.glob("*.tcl")), *sorted(self.cards.glob("delphes_card_*.tcl"))]
        paths += sorted(self.cards.glob("*/CMS_*.tcl"))
        known = {path.stem.removeprefix("delphes_card_"): path for path in paths}
        wanted = name.lower().removesuffix(".tcl").removeprefix("delphes_card_").replace("-", "")
        for own, path in known.items():
            if own.lower() == wanted:
                return path
        raise HepgroveError(f"--detector {name}: there is no such card: {suggest(name, known)}")


def read_text(path: Path) -> str:
    """With Unix line ends and no byte-order mark, which Pythia and Tcl would misread."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise HepgroveError(f"{path}: is not UTF-8 text: save it as that") from None
