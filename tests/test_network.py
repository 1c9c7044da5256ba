"""The dense network, as a learner like the others."""

import numpy as np
import onnx
import onnxruntime
import pytest

import toys
from hepgrove import Forest, HepgroveError, errors
from hepgrove.learn.models import load_model
from hepgrove.learn.registry import make_learner
from support import DATA, QUICK, command, search, table

NETWORK = {"name": "net", "learner": "dense_network", "params": {"epochs": 4, "nodes": 16}}


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # From importing shap.
def test_a_study_trains_explains_exports_and_predicts(tmp_path):
    pytest.importorskip("torch")
    results = search(tmp_path, **toys.study(tmp_path, learners=[NETWORK, QUICK], explain=True))
    assert results.get("sig").z > 0.9 * results.get("sig", "lightgbm").z
    assert [*results.explanations[0].mean_abs_shap["sig"]][-1] == "noise"
    path = tmp_path / "out/models/sig/net.onnx"
    command("predict", path, tmp_path / "sig.parquet", "-o", tmp_path / "o.parquet", "--margin")
    found = table(tmp_path / "o.parquet")
    rows = np.column_stack([found[name] for name in ("a", "b", "noise")])
    (margins,) = onnxruntime.InferenceSession(path).run(["margin"], {"features": rows})
    np.testing.assert_allclose(found["margin"], margins[:, 0], atol=1e-4)
    row = results.get("sig")
    assert found["w"][found["margin"] >= row.threshold].sum() == pytest.approx(row.s, rel=0.05)


def test_a_stored_network_opens_and_a_later_one_does_not(tmp_path):
    network = load_model(DATA / "format1/network.onnx")
    assert network.predict([[3, 3, 0]]) > 0.7 > 0.3 > network.predict([[-1, 2, 0]])
    with pytest.raises(HepgroveError, match="more than trees: score it with 'hepgrove predict'"):
        Forest.load(DATA / "format1/network.onnx")
    model = onnx.load(DATA / "format1/network.onnx")
    model.metadata_props[0].value = "3"
    onnx.save(model, tmp_path / "edited.onnx")
    with pytest.raises(HepgroveError, match="has format 3: upgrade"):
        load_model(tmp_path / "edited.onnx")


def test_without_pytorch_the_error_names_the_extra(monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(HepgroveError, match=r"hepgrove\[torch\]"):
        make_learner("dense_network")
