"""Reading a study file."""

import glob
import os
from pathlib import Path
from typing import Any, ClassVar

import yaml

from hepgrove.config.schema import Study
from hepgrove.errors import HepgroveError, blaming

MAX_BYTES = 4_000_000
MAX_DEPTH = 20
MAX_VALUES = 500_000
_MERGE, _NULL = "tag:yaml.org,2002:merge", "tag:yaml.org,2002:null"


class _Loader(yaml.SafeLoader):
    """Leaves values as text for the schema: YAML itself reads 400_350 as 400350, and 010 as 8."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (_MERGE, _NULL)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        pending = [(node, 0)]
        for _ in range(MAX_VALUES):
            if not pending:
                return super().construct_document(node)
            inner, depth = pending.pop()
            if depth > MAX_DEPTH:
                raise RecursionError
            if isinstance(inner, yaml.MappingNode):
                _refuse_repeated_keys(inner)
                pending += [(part, depth + 1) for pair in inner.value for part in pair]
            elif isinstance(inner, yaml.SequenceNode):
                pending += [(item, depth + 1) for item in inner.value]
        raise HepgroveError(
            f"holds over {MAX_VALUES:,} values: list files with a pattern like *.root"
        )


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    """YAML keeps the last, which would drop a sample without a word."""
    seen = set()
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise HepgroveError(
                    f"line {key.start_mark.line + 1}: '{key.value}' is given twice: "
                    "rename or remove one"
                )
            seen.add(key.value)


def load_study(path: str | os.PathLike[str]) -> Study:
    """Read and check a study file. Raises `HepgroveError`, naming the key at fault."""
    with blaming(path):
        data = with_included(read_yaml(Path(path)), Path(path).absolute().parent)
        return Study.from_file_data(data, Path(path).absolute())


def with_included(data: Any, folder: Path) -> Any:
    """Add the samples of the files under ``include``. The study's own keys for a sample win."""
    keys = {str(key).lower(): key for key in data} if isinstance(data, dict) else {}
    if not (named := "include" in keys and data[keys["include"]]):
        return data
    samples: dict[str, Any] = {}
    for name in named if isinstance(named, list) else [named]:
        path = folder / Path(str(name)).expanduser()
        with blaming(f"include: {name}"):
            found = read_yaml(path / "samples.yaml" if path.is_dir() else path)
            found = _lowered(found).get("samples")
            if not isinstance(found, dict):
                raise HepgroveError("has no 'samples': give a file that 'hepgrove simulate' wrote")
            if twice := samples.keys() & found.keys():
                raise HepgroveError(f"'{min(twice)}' is in an earlier file too: rename one")
        start = Path(glob.escape(str(path if path.is_dir() else path.parent)))
        for sample, entry in found.items():
            files = (own := _lowered(entry)).get("files") or []
            files = files if isinstance(files, list) else [files]
            samples[sample] = own | {
                "files": [
                    f if "://" in str(f) else str(start / Path(str(f)).expanduser()) for f in files
                ]
            }
    key = keys.get("samples", "samples")
    if not isinstance(own := data.get(key) or {}, dict):
        return data
    for name in own.keys() & samples.keys():
        if "files" in (changes := _lowered(own[name])):
            samples[name].pop("sum_of_weights", None)  # It was that of other files.
        samples[name] |= changes
    return data | {key: own | samples}


def _lowered(section: Any) -> dict[str, Any]:
    return {str(k).lower(): v for k, v in section.items()} if isinstance(section, dict) else {}


def read_yaml(path: Path) -> Any:
    """Its values are all text."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise HepgroveError(f"a study file can have {MAX_BYTES:,} bytes: is this one?")
        return yaml.load(text, Loader=_Loader)
    except OSError as error:
        raise HepgroveError(f"{error.strerror}: give the path of a study file") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise HepgroveError(
            f"line {line}: {error.problem}. Check the brackets, indent with spaces, and "
            "put quotes around text that starts with * or holds ': ' or ' #'"
        ) from None
    except yaml.YAMLError:
        raise HepgroveError("is not UTF-8 text: give a YAML file, saved as UTF-8") from None
    except RecursionError:
        raise HepgroveError(f"is nested over {MAX_DEPTH} levels deep: flatten it") from None
