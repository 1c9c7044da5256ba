"""Finding the files of each sample, and naming them."""

import filecmp
import glob
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hepgrove.config.schema import Study
from hepgrove.errors import HepgroveError, describe, raise_all
from hepgrove.events.delphes import Identity, identify


@dataclass(frozen=True)
class InputFile:
    path: Path
    label: str  # The shortest end of the path that is unique in the sample.
    identity: Identity


def find_inputs(study: Study) -> dict[str, tuple[InputFile, ...]]:
    """Each sample's files, by label. Reports every missing, repeated or broken one at once."""
    problems: list[str] = []
    owners: dict[str, list[str]] = {}
    found = {}
    for name, sample in study.samples.items():
        place = f"{study.path.name}: samples.{name}.files"
        identities = {}
        for pattern in sample.files:
            try:
                paths = _expand(pattern, study.path.parent)
            except HepgroveError as error:
                problems.append(f"{place}: {error}")
                continue
            for path in paths:
                earlier = owners.setdefault(os.path.realpath(path), [])
                # Signals are never added up, so two of them may share events.
                # An HDF5 table's labels share its rows out between the roles.
                rivals = [
                    n for n in earlier if not sample.is_hdf5 or study.samples[n].role == sample.role
                ]
                if name in earlier or (rivals and not {name, *rivals} <= {*study.signals}):
                    problems.append(
                        f"{place}: {path} is listed twice, here and under '{earlier[-1]}', so its "
                        "events would count twice: list it once"
                    )
                earlier.append(name)
                try:
                    identities[path] = identity_of(
                        path, is_table=sample.weight is not None or sample.is_hdf5
                    )
                except (HepgroveError, OSError) as error:
                    problems.append(describe(error))
        files = map(InputFile, identities, short_labels(list(identities)), identities.values())
        found[name] = tuple(sorted(files, key=lambda file: file.label))
    raise_all(problems)
    return found


def identity_of(path: Path, *, is_table: bool) -> Identity:
    if not is_table:
        try:
            return identify(path)
        except HepgroveError as error:
            if not {".csv", ".tsv", ".txt", ".parquet"} & set(path.suffixes):
                raise
            raise HepgroveError(f"{error}. A sample of tables needs the key 'weight'") from None
    status = path.stat()
    return Identity(status.st_size, status.st_mtime_ns, "")


def _expand(pattern: str, folder: Path) -> list[Path]:
    if "://" in pattern:
        raise HepgroveError(f"'{pattern}' is a URL: give the path of a local or mounted file")
    expanded = os.path.expanduser(pattern)  # noqa: PTH111
    if os.path.lexists(folder / expanded):
        matches = [expanded]
    else:
        matches = sorted(glob.glob(expanded, root_dir=folder, recursive=True))  # noqa: PTH207
    if not matches:
        raise HepgroveError(f"no file matches '{pattern}': paths start from {folder}")
    for match in matches:
        if (folder / match).is_dir():
            raise HepgroveError(f"'{match}' is a folder: write '{Path(match, '*.root')}'")
    return [folder / match for match in matches]


def short_labels(paths: Sequence[Path]) -> list[str]:
    """MadGraph names all its files alike, so a name alone may not tell them apart."""
    parts = [Path(os.path.normpath(path)).parts for path in paths]
    labels = dict(enumerate(map(str, paths)))
    for length in range(max(map(len, parts), default=0), 0, -1):
        ends = [path[-length:] for path in parts]
        counts = Counter(ends)
        labels.update({i: "/".join(end) for i, end in enumerate(ends) if counts[end] == 1})
    return list(labels.values())


def refuse_copies(files: Iterable[InputFile]) -> None:
    seen: dict[tuple[str, int], Path] = {}
    for file in files:
        first = seen.setdefault((file.identity.uuid, file.identity.size), file.path)
        if first != file.path and filecmp.cmp(first, file.path, shallow=False):
            raise HepgroveError(
                f"{file.path} is a copy of {first}, so its events would count twice: list only one"
            )
