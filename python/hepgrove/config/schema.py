"""What a study file may hold. Names of analyses, learners and features are checked later."""

import math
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
from hepgrove.errors import HepgroveError, blaming, resolve

FORMAT = 1
TABLE = "table"  # In place of an analysis.
_LONGEST_NAME = 200  # Bytes; a file name can have 255.


def listed(value: Any) -> Any:
    """A lone item may stand for a list of one."""
    if isinstance(value, list | tuple):
        if not value:
            raise ValueError("the list is empty: give at least one item")
        return value
    return [value]


def lowered(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


def _switch_or_names(value: Any) -> Any:
    word = value.lower() if isinstance(value, str) else value
    if word in (True, "true", "yes", "on", False, "false", "no", "off"):
        return word in (True, "true", "yes", "on")
    return listed(value)


def _switch_or_section(value: Any) -> Any:
    if isinstance(value, dict | Schema) or value is None:
        return value
    if not isinstance(switch := _switch_or_names(value), bool):
        raise ValueError("write true, false, or lines of 'key: value'")
    return {} if switch else None


def _marker(value: Any) -> float:
    return math.nan if str(value).lower().lstrip(".") == "nan" else quantities.number(value)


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


def require_distinct(names: Iterable[str], what: str) -> None:
    seen = set()
    for name in names:
        if name.casefold() in seen:
            raise HepgroveError(f"two {what} are named '{name}': rename one")
        seen.add(name.casefold())


Name = Annotated[str, AfterValidator(_usable_as_file_name)]
Number = Annotated[float, BeforeValidator(quantities.number)]
Fraction = Annotated[float, BeforeValidator(quantities.fraction)]
Texts = Annotated[tuple[str, ...], BeforeValidator(listed)]
Factor = Annotated[Number, Field(gt=0)]
Signals = Annotated[bool | tuple[str, ...], BeforeValidator(_switch_or_names)]  # True for all.
Marker = Annotated[float, Field(allow_inf_nan=True), BeforeValidator(_marker)]


class Sample(Schema):
    role: Annotated[Literal["signal", "background", "data"], BeforeValidator(lowered)]
    files: Texts
    cross_section: Annotated[float | None, BeforeValidator(quantities.cross_section)] = None  # fb
    k_factor: Factor = 1.0
    sum_of_weights: Annotated[float | None, BeforeValidator(quantities.number), Field(gt=0)] = None
    group: str | None = None
    parameters: dict[str, Number] = Field(default_factory=dict)
    weight: str | None = None  # A column, or "none". It makes the sample a table.
    tree: str | None = None

    @model_validator(mode="after")
    def _can_be_normalised(self) -> Self:
        is_counted = self.weight_column or self.role == "data" or self.is_hdf5
        if self.cross_section is None and (not is_counted or self.sum_of_weights):
            raise ValueError("'cross_section' is missing: add it")
        if self.tree and self.weight is None:
            raise ValueError("'tree' is for tables, with 'weight'; for Delphes, set settings.tree")
        return self

    @property
    def is_hdf5(self) -> bool:
        paths = (file.partition("?")[0] if "://" in file else file for file in self.files)
        return all(path.lower().endswith((".h5", ".hdf5", ".hdf")) for path in paths)

    @property
    def weight_column(self) -> str | None:
        return None if (self.weight or "none").lower() == "none" else self.weight


class Group(Schema):
    """What holds for all backgrounds of one group."""

    k_factor: Factor = 1.0
    systematic: Fraction = 0.0


class BinnedFit(Schema):
    bins: int = Field(default=5, ge=2, le=20)
    systematic: Annotated[Literal["independent", "shared"], BeforeValidator(lowered)] = (
        "independent"
    )


class ScanSettings(Schema):
    mode: Annotated[Literal["benchmarks", "parametric"], BeforeValidator(lowered)] = "benchmarks"
    train: Texts | None = None
    leave_out: Texts | None = None
    axes: Texts | None = None
    models: str | None = None  # The folder of a finished study.

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.models and (self.mode == "parametric" or self.leave_out):
            raise ValueError("with 'models' nothing is trained: remove 'mode' and 'leave_out'")
        return self


class Method(Schema):
    """A learner with settings, under a name. In a file, ``xgboost`` alone is short for one."""

    name: Name
    learner: str
    params: dict[str, Any] = Field(default_factory=dict)
    tune: bool = True

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"name": data.lower(), "learner": data}
        if isinstance(data, dict):
            given = {str(key).lower(): value for key, value in data.items()}
            for absent, present in (("name", "learner"), ("learner", "name")):
                if absent not in given and present in given:
                    return {absent: lowered(given[present]), **data}
        return data


class Study(Schema):
    format: int = FORMAT
    analysis: str
    luminosity: Annotated[float, BeforeValidator(quantities.luminosity)]  # /fb
    samples: dict[Name, Sample] = Field(min_length=1)
    systematics: Annotated[tuple[Fraction, ...], BeforeValidator(listed)] = (0.0, 0.1, 0.2)
    learners: tuple[Method, ...] = (Method(name="lightgbm", learner="lightgbm"),)
    regions: dict[Name, Texts] = Field(default_factory=dict)
    features: Texts | None = None
    drop: Texts | None = None
    top_features: int | None = Field(default=None, ge=1)
    define: dict[Name, str] = Field(default_factory=dict)
    preselection: Texts | None = None
    missing: Marker | None = None
    groups: dict[str, Group] = Field(default_factory=dict)
    settings: dict[str, Any] = Field(default_factory=dict)
    explain: Signals = False
    curves: Signals = False
    fit: Annotated[BinnedFit | None, BeforeValidator(_switch_or_section)] = None
    scan: Annotated[ScanSettings, BeforeValidator(lambda given: given or {})] = ScanSettings()
    anomaly: dict[str, Any] = Field(default_factory=dict)  # `hepgrove anomaly` checks it.
    include: Texts | None = None  # Files of more samples, which `load_study` has added.
    preset: Annotated[Literal["default", "paper"], BeforeValidator(lowered)] = "default"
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
        require_distinct(self.samples, "samples")
        names = [*(method.name for method in self.learners), *self.regions]
        require_distinct(names, "methods or regions")
        return self

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        with blaming("groups"):
            known = dict.fromkeys(map(self.group_of, self.backgrounds))
            require_distinct((resolve(name, known, "group") for name in self.groups), "groups")
        for key in ("explain", "curves"):
            with blaming(key):
                self.signals_for(getattr(self, key))
        return self

    @model_validator(mode="after")
    def _tables_are_described(self) -> Self:
        if not self.is_of_tables:
            return self
        for name, sample in self.samples.items():
            if sample.weight is None:
                raise ValueError(f"samples.{name}: add 'weight: COLUMN', or 'weight: none'")
        if self.features is None:
            raise ValueError(
                "'features' is missing: list the columns to train on, since a table may hold truth "
                "too. Patterns such as jet*_pt are allowed"
            )
        if self.settings:
            raise ValueError("settings: a study of tables has none: cut with 'preselection'")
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

    @property
    def data(self) -> list[str]:
        return [name for name, sample in self.samples.items() if sample.role == "data"]

    @property
    def is_of_tables(self) -> bool:
        return self.analysis.lower() == TABLE

    @property
    def headline_syst(self) -> float:
        return headline_syst(self.systematics)

    def group_of(self, sample: str) -> str:
        """A background's, as first spelt in any letter case."""
        own = self.samples[sample].group or sample
        spellings = (self.samples[name].group or name for name in self.backgrounds)
        return next((name for name in spellings if name.lower() == own.lower()), own)

    def group_settings(self, sample: str) -> Group:
        """Those of a background's group. A signal has the defaults."""
        own = self.group_of(sample).lower() if self.samples[sample].role == "background" else None
        return next((group for name, group in self.groups.items() if name.lower() == own), Group())

    def signals_for(self, choice: bool | Iterable[str]) -> list[str]:
        if isinstance(choice, bool):
            return self.signals if choice else []
        return list(dict.fromkeys(resolve(name, self.signals, "signal") for name in choice))


def headline_syst(systematics: Iterable[float]) -> float:
    """The smallest systematic above zero, if there is one."""
    return min((syst for syst in systematics if syst > 0), default=0.0)
