"""The Asimov objective, early stopping, multiclass training and the cut search."""

import itertools

import mpmath
import numpy as np
import onnxruntime
import pytest

import toys
from hepgrove import Forest, HepgroveError, asimov_significance
from hepgrove.config.cuts import Region
from hepgrove.learn import cuts
from hepgrove.learn.registry import make_learner
from hepgrove.stats.groups import Groups
from hepgrove.stats.smooth import SmoothZ
from support import search, table

NAMES = ["a", "b", "noise"]


def events(seed, n=3000):
    parts = toys.columns(seed, (1.5, 1.5), n, 100), toys.columns(seed + 1, (0, 0), n, 5000)
    x = np.concatenate([np.column_stack([part[name] for name in NAMES]) for part in parts])
    return x, np.arange(2 * n) < n, np.concatenate([part["w"] for part in parts])


@pytest.mark.parametrize(("syst", "own"), [(0, 0), (0.1, 0), (0.5, 0), (0.1, 0.3)])
def test_the_gradient_is_that_of_one_over_z(syst, own):
    """Against the slides' formula, differentiated numerically with 40 digits."""
    rng = np.random.default_rng(0)
    index, margins, weights = np.arange(9) % 3, rng.normal(0, 2, 9), rng.exponential(20, 9)

    def loss(*values):
        kept = [w / (1 + mpmath.exp(-m)) for w, m in zip(weights, values, strict=True)]
        s, b1, b2 = (sum(kept[i::3]) for i in range(3))
        b = b1 + b2
        v = (syst * b) ** 2 + (own * b2) ** 2 + 1e-15
        first = (s + b) * mpmath.log((s + b) * (b + v) / (b**2 + (s + b) * v))
        return (2 * (first - b**2 / v * mpmath.log(1 + v * s / (b * (b + v))))) ** -0.5

    with mpmath.workdps(40):
        expected = [
            float(mpmath.diff(loss, margins.tolist(), n)) for n in np.eye(9, dtype=int).tolist()
        ]
        z = float(1 / loss(*margins))
    smooth = SmoothZ(index == 0, weights, Groups(index, (0, 0, own)), syst)
    assert smooth.value(margins) == pytest.approx(z)
    np.testing.assert_allclose(smooth.loss_gradient(margins), expected, rtol=1e-6)
    np.testing.assert_allclose(smooth.loss_gradient(np.float32(margins)), expected, rtol=1e-3)


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_the_objective_raises_the_smooth_z_and_follows_the_systematic(name):
    def fit(syst, **params):
        params = {"objective": "asimov", "early_stopping_rounds": 0, "warm_up_rounds": 20, **params}
        return make_learner(name, params).fit(*events(0), feature_names=NAMES, syst=syst)

    x, y, w = events(10)
    smooth = SmoothZ(y, w, Groups.plain(y), 0.1)
    before, after = (smooth.value(fit(0.1, n_estimators=n).margin(x)) for n in (21, 60))
    assert after > 1.2 * before
    loose, tight = (fit(syst, n_estimators=60).predict(x) > 0.5 for syst in (0, 0.5))
    assert w[tight & ~y].sum() < 0.5 * w[loose & ~y].sum()


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_weights_reach_the_objective(name):
    x, y, w = events(0)
    w = np.where(y & (x[:, 2] < 0), 1e-6 * w, w)
    params = {"objective": "asimov", "warm_up_rounds": 0, "early_stopping_rounds": 0}
    model = make_learner(name, params | {"n_estimators": 30}).fit(x, y, w, feature_names=NAMES)
    assert model.margin([2, 2, 1]) > model.margin([2, 2, -1]) + 1


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_early_stopping_keeps_the_first_trees_of_a_longer_run(name):
    def trees(patience):
        params = {"n_estimators": 400, "learning_rate": 0.5, "early_stopping_rounds": patience}
        return make_learner(name, params).fit(*events(0), feature_names=NAMES, syst=0.1).form.trees

    early, late = trees(3), trees(30)
    assert 1 < len(early) <= len(late) < 300
    assert [nodes.tolist() for nodes, _ in early] == [n.tolist() for n, _ in late[: len(early)]]


def test_models_per_systematic_are_exported_like_any_other(tmp_path):
    method = {"learner": "lightgbm", "params": {"objective": "Asimov", "n_estimators": 40}}
    results = search(tmp_path, **toys.study(tmp_path, learners=[method], systematics=[0, 0.3]))
    fresh = toys.columns(9, (2, 2), 30_000, 100)
    x = np.column_stack([fresh[name] for name in NAMES])
    for row, name in zip(results.results, ("lightgbm_syst0", "lightgbm_syst0.3"), strict=True):
        assert row.model == name
        path = tmp_path / f"out/models/sig/{name}.onnx"
        score, margin = onnxruntime.InferenceSession(path).run(["score", "margin"], {"features": x})
        np.testing.assert_allclose(score, 1 / (1 + np.exp(-margin)), atol=1e-6)
        assert fresh["w"][margin.ravel() >= row.threshold].sum() == pytest.approx(row.s, rel=0.25)
        Forest.load(path).save(tmp_path / "tmva.xml")
    assert results.results[1].b < results.results[0].b


@pytest.mark.parametrize(
    "params",
    [{"objective": "asimov", "multiclass": True}, {"warm_up_rounds": 3}, {"objective": "z"}],
)
def test_parameters_that_do_not_fit(params):
    with pytest.raises(HepgroveError):
        make_learner("xgboost", params)


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "random_forest", "adaboost", "hist_gb"])
def test_multiclass_models_tell_the_groups_apart(tmp_path, name):
    params = {"multiclass": True, "max_iter" if name == "hist_gb" else "n_estimators": 15}
    keys = toys.study(tmp_path, learners=[{"learner": name, "params": params}], folds=2)
    results = search(tmp_path, **keys)
    assert results.get("sig").classes == ("sig", "left", "low")
    assert results.diagnostics[0].auc > 0.84
    model = Forest.load(tmp_path / f"out/models/sig/folds/{name}.0.onnx")
    assert model.predict([[3, 3, 0], [-1, 2, 0], [2, -1, 0]]).argmax(axis=1).tolist() == [0, 1, 2]
    scores = table(tmp_path / f"out/scores/sig/{name}.parquet")
    p = model.predict(table(tmp_path / "out/features/sig.parquet"))[:, 0].astype(float)
    own = scores["fold"][: len(p)] == 0
    expected = p if name == "random_forest" else np.log(p / (1 - p))
    np.testing.assert_allclose(scores["margin"][: len(p)][own], expected[own], atol=1e-4)


@pytest.mark.parametrize("syst", [0, 0.2])
def test_the_cut_search_reaches_the_best_box_of_a_grid(syst):
    x, y, w = events(0, 20_000)
    model = make_learner("cuts").fit(x, y, w, feature_names=NAMES, syst=syst)
    x, y, w = events(10, 100_000)

    def z(kept):
        return asimov_significance(w[kept & y].sum(), w[kept & ~y].sum(), syst)

    grid = itertools.product(np.linspace(0.5, 2, 7), repeat=2)
    inside = model.predict(x) == 1
    assert z(inside) > 0.9 * max(z((x[:, 0] > a) & (x[:, 1] > b)) for a, b in grid)
    found = cuts.describe(model)
    assert not any("noise" in cut for cut in found)
    as_region = Region.parse(found, NAMES).passes(dict(zip(NAMES, x.T, strict=True)))
    np.testing.assert_array_equal(as_region, inside)


def test_the_cut_search_finds_a_narrow_window_and_a_count():
    rng = np.random.default_rng(0)
    y = np.arange(20_000) < 5000
    mass = np.where(y, rng.normal(3000, 2, len(y)), rng.uniform(2900, 3100, len(y)))
    count = np.where(y, 1, rng.integers(4, size=len(y)))
    model = make_learner("cuts").fit(
        np.column_stack([mass, count]), y, np.where(y, 0.01, 1), feature_names=["m", "n"]
    )
    probes = [[3000, 1], [2994, 1], [3006, 1], [3000, 0], [3000, 2]]
    assert model.predict(probes).tolist() == [1, 0, 0, 0, 0]


def test_the_cut_search_gains_nothing_on_noise(tmp_path):
    keys = toys.study(tmp_path, learners=["cuts"], features="noise", regions={"all": "noise < 99"})
    results = search(tmp_path, **keys)
    assert results.get("sig").z < 1.2 * results.get("sig", "all").z
