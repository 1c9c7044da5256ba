"""An analysis in a user's own file. It travels to workers as text, so they need not see it."""

import ast
import copyreg
import hashlib
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from hepgrove.errors import HepgroveError, suggest
from hepgrove.events.analysis import Analysis


@dataclass(frozen=True)
class Script:
    path: Path
    text: str

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(path, decode_source(path.read_bytes()))
        except OSError as error:
            raise HepgroveError(
                f"{path}: {error.strerror}: the path starts from the study file's folder"
            ) from None
        except (SyntaxError, UnicodeError):
            raise HepgroveError(f"{path}: is not UTF-8 text: save it as that") from None

    @classmethod
    def of(cls, analysis: Analysis[Any] | None) -> "Script | None":
        """None for a built-in analysis."""
        return getattr(analysis, "_script", None)

    def make(self, name: str, settings: Mapping[str, Any]) -> Analysis[Any]:
        kind = _class_in(self, name)
        with self.explaining():
            analysis = kind(**settings)
            if not hasattr(analysis, "settings"):
                raise HepgroveError(f"{name}.__init__ must call super().__init__(**settings)")
            analysis.all_branches()
        vars(analysis)["_script"] = self
        return analysis

    def helpers(self) -> dict[str, str]:
        """The text of each module that it imports, also through others, and nobody installed."""
        found: dict[str, str] = {}
        pending: list[tuple[str, str | None]] = [(self.text, None)]
        for text, package in pending:  # The list grows as it is read.
            for spec in _imports(text, package):
                if spec.name not in found:
                    found[spec.name] = decode_source(Path(str(spec.origin)).read_bytes())
                    pending.append((found[spec.name], spec.parent))
        return found

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Say on which of the user's lines an error arose, in place of a traceback."""
        try:
            yield
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
            cause = str(error).strip().partition("\n")[0]
            if isinstance(error, SyntaxError):
                lines, cause = [*lines, error.lineno], error.msg
            if not isinstance(error, HepgroveError):
                cause = f"{type(error).__name__}: {cause}"
            if isinstance(error, ModuleNotFoundError):
                cause += ": install it, or add its folder to PYTHONPATH"
            line = f", line {lines[-1]}" if lines else ""
            raise HepgroveError(f"{self.path.name}{line}: {cause}") from error


def _imports(text: str, package: str | None) -> Iterator[ModuleSpec]:
    for node in ast.walk(ast.parse(text)):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            names = [base, *(f"{base}{'.' * bool(node.module)}{a.name}" for a in node.names)]
        for name in (name for name in names if name.partition(".")[0] != "hepgrove"):
            with suppress(ImportError, ValueError):  # Not every name is a module.
                if (spec := find_spec(name, package)) and _is_users(Path(str(spec.origin))):
                    yield spec


def _is_users(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    standard = path.is_relative_to(sysconfig.get_path("stdlib"))
    return path.suffix == ".py" and not installed and not standard


@cache
def _class_in(script: Script, name: str) -> type[Analysis[Any]]:
    identity = hashlib.sha256(f"{script.path}{script.text}{name}".encode()).hexdigest()[:16]
    module = sys.modules[f"_analysis_{identity}"] = ModuleType(f"_analysis_{identity}")
    module.__file__ = str(script.path)
    with script.explaining():
        exec(compile(script.text, script.path, "exec"), vars(module))
    found = {
        key: value
        for key, value in vars(module).items()
        if inspect.isclass(value) and issubclass(value, Analysis) and value is not Analysis
    }
    if name not in found:
        raise HepgroveError(
            f"{script.path.name} has no subclass of hepgrove.Analysis named '{name}': "
            + suggest(name, found)
        )
    # A class of its own, so that the way it travels is not forced on an imported one.
    kind = type(name, (found[name],), {"__module__": module.__name__})
    copyreg.pickle(kind, lambda made: (script.make, (name, made.settings.model_dump())))
    return kind
