"""onnxmltools's graph, for tools that expect its operators and outputs.

Any model reaches it as an XGBoost booster with float32 thresholds, plain feature numbers and no
base score. That avoids the cases in which it converts the original wrongly.
"""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import onnx
import onnxmltools
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType

from hepgrove import _core
from hepgrove._core import Link, Task
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError
from hepgrove.forest import onnx_import
from hepgrove.forest.form import Form, in_rounds
from hepgrove.forest.parity import Witness, tolerance

_OPSET = 15  # The highest that its XGBoost converter takes.
_LARGEST = np.finfo(np.float32).max


def write(forest: _core.Forest, witness: Witness) -> bytes:
    form = Form.of(forest)
    booster = xgboost.Booster(model_file=bytearray(json.dumps(as_xgboost(form)).encode()))
    inputs = [("features", FloatTensorType([None, form.n_features]))]
    model = onnxmltools.convert_xgboost(booster, "forest", inputs, target_opset=_OPSET)
    onnx.helper.set_model_props(model, {"feature_names": "\n".join(forest.feature_names)})
    data = bytes(model.SerializeToString())
    loose = replace(witness, tolerance=tolerance(forest, adds_in_float32=True))
    loose.compare("onnxmltools's graph", onnx_import.run(data, witness.rows, form.n_outputs))
    return data


def as_xgboost(form: Form) -> dict[str, Any]:
    classes, objective = 0, dict[str, Any]()
    if form.link == Link.softmax:
        classes = form.n_outputs
        objective = {
            "name": "multi:softprob",
            "softmax_multiclass_param": {"num_class": str(classes)},
        }
    elif form.n_outputs == 1 and form.link == Link.sigmoid:
        objective = {"name": "binary:logistic", "reg_loss_param": {}}
    elif (form.n_outputs, form.link, form.task) == (1, Link.identity, Task.regression):
        objective = {"name": "reg:squarederror", "reg_loss_param": {}}
    if not objective or form.matrix or form.missing_range or form.nan_score is not None:
        raise HepgroveError(
            "onnxmltools's graph holds boosted classifiers and regressors, but no random-forest or "
            "TMVA classifier, input transformation or marker for missing values: leave out 'via'"
        )
    # The bases go last: if the first tree is a leaf of zero, onnxmltools shifts every score.
    trees = in_rounds(form)
    trees = trees[form.n_outputs :] + trees[: form.n_outputs]
    model = {
        "gbtree_model_param": {"num_trees": str(len(trees)), "num_parallel_tree": "1"},
        "tree_info": [i % form.n_outputs for i in range(len(trees))],
        "trees": [_tree(i, nodes, form.n_features) for i, nodes in enumerate(trees)],
    }
    settings = {
        "base_score": "0.5" if form.link == Link.sigmoid else "0",
        "num_class": str(classes),
        "num_feature": str(form.n_features),
    }
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": settings,
        "objective": objective,
    }
    return {"learner": learner, "version": [3, 1, 0]}


def _tree(number: int, nodes: Array, n_features: int) -> dict[str, Any]:
    leaf, size = nodes["feature"] < 0, len(nodes)
    parents = np.full(size, 2**31 - 1)
    parents[nodes["left"][~leaf]] = parents[nodes["right"][~leaf]] = np.flatnonzero(~leaf)
    cuts = np.nextafter(nodes["value"].clip(max=_LARGEST), _LARGEST)  # It goes left on x < cut.
    sizes = {"num_nodes": size, "num_feature": n_features, "size_leaf_vector": 1, "num_deleted": 0}
    return {
        "id": number,
        "tree_param": {key: str(value) for key, value in sizes.items()},
        "parents": parents.tolist(),
        "left_children": np.where(leaf, -1, nodes["left"]).tolist(),
        "right_children": np.where(leaf, -1, nodes["right"]).tolist(),
        "split_indices": np.maximum(nodes["feature"], 0).tolist(),
        "split_conditions": np.where(leaf, nodes["value"], cuts).tolist(),
        "default_left": nodes["missing_left"].astype(int).tolist(),
        "base_weights": [0.0] * size,
        "loss_changes": [0.0] * size,
        "sum_hessian": [0.5] * size,  # Whole numbers would make onnxmltools guess a regression.
    }
