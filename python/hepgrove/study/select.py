"""The first stage: from Delphes files to normalised feature tables and cutflows."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, blaming, raise_all
from hepgrove.events.cutflow import add_steps
from hepgrove.execution.executor import Executor
from hepgrove.study import chunks
from hepgrove.study.chunks import Part
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.plan import Plan
from hepgrove.study.results import CutCount, Cutflows, SampleSummary
from hepgrove.tables import arrow

# Below this size, opening a file is most of the work of selecting it.
_CHECK_FIRST_BYTES = 20_000_000
_SECONDS_PER_FILE, _SECONDS_PER_BYTE = 0.025, 2e-9


@dataclass(frozen=True)
class Table:
    """A published table. Equal keys mean equal contents."""

    path: Path
    key: str

    def read(self, *names: str) -> dict[str, Array]:
        return arrow.read_parquet(self.path, names)


@dataclass(frozen=True)
class Selection:
    tables: Mapping[str, Table]
    cutflows: Cutflows


def select(plan: Plan, folder: Folder, executor: Executor) -> Selection:
    source = chunks.fingerprint(plan.analysis)
    parts = {
        name: list(chunks.split(plan.analysis, source, files, folder))
        for name, files in plan.inputs.items()
    }
    _select_missing(list(parts.values()), executor)

    summaries, tables, outputs = {}, {}, {}
    for name, own in parts.items():
        with blaming(f"{plan.study.path.name}: samples.{name}"):
            summaries[name], scale = _summarise(plan, name, own)
        key = digest([(part.file.label, part.cached.name) for part in own], scale)
        tables[name] = Table(folder.table(name), key)
        write = partial(arrow.write_parquet, parts=_rows(own, scale), note={"sample": name})
        outputs[tables[name].path] = Output(key, write)
    cutflows = Cutflows(luminosity_per_fb=plan.study.luminosity, samples=summaries)
    text = cutflows.model_dump_json(indent=1)
    folder.publish("select", outputs | {folder.cutflow: Output.of_text(digest(text), lambda: text)})
    return Selection(tables, cutflows)


def _select_missing(samples: Sequence[Sequence[Part]], executor: Executor) -> None:
    missing = [[part for part in parts if not part.cached.exists()] for parts in samples]
    jobs = list({part.cached: part for parts in missing for part in parts}.values())
    problems = []
    for parts in missing:
        for position, part in enumerate(parts):
            large = part.number == 0 and part.file.identity.size > _CHECK_FIRST_BYTES
            if position == 0 or large:
                try:
                    chunks.check_branches(part)
                except HepgroveError as error:
                    problems.append(str(error))
    raise_all(problems)
    seconds = sum(_SECONDS_PER_FILE + _SECONDS_PER_BYTE * j.file.identity.size / j.of for j in jobs)
    executor.run(chunks.select_part, jobs, label="Selecting", seconds=seconds)


def _summarise(plan: Plan, name: str, parts: Sequence[Part]) -> tuple[SampleSummary, float]:
    """The sample's cutflow, and the factor from generator weights to expected events."""
    sample = plan.study.samples[name]
    found = [(c.cutflow, c.has_negative_weights) for part in parts for c in chunks.load(part)]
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
    scale = sample.cross_section * plan.study.luminosity / total
    summary = SampleSummary(
        role=sample.role,
        group=sample.group or name,
        files=len(plan.inputs[name]),
        cross_section_fb=sample.cross_section,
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


def _rows(parts: Sequence[Part], scale: float) -> Iterator[arrow.Columns]:
    for part in parts:
        for chunk in chunks.load(part):
            columns = dict(chunk.columns)
            weights, entries = columns.pop("generator_weight"), columns.pop("entry")
            file = arrow.text_column([part.file.label], np.zeros(len(entries), dtype=np.int32))
            yield {**columns, "weight": weights * scale, "file": file, "entry": entries}
