"""The unit of selection: one part of one file, cached with its raw generator weights."""

import inspect
import math
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from hepgrove.errors import HepgroveError
from hepgrove.events.analysis import Analysis, Chunk
from hepgrove.events.cutflow import Step
from hepgrove.events.delphes import identify, open_delphes
from hepgrove.study.folder import Folder, digest
from hepgrove.study.inputs import InputFile
from hepgrove.tables import arrow

# Files are split by size, which is known without opening them.
PART_BYTES = 128_000_000


@dataclass(frozen=True)
class Part:
    analysis: Analysis[Any]
    file: InputFile
    number: int
    of: int
    cached: Path


def fingerprint(analysis: Analysis[Any]) -> str:
    """Changes with the processor's settings or source."""
    kinds = [kind for kind in type(analysis).__mro__ if issubclass(kind, Analysis)]
    sources = [Path(inspect.getfile(kind)).read_text(encoding="utf-8") for kind in kinds]
    return digest(type(analysis).__qualname__, sources, analysis.settings.model_dump(mode="json"))


def split(
    analysis: Analysis[Any], source: str, files: Sequence[InputFile], folder: Folder
) -> Iterator[Part]:
    for file in files:
        n_parts = math.ceil(file.identity.size / PART_BYTES)
        for number in range(n_parts):
            key = digest(source, file.path.name, astuple(file.identity), number, n_parts)
            yield Part(analysis, file, number, n_parts, folder.cached("chunks", key, ".arrow"))


def check_branches(part: Part) -> None:
    with open_delphes(part.file.path, part.analysis.settings.tree, part.analysis.all_branches()):
        pass


def select_part(part: Part) -> None:
    arrow.write_batches(
        part.cached,
        (
            (chunk.columns, [list(map(astuple, chunk.cutflow)), chunk.has_negative_weights])
            for chunk in _chunks(part)
        ),
    )


def _chunks(part: Part) -> Iterator[Chunk]:
    analysis, path = part.analysis, part.file.path
    with open_delphes(path, analysis.settings.tree, analysis.all_branches()) as reader:
        start, stop = (reader.n_entries * k // part.of for k in (part.number, part.number + 1))
        # An empty part still gives one chunk, with its cutflow of zeros.
        for first in range(start, stop, reader.step) or [start]:
            yield analysis.run(reader.read(first, min(first + reader.step, stop)), first)
    if identify(path) != part.file.identity:
        raise HepgroveError(f"{path}: changed during the run: run again once it is complete")


def load(part: Part) -> Iterator[Chunk]:
    for columns, (steps, has_negative_weights) in arrow.read_batches(part.cached):
        yield Chunk(columns, tuple(Step(*step) for step in steps), has_negative_weights)
