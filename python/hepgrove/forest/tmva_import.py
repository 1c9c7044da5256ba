"""TMVA's BDT weight files, with the output that TMVA::Reader gives for them."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from hepgrove import _core
from hepgrove._core import Link, Task
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError
from hepgrove.forest import tmva_transforms, tmva_xml
from hepgrove.forest.form import Form, limited, make_nodes

# Marks the trees that tmva_export adds to turn a NaN input into a NaN output.
NAN_GUARD = "nanGuard"
_READER_NAN_SCORE = -999.0
_BOOST_TYPES = ("AdaBoost", "RealAdaBoost", "AdaCost", "Bagging", "Grad")


def read(data: bytes) -> Form:
    root, raw_trees = tmva_xml.parse(data)
    # An option's "modified" flag is no guide: RealAdaBoost changes UseYesNoLeaf without it.
    options = {o.get("name"): (o.text or "").strip() for o in root.iterfind("Options/Option")}

    def flag(name: str, default: bool) -> bool:
        return options.get(name, str(default)).lower() in ("true", "t", "1", "ktrue")

    boost = options.get("BoostType", "AdaBoost")
    if boost not in _BOOST_TYPES:
        raise HepgroveError(f"cannot convert BoostType={boost}: train with Grad or Bagging")
    if flag("DoPreselection", False):
        raise HepgroveError("cannot convert DoPreselection: train without it")
    if boost != "Grad" and not flag("UseWeightedTrees", True):
        raise HepgroveError("cannot convert UseWeightedTrees=False, on which TMVA versions differ")

    (weights,) = root.findall("Weights")
    guarded = any(NAN_GUARD in tree.attributes for tree in raw_trees)
    if int(weights.get("NTrees", len(raw_trees))) != len(raw_trees):
        raise HepgroveError(f"states {weights.get('NTrees')} trees, but has {len(raw_trees)}")
    raw_trees = [tree for tree in raw_trees if NAN_GUARD not in tree.attributes]
    limited(len(raw_trees), _core.MAX_TREES, "trees")
    info = {i.get("name"): i.get("value", "") for i in root.iterfind("GeneralInfo/Info")}
    kind = info.get("AnalysisType", "Classification").lower()
    votes = (
        kind == "classification"
        and boost not in ("Grad", "RealAdaBoost")
        and flag("UseYesNoLeaf", True)
    )
    has_responses = int(weights.get("AnalysisType") or weights.attrib["TreeType"]) == 1
    leaf = "res" if has_responses else "nType" if votes else "purity"

    boosts = np.array([float(tree.attributes["boostWeight"]) for tree in raw_trees])
    is_sum = boost == "Grad" or kind == "multiclass"
    scales = np.ones(len(boosts)) if is_sum else boosts / boosts.sum()
    n_outputs = len(root.findall("Classes/Class")) if kind == "multiclass" else 1
    limited(n_outputs, _core.MAX_OUTPUTS, "classes")
    names = _variables(root)
    form = Form(
        trees=[
            (_nodes(tree, leaf, scale), i % n_outputs)
            for i, (tree, scale) in enumerate(zip(raw_trees, scales, strict=True))
        ],
        base=[0.0] * n_outputs,
        link=Link.identity,
        task=Task.discriminant,
        n_outputs=n_outputs,
        n_features=len(names),
        feature_names=names,
        nan_score=np.nan if guarded else None,
    )
    if kind == "classification":
        form = replace(
            form, link=Link.tanh if is_sum else Link.identity, nan_score=_READER_NAN_SCORE
        )
    elif kind == "multiclass":
        form = replace(form, link=Link.softmax, task=Task.probability)
    elif kind == "regression":
        form = replace(form, task=Task.regression, base=[float(boosts[0]) if is_sum else 0.0])
    else:
        raise HepgroveError(f"cannot convert AnalysisType={kind}")
    return tmva_transforms.apply(root, form)


def _variables(root: Element) -> list[str]:
    """Like the Reader, this goes by the order in the file."""
    names = [variable.attrib["Expression"] for variable in root.iterfind("Variables/Variable")]
    if not names:
        raise HepgroveError("lists no <Variables>, so its inputs are unknown: add them")
    return names


def _nodes(tree: tmva_xml.RawTree, leaf: str, scale: float) -> Array:
    cells = np.frombuffer(tree.cells).reshape(-1, len(tmva_xml.NODE_COLUMNS))
    column = dict(zip(tmva_xml.NODE_COLUMNS, cells.T, strict=True))
    is_leaf = column["nType"] != 0  # Even if it has children: pruning leaves them in.
    if (
        np.isnan(column["nType"]).any()
        or np.isnan(column["IVar"] + column["cType"])[~is_leaf].any()
    ):
        raise ValueError("a node lacks nType, IVar or cType")
    # An event goes right if (x >= Cut) == cType. NaN goes with the values below the cut.
    sides = column["left"], column["right"]
    below, above = np.where(column["cType"] != 0, sides, sides[::-1])
    return make_nodes(
        is_leaf=is_leaf,
        feature=np.nan_to_num(column["IVar"]).clip(-1, _core.MAX_FEATURES),
        threshold=column["Cut"].astype(np.float32),
        value=column[leaf].astype(np.float32) * np.float64(scale),
        left=below,
        right=above,
        missing_left=True,
        strict=True,
    )
