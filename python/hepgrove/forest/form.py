"""What every converter produces, and the pieces that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hepgrove import _core
from hepgrove._core import Link, Task
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError

CATEGORICAL = "cannot convert categorical splits: encode those features as numbers"
_LARGEST_INDEX = np.iinfo(np.int32).max


@dataclass(frozen=True, kw_only=True)
class Form:
    """Trees as the engine takes them; ``cpp/include/hepgrove/forest.hpp`` has the rules."""

    trees: Sequence[tuple[Array, int]]  # The nodes, and the sum that the tree adds to.
    base: Sequence[float]
    link: Link
    task: Task
    n_outputs: int
    n_features: int
    feature_names: Sequence[str] | None = None
    matrix: Sequence[float] = ()
    missing_range: Sequence[float] | None = None
    nan_score: float | None = None

    def build(self, feature_names: Sequence[str] | None) -> _core.Forest:
        """Without `feature_names`, those of the source, or else ``f0``, ``f1``, ..."""
        own = list(self.feature_names or ())
        count = limited(self.n_features, _core.MAX_FEATURES, "features")
        if feature_names is None:
            feature_names = own or [f"f{i}" for i in range(count)]
        names = [str(name) for name in feature_names]
        if len(names) != count:
            raise HepgroveError(f"the model has {count} features, but there are {len(names)} names")
        if names != own and set(names) == set(own):
            raise HepgroveError(f"give the feature names in training order: {own}")
        try:
            return _core.Forest(
                names,
                self.trees,
                self.base,
                self.n_outputs,
                self.link,
                self.task,
                self.matrix,
                self.missing_range,
                self.nan_score,
            )
        except _core.ModelError as error:
            raise HepgroveError(str(error)) from None

    @staticmethod
    def of(forest: _core.Forest) -> "Form":
        return Form(
            trees=forest.trees(),
            base=forest.base,
            link=forest.link,
            task=forest.task,
            n_outputs=forest.n_outputs,
            n_features=len(forest.feature_names),
            feature_names=forest.feature_names,
            matrix=forest.matrix,
            missing_range=forest.missing_range,
            nan_score=forest.nan_score,
        )


@dataclass(frozen=True, kw_only=True)
class Trainer:
    """A model's own answers, against which its conversion is checked."""

    predict: Callable[[Array], ArrayLike]
    margin: Callable[[Array], ArrayLike] | None = None
    takes_nan: bool = True
    adds_in_float32: bool = False


def limited(count: int, most: int, what: str) -> int:
    """Check a size that a file states, before anything of that size is made."""
    if not 1 <= count <= most:
        raise HepgroveError(f"the model has {count} {what}; from 1 to {most} are supported")
    return count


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
    strict: ArrayLike = False,
) -> Array:
    """Pack nodes that send an event left if ``x[feature] <= threshold``, or ``<`` if `strict`."""
    leaf, exact = np.asarray(is_leaf, dtype=bool), np.asarray(threshold, dtype=np.float64)
    if any(np.shape(part) != leaf.shape for part in (feature, exact, value, left, right)):
        raise HepgroveError("a tree's arrays differ in length")
    columns, lefts, rights = (
        np.asarray(part, dtype=np.int64).clip(-1, _LARGEST_INDEX) for part in (feature, left, right)
    )
    # Nothing is below -infinity, which we say as: everything goes the other way.
    never = np.logical_and(strict, exact == -np.inf)
    with np.errstate(over="ignore"):
        exact = np.where(never, np.inf, np.where(strict, np.nextafter(exact, -np.inf), exact))
        nodes = np.zeros(len(leaf), dtype=_core.NODE)
        nodes["value"] = np.where(leaf, value, round_down(exact))
    nodes["feature"] = np.where(leaf, -1, np.where(columns < 0, _LARGEST_INDEX, columns))
    nodes["left"], nodes["right"] = np.where(never, (rights, lefts), (lefts, rights))
    nodes["missing_left"] = np.asarray(missing_left, dtype=bool) != never
    return nodes


def with_leaves(nodes: Array, values: ArrayLike) -> Array:
    changed = nodes.copy()
    changed["value"] = np.where(nodes["feature"] < 0, values, nodes["value"])
    return changed


def single_leaf(value: float) -> Array:
    return np.array([(-1, value, 0, 0, False)], dtype=_core.NODE)


def class_outputs(n_classes: int) -> list[int]:
    """The classes that get an output. A binary model has one, that of the second class."""
    return [1] if n_classes == 2 else list(range(limited(n_classes, _core.MAX_OUTPUTS, "classes")))


def samme(voters: Sequence[tuple[Array, Array, float]], n_classes: int, n_features: int) -> Form:
    """AdaBoost, from each tree's nodes, the class that each node votes for, and its weight.

    A tree votes its weight for one class, and -1/(classes - 1) of it for each other.
    """
    outputs, others = class_outputs(n_classes), n_classes - 1
    scale = (2 if others == 1 else 1 / others) / sum(weight for _, _, weight in voters)
    return Form(
        trees=[
            (with_leaves(nodes, scale * weight * np.where(winner == label, 1, -1 / others)), output)
            for nodes, winner, weight in voters
            for output, label in enumerate(outputs)
        ],
        base=[0.0] * len(outputs),
        link=Link.sigmoid if others == 1 else Link.softmax,
        task=Task.probability,
        n_outputs=len(outputs),
        n_features=n_features,
    )


def in_rounds(form: Form) -> list[Array]:
    """The trees as boosters store them: one per output in turn, starting with the bases."""
    if len(form.base) != form.n_outputs:
        raise HepgroveError("the format cannot hold a mean of several models: use ONNX")
    per_output = [[single_leaf(base)] for base in form.base]
    for nodes, output in form.trees:
        per_output[output].append(nodes)
    return [
        trees[position] if position < len(trees) else single_leaf(0)
        for position in range(max(map(len, per_output)))
        for trees in per_output
    ]
