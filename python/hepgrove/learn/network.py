"""`Network`: a trained model that is more than trees. ONNX Runtime scores it, without PyTorch."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hepgrove import files
from hepgrove.arrays import Array, as_rows
from hepgrove.errors import HepgroveError, blaming, decoding
from hepgrove.forest.parity import runtime
from hepgrove.particles import ParticleFiles, Particles

FORMAT, FORMAT_KEY = 2, "hepgrove_network"  # Format 1 has only dense networks.
_BLOCK, _LOW_LEVEL_BLOCK = 4096, 32


@dataclass(frozen=True)
class Network:
    """An ONNX graph from ``features``, ``images`` or ``particles`` to ``margin`` and ``score``."""

    feature_names: list[str]
    graph: bytes
    n_outputs = 1

    @classmethod
    def load(cls, path: Path) -> Self:
        import onnx

        data = path.read_bytes()
        with blaming(path), decoding("its graph"):
            model = onnx.load_model_from_string(data)
            metadata = {entry.key: entry.value for entry in model.metadata_props}
            if int(metadata[FORMAT_KEY]) > FORMAT:
                raise HepgroveError(f"has format {metadata[FORMAT_KEY]}: upgrade hepgrove")
            if any(map(onnx.external_data_helper.uses_external_data, model.graph.initializer)):
                raise ValueError("it refers to other files")
            found = cls([name for name in metadata["feature_names"].split("\n") if name], data)
            if found._shapes.get("features", [0, 0])[1] != len(found.feature_names):
                raise ValueError("it does not name its inputs")
        return found

    @property
    def is_low_level(self) -> bool:
        return bool(self._shapes.keys() - {"features"})

    def margin(
        self,
        x: ArrayLike,
        threads: int | None = None,
        *,
        particles: Particles | ParticleFiles | None = None,
    ) -> Array:
        """A low-level network needs the events' `particles` too. It runs on one thread."""
        return self._run("margin", x, particles)

    def predict(
        self,
        x: ArrayLike,
        threads: int | None = None,
        *,
        particles: Particles | ParticleFiles | None = None,
    ) -> Array:
        """The signal probability or, for an autoencoder, the reconstruction error."""
        return self._run("score", x, particles)

    def rescaled(self, scale: float, shift: float) -> Self:
        """With margins of ``scale * margin + shift``."""
        import onnx

        model = onnx.load_model_from_string(self.graph)
        for tensor in model.graph.initializer:
            if tensor.name in ("stretch", "shift"):
                value = scale * onnx.numpy_helper.to_array(tensor) + shift * (
                    tensor.name == "shift"
                )
                tensor.raw_data = value.astype("<f4").tobytes()
        return replace(self, graph=model.SerializeToString())

    def save(self, path: str | os.PathLike[str]) -> None:
        if Path(path).suffix.lower() != ".onnx":
            raise HepgroveError(f"{path}: only trees can be saved in this format: use .onnx")
        files.write_bytes(Path(path), self.graph)

    def _run(self, output: str, x: ArrayLike, particles: Particles | ParticleFiles | None) -> Array:
        if self.is_low_level and particles is None:
            raise HepgroveError("this network takes tracks and towers: give their particles too")
        rows = (
            as_rows(x, self.feature_names)
            if self.feature_names
            else np.zeros((len(particles or ()), 0), dtype=np.float32)
        )
        if particles is not None and len(particles) != len(rows):
            raise HepgroveError(f"{len(rows)} rows need as many events' particles")
        block = _LOW_LEVEL_BLOCK if self.is_low_level else _BLOCK
        found = np.empty(len(rows), dtype=np.float32)
        for start in range(0, len(rows), block):
            own = np.arange(start, min(start + block, len(rows)))
            inputs = {"features": rows[own]} if self.feature_names else {}
            if particles is not None and "images" in self._shapes:
                inputs["images"] = particles[own].images(self._shapes["images"][1])
            elif particles is not None and "particles" in self._shapes:
                inputs["particles"] = particles[own].padded()
            found[own] = self._session.run([output], inputs)[0][:, 0]
        return found

    @cached_property
    def _shapes(self) -> dict[str, list[Any]]:
        return {own.name: own.shape for own in self._session.get_inputs()}

    @cached_property
    def _session(self) -> Any:
        return runtime(self.graph)
