"""Schemas that refuse unknown keys, and their errors in the user's words."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from hepgrove.errors import raise_all, resolve


class Schema(BaseModel):
    """Frozen settings. Keys match in any letter case; an unknown one suggests the nearest."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known: dict[str, Any] = {}
        for key, value in data.items():
            name = resolve(str(key), cls.model_fields, "key")
            if name in known:
                raise ValueError(f"'{name}' is given twice: remove one")
            # A heading whose entries are all commented out.
            is_empty_section = value is None and cls.model_fields[name].default_factory is dict
            known[name] = {} if is_empty_section else value
        return known

    @classmethod
    def parse(cls, data: Any, *place: str) -> Self:
        """Validate `data`, which stands under the keys `place`, or raise `HepgroveError`."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise_all([_explain(place, problem) for problem in error.errors()])
            raise


def _explain(place: tuple[str, ...], problem: Any) -> str:
    keys = [*place, *(key for key in problem["loc"] if isinstance(key, str) and key != "[key]")]
    kind, given = problem["type"], problem["input"]
    if kind == "value_error":
        text = str(problem["ctx"]["error"])
    elif kind == "missing":
        text = f"'{keys.pop()}' is missing: add it"
    elif kind in ("model_type", "dict_type"):
        text = "expected lines of 'key: value' here"
    else:
        text = problem["msg"].replace("Input should", "should")
        if given is None:
            text += ", but is empty"
        elif isinstance(given, str | int | float):
            text += f", not '{given}'"
    return f"{'.'.join(keys)}: {text}" if keys else text
