"""An ensemble of boosted trees that tells data from a background template. It sees no truth."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from hepgrove import _core
from hepgrove.anomaly.boxes import BINS, Binned
from hepgrove.arrays import Array, Bools, Floats, as_rows, column_names
from hepgrove.errors import HepgroveError
from hepgrove.execution.cores import available_cores
from hepgrove.forest import lightgbm_models
from hepgrove.forest.forest import Forest
from hepgrove.forest.form import Form, single_leaf

MAX_FEATURES, MAX_MEMBERS, FEWEST_EVENTS = 200, 4000, 100
_MOST_ROUNDS, _PATIENCE = 200, 10
_PAIRS = 3  # The best on all events. Each member chooses among them.
_FEWEST_IN_BOX = 40
_SHARED = {
    "objective": "binary",
    "boost_from_average": False,
    "feature_pre_filter": False,
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}
# Two members in five are the paper's, and see everything. The others look inside a box.
_WHOLE = {"num_leaves": 31, "learning_rate": 0.1}
_BOXED = {
    "num_leaves": 12,
    "learning_rate": 0.2,
    "lambda_l2": 10,
    "min_data_in_leaf": 10,
    "extra_trees": True,
}
Bound: TypeAlias = tuple[int, float, bool]  # A feature, a value, and whether it is a lower bound.


@dataclass(frozen=True)
class _Events:
    x: Floats
    binned: Binned
    pairs: Sequence[tuple[int, int]]
    dataset: Any  # LightGBM's, binned once for all members.


def train(
    data: ArrayLike,
    template: ArrayLike,
    members: int = 50,
    seed: int = 0,
    *,
    feature_names: Sequence[str] | None = None,
    template_weights: ArrayLike | None = None,
    threads: int | None = None,
) -> Forest:
    """Learn where `data` has more events than `template`, which has the same background.

    Parameters
    ----------
    data, template
        A row per event, with the same columns; tables are matched by name. Sizes may differ.
    members
        Each is trained on a fresh random half, and stopped early on the other.
    threads
        By default every core. The result is the same for any number.

    Returns
    -------
    The mean of the members' probabilities for data: near 0.5 for background, higher for anomalies.
    """
    import lightgbm

    if names := feature_names or column_names(data):
        data, template = as_rows(data, names), as_rows(template, names)
    x, is_data = _joined(data, template)
    if members not in range(1, MAX_MEMBERS + 1) or seed < 0 or (threads or 1) < 1:
        raise HepgroveError(f"give 1 to {MAX_MEMBERS} members, and no negative seed or threads")
    weights = _balanced(is_data, template_weights)
    binned = Binned.of(x, is_data, weights)
    dataset = lightgbm.Dataset(x, is_data, weight=weights, params=_SHARED).construct()
    events = _Events(x, binned, binned.best_pairs(_PAIRS), dataset)
    with ThreadPoolExecutor(threads or available_cores()) as pool:
        found = list(pool.map(lambda number: _member(events, number, seed), range(members)))
    form = Form(
        trees=[(nodes, number) for number, trees in enumerate(found) for nodes in trees],
        base=[0.0] * members,
        link=_core.Link.sigmoid,
        task=_core.Task.probability,
        n_outputs=1,
        n_features=x.shape[1],
    )
    return Forest(form.build(names or None))


def _joined(data: ArrayLike, template: ArrayLike) -> tuple[Floats, Bools]:
    parts = {"data": np.asarray(data, np.float32), "template": np.asarray(template, np.float32)}
    for name, part in parts.items():
        if part.ndim != 2 or part.shape[1:] != parts["data"].shape[1:]:
            raise HepgroveError(
                f"{name} has the shape {part.shape}: give both rows of the same columns"
            )
        if len(part) < FEWEST_EVENTS or not 1 <= part.shape[1] <= MAX_FEATURES:
            raise HepgroveError(
                f"{name} has {len(part)} events and {part.shape[1]} features: give at least "
                f"{FEWEST_EVENTS} events, and 1 to {MAX_FEATURES} features"
            )
        if not (finite := np.isfinite(part).all(axis=0)).all():
            raise HepgroveError(f"{name} has NaN or infinity in column {finite.argmin()}: fill it")
    x = np.concatenate(list(parts.values()))
    return x, np.arange(len(x)) < len(parts["data"])


def _balanced(is_data: Bools, template_weights: ArrayLike | None) -> Floats:
    own = np.ones((~is_data).sum()) if template_weights is None else np.asarray(template_weights)
    if own.shape != ((~is_data).sum(),) or not ((own >= 0).all() and 0 < own.sum() < np.inf):
        raise HepgroveError("template_weights needs a weight of zero or more for each event")
    halves = np.full(is_data.sum(), 1 / is_data.sum()), own / own.sum()
    return np.asarray(np.concatenate(halves) * len(is_data) / 2)


def _member(events: _Events, number: int, seed: int) -> list[Array]:
    """Its trees."""
    import lightgbm

    rng = np.random.default_rng([seed, number])
    is_training = rng.permutation(len(events.x)) % 2 == 0
    inside, bounds = np.ones(len(events.x), dtype=bool), []
    if events.pairs and number % 5 % 2 == 0:
        bounds = _bounds(events, np.flatnonzero(is_training), rng)
    for feature, value, is_lower in bounds:
        inside &= (events.x[:, feature] > value) == is_lower
    halves = [np.flatnonzero(inside & own) for own in (is_training, ~is_training)]
    if min(map(len, halves)) < _FEWEST_IN_BOX:
        return [single_leaf(0)]
    params = {**_SHARED, **(_BOXED if bounds else _WHOLE), "seed": int(rng.integers(2**31))}
    training, validation = (events.dataset.subset(rows) for rows in halves)
    booster = lightgbm.Booster(params, training).add_valid(validation, "validation")
    losses: list[float] = []
    # As in scikit-learn, the rounds of patience stay: a faint signal hardly moves the loss.
    while len(losses) < _MOST_ROUNDS and len(losses) - np.argmin(losses or [0]) <= _PATIENCE:
        booster.update()
        losses.append(booster.eval_valid()[0][2])
    return [_under(bounds, nodes) for nodes, _ in lightgbm_models.convert(booster)[0].trees]


def _bounds(events: _Events, rows: Array, rng: np.random.Generator) -> list[Bound]:
    """Of the best box of these events, with each side moved out by a bin or not."""
    binned = events.binned
    box = max((binned.best_box(pair, rows) for pair in events.pairs), key=lambda b: b.significance)
    return [
        (feature, binned.edges[feature][edge - 1], is_lower)
        for feature, (low, high) in zip(box.features, box.ranges, strict=True)
        for edge, is_lower in ((low - rng.integers(2), True), (high + rng.integers(2), False))
        if 0 < edge < BINS
    ]


def _under(bounds: Sequence[Bound], tree: Array) -> Array:
    """A tree that gives zero outside the bounds. Each is a split, followed by its leaf of zero."""
    path = np.repeat(single_leaf(0), 2 * len(bounds))
    for i, (feature, value, is_lower) in enumerate(bounds):
        out, on = 2 * i + 1, 2 * i + 2
        path[2 * i] = (feature, value, *((out, on) if is_lower else (on, out)), is_lower)
    tree = tree.copy()
    for side in ("left", "right"):
        tree[side] += len(path) * (tree["feature"] >= 0)
    return np.concatenate([path, tree])
