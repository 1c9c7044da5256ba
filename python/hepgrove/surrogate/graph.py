"""A surrogate as one graph of standard ONNX operators, from raw parameters to the answer."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

from hepgrove.arrays import Array, Floats
from hepgrove.forest.forest import Forest
from hepgrove.forest.onnx_format import serialised, tree_operator
from hepgrove.surrogate.model import FORMAT, FORMAT_KEY
from hepgrove.surrogate.network import CURVES, CurveNetwork, Pieces

TREE_SHARE = 0.3  # Of the log-odds, beside networks.


class _Builder:
    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        """Add a node, and return its output. An input that is not a name becomes a constant."""
        name = name or f"{operator}_{len(self.nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.constants.append(numpy_helper.from_array(array, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def shares(self, values: str, starts: Floats, slopes: Floats) -> str:
        return self("Clip", self("Mul", self("Sub", values, starts), slopes), 0.0, 1.0)


def build(
    names: Sequence[str],
    x: Floats,
    calibration: tuple[Floats, Floats],
    trees: Forest,
    signed: Array | None = None,
    networks: Sequence[tuple[Pieces, CurveNetwork]] = (),
) -> bytes:
    """The parts see the parameters, then the magnitudes of the `signed` ones.

    The training points `x` set the range.
    """
    node = _Builder()
    if signed is not None and len(signed):
        magnitudes = node("Abs", node("Gather", "parameters", signed, axis=1))
        node("Concat", "parameters", magnitudes, axis=1, name="inputs")
    else:
        node("Identity", "parameters", name="inputs")
    node.nodes.append(tree_operator(trees.core, score := "trees"))
    if networks:
        both = node("Add", node("Mul", score, TREE_SHARE), _networks(node, networks))
        score = node("Sigmoid", both)
    node("Reshape", score, [-1], name="score")

    knots, chances = calibration
    pieces = Pieces.between(knots[np.newaxis])
    shares = node.shares(score, pieces.starts[0], pieces.slopes[0])
    chance = node("Add", node("MatMul", shares, np.diff(chances)), chances[0])
    node("GreaterOrEqual", chance, 0.5, name="allowed")
    node("Max", chance, node("Sub", 1.0, chance), name="confidence")
    low, high = x.min(axis=0), x.max(axis=0)
    within = node("GreaterOrEqual", "parameters", low), node("LessOrEqual", "parameters", high)
    node("Not", node("And", *within), name="out_of_range")

    parameters, *outputs = (
        helper.make_tensor_value_info(name, kind, ["points", *width])
        for name, kind, width in (
            ("parameters", TensorProto.FLOAT, [len(names)]),
            ("allowed", TensorProto.BOOL, []),
            ("confidence", TensorProto.FLOAT, []),
            ("score", TensorProto.FLOAT, []),
            ("out_of_range", TensorProto.BOOL, [len(names)]),
        )
    )
    graph = helper.make_graph(node.nodes, "surrogate", [parameters], outputs, node.constants)
    ranges = json.dumps(np.column_stack([low, high]).tolist())
    metadata = {FORMAT_KEY: str(FORMAT), "feature_names": "\n".join(names), "ranges": ranges}
    return serialised(graph, metadata)


def _networks(node: _Builder, networks: Sequence[tuple[Pieces, CurveNetwork]]) -> str:
    """All at once, as `CurveNetwork.layers` computes each; then their share of the log-odds."""
    pieces, members = networks[0][0], [network for _, network in networks]
    n_inputs, n_members = len(pieces.starts), len(members)
    columns = node("Unsqueeze", node("Transpose", "inputs"), [2])
    rises = np.concatenate([member.rises for member in members], axis=2)
    curves = node("MatMul", node.shares(columns, pieces.starts, pieces.slopes), rises)
    curves = node("Sub", curves, rises.sum(axis=1, keepdims=True) / 2)
    curves = node("Reshape", curves, [n_inputs, -1, n_members, CURVES])
    values = node("Transpose", curves, perm=[2, 1, 0, 3])
    values = node("Reshape", values, [n_members, -1, n_inputs * CURVES])
    for layer in range(len(members[0].weights)):
        if layer:
            values = node("Mul", values, node("Sigmoid", values))
        values = node("MatMul", values, np.stack([member.weights[layer] for member in members]))
        values = node("Add", values, np.stack([member.biases[layer][None] for member in members]))
    return node("Mul", node("ReduceMean", values, axes=[0], keepdims=0), 1 - TREE_SHARE)
