"""Kinematics and pairing on awkward arrays, computed in C++ in double precision.

Objects are records with Delphes's leaf names (``PT``, ``Eta``, ``Phi``, ``Mass``, ``Charge``,
``MET``), with ``pt``, ``eta``, ``phi``, ``mass`` and ``charge``, or in any coordinates of the
``vector`` package. An object without a mass is massless. The buffers are read in place, and the
GIL is released.
"""

from collections.abc import Callable, Sequence
from typing import Any

import awkward as ak
import numpy as np

from hepgrove import _core
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError
from hepgrove.events import buffers

__all__ = [
    "best_pair",
    "best_two_pairs",
    "clean",
    "count_sfos",
    "delta_phi",
    "delta_r",
    "dihiggs_features",
    "invariant_mass",
    "merge",
    "min_delta_r",
    "mt2",
    "mt2w",
    "stop_features",
    "transverse_mass",
    "trilepton_features",
]

_MOMENTUM = ("pt", "eta", "phi")


def delta_phi(a: ak.Array, b: ak.Array) -> ak.Array:
    """The absolute difference in azimuth, in [0, π]. The arguments broadcast."""
    return _broadcast(_core.delta_phi, [a, b], ["phi"])


def delta_r(a: ak.Array, b: ak.Array) -> ak.Array:
    """The distance in pseudorapidity and azimuth. The arguments broadcast."""
    return _broadcast(_core.delta_r, [a, b], ["eta", "phi"])


def transverse_mass(visible: ak.Array, missing: ak.Array) -> ak.Array:
    """``sqrt(2 pT MET (1 - cos Δφ))``. The arguments broadcast."""
    return _broadcast(_core.transverse_mass, [visible, missing], ["pt", "phi"])


def invariant_mass(first: ak.Array, *others: ak.Array) -> ak.Array:
    """The mass of the sum of the arguments, which broadcast."""
    return _broadcast(
        lambda *parts: _core.invariant_mass(parts), [first, *others], _MOMENTUM, ["mass"]
    )


def mt2(a: ak.Array, b: ak.Array, missing: ak.Array, invisible_mass: float = 0.0) -> ak.Array:
    """The stransverse mass, for two invisible particles of one mass. The arguments broadcast."""
    if not invisible_mass >= 0:
        raise HepgroveError(f"invisible_mass must be zero or more, not {invisible_mass}")
    return _broadcast(
        lambda a, b, missing: _core.mt2(a, b, missing, invisible_mass),
        [a, b, missing],
        ["pt", "phi"],
        ["mass"],
    )


def mt2w(
    lepton: ak.Array,
    b_jets: ak.Array,
    light_jets: ak.Array,
    missing: ak.Array,
    w_mass: float = _core.W_MASS,
) -> Array:
    """Each event's least top mass that explains it as a top pair with one W unseen.

    All assignments of two b jets are tried, and the three leading light jets stand in for missing
    tags. The result is infinite if no mass fits, or if there are not two jets.
    """
    if not w_mass > 0:
        raise HepgroveError(f"w_mass must be above zero, not {w_mass}")
    return _core.mt2w(*_top_pair_views(lepton, b_jets, light_jets, missing), w_mass)


def clean(objects: ak.Array, others: ak.Array, delta_r: float = 0.4) -> ak.Array:
    """The `objects` that are at least `delta_r` away from all `others` of their event."""
    views = (buffers.lists(collection, "eta", "phi") for collection in (objects, others))
    return objects[ak.unflatten(_core.nearest_delta_r(*views) >= delta_r, ak.num(objects))]


def merge(first: ak.Array, *others: ak.Array) -> ak.Array:
    """Join collections event by event, sorted by falling pT.

    The result has the fields ``pt``, ``eta``, ``phi``, ``mass``, ``charge`` (0 where the input has
    none) and ``flavor``: the position of the object's collection among the arguments. Objects that
    have a ``flavor`` keep it, and the others' then start above those. The result holds ``vector``
    records if the first argument does.
    """
    optional = ("mass", "charge", "flavor")
    collections = first, *others
    views = [buffers.lists(objects, *_MOMENTUM, optional=optional) for objects in collections]
    labelled = [c.flavor for c in collections if "flavor" in ak.fields(c)]
    taken = max(
        (ak.max(flavors, initial=-1, mask_identity=False) for flavors in labelled), default=-1
    )
    offsets, merged = _core.merge(views, int(taken) + 1)
    fields = [*_MOMENTUM, *optional]
    records = ak.contents.RecordArray(
        [ak.contents.NumpyArray(merged[field]) for field in fields],
        fields,
        parameters={"__record__": "Momentum4D"},
    )
    layout = ak.contents.ListOffsetArray(ak.index.Index64(offsets), records)
    return ak.Array(layout, behavior=getattr(first, "behavior", None))


def min_delta_r(objects: ak.Array) -> Array:
    """Each event's smallest ΔR between two objects; infinite if it has fewer than two."""
    return _core.min_delta_r(buffers.lists(objects, "eta", "phi"))


def count_sfos(leptons: ak.Array) -> Array:
    """Each event's number of same-flavour opposite-sign pairs. `merge` sets the ``flavor``."""
    return _core.count_sfos(buffers.lists(leptons, "charge", "flavor"))


def best_pair(objects: ak.Array, mass: float = _core.Z_MASS, *, sfos: bool = False) -> ak.Array:
    """Each event's pair with mass nearest `mass`, among SFOS pairs if `sfos`.

    Returns records of the positions ``first`` and ``second``, and the pair's ``mass``; None where
    no pair qualifies. The earliest pair wins a tie.
    """
    needed = (*_MOMENTUM, "charge", "flavor") if sfos else _MOMENTUM
    return _pairs(*_core.best_pair(buffers.lists(objects, *needed, optional=["mass"]), mass, sfos))


def best_two_pairs(objects: ak.Array, mass: float | None = None) -> tuple[ak.Array, ak.Array]:
    """Each event's two separate pairs with masses nearest each other, or nearest `mass` in χ².

    Each is as in `best_pair`, and None with fewer than four objects. The first pair holds the
    earliest object.
    """
    found = _core.best_two_pairs(buffers.lists(objects, *_MOMENTUM, optional=["mass"]), mass)
    first, second = (
        _pairs(own["first"], own["second"], own["mass"]) for own in found.reshape(-1, 2).T
    )
    return first, second


def _pairs(first: Array, second: Array, mass: Array) -> ak.Array:
    """Built directly: ``ak.zip`` and ``ak.mask`` take as long as pairing thousands of events."""
    leaves = [ak.contents.NumpyArray(own) for own in (first, second, mass)]
    records = ak.contents.RecordArray(leaves, ["first", "second", "mass"])
    return ak.Array(ak.contents.ByteMaskedArray(ak.index.Index8(first >= 0), records, True))


def dihiggs_features(
    b_jets: ak.Array, light_jets: ak.Array, missing: ak.Array, mass: float | None = None
) -> dict[str, Array]:
    """The di-Higgs search's 38 features by name, as float32. `mass` is as in `best_two_pairs`."""
    b, light = (buffers.lists(merge(own), *_MOMENTUM, "mass") for own in (b_jets, light_jets))
    values = _core.dihiggs_features(b, light, buffers.lists(missing, "pt", flat=True), mass)
    return dict(zip(_core.DIHIGGS_FEATURES, values, strict=True))


def trilepton_features(
    leptons: ak.Array,
    jets: ak.Array,
    missing: ak.Array,
    z_mass: float = _core.Z_MASS,
    *,
    extended: bool = False,
) -> dict[str, Array]:
    """The trilepton search's 21 features by name, as float32, and the `extended` ones if asked.

    Each event needs three `leptons` from ``merge(electrons, muons)``, among them an SFOS pair.
    """
    views = (
        buffers.lists(leptons, *_MOMENTUM, "charge", "flavor"),
        buffers.lists(jets, *((*_MOMENTUM, "mass") if extended else ("pt",))),
        buffers.lists(missing, "pt", "phi", flat=True),
    )
    found = dict(
        zip(_core.TRILEPTON_FEATURES, _core.trilepton_features(*views, z_mass), strict=True)
    )
    if extended:
        found |= zip(
            _core.TRILEPTON_EXTENDED, _core.trilepton_extended(*views, z_mass), strict=True
        )
    return found


def stop_features(
    lepton: ak.Array, b_jets: ak.Array, light_jets: ak.Array, missing: ak.Array
) -> dict[str, Array]:
    """The stop search's 21 features by name, as float32. Each event needs three jets."""
    values = _core.stop_features(*_top_pair_views(lepton, b_jets, light_jets, missing))
    return dict(zip(_core.STOP_FEATURES, values, strict=True))


def _top_pair_views(
    lepton: ak.Array, b_jets: ak.Array, light_jets: ak.Array, missing: ak.Array
) -> tuple[_core.Collection, _core.Collection, _core.Collection, _core.Collection]:
    return (
        buffers.lists(lepton, *_MOMENTUM, flat=True),
        buffers.lists(merge(b_jets), *_MOMENTUM, "mass"),
        buffers.lists(merge(light_jets), *_MOMENTUM, "mass"),
        buffers.lists(missing, "pt", "phi", flat=True),
    )


def _broadcast(
    kernel: Callable[..., Array],
    arguments: Sequence[ak.Array],
    needed: Sequence[str],
    optional: Sequence[str] = (),
) -> ak.Array:
    """Apply a kernel object by object, keeping the arguments' lists and missing values."""
    found = [buffers.coordinates(objects, needed, optional) for objects in arguments]

    def at_leaves(layouts: Any, **_: Any) -> Any:
        if not all(layout.is_numpy and layout.purelist_depth == 1 for layout in layouts):
            return None
        columns = (buffers.readable(np.asarray(layout.data)) for layout in layouts)
        parts = [_core.Collection({name: next(columns) for name in names}) for names in found]
        return ak.contents.NumpyArray(kernel(*parts))

    layouts = [
        ak.values_astype(layout, np.float64, including_unknown=True)
        if "unknown" in str(layout.form.type)
        else layout
        for coordinates in found
        for layout in coordinates.values()
    ]
    try:
        # By event from the left, even for rectangular arrays, where NumPy would go from the right.
        return ak.transform(at_leaves, *layouts, right_broadcast=False)
    except ValueError as error:
        raise HepgroveError(f"the arguments do not broadcast: {error}") from error
