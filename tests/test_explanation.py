"""SHAP values, rankings and correlations."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import stats

import toys
from hepgrove import Forest
from hepgrove.learn.explain import shap_values
from hepgrove.learn.graph import Graph
from hepgrove.learn.registry import make_learner
from hepgrove.stats import separation
from support import QUICK, TREES, search, table
from test_objectives import NAMES, events

# shap 0.51 sets up its colour maps in a way that matplotlib has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


def test_lightgbm_finds_the_same_values():
    x, y, _ = events(0)
    x[::7, 0] = np.nan
    fitted = LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1).fit(x, y)
    values, mean = shap_values(Forest.from_model(fitted), x[:200], x)
    expected = fitted.booster_.predict(x[:200], pred_contrib=True)
    np.testing.assert_allclose(values[..., 0], expected[:, :3], atol=1e-5)
    assert mean == pytest.approx(expected[0, 3], abs=1e-5)


@pytest.mark.parametrize("name", [*TREES, "cuts"])
def test_every_learner_gives_shapleys_formula(name):
    x, y, w = events(0, 400)
    few = {"cuts": {}, "hist_gb": {"max_iter": 3}}.get(name, {"n_estimators": 3})
    model = make_learner(name, few).fit(x, y, w, feature_names=NAMES)

    def expectation(nodes, place, event, known, rows):
        node = nodes[place]
        if node["feature"] < 0:
            return node["value"]
        left = rows[:, node["feature"]] <= node["value"]
        share = event[node["feature"]] <= node["value"] if node["feature"] in known else left.mean()
        sides = (node["left"], share, left), (node["right"], 1 - share, ~left)
        return sum(p * expectation(nodes, to, event, known, rows[own]) for to, p, own in sides if p)

    def worth(event, known):
        return sum(expectation(nodes, 0, event, known, x) for nodes, _ in model.form.trees)

    values, mean = shap_values(model, x[::200], x)
    for event, found in zip(x[::200], values[..., 0], strict=True):
        expected = np.zeros(3)
        for order in itertools.permutations(range(3)):
            expected[list(order)] += np.diff([worth(event, order[:n]) for n in range(4)])
        np.testing.assert_allclose(found, expected / math.factorial(3), atol=1e-5)
        assert found.sum() + mean == pytest.approx(model.margin(event), abs=1e-5)


def test_whole_weights_act_as_repeated_events():
    x, y, _ = events(0, 300)
    x[::5, 1] = np.nan
    x[:, 2] = 1e4 + 0.01 * x[:, 0] + 0.01 * x[:, 2]
    weights = np.arange(len(x)) % 4
    many, many_y = np.repeat(x, weights, axis=0), np.repeat(y, weights)
    expected = stats.ks_2samp(many[many_y, 0], many[~many_y, 0]).statistic
    assert separation.ks_distance(x[:, 0], y, 1.0 * weights) == pytest.approx(expected)
    np.testing.assert_allclose(separation.correlations(x, weights), pd.DataFrame(many).corr())


def test_a_study_explains_each_class_with_held_out_events(tmp_path):
    multi = {"name": "multi", "learner": "adaboost", "params": {"multiclass": True}}
    keys = toys.study(tmp_path, learners=[QUICK, multi], explain=True, folds=2)
    results = search(tmp_path, **keys)
    (ranking,), (binary, classes) = results.rankings, results.explanations
    assert list(ranking.ks_distance)[-1] == list(binary.mean_abs_shap["sig"])[-1] == "noise"
    assert [next(iter(classes.mean_abs_shap[name])) for name in ("left", "low")] == ["a", "b"]
    shap, scores = (
        pd.DataFrame(table(tmp_path / f"out/{kind}/sig/lightgbm.parquet"))
        for kind in ("shap", "scores")
    )
    both = shap.merge(scores, on=["sample", "file", "entry"])
    assert len(both) == 800
    np.testing.assert_allclose(
        both.base + both.filter(like="shap_").sum(axis=1), both.margin, atol=1e-5
    )


def test_a_linear_networks_values_are_its_terms():
    x, weights = np.float32(events(0, 400)[0]), np.float32([[2], [-1], [0.5]])
    graph = Graph(NAMES, [weights, np.ones(1, "f")])
    network = graph.finish(graph.dense(graph.features(), 1))
    values, mean = shap_values(network, x[:20], x[:100])
    np.testing.assert_allclose(
        values[..., 0], (x[:20] - x[:100].mean(axis=0)) * weights.T, atol=1e-4
    )
    assert mean == pytest.approx(network.margin(x[:100]).mean())
