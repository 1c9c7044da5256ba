"""An analysis in a user's own file. It travels to workers as text, so they need not see it."""

import ast
import copyreg
import hashlib
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import decode_source, find_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from hepgrove.errors import HepgroveError, suggest
from hepgrove.events.analysis import Analysis


@dataclass(frozen=True)
class Module(Loader):
    """One that the user's analysis imports, and nobody installed."""

    name: str
    path: str
    text: str

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.text, self.path, "exec"), vars(module))


class _Finder(MetaPathFinder):
    def __init__(self, modules: Iterable[Module]) -> None:
        self._modules = {module.name: module for module in modules}

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        if not (module := self._modules.get(name)):
            return None
        folders = [str(Path(module.path).parent)] if module.path.endswith("__init__.py") else None
        return spec_from_file_location(
            name, module.path, loader=module, submodule_search_locations=folders
        )


@dataclass(frozen=True)
class Script:
    """The text that runs is the one that was read, and that the cache is keyed on."""

    path: str
    text: str
    helpers: tuple[Module, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            script = cls(str(path), decode_source(path.read_bytes()))
        except OSError as error:
            raise HepgroveError(
                f"{path}: {error.strerror}: the path starts from the study file's folder"
            ) from None
        except (SyntaxError, UnicodeError):
            raise HepgroveError(f"{path}: is not UTF-8 text: save it as that") from None
        with script.explaining():
            return replace(script, helpers=_helpers(script))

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

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Run the user's code, and say on which line an error arose, in place of a traceback."""
        sys.meta_path.insert(0, finder := _Finder(self.helpers))
        try:
            yield
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self.path]
            cause = str(error).strip().partition("\n")[0]
            if isinstance(error, SyntaxError):
                lines, cause = [*lines, error.lineno], error.msg
            if not isinstance(error, HepgroveError):
                cause = f"{type(error).__name__}: {cause}"
            if isinstance(error, ModuleNotFoundError):
                cause += ": install it, or add its folder to PYTHONPATH"
            line = f", line {lines[-1]}" if lines else ""
            raise HepgroveError(f"{Path(self.path).name}{line}: {cause}") from error
        finally:
            sys.meta_path.remove(finder)


def _helpers(script: Script) -> tuple[Module, ...]:
    """Those that it imports, also through others."""
    found: dict[str, Module] = {}
    pending: list[tuple[str, str | None]] = [(script.text, None)]
    for text, package in pending:  # The list grows as it is read.
        for spec in _imports(text, package):
            if spec.name not in found:
                path = _sources(spec)[0]
                is_folder = path.name == "__init__.py" and not path.exists()
                source = "" if is_folder else decode_source(path.read_bytes())
                found[spec.name] = Module(spec.name, str(path), source)
                pending.append((source, spec.parent))
    return tuple(found.values())


def _imports(text: str, package: str | None) -> Iterator[ModuleSpec]:
    for node in ast.walk(ast.parse(text)):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            base = "." * node.level + (node.module or "")
            names = [base, *(f"{base}{'.' * bool(node.module)}{a.name}" for a in node.names)]
        # Importing a module runs the packages around it too.
        names = [name.rsplit(".", up)[0] for name in names for up in range(name.count(".") + 1)]
        for name in (name for name in names if name and name.partition(".")[0] != "hepgrove"):
            with suppress(ImportError, ValueError):  # Not every name is a module.
                if (spec := find_spec(name, package)) and all(map(_is_users, _sources(spec))):
                    yield spec


def _sources(spec: ModuleSpec) -> list[Path]:
    """A folder without an ``__init__.py`` is taken to have an empty one."""
    folders = () if spec.origin else spec.submodule_search_locations or ()
    return [Path(folder, "__init__.py") for folder in folders] or [Path(str(spec.origin))]


def _is_users(path: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    standard = path.is_relative_to(sysconfig.get_path("stdlib"))
    return path.suffix == ".py" and not installed and not standard


@lru_cache(maxsize=1)
def _class_in(script: Script, name: str) -> type[Analysis[Any]]:
    identity = hashlib.sha256(f"{script}{name}".encode()).hexdigest()[:16]
    module = sys.modules[f"_analysis_{identity}"] = ModuleType(f"_analysis_{identity}")
    module.__file__ = script.path
    # A notebook or a worker may still hold the modules as they were before an edit.
    if any(getattr(sys.modules.get(own.name), "__loader__", own) != own for own in script.helpers):
        for own in script.helpers:
            sys.modules.pop(own.name, None)
    with script.explaining():
        exec(compile(script.text, script.path, "exec"), vars(module))
    found = {
        key: value
        for key, value in vars(module).items()
        if inspect.isclass(value) and issubclass(value, Analysis) and value is not Analysis
    }
    if name not in found:
        raise HepgroveError(
            f"{Path(script.path).name} has no subclass of hepgrove.Analysis named '{name}': "
            + suggest(name, found)
        )
    # A class of its own, so that the way it travels is not forced on an imported one.
    kind = type(name, (found[name],), {"__module__": module.__name__})
    copyreg.pickle(kind, lambda made: (script.make, (name, made.settings.model_dump())))
    return kind
