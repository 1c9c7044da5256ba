"""What every converter produces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hepgrove import _core
from hepgrove._core import Link
from hepgrove.arrays import Array


@dataclass(frozen=True, kw_only=True)
class Form:
    """Trees as the engine takes them; ``cpp/include/hepgrove/forest.hpp`` has the rules."""

    trees: Sequence[tuple[Array, int]]  # The nodes, and the sum that the tree adds to.
    base: Sequence[float]
    link: Link
    n_outputs: int
    n_features: int
    feature_names: Sequence[str] | None = None


@dataclass(frozen=True, kw_only=True)
class Trainer:
    """A fitted model's own answers, against which its conversion is checked."""

    predict: Callable[[Array], ArrayLike]
    margin: Callable[[Array], ArrayLike]
    takes_nan: bool = True


def round_down(thresholds: ArrayLike) -> Array:
    """The largest float32 not above each value, so that ``x <= t`` is kept for every float32 x."""
    exact = np.asarray(thresholds, dtype=np.float64)
    with np.errstate(over="ignore"):
        near = exact.astype(np.float32)
        return np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)


def make_nodes(
    *,
    is_leaf: ArrayLike,
    feature: ArrayLike,
    threshold: ArrayLike,
    value: ArrayLike,
    left: ArrayLike,
    right: ArrayLike,
    missing_left: ArrayLike,
) -> Array:
    """Pack one tree in which an event goes left if ``x[feature] <= threshold``."""
    leaf = np.asarray(is_leaf, dtype=bool)
    nodes = np.zeros(len(leaf), dtype=_core.NODE)
    nodes["feature"] = np.where(leaf, -1, np.asarray(feature, dtype=np.int64))
    nodes["value"] = np.where(leaf, value, round_down(threshold))
    nodes["left"] = left
    nodes["right"] = right
    nodes["missing_left"] = missing_left
    return nodes
