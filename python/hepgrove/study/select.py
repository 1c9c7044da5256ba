"""The first stage: from Delphes files to normalised feature tables and cutflows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, blaming, raise_all
from hepgrove.events.cutflow import add_steps
from hepgrove.execution.executor import Executor
from hepgrove.particles import Particles
from hepgrove.processors.own import Script
from hepgrove.study import chunks
from hepgrove.study.chunks import Part
from hepgrove.study.columns import Recipe
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.olympics import OlympicsReader
from hepgrove.study.plan import Plan
from hepgrove.study.results import CutCount, Cutflows, SampleSummary
from hepgrove.study.table_samples import TableReader
from hepgrove.tables import arrow

_TRIED_FIRST = 3
_IDENTIFYING_COLUMNS = 4
_SECONDS_PER_FILE, _SECONDS_PER_BYTE = 0.025, 2e-9


@dataclass(frozen=True)
class Table:
    """A published table. Equal keys mean equal contents."""

    path: Path
    key: str
    scale: float = 1.0  # Of its weights, for another luminosity.
    particles: Path | None = None

    def read(self, *names: str) -> dict[str, Array]:
        columns = arrow.read_parquet(self.path, names)
        return {n: self.scale * v if n == "weight" else v for n, v in columns.items()}


@dataclass(frozen=True)
class Selection:
    tables: Mapping[str, Table]
    cutflows: Cutflows


def select(plan: Plan, folder: Folder, executor: Executor) -> Selection:
    parts = {
        name: list(chunks.split(_selector(plan, name), files, folder))
        for name, files in plan.inputs.items()
    }
    _select_missing(list(parts.values()), plan.bad_files, executor)

    summaries, tables, outputs = {}, {}, {}
    for name, own in parts.items():
        with blaming(f"{plan.study.path.name}: samples.{name}"):
            summaries[name], scale = _summarise(plan, name, own)
        key = digest([(part.file.label, part.cached.name) for part in own], scale, plan.recipe.key)
        tables[name] = Table(folder.table(name), key)
        if plan.has_particles:
            tables[name] = Table(folder.table(name), key, particles=folder.particles(name))
            write = partial(arrow.write_particles, parts=_particles(own, plan.recipe))
            outputs[folder.particles(name)] = Output(key, write)
        rows = _rows(own, plan.recipe, scale)
        write = partial(arrow.write_parquet, parts=rows, note={"sample": name})
        outputs[tables[name].path] = Output(key, write)
    if script := Script.of(plan.analysis):
        outputs[folder.script] = Output.of_text(digest(script.text), lambda: script.text)
    cutflows = Cutflows(luminosity_per_fb=plan.study.luminosity, samples=summaries)
    text = cutflows.model_dump_json(indent=1)
    folder.publish("select", outputs | {folder.cutflow: Output.of_text(digest(text), lambda: text)})
    return Selection(tables, cutflows)


def _selector(plan: Plan, name: str) -> chunks.Selector:
    sample = plan.study.samples[name]
    if plan.analysis and sample.is_hdf5:
        others = {"signal": plan.study.backgrounds, "background": plan.study.signals}
        taken = {
            f.location.canonical
            for other in others.get(sample.role, ())
            for f in plan.inputs[other]
        }
        is_shared = any(file.location.canonical in taken for file in plan.inputs[name])
        return OlympicsReader(plan.given, sample.role, plan.analysis.settings.jet_pt, is_shared)
    if plan.analysis and sample.weight is None:
        return plan.analysis
    return TableReader(plan.given, sample.weight_column, sample.tree, plan.study.missing)


def _select_missing(
    samples: Sequence[Sequence[Part]], bad_files: Sequence[str], executor: Executor
) -> None:
    """A wrong setting would fail in every file, so a few of each sample are tried first."""
    missing = [[part for part in parts if not part.cached.exists()] for parts in samples]
    problems: list[str] = []
    for parts, whole in zip(missing, samples, strict=True):
        firsts = list(islice((part for part in parts if part.number == 0), _TRIED_FIRST))
        found = list(takewhile(bool, map(chunks.lacking, firsts)))
        # If others are selected already, it is not the setting.
        if len(found) == len(firsts) and len(parts) == len(whole):
            problems += found[:1]
    if problems:
        raise_all([*bad_files, *problems])
    jobs = list({part.cached: part for parts in missing for part in parts}.values())
    seconds = sum(_SECONDS_PER_FILE + _SECONDS_PER_BYTE * j.file.identity.size / j.of for j in jobs)
    executor.run(chunks.select_part, jobs, label="Selecting", seconds=seconds, problems=bad_files)


def _summarise(plan: Plan, name: str, parts: Sequence[Part]) -> tuple[SampleSummary, float]:
    """The sample's cutflow, and the factor from generator weights to expected events."""
    sample = plan.study.samples[name]
    has_cuts = bool(plan.recipe.preselection.cuts)
    loaded = (chunk for part in parts for chunk in chunks.load(part, counts_only=not has_cuts))
    counted = map(plan.recipe.apply, loaded) if has_cuts else loaded
    found = [(chunk.cutflow, chunk.has_negative_weights) for chunk in counted]
    steps = add_steps([cutflow for cutflow, _ in found])
    in_files = steps[0].sum_of_weights
    total = sample.sum_of_weights or in_files
    if total <= 0:
        raise HepgroveError(
            f"the weights of its {steps[0].events} events add up to {total:g}, so it cannot be "
            "normalised: check the files or, for a skim, give 'sum_of_weights'"
        )
    # A skim can raise the sum only by dropping negative weights.
    if in_files > total * (2 if any(negative for _, negative in found) else 1.01):
        raise HepgroveError(
            f"sum_of_weights is {total:g}, but the files alone hold {in_files:g}: give the sum "
            "over all generated events of all these files, or remove it if they are not skimmed"
        )
    # Without a cross-section, the weights are expected events already.
    luminosity = plan.study.luminosity
    k_factor = sample.k_factor * plan.study.group_settings(name).k_factor
    cross_section = k_factor * (sample.cross_section or total / luminosity)
    scale = cross_section * luminosity / total if sample.cross_section else k_factor
    summary = SampleSummary(
        role=sample.role,
        group=plan.study.group_of(name),
        files=len(plan.inputs[name]),
        cross_section_fb=cross_section,
        k_factor=k_factor,
        systematic=plan.study.group_settings(name).systematic,
        sum_of_weights=total,
        share_in_files=in_files / total,
        parameters=sample.parameters,
        cutflow=tuple(
            CutCount(
                cut=step.name,
                events=step.events,
                expected=scale * step.sum_of_weights,
                error=scale * math.sqrt(step.sum_of_squares),
            )
            for step in steps
        ),
    )
    return summary, scale


def _rows(parts: Sequence[Part], recipe: Recipe, scale: float) -> Iterator[arrow.Columns]:
    for part in parts:
        for chunk in chunks.load(part):
            columns = dict(recipe.apply(chunk).columns)
            weights, entries = columns.pop("generator_weight"), columns.pop("entry")
            file = arrow.text_column([part.file.label], np.zeros(len(entries), dtype=np.int32))
            yield {**columns, "weight": weights * scale, "file": file, "entry": entries}


def _particles(parts: Sequence[Part], recipe: Recipe) -> Iterator[tuple[arrow.Columns, Particles]]:
    """Entries alone would not tell two samples apart, if the selection keeps every event."""
    for chunk in (recipe.apply(chunk) for part in parts for chunk in chunks.load(part)):
        assert chunk.particles is not None
        names = ["entry", *islice(chunk.columns, _IDENTIFYING_COLUMNS)]
        yield {name: chunk.columns[name] for name in names}, chunk.particles
