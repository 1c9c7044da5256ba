"""What training passes on, and what ``surrogate.json`` holds."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from hepgrove.arrays import Array, Floats
from hepgrove.config.base import Schema


class ForestSettings(Schema):
    """The values to try. The defaults are the paper's choice."""

    trees: tuple[Annotated[int, Field(ge=10, le=100_000)], ...] = (900,)
    depth: tuple[Annotated[int, Field(ge=1, le=1000)], ...] = (30,)
    max_features: tuple[Annotated[int, Field(ge=1)], ...] = (12,)


class GridPoint(BaseModel, frozen=True):
    trees: int
    depth: int
    max_features: int
    accuracy: float  # Out of bag.


@dataclass(frozen=True)
class Fitted:
    graph: bytes
    scores: Floats  # Each point's from a model that did not see it, or NaN.
    rows: Array  # Points on which the graph must give...
    expected: Floats  # ...these scores.
    grid: tuple[GridPoint, ...] = ()


class Level(BaseModel, frozen=True):
    """Among the points of at least this confidence. Allowed counts as positive."""

    confidence: float
    points: int
    share: float
    accuracy: float | None
    accuracy_error: float | None
    true_positive_rate: float | None
    false_positive_rate: float | None
    auc: float | None


class Assessment(BaseModel, frozen=True):
    """How well a surrogate answers points that it was not trained on."""

    format: Literal[1] = 1
    kind: Literal["held out", "out of bag", "check"]
    source: str
    parameters: dict[str, tuple[float, float]]  # The training range of each.
    points: int  # In the source.
    allowed: int
    out_of_range: int = 0
    levels: tuple[Level, ...]
    grid: tuple[GridPoint, ...] = ()
    projections: tuple[tuple[str, str], ...]
    notes: tuple[str, ...]
    versions: dict[str, str]
