import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from hepgrove import HepgroveError
from hepgrove.learn.folds import assign_folds
from hepgrove.learn.registry import make_learner
from hepgrove.learn.weights import Untrainable, training_weights
from support import LEARNERS, TREES

NAMES = ["a", "Jet[0].PT", "c", "d"]
RNG = np.random.default_rng(0)
Y = RNG.random(4000) < 0.3
X = (RNG.normal(size=(4000, 4)) + np.outer(Y, [1, 1, 0.5, 0])).astype(np.float32)
TRAIN, TEST = slice(2000), slice(2000, None)


def scores(name, weights, seed=0, preset="default", **params):
    params = {"max_iter" if name == "hist_gb" else "n_estimators": 25, **params}
    learner = make_learner(name, params, preset=preset)
    model = learner.fit(X[TRAIN], Y[TRAIN], weights, feature_names=NAMES, seed=seed)
    assert model.feature_names == NAMES
    return model.margin(X[TEST])


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_physical_weights_of_any_size_give_the_same_model(name, preset):
    unit = scores(name, np.ones(2000), preset=preset)
    assert roc_auc_score(Y[TEST], unit) > 0.8
    for weights in (np.full(2000, 1e-6), np.where(Y[TRAIN], 1e-4, 200)):
        np.testing.assert_array_equal(scores(name, weights, preset=preset), unit)


@pytest.mark.parametrize("name", TREES)
def test_weights_reach_the_trainer(name):
    # Among signal, only those with a high `d` count, so the model must learn to want it.
    weights = np.where(Y[TRAIN] & (X[TRAIN, 3] < 0), 1e-8, 1.0)
    assert np.corrcoef(scores(name, weights), X[TEST, 3])[0, 1] > 0.3


@pytest.mark.parametrize("name", LEARNERS)
def test_events_of_negative_weight_are_left_out(name):
    weights = np.where(np.arange(2000) % 5 == 0, -1.0, 1.0)
    learner, kept = make_learner(name), weights > 0
    with_them = learner.fit(X[TRAIN], Y[TRAIN], weights, feature_names=NAMES)
    without = learner.fit(X[TRAIN][kept], Y[TRAIN][kept], weights[kept], feature_names=NAMES)
    np.testing.assert_array_equal(with_them.margin(X), without.margin(X))


@pytest.mark.parametrize("name", TREES)
def test_the_seed_matters(name):
    assert not np.array_equal(scores(name, np.ones(2000), seed=1), scores(name, np.ones(2000)))


@pytest.mark.parametrize("name", TREES)
def test_a_model_without_a_split_is_an_error(name):
    with pytest.raises(Untrainable):
        make_learner(name).fit(np.ones((200, 4)), Y[:200], np.ones(200), feature_names=NAMES)


@pytest.mark.parametrize("name", LEARNERS)
def test_infinite_features_are_refused(name):
    x = X.copy()
    x[7, 2] = np.inf
    with pytest.raises(HepgroveError, match="'c' is NaN or infinite"):
        make_learner(name).fit(x, Y, np.ones(len(Y)), feature_names=NAMES)


def test_training_weights_are_balanced_roots():
    weights, is_signal = np.array([1.0, 9, -5, 400, 400]), np.arange(5) < 3
    assert training_weights(weights, is_signal, root=True) == pytest.approx([0.5, 1.5, 0, 1, 1])
    assert training_weights(weights, is_signal, root=False) == pytest.approx([0.2, 1.8, 0, 1, 1])


def test_lightgbm_subsample_takes_effect():
    ones = np.ones(2000)
    assert not np.array_equal(scores("lightgbm", ones, subsample=0.5), scores("lightgbm", ones))


@pytest.mark.parametrize(
    ("name", "leaf"), [("lightgbm", "min_child_samples"), ("hist_gb", "min_samples_leaf")]
)
def test_a_depth_is_not_hidden_by_the_default_leaf_limit(name, leaf):
    learner = make_learner(name, {"max_depth": 10, leaf: 2})
    forest = learner.fit(X, Y, np.ones(len(Y)), feature_names=NAMES)
    assert max(len(nodes) for nodes, _ in forest._core.trees()) > 2 * 31


def test_a_share_of_samples_is_a_share_of_events():
    assert (
        make_learner("random_forest", {"max_samples": "0.5"}).estimator(3000, 0).max_samples == 1500
    )
    assert make_learner("random_forest", {"max_features": "1.0"}).params["max_features"] == 1.0
    assert type(make_learner("random_forest", {"max_features": "1"}).params["max_features"]) is int


def test_the_paper_preset_has_the_published_settings_and_none_of_ours():
    def settings(name):
        return make_learner(name, preset="paper").estimator(1000, 0).get_params()

    forest = {"n_estimators": 300, "max_depth": 5, "max_leaf_nodes": 150, "max_features": "sqrt"}
    forest |= {"criterion": "gini", "min_samples_leaf": 1, "max_samples": 1000}
    ada = {"n_estimators": 30, "learning_rate": 0.03, "estimator__max_depth": 6}
    ada |= {"estimator__max_features": None}
    xgb = {"n_estimators": 500, "max_depth": 8, "learning_rate": 0.07, "subsample": 0.5}
    xgb |= {"min_child_weight": 2.5, "reg_alpha": 0.21, "gamma": 0.68, "reg_lambda": None}
    lgb = {"n_estimators": 200, "num_leaves": 70, "max_depth": 8, "learning_rate": 0.1}
    lgb |= {"subsample": 0.5, "min_child_weight": 1.5, "colsample_bytree": 0.8, "reg_lambda": 0}
    published = {"random_forest": forest, "adaboost": ada, "xgboost": xgb, "lightgbm": lgb}
    for name, expected in published.items():
        assert settings(name).items() >= expected.items()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_estimator": 5}, "did you mean 'n_estimators'"),
        ({"learning_rate": 0}, "learning_rate: should be greater than 0"),
        ({"subsample": 1.5}, "subsample"),
        ({"num_leaves": "many"}, "num_leaves"),
    ],
)
def test_parameters_are_checked(params, message):
    with pytest.raises(HepgroveError, match=message):
        make_learner("lightgbm", params)


def test_folds_are_even_and_depend_on_each_part_of_the_identity():
    def folds(sample="wz", file="a.root", seed=0, entries=range(50_000)):
        return assign_folds(sample, file, np.array(entries), n_folds=5, seed=seed)

    assert np.bincount(folds()) == pytest.approx([10_000] * 5, abs=400)
    assert folds(entries=[7, 3]).tolist() == folds()[[7, 3]].tolist()
    for other in (folds(sample="zz"), folds(file="b.root"), folds(seed=1), np.roll(folds(), 1)):
        assert np.mean(other == folds()) == pytest.approx(0.2, abs=0.01)
