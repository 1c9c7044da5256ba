"""The unit of selection: one part of one file, cached with its raw generator weights."""

import inspect
import math
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import astuple, dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeAlias

from hepgrove.errors import HepgroveError
from hepgrove.events.analysis import Analysis, Chunk
from hepgrove.events.cutflow import Step
from hepgrove.events.delphes import open_delphes
from hepgrove.processors.own import Script
from hepgrove.study.folder import Folder, digest
from hepgrove.study.inputs import InputFile, identity_of
from hepgrove.study.table_samples import TableReader
from hepgrove.tables import arrow

# Delphes files are split by size, which is known without opening them.
PART_BYTES = 128_000_000
Selector: TypeAlias = Analysis[Any] | TableReader


@dataclass(frozen=True)
class Part:
    selector: Selector
    file: InputFile
    number: int
    of: int
    cached: Path


def fingerprint(selector: Selector) -> str:
    """Changes with a processor's settings or source, or that of the user's modules that it uses."""
    if isinstance(selector, TableReader):
        return digest(astuple(selector))
    kinds = [kind for kind in type(selector).__mro__ if issubclass(kind, Analysis)]
    modules = list(dict.fromkeys(sys.modules[kind.__module__] for kind in kinds))
    script = Script.of(selector)
    for module in modules if script else ():  # The list grows as it is read.
        modules += [used for used in _users_modules(module) if used not in modules]
    paths = [Path(str(module.__file__)) for module in modules]
    sources = [script.text if script and p == script.path else p.read_bytes().hex() for p in paths]
    return digest(type(selector).__qualname__, sources, selector.settings.model_dump(mode="json"))


def _users_modules(module: ModuleType) -> list[ModuleType]:
    """Those that it has imported, or imported from, and that no package installed."""
    found = {}
    for value in vars(module).values():
        used = value if isinstance(value, ModuleType) else inspect.getmodule(value)
        path = Path(getattr(used, "__file__", None) or sysconfig.get_path("stdlib"))
        installed = {"site-packages", "dist-packages"} & set(path.parts)
        if used and not installed and not path.is_relative_to(sysconfig.get_path("stdlib")):
            found[used.__name__] = used
    return [used for name, used in found.items() if name.partition(".")[0] != "hepgrove"]


def split(selector: Selector, files: Sequence[InputFile], folder: Folder) -> Iterator[Part]:
    source = fingerprint(selector)
    for file in files:
        whole = isinstance(selector, TableReader)
        n_parts = 1 if whole else math.ceil(file.identity.size / PART_BYTES)
        for number in range(n_parts):
            # A table has no UUID to tell it from another of the same name, size and date.
            name = str(file.path.resolve()) if whole else file.path.name
            key = digest(source, name, astuple(file.identity), number, n_parts)
            yield Part(selector, file, number, n_parts, folder.cached("chunks", key, ".arrow"))


def check_branches(part: Part) -> None:
    if isinstance(analysis := part.selector, Analysis):
        with open_delphes(part.file.path, analysis.settings.tree, analysis.all_branches()):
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
    selector, path = part.selector, part.file.path
    if isinstance(selector, TableReader):
        yield from selector.chunks(path)
    else:
        yield from _selected(selector, part)
    if identity_of(path, is_table=isinstance(selector, TableReader)) != part.file.identity:
        raise HepgroveError(f"{path}: changed during the run: run again once it is complete")


def _selected(analysis: Analysis[Any], part: Part) -> Iterator[Chunk]:
    script = Script.of(analysis)
    with open_delphes(part.file.path, analysis.settings.tree, analysis.all_branches()) as reader:
        start, stop = (reader.n_entries * k // part.of for k in (part.number, part.number + 1))
        # An empty part still gives one chunk, with its cutflow of zeros.
        for first in range(start, stop, reader.step) or [start]:
            events = reader.read(first, min(first + reader.step, stop))
            with script.explaining() if script else nullcontext():
                chunk = analysis.run(events, first)
            yield chunk


def load(part: Part) -> Iterator[Chunk]:
    for columns, (steps, has_negative_weights) in arrow.read_batches(part.cached):
        yield Chunk(columns, tuple(Step(*step) for step in steps), has_negative_weights)
