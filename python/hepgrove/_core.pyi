from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np

from hepgrove.arrays import Array

DIHIGGS_EVENT_LEVEL: int
DIHIGGS_FEATURES: tuple[str, ...]
HIGGS_MASS: float
MAX_FEATURES: int
MAX_NODES: int
MAX_OUTPUTS: int
MAX_TREES: int
NODE: np.dtype[Any]
STOP_FEATURES: tuple[str, ...]
TRILEPTON_EXTENDED: tuple[str, ...]
TRILEPTON_FEATURES: tuple[str, ...]
W_MASS: float
Z_MASS: float

class ModelError(ValueError): ...

class Link(Enum):
    identity = 0
    sigmoid = 1
    softmax = 2
    tanh = 3
    exp = 4

class Task(Enum):
    probability = 0
    discriminant = 1
    regression = 2

class Forest:
    def __init__(
        self,
        feature_names: Sequence[str],
        trees: Sequence[tuple[Array, int]],
        base: Sequence[float],
        n_outputs: int,
        link: Link,
        task: Task = ...,
        matrix: Sequence[float] = ...,
        missing_range: Sequence[float] | None = None,
        nan_score: float | None = None,
    ) -> None: ...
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
    @property
    def task(self) -> Task: ...
    @property
    def matrix(self) -> list[float]: ...
    @property
    def missing_range(self) -> list[float] | None: ...
    @property
    def nan_score(self) -> float | None: ...
    def trees(self) -> list[tuple[Array, int]]: ...
    def score(self, rows: object, linked: bool, threads: int, /) -> Array | None: ...

class Collection:
    def __init__(
        self,
        columns: dict[str, Array],
        index: Array | None = None,
        starts: Array | None = None,
        stops: Array | None = None,
    ) -> None: ...

def delta_phi(a: Collection, b: Collection, /) -> Array: ...
def delta_r(a: Collection, b: Collection, /) -> Array: ...
def transverse_mass(visible: Collection, missing: Collection, /) -> Array: ...
def invariant_mass(parts: Sequence[Collection], /) -> Array: ...
def min_delta_r(objects: Collection, /) -> Array: ...
def count_sfos(leptons: Collection, /) -> Array: ...
def best_pair(objects: Collection, target: float, sfos: bool, /) -> tuple[Array, Array, Array]: ...
def merge(collections: Sequence[Collection], first_flavor: int, /) -> tuple[Array, Array]: ...
def trilepton_features(
    leptons: Collection, jets: Collection, missing: Collection, z_mass: float, /
) -> Array: ...
def trilepton_extended(
    leptons: Collection, jets: Collection, missing: Collection, z_mass: float, /
) -> Array: ...
def nearest_delta_r(objects: Collection, others: Collection, /) -> Array: ...
def mt2(a: Collection, b: Collection, missing: Collection, invisible_mass: float, /) -> Array: ...
def mt2w(
    lepton: Collection,
    b_jets: Collection,
    light_jets: Collection,
    missing: Collection,
    w_mass: float,
    /,
) -> Array: ...
def stop_features(
    lepton: Collection, b_jets: Collection, light_jets: Collection, missing: Collection, /
) -> Array: ...
def best_two_pairs(objects: Collection, target: float | None, /) -> Array: ...
def centres(objects: Collection, /) -> tuple[Array, Array]: ...
def dihiggs_features(
    b_jets: Collection, light_jets: Collection, missing: Collection, mass: float | None, /
) -> Array: ...
