"""XGBoost's boosters and its scikit-learn wrappers."""

import json
from typing import Any

import numpy as np
import xgboost

from hepgrove._core import Link
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, suggest
from hepgrove.forest.form import Form, Trainer, make_nodes

_LINKS = {
    "binary:logistic": Link.sigmoid,
    "reg:logistic": Link.sigmoid,
    "multi:softprob": Link.softmax,
    "reg:squarederror": Link.identity,
}


def convert(model: Any) -> tuple[Form, Trainer]:
    booster = model if isinstance(model, xgboost.Booster) else _booster_of(model)
    form = _form(json.loads(booster.save_raw("json"))["learner"])
    return form, Trainer(
        predict=lambda rows: booster.inplace_predict(rows, validate_features=False),
        margin=lambda rows: booster.inplace_predict(
            rows, predict_type="margin", validate_features=False
        ),
    )


def _booster_of(wrapper: Any) -> xgboost.Booster:
    if not isinstance(wrapper, xgboost.XGBModel) or not wrapper.__sklearn_is_fitted__():
        raise HepgroveError(f"this {type(wrapper).__name__} is not a fitted XGBoost model")
    if not np.isnan(wrapper.missing):
        raise HepgroveError(f"cannot convert missing={wrapper.missing}: mark missing values as NaN")
    booster = wrapper.get_booster()
    # After early stopping a wrapper predicts with the best round, and a bare booster with all.
    best = booster.attr("best_iteration")
    return booster if best is None else booster[: int(best) + 1]


def _form(learner: dict[str, Any]) -> Form:
    objective = learner["objective"]["name"]
    if objective not in _LINKS:
        raise HepgroveError(f"cannot convert objective {objective}: {suggest('', _LINKS)}")
    if (kind := learner["gradient_booster"]["name"]) != "gbtree":
        raise HepgroveError(f"cannot convert booster={kind}: train with booster=gbtree")
    settings, model = learner["learner_model_param"], learner["gradient_booster"]["model"]
    n_outputs = max(int(settings["num_class"]), int(settings["num_target"]))
    base = np.broadcast_to(np.float32(json.loads(settings["base_score"])), n_outputs)
    if _LINKS[objective] == Link.sigmoid:  # Stored as a probability.
        base = -np.log(1 / base - 1)
    return Form(
        trees=list(zip(map(_nodes, model["trees"]), model["tree_info"], strict=True)),
        base=base.tolist(),
        link=_LINKS[objective],
        n_outputs=n_outputs,
        n_features=int(settings["num_feature"]),
        feature_names=learner["feature_names"] or None,
    )


def _nodes(tree: dict[str, Any]) -> Array:
    if any(tree["split_type"]):
        raise HepgroveError("cannot convert categorical splits: encode those features as numbers")
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise HepgroveError("cannot convert multi_output_tree: train one output per tree")
    values = np.array(tree["split_conditions"], dtype=np.float32)
    left = np.array(tree["left_children"])
    return make_nodes(
        is_leaf=left < 0,
        feature=tree["split_indices"],
        threshold=np.nextafter(values, np.float32(-np.inf)),  # XGBoost goes left on x < t.
        value=values,
        left=left,
        right=tree["right_children"],
        missing_left=tree["default_left"],
    )
