"""The error that users are meant to see, and help in wording it."""

import difflib
import errno
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

_MOST_LISTED, _MOST_PROBLEMS = 25, 100
FULL_DISK = ": free some space, and run again. Finished work is kept"


class HepgroveError(ValueError):
    """Bad input. The message names the file, key or branch, and the cure."""


def suggest(name: str, known: Iterable[str]) -> str:
    """Name the nearest of `known`, or list them if none is near."""
    by_lower = {item.lower(): item for item in known}
    if nearest := difflib.get_close_matches(name.lower(), by_lower, n=1):
        return f"did you mean '{by_lower[nearest[0]]}'?"
    if not by_lower:
        return "there is none"
    names = list(by_lower.values())
    return "choose from " + ", ".join(names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)


def resolve(name: str, known: Iterable[str], what: str) -> str:
    """Return the one of `known` that `name` stands for, in any letter case."""
    known = list(known)
    if name in known:
        return name
    matches = [item for item in known if item.lower() == name.lower()]
    if len(matches) != 1:
        raise HepgroveError(f"unknown {what} '{name}': {suggest(name, known)}")
    return matches[0]


def raise_all(problems: Sequence[str]) -> None:
    """Report every problem at once, so that one round of fixes is enough."""
    distinct = list(dict.fromkeys(problems))
    if len(distinct) == 1:
        raise HepgroveError(distinct[0])
    if distinct:
        lines = distinct[:_MOST_PROBLEMS]
        if len(distinct) > len(lines):
            lines.append(f"... and {len(distinct) - len(lines)} more")
        raise HepgroveError(f"{len(distinct)} problems:\n  " + "\n  ".join(lines))


def describe(error: HepgroveError | OSError) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        return f"{error.filename}: {error.strerror}{FULL_DISK * is_full}"
    return str(error)


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Put the file or key at fault before the message of an error."""
    try:
        yield
    except HepgroveError as error:
        prefix = "" if str(error).startswith(f"{place}: ") else f"{place}: "
        raise HepgroveError(f"{prefix}{error}") from None


@contextmanager
def decoding(what: str) -> Iterator[None]:
    """Damaged bytes can raise anything in the libraries that decode them."""
    try:
        yield
    except (HepgroveError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise HepgroveError(f"is damaged in {what} ({cause}): copy or make it again") from error


def require_optional(module: str, extra: str) -> None:
    """Without importing it."""
    if find_spec(module) is None:
        raise HepgroveError(f"this needs {module}: install it with pip install 'hepgrove[{extra}]'")


def optional_module(module: str, extra: str) -> Any:
    require_optional(module, extra)
    return import_module(module)
