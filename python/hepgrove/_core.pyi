from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np

from hepgrove.arrays import Array

NODE: np.dtype[Any]
TRILEPTON_FEATURES: tuple[str, ...]
Z_MASS: float

class ModelError(ValueError): ...

class Link(Enum):
    identity = 0
    sigmoid = 1
    softmax = 2

class Forest:
    def __init__(
        self,
        feature_names: Sequence[str],
        trees: Sequence[tuple[Array, int]],
        base: Sequence[float],
        n_outputs: int,
        link: Link,
    ) -> None: ...
    @staticmethod
    def load(path: bytes) -> Forest: ...
    @staticmethod
    def from_onnx(data: bytes) -> Forest: ...
    @property
    def feature_names(self) -> list[str]: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def base(self) -> list[float]: ...
    @property
    def link(self) -> Link: ...
    def trees(self) -> list[tuple[Array, int]]: ...
    def score(self, rows: Array, linked: bool, threads: int) -> Array: ...

class Column:
    def __init__(
        self,
        values: Array,
        index: Array | None = None,
        starts: Array | None = None,
        stops: Array | None = None,
    ) -> None: ...

class Collection:
    def __init__(
        self,
        pt: Column | None = None,
        eta: Column | None = None,
        phi: Column | None = None,
        mass: Column | None = None,
        charge: Column | None = None,
        flavor: Column | None = None,
    ) -> None: ...

def delta_phi(a: Collection, b: Collection, /) -> Array: ...
def delta_r(a: Collection, b: Collection, /) -> Array: ...
def transverse_mass(visible: Collection, missing: Collection, /) -> Array: ...
def invariant_mass(parts: Sequence[Collection], /) -> Array: ...
def min_delta_r(objects: Collection, /) -> Array: ...
def count_sfos(leptons: Collection, /) -> Array: ...
def best_pair(objects: Collection, target: float, sfos: bool, /) -> tuple[Array, Array, Array]: ...
def merge(collections: Sequence[Collection], /) -> tuple[Array, Array]: ...
def trilepton_features(
    leptons: Collection, jets: Collection, missing: Collection, z_mass: float, /
) -> Array: ...
