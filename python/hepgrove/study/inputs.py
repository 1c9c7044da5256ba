"""Finding the files of each sample, and naming them."""

import glob
import hashlib
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from hepgrove.config.schema import Study
from hepgrove.errors import HepgroveError, describe, raise_all
from hepgrove.events.delphes import Identity, identify
from hepgrove.locations import Bytes, Local, Location, Unreachable, Url, locate

_SERVER_THREADS = 16
_BLOCK = 4_000_000


@dataclass(frozen=True)
class InputFile:
    location: Location
    label: str  # The shortest end of the path that is unique in the sample.
    identity: Identity


def find_inputs(study: Study) -> tuple[dict[str, tuple[InputFile, ...]], list[str]]:
    """Each sample's usable files, by label, and what is wrong with the others.

    Some faults show only when a file is read, so these wait to be reported with them, unless the
    study itself is at fault or a sample has no file left.
    """
    problems: list[str] = []
    listed = {name: _listed(study, name, problems) for name in study.samples}
    problems += _repeats(study, listed)
    is_hopeless = bool(problems)
    failed_servers: set[str] = set()

    def identified(location: Location, is_table: bool) -> Identity | None:
        if isinstance(location, Url) and location.server in failed_servers:
            return None
        try:
            return identity_of(location, is_table=is_table)
        except (HepgroveError, OSError) as error:
            if isinstance(error, Unreachable) and isinstance(location, Url):
                failed_servers.add(location.server)
            problems.append(describe(error))
            return None

    found = {}
    with ThreadPoolExecutor(_SERVER_THREADS) as threads:
        for name, own in listed.items():
            is_table = study.samples[name].weight is not None or study.samples[name].is_hdf5
            each = threads.map if any(isinstance(location, Url) for location in own) else map
            identities = each(identified, own, [is_table] * len(own))
            files = zip(own, short_labels(own), identities, strict=True)
            usable = (InputFile(at, label, identity) for at, label, identity in files if identity)
            found[name] = tuple(sorted(usable, key=lambda file: file.label))
    if is_hopeless or failed_servers or not all(found.values()):
        raise_all(sorted(problems))
    return found, problems


def _listed(study: Study, sample: str, problems: list[str]) -> list[Location]:
    found: list[Location] = []
    for pattern in study.samples[sample].files:
        try:
            found += _expand(pattern, study.path.parent)
        except HepgroveError as error:
            problems.append(f"{study.path.name}: samples.{sample}.files: {error}")
    return found


def _repeats(study: Study, listed: Mapping[str, Sequence[Location]]) -> Iterable[str]:
    owners: dict[str, list[str]] = {}
    for name, locations in listed.items():
        sample = study.samples[name]
        is_hdf5 = sample.is_hdf5
        for location in locations:
            earlier = owners.setdefault(location.canonical, [])
            # Signals are never added up, so two of them may share events.
            # An HDF5 table's labels share its rows out between the roles.
            rivals = [n for n in earlier if not is_hdf5 or study.samples[n].role == sample.role]
            if name in earlier or (rivals and not {name, *rivals} <= {*study.signals}):
                yield (
                    f"{study.path.name}: samples.{name}.files: {location} is listed twice, here "
                    f"and under '{earlier[-1]}', so its events would count twice: list it once"
                )
            earlier.append(name)


def identity_of(location: Location, *, is_table: bool) -> Identity:
    if is_table:
        with location.open() as file:
            return Identity(file.size, file.modified or _checksum(file), "")
    try:
        return identify(location)
    except HepgroveError as error:
        endings = Path(location.parts[-1]).suffixes
        if isinstance(error, Unreachable) or not {".csv", ".tsv", ".txt", ".parquet"} & {*endings}:
            raise
        raise HepgroveError(f"{error}. A sample of tables needs the key 'weight'") from None


def _checksum(file: Bytes) -> str:
    """For a table whose server gives no date, and so no other sign of a change."""
    state = hashlib.sha256()
    for start in range(0, file.size, _BLOCK):
        state.update(*file.spans([(start, _BLOCK)]))
    return state.hexdigest()


def _expand(pattern: str, folder: Path) -> Sequence[Location]:
    if isinstance(url := locate(pattern), Url):
        if not (urls := url.matches()):
            raise HepgroveError(f"the server lists no file like '{url}': name each file")
        return urls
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
    return [Local(str(folder / match)) for match in matches]


def short_labels(locations: Sequence[Location]) -> list[str]:
    """MadGraph names all its files alike, so a name alone may not tell them apart."""
    parts = [location.parts for location in locations]
    labels = dict(enumerate(location.canonical for location in locations))
    for length in range(max(map(len, parts), default=0), 0, -1):
        ends = [path[-length:] for path in parts]
        counts = Counter(ends)
        labels.update({i: "/".join(end) for i, end in enumerate(ends) if counts[end] == 1})
    return list(labels.values())


def refuse_copies(files: Iterable[InputFile]) -> None:
    seen: dict[tuple[str, int], Location] = {}
    for file in files:
        first = seen.setdefault((file.identity.uuid, file.identity.size), file.location)
        if first != file.location and _are_equal(first, file.location):
            raise HepgroveError(
                f"{file.location} is a copy of {first}, so its events would count twice: list only "
                "one"
            )


def _are_equal(first: Location, second: Location) -> bool:
    with first.open() as a, second.open() as b:
        blocks = ([(start, _BLOCK)] for start in range(0, a.size, _BLOCK))
        return all(a.spans(block) == b.spans(block) for block in blocks)
