"""What ``anomaly.json`` holds."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from hepgrove.files import PathLike, read_record

EFFICIENCIES = tuple(step / 50 for step in range(1, 51))
QUOTED = EFFICIENCIES.index(0.4)


class Case(BaseModel, frozen=True):
    method: Literal["trees", "network"]
    features: str  # The name of the set.
    noise: int = 0
    injected: int | None  # None if the training is supervised.


class Sic(BaseModel, frozen=True):
    """At each of `EFFICIENCIES`, over the repeats. None where too little background is left."""

    case: Case
    repeats: int
    median: tuple[float | None, ...]
    low: tuple[float | None, ...]
    high: tuple[float | None, ...]
    highest: tuple[float, ...]  # That the test events can show.


class Idealised(BaseModel, frozen=True):
    signal: str
    data_events: int
    template_events: int
    test_events: int
    efficiencies: tuple[float, ...] = EFFICIENCIES
    curves: tuple[Sic, ...]  # The first is the headline.


class Excess(BaseModel, frozen=True):
    """One window and working point. The lists run over the bins of the sideband fit."""

    window: tuple[float, float]
    working_point: float
    observed: int
    expected: float
    expected_error: float
    z: float
    p: float
    fit_quality: float  # χ² per degree of freedom, in the sidebands.
    edges: tuple[float, ...]
    events: tuple[int, ...]
    passing: tuple[int, ...]
    fitted: tuple[float, ...]


class Hunt(BaseModel, frozen=True):
    name: Literal["data", "background only", "with signal"]
    events: int
    injected: int  # In the signal region.
    mass_range: tuple[float, float]
    excesses: tuple[Excess, ...]
    best: int  # Among them.
    global_p: float
    global_z: float


class AnomalyResults(BaseModel, frozen=True):
    format: Literal[1] = 1
    idealised: Idealised | None
    hunts: tuple[Hunt, ...]
    notes: tuple[str, ...]
    settings: dict[str, Any]
    versions: dict[str, str]

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return read_record(Path(path), cls.model_validate_json)
