"""TMVA's Decorrelation, which becomes a matrix, and Normalize, which moves the thresholds."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from hepgrove import _core
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError
from hepgrove.forest.form import Form, limited, with_leaves

_INFINITY_BITS = 0x7F800000


def apply(root: Element, form: Form) -> Form:
    """From trees on the transformed variables to a model of the original ones."""
    transforms = root.findall("Transformations/Transform")
    names = [transform.get("Name", "") for transform in transforms]
    if names not in ([], ["Normalize"], ["Decorrelation"], ["Decorrelation", "Normalize"]):
        raise HepgroveError(
            f"cannot convert the transformation {' then '.join(names[:5])} exactly: "
            "train with VarTransform=N, D or D,N"
        )
    limited(form.n_features, _core.MAX_FEATURES, "features")
    for name, transform in zip(names, transforms, strict=True):
        step = _normalize if name == "Normalize" else _decorrelate
        form = step(transform, _selection(root, transform, form.n_features), form)
    return form


def _selection(root: Element, transform: Element, n_features: int) -> list[int]:
    """The position of each transformed variable. The regression target comes after them all."""
    if transform.find("Selection") is None:
        raise HepgroveError("cannot convert a transformation in the format before TMVA 4.1")
    known = [*root.iterfind("Variables/Variable"), *root.findall("Targets/Target")[:1]]
    places = {
        (element.tag, element.get(key)): position
        for key in ("Expression", "Label")
        for position, element in enumerate(known)
    }
    inputs, outputs = (
        [places.get((e.get("Type", ""), e.get("Label")), -1) for e in transform.iterfind(path)]
        for path in ("Selection/Input/Input", "Selection/Output/Output")
    )
    if inputs != outputs or -1 in inputs or len(set(inputs)) != len(inputs):
        raise HepgroveError("cannot convert a transformation of spectators, or one that reorders")
    return inputs


def _decorrelate(transform: Element, selected: list[int], form: Form) -> Form:
    if form.n_features in selected:
        raise HepgroveError("cannot convert a Decorrelation that includes the target")
    # There is a matrix per class. The Reader uses the last, which is for all classes together.
    entries = np.array((transform.findall("Matrix")[-1].text or "").split(), dtype=np.float64)
    matrix = np.eye(form.n_features)
    matrix[np.ix_(selected, selected)] = entries.reshape(len(selected), len(selected))
    return replace(form, matrix=matrix.ravel().tolist())


def _normalize(transform: Element, selected: list[int], form: Form) -> Form:
    if transform.get("UseOffsetOrNot") == "NoOffset":
        raise HepgroveError("cannot convert the Scale transformation: train with VarTransform=N")
    offset, scale = np.full((2, form.n_features + 1), np.nan, dtype=np.float32)
    ranges = transform.findall("Class")[-1].findall("Ranges/Range")
    for position, found in zip(selected, ranges, strict=True):
        low, high = (np.float32(found.attrib[key]) for key in ("Min", "Max"))
        offset[position], scale[position] = low, 1 / np.float64(high - low)
    if not np.all((scale[selected] > 0) & np.isfinite(scale[selected])):
        raise HepgroveError("cannot convert Normalize on a constant variable: train without it")

    nodes = np.concatenate([nodes for nodes, _ in form.trees])
    moved = np.isin(nodes["feature"], selected)
    features = nodes["feature"][moved]
    nodes["value"][moved] = _original(nodes["value"][moved], offset[features], scale[features])
    base = form.base
    if form.n_features in selected:  # The trees predict (target - offset) * scale * 2 - 1.
        width = 0.5 / float(scale[-1])
        nodes = with_leaves(nodes, nodes["value"] * np.float64(width))
        base = [float(offset[-1]) + (base[0] + 1) * width]
    trees = np.split(nodes, np.cumsum([len(tree) for tree, _ in form.trees])[:-1])
    return replace(
        form, trees=[(t, sum_) for t, (_, sum_) in zip(trees, form.trees, strict=True)], base=base
    )


def _original(thresholds: Array, offset: Array, scale: Array) -> Array:
    """The largest float32 that normalises to at most each threshold.

    TMVA rounds after each step, so solving the formula would be off by a few bits. It never
    decreases, though, which lets us bisect over the floats in their order.
    """

    def as_float(keys: Array) -> Array:
        return np.copysign(np.abs(keys).astype(np.int32).view(np.float32), keys.astype(np.float32))

    low = np.full(len(thresholds), -_INFINITY_BITS, dtype=np.int64)
    high = np.full(len(thresholds), _INFINITY_BITS, dtype=np.int64)
    while np.any(low < high):
        middle = (low + high + 1) // 2
        fits = (as_float(middle) - offset) * scale * 2 - 1 <= thresholds
        low, high = np.where(fits, middle, low), np.where(fits, high, middle - 1)
    return np.where(np.isnan(thresholds), thresholds, as_float(low))
