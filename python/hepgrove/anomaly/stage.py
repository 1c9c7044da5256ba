"""The jobs of an anomaly study, and its results."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hepgrove.anomaly import hunt, idealised
from hepgrove.anomaly.ensemble import FEWEST_EVENTS
from hepgrove.anomaly.hunt import Window
from hepgrove.anomaly.idealised import Repeat
from hepgrove.anomaly.pools import Pool
from hepgrove.anomaly.records import AnomalyResults, Case, Hunt, Idealised
from hepgrove.anomaly.request import Request
from hepgrove.arrays import Array, Floats
from hepgrove.errors import HepgroveError, blaming
from hepgrove.execution.executor import Executor
from hepgrove.study.folder import Folder, Output, digest
from hepgrove.study.select import Selection
from hepgrove.study.versions import version_of, versions
from hepgrove.tables import arrow

_STRENGTH, _OTHER_STRENGTHS = 2.2, (1.0, 1.5, 3.5)  # S/√B of the default injections.
_SECONDS_PER_MEMBER = 0.05


@dataclass(frozen=True)
class _Data:
    """What a hunt looks at: real data, or background with some signal among it."""

    name: str
    pool: Pool
    signal: Pool | None = None
    n_signal: int = 0  # At any mass.
    injected: int = 0  # Of those, in the signal region.

    def columns(self, names: Sequence[str]) -> Floats:
        x = self.pool.events(names)
        if not self.signal:
            return x
        both = np.vstack([x, self.signal.events(names)[: self.n_signal]])
        return np.random.default_rng(self.pool.seed).permutation(both)


@dataclass(frozen=True)
class _Look:
    data: _Data
    names: tuple[str, ...]  # The features, then the mass.
    window: Window
    members: int
    cached: Path


def search(
    request: Request, selection: Selection, folder: Folder, executor: Executor
) -> AnomalyResults:
    study, settings = request.plan.study, request.settings
    columns = (*dict.fromkeys(name for own in request.sets.values() for name in own), request.mass)
    roles = {
        "data": study.data,
        "background": study.backgrounds,
        "signal": [request.signal] if request.signal else [],
    }
    pools = {
        role: Pool(
            f"the {role}",
            tuple(selection.tables[n] for n in sorted(names)),
            columns,
            study.seed,
            study.missing is not None,
        )
        for role, names in roles.items()
        if names
    }
    with blaming(f"{study.path.name}: anomaly"):
        is_simulated = "signal" in pools and "background" in pools
        if not is_simulated and settings.injected:
            raise HepgroveError("injected: it takes a signal and a background: add them")
        sizes = _sizes(request, pools) if is_simulated else None
        repeats = _repeats(request, pools, *sizes, folder) if sizes and settings.idealised else {}
        looks = _looks(request, _hunted(request, pools, sizes), folder) if settings.hunt else {}
        if not repeats and not looks:
            raise HepgroveError("there is nothing to do: set 'hunt: true'")
    jobs: list[Repeat | _Look] = [job for own in repeats.values() for job in own]
    jobs += [job for own in looks.values() for job in own]
    missing = [job for job in jobs if not job.cached.exists()]
    executor.run(
        _run,
        missing,
        label="Training",
        seconds=_SECONDS_PER_MEMBER * settings.members * len(missing),
    )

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
    hunts = [_summarise(own, settings.working_points) for own in looks.values()]
    if "data" in looks:
        write = partial(
            _write_candidates, looks=looks["data"], found=hunts[0], samples=sorted(study.data)
        )
        key = digest([look.cached.name for look in looks["data"]], settings.working_points)
        outputs[folder.root / "candidates.parquet"] = Output(key, write)
    unseen = [
        own.name for own in hunts if settings.signal_region not in [e.window for e in own.excesses]
    ]
    results = AnomalyResults(
        idealised=ideal,
        hunts=tuple(hunts),
        notes=tuple(
            f"Of {pool.name}, {len(pool.rows):,} of {pool.n_selected:,} events were kept, so "
            "that all weigh the same."
            for pool in pools.values()
            if len(pool.rows) < pool.n_selected
        )
        + (f"No window is the signal region for: {', '.join(unseen)}. See 'mass_range'.",)
        * bool(unseen),
        settings=settings.model_dump(mode="json") | {"features": request.sets, "seed": study.seed},
        versions=versions(*["torch"] * bool(settings.networks)),
    )
    text = results.model_dump_json(indent=1)
    folder.publish("train", {})
    folder.publish(
        "evaluate", outputs | {folder.anomaly: Output.of_text(digest(text), lambda: text)}
    )
    return AnomalyResults.model_validate(json.loads(text))


def _sizes(request: Request, pools: dict[str, Pool]) -> tuple[int, int]:
    """The background and the injected signal of the idealised data."""
    settings = request.settings
    n_background = len(pools["background"].within(settings.signal_region))
    # The default is round: a third, to three digits.
    n_data = (
        int(f"{float(f'{n_background / 3:.3g}'):.0f}")
        if settings.data_events is None
        else int(settings.data_events)
    )
    if min(n_data, (n_background - n_data) // 2) < FEWEST_EVENTS:
        raise HepgroveError(
            f"the signal region has {n_background:,} background events, of which {n_data:,} would "
            f"be data; it takes {FEWEST_EVENTS} for that and {2 * FEWEST_EVENTS} more: simulate "
            "more, or change 'signal_region' or 'data_events'"
        )
    return n_data, round(_STRENGTH * n_data**0.5) if settings.injected is None else int(
        settings.injected
    )


def _require_signal(request: Request, signal: Pool, injected: int, spare: int) -> None:
    if injected + spare > (n := len(signal.within(request.settings.signal_region))):
        raise HepgroveError(
            f"{request.signal} has {n:,} events in the signal region, too few to inject "
            f"{injected:,}{f' and test on {spare}' * bool(spare)}: inject fewer, or simulate more"
        )


def _repeats(
    request: Request, pools: dict[str, Pool], n_data: int, injected: int, folder: Folder
) -> dict[Case, list[Repeat]]:
    """The headline, then each change to it."""
    settings, (first, *others) = request.settings, request.sets
    injections = settings.injections
    if injections is None:
        injections = tuple(round(strength * n_data**0.5) for strength in _OTHER_STRENGTHS)
    _require_signal(request, pools["signal"], int(max(injected, *injections, 0)), FEWEST_EVENTS)
    changes: list[dict[str, Any]] = [{}, {"injected": None}, *({"injected": n} for n in injections)]
    changes += [*({"noise": n} for n in settings.noise), *({"features": name} for name in others)]
    found = {}
    for method in ("trees", *["network"] * bool(settings.networks)):
        members, n_repeats = (
            (settings.members, settings.repeats) if method == "trees" else (settings.networks, 1)
        )
        library = version_of("lightgbm" if method == "trees" else "torch")
        for change in changes:
            case = Case.model_validate(
                {"method": method, "features": first, "injected": injected} | change
            )
            both = pools["signal"], pools["background"]
            names, region = request.sets[case.features], settings.signal_region
            key = digest(
                case.model_dump(), names, [p.key for p in both], region, n_data, members, library
            )
            found[case] = [
                Repeat(
                    case,
                    names,
                    *both,
                    region,
                    n_data,
                    members,
                    i,
                    folder.cached("sic", digest(key, i), ".json"),
                )
                for i in range(n_repeats)
            ]
    return found


def _hunted(request: Request, pools: dict[str, Pool], sizes: tuple[int, int] | None) -> list[_Data]:
    """Simulation is searched whole, with as strong a signal as the idealised data have."""
    found = [_Data("data", pools["data"])] if "data" in pools else []
    if "background" in pools:
        found.append(_Data("background only", pools["background"]))
    if sizes and sizes[1] and "data" not in pools:
        signal, region = pools["signal"], request.settings.signal_region
        injected = round(sizes[1] * (len(pools["background"].within(region)) / sizes[0]) ** 0.5)
        _require_signal(request, signal, injected, 0)
        n_signal = int(signal.within(region)[injected - 1]) + 1
        found.append(_Data("with signal", pools["background"], signal, n_signal, injected))
    return found


def _looks(request: Request, hunted: Sequence[_Data], folder: Folder) -> dict[str, list[_Look]]:
    settings, found = request.settings, {}
    names = (*next(iter(request.sets.values())), request.mass)
    for data in hunted:
        with blaming(f"the hunt in {data.pool.name}"):
            windows = Window.all_in(data.pool.mass, settings.signal_region, settings.mass_range)
            hunt.require_hidden_mass(data.pool.events(names[:-1]), data.pool.mass, windows)
        sources = data.pool.key, data.signal and data.signal.key, data.n_signal
        key = digest(sources, names, settings.members, version_of("lightgbm"))
        found[data.name] = [
            _Look(
                data,
                names,
                own,
                settings.members,
                folder.cached("hunt", digest(key, own.ends, own.edges), ".arrow"),
            )
            for own in windows
        ]
    return found


def _run(job: Repeat | _Look) -> None:
    if isinstance(job, Repeat):
        idealised.run(job)
        return
    x = job.data.columns(job.names)
    ranks = hunt.ranks(x[:, :-1], x[:, -1], job.window, job.members, job.data.pool.seed)
    arrow.write_batches(job.cached, [({"rank": ranks}, None)])


def _ranks(look: _Look) -> Array:
    ((columns, _),) = arrow.read_batches(look.cached)
    return columns["rank"]


def _summarise(looks: Sequence[_Look], working_points: Sequence[float]) -> Hunt:
    data = looks[0].data
    mass = data.columns(looks[0].names[-1:])[:, 0]
    shares = sorted({*working_points}, reverse=True)
    found = [
        own for look in looks for own in hunt.excesses(mass, _ranks(look), look.window, shares)
    ]
    if not found:
        raise HepgroveError("anomaly.working_points: all leave too few events: add a looser one")
    p, z = hunt.global_chance(found)
    return Hunt.model_validate(
        {
            "name": data.name,
            "events": len(mass),
            "injected": data.injected,
            "mass_range": (looks[0].window.edges[0], looks[-1].window.edges[-1]),
            "excesses": found,
            "best": np.argmax([own.z for own in found]),
            "global_p": p,
            "global_z": z,
        }
    )


def _write_candidates(
    path: Path, looks: Sequence[_Look], found: Hunt, samples: Sequence[str]
) -> None:
    """The events behind the largest excess, for a closer look."""
    best = found.excesses[found.best]
    look = next(own for own in looks if own.window.ends == best.window)
    pool, ranks = look.data.pool, _ranks(look)
    chosen = np.flatnonzero(
        (ranks <= best.working_point) & look.window.holds(pool.mass.astype(float))
    )
    parts = [table.read("file", "entry", *look.names) for table in pool.tables]
    for name, part in zip(samples, parts, strict=True):
        part["sample"] = np.full(len(part["entry"]), name, dtype=object)
    table: dict[str, Any] = {
        n: np.concatenate([part[n] for part in parts])[pool.rows[chosen]] for n in parts[0]
    }
    table |= {
        n: arrow.text_column(table[n].tolist(), np.arange(len(chosen))) for n in ("sample", "file")
    }
    arrow.write_parquet(path, [table | {"rank": ranks[chosen]}], {})
