"""A whole study, typed on Windows with awkward names, against the same one written cleanly."""

import csv
import html
import json

import numpy as np
import pytest
import uproot

import toys
from hepgrove import Executor, Forest, pipeline
from support import search, table

NAMES = {"sig": "t#bar{t} <NLO>", "left": 'W+jets; "é"', "low": "Z & $x^$"}
METHOD = "BDT <b>, #1"
STUDY = """\
Analysis: Table
Luminosity: 3 ab-1
Features: [A, b, NOISE]
Systematics: 10%
Folds: 2
Fit: Yes
Learners:
  - {{Name: "{method}", Learner: LightGBM, Params: {{N_Estimators: 15}}}}

Samples:
  '{sig}': {{Role: Signal, Files: tables à moi/sig.csv, Weight: W, Cross_Section: 1.2D-01 FB,
    Parameters: {{m: 1e3}}}}
  '{left}': {{Role: Background, Files: tables à moi/left.csv, Weight: w}}
  '{low}': {{Role: Background, Files: tables à moi/low.csv, Weight: w}}
"""


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return path


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people") / "mes études"
    keys = toys.study(folder / "clean", learners=[], regions={"r": "a > 1"})
    keys["samples"]["sig"]["cross_section"] = "0.12 fb"
    search(folder / "clean", **keys)
    for name in NAMES:
        columns = table(folder / f"clean/{name}.parquet")
        rows = (";".join(f"{v:.17E}" for v in row) for row in zip(*columns.values(), strict=True))
        text = "a;b;noise;W\n" + "\n".join(rows).replace("E", "D") + "\n;;;\n"
        save(folder / f"tables à moi/{name}.csv", text)
    return save(folder / "étude 1.yaml", STUDY.format(method=METHOD, **NAMES))


def test_the_events_are_the_same_and_every_output_keeps_the_names(study):
    out, executor, signal = study.parent / "résultats 1", Executor("iterative"), NAMES["sig"]
    results = pipeline.run(study, out, executor=executor)
    pipeline.export(study, out, executor=executor)
    page = html.unescape((out / "report.html").read_text(encoding="utf-8"))
    scores = table(out / f"scores/{signal}/{METHOD}.parquet")
    for plain, name in NAMES.items():
        found = table(out / f"features/{name}.parquet")
        expected = table(study.parent / f"clean/out/features/{plain}.parquet")
        for column in ("a", "b", "noise", "weight"):
            np.testing.assert_allclose(found[column], expected[column], rtol=1e-12)
        assert name in page
        with (out / f"root/trees/{name}.root").open("rb") as file, uproot.open(file) as trees:
            margins = trees[trees.keys()[0]]["margin_t_bar_t___NLO__BDT__b____1"].array()
        np.testing.assert_array_equal(margins, scores["margin"][scores["sample"] == name])
    assert results.get(signal, METHOD).z > 3
    assert json.loads((out / f"workspaces/{signal}/{METHOD}_syst0.1.json").read_bytes())["channels"]
    model = Forest.load(out / f"models/{signal}/{METHOD}.onnx")
    model.save(exported := out / f"{signal}.xml")
    np.testing.assert_allclose(
        Forest.load(exported).predict(found), 2 * model.predict(found) - 1, atol=1e-6
    )


def test_a_scans_table_keeps_them_too(study):
    pipeline.scan(study, study.parent / "scan", executor=Executor("iterative"), report=False)
    with (study.parent / "scan/scan.csv").open(encoding="utf-8", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["signal"], row["method"], float(row["m"])) == (NAMES["sig"], METHOD, 1000)
