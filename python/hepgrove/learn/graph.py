"""Writing a model as an ONNX graph, a step at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hepgrove.arrays import Array, Floats
from hepgrove.learn.network import FORMAT, FORMAT_KEY, Network
from hepgrove.particles import PIXELS

NORM_EPSILON = 1e-5


class Graph:
    """Values are the names of tensors. `weights` are the trained ones, in the order of their use.

    `training.Torch` has the same methods, so that a network is written once, for both.
    """

    def __init__(self, feature_names: Sequence[str], weights: Iterable[Array] = ()) -> None:
        self._names, self._weights = list(feature_names), iter(weights)
        self._inputs: dict[str, list[str | int]] = {}
        self._constants: dict[str, Array] = {}
        self.nodes: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """An ONNX operator. An input may be an array, or a number, which stands for a float32."""
        from onnx import helper

        names = [own if isinstance(own, str) else self._constant(own) for own in inputs]
        output = output or f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def features(self) -> str:
        return self._input("features", len(self._names))

    def images(self, layers: int) -> str:
        return self._input("images", layers, PIXELS, PIXELS)

    def particles(self) -> tuple[str, str]:
        """Each particle's pT, and its two angles."""
        padded = self._input("particles", "particles", 3)
        pt, angles = (self("Gather", padded, np.array(own), axis=-1) for own in ([0], [1, 2]))
        return pt, angles

    def sum_per_event(self, x: str) -> str:
        return self("ReduceSum", x, np.array([1]), keepdims=0)

    def dense(self, x: str, nodes: int) -> str:
        return self("Add", self("MatMul", x, next(self._weights)), next(self._weights))

    def convolution(self, x: str, filters: int) -> str:
        return self("Conv", x, next(self._weights), next(self._weights))

    def batch_norm(self, x: str) -> str:
        parts = (next(self._weights) for _ in range(4))
        return self("BatchNormalization", x, *parts, epsilon=NORM_EPSILON)

    def dropout(self, x: str, rate: float) -> str:
        return x

    def finish(self, margin: str, link: str = "Sigmoid") -> Network:
        from onnx import TensorProto, helper, numpy_helper

        from hepgrove.forest.onnx_format import serialised

        # For `Network.rescaled`.
        self._constants |= {"stretch": np.ones(1, np.float32), "shift": np.zeros(1, np.float32)}
        self("Add", self("Mul", margin, "stretch"), "shift", output="margin")
        # The float32 sigmoid of ONNX Runtime is coarse in the tails.
        linked = self(link, self("Cast", "margin", to=TensorProto.DOUBLE))
        self("Cast", linked, to=TensorProto.FLOAT, output="score")
        inputs, outputs = (
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, ["events", *own[n]]) for n in own]
            for own in (self._inputs, {"score": [1], "margin": [1]})
        )
        tensors = [numpy_helper.from_array(v, name) for name, v in self._constants.items()]
        graph = helper.make_graph(self.nodes, "network", inputs, outputs, tensors)
        metadata = {FORMAT_KEY: str(FORMAT), "feature_names": "\n".join(self._names)}
        return Network(self._names, serialised(graph, metadata))

    def _input(self, name: str, *shape: str | int) -> str:
        self._inputs[name] = list(shape)
        return name

    def _constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = value if isinstance(value, np.ndarray) else np.array(value, "f")
        return name


@dataclass(frozen=True)
class Scaling:
    """``(x - origin) * scale``, with the mean in place of a missing value."""

    origin: Floats
    scale: Floats
    mean: Floats
    marker: float  # Missing, as is NaN.

    @classmethod
    def of(cls, x: Floats, marker: float, *, to_unit_range: bool = False) -> Self:
        """To mean 0 and variance 1, or to the range from 0 to 1."""
        known = np.ma.masked_equal(x.astype(np.float64), marker)
        mean, least = known.mean(axis=0), known.min(axis=0)
        origin, width = (
            (least, known.max(axis=0) - least) if to_unit_range else (mean, known.std(0))
        )
        # An autoencoder must see a change in what was constant. Other networks have not learnt it.
        scale = np.ma.filled(1 / width, int(to_unit_range))
        origin, scale, mean = (np.ma.filled(v, 0).astype("f") for v in (origin, scale, mean))
        return cls(origin, scale, mean, marker)

    def __call__(self, step: Any) -> Any:
        x = step.features()
        missing = step("Or", step("IsNaN", x), step("Equal", x, self.marker))
        return step(
            "Mul", step("Sub", step("Where", missing, self.mean, x), self.origin), self.scale
        )
