"""A look at each signal's events before training. A worker takes it, to spare the client."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from hepgrove import files
from hepgrove.errors import blaming
from hepgrove.execution.executor import Executor
from hepgrove.learn.base import require_finite
from hepgrove.learn.weights import training_weights
from hepgrove.study import dataset
from hepgrove.study.dataset import Source
from hepgrove.study.folder import Folder, digest
from hepgrove.study.plan import Plan

_SECONDS_PER_BYTE = 1e-8


class Census(BaseModel, frozen=True):
    """The keys cover what a learner is given, so that a new luminosity trains nothing."""

    n_events: int
    reason: str | None = None  # Why nothing can be trained.
    events: str = ""
    features: dict[str, str] = {}
    yields: str = ""
    particles: str = ""


@dataclass(frozen=True)
class _Job:
    study: str
    source: Source
    columns: tuple[str, ...]  # In which repeated events would agree. None without learners.
    cached: Path


def take(plan: Plan, sources: Sequence[Source], folder: Folder, executor: Executor) -> list[Census]:
    """Raises `HepgroveError` for events that would give a wrong result."""
    columns = plan.columns if plan.learners else ()
    jobs = [
        _Job(plan.study.path.name, s, columns, folder.cached("census", digest(s.key, columns), ""))
        for s in sources
    ]
    missing = [job for job in jobs if not job.cached.exists()]
    seconds = _SECONDS_PER_BYTE * sum(job.source.size for job in missing)
    executor.run(_take, missing, label="Checking", seconds=seconds)
    return [files.read_record(job.cached, Census.model_validate_json) for job in jobs]


def _take(job: _Job) -> None:
    source, data = job.source, dataset.load(job.source)
    with blaming(job.study):
        require_finite(data.x, source.features, may_be_missing=source.missing is not None)
        if job.columns:
            dataset.refuse_repeated_events(source, job.columns)
    roles = {"signal": data.is_signal, "background": ~data.is_signal}
    if empty := [role for role, members in roles.items() if data.weights[members].sum() <= 0]:
        reason = f"the preselection leaves no {empty[0]}: simulate more events"
        found = Census(n_events=len(data.x), reason=reason)
    else:
        relative = training_weights(data.weights, data.is_signal, root=False)
        found = Census(
            n_events=len(data.x),
            events=digest(data.sample, relative, data.folds, source.missing),
            features=dict(zip(source.features, map(digest, data.x.T), strict=True)),
            yields=digest(data.weights),
            particles=digest(*data.particle_arrays),
        )
    files.write_bytes(job.cached, found.model_dump_json().encode())
