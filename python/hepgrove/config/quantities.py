"""Numbers and quantities as physicists type them."""

import math
import re
import unicodedata
from typing import Any

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][-+]?\d+)?"
_IN_FB = {"ab": 1e-3, "fb": 1.0, "pb": 1e3, "nb": 1e6}
_UNIT = "|".join(_IN_FB)
_CROSS_SECTION = re.compile(rf"({NUMBER})\s*({_UNIT})")
_LUMINOSITY = re.compile(
    rf"({NUMBER})\s*(?:(?:/\s*|i)({_UNIT})|({_UNIT})\s*(?:\^|\*\*)?[{{(]?-1[}})]?)"
)


def plain(text: Any) -> str:
    """Undo typography: superscripts, non-breaking spaces and the true minus sign."""
    if text is None:
        raise ValueError("is empty: give a value, or remove the key")
    return unicodedata.normalize("NFKC", str(text)).replace("−", "-").strip()


def number(value: Any) -> float:
    """Also reads Fortran's ``1.2D+03``. A comma could be a decimal point or not, so is refused."""
    text = plain(value)
    if not re.fullmatch(NUMBER, text):
        raise ValueError(f"'{value}' is not a number: write it like 1500.5 or 1.5e3")
    if not math.isfinite(found := float(text.lower().replace("d", "e"))):
        raise ValueError(f"'{value}' is too large")
    return found


def cross_section(value: Any) -> float:
    """In fb."""
    match = _CROSS_SECTION.fullmatch(plain(value).lower())
    if not match:
        raise ValueError(f"'{value}' needs a number and a unit (ab, fb, pb or nb), like '2.5 fb'")
    return _positive(match[1]) * _IN_FB[match[2]]


def luminosity(value: Any) -> float:
    """In /fb."""
    match = _LUMINOSITY.fullmatch(plain(value).lower())
    if not match:
        raise ValueError(f"'{value}' needs a number and a unit (/pb, /fb or /ab), like '3000 /fb'")
    return _positive(match[1]) / _IN_FB[match[2] or match[3]]


def fraction(value: Any) -> float:
    """From 0 to 1, or a percentage."""
    text = plain(value)
    found = number(text[:-1]) / 100 if text.endswith("%") else number(text)
    if not 0 <= found <= 1:
        raise ValueError(f"'{value}' must be from 0 to 1: write ten percent as 0.1 or 10%")
    return found


def _positive(text: str) -> float:
    if (found := number(text)) <= 0:
        raise ValueError(f"must be above zero, not {text}")
    return found
