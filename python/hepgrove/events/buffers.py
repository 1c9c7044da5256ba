"""Handing the buffers of awkward arrays to C++, as they are."""

from collections.abc import Sequence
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


def find(objects: ak.Array, name: str) -> Any:
    """The layout of one coordinate, or None if the records do not have it."""
    fields = set(objects.fields)
    for field in _FIELDS[name]:
        if field in fields:
            return objects.layout[field]
    derivable = _ENERGIES if name == "mass" else _CARTESIAN if name in ("pt", "eta", "phi") else ()
    if fields.isdisjoint(derivable):
        return None
    import vector

    derived = getattr(vector.Array(objects), _FIELDS[name][-1], None)
    return None if derived is None else derived.layout


def coordinates(objects: Any, needed: Sequence[str], optional: Sequence[str]) -> dict[str, Any]:
    if not isinstance(objects, ak.Array):
        objects = ak.Array(objects)
    found = {name: find(objects, name) for name in (*needed, *optional)}
    for name in needed:
        if found[name] is None:
            spellings = " or ".join(_FIELDS[name])
            raise HepgroveError(f"the objects need a field {spellings}; they have {objects.fields}")
    return {name: layout for name, layout in found.items() if layout is not None}


def lists(objects: Any, *needed: str, optional: Sequence[str] = ()) -> _core.Collection:
    """View an array that holds a list of objects, or one object, per event."""
    found = coordinates(objects, needed, optional)
    return _core.Collection(**{name: column(layout) for name, layout in found.items()})


def column(layout: Any) -> _core.Column:
    layout = _without_options(ak.materialize(layout, highlevel=False))
    if layout.purelist_depth == 1:
        return _core.Column(*_values(layout))
    if layout.purelist_depth != 2:
        raise HepgroveError(f"expected one list of objects per event, not {layout.form.type}")
    if layout.is_indexed:
        layout = layout.project()
    if not isinstance(layout, ak.contents.ListArray | ak.contents.ListOffsetArray):
        layout = layout.to_ListOffsetArray64(False)
    values = _values(_without_options(layout.content))
    return _core.Column(*values, layout.starts.data, layout.stops.data)


def _without_options(layout: Any) -> Any:
    if not layout.is_option:
        return layout
    present = layout.project()
    if present.length != layout.length:
        raise HepgroveError("the array holds None: drop those entries first, with ak.drop_none")
    return present


def _values(layout: Any) -> tuple[Array, Array | None]:
    """A cut on objects leaves an index into the uncut values, which C++ follows."""
    index = None
    if layout.is_indexed:
        layout, index = layout.content, layout.index.data
    values = layout.data if layout.is_numpy else ak.to_numpy(layout)
    return values if values.dtype in _READ_IN_PLACE else values.astype(np.float64), index
