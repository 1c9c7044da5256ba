"""LightGBM's boosters and its scikit-learn wrappers."""

from typing import Any

import lightgbm
import numpy as np

from hepgrove._core import Link
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, suggest
from hepgrove.forest.form import Form, Trainer, make_nodes

_LINKS = {
    "binary": Link.sigmoid,
    "cross_entropy": Link.sigmoid,
    "multiclassova": Link.sigmoid,
    "multiclass": Link.softmax,
    "regression": Link.identity,
}
# LightGBM reads every input up to this size as zero.
_ZERO = np.float32(1e-35)
# The bits of a node's decision_type.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_IS_ZERO, _MISSING_IS_NAN = 1, 2, 4, 8


def convert(model: Any) -> tuple[Form, Trainer]:
    booster = model if isinstance(model, lightgbm.Booster) else getattr(model, "_Booster", None)
    if booster is None:
        raise HepgroveError(f"this {type(model).__name__} is not a fitted LightGBM model")
    # Like predict(), this ends at the best round if training stopped early.
    text = booster.model_to_string().partition("\nend of trees")[0]
    header, *trees = (_entries(block) for block in text.split("\nTree="))

    objective, *options = header.get("objective", "custom").split()
    if objective not in _LINKS or "sqrt" in options:
        name = " ".join([objective, *options])
        raise HepgroveError(f"cannot convert objective {name}: {suggest('', _LINKS)}")
    n_outputs = int(header["num_tree_per_iteration"])
    scale = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    if "average_output" in header:
        scale /= len(trees) // n_outputs
    names = header["feature_names"].split(" ")
    form = Form(
        trees=[(_nodes(tree, scale), i % n_outputs) for i, tree in enumerate(trees)],
        base=[0.0] * n_outputs,
        link=_LINKS[objective],
        n_outputs=n_outputs,
        n_features=len(names),
        feature_names=None if names == [f"Column_{i}" for i in range(len(names))] else names,
    )
    return form, Trainer(
        predict=lambda rows: np.asarray(booster.predict(rows)),
        margin=lambda rows: scale * np.asarray(booster.predict(rows, raw_score=True)),
    )


def _entries(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _nodes(tree: dict[str, str], scale: float) -> Array:
    def read(key: str, dtype: type) -> Array:
        return np.array(tree[key].split(), dtype=dtype)

    kind, threshold = read("decision_type", int), read("threshold", float)
    if tree.get("is_linear") == "1":
        raise HepgroveError("cannot convert linear_tree: train with constant leaves")
    if np.any(kind & _CATEGORICAL):
        raise HepgroveError("cannot convert categorical splits: encode those features as numbers")
    if np.any(kind & _MISSING_IS_ZERO):
        raise HepgroveError("cannot convert zero_as_missing: mark missing values as NaN")

    # A split that saw no NaN in training treats it as zero.
    missing_left = np.where(kind & _MISSING_IS_NAN, kind & _DEFAULT_LEFT, threshold >= 0)
    edge = np.where(threshold >= 0, _ZERO, np.nextafter(-_ZERO, np.float32(-1)))
    threshold = np.where(np.abs(threshold) <= _ZERO, edge, threshold)

    # Leaves are numbered apart, as ~i; we put them after the splits.
    leaves = read("leaf_value", float) * scale
    n_splits = len(kind)

    def splits(values: Array) -> Array:
        return np.concatenate([values, np.zeros(len(leaves), dtype=values.dtype)])

    def children(key: str) -> Array:
        child = read(key, int)
        return splits(np.where(child < 0, n_splits + ~child, child))

    return make_nodes(
        is_leaf=np.arange(n_splits + len(leaves)) >= n_splits,
        feature=splits(read("split_feature", int)),
        threshold=splits(threshold),
        value=np.concatenate([np.zeros(n_splits), leaves]),
        left=children("left_child"),
        right=children("right_child"),
        missing_left=splits(missing_left),
    )
