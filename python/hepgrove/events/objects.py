"""Columnar cuts on the objects of a collection.

``jets[jets.PT > 20]`` does the same, but awkward's broadcasting makes it several times slower.
A cut here copies no leaf: it leaves an index into the uncut collection.
"""

from typing import Any

import awkward as ak
import numpy as np

from hepgrove.arrays import Array, Bools
from hepgrove.errors import HepgroveError
from hepgrove.events.delphes import Events

__all__ = ["accepted", "count", "only", "tagged", "take"]
_LISTS = ak.contents.ListArray | ak.contents.ListOffsetArray


def accepted(objects: ak.Array, *, pt: float | None = None, eta: float | None = None) -> ak.Array:
    """The objects with ``PT > pt`` and ``|Eta| < eta``."""
    objects = _plain(objects)
    keep = np.ones(objects.layout.content.length, dtype=bool)
    if pt is not None:
        keep &= _leaf(objects, "PT") > pt
    if eta is not None:
        keep &= np.abs(_leaf(objects, "Eta")) < eta
    return _where(objects, keep)


def tagged(objects: ak.Array, leaf: str, bit: int = 0, *, invert: bool = False) -> ak.Array:
    """The objects with one bit of a tag set or, with `invert`, the others.

    Each bit is a working point, or even a flavour.
    """
    objects = _plain(objects)
    return _where(objects, (_leaf(objects, leaf) >> bit) & 1 != invert)


def count(objects: ak.Array) -> Array:
    """The number of objects in each event."""
    starts, stops = _ends(_plain(objects).layout)
    return np.asarray(stops - starts)


def take(objects: ak.Array, events: Array) -> ak.Array:
    """``objects[events]``, for positions such as ``cutflow.kept``."""
    layout = objects.layout
    if isinstance(layout, ak.contents.RecordArray):
        taken = ak.contents.IndexedArray(ak.index.Index64(events), layout)
    elif isinstance(layout, _LISTS):
        starts, stops = (ak.index.Index64(own.take(events)) for own in _ends(layout))
        taken = ak.contents.ListArray(starts, stops, layout.content)
    else:
        return objects[events]
    return ak.Array(taken, behavior=objects.behavior)


def only(events: Events, name: str) -> ak.Array:
    """A collection that has one object in every event, such as MissingET, without its lists."""
    layout = events[name].layout
    if np.any(np.diff(layout.offsets.data) != 1):
        raise HepgroveError(f"'{name}' must hold exactly one object in every event, but does not")
    return ak.Array(layout.content)


def _ends(lists: Any) -> tuple[Array, Array]:
    if isinstance(lists, ak.contents.ListOffsetArray):
        offsets = np.asarray(lists.offsets.data, dtype=np.int64)
        return offsets[:-1], offsets[1:]
    starts, stops = (np.asarray(own.data, dtype=np.int64) for own in (lists.starts, lists.stops))
    return starts, stops[: len(starts)]


def _plain(objects: ak.Array) -> ak.Array:
    if not isinstance(objects.layout, _LISTS):
        objects = ak.to_packed(ak.from_regular(objects, axis=None))
    if not isinstance(objects.layout, _LISTS) or objects.layout.content.is_option:
        raise HepgroveError(f"expected a list of objects per event, without None: {objects.type}")
    return objects


def _leaf(objects: ak.Array, name: str) -> Array:
    content = objects.layout.content
    name = name if name in objects.fields or name.lower() not in objects.fields else name.lower()
    if content.is_indexed:
        return np.asarray(_field(content.content, name).take(content.index.data))
    return _field(content, name)


def _field(records: Any, name: str) -> Array:
    is_plain = isinstance(records, ak.contents.RecordArray)
    return np.asarray((records.content(name) if is_plain else records[name]).to_backend_array())


def _where(objects: ak.Array, keep: Bools) -> ak.Array:
    lists, content = objects.layout, objects.layout.content
    if keep.all():
        return objects
    before = np.zeros(len(keep) + 1, dtype=np.int64)
    before[1:] = keep
    np.cumsum(before, out=before)
    kept = ak.contents.IndexedArray.simplified(ak.index.Index64(np.flatnonzero(keep)), content)
    if isinstance(lists, ak.contents.ListOffsetArray):
        offsets = ak.index.Index64(before.take(lists.offsets.data))
        return ak.Array(ak.contents.ListOffsetArray(offsets, kept))
    starts, stops = (
        ak.index.Index64(before.take(ends.data)) for ends in (lists.starts, lists.stops)
    )
    return ak.Array(ak.contents.ListArray(starts, stops, kept))
