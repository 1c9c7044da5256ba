"""The unit of selection: one part of one file, cached with its raw generator weights."""

import math
import sys
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, TypeAlias

from hepgrove.errors import HepgroveError
from hepgrove.events.analysis import Analysis, Chunk
from hepgrove.events.cutflow import Step
from hepgrove.events.delphes import open_delphes
from hepgrove.processors.own import Script
from hepgrove.study.folder import Folder, digest, lasting_digest
from hepgrove.study.inputs import InputFile, identity_of
from hepgrove.study.olympics import OlympicsReader
from hepgrove.study.table_samples import TableReader
from hepgrove.tables import arrow

# Delphes files are split by size, which is known without opening them.
PART_BYTES = 128_000_000
_PARTICLES = ""  # No other column can have this name.
Selector: TypeAlias = Analysis[Any] | TableReader | OlympicsReader


@dataclass(frozen=True)
class Part:
    selector: Selector
    file: InputFile
    number: int
    of: int
    cached: Path


def fingerprint(selector: Selector) -> str:
    """Changes with a processor's settings or source, or that of the user's modules that it uses."""
    if not isinstance(selector, Analysis):
        return digest(astuple(selector))
    kinds = [kind for kind in type(selector).__mro__ if issubclass(kind, Analysis)]
    paths = dict.fromkeys(str(sys.modules[kind.__module__].__file__) for kind in kinds)
    script = Script.of(selector)
    sources = [
        script.text if script and p == script.path else Path(p).read_bytes().hex() for p in paths
    ]
    settings = selector.settings.model_dump(mode="json")
    return digest(type(selector).__qualname__, sources, helper_keys(selector), settings)


def helper_keys(analysis: Analysis[Any] | None) -> dict[str, str]:
    """By name, a key for the text of each module of the user's that the analysis imports."""
    script = Script.of(analysis)
    return {own.name: lasting_digest(own.text) for own in script.helpers} if script else {}


def split(selector: Selector, files: Sequence[InputFile], folder: Folder) -> Iterator[Part]:
    source = fingerprint(selector)
    for file in files:
        whole = not isinstance(selector, Analysis)
        n_parts = 1 if whole else math.ceil(file.identity.size / PART_BYTES)
        for number in range(n_parts):
            # A table has no UUID to tell it from another of the same name, size and date.
            name = file.location.canonical if whole else file.location.parts[-1]
            key = digest(source, name, astuple(file.identity), number, n_parts)
            yield Part(selector, file, number, n_parts, folder.cached("chunks", key, ".arrow"))


def lacking(part: Part) -> str:
    """Why its file cannot be opened with the analysis's branches, if it cannot."""
    if isinstance(analysis := part.selector, Analysis):
        try:
            with open_delphes(part.file.location, analysis.settings.tree, analysis.all_branches()):
                pass
        except HepgroveError as error:
            return str(error)
    return ""


def select_part(part: Part) -> None:
    arrow.write_batches(
        part.cached,
        (
            (_stored(chunk), [list(map(astuple, chunk.cutflow)), chunk.has_negative_weights])
            for chunk in _chunks(part)
        ),
    )


def _stored(chunk: Chunk) -> dict[str, Any]:
    return chunk.columns | ({} if chunk.particles is None else {_PARTICLES: chunk.particles})


def _chunks(part: Part) -> Iterator[Chunk]:
    selector, location = part.selector, part.file.location
    if not isinstance(selector, Analysis):
        with location.on_disk() as path:
            yield from selector.chunks(path)
    else:
        yield from _selected(selector, part)
    if identity_of(location, is_table=not isinstance(selector, Analysis)) != part.file.identity:
        raise HepgroveError(f"{location}: changed during the run: run again once it is complete")


def _selected(analysis: Analysis[Any], part: Part) -> Iterator[Chunk]:
    script = Script.of(analysis)
    with open_delphes(
        part.file.location, analysis.settings.tree, analysis.all_branches()
    ) as reader:
        start, stop = (reader.n_entries * k // part.of for k in (part.number, part.number + 1))
        # An empty part still gives one chunk, with its cutflow of zeros.
        for first in range(start, stop, reader.step) or [start]:
            events = reader.read(first, min(first + reader.step, stop))
            with script.explaining() if script else nullcontext():
                chunk = analysis.run(events, first)
            yield chunk


def load(part: Part, *, counts_only: bool = False) -> Iterator[Chunk]:
    for columns, (steps, has_negative_weights) in arrow.read_batches(
        part.cached, notes_only=counts_only
    ):
        particles = columns.pop(_PARTICLES, None)
        yield Chunk(columns, tuple(Step(*step) for step in steps), has_negative_weights, particles)
