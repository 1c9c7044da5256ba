"""The tree graphs that onnxmltools and skl2onnx write, with the output that ONNX Runtime gives."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from hepgrove import _core
from hepgrove._core import Link, Task
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError
from hepgrove.forest.form import (
    CATEGORICAL,
    Form,
    Trainer,
    class_outputs,
    limited,
    make_nodes,
    samme,
    with_leaves,
)
from hepgrove.forest.parity import Witness, runtime

_TREES = {"TreeEnsembleClassifier", "TreeEnsembleRegressor"}
_PASSIVE = {"Identity", "Cast", "ZipMap"}
_PLAIN = _TREES | _PASSIVE | {"Div", "Mul", "Exp"}
_ADABOOST = _PLAIN | {"ArgMax", "Shape", "ConstantOfShape", "Equal", "Where", "Sum", "ReduceSum"}
_ADABOOST |= {"Reshape", "Add", "ArrayFeatureExtractor"}
_LINKS = {b"NONE": Link.identity, b"LOGISTIC": Link.sigmoid, b"SOFTMAX": Link.softmax}
_MODES = {b"LEAF", b"BRANCH_LEQ", b"BRANCH_LT", b"BRANCH_GT", b"BRANCH_GTE"}


def read(data: bytes) -> Form:
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError as error:
        raise ValueError(str(error)) from None
    graph, counts = model.graph, Counter(node.op_type for node in model.graph.node)
    is_adaboost = counts["Where"] > 0 and counts["Reshape"] <= 2 and counts["ConstantOfShape"] <= 2
    if other := counts.keys() - (_ADABOOST if is_adaboost else _PLAIN):
        raise HepgroveError(
            f"cannot convert the operator {', '.join(sorted(other))}: "
            "export the tree model alone, without a pipeline or `split`, or load the trainer's file"
        )
    constants = {tensor.name: _small(tensor) for tensor in graph.initializer}
    (features,) = (value for value in graph.input if value.name not in constants)
    n_features = features.type.tensor_type.shape.dim[1].dim_value
    limited(n_features, _core.MAX_FEATURES, "features")
    form = (_adaboost if is_adaboost else _plain)(graph, constants, n_features)
    names = {entry.key: entry.value for entry in model.metadata_props}.get("feature_names")
    return replace(form, feature_names=(names and names.split("\n")) or None)


def check(data: bytes, forest: _core.Forest) -> Witness:
    def predict(rows: Array) -> Array:
        try:
            return run(data, rows, forest.n_outputs)
        except Exception as error:  # ONNX Runtime's errors share no other base.
            raise HepgroveError(f"ONNX Runtime cannot run it ({str(error)[:200]})") from None

    witness = Witness.record(forest, Trainer(predict=predict, adds_in_float32=True), None)
    witness.check_engine(forest)
    return witness


def run(data: bytes, rows: Array, n_outputs: int) -> Array:
    """The graph's last output; of a binary classifier's two columns, the second."""
    session = runtime(data)
    (features,) = session.get_inputs()
    dtype = np.float64 if "double" in features.type else np.float32
    fixed = features.shape[0] if isinstance(features.shape[0], int) else None
    if fixed not in (None, 1):
        raise ValueError(f"it takes batches of exactly {fixed} events")
    last, found = session.get_outputs()[-1].name, []
    for batch in np.split(rows, len(rows)) if fixed else [rows]:
        (output,) = session.run([last], {features.name: batch.astype(dtype)})
        found.append([list(row.values()) for row in output] if isinstance(output, list) else output)
    return np.concatenate(found).reshape(len(rows), -1)[:, -n_outputs:]


def _small(tensor: Any) -> Array:
    if tensor.external_data or np.prod(tensor.dims, dtype=float) > _core.MAX_OUTPUTS:
        raise HepgroveError(f"cannot convert the tensor '{tensor.name}': it is large or external")
    return onnx.numpy_helper.to_array(tensor)


def _attributes(node: Any) -> dict[str, Any]:
    found = {}
    for attribute in node.attribute:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            if value.external_data:
                raise HepgroveError("cannot convert a model with external data")
            value = onnx.numpy_helper.to_array(value)
        found[attribute.name.removesuffix("_as_tensor")] = value
    return found


def _width(given: dict[str, Any]) -> int:
    labels = given.get("classlabels_int64s") or given.get("classlabels_strings") or ()
    return limited(given.get("n_targets") or len(labels), _core.MAX_OUTPUTS, "outputs")


def _trees(given: dict[str, Any]) -> Iterator[tuple[Array, dict[int, Array]]]:
    """Each tree's nodes and, for each output that it adds to, the value at every node."""
    if not set(given["nodes_modes"]) <= _MODES:
        raise HepgroveError(CATEGORICAL)
    modes, kind = np.array(given["nodes_modes"]), "class" if "class_ids" in given else "target"
    limited(len(modes), _core.MAX_NODES, "nodes")
    tree_ids = np.array(given["nodes_treeids"])
    keys = (tree_ids << 32) + given["nodes_nodeids"]
    order = np.argsort(keys)

    def rows(trees: Any, nodes: Any, wanted: Any = True) -> Array:
        sought = (np.asarray(trees) << 32) + nodes
        found = order[np.searchsorted(keys, sought, sorter=order).clip(max=len(keys) - 1)]
        if np.any((keys[found] != sought) & wanted):
            raise ValueError("a node that is referred to does not exist")
        return np.asarray(found)

    # A tree's nodes are consecutive, and its root is the first.
    starts = np.flatnonzero(np.diff(tree_ids, prepend=tree_ids[0] - 1))
    limited(len(starts), _core.MAX_TREES, "trees")
    if len(np.unique(keys)) != len(keys) or len(np.unique(tree_ids)) != len(starts):
        raise ValueError("nodes are repeated or out of order")
    roots = np.repeat(starts, np.diff(starts, append=len(keys)))
    is_leaf, reverse = modes == b"LEAF", np.isin(modes, [b"BRANCH_GT", b"BRANCH_GTE"])
    true, false = (
        rows(tree_ids, given[f"nodes_{side}nodeids"], ~is_leaf) - roots
        for side in ("true", "false")
    )
    nodes = make_nodes(
        is_leaf=is_leaf,
        feature=given["nodes_featureids"],
        threshold=given["nodes_values"],
        value=np.zeros(len(keys)),
        left=np.where(reverse, false, true),
        right=np.where(reverse, true, false),
        missing_left=np.asarray(given.get("nodes_missing_value_tracks_true") or 0, bool) != reverse,
        strict=np.isin(modes, [b"BRANCH_LT", b"BRANCH_GTE"]),
    )
    leaves = rows(given[f"{kind}_treeids"], given[f"{kind}_nodeids"])
    outputs, weights = np.array(given[f"{kind}_ids"]), np.array(given[f"{kind}_weights"])
    by_row = np.argsort(leaves, kind="stable")
    entries = np.split(by_row, np.searchsorted(leaves[by_row], starts[1:]))
    made = 0
    for start, tree, own in zip(starts, np.split(nodes, starts[1:]), entries, strict=True):
        used = np.unique(outputs[own]).tolist()
        made = limited(made + len(tree) * max(len(used), 1), _core.MAX_NODES, "nodes")
        yield (
            tree,
            {
                k: np.bincount(leaves[own] - start, weights[own] * (outputs[own] == k), len(tree))
                for k in used
            },
        )


def _plain(graph: Any, constants: dict[str, Array], n_features: int) -> Form:
    (node,) = (node for node in graph.node if node.op_type in _TREES)
    given = _attributes(node)
    transform, aggregate = (
        given.get("post_transform", b"NONE"),
        given.get("aggregate_function", b"SUM"),
    )
    if transform not in _LINKS or aggregate not in (b"SUM", b"AVERAGE"):
        raise HepgroveError(f"cannot convert {aggregate.decode()} with {transform.decode()}")
    trees, width, link = list(_trees(given)), _width(given), _LINKS[transform]
    scale, shift = 1.0, 0.0
    for other in graph.node:
        if other.op_type == "Exp":
            link = Link.exp
        elif other.op_type in ("Div", "Mul"):
            (factor,) = (constants[name].flat[0] for name in other.input if name in constants)
            factor = factor if other.op_type == "Mul" else 1 / factor
            scale, shift = (
                (scale, shift + np.log(factor)) if link == Link.exp else (scale * factor, 0)
            )
    base = np.array(given.get("base_values", [0]), dtype=float)
    base = np.pad(base, (0, max(width - len(base), 0)))

    # Each of our outputs is a combination of the operator's.
    mixes = [{k: 1.0} for k in range(width)]
    is_classifier = node.op_type == "TreeEnsembleClassifier"
    if is_classifier and width == 2:
        if len(set(given["class_ids"])) == 1:
            mixes = [{given["class_ids"][0]: 1.0}]
        else:
            mixes = [{1: 1.0, 0: -1.0} if link == Link.softmax else {1: 1.0}]
        link = Link.sigmoid if link == Link.softmax else link
    leaf_scale = scale / len(trees) if aggregate == b"AVERAGE" else scale
    return Form(
        trees=[
            (
                with_leaves(nodes, leaf_scale * sum(c * values.get(k, 0) for k, c in mix.items())),
                output,
            )
            for nodes, values in trees
            for output, mix in enumerate(mixes)
            if mix.keys() & values.keys()
        ],
        base=[shift + scale * sum(c * base[k] for k, c in mix.items()) for mix in mixes],
        link=link,
        task=Task.probability if is_classifier else Task.regression,
        n_outputs=len(mixes),
        n_features=n_features,
    )


def _adaboost(graph: Any, constants: dict[str, Array], n_features: int) -> Form:
    """Each tree feeds ArgMax, Equal, Where, and a Mul by its weight, into one Sum."""
    makers = {output: node for node in graph.node for output in node.output}
    if any(
        n.op_type == "ConstantOfShape" and makers[n.input[0]].op_type != "Shape" for n in graph.node
    ):
        raise ValueError("a tensor has a size of its own")
    (total,) = (node for node in graph.node if node.op_type == "Sum")
    voters, made = [], 0
    for name in total.input:
        node, weight = makers[name], float(constants[makers[name].input[1]].item())
        for _ in range(8):
            node = node if node.op_type in _TREES else makers[node.input[0]]
        given = _attributes(node)
        ((nodes, values),), width = _trees(given), _width(given)
        made = limited(made + len(nodes) * len(class_outputs(width)), _core.MAX_NODES, "nodes")
        if width == 2 and len(values) == 1:
            (share,) = values.values()
            values = {0: 1 - share.astype(np.float32), 1: share}
        winner = np.argmax([values.get(k, np.zeros(len(nodes))) for k in range(width)], axis=0)
        voters.append((nodes, winner, weight))
    return samme(voters, width, n_features)
