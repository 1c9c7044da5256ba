"""The output folder: where everything goes, what is cached, and what is still current."""

import fcntl
import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from hepgrove import files
from hepgrove._version import VERSION
from hepgrove.errors import HepgroveError
from hepgrove.execution.executor import Executor
from hepgrove.files import PathLike

# Each stage, and those that build on it.
_DEPENDANTS = {
    "select": ("train", "parametric", "evaluate", "report", "export"),
    "parametric": ("evaluate", "report"),
    "train": ("evaluate", "report", "export"),
    "evaluate": ("report",),
    "report": (),
    "export": (),
}
_MANIFEST_FORMAT = 1


def digest(*parts: Any) -> str:
    """A key that changes with our version and with any of `parts`: arrays, bytes or JSON."""
    return lasting_digest(VERSION, *parts)


def lasting_digest(*parts: Any) -> str:
    """The same in every version, for what users store."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).data)
        elif isinstance(part, bytes):
            state.update(hashlib.sha256(part).digest())
        else:
            state.update(json.dumps(part).encode() + b"\n")
    return state.hexdigest()[:32]


@dataclass(frozen=True)
class Output:
    """A file to publish. It is written only if the one in place has another key."""

    key: str
    write: Callable[[Path], None]

    @classmethod
    def copy_of(cls, cached: Path) -> Self:
        def write(path: Path) -> None:
            with files.atomic(path) as partial:
                shutil.copy2(cached, partial)

        return cls(cached.name, write)

    @classmethod
    def of_text(cls, key: str, make: Callable[[], str]) -> Self:
        return cls(key, lambda path: files.write_bytes(path, make().encode()))


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.cutflow = root / "cutflow.json"
        self.results = root / "results.json"
        self.scan_table = root / "scan.csv"
        self.contours = root / "contours.csv"
        self.anomaly = root / "anomaly.json"
        self.report = root / "report.html"
        self.histograms = root / "root" / "histograms.root"
        self.script = root / "models" / "analysis.frozen.py"
        self._private = root / ".hepgrove"
        self._outdated = root / "outdated"

    @classmethod
    @contextmanager
    def locked(cls, root: Path) -> Iterator[Self]:
        if root.exists() and not root.is_dir():
            raise HepgroveError(f"{root} is a file: give a folder to -o")
        folder = cls(root.absolute())
        folder._private.mkdir(parents=True, exist_ok=True)
        # Some cluster file systems have no locks; only a lock that is held stops us.
        with (folder._private / "lock").open("w") as lock:
            with suppress(OSError):
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise HepgroveError(
                        f"another run is using {root}: wait for it, or give another folder to -o"
                    ) from None
            files.sweep(folder._written_to())
            yield folder

    @property
    def has_models(self) -> bool:
        return any((self.root / "models").glob("*/*.onnx"))

    @property
    def has_tuning(self) -> bool:
        return any((self.root / "tuning").glob("*/*/*.json"))

    def table(self, sample: str) -> Path:
        return self.root / "features" / f"{sample}.parquet"

    def particles(self, sample: str) -> Path:
        return self.root / "particles" / f"{sample}.arrow"

    def model(self, signal: str, method: str, fold: int | None = None) -> Path:
        name = f"{method}.onnx" if fold is None else f"folds/{method}.{fold}.onnx"
        return self.root / "models" / signal / name

    def scores(self, signal: str, method: str) -> Path:
        return self.root / "scores" / signal / f"{method}.parquet"

    def shap(self, signal: str, method: str) -> Path:
        return self.root / "shap" / signal / f"{method}.parquet"

    def workspace(self, signal: str, method: str, syst: float) -> Path:
        return self.root / "workspaces" / signal / f"{method}_syst{syst:g}.json"

    def tuning(self, signal: str, method: str, fold: int | None) -> Path:
        name = "all" if fold is None else f"without_fold{fold}"
        return self.root / "tuning" / signal / method / f"{name}.json"

    def set_aside(self, path: Path) -> None:
        """Move a file that no longer belongs to the study into ``outdated/``."""
        _move(path, self._outdated / path.relative_to(self.root), self.root)

    def tree(self, sample: str) -> Path:
        return self.root / "root" / "trees" / f"{sample}.root"

    def plot(self, name: str) -> Path:
        return self.root / "plots" / f"{name}.pdf"

    def cached(self, kind: str, key: str, suffix: str) -> Path:
        return self._private / "cache" / kind / f"{key}{suffix}"

    def publish(self, stage: str, outputs: Mapping[Path, Output]) -> None:
        """Make `outputs` the files of `stage`.

        If that changes anything, what later stages made from the old files would look current
        and be wrong, so it moves to ``outdated/``, as do files that the study no longer has.
        Only files that we wrote are ever moved.
        """
        manifest = self._read_manifest()
        wanted = {str(path.relative_to(self.root)): output for path, output in outputs.items()}
        before = {name: entry["key"] for name, entry in manifest.items() if entry["stage"] == stage}
        now = {name: output.key for name, output in wanted.items()}
        if before != now:
            for name, entry in list(manifest.items()):
                later = entry["stage"] in _DEPENDANTS[stage]
                if later or (name in before and before[name] != now.get(name)):
                    self.set_aside(self.root / name)
                    del manifest[name]
            manifest = {name: {"stage": stage, "key": key} for name, key in now.items()} | manifest
            self._write_manifest(manifest)
        stale = [name for name in wanted if not self._is_intact(name, manifest[name])]
        for name in stale:
            wanted[name].write(self.root / name)
            manifest[name]["stamp"] = _stamp(self.root / name)
            _move(self._outdated / name, None, self.root)
        if stale:
            self._write_manifest(manifest)

    def _written_to(self) -> set[Path]:
        published = ((self.root / name).parent for name in self._read_manifest())
        return {self._private, *self._private.glob("cache/*"), *published}

    def _is_intact(self, name: str, entry: dict[str, Any]) -> bool:
        return (self.root / name).exists() and entry.get("stamp") == _stamp(self.root / name)

    def _read_manifest(self) -> dict[str, dict[str, Any]]:
        path = self._private / "manifest.json"
        if not path.exists():
            return {}
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] == _MANIFEST_FORMAT and all(
                entry["stage"] in _DEPENDANTS
                and not Path(name).is_absolute()
                and ".." not in Path(name).parts
                for name, entry in stored["files"].items()
            ):
                return dict(stored["files"])
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise HepgroveError(
            f"{path} is damaged, or from a later hepgrove: upgrade, or give another folder to -o"
        )

    def _write_manifest(self, entries: dict[str, dict[str, Any]]) -> None:
        text = json.dumps({"format": _MANIFEST_FORMAT, "files": entries})
        files.write_bytes(self._private / "manifest.json", text.encode())


@contextmanager
def working_in(output: PathLike, executor: Executor | None) -> Iterator[tuple[Folder, Executor]]:
    """The locked folder, and the given executor or a default one."""
    with Folder.locked(Path(output)) as folder, ExitStack() as stack:
        yield folder, executor or stack.enter_context(Executor())


def _stamp(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns]


def _move(source: Path, target: Path | None, root: Path) -> None:
    """Move a file if it exists, or delete it if there is no target. Leaves no empty folder."""
    if not source.exists():
        return
    if target is None:
        source.unlink()
    else:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, target)
    with suppress(OSError):
        for parent in source.relative_to(root).parents[:-1]:
            (root / parent).rmdir()
