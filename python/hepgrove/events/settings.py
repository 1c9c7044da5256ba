"""What a study may change under ``settings``."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from hepgrove.config.base import Schema
from hepgrove.config.schema import Number

Threshold = Annotated[Number, Field(ge=0)]
Bit = Annotated[int, Field(ge=0, lt=32)]


class LowLevel(Schema):
    """Which tracks and towers the low-level networks see."""

    tracks: str = "Track"
    towers: str = "Tower"
    track_pt: Threshold = 0.5
    eta: Threshold = 2.5


class Settings(Schema):
    """The settings of every analysis. Each adds its own in a subclass."""

    tree: str = "Delphes"
    extended: bool = False  # Whether to compute `Analysis.extended`. A study sets it when needed.
    low_level: LowLevel | None = None  # Likewise, whether to keep tracks and towers.


class LeptonSettings(Settings):
    electrons: str = "Electron"
    muons: str = "Muon"
    jets: str = "Jet"
    missing_et: str = "MissingET"

    @model_validator(mode="after")
    def _two_flavors(self) -> Self:
        if self.electrons == self.muons:
            raise ValueError(f"electrons and muons are both '{self.muons}': name two collections")
        return self
