"""XGBoost's boosters, its scikit-learn wrappers, and its JSON and UBJ files."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from hepgrove import _core
from hepgrove._core import Link, Task
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError, suggest
from hepgrove.forest import ubjson
from hepgrove.forest.form import CATEGORICAL, Form, Trainer, limited, make_nodes

_LEAST_PROBABILITY = np.float32(1e-6)  # XGBoost keeps its base score this far from 0 and 1.
_SHORT_TREE_BYTES = 3000
_OBJECTIVES = {
    **dict.fromkeys(["binary:logistic", "reg:logistic"], (Link.sigmoid, Task.probability)),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], (Link.softmax, Task.probability)),
    "binary:logitraw": (Link.identity, Task.discriminant),
    **dict.fromkeys(
        ["reg:squarederror", "reg:linear", "reg:squaredlogerror", "reg:pseudohubererror",
         "reg:absoluteerror", "reg:quantileerror"],
        (Link.identity, Task.regression),
    ),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], (Link.exp, Task.regression)),
}  # fmt: skip


def convert(model: Any) -> tuple[Form, Trainer]:
    import xgboost
    from scipy.special import softmax

    booster, missing = model, np.nan
    if not isinstance(model, xgboost.Booster):
        if not isinstance(model, xgboost.XGBModel) or not model.__sklearn_is_fitted__():
            raise HepgroveError(f"this {type(model).__name__} is not a fitted XGBoost model")
        booster, missing = model.get_booster(), np.nan if model.missing is None else model.missing
        # After early stopping a wrapper predicts with the best round, and a bare booster with all.
        if (best := booster.attr("best_iteration")) is not None:
            booster = booster[: int(best) + 1]
    saved = bytes(booster.save_raw("ubj"))
    # Python parses text faster than we parse UBJ, unless its arrays are long.
    is_short = len(saved) < _SHORT_TREE_BYTES * saved.count(b"tree_param")
    learner = (json.loads(booster.save_raw("json")) if is_short else ubjson.loads(saved))["learner"]
    form = replace(_form(learner), missing_range=None if np.isnan(missing) else [missing] * 2)

    def run(rows: Array, kind: str) -> Any:
        return booster.inplace_predict(
            rows, predict_type=kind, missing=missing, validate_features=False
        )

    def predict(rows: Array) -> Any:
        if learner["objective"]["name"] == "multi:softmax":  # It would give the winning class.
            return softmax(run(rows, "margin"), axis=1)
        return run(rows, "value")

    return form, Trainer(
        predict=predict, margin=lambda rows: run(rows, "margin"), adds_in_float32=True
    )


def read(data: bytes) -> Form:
    """A file saved from a wrapper ends at its best round, and one from a booster at its last."""
    is_text = data[1:].lstrip()[:1] == b'"'
    learner = (json.loads(data) if is_text else ubjson.loads(data))["learner"]
    form, attributes = _form(learner), learner["attributes"]
    if "scikit_learn" in attributes and "best_iteration" in attributes:
        model = _model(learner)
        per_round = form.n_outputs * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
        rounds = limited(int(attributes["best_iteration"]) + 1, len(form.trees), "rounds")
        return replace(form, trees=form.trees[: rounds * per_round])
    return form


def _model(learner: dict[str, Any]) -> Any:
    booster = learner["gradient_booster"]
    if booster["name"] not in ("gbtree", "dart"):
        raise HepgroveError(f"cannot convert booster={booster['name']}: train with booster=gbtree")
    return booster.get("gbtree", booster)["model"]


def _form(learner: dict[str, Any]) -> Form:
    objective, settings = learner["objective"]["name"], learner["learner_model_param"]
    if objective not in _OBJECTIVES:
        raise HepgroveError(f"cannot convert objective {objective}: {suggest('', _OBJECTIVES)}")
    link, task = _OBJECTIVES[objective]
    n_outputs = max(int(settings["num_class"]), int(settings.get("num_target", 1)))
    limited(n_outputs, _core.MAX_OUTPUTS, "outputs")
    base = np.broadcast_to(np.float32(json.loads(settings["base_score"])), n_outputs)
    # For these two it is stored as an output, not as a margin.
    if link == Link.sigmoid:
        base = -np.log(1 / base.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY) - 1)
    elif link == Link.exp:
        base = np.log(base)
    model = _model(learner)
    weights = learner["gradient_booster"].get("weight_drop", [1] * len(model["trees"]))
    trees = zip(model["trees"], weights, model["tree_info"], strict=True)
    return Form(
        trees=[(_nodes(tree, weight), int(output)) for tree, weight, output in trees],
        base=base.tolist(),
        link=link,
        task=task,
        n_outputs=n_outputs,
        n_features=int(settings["num_feature"]),
        feature_names=learner.get("feature_names"),
    )


def _nodes(tree: dict[str, Any], weight: float) -> Array:
    if np.any(tree.get("split_type", 0)):
        raise HepgroveError(CATEGORICAL)
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise HepgroveError("cannot convert multi_output_tree: train one output per tree")
    values = np.asarray(tree["split_conditions"], dtype=np.float32)
    return make_nodes(
        is_leaf=np.asarray(tree["left_children"]) == -1,
        feature=tree["split_indices"],
        threshold=values,
        value=values * np.float64(weight),
        left=tree["left_children"],
        right=tree["right_children"],
        missing_left=tree["default_left"],
        strict=True,
    )
