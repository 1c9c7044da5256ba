"""The di-Higgs paper's methods on features, each method's own features, and their comparison."""

import numpy as np
import pytest
import yaml
from sklearn.metrics import roc_auc_score
from xgboost import XGBRFClassifier

import toys
from hepgrove import Forest, HepgroveError, load_study
from hepgrove.events.settings import LowLevel
from hepgrove.learn.registry import make_learner
from hepgrove.study.plan import prepare
from support import QUICK, examples, search, write_study

NAMES = ["a", "b", "c", "d"]
METHODS = {
    "xgboost": {"n_estimators": 30},
    "xgboost_forest": {"n_estimators": 20},
    "kmeans": {"n_estimators": 30},
    "kmeans with pca": {"n_estimators": 30, "pca": True},
    "dense_network": {
        "epochs": 8,
        "sizes": [32, 16],
        "batch_norm": True,
        "dropout": 0.2,
        "l2": 1e-4,
    },
    "autoencoder": {"epochs": 50, "latent": 2, "learning_rate": 0.03},
}


def events(seed, shift, n=3000):
    """The background lies near a plane, and the signal `shift` away from it."""
    rng = np.random.default_rng(seed)
    y, (a, b, c, d) = rng.random(n) < 0.4, rng.normal(size=(4, n))
    return np.float32([a, 50 * b + 300, a + 0.2 * c + shift * y, b + 0.2 * d]).T, y


def fitted(method, shift, **more):
    if method in ("dense_network", "autoencoder"):
        pytest.importorskip("torch")
    x, y = events(0, shift)
    learner = make_learner(method.split()[0], METHODS[method] | more)
    return learner.fit(x, y, np.ones(len(y)), feature_names=NAMES)


@pytest.mark.parametrize("method", METHODS)
def test_a_planted_signal_is_learnt_and_noise_is_not(method):
    for shift, least, most in ((1.5, 0.9, 1), (0, 0.465, 0.535)):
        x, y = events(1, shift)
        assert least < roc_auc_score(y, fitted(method, shift).margin(x)) <= most


def test_the_forest_is_xgboosts_own():
    x, y = events(0, 0.3)
    weights = np.where(y, 0.5 / y.mean(), 0.5 / (1 - y.mean())).astype("f")
    params = {"n_estimators": 10, "max_depth": 20, "reg_alpha": 1.175}
    theirs = XGBRFClassifier(**params, random_state=0, n_jobs=1).fit(x, y, sample_weight=weights)
    learner = make_learner("xgboost_forest", {"n_estimators": 10}, preset="paper")
    ours = learner.fit(x, y, np.ones(len(y)), feature_names=NAMES)
    np.testing.assert_allclose(ours.predict(x), theirs.predict_proba(x)[:, 1], atol=1e-5)


def test_the_autoencoder_sees_no_signal_unless_it_is_contaminated():
    x, y = events(1, 1.5)
    np.testing.assert_array_equal(*(fitted("autoencoder", s, epochs=2).margin(x) for s in (1.5, 9)))
    little, much = (fitted("autoencoder", 1.5, contamination=share) for share in ("1%", "60%"))
    assert roc_auc_score(y, little.margin(x)) > 0.9 > 0.7 > roc_auc_score(y, much.margin(x))
    np.testing.assert_allclose(little.predict(x), np.exp(little.margin(x)), rtol=1e-5)


def test_the_autoencoder_notices_a_change_in_what_the_background_keeps_constant():
    pytest.importorskip("torch")
    x, y = events(0, 0)
    x[:, 0] = 4 + y
    learner = make_learner("autoencoder", METHODS["autoencoder"] | {"epochs": 5})
    model = learner.fit(x, y, np.ones(len(y)), feature_names=NAMES)
    assert roc_auc_score(y, model.margin(x)) > 0.99


def test_the_top_features_are_those_of_the_weighted_training_events():
    x, y = events(0, 0.5)
    learner = make_learner("lightgbm", {"top_features": 1, "n_estimators": 2})
    assert learner.fit(x, y, np.ones(len(y)), feature_names=NAMES).feature_names == ["c"]
    weights = np.where(y & (x[:, 1] < 330), 1e-3, 1)
    assert learner.fit(x, y, weights, feature_names=NAMES).feature_names == ["b"]


def test_each_method_has_its_own_features_and_is_compared_with_the_first(tmp_path):
    def method(name, **params):
        return QUICK | {"name": name, "params": QUICK["params"] | params}

    methods = [method("top"), method("twin"), method("blind", features="No*")]
    keys = toys.study(tmp_path, learners=methods, top_features=2, systematics=0)
    results = search(tmp_path, **keys)
    stored = (Forest.load(tmp_path / f"out/models/sig/{n}.onnx") for n in ("top", "blind"))
    assert [model.feature_names for model in stored] == [["a", "b"], ["noise"]]
    assert results.diagnostics[0].features == ("a", "b")
    top, twin, blind = results.results
    assert (top.z_difference, twin.z_difference, twin.z_difference_error) == (None, 0, 0)
    assert blind.z_difference == pytest.approx(blind.z - top.z)
    errors = top.z_error, blind.z_error
    assert abs(np.subtract(*errors)) < blind.z_difference_error < np.hypot(*errors)
    assert top.s_over_sqrt_b == pytest.approx(top.s / top.b**0.5)
    assert blind.s_over_sqrt_b_error == pytest.approx(blind.z_error, rel=0.05)
    with pytest.raises(HepgroveError, match=r"learners.x: features: unknown feature 'nose'"):
        search(tmp_path, **keys | {"learners": [method("x", features=["nose"])]})
    with pytest.raises(HepgroveError, match="a table has no tracks"):
        search(tmp_path, **keys | {"learners": ["cnn"]})


def test_a_feature_that_a_method_spells_out_is_not_dropped(tmp_path):
    methods = [QUICK | {"name": n, "params": {"features": [n, "noise"]}} for n in ("A", "[ab]")]
    study = write_study(tmp_path, **toys.study(tmp_path, learners=methods, drop="a"))
    learners = prepare(load_study(study), for_search=True).learners
    assert [own.params["features"] for own in learners.values()] == [("a", "noise"), ("b", "noise")]


def test_the_manuals_methods_run(tmp_path):
    keys = yaml.safe_load(examples("methods.md", "yaml")[0])
    results = search(tmp_path, **keys, folds=2, systematics=0)
    assert results.methods == ("xgboost", "few", "leptons", "kmeans")
    assert all(found.auc > 0.75 for found in results.diagnostics)
    (settings,) = yaml.safe_load(examples("methods.md", "yaml")[1]).values()
    assert settings["low_level"] == LowLevel().model_dump()
