"""Handing the buffers of awkward arrays to C++, as they are."""

from collections.abc import Collection, Sequence
from typing import Any

import awkward as ak
import numpy as np

from hepgrove import _core
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError

# Delphes's names come first: coffea's DelphesSchema gives MissingET a `pt` that is not the MET.
_FIELDS = {
    "pt": ("MET", "PT", "pt", "rho"),
    "eta": ("Eta", "eta"),
    "phi": ("Phi", "phi"),
    "mass": ("Mass", "mass", "M", "m", "tau"),
    "charge": ("Charge", "charge"),
    "flavor": ("flavor",),
}
_ENERGIES = {"t", "E", "e", "energy"}
_CARTESIAN = {"x", "px", "z", "pz", "theta"}
_READ_IN_PLACE = (np.float32, np.float64, np.int32, np.int64)


def coordinates(objects: Any, needed: Sequence[str], optional: Sequence[str]) -> dict[str, Any]:
    """The layout of each coordinate, derived by `vector` if the records hold other ones."""
    objects = objects if isinstance(objects, ak.Array) else ak.Array(objects)
    fields, found = set(objects.fields), {}
    for name in (*needed, *optional):
        if field := _field(name, fields):
            found[name] = objects.layout[field]
        elif _is_derivable(name, fields):
            import vector

            if (derived := getattr(vector.Array(objects), _FIELDS[name][-1], None)) is not None:
                found[name] = derived.layout
        if name in needed and name not in found:
            spellings = " or ".join(_FIELDS[name])
            raise HepgroveError(f"the objects need a field {spellings}; they have {objects.fields}")
    return found


def lists(objects: Any, *needed: str, optional: Sequence[str] = ()) -> _core.Collection:
    """View an array that holds a list of objects, or one object, per event."""
    if isinstance(objects, ak.Array) and (view := _in_place(objects.layout, needed, optional)):
        return view
    packed = ak.zip({name: _dense(c) for name, c in coordinates(objects, needed, optional).items()})
    if view := _in_place(ak.to_packed(ak.from_regular(packed, axis=None)).layout, needed, optional):
        return view
    raise HepgroveError(f"expected one list of objects per event, not {objects.type}")


def readable(values: Array) -> Array:
    return values if values.dtype in _READ_IN_PLACE else values.astype(np.float64)


def _field(name: str, fields: Collection[str]) -> str | None:
    return next((field for field in _FIELDS[name] if field in fields), None)


def _is_derivable(name: str, fields: Collection[str]) -> bool:
    sources = _ENERGIES if name == "mass" else _CARTESIAN if name in ("pt", "eta", "phi") else ()
    return any(source in fields for source in sources)


def _in_place(
    layout: Any, needed: Sequence[str], optional: Sequence[str]
) -> _core.Collection | None:
    """The usual layout: lists of records of numbers. A cut on objects leaves an index between."""
    starts = stops = index = None
    if isinstance(layout, ak.contents.ListArray | ak.contents.ListOffsetArray):
        starts, stops, layout = layout.starts.data, layout.stops.data, layout.content
    if isinstance(layout, ak.contents.IndexedArray):
        index, layout = layout.index.data, layout.content
    if not layout.is_record:
        return None
    contents, columns = dict(zip(layout.fields, layout.contents, strict=True)), {}
    for name in (*needed, *optional):
        if field := _field(name, contents):
            if not contents[field].is_numpy or contents[field].purelist_depth != 1:
                return None
            columns[name] = readable(np.asarray(contents[field].data)[: layout.length])
        elif name in needed or _is_derivable(name, contents):
            return None
    return _core.Collection(columns, index, starts, stops)


def _dense(layout: Any) -> ak.Array:
    if any(ak.any(ak.is_none(layout, axis=axis)) for axis in range(layout.purelist_depth)):
        raise HepgroveError("the array holds None: drop those entries first, with ak.drop_none")
    return ak.values_astype(ak.drop_none(layout), np.float64, including_unknown=True)
