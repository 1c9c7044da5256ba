"""From a request to the jobs that are still missing, and from their files to samples."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from hepgrove.config.base import Schema
from hepgrove.config.schema import Factor, Name, Number, lowered
from hepgrove.errors import HepgroveError
from hepgrove.execution.executor import Executor
from hepgrove.files import PathLike
from hepgrove.simulate import job, samples
from hepgrove.simulate.job import Job
from hepgrove.simulate.lhe import Events
from hepgrove.simulate.process import Point, Process, points_of
from hepgrove.simulate.programs import Delphes
from hepgrove.simulate.samples import About, Simulated
from hepgrove.study.folder import lasting_digest, working_in

MAX_FILES = 100_000
_LARGEST_SEED = 900_000_000  # Pythia's.
_ATTEMPTS = 3
_SECONDS_PER_FILE, _SECONDS_PER_EVENT = 2.0, 3e-3
Count = Annotated[Number, Field(ge=1, le=1e9, multiple_of=1)]


class Request(Schema):
    """The options of ``hepgrove simulate``."""

    events: Count | None = None
    detector: str = "slim"
    card: Path | None = None
    slha: Path | None = None
    grid: tuple[str, ...] = ()
    points: Path | None = None
    name: Name | None = None
    role: Annotated[Literal["signal", "background"] | None, BeforeValidator(lowered)] = None
    group: str | None = None
    k_factor: Factor | None = None
    seed: int = 0
    events_per_file: Count = 5000


@dataclass(frozen=True)
class Simulation:
    entries: Path  # For a study's `include`.
    samples: tuple[Simulated, ...]  # Those that were asked for.
    skipped: int  # Points that the card's `require` rules out.


def simulate(
    source: PathLike,
    output: PathLike,
    *,
    executor: Executor | None = None,
    **options: Any,
) -> Simulation:
    """Make samples with Pythia 8 and Delphes in the folder `output`, or complete those in it.

    `source` is a recipe, a Pythia card or an LHE file. The `options` are the command's.
    """
    request = Request.parse({key: value for key, value in options.items() if value is not None})
    if executor and executor.storage:
        raise HepgroveError("simulation needs workers that see its folder: remove the storage")
    process = Process.load(os.fspath(source), request.card, request.slha)
    if not request.events and not process.lhe:
        raise HepgroveError("say how many events to make, with --events")
    points = points_of(process, request.grid, request.points)
    if not (allowed := [point for point in points if process.allows(point)]):
        raise HepgroveError(f"{process.name} needs {' and '.join(process.directives('require'))}")
    names = [
        "_".join([request.name or process.name, *map("{:.12g}".format, p.values())])
        for p in allowed
    ]
    abouts = [_about(process, request, point) for point in allowed]
    delphes = Delphes.find()
    detector = delphes.detector(request.detector)
    with working_in(output, executor) as (folder, workers):
        samples.require_ours(folder.root)
        lhe = Events.index(process.lhe, folder) if process.lhe else None
        n_events, per_file = int(request.events or len(lhe or ())), int(request.events_per_file)
        if lhe and n_events > len(lhe):
            raise HepgroveError(f"{process.lhe} has {len(lhe):,} events: ask for no more")
        if len(names) * n_events / per_file > MAX_FILES:
            raise HepgroveError(f"that makes over {MAX_FILES:,} files: raise --events-per-file")
        taken = {r.seed for own in Simulated.all_in(folder.root) for r in own.records.values()}
        jobs = []
        for name, point in zip(names, allowed, strict=True):
            own, place = process.at(point), folder.root / name
            key = lasting_digest(
                own.settings, own.slha, lhe and lhe.key, [*detector.values()], request.seed
            )
            done = list(samples.finished(place).values())
            if any(record.key != key for record in done):
                raise HepgroveError(
                    f"{place} was made from other cards or another seed: give another --name, or "
                    "delete that folder"
                )
            for part in samples.missing_ranges(done, n_events, per_file):
                seeds = tuple(islice(_seeds([name, request.seed, part.start], taken), _ATTEMPTS))
                piece = lhe.piece(part.start, len(part)) if lhe else None
                file = place / f"{name}.{part.start:09d}.root"
                jobs.append(
                    Job(delphes, own, detector, piece, key, part.start, len(part), seeds, file)
                )
        for name, about in zip(names, abouts, strict=True):
            about.updated(folder.root / name, request.model_fields_set).save(folder.root / name)
        found = _run(jobs, folder.root, workers)
    asked = tuple(sample for sample in found if sample.name in names)
    return Simulation(Path(output, samples.ENTRIES), asked, len(points) - len(allowed))


def _run(jobs: Sequence[Job], root: Path, executor: Executor) -> list[Simulated]:
    """The entries cover whatever is finished, also after a failure."""
    for own in jobs:
        own.cached.unlink(missing_ok=True)
    seconds = sum(_SECONDS_PER_FILE + _SECONDS_PER_EVENT * own.n_events for own in jobs)
    try:
        executor.run(job.run, jobs, label="Simulating", seconds=seconds)
    finally:
        if found := list(Simulated.all_in(root)):
            samples.write_entries(root, found)
    return found


def _about(process: Process, request: Request, point: Point) -> About:
    role, group = ([None, *process.directives(key)][-1] for key in ("role", "group"))
    role = request.role or Request.parse({"role": role}, process.name).role
    return About(
        role=role or ("signal" if point or process.slha else "background"),
        group=request.group or group,
        k_factor=request.k_factor or 1.0,
        branching_ratio=process.at(point).branching_ratio,
        parameters=dict(point),
    )


def _seeds(identity: list[object], taken: set[int]) -> Iterator[int]:
    """Each is new in the folder, and is added to `taken`."""
    for attempt in count():
        if (seed := int(lasting_digest(identity, attempt), 16) % _LARGEST_SEED + 1) not in taken:
            taken.add(seed)
            yield seed
