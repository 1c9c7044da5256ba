"""Converted models against their trainers and ONNX Runtime."""

import pickle

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
import xgboost
from sklearn import ensemble, linear_model

from hepgrove import Forest, HepgroveError
from hepgrove.forest import lightgbm_models, onnx_format
from models import (
    CLASSIFIERS,
    POISSON,
    REGRESSORS,
    events,
    fitted,
    hard_rows,
    lgbm,
    output_of,
    takes_nan,
    xgb,
)


def assert_all_agree(tmp_path, model, x):
    names = ["Jet[0].PT", "f0", "a b", "Δφ", "x,y"]
    Forest.from_model(model, names).save(path := tmp_path / "m.onnx")
    forest = Forest.load(path)
    assert forest.feature_names == names
    rows = hard_rows(forest, x, takes_nan(model))
    expected = output_of(model, rows)
    np.testing.assert_allclose(forest.predict(rows), expected, rtol=1e-6, atol=1e-6)
    (in_runtime,) = onnxruntime.InferenceSession(path).run(["score"], {"features": rows})
    np.testing.assert_allclose(in_runtime.reshape(expected.shape), expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("missing", [False, True])
def test_trainer_engine_and_onnx_runtime_agree(tmp_path, name, classes, missing):
    assert_all_agree(tmp_path, *fitted(name, classes, missing))


@pytest.mark.parametrize("name", REGRESSORS | POISSON)
def test_regressors_agree(tmp_path, name):
    assert_all_agree(tmp_path, *fitted(name, 0, missing=True))


@pytest.mark.parametrize(
    "make", [lambda: lgbm(objective="multiclassova"), lambda: xgb(objective="multi:softmax")]
)
def test_other_multiclass_objectives_agree(tmp_path, make):
    x, y = events(3)
    assert_all_agree(tmp_path, make().fit(x, y), x)


def test_a_custom_objective_gives_the_trainers_raw_score():
    x, y = events()
    model = lgbm(objective=lambda y, margin: (margin - y, np.ones(len(y)))).fit(x, y)
    np.testing.assert_allclose(
        Forest.from_model(model).predict(x), model.booster_.predict(x), atol=1e-6
    )


def test_margin_is_the_trainers_raw_score():
    x, y = events()
    model = xgb().fit(x, y)
    expected = model.predict(x, output_margin=True)
    np.testing.assert_allclose(Forest.from_model(model).margin(x), expected, atol=2e-6)


def test_early_stopping_keeps_the_best_round():
    x, y = events()
    held_out = [(x[1000:], y[1000:])]
    first = xgb(n_estimators=200, learning_rate=0.8, early_stopping_rounds=10)
    first.fit(x[:1000], y[:1000], eval_set=held_out, verbose=False)
    second = lgbm(n_estimators=200, learning_rate=0.8)
    stop = lightgbm.early_stopping(10, verbose=False)
    second.fit(x[:1000], y[:1000], eval_X=x[1000:], eval_y=y[1000:], callbacks=[stop])
    for model in (first, second):
        found = Forest.from_model(model).predict(x)
        np.testing.assert_allclose(found, model.predict_proba(x)[:, 1], atol=1e-6)
    booster = first.get_booster()  # Uses every round.
    found = Forest.from_model(booster).predict(x)
    np.testing.assert_allclose(found, booster.predict(xgboost.DMatrix(x)), atol=1e-6)


def test_adaboost_that_stops_at_a_perfect_tree():
    x, _ = events()
    model = ensemble.AdaBoostClassifier(n_estimators=9).fit(x, x[:, 0] > 0)
    assert len(model.estimators_) == 1
    np.testing.assert_allclose(
        Forest.from_model(model).predict(x), model.predict_proba(x)[:, 1], 1e-6
    )


@pytest.mark.parametrize("make", [xgb, lgbm, CLASSIFIERS["random forest"]])
def test_tables_are_matched_by_name(make):
    x, y = events()
    frame = pd.DataFrame(x, columns=["f4", "f3", "f2", "f1", "f0"])
    model = make().fit(frame, y)
    forest = Forest.from_model(model)
    assert forest.feature_names == list(frame)
    shuffled = frame[sorted(frame)].assign(other="text")
    columns = {name: frame[name].to_numpy() for name in sorted(frame)}
    for rows in (
        x,
        x.astype(np.float64),
        np.asfortranarray(x),
        shuffled,
        columns,
        pa.table(columns),
    ):
        np.testing.assert_allclose(
            forest.predict(rows), model.predict_proba(frame)[:, 1], atol=1e-6
        )
    assert forest.predict(shuffled.iloc[7]).tolist() == [forest.predict(x)[7]]
    with pytest.raises(HepgroveError, match="no column 'f4'"):
        forest.predict(frame.drop(columns="f4"))
    with pytest.raises(HepgroveError, match="training order"):
        Forest.from_model(model, sorted(frame))


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: lgbm(linear_tree=True), "linear_tree"),
        (ensemble.AdaBoostRegressor, "AdaBoostRegressor"),
        (lambda: xgb(booster="gblinear"), "gblinear"),
        (lambda: xgb(objective="binary:hinge"), "binary:hinge"),
        (linear_model.LogisticRegression, "LogisticRegression"),
    ],
)
def test_what_cannot_be_held_exactly_is_refused_by_name(make, named):
    with pytest.raises(HepgroveError, match=named):
        Forest.from_model(make().fit(*events()))


@pytest.mark.parametrize("make", [xgb, lgbm, CLASSIFIERS["hist_gb"]])
def test_an_unfitted_model_is_refused(make):
    with pytest.raises(HepgroveError, match=r"not (a )?fitted"):
        Forest.from_model(make())


def test_a_conversion_that_is_one_step_off_at_thresholds_is_caught(monkeypatch):
    convert = lightgbm_models.convert

    def faulty(model):
        form, trainer = convert(model)
        nodes = form.trees[-1][0]
        last = np.flatnonzero(nodes["feature"] >= 0)[-1]
        nodes["value"][last] = np.nextafter(nodes["value"][last], np.float32(np.inf))
        return form, trainer

    monkeypatch.setattr(lightgbm_models, "convert", faulty)
    with pytest.raises(HepgroveError, match="differs from the model's source"):
        Forest.from_model(lgbm().fit(*events()))


def test_a_file_that_disagrees_is_not_saved(tmp_path, monkeypatch):
    forest, other = (Forest.from_model(lgbm(n_estimators=n).fit(*events())) for n in (5, 6))
    forest.save(path := tmp_path / "m.onnx")
    before, wrong = path.read_bytes(), onnx_format.to_onnx(other._core)
    monkeypatch.setattr(onnx_format, "to_onnx", lambda _: wrong)
    with pytest.raises(HepgroveError, match="refused"):
        forest.save(path)
    assert path.read_bytes() == before


def test_shapes_and_copies(tmp_path):
    x, y = events()
    forest = Forest.from_model(lgbm().fit(x, y))
    assert forest.predict(x[3]).tolist() == [forest.predict(x)[3]]
    assert forest.predict(x[:0]).shape == (0,)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(forest)).predict(x), forest.predict(x))
    with pytest.raises(HepgroveError, match=r"\(events, 5\)"):
        forest.predict(x[:, :4])
    with pytest.raises(HepgroveError, match=r"absent\.onnx: No such file"):
        Forest.load(tmp_path / "absent.onnx")


def test_ordered_categories_which_lightgbm_splits_by_code_are_refused():
    x, y = events()
    frame = pd.DataFrame({"a": x[:, 0], "n": pd.Categorical(10 * x[:, 3], ordered=True)})
    with pytest.raises(HepgroveError, match="categorical"):
        Forest.from_model(lgbm().fit(frame, y))


@pytest.mark.parametrize("base_score", [1e-8, 0.9999999])
def test_an_extreme_base_score(base_score):
    x, y = events()
    model = xgb(base_score=base_score, min_child_weight=0).fit(x, y)
    expected = model.predict(x, output_margin=True)
    np.testing.assert_allclose(Forest.from_model(model).margin(x), expected, 1e-5, 1e-4)
