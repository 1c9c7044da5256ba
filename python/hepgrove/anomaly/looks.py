"""The hunts of a study, as one job for each window."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hepgrove.anomaly import hunt
from hepgrove.anomaly.cases import require_signal
from hepgrove.anomaly.hunt import Window
from hepgrove.anomaly.pools import Pool
from hepgrove.anomaly.records import Hunt
from hepgrove.anomaly.request import Request
from hepgrove.arrays import Array, Floats
from hepgrove.errors import HepgroveError, blaming
from hepgrove.study.folder import Folder, digest
from hepgrove.study.versions import version_of
from hepgrove.tables import arrow


@dataclass(frozen=True)
class Data:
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
class Look:
    data: Data
    names: tuple[str, ...]  # The features, then the mass.
    window: Window
    members: int
    cached: Path


def data_of(request: Request, pools: dict[str, Pool], sizes: tuple[int, int] | None) -> list[Data]:
    """Simulation is searched whole, with as strong a signal as the idealised data have."""
    found = [Data("data", pools["data"])] if "data" in pools else []
    if "background" in pools:
        found.append(Data("background only", pools["background"]))
    if sizes and sizes[1] and "data" not in pools:
        signal, region = pools["signal"], request.settings.signal_region
        injected = round(sizes[1] * (len(pools["background"].within(region)) / sizes[0]) ** 0.5)
        require_signal(request, signal, injected, 0)
        n_signal = int(signal.within(region)[injected - 1]) + 1
        found.append(Data("with signal", pools["background"], signal, n_signal, injected))
    return found


def looks_at(request: Request, hunted: Sequence[Data], folder: Folder) -> dict[str, list[Look]]:
    settings, found = request.settings, {}
    names = (*next(iter(request.sets.values())), request.mass)
    for data in hunted:
        with blaming(f"the hunt in {data.pool.name}"):
            windows = Window.all_in(data.pool.mass, settings.signal_region, settings.mass_range)
            hunt.require_hidden_mass(data.pool.events(names[:-1]), data.pool.mass, windows)
        sources = data.pool.key, data.signal and data.signal.key, data.n_signal
        key = digest(sources, names, settings.members, version_of("lightgbm"))
        found[data.name] = [
            Look(
                data,
                names,
                own,
                settings.members,
                folder.cached("hunt", digest(key, own.ends, own.edges), ".arrow"),
            )
            for own in windows
        ]
    return found


def run(look: Look) -> None:
    x = look.data.columns(look.names)
    ranks = hunt.ranks(x[:, :-1], x[:, -1], look.window, look.members, look.data.pool.seed)
    arrow.write_batches(look.cached, [({"rank": ranks}, None)])


def _ranks(look: Look) -> Array:
    ((columns, _),) = arrow.read_batches(look.cached)
    return np.asarray(columns["rank"])


def summarise(looks: Sequence[Look], working_points: Sequence[float]) -> Hunt:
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


def write_candidates(
    path: Path, looks: Sequence[Look], found: Hunt, samples: Sequence[str]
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
