"""Handing the buffers of awkward arrays to C++, as they are."""

from collections.abc import Collection, Sequence
from typing import Any

import awkward as ak
import numpy as np

from hepgrove import _core
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError

# MET comes first: coffea's DelphesSchema gives MissingET a `pt` that is not the MET.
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
    objects = _as_array(objects)
    fields, found = set(objects.fields), {}
    for name in (*needed, *optional):
        if spelt := _spellings(name, fields):
            found[name] = objects.layout[spelt[0]]
            # coffea's DelphesSchema has both, and a change to one does not reach the other.
            if any(ak.any(objects[spelt[0]] != objects[other]) for other in spelt[1:]):
                raise HepgroveError(f"the fields {spelt} differ: change both, or drop one")
        elif _is_derivable(name, fields):
            import vector

            try:
                found[name] = getattr(vector.Array(objects), _FIELDS[name][-1]).layout
            except (TypeError, AttributeError):
                raise HepgroveError(f"vector cannot derive {name} from {objects.fields}") from None
        if name in needed and name not in found:
            spellings = " or ".join(_FIELDS[name])
            raise HepgroveError(f"the objects need a field {spellings}; they have {objects.fields}")
    return found


def lists(
    objects: Any, *needed: str, optional: Sequence[str] = (), flat: bool = False
) -> _core.Collection:
    """View an array that holds a list of objects per event or, if `flat`, perhaps one object."""
    objects = _as_array(objects)
    if objects.layout.minmax_depth[1] < 2 and not flat:
        raise HepgroveError(f"expected one list of objects per event, not {objects.type}")
    if view := _in_place(objects.layout, needed, optional):
        return view
    packed = ak.zip({name: _dense(c) for name, c in coordinates(objects, needed, optional).items()})
    if view := _in_place(ak.to_packed(ak.from_regular(packed, axis=None)).layout, needed, optional):
        return view
    raise HepgroveError(f"expected one list of objects per event, not {objects.type}")


def readable(values: Array) -> Array:
    return values if values.dtype in _READ_IN_PLACE else values.astype(np.float64)


def _as_array(objects: Any) -> ak.Array:
    try:
        return objects if isinstance(objects, ak.Array) else ak.Array(objects)
    except TypeError:
        raise HepgroveError(
            f"expected an array of objects, not a {type(objects).__name__}"
        ) from None


def _spellings(name: str, fields: Collection[str]) -> list[str]:
    found = [field for field in _FIELDS[name] if field in fields]
    return ["MET"] if "MET" in found else found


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
        if spelt := _spellings(name, contents):
            content = contents[spelt[0]]
            if len(spelt) > 1 or not content.is_numpy or content.purelist_depth != 1:
                return None
            columns[name] = readable(np.asarray(content.data)[: layout.length])
        elif name in needed or _is_derivable(name, contents):
            return None
    return _core.Collection(columns, index, starts, stops)


def _dense(layout: Any) -> ak.Array:
    if any(ak.any(ak.is_none(layout, axis=axis)) for axis in range(layout.purelist_depth)):
        raise HepgroveError("the array holds None: drop those entries first, with ak.drop_none")
    return ak.values_astype(ak.drop_none(layout), np.float64, including_unknown=True)
