"""LightGBM's boosters, its scikit-learn wrappers, and its text files."""

from typing import Any

import numpy as np

from hepgrove import _core
from hepgrove._core import Link, Task
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, suggest
from hepgrove.forest.form import CATEGORICAL, Form, Trainer, limited, make_nodes

_OBJECTIVES = {
    **dict.fromkeys(["binary", "cross_entropy", "multiclassova"], (Link.sigmoid, Task.probability)),
    "multiclass": (Link.softmax, Task.probability),
    "custom": (Link.identity, Task.discriminant),
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"],
        (Link.identity, Task.regression),
    ),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], (Link.exp, Task.regression)),
}
# LightGBM reads every input up to this size as zero.
_ZERO = np.float32(1e-35)
# The bits of a node's decision_type.
_CATEGORICAL, _DEFAULT_LEFT, _MISSING_IS_ZERO, _MISSING_IS_NAN = 1, 2, 4, 8


def convert(model: Any) -> tuple[Form, Trainer]:
    booster = model if hasattr(model, "model_to_string") else getattr(model, "_Booster", None)
    if booster is None:
        raise HepgroveError(f"this {type(model).__name__} is not a fitted LightGBM model")
    # Like predict(), this ends at the best round if training stopped early.
    form, scale = _parse(booster.model_to_string())
    return form, Trainer(
        predict=lambda rows: np.asarray(booster.predict(rows)),
        margin=lambda rows: scale * np.asarray(booster.predict(rows, raw_score=True)),
    )


def read(data: bytes) -> Form:
    return _parse(data.decode().replace("\r\n", "\n"))[0]


def _parse(text: str) -> tuple[Form, float]:
    """The model, and the factor by which its leaves differ from LightGBM's."""
    text, end, rest = text.partition("\nend of trees")
    if "\npandas_categorical:[[" in rest:  # Even ordered ones, which it splits by their codes.
        raise HepgroveError(CATEGORICAL)
    if not end:
        raise HepgroveError("is cut off before 'end of trees': copy or save it again")
    limited(text.count("\nTree="), _core.MAX_TREES, "trees")
    header, *trees = (_entries(block) for block in text.split("\nTree="))
    objective, *options = header.get("objective", "custom").split()
    if objective not in _OBJECTIVES or "sqrt" in options:
        name = " ".join([objective, *options])
        raise HepgroveError(f"cannot convert objective {name}: {suggest('', _OBJECTIVES)}")
    n_outputs = limited(int(header["num_tree_per_iteration"]), _core.MAX_OUTPUTS, "outputs")
    if len(trees) % n_outputs or len(header.get("tree_sizes", "").split()) not in (0, len(trees)):
        raise HepgroveError("lacks some of its trees: copy or save it again")
    scale = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    if "average_output" in header:
        scale /= len(trees) // n_outputs
    kinds = np.bitwise_or.reduce(
        [int(k) for tree in trees for k in {*tree["decision_type"].split(), "0"}]
    )
    if kinds & _CATEGORICAL:
        raise HepgroveError(CATEGORICAL)
    if kinds & _MISSING_IS_ZERO and kinds & _MISSING_IS_NAN:
        raise HepgroveError("cannot convert a model of which only a part has zero_as_missing")
    names = header["feature_names"].split(" ")
    form = Form(
        trees=[(_nodes(tree, scale), i % n_outputs) for i, tree in enumerate(trees)],
        base=[0.0] * n_outputs,
        link=_OBJECTIVES[objective][0],
        task=_OBJECTIVES[objective][1],
        n_outputs=n_outputs,
        n_features=len(names),
        feature_names=None if names == [f"Column_{i}" for i in range(len(names))] else names,
        missing_range=[-float(_ZERO), float(_ZERO)] if kinds & _MISSING_IS_ZERO else None,
    )
    return form, scale


def _entries(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _nodes(tree: dict[str, str], scale: float) -> Array:
    def read(key: str, dtype: type) -> Array:
        return np.array(tree[key].split(), dtype=dtype)

    kind, threshold = read("decision_type", int), read("threshold", float)
    if tree.get("is_linear") == "1":
        raise HepgroveError("cannot convert linear_tree: train with constant leaves")

    # A split that saw no NaN in training treats it as zero.
    missing_left = np.where(
        kind & (_MISSING_IS_NAN | _MISSING_IS_ZERO), kind & _DEFAULT_LEFT, threshold >= 0
    )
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
