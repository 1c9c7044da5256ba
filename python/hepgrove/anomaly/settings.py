"""The section ``anomaly`` of a study file."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from hepgrove.anomaly.ensemble import MAX_MEMBERS
from hepgrove.config.base import Schema
from hepgrove.config.schema import Fraction, Number


def _rising(ends: tuple[float, ...]) -> tuple[float, ...]:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise ValueError("write the lower end, then the upper, like [3300, 3700]")
    return ends


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Count = Annotated[Number, Field(ge=0, le=1e9, multiple_of=1), AfterValidator(int)]
Counts = Annotated[tuple[Count, ...], BeforeValidator(_listed), Field(max_length=50)]
Range = Annotated[tuple[Number, ...], BeforeValidator(_listed), AfterValidator(_rising)]
WorkingPoint = Annotated[Fraction, Field(gt=0, lt=1)]


class AnomalySettings(Schema):
    mass: str = "mjj"
    signal_region: Range = (3300.0, 3700.0)
    members: int = Field(default=50, ge=1, le=MAX_MEMBERS)
    # The idealised detector.
    idealised: bool = True
    signal: str | None = None
    data_events: Count | None = None
    injected: Count | None = None
    repeats: int = Field(default=5, ge=1, le=1000)
    injections: Counts | None = None
    noise: Counts = (10, 50)
    feature_sets: Annotated[tuple[str, ...], BeforeValidator(_listed)] | None = None
    networks: int = Field(default=0, ge=0, le=1000)
    # The hunt.
    hunt: bool = True
    mass_range: Range | None = None
    working_points: Annotated[
        tuple[WorkingPoint, ...], BeforeValidator(_listed), Field(min_length=1, max_length=20)
    ] = (0.1, 0.03, 0.01, 0.003, 0.001)
