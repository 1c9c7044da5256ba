"""Checks that a model gives its source's answers, on the rows where conversions go wrong."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hepgrove import _core
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError
from hepgrove.forest.form import Trainer

_REAL_ROWS = 2000
_PROBED_SPLITS = 1000
_LARGEST = np.finfo(np.float32).max


@dataclass(frozen=True)
class Witness:
    """Rows, and what the source answered for them."""

    rows: Array
    scores: Array
    margins: Array | None
    tolerance: float

    @classmethod
    def record(cls, forest: _core.Forest, trainer: Trainer, real_rows: Array | None) -> Self:
        trees = forest.trees()
        rng = np.random.default_rng(0)
        # Thresholds apply to the inputs after the matrix, so rows are made there and mapped back.
        width = len(forest.feature_names)
        matrix = np.reshape(forest.matrix, (width, width)) if forest.matrix else None
        if real_rows is None or len(real_rows) == 0 or matrix is not None:
            real_rows = _rows_among_thresholds(trees, width, rng)
        rows = real_rows[rng.permutation(len(real_rows))[:_REAL_ROWS]]
        special = [*[np.nan] * trainer.takes_nan, *(forest.missing_range or ())]
        rows = np.concatenate([rows, *_rows_on_thresholds(trees, rows, special, rng)])
        with warnings.catch_warnings(), np.errstate(over="ignore", invalid="ignore"):
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            if matrix is not None:
                rows = (rows @ np.linalg.pinv(matrix).T).astype(np.float32)
            scores, margins = trainer.predict(rows), trainer.margin and trainer.margin(rows)
        shape = (len(rows), forest.n_outputs)
        return cls(
            np.ascontiguousarray(rows, dtype=np.float32),
            np.reshape(scores, shape),
            None if margins is None else np.reshape(margins, shape),
            tolerance(forest, adds_in_float32=trainer.adds_in_float32),
        )

    def check_engine(self, forest: _core.Forest) -> None:
        scores, margins = (
            np.asarray(forest.score(self.rows, linked, 1)) for linked in (True, False)
        )
        self.compare("hepgrove's engine", scores, margins)

    def check_onnx(self, data: bytes) -> None:
        self.check_engine(_core.Forest.from_onnx(data))
        found = runtime(data).run(["score", "margin"], {"features": self.rows})
        self.compare("ONNX Runtime", *found)

    def compare(self, reader: str, scores: Array, margins: Array | None = None) -> None:
        # Margins too: a probability near 1, where the cuts lie, would hide a wrong leaf.
        for found, expected in ((scores, self.scores), (margins, self.margins)):
            if found is None or expected is None:
                continue
            found = found.reshape(expected.shape)
            # The exponential turns a margin's error into a relative one.
            relative = min(self.tolerance, 1e-4)
            close = np.isclose(found, expected, relative, self.tolerance, equal_nan=True)
            if not close.all():
                raise HepgroveError(
                    f"{reader} differs from the model's source on {(~close.all(axis=1)).sum()} of "
                    f"{len(expected)} rows, by up to {np.abs(found - expected)[~close].max():.3g}, "
                    "so the model is refused"
                )


def runtime(data: bytes) -> Any:
    """An ONNX Runtime session on one thread."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])


def tolerance(forest: _core.Forest, *, adds_in_float32: bool) -> float:
    """A millionth of the largest possible sum; more if one side rounds after every tree."""
    trees, largest = forest.trees(), np.abs(forest.base)
    for nodes, position in trees:
        largest[position] += np.abs(nodes["value"][nodes["feature"] < 0]).max()
    roundings = len(trees) / len(largest) if adds_in_float32 else 1
    return max(1e-6, 2e-8 * roundings) * (1 + float(largest.max()))


def _rows_among_thresholds(
    trees: list[tuple[Array, int]], n_features: int, rng: np.random.Generator
) -> Array:
    """Stand in for real rows: the thresholds lie where the training data did."""
    nodes = np.concatenate([nodes for nodes, _ in trees])
    nodes = nodes[(nodes["feature"] >= 0) & (np.abs(nodes["value"]) < _LARGEST)]
    rows = np.zeros((_REAL_ROWS, n_features), dtype=np.float32)
    for feature in np.unique(nodes["feature"]):
        pairs = rng.choice(nodes["value"][nodes["feature"] == feature], (2, _REAL_ROWS))
        rows[:, feature] = (pairs / 2).sum(axis=0)
    return rows


def _rows_on_thresholds(
    trees: list[tuple[Array, int]], rows: Array, special: list[float], rng: np.random.Generator
) -> list[Array]:
    """Steer rows to a sample of splits, and put them on, just below and just above each."""
    nodes = np.concatenate([nodes for nodes, _ in trees])
    sizes = [len(nodes) for nodes, _ in trees]
    roots = np.repeat(np.cumsum(sizes) - sizes, sizes)
    splits = np.flatnonzero(nodes["feature"] >= 0)
    lefts = roots[splits] + nodes["left"][splits]
    parent = np.full(len(nodes), -1)
    parent[lefts] = parent[lefts + 1] = splits
    on = nodes["value"].clip(-_LARGEST, _LARGEST)
    below, above = np.nextafter(on, -_LARGEST), np.nextafter(on, _LARGEST)

    targets = rng.permutation(splits)[:_PROBED_SPLITS]
    steered = rows[rng.integers(len(rows), size=len(targets))]
    row, child = np.arange(len(targets)), targets
    while (climbing := parent[child] >= 0).any():
        row, child = row[climbing], child[climbing]
        split = parent[child]
        cell = row, nodes["feature"][split]
        steered[cell] = np.where(
            child == roots[split] + nodes["left"][split],
            np.fmin(steered[cell], on[split]),
            np.fmax(steered[cell], above[split]),
        )
        child = split

    probes = []
    for values in [on[targets], below[targets], above[targets], *special]:
        steered[np.arange(len(targets)), nodes["feature"][targets]] = values
        probes.append(steered.copy())
    return probes
