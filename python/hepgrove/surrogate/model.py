"""`Surrogate`: a trained model, run by ONNX Runtime."""

import json
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from hepgrove.arrays import Array, Bools, as_rows
from hepgrove.errors import HepgroveError, blaming, decoding
from hepgrove.files import PathLike
from hepgrove.forest.parity import runtime

FORMAT, FORMAT_KEY = 1, "hepgrove_surrogate"
FILE = "surrogate.onnx"
_BLOCK = 512  # Points. The graph's intermediate values then stay in the cache.


class Prediction(NamedTuple):
    """One entry per point."""

    allowed: Bools
    confidence: Array  # The share of such answers that were right on held-out points.
    score: Array  # The model's own output, from 0 (excluded) to 1 (allowed).
    out_of_range: Bools  # By point and parameter. If any is true, `confidence` means nothing.


class Surrogate:
    """Answers whether points of a model are allowed. It may be shared between threads."""

    def __init__(self, graph: bytes) -> None:
        with decoding("its graph"):
            self._session = runtime(graph)
            metadata = self._session.get_modelmeta().custom_metadata_map
            if metadata.get(FORMAT_KEY) != str(FORMAT):
                raise HepgroveError(
                    f"is no surrogate of format {FORMAT}: upgrade hepgrove, or give the folder of "
                    "'hepgrove surrogate train'"
                )
            self.feature_names: list[str] = metadata["feature_names"].split("\n")
            ranges = map(tuple, json.loads(metadata["ranges"]))
            self.ranges = dict(zip(self.feature_names, ranges, strict=True))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """From the folder of ``hepgrove surrogate train``, or its ONNX file."""
        file = Path(path, FILE) if Path(path).is_dir() else Path(path)
        if not file.is_file():
            raise HepgroveError(f"{file} is missing: give the folder of 'hepgrove surrogate train'")
        with blaming(file):
            return cls(file.read_bytes())

    def predict(self, x: Any) -> Prediction:
        """`x` is one point, a row per point, or a table or dictionary of named parameters."""
        rows = as_rows(x, self.feature_names)
        if not np.isfinite(rows).all():
            point, column = np.argwhere(~np.isfinite(rows))[0]
            raise HepgroveError(f"'{self.feature_names[column]}' is not finite in row {point}")
        if len(rows) == 0:
            return Prediction(
                *(values[:0] for values in self._run(np.zeros((1, rows.shape[1]), "f")))
            )
        if len(rows) <= _BLOCK:
            return Prediction(*self._run(rows))
        parts = (self._run(rows[start : start + _BLOCK]) for start in range(0, len(rows), _BLOCK))
        return Prediction(*map(np.concatenate, zip(*parts, strict=True)))

    def read_slha(self, path: PathLike) -> dict[str, float]:
        """The model's parameters in a spectrum file, ready for `predict`."""
        from hepgrove.surrogate import slha

        return dict(zip(self.feature_names, slha.read(Path(path), self.feature_names), strict=True))

    def _run(self, rows: Array) -> list[Array]:
        return self._session.run(Prediction._fields, {"parameters": rows})  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<Surrogate of {', '.join(self.feature_names)}>"
