"""Files that XGBoost, LightGBM, onnxmltools and skl2onnx write, whole and damaged."""

import contextlib
import gzip
import json
import pickle
import re

import lightgbm
import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import pipeline, preprocessing

from hepgrove import Forest, HepgroveError
from hepgrove.forest import loading
from models import CLASSIFIERS, POISSON, REGRESSORS, events, fitted, hard_rows, output_of, xgb
from support import command

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
CASES = [(name, classes) for name in CLASSIFIERS for classes in (2, 3)]
CASES += [(name, 0) for name in REGRESSORS | POISSON]
# XGBoost's files do not record what marked a missing value.
NATIVE = [case for case in CASES if re.match("lightgbm|xgboost(?!, 0)", case[0])]


def save_natively(model, path):
    (model.booster_ if isinstance(model, lightgbm.LGBMModel) else model).save_model(path)
    return path


def stock_onnx(model, x):
    inputs = [("x", FloatTensorType([None, x.shape[1]]))]
    if isinstance(model, xgboost.XGBModel):
        return onnxmltools.convert_xgboost(model, initial_types=inputs)
    if isinstance(model, lightgbm.LGBMModel):
        return onnxmltools.convert_lightgbm(model, initial_types=inputs)
    return skl2onnx.to_onnx(model, x[:1])


def in_runtime(path, rows):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    found = pd.DataFrame(session.run(None, {session.get_inputs()[0].name: rows})[-1]).to_numpy()
    return found[:, -1] if found.shape[1] <= 2 else found


@pytest.mark.parametrize(("name", "classes"), NATIVE)
def test_the_libraries_own_files(tmp_path, name, classes):
    model, x = fitted(name, classes, missing=True)
    for ending in ["txt"] if name.startswith("lightgbm") else ["json", "ubj"]:
        forest = Forest.load(save_natively(model, tmp_path / f"m.{ending}"))
        rows = hard_rows(forest, x, with_nan=True)
        np.testing.assert_allclose(forest.predict(rows), output_of(model, rows), 1e-6, 1e-6)


def test_an_early_stopped_xgboost_file_scores_as_what_saved_it(tmp_path):
    x, y = events(3)
    frame = pd.DataFrame(x, columns=list("edcba"))
    model = xgb(n_estimators=200, learning_rate=0.9, early_stopping_rounds=8, num_parallel_tree=2)
    model.fit(frame[:1000], y[:1000], eval_set=[(frame[1000:], y[1000:])], verbose=False)
    wrapper = Forest.load(save_natively(model, tmp_path / "a.ubj"))
    assert wrapper.feature_names == list("edcba")
    np.testing.assert_allclose(wrapper.predict(frame), model.predict_proba(frame), atol=1e-6)
    booster = Forest.load(save_natively(model.get_booster(), tmp_path / "b.json"))
    np.testing.assert_allclose(
        booster.predict(frame), model.get_booster().inplace_predict(frame), atol=1e-6
    )


@pytest.mark.parametrize(
    ("name", "classes"),
    [case for case in CASES if not re.search("dart|xgboost, (0|no)|gbm forest", case[0])],
)
def test_stock_onnx_files_score_as_in_onnx_runtime(tmp_path, name, classes):
    model, x = fitted(name, classes, missing=True)
    onnx.save(stock_onnx(model, x), path := tmp_path / "m.onnx")
    forest = Forest.load(path)
    rows = hard_rows(forest, x, with_nan=True)
    np.testing.assert_allclose(forest.predict(rows), in_runtime(path, rows), 2e-6, 2e-6)


def test_the_stock_graph_of_a_lightgbm_forest_which_divides_a_probability_is_refused(tmp_path):
    onnx.save(stock_onnx(*fitted("lightgbm forest")), tmp_path / "m.onnx")
    with pytest.raises(HepgroveError, match="cannot convert the operator"):
        Forest.load(tmp_path / "m.onnx")


def test_a_pipeline_is_refused_by_its_operator(tmp_path):
    x, y = events()
    model = pipeline.make_pipeline(preprocessing.StandardScaler(), CLASSIFIERS["one tree"]())
    onnx.save(stock_onnx(model.fit(x, y), x), tmp_path / "m.onnx")
    with pytest.raises(HepgroveError, match="operator Scaler"):
        Forest.load(tmp_path / "m.onnx")


@pytest.mark.parametrize(
    ("name", "classes"),
    [(name, classes) for name in ("xgboost", "lightgbm", "hist_gb") for classes in (0, 2, 3)]
    + [
        ("adaboost", 2),
        ("xgboost forest", 3),
        ("xgboost, no split", 2),
        ("lightgbm, sigmoid 2", 2),
    ],
)
def test_via_onnxmltools_agrees_where_the_stock_route_does_not(tmp_path, name, classes):
    model, x = fitted(name, classes)
    forest = Forest.from_model(model, list("abcde"))
    forest.save(path := tmp_path / "m.onnx", via="onnxmltools")
    operator = "TreeEnsembleClassifier" if classes else "TreeEnsembleRegressor"
    assert [node.op_type for node in onnx.load(path).graph.node] == [operator]
    rows = hard_rows(forest, x, with_nan=False)
    np.testing.assert_allclose(in_runtime(path, rows), output_of(model, rows), 2e-6, 2e-6)
    assert Forest.load(path).feature_names == list("abcde")


def test_convert(tmp_path):
    model, x = fitted("lightgbm, 0 is missing")
    source = save_natively(model, tmp_path / "m.txt")
    assert (
        command("convert", source, tmp_path / "m.onnx", "--features", "a,b,c,d,e").returncode == 0
    )
    forest = Forest.load(tmp_path / "m.onnx")
    assert forest.feature_names == list("abcde")
    np.testing.assert_allclose(forest.predict(x), output_of(model, x), atol=1e-6)
    for output, *options in (["n.xml"], ["n.onnx", "--via", "onnxmltools"], ["n.pkl"]):
        done = command("convert", source, tmp_path / output, *options)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1)
        assert output in done.stderr
        assert not (tmp_path / output).exists()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """A small file of each format."""
    folder, (x, y) = tmp_path_factory.mktemp("files"), events(n=200)
    small = xgb(n_estimators=2, max_depth=2).fit(x, y)
    for ending in ("json", "ubj"):
        small.save_model(folder / f"m.{ending}")
    save_natively(CLASSIFIERS["lightgbm"]().set_params(n_estimators=2).fit(x, y), folder / "m.txt")
    Forest.from_model(small).save(folder / "m.xml")
    onnx.save(stock_onnx(small, x), folder / "m.onnx")
    return {path.suffix[1:]: path.read_bytes() for path in folder.iterdir()}


def load(folder, data):
    (folder / "model").write_bytes(data)
    return Forest.load(folder / "model")


@pytest.mark.parametrize("kind", ["json", "txt", "xml"])
def test_text_as_editors_and_archives_leave_it(files, tmp_path, kind):
    x, data = events()[0], files[kind]
    expected = load(tmp_path, data).predict(x)
    for variant in (data.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf\n  " + data, gzip.compress(data)):
        np.testing.assert_array_equal(load(tmp_path, variant).predict(x), expected)


@pytest.mark.parametrize("kind", ["json", "ubj", "txt", "xml", "onnx"])
def test_cut_off_files_are_refused(files, tmp_path, kind):
    data = files[kind].partition(b"end of trees")[0].rstrip()
    for size in [*range(0, len(data), 37), len(data) - 1]:
        with pytest.raises(HepgroveError, match="model: "):
            load(tmp_path, data[:size])
    with pytest.raises(HepgroveError, match="damaged"):
        load(tmp_path, gzip.compress(files[kind])[:-20])


@pytest.mark.parametrize("kind", ["json", "ubj", "txt", "xml", "onnx"])
@settings(max_examples=150)
@given(st.randoms(use_true_random=True))
def test_damage_gives_an_error_or_a_working_model(files, tmp_path_factory, kind, random):
    data = bytearray(files[kind])
    numbers = list(re.finditer(rb"-?\d+", files[kind]))
    if kind in ("ubj", "onnx") or random.random() < 0.3:
        data[random.randrange(len(data))] = random.randrange(256)
    else:
        span = slice(*random.choice(numbers).span())
        data = (
            data[: span.start]
            + random.choice([b"-7", b"0", b"1", b"9" * 10, b"9" * 30, b""])
            + data[span.stop :]
        )
    with contextlib.suppress(HepgroveError):
        forest = load(tmp_path_factory.getbasetemp(), bytes(data))
        assert len(forest.predict(np.zeros((30, len(forest.feature_names))))) == 30


def edited_json(data, edit):
    model = json.loads(data)
    edit(model["learner"], model["learner"]["gradient_booster"]["model"]["trees"][0])
    return json.dumps(model).encode()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda _, tree: tree["left_children"].__setitem__(1, 0), "reached twice"),
        (lambda _, tree: tree["left_children"].__setitem__(0, 2**32 + 1), "outside its tree"),
        (lambda _, tree: tree["split_indices"].__setitem__(0, -3), "feature"),
        (lambda _, tree: tree["split_type"].__setitem__(0, 1), "categorical"),
        (
            lambda learner, _: learner["learner_model_param"].update(num_feature="2000000000"),
            "2000",
        ),
        (lambda learner, _: learner["learner_model_param"].update(num_class="2000000000"), "256"),
    ],
)
def test_cycles_bad_indices_and_absurd_sizes(files, tmp_path, edit, message):
    with pytest.raises(HepgroveError, match=message):
        load(tmp_path, edited_json(files["json"], edit))


def test_expansion_and_nesting_are_refused(tmp_path, monkeypatch):
    entities = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
    start = b'<MethodSetup Method="BDT::x">'
    deep = b"<BinaryTree>" + b'<Node pos="l">' * 20_000
    monkeypatch.setattr(loading, "MAX_OTHER_BYTES", 5_000_000)
    for data, message in (
        (f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e12;</a>'.encode(), "DOCTYPE"),
        (start + deep, "levels deep"),
        (start + b"<a/>" * 300_000, "elements"),
        (b'{"a":' + b"[" * 100_000, "not a valid"),
        (gzip.compress(start + b" " * 20_000_000), "the limit"),
        (pickle.dumps({}), "Pickles are never opened"),
    ):
        with pytest.raises(HepgroveError, match=message):
            load(tmp_path, data)
