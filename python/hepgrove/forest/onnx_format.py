"""Writes a forest as a graph of standard ONNX operators. ``cpp/src/onnx.cpp`` reads it back."""

import numpy as np
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, helper, numpy_helper

from hepgrove import _core
from hepgrove._version import VERSION
from hepgrove.arrays import Array
from hepgrove.forest.parity import Witness

FORMAT = 1
_LINK_OPERATORS = {
    _core.Link.identity: "Identity",
    _core.Link.sigmoid: "Sigmoid",
    _core.Link.softmax: "Softmax",
    _core.Link.tanh: "Tanh",
    _core.Link.exp: "Exp",
}


def write(forest: _core.Forest, witness: Witness) -> bytes:
    data = to_onnx(forest)
    witness.check_onnx(data)
    return data


def to_onnx(forest: _core.Forest) -> bytes:
    """The input is ``features``; the outputs are ``score`` and ``margin``. All are float32.

    In between the graph works in double precision, which makes ONNX Runtime add the leaves as our
    engine does, and avoids its float32 sigmoid, which is coarse in the tails.
    """
    constants: dict[str, Array] = {}
    prefix = "" if forest.nan_score is None else "plain_"
    nodes = [*_inputs(forest, constants), *_outputs(forest, prefix, constants)]
    if forest.nan_score is not None:
        constants["nan_score"] = np.array(forest.nan_score, dtype=np.float32)
        nodes += [
            helper.make_node("IsNaN", ["features"], ["is_nan"]),
            _cast("is_nan", "flags", TensorProto.FLOAT),
            helper.make_node("ReduceMax", ["flags"], ["flag"], axes=[1]),
            _cast("flag", "any_nan", TensorProto.BOOL),
            helper.make_node("Where", ["any_nan", "nan_score", "plain_score"], ["score"]),
            helper.make_node("Where", ["any_nan", "nan_score", "plain_margin"], ["margin"]),
        ]
    tensors = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    widths = {
        "features": len(forest.feature_names),
        "score": forest.n_outputs,
        "margin": forest.n_outputs,
    }
    features, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["events", width])
        for name, width in widths.items()
    )
    metadata = {
        "hepgrove_format": str(FORMAT),
        "feature_names": "\n".join(forest.feature_names),
        "n_outputs": str(forest.n_outputs),
        "task": forest.task.name,
    }
    return serialised(helper.make_graph(nodes, "forest", [features], outputs, tensors), metadata)


def serialised(graph: GraphProto, metadata: dict[str, str]) -> bytes:
    """With versions that every current ONNX Runtime loads."""
    model = helper.make_model(
        graph,
        ir_version=8,
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)],
        producer_name="hepgrove",
        producer_version=VERSION,
    )
    helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())


def _inputs(forest: _core.Forest, constants: dict[str, Array]) -> list[NodeProto]:
    nodes = []
    if bounds := forest.missing_range:
        values = {"missing_low": bounds[0], "missing_high": bounds[1], "nan": np.nan}
        constants |= {name: np.array(value, dtype=np.float32) for name, value in values.items()}
        nodes = [
            helper.make_node("GreaterOrEqual", ["features", "missing_low"], ["above"]),
            helper.make_node("LessOrEqual", ["features", "missing_high"], ["below"]),
            helper.make_node("And", ["above", "below"], ["missing"]),
            helper.make_node("Where", ["missing", "nan", "features"], ["mapped"]),
        ]
    elif matrix := forest.matrix:
        constants["matrix"] = np.reshape(matrix, (len(forest.feature_names), -1))
        nodes = [
            _cast("features", "column", TensorProto.DOUBLE),
            helper.make_node("Gemm", ["column", "matrix"], ["product"], transB=1),
            _cast("product", "mapped", TensorProto.FLOAT),
        ]
    return [*nodes, _cast("mapped" if nodes else "features", "inputs", TensorProto.DOUBLE)]


def _outputs(forest: _core.Forest, prefix: str, constants: dict[str, Array]) -> list[NodeProto]:
    score, margin = f"{prefix}score", f"{prefix}margin"
    link = helper.make_node(_LINK_OPERATORS[forest.link], ["wide"], ["linked"])
    n_groups = len(forest.base) // forest.n_outputs
    if n_groups == 1:
        return [
            tree_operator(forest, margin),
            _cast(margin, "wide", TensorProto.DOUBLE),
            link,
            _cast("linked", score, TensorProto.FLOAT),
        ]
    constants["shape"] = np.array([0, n_groups, forest.n_outputs], dtype=np.int64)
    return [
        tree_operator(forest, "sums"),
        helper.make_node("Reshape", ["sums", "shape"], ["groups"]),
        _cast("groups", "wide", TensorProto.DOUBLE),
        helper.make_node("ReduceMean", ["wide"], ["mean_margin"], axes=[1], keepdims=0),
        _cast("mean_margin", margin, TensorProto.FLOAT),
        link,
        helper.make_node("ReduceMean", ["linked"], ["mean_score"], axes=[1], keepdims=0),
        _cast("mean_score", score, TensorProto.FLOAT),
    ]


def _cast(source: str, target: str, to: int) -> NodeProto:
    return helper.make_node("Cast", [source], [target], to=to)


def tree_operator(forest: _core.Forest, output: str) -> NodeProto:
    """From the tensor ``inputs`` to the sums of the leaves."""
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
