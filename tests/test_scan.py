"""Scans of a toy plane, whose best significance is known at every point."""

import csv
from itertools import product

import numpy as np
import pytest
from scipy import stats

import hepgrove
import toys
from hepgrove import (
    Executor,
    Forest,
    HepgroveError,
    asimov_significance,
    pipeline,
    surrogate_pipeline,
)
from hepgrove.scan import contours
from support import DATA, QUICK, command, search, write_study

GRID = list(product((1, 2, 3), (0, 1.5, 3)))
REGIONS = {"a": ["a > 2"], "b": ["b > 2"]}


def total(x):
    return 600 / 4**x


def plane(folder, grid=GRID, **keys):
    """The signal at (x, y) is centred there in a and b, and the background at zero."""
    samples = {"bkg": toys.sample(folder / "bkg.parquet", toys.columns(0, (0, 0), 12_000, 2000))}
    for x, y in grid:
        path = folder / f"p_{x}_{y}.parquet"
        events = toys.columns(int(100 * x + 10 * y), (x, y), 1500, total(x))
        samples[path.stem] = toys.sample(path, events, "signal", parameters={"x": x, "y": y})
    usual = {"analysis": "table", "features": "*", "systematics": [0.1], "learners": [QUICK]}
    return {"samples": samples, **usual, **keys}


def scan(folder, keys, *, report=False):
    study, executor = write_study(folder, **keys), Executor("iterative")
    return pipeline.scan(study, folder / "out", executor=executor, report=report)


def best_z(x, y):
    """Of a cut along the line to the signal's centre that keeps ten simulated events."""
    cuts = np.linspace(0, stats.norm.isf(10 / 12_000))
    s, b = total(x) * stats.norm.sf(cuts - np.hypot(x, y)), 2000 * stats.norm.sf(cuts)
    return asimov_significance(s, b, 0.1).max()


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    keys = plane(folder, regions=REGIONS, learners=[QUICK | {"name": "=<b>$x"}])
    return folder, keys, scan(folder, keys, report=True)


def test_each_point_comes_near_its_best_z_and_picks_its_region(scanned):
    _, _, results = scanned
    assert len(results.scan.trained_on) == 4
    ratios = [results.get(f"p_{x}_{y}").z / best_z(x, y) for x, y in GRID]
    assert 0.6 < min(ratios) < np.mean(ratios) < 1.03
    for point, region in (("p_3_0", "a"), ("p_1_3", "b")):
        best = results.get(point, "best region")
        assert best.fold_choices == (region,) * 5
        assert best.z == results.get(point, region).z


def test_the_table_and_the_page_hold_the_results_and_names_stay_text(scanned):
    folder, _, results = scanned
    table = rows(folder / "out/scan.csv")
    assert len(table) == 4 * len(GRID)
    first, row = table[0], results.get("p_1_0")
    assert (first["method"], first["x"], first["y"]) == ("'=<b>$x", "1.0", "0.0")
    assert (float(first["z"]), float(first["cls"])) == (row.z, results.fit("p_1_0").cls)
    assert float(first["efficiency"]) == pytest.approx(row.s / total(1), rel=0.03)
    assert all(
        (float(r["cls"]) < 0.05) == (float(r["limit"]) < 1) == (r["allowed"] == "0") for r in table
    )
    assert {r["level"] for r in rows(folder / "out/contours.csv")} == {"95% CL", "2σ", "5σ"}
    page = (folder / "out/report.html").read_text(encoding="utf-8")
    assert page.count("<img") == 3
    assert "=&lt;b&gt;$x" in page
    assert "=<b>" not in page


def test_a_benchmark_alone_gives_the_result_of_its_study(tmp_path):
    keys = plane(tmp_path, GRID[:2], learners=[QUICK, "cuts"], systematics=[0, 0.2])
    results = scan(tmp_path, keys | {"scan": {"train": "p_1_1.5"}}, report=True)
    assert (tmp_path / "out/plots/exclusion/syst0.2_limit.pdf").exists()
    studied = search(tmp_path / "study", **keys)
    elsewhere = scan(tmp_path, keys | {"scan": {"models": "study/out", "train": ["p_1_1.5"]}})
    for method, syst in product(studied.methods, studied.systematics):
        found = {own.get("p_1_1.5", method, syst).z for own in (results, studied, elsewhere)}
        assert len(found) == 1
    with pytest.raises(HepgroveError, match="that study has preselection = None"):
        scan(tmp_path, keys | {"scan": {"models": "study/out"}, "preselection": "a > 0"})


def test_choosing_among_useless_models_gains_nothing(tmp_path):
    keys = plane(tmp_path, learners=[{"learner": "xgboost", "params": {"n_estimators": 20}}])
    for seed, (name, sample) in enumerate(list(keys["samples"].items())[1:], 1):
        sample |= toys.sample(tmp_path / name, toys.columns(seed, (0, 0), 1500, 20), "signal")
    results = scan(tmp_path, keys | {"systematics": 0})
    gains = [results.get(name).z / asimov_significance(20, 2000) for name in results.signals]
    assert 0.85 < np.mean(gains) < 1.01


def test_adding_a_point_costs_only_that_point(tmp_path):
    def made():
        return {p: p.stat().st_mtime_ns for p in (tmp_path / "out/.hepgrove/cache").glob("*/*")}

    keys = plane(tmp_path, [*GRID, (2.5, 1)])
    fewer = {name: own for name, own in keys["samples"].items() if name != "p_2.5_1"}
    old, before = scan(tmp_path, keys | {"samples": fewer}), made()
    new = scan(tmp_path, keys)
    added = sorted(path.parent.name for path, _ in made().items() - before.items())
    assert added == ["chunks", "limits", "points"]
    assert new.results[:-1] == old.results


def test_one_model_serves_points_that_it_never_saw(tmp_path):
    unseen = ["p_2_1.5", "p_1.5_2"]
    settings = {"mode": "parametric", "leave_out": unseen}
    learners = [{"learner": "lightgbm", "params": {"n_estimators": 60}}, "cuts"]
    study = write_study(
        tmp_path, **plane(tmp_path, [*GRID, (1.5, 2)], scan=settings, learners=learners)
    )
    done = command("scan", study, "-o", tmp_path / "out", "--executor", "dask", "--workers", 2)
    assert "It never saw p_1.5_2, p_2_1.5." in done.stdout, done.stderr
    results = hepgrove.Results.load(tmp_path / "out/results.json")
    for x, y in [*GRID, (1.5, 2)]:
        assert results.get(f"p_{x}_{y}").z == pytest.approx(best_z(x, y), rel=0.22)
    model = Forest.load(tmp_path / "out/models/parametric/lightgbm.onnx")
    assert model.feature_names == ["a", "b", "noise", "x", "y", "x_minus_y"]
    on_axis, off_axis = model.margin([[3, 0, 0, 3, 0, 3], [3, 0, 0, 1, 3, -2]])
    assert on_axis > off_axis + 1


def test_a_parametric_model_keeps_the_masses_beside_its_own_features(tmp_path):
    method = QUICK | {"params": {"n_estimators": 5, "features": ["a", "noise"], "top_features": 1}}
    scan(tmp_path, plane(tmp_path, GRID[2:5], scan={"mode": "parametric"}, learners=[method]))
    model = Forest.load(tmp_path / "out/models/parametric/lightgbm.onnx")
    assert model.feature_names == ["a", "x", "y", "x_minus_y"]


def test_contours_follow_an_exponential_and_stay_among_the_points():
    places = [(x, y) for x in range(9) for y in range(9) if x < 3 or y < 3]
    (line,) = contours.trace(places, [20 * np.exp(-(x + y) / 2) for x, y in places], 5)
    np.testing.assert_allclose(line.sum(axis=1), 2 * np.log(4))
    # The L's empty corner lies within the points' hull.
    far = np.vstack(contours.trace(places, [np.exp(-(x + y) / 4) for x, y in places], np.exp(-2.1)))
    assert far.min(axis=1).max() < 3.5
    refined = {*product(range(0, 17, 4), repeat=2), *product(range(4, 9), repeat=2)}
    (line,) = contours.trace([*refined], [np.exp(x / 8) for x, _ in refined], 2)
    assert np.ptp(line[:, 1]) == 16
    assert contours.trace([(0, 0), (1, 1), (2, 2)], [1, 3, 9], 2) == []
    assert contours.trace([(0, 0), (1, 0), (0, 1)], [1, 3, None], 2) == []


def test_a_surrogate_learns_a_scans_exclusion(tmp_path):
    grid = list(product((1, 1.5, 2, 2.5, 3, 3.5), (0, 1, 2)))
    results = scan(tmp_path, plane(tmp_path, grid, learners=[], regions={"r": "a + b > 2"}))
    surrogate_pipeline.train(
        tmp_path / "out/scan.csv", tmp_path / "s", label="allowed", report=False
    )
    said = hepgrove.Surrogate.load(tmp_path / "s").predict(grid)
    truth = [results.is_allowed(name) for name in results.signals]
    assert np.mean(said.allowed == truth) > 0.85
    assert said.confidence.max() < 0.99


def test_a_region_without_background_still_gives_a_report(tmp_path):
    keys = plane(tmp_path, GRID[2:6], learners=[], regions={"r": ["a > 3.5", "b > 2"]})
    results = scan(tmp_path, keys, report=True)
    assert results.is_allowed("p_2_3") is None
    assert "no simulated background" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_a_stored_scan_opens():
    results = hepgrove.Results.load(DATA / "format1/scan.json")
    assert (results.scan.axes, results.is_allowed("p_1_0"), results.is_allowed("p_3_0")) == (
        ("x", "y"),
        False,
        True,
    )


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ({"parameters": {"x": 5}}, {}, "samples.p_1_0: .*add 'parameters: {y"),
        ({"parameters": {"x": 1, "y": 3}}, {}, "has the parameters of 'p_1_0'"),
        ({}, {"scan": {"train": "p_1_00"}}, "scan: unknown signal 'p_1_00'"),
        ({}, {"scan": {"axes": ["x", "z"]}}, "unknown parameter that varies 'z'"),
        ({}, {"scan": {"mode": "parametric"}, "define": {"x": "a + b"}}, "both a parameter and"),
        ({}, {"scan": {"models": "out"}}, "the scan would replace"),
        ({}, {"scan": {"models": "nowhere"}}, "nowhere holds no results.json"),
    ],
)
def test_mistakes_are_named(tmp_path, change, keys, message):
    study = plane(tmp_path, GRID[:4], **keys)
    study["samples"]["p_1_0"] |= change
    with pytest.raises(HepgroveError, match=message):
        scan(tmp_path, study)
