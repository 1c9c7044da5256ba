"""The kinds of model that a learner can give."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from hepgrove.errors import HepgroveError
from hepgrove.forest.forest import Forest
from hepgrove.learn.network import FORMAT_KEY, Network

Model: TypeAlias = Forest | Network
_METADATA_BYTES = 1_000_000  # It ends an ONNX file.


def load_model(path: Path, feature_names: Sequence[str] | None = None) -> Model:
    if path.is_file():
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - _METADATA_BYTES, 0))
            if b"\x10" + FORMAT_KEY.encode() + b"\x12" in file.read():
                network = Network.load(path)
                count = len(network.feature_names)
                if len(names := [*(feature_names or network.feature_names)]) != count:
                    raise HepgroveError(f"{path}: has {count} features: name them all")
                return replace(network, feature_names=names)
    return Forest.load(path, feature_names)
