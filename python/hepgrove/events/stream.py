"""The stream of selected objects that ``hepgrove-trigger`` reads. docs/cpp.md defines it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np

from hepgrove.events.analysis import Analysis
from hepgrove.events.delphes import identify, open_delphes

FORMAT = 1


def object_lines(name: str, analysis: Analysis[Any], path: Path) -> Iterator[str]:
    identify(path)
    with open_delphes(path, analysis.settings.tree, analysis.all_branches()) as reader:
        name += "_extended" * bool(analysis.settings.extended and analysis.extended)
        yield " ".join(map(str, ["hepgrove-objects", FORMAT, name, *analysis.trigger_settings()]))
        n_events = 0
        for start in range(0, reader.n_entries, reader.step):
            events = reader.read(start, min(start + reader.step, reader.n_entries))
            cutflow = analysis.start(events, start)
            parts = [_texts(objects) for objects in analysis.trigger_objects(events, cutflow)]
            n_events += len(cutflow.kept)
            yield from map(
                " ".join, zip(map(str, (cutflow.kept + start).tolist()), *parts, strict=True)
            )
    yield f"end {n_events}"


def _texts(objects: ak.Array) -> Iterable[str]:
    """Each event's numbers, with every digit; a list starts with its length."""
    flat = ak.flatten(objects) if objects.ndim == 2 else objects
    columns = (map(repr, ak.to_numpy(flat[field]).tolist()) for field in flat.fields)
    texts = list(map(" ".join, zip(*columns, strict=True)))
    if objects.ndim == 1:
        return texts
    counts = ak.to_numpy(ak.num(objects))
    ends = zip(counts.tolist(), np.cumsum(counts).tolist(), strict=True)
    return (" ".join([str(count), *texts[end - count : end]]) for count, end in ends)
