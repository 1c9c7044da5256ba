"""Answers for new points, and the points that are most worth simulating next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hepgrove.arrays import Array, Floats
from hepgrove.errors import HepgroveError, raise_all
from hepgrove.surrogate import points
from hepgrove.surrogate.model import Surrogate
from hepgrove.tables import csv_writer

MAX_SUGGESTIONS = 10_000
_POOL_PER_SUGGESTION, _LEAST_POOL = 40, 20_000
_SHORT_LIST = 2  # Times the number of suggestions.
_MOST_HULL_DIMENSIONS = 4


@dataclass
class Tally:
    allowed: int = 0
    excluded: int = 0
    out_of_range: int = 0
    problems: list[str] = field(default_factory=list)


def predict(surrogate: Surrogate, inputs: Sequence[Path], output: Path) -> Tally:
    """Write a row for each point that can be read. If there is none, nothing is written."""
    tally, names = Tally(), np.array(surrogate.feature_names)

    def parts() -> Iterator[dict[str, Any]]:
        for part in points.read(inputs, surrogate.feature_names):
            said = surrogate.predict(part.x)
            outside = [""] * len(part.x)
            for row in (rows := np.flatnonzero(said.out_of_range.any(axis=1))):
                outside[row] = " ".join(names[said.out_of_range[row]])
            tally.allowed += int(said.allowed.sum())
            tally.excluded += int((~said.allowed).sum())
            tally.out_of_range += len(rows)
            tally.problems += part.problems
            yield {
                "source": part.sources,
                "allowed": said.allowed.astype(np.int8),
                "confidence": said.confidence,
                "out_of_range": outside,
                "score": said.score,
            }
        if not tally.allowed + tally.excluded:
            raise_all(tally.problems or [f"{inputs[0]} has no rows: add some"])

    csv_writer.write(output, parts())
    return tally


def suggest(
    surrogate: Surrogate, known: Floats, candidates: Sequence[Path], n: int, seed: int, output: Path
) -> int:
    """Write up to `n` of the `candidates`, or of random points like the `known` ones."""
    if not 1 <= n <= MAX_SUGGESTIONS:
        raise HepgroveError(f"-n must be from 1 to {MAX_SUGGESTIONS:,}, not {n}")
    columns: dict[str, Any] = {}
    if candidates:
        parts = list(points.read(candidates, surrogate.feature_names))
        raise_all([problem for part in parts for problem in part.problems])
        pool = np.concatenate([part.x for part in parts])
        columns["source"] = np.array([s for part in parts for s in part.sources], dtype=object)
    else:
        pool = _random_points(known, max(_POOL_PER_SUGGESTION * n, _LEAST_POOL), seed)
    if not len(rows := choose(surrogate, known, pool, n)):
        raise HepgroveError("there is no candidate that the model was not trained on: give others")
    columns |= dict(zip(surrogate.feature_names, pool.T, strict=True))
    confidence = {"confidence": surrogate.predict(pool[rows]).confidence}
    csv_writer.write(output, [{name: own[rows] for name, own in columns.items()} | confidence])
    return len(rows)


def choose(surrogate: Surrogate, known: Floats, pool: Floats, n: int) -> Array:
    """Of the new points where the model is least sure, those that lie furthest apart."""
    _, firsts = np.unique(np.concatenate([known, pool]), axis=0, return_index=True)
    new = np.sort(firsts[firsts >= len(known)]) - len(known)
    said = surrogate.predict(pool[new])
    short = new[np.lexsort((np.abs(said.score - 0.5), said.confidence))[: _SHORT_LIST * n]]
    places = np.column_stack(
        [np.searchsorted(np.sort(own), pool[short, i]) for i, own in enumerate(known.T)]
    ).astype(np.float32)
    chosen, distance = [], np.full(len(short), np.inf)
    for _ in range(min(n, len(short))):
        chosen.append(distance.argmax())
        distance = np.minimum(distance, np.square(places - places[chosen[-1]]).sum(axis=1))
        distance[chosen[-1]] = -1
    return short[np.array(chosen, dtype=np.intp)]


def _random_points(known: Floats, n: int, seed: int) -> Floats:
    """Each parameter follows its own distribution. In a plane, they stay among the known points."""
    from scipy.spatial import Delaunay

    rng, columns = np.random.default_rng(seed), []
    varying = np.ptp(known, axis=0) > 0
    mean, spread = known[:, varying].mean(axis=0), known[:, varying].std(axis=0)
    some = (rng.permutation(known)[:5000, varying] - mean) / spread
    if np.linalg.matrix_rank(some, rtol=1e-4) < varying.sum():  # Tied together, as on a line.
        first, second = rng.choice(known, (2, n)).astype(np.float64)
        return np.asarray(first + rng.random((n, 1)) * (second - first), dtype=np.float32)
    for values in known.T:
        distinct, counts = np.unique(values, return_counts=True)
        ranks = np.cumsum(counts) - counts / 2
        drawn = np.interp(rng.uniform(ranks[0], ranks[-1], n), ranks, distinct)
        columns.append(drawn if len(distinct) > 2 else rng.choice(values, n))  # A sign or a switch.
    pool = np.column_stack(columns).astype(np.float32)
    if 2 <= varying.sum() <= _MOST_HULL_DIMENSIONS:
        hull = Delaunay(some, qhull_options="QJ")
        pool = pool[hull.find_simplex((pool[:, varying] - mean) / spread) >= 0]
    return pool
