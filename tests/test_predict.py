import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

from hepgrove import Forest, HepgroveError
from hepgrove.learn.predict import predict_table
from hepgrove.tables import csv, formats, root
from models import fitted
from support import EVENTS, command, table

NAMES = ["a", "b", "max(c, 1)", "n", "e"]


@pytest.fixture(scope="module")
def case():
    model, x = fitted("xgboost", missing=True)
    forest = Forest.from_model(model, NAMES)
    frame = pd.DataFrame(x, columns=NAMES)[NAMES[::-1]].astype({"n": int})
    return forest, frame.assign(label=[f"row {i}" for i in range(len(x))]), forest.predict(x)


def write_root(path, frame, kind):
    arrays = {
        name: ak.Array(frame[name].tolist()) if name == "label" else frame[name].to_numpy()
        for name in frame
    }
    with uproot.recreate(path) as file:
        getattr(file, kind)("mine", arrays)


@pytest.mark.parametrize("kind", ["parquet", "csv", "csv.gz", "mktree", "mkrntuple"])
def test_columns_are_matched_by_name_and_kept_across_batches(case, tmp_path, monkeypatch, kind):
    forest, frame, expected = case
    for module, name in ((formats, "_ROWS"), (root, "_STEP")):
        monkeypatch.setattr(module, name, 400)
    monkeypatch.setattr(csv, "_BLOCK_BYTES", 10_000)
    path = tmp_path / f"table.{kind}"
    if kind.startswith("mk"):
        write_root(path, frame, kind)
    else:
        (frame.to_parquet if kind == "parquet" else frame.to_csv)(path, index=False)
    assert predict_table(forest, path, tmp_path / "out.parquet") == len(frame)
    assert pq.read_metadata(tmp_path / "out.parquet").num_row_groups > 3
    found = table(tmp_path / "out.parquet")
    np.testing.assert_array_equal(found.pop("score"), expected)
    pd.testing.assert_frame_equal(pd.DataFrame(found)[list(frame)], frame, check_dtype=False)


@pytest.mark.parametrize(
    "write",
    [
        lambda f: f.to_csv(index=False, sep=";", decimal=","),
        lambda f: f.to_csv(index=False, sep="\t", na_rep="NaN", lineterminator="\r\n"),
        lambda f: "# " + f.to_csv(index=False, sep=" ", na_rep="nan"),
        lambda f: "\ufeffMy table, of today\n\n" + f.to_csv(index=False) + ",,,,,\n\n  \n",
        lambda f: f.rename(columns=lambda name: f" {name.upper()}").to_csv(na_rep="NA", quoting=1),
        lambda f: f.to_csv(index=False, float_format="%+.9E").replace("E", "D"),
    ],
)
def test_text_as_people_save_it(case, tmp_path, write):
    forest, frame, expected = case
    (tmp_path / "t.csv").write_bytes(write(frame).encode())
    predict_table(forest, tmp_path / "t.csv", tmp_path / "out.parquet")
    np.testing.assert_array_equal(table(tmp_path / "out.parquet")["score"], expected)


HEADER = 'a;b;"max(c, 1)";n;e\n'


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (HEADER + "1,234;1;1;1;1\n", "thousands or decimals"),
        (HEADER + "1;two;1;1;1\n", "column 'b' holds 'two'"),
        (HEADER + "1;1;1;1;1\n1;1\n", "has 2 cells, and the header 5"),
        (HEADER + "1,500;2.5;1;1;1,2\n", "thousands or decimals"),
        (HEADER + "1.500;2,5;1;1;1\n", "thousands or decimals"),
        (HEADER.replace("\n", ";f\n") + '1;1;1;1;1;"a\n2;2;2;2;2;b\n', "quote"),
        (HEADER.replace(";e", ";ee") + "1;1;1;1;1\n", "column 'e'.*'ee'"),
        (HEADER.replace("\n", ";a\n") + "1;1;1;1;1;1\n", "two columns named 'a'"),
        (HEADER.replace("\n", ";score\n") + "1;1;1;1;1;1\n", "'score' already"),
        (HEADER.encode("utf-16"), "UTF-8"),
        (b"", "is empty"),
        (b"PAR1 and no more", "damaged"),
        ((EVENTS / "ttbar_2l.00.root").read_bytes(), "not a flat table"),
    ],
    ids=lambda value: value[-20:] if isinstance(value, str) else "",
)
def test_a_bad_table_is_named_and_the_old_output_kept(case, tmp_path, data, message):
    (tmp_path / "t.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    (tmp_path / "out.parquet").write_text("old")
    with pytest.raises(HepgroveError, match=rf"t\.csv: .*{message}"):
        predict_table(case[0], tmp_path / "t.csv", tmp_path / "out.parquet")
    assert (tmp_path / "out.parquet").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_a_table_without_rows(case, tmp_path):
    (tmp_path / "t.csv").write_text(HEADER)
    for name in ("out.parquet", "out.root"):
        assert predict_table(case[0], tmp_path / "t.csv", tmp_path / name) == 0
        assert next(formats.read(tmp_path / name)).schema.names == [*NAMES, "score"]


def test_the_command_writes_a_root_tree_with_one_score_per_class(tmp_path):
    model, x = fitted("lightgbm", 3)
    model.booster_.save_model(tmp_path / "m.txt")
    more = {"jets": [[1.5] * (i % 3) for i in range(len(x))], "gap": [None, 2.0] * (len(x) // 2)}
    pq.write_table(
        pa.table({**dict(zip("vwxyz", x.T, strict=True)), **more}), tmp_path / "t.parquet"
    )
    done = command(
        "predict", "m.txt", "t.parquet", "-o", "t.root", "--features", "v,w,x,y,z", cwd=tmp_path
    )
    assert (done.returncode, done.stderr) == (0, "")
    with uproot.open({tmp_path / "t.root": "events"}) as tree:
        found = tree.arrays()
    scores = np.column_stack([found[f"score_{k}"] for k in range(3)])
    np.testing.assert_allclose(scores, model.predict_proba(x), atol=1e-6)
    assert found.jets.tolist() == more["jets"]
    np.testing.assert_array_equal(found.gap[:2], [np.nan, 2])


@pytest.mark.parametrize(
    "columns",
    [
        {"n": [1, None]},
        {"n": [[1.0, None, 3.0]]},
        {"n": [{"x": 1}]},
        {"n[2]": [1.0]},
        {"v": [[1.0]], "nv": [7.5]},
    ],
)
def test_what_a_tree_would_change_is_refused(tmp_path, columns):
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    with pytest.raises(HepgroveError, match="write Parquet"):
        formats.write(tmp_path / "t.root", formats.read(tmp_path / "t.parquet"))
    assert not (tmp_path / "t.root").exists()


def test_other_columns_of_text_lose_nothing(case, tmp_path):
    kept = {
        "id": ["9007199254740993", ""],
        "code": ["007", "1"],
        "tag": ["1d2", "1,2"],
        "hex": ["0xF", "1"],
    }
    frame = pd.DataFrame({**{name: [True, False] for name in NAMES}, **kept, "weight": [0.5, None]})
    frame.to_csv(tmp_path / "t.csv", index=False)
    predict_table(case[0], tmp_path / "t.csv", tmp_path / "out.parquet")
    found = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert found.items() >= (kept | {"weight": [0.5, None], "a": [1, 0]}).items()


def test_a_pandas_table_comes_back_as_it_was(case, tmp_path):
    frame = case[1][:3].assign(
        kind=pd.Categorical(list("aba")), time=pd.to_timedelta([1, 2, 3], "s")
    )
    frame.index = pd.RangeIndex(100, 103, name="event")
    frame.to_parquet(tmp_path / "t.parquet")
    predict_table(case[0], tmp_path / "t.parquet", tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(
        pd.read_parquet(tmp_path / "out.parquet"), frame.assign(score=case[2][:3])
    )
