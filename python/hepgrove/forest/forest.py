"""`Forest`: any tree ensemble, scored by the C++ engine."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from hepgrove import _core, files
from hepgrove.arrays import Array, as_rows
from hepgrove.errors import HepgroveError, blaming
from hepgrove.execution.cores import available_cores
from hepgrove.forest import loading
from hepgrove.forest.form import Form, Trainer
from hepgrove.forest.parity import Witness

# A model's library, and the module whose convert() takes it.
_CONVERTERS = {
    "lightgbm": "hepgrove.forest.lightgbm_models",
    "sklearn": "hepgrove.forest.sklearn_models",
    "xgboost": "hepgrove.forest.xgboost_models",
}
# A file's ending and `via`, and the module whose write() makes it.
_WRITERS: dict[tuple[str, str | None], str] = {
    (".onnx", None): "hepgrove.forest.onnx_format",
    (".onnx", "onnxmltools"): "hepgrove.forest.onnxmltools_export",
    (".xml", None): "hepgrove.forest.tmva_export",
}


class Forest:
    """An immutable tree ensemble. Make one with `from_model` or `load`."""

    def __init__(self, core: _core.Forest, witness: Witness | None = None) -> None:
        self._core = core
        self._witness = witness
        self._names = tuple(core.feature_names)

    @classmethod
    def from_model(
        cls,
        fitted: Any,
        feature_names: Sequence[str] | None = None,
        *,
        rows: ArrayLike | None = None,
    ) -> Self:
        """Convert a fitted scikit-learn, XGBoost or LightGBM model, and check the result.

        Parameters
        ----------
        fitted
            The model. One that the tree form cannot hold exactly is refused.
        feature_names
            In training order. By default the model's own, or else ``f0``, ``f1``, ...
        rows
            Real events to check on, beside the rows that are made to sit on thresholds.
        """
        library = next(
            (name for kind in type(fitted).__mro__ if (name := _library(kind)) in _CONVERTERS), None
        )
        if library is None:
            raise HepgroveError(
                f"cannot convert {type(fitted).__name__}: "
                "pass a fitted scikit-learn, XGBoost or LightGBM model"
            )
        form, trainer = import_module(_CONVERTERS[library]).convert(fitted)
        core = form.build(feature_names)
        real_rows = None if rows is None else as_rows(rows, core.feature_names)
        witness = Witness.record(core, trainer, real_rows)
        witness.check_engine(core)
        return cls(core, witness)

    @classmethod
    def from_form(cls, form: Form) -> Self:
        return cls(form.build(None))

    @property
    def core(self) -> _core.Forest:
        """The engine's model, for writers of other formats."""
        return self._core

    @property
    def form(self) -> Form:
        """A copy of the trees and all else that makes the model."""
        return Form.of(self._core)

    @classmethod
    def load(cls, path: str | os.PathLike[str], feature_names: Sequence[str] | None = None) -> Self:
        """Read ONNX, TMVA XML, XGBoost JSON or UBJ, or LightGBM text, plain or gzipped.

        The format is told from the contents. What the tree form cannot hold exactly is refused.
        `feature_names`, in training order, replace those of the file.
        """
        with blaming(path):
            return cls(*loading.read(Path(path), feature_names))

    def save(self, path: str | os.PathLike[str], *, via: str | None = None) -> None:
        """Write ``.onnx`` or, for TMVA, ``.xml``, once the file has given the source's answers.

        With ``via="onnxmltools"``, the ONNX file is that package's graph instead of ours.
        """
        key = Path(path).suffix.lower(), via
        with blaming(path):
            if key not in _WRITERS:
                raise HepgroveError(
                    "a model's name must end in .onnx or, for TMVA, in .xml; "
                    "the only 'via' is onnxmltools, for .onnx"
                )
            witness = self._witness or Witness.record(
                self._core, Trainer(predict=self.predict, margin=self.margin), None
            )
            data = import_module(_WRITERS[key]).write(self._core, witness)
        files.write_bytes(Path(path), data)

    @property
    def n_outputs(self) -> int:
        return self._core.n_outputs

    @property
    def feature_names(self) -> list[str]:
        return list(self._names)

    @property
    def n_splits(self) -> int:
        """The number of nodes that test a feature. A model with none is a constant."""
        return sum(len(nodes) // 2 for nodes, _ in self._core.trees())

    def predict(self, x: ArrayLike, threads: int | None = None) -> Array:
        """The source's own output: for a binary classifier, the signal probability.

        Parameters
        ----------
        x
            One row per event, or one row alone, rounded to float32. NaN means missing. The
            columns of a pandas or Arrow table, a record array or a dictionary are matched by name.
        threads
            By default every core, if the batch is large enough to repay them. The result is
            the same for any number.

        Returns
        -------
        float32, of shape (events,), or (events, classes) for more than two classes.
        """
        return self._score(x, True, threads)

    def margin(self, x: ArrayLike, threads: int | None = None) -> Array:
        """As `predict`, but the sum before the link function, which does not saturate."""
        return self._score(x, False, threads)

    def __repr__(self) -> str:
        return (
            f"<Forest: {len(self._core.trees())} trees on {len(self._names)} features, "
            f"{self._core.n_outputs} output(s), {self._core.link.name} link>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to workers as ONNX."""
        from hepgrove.forest.onnx_format import to_onnx

        return _from_onnx, (to_onnx(self._core), self._witness)

    def _score(self, x: Any, linked: bool, threads: int | None) -> Array:
        threads = available_cores() if threads is None else threads
        # A contiguous float32 matrix is taken as it is, which matters for single events.
        if (scores := self._core.score(x, linked, threads)) is not None:
            return scores
        if threads < 1:
            raise HepgroveError(
                f"threads must be at least 1, or None for every core, not {threads}"
            )
        return np.asarray(self._core.score(as_rows(x, self._names), linked, threads))


def _library(kind: type) -> str:
    return kind.__module__.partition(".")[0]


def _from_onnx(data: bytes, witness: Witness | None) -> Forest:
    return Forest(_core.Forest.from_onnx(data), witness)
