"""scikit-learn's trees, random forests, AdaBoost and gradient boosting."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from hepgrove._core import Link, Task
from hepgrove.arrays import Array
from hepgrove.errors import HepgroveError
from hepgrove.forest.form import (
    CATEGORICAL,
    Form,
    Trainer,
    class_outputs,
    make_nodes,
    samme,
)


def convert(model: Any) -> tuple[Form, Trainer]:
    name = type(model).__name__
    if type(model) not in _CONVERTERS:
        known = ", ".join(kind.__name__ for kind in _CONVERTERS)
        raise HepgroveError(f"cannot convert {name}; from scikit-learn, use one of {known}")
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise HepgroveError(f"this {name} is not fitted: call its fit() first") from None
    if is_classifier(model) and (getattr(model, "n_outputs_", 1) != 1 or len(model.classes_) < 2):
        raise HepgroveError(f"cannot convert this {name}: fit it to one label of several classes")
    names = list(getattr(model, "feature_names_in_", ()))
    form = replace(_CONVERTERS[type(model)](model), feature_names=names)

    def predict(rows: Array) -> Array:
        if not is_classifier(model):
            return np.asarray(model.predict(rows))
        return np.asarray(model.predict_proba(rows))[:, class_outputs(len(model.classes_))]

    def margin(rows: Array) -> Array:
        # AdaBoost's softmax takes its decision function over (classes - 1).
        scale = len(model.classes_) - 1 if isinstance(model, ensemble.AdaBoostClassifier) else 1
        return np.asarray(model.decision_function(rows) / scale)

    return form, Trainer(
        predict=predict,
        margin=margin if hasattr(model, "decision_function") else None,
        takes_nan=get_tags(model).input_tags.allow_nan,
    )


def _form(model: Any, trees: list[tuple[Array, int]], base: Array, link: Link) -> Form:
    return Form(
        trees=trees,
        base=np.ravel(base).tolist(),
        link=link,
        task=Task.probability if is_classifier(model) else Task.regression,
        n_outputs=base.size,
        n_features=model.n_features_in_,
    )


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


def _bagged(model: Any) -> Form:
    estimators = getattr(model, "estimators_", [model])
    trees = []
    for estimator in estimators:
        values = estimator.tree_.value.reshape(estimator.tree_.node_count, -1) / len(estimators)
        if is_classifier(model):
            values = values[:, class_outputs(len(model.classes_))]
        trees += [(_nodes(estimator, column), output) for output, column in enumerate(values.T)]
    return _form(model, trees, np.zeros(values.shape[1]), Link.identity)


def _adaboost(model: Any) -> Form:
    if not isinstance(model.estimators_[0], tree.DecisionTreeClassifier):
        raise HepgroveError("cannot convert AdaBoost on anything but a DecisionTreeClassifier")
    voters = []
    # Training can stop early, which leaves more weights than trees.
    for estimator, weight in zip(model.estimators_, model.estimator_weights_, strict=False):
        winner = estimator.tree_.value[:, 0].argmax(axis=1)
        voters.append((_nodes(estimator, winner), winner, weight))
    return samme(voters, len(model.classes_), model.n_features_in_)


def _boosted_link(model: Any) -> Link:
    if is_classifier(model) and model.loss == "log_loss":
        return Link.sigmoid if len(model.classes_) == 2 else Link.softmax
    if model.loss in ("squared_error", "absolute_error", "huber", "quantile"):
        return Link.identity
    if model.loss in ("poisson", "gamma"):
        return Link.exp
    raise HepgroveError(f"cannot convert loss={model.loss}: train with the default loss")


def _gradient_boosting(model: Any) -> Form:
    if model.init not in (None, "zero"):
        raise HepgroveError("cannot convert a model with an init estimator: train without one")
    trees = [
        (_nodes(estimator, model.learning_rate * estimator.tree_.value[:, 0, 0]), output)
        for iteration in model.estimators_
        for output, estimator in enumerate(iteration)
    ]
    base = model._raw_predict_init(np.zeros((1, model.n_features_in_), dtype=np.float32))
    return _form(model, trees, base, _boosted_link(model))


def _hist_gb(model: Any) -> Form:
    if model.is_categorical_ is not None:
        raise HepgroveError(CATEGORICAL)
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
    return _form(model, trees, model._baseline_prediction, _boosted_link(model))


_CONVERTERS = {
    tree.DecisionTreeClassifier: _bagged,
    tree.DecisionTreeRegressor: _bagged,
    ensemble.RandomForestClassifier: _bagged,
    ensemble.RandomForestRegressor: _bagged,
    ensemble.ExtraTreesClassifier: _bagged,
    ensemble.ExtraTreesRegressor: _bagged,
    ensemble.AdaBoostClassifier: _adaboost,
    ensemble.GradientBoostingClassifier: _gradient_boosting,
    ensemble.GradientBoostingRegressor: _gradient_boosting,
    ensemble.HistGradientBoostingClassifier: _hist_gb,
    ensemble.HistGradientBoostingRegressor: _hist_gb,
}
