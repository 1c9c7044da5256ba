"""What a study file may hold. Names of analyses, learners and features are checked later."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from hepgrove.config import quantities
from hepgrove.config.base import Schema

FORMAT = 1
_LONGEST_NAME = 200  # Bytes; a file name can have 255.


def _listed(value: Any) -> Any:
    """A lone item may stand for a list of one."""
    if isinstance(value, list | tuple):
        if not value:
            raise ValueError("the list is empty: give at least one item")
        return value
    return [value]


def _lowered(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _usable_as_file_name(name: str) -> str:
    if (
        not name.strip()
        or name.startswith(".")
        or "/" in name
        or not name.isprintable()
        or len(name.encode()) > _LONGEST_NAME
    ):
        raise ValueError(
            f"{name!r} becomes a file's name, so it must be printable, at most {_LONGEST_NAME} "
            "bytes, without '/' and not start with '.'"
        )
    return name


def _require_distinct(names: Iterable[str], what: str) -> None:
    seen = set()
    for name in names:
        if name.casefold() in seen:
            raise ValueError(f"two {what} are named '{name}': rename one")
        seen.add(name.casefold())


Name = Annotated[str, AfterValidator(_usable_as_file_name)]
Number = Annotated[float, BeforeValidator(quantities.number)]
Fraction = Annotated[float, BeforeValidator(quantities.fraction)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Sample(Schema):
    role: Annotated[Literal["signal", "background"], BeforeValidator(_lowered)]
    files: Texts
    cross_section: Annotated[float, BeforeValidator(quantities.cross_section)]  # fb
    sum_of_weights: Annotated[float | None, BeforeValidator(quantities.number), Field(gt=0)] = None
    group: str | None = None
    parameters: dict[str, Number] = Field(default_factory=dict)


class Method(Schema):
    """A learner with settings, under a name. In a file, ``xgboost`` alone is short for one."""

    name: Name
    learner: str
    params: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"name": data.lower(), "learner": data}
        if isinstance(data, dict):
            given = {str(key).lower(): value for key, value in data.items()}
            for absent, present in (("name", "learner"), ("learner", "name")):
                if absent not in given and present in given:
                    return {absent: _lowered(given[present]), **data}
        return data


class Study(Schema):
    format: int = FORMAT
    analysis: str
    luminosity: Annotated[float, BeforeValidator(quantities.luminosity)]  # /fb
    samples: dict[Name, Sample] = Field(min_length=1)
    systematics: Annotated[tuple[Fraction, ...], BeforeValidator(_listed)] = (0.0, 0.1, 0.2)
    learners: tuple[Method, ...] = (Method(name="lightgbm", learner="lightgbm"),)
    regions: dict[Name, Texts] = Field(default_factory=dict)
    features: Texts | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    preset: Annotated[Literal["default", "paper"], BeforeValidator(_lowered)] = "default"
    folds: int = Field(default=5, ge=2, le=100)
    seed: int = Field(default=0, ge=0, lt=2**31)

    _path: Path = PrivateAttr(default=Path("study.yaml"))

    @field_validator("format")
    @classmethod
    def _known_format(cls, number: int) -> int:
        if number != FORMAT:
            raise ValueError(f"this hepgrove reads format {FORMAT}, not {number}: upgrade it")
        return number

    @field_validator("learners", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, str | dict) else value

    @field_validator("systematics")
    @classmethod
    def _each_once(cls, values: tuple[float, ...]) -> tuple[float, ...]:
        return tuple(dict.fromkeys(values))

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        _require_distinct(self.samples, "samples")
        names = [*(method.name for method in self.learners), *self.regions]
        _require_distinct(names, "methods or regions")
        return self

    @classmethod
    def from_file_data(cls, data: Any, path: Path) -> Self:
        study = cls.parse(data)
        study._path = path
        return study

    @property
    def path(self) -> Path:
        """The study file, to which the samples' paths are relative."""
        return self._path

    @property
    def signals(self) -> list[str]:
        return [name for name, sample in self.samples.items() if sample.role == "signal"]

    @property
    def backgrounds(self) -> list[str]:
        return [name for name, sample in self.samples.items() if sample.role == "background"]
