"""scikit-learn's random forests, AdaBoost and histogram gradient boosting."""

from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from hepgrove._core import Link
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError
from hepgrove.forest.form import Form, Trainer, make_nodes


def convert(model: Any) -> tuple[Form, Trainer]:
    converters = {
        ensemble.RandomForestClassifier: _bagged,
        ensemble.ExtraTreesClassifier: _bagged,
        ensemble.AdaBoostClassifier: _adaboost,
        ensemble.HistGradientBoostingClassifier: _hist_gb,
    }
    name = type(model).__name__
    if type(model) not in converters:
        known = ", ".join(kind.__name__ for kind in converters)
        raise HepgroveError(f"cannot convert {name}; from scikit-learn, use one of {known}")
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise HepgroveError(f"this {name} is not fitted: call its fit() first") from None
    if getattr(model, "n_outputs_", 1) != 1 or len(model.classes_) < 2:
        raise HepgroveError(f"cannot convert this {name}: fit it to one label of several classes")

    # A binary model has one output, that of the second class.
    outputs = [1] if len(model.classes_) == 2 else list(range(len(model.classes_)))
    trees, base, link = converters[type(model)](model, outputs)
    names = getattr(model, "feature_names_in_", None)
    form = Form(
        trees=trees,
        base=base,
        link=link,
        n_outputs=len(outputs),
        n_features=model.n_features_in_,
        feature_names=None if names is None else list(names),
    )

    def predict(rows: Array) -> Array:
        return np.asarray(model.predict_proba(rows))[:, outputs]

    def margin(rows: Array) -> Array:
        if link == Link.identity:
            return predict(rows)
        # AdaBoost's softmax takes its decision function over (classes - 1).
        scale = len(model.classes_) - 1 if isinstance(model, ensemble.AdaBoostClassifier) else 1
        return np.asarray(model.decision_function(rows) / scale)

    return form, Trainer(
        predict=predict, margin=margin, takes_nan=get_tags(model).input_tags.allow_nan
    )


_Parts = tuple[list[tuple[Array, int]], list[float], Link]


def _nodes(estimator: Any, values: Array) -> Array:
    fitted = estimator.tree_
    return make_nodes(
        is_leaf=fitted.children_left < 0,
        feature=fitted.feature,
        threshold=fitted.threshold,
        value=values,
        left=fitted.children_left,
        right=fitted.children_right,
        missing_left=fitted.missing_go_to_left,
    )


def _bagged(model: Any, outputs: list[int]) -> _Parts:
    trees = [
        (_nodes(estimator, estimator.tree_.value[:, 0, label] / len(model.estimators_)), output)
        for estimator in model.estimators_
        for output, label in enumerate(outputs)
    ]
    return trees, [0.0] * len(outputs), Link.identity


def _adaboost(model: Any, outputs: list[int]) -> _Parts:
    """SAMME: a tree votes its weight for one class, and -1/(classes - 1) of it for each other."""
    if not isinstance(model.estimators_[0], tree.DecisionTreeClassifier):
        raise HepgroveError("cannot convert AdaBoost on anything but a DecisionTreeClassifier")
    others = len(model.classes_) - 1
    scale = (2 if others == 1 else 1 / others) / model.estimator_weights_.sum()
    trees = []
    # Training can stop early, which leaves more weights than trees.
    for estimator, weight in zip(model.estimators_, model.estimator_weights_, strict=False):
        winner = estimator.tree_.value[:, 0].argmax(axis=1)
        for output, label in enumerate(outputs):
            votes = np.where(winner == label, weight, -weight / others)
            trees.append((_nodes(estimator, votes * scale), output))
    return trees, [0.0] * len(outputs), Link.sigmoid if others == 1 else Link.softmax


def _hist_gb(model: Any, outputs: list[int]) -> _Parts:
    if model.is_categorical_ is not None:
        raise HepgroveError("cannot convert categorical splits: encode those features as numbers")
    trees = []
    for iteration in model._predictors:
        for output, predictor in enumerate(iteration):
            fitted = predictor.nodes
            nodes = make_nodes(
                is_leaf=fitted["is_leaf"],
                feature=fitted["feature_idx"],
                threshold=fitted["num_threshold"],
                value=fitted["value"],
                left=fitted["left"],
                right=fitted["right"],
                missing_left=fitted["missing_go_to_left"],
            )
            trees.append((nodes, output))
    link = Link.sigmoid if len(outputs) == 1 else Link.softmax
    return trees, model._baseline_prediction.ravel().tolist(), link
