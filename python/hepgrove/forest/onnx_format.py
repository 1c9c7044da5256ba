"""Writes a forest as a graph of standard ONNX operators. ``cpp/src/onnx.cpp`` reads it back."""

import numpy as np
from onnx import AttributeProto, NodeProto, TensorProto, helper

from hepgrove import _core
from hepgrove._version import VERSION

FORMAT = 1
_LINK_OPERATORS = {
    _core.Link.identity: "Identity",
    _core.Link.sigmoid: "Sigmoid",
    _core.Link.softmax: "Softmax",
}


def to_onnx(forest: _core.Forest) -> bytes:
    """The input is ``features``; the outputs are ``score`` and ``margin``. All are float32.

    In between the graph works in double precision, which makes ONNX Runtime add the leaves as our
    engine does, and avoids its float32 sigmoid, which is coarse in the tails.
    """
    n_groups = len(forest.base) // forest.n_outputs
    link = _LINK_OPERATORS[forest.link]
    nodes = [_cast("features", "inputs", TensorProto.DOUBLE)]
    constants = []
    if n_groups == 1:
        nodes += [
            _trees(forest, "margin"),
            _cast("margin", "wide", TensorProto.DOUBLE),
            helper.make_node(link, ["wide"], ["linked"]),
            _cast("linked", "score", TensorProto.FLOAT),
        ]
    else:
        shape = [0, n_groups, forest.n_outputs]
        constants.append(helper.make_tensor("shape", TensorProto.INT64, [3], shape))
        nodes += [
            _trees(forest, "sums"),
            helper.make_node("Reshape", ["sums", "shape"], ["groups"]),
            _cast("groups", "wide", TensorProto.DOUBLE),
            helper.make_node("ReduceMean", ["wide"], ["mean_margin"], axes=[1], keepdims=0),
            _cast("mean_margin", "margin", TensorProto.FLOAT),
            helper.make_node(link, ["wide"], ["linked"]),
            helper.make_node("ReduceMean", ["linked"], ["mean_score"], axes=[1], keepdims=0),
            _cast("mean_score", "score", TensorProto.FLOAT),
        ]
    widths = {
        "features": len(forest.feature_names),
        "score": forest.n_outputs,
        "margin": forest.n_outputs,
    }
    features, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["events", width])
        for name, width in widths.items()
    )
    model = helper.make_model(
        helper.make_graph(nodes, "forest", [features], outputs, constants),
        ir_version=8,
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)],
        producer_name="hepgrove",
        producer_version=VERSION,
    )
    metadata = {
        "hepgrove_format": str(FORMAT),
        "feature_names": "\n".join(forest.feature_names),
        "n_outputs": str(forest.n_outputs),
    }
    helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())


def _cast(source: str, target: str, to: int) -> NodeProto:
    return helper.make_node("Cast", [source], [target], to=to)


def _trees(forest: _core.Forest, output: str) -> NodeProto:
    trees, sums = zip(*forest.trees(), strict=True)
    nodes = np.concatenate(trees)
    tree_ids = np.repeat(np.arange(len(trees)), [len(tree) for tree in trees])
    node_ids = np.concatenate([np.arange(len(tree)) for tree in trees])
    leaf = nodes["feature"] < 0
    integers = {
        "nodes_treeids": tree_ids,
        "nodes_nodeids": node_ids,
        "nodes_featureids": np.maximum(nodes["feature"], 0),
        "nodes_truenodeids": nodes["left"],
        "nodes_falsenodeids": nodes["right"],
        "nodes_missing_value_tracks_true": nodes["missing_left"].astype(int),
        "target_treeids": tree_ids[leaf],
        "target_nodeids": node_ids[leaf],
        "target_ids": np.array(sums)[tree_ids[leaf]],
    }
    floats = {
        "nodes_values": np.where(leaf, 0, nodes["value"]),
        "target_weights": nodes["value"][leaf],
        "base_values": np.array(forest.base),
    }
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["inputs"],
        [output],
        domain="ai.onnx.ml",
        n_targets=len(forest.base),
    )
    # The helper would check the type of every element, which takes seconds on a deep forest.
    for name, values in integers.items():
        node.attribute.add(name=name, type=AttributeProto.INTS, ints=values.tolist())
    for name, values in floats.items():
        node.attribute.add(name=name, type=AttributeProto.FLOATS, floats=values.tolist())
    modes = [b"LEAF" if is_leaf else b"BRANCH_LEQ" for is_leaf in leaf.tolist()]
    node.attribute.add(name="nodes_modes", type=AttributeProto.STRINGS, strings=modes)
    return node
