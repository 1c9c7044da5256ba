"""`Network`: a trained dense network. Scoring and storing it need no PyTorch."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from hepgrove import files
from hepgrove.arrays import Array, Floats, as_rows
from hepgrove.errors import HepgroveError, blaming, decoding

FORMAT, FORMAT_KEY = 1, "hepgrove_network"
_BLOCK = 4096


@dataclass(frozen=True)
class Network:
    """Standardised inputs, layers of ReLU, and one margin. A missing input counts as the mean."""

    feature_names: list[str]
    mean: Floats
    scale: Floats
    marker: float  # Missing, as is NaN.
    layers: Sequence[tuple[Floats, Floats]]  # Weights, by input and output, and biases.
    n_outputs = 1

    def margin(self, x: ArrayLike, threads: int | None = None) -> Array:
        rows = as_rows(x, self.feature_names)
        found = np.empty(len(rows), dtype=np.float32)
        for start in range(0, len(rows), _BLOCK):
            own = rows[start : start + _BLOCK]
            values = np.where(
                np.isnan(own) | (own == self.marker), 0, (own - self.mean) * self.scale
            )
            for i, (weights, biases) in enumerate(self.layers):
                values = (np.maximum(values, 0) if i else values) @ weights + biases
            found[start : start + _BLOCK] = values[:, 0]
        return found

    def predict(self, x: ArrayLike, threads: int | None = None) -> Array:
        return np.asarray(np.exp(-np.logaddexp(0, -self.margin(x))))

    def rescaled(self, scale: float, shift: float) -> Self:
        *hidden, (weights, biases) = self.layers
        last = np.float32(scale) * weights, np.float32(scale) * biases + np.float32(shift)
        return replace(self, layers=[*hidden, last])

    def save(self, path: str | os.PathLike[str]) -> None:
        """As ONNX with the names of a `Forest`'s graph, once ONNX Runtime has agreed."""
        import onnxruntime

        if Path(path).suffix.lower() != ".onnx":
            raise HepgroveError(f"{path}: a network can only be saved as .onnx")
        data, rng = self._graph(), np.random.default_rng(0)
        rows = (self.mean + rng.normal(size=(200, len(self.mean))) / self.scale).astype(np.float32)
        rows[0], rows[1] = np.nan, self.marker
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        (found,) = onnxruntime.InferenceSession(data, options).run(["margin"], {"features": rows})
        if not np.allclose(found[:, 0], self.margin(rows), rtol=1e-3, atol=1e-3):
            raise HepgroveError(
                f"{path}: ONNX Runtime disagrees with the network: please report it"
            )
        files.write_bytes(Path(path), data)

    @classmethod
    def load(cls, path: Path) -> Self:
        import onnx

        with blaming(path), decoding("its graph"):
            model = onnx.load_model_from_string(path.read_bytes())
            metadata = {entry.key: entry.value for entry in model.metadata_props}
            if metadata[FORMAT_KEY] != str(FORMAT):
                raise HepgroveError(f"has format {metadata[FORMAT_KEY]}: upgrade hepgrove")
            if any(map(onnx.external_data_helper.uses_external_data, model.graph.initializer)):
                raise ValueError("it refers to other files")
            mean, scale, marker, _, *rest = map(onnx.numpy_helper.to_array, model.graph.initializer)
            layers = list(zip(rest[::2], rest[1::2], strict=True))
            found = cls(metadata["feature_names"].split("\n"), mean, scale, float(marker), layers)
            if onnx.load_model_from_string(found._graph()).graph != model.graph:
                raise ValueError("it was changed after hepgrove wrote it")
        return found

    def _graph(self) -> bytes:
        from onnx import TensorProto, helper, numpy_helper

        from hepgrove.forest.onnx_format import serialised

        constants = {"mean": self.mean, "scale": self.scale, "marker": self.marker, "zero": 0}
        steps = [
            ("Sub", ["features", "mean"], "centred"),
            ("Mul", ["centred", "scale"], "scaled"),
            ("IsNaN", ["features"], "is_nan"),
            ("Equal", ["features", "marker"], "is_marker"),
            ("Or", ["is_nan", "is_marker"], "missing"),
            ("Where", ["missing", "zero", "scaled"], "input0"),
        ]
        for i, (weights, biases) in enumerate(self.layers):
            constants |= {f"weights{i}": weights, f"biases{i}": biases}
            inputs, is_last = [f"input{i}", f"weights{i}", f"biases{i}"], i == len(self.layers) - 1
            steps.append(("Gemm", inputs, "margin" if is_last else f"sums{i}"))
            steps.append(
                ("Sigmoid", ["margin"], "score")
                if is_last
                else ("Relu", [f"sums{i}"], f"input{i + 1}")
            )
        features, *outputs = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["events", width])
            for name, width in (("features", len(self.mean)), ("score", 1), ("margin", 1))
        )
        nodes = [helper.make_node(operator, inputs, [out]) for operator, inputs, out in steps]
        tensors = [
            numpy_helper.from_array(np.asarray(v, np.float32), n) for n, v in constants.items()
        ]
        metadata = {FORMAT_KEY: str(FORMAT), "feature_names": "\n".join(self.feature_names)}
        return serialised(
            helper.make_graph(nodes, "network", [features], outputs, tensors), metadata
        )
