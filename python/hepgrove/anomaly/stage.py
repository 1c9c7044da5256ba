"""Running an anomaly study, and storing its results."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from hepgrove.anomaly import cases, idealised, looks
from hepgrove.anomaly.idealised import Repeat
from hepgrove.anomaly.looks import Look
from hepgrove.anomaly.pools import Pool
from hepgrove.anomaly.records import AnomalyResults, Hunt, Idealised
from hepgrove.anomaly.request import Request
from hepgrove.errors import HepgroveError, blaming
from hepgrove.execution.executor import Executor
from hepgrove.learn.base import stand_in
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.select import Selection
from hepgrove.study.versions import versions

_SECONDS_PER_MEMBER = 0.05


def search(
    request: Request, selection: Selection, folder: Folder, executor: Executor
) -> AnomalyResults:
    study, settings, pools = request.plan.study, request.settings, _pools(request, selection)
    with blaming(f"{study.path.name}: anomaly"):
        is_simulated = "signal" in pools and "background" in pools
        if not is_simulated and settings.injected:
            raise HepgroveError("injected: it takes a signal and a background: add them")
        sizes = cases.sizes_of(request, pools) if is_simulated else None
        repeats = (
            cases.repeats_of(request, pools, *sizes, folder) if sizes and settings.idealised else {}
        )
        hunted = looks.data_of(request, pools, sizes) if settings.hunt else []
        windows = looks.looks_at(request, hunted, folder)
        if not repeats and not windows:
            raise HepgroveError("there is nothing to do: set 'hunt: true'")
    jobs: list[Repeat | Look] = [job for own in repeats.values() for job in own]
    jobs += [job for own in windows.values() for job in own]
    missing = [job for job in jobs if not job.cached.exists()]
    seconds = _SECONDS_PER_MEMBER * settings.members * len(missing)
    executor.run(_run, missing, label="Training", seconds=seconds)

    ideal, outputs = None, {}
    if sizes and repeats:
        rest = len(pools["background"].within(settings.signal_region)) - sizes[0]
        ideal = Idealised(
            signal=str(request.signal),
            data_events=sizes[0],
            template_events=rest - rest // idealised.FOLDS,
            test_events=rest,
            curves=tuple(idealised.summarise(own, rest) for own in repeats.values()),
        )
        model = next(iter(repeats.values()))[0].model
        outputs[folder.root / "models" / "anomaly.onnx"] = Output.copy_of(model)
    hunts = [looks.summarise(own, settings.working_points) for own in windows.values()]
    if data := windows.get("data"):
        write = partial(
            looks.write_candidates, looks=data, found=hunts[0], samples=sorted(study.data)
        )
        key = digest([look.cached.name for look in data], settings.working_points)
        outputs[folder.root / "candidates.parquet"] = Output(key, write)
    results = AnomalyResults(
        idealised=ideal,
        hunts=tuple(hunts),
        notes=tuple(_notes(pools, hunts, settings.signal_region)),
        settings=settings.model_dump(mode="json") | {"features": request.sets, "seed": study.seed},
        versions=versions(*["torch"] * bool(settings.networks)),
    )
    text = results.model_dump_json(indent=1)
    folder.publish("train", {})
    folder.publish(
        "evaluate", outputs | {folder.anomaly: Output.of_text(digest(text), lambda: text)}
    )
    return AnomalyResults.model_validate_json(text)


def _pools(request: Request, selection: Selection) -> dict[str, Pool]:
    study, signals = request.plan.study, [request.signal] if request.signal else []
    columns = (*dict.fromkeys(name for own in request.sets.values() for name in own), request.mass)
    marker = None if study.missing is None else stand_in(study.missing)
    roles = {"data": study.data, "background": study.backgrounds, "signal": signals}
    tables = {role: tuple(selection.tables[n] for n in sorted(own)) for role, own in roles.items()}
    return {
        role: Pool(f"the {role}", own, columns, study.seed, marker)
        for role, own in tables.items()
        if own
    }


def _run(job: Repeat | Look) -> None:
    if isinstance(job, Repeat):
        idealised.run(job)
    else:
        looks.run(job)


def _notes(pools: dict[str, Pool], hunts: Sequence[Hunt], region: Sequence[float]) -> Iterator[str]:
    for pool in pools.values():
        if len(pool.rows) < pool.n_selected:
            yield (
                f"Of {pool.name}, {len(pool.rows):,} of {pool.n_selected:,} events were kept, so "
                "that all weigh the same."
            )
    for own in hunts:
        if not any(np.allclose(excess.window, region) for excess in own.excesses):
            yield f"The hunt ({own.name}) has no window on the signal region: see 'mass_range'."
