"""Weak supervision and the hunt, on toys whose signal is known."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

import hepgrove
import toys
from hepgrove import Executor, Forest, HepgroveError, anomaly, pipeline
from hepgrove.anomaly import hunt
from hepgrove.anomaly.excess import excess
from hepgrove.anomaly.records import QUOTED, AnomalyResults
from support import DATA, command, examples, table, write_study

REGION = (3300, 3700)


def background(seed, n, noise=0):
    """The mass turns on, then falls. Both features rise with it, and one widens."""
    rng = np.random.default_rng(seed)
    mass = 2700 + rng.exponential(600, n) + rng.normal(0, 60, n)
    x = rng.normal(size=(n, 2 + noise))
    x[:, 0] = x[:, 0] * mass / 3500 + (mass - 3500) / 1500
    x[:, 1] += (mass - 3500) / 3000
    return x.astype(np.float32), mass.astype(np.float32)


def signal(seed, n, noise=0):
    rng = np.random.default_rng([seed, 1])
    x = rng.normal(size=(n, 2 + noise))
    x[:, :2] = (0.8, -0.8) + 0.1 * x[:, :2]
    return x.astype(np.float32), rng.normal(3500, 80, n).astype(np.float32)


def sic(forest, noise):
    s, b = (
        forest.predict(make(9, n, noise)[0]) for make, n in ((signal, 2000), (background, 20_000))
    )
    return 0.4 / np.sqrt(np.mean(b >= np.quantile(s, 0.6)))


def hunted(x, mass):
    return [
        found
        for window in hunt.Window.all_in(mass, REGION, None)
        for found in hunt.excesses(mass, hunt.ranks(x, mass, window, 3, 0), window, [0.1, 0.01])
    ]


def sic_at_90(curve):
    return curve.median[44] or curve.highest[44]


def sample(path, parts, role):
    x, mass = (np.concatenate(own) for own in zip(*parts, strict=True))
    return toys.sample(path, {"a": x[:, 0], "b": x[:, 1], "mjj": mass, "w": np.ones(len(x))}, role)


def study(folder, samples=None, **settings):
    samples = samples or {
        "sig": sample(folder / "s", [signal(0, 1500)], "signal"),
        "bkg": sample(folder / "b", [background(0, 30_000)], "background"),
    }
    quick = {"members": 5, "repeats": 3, "injected": 150, "injections": [0], "noise": [3]}
    keys = {"analysis": "table", "features": ["a", "b"], "anomaly": quick | settings}
    return write_study(folder, samples, **keys)


def run(folder, samples=None, *, report=False, **settings):
    path = study(folder, samples, **settings)
    return pipeline.anomaly(path, folder / "out", executor=Executor("iterative"), report=report)


@pytest.mark.parametrize("noise", [0, 30])
def test_it_finds_a_small_signal_also_among_noise_and_nothing_without_one(noise):
    data, template = background(0, 8000, noise)[0], background(1, 12_000, noise)[0]
    injected = np.vstack([data, signal(0, 200, noise)[0]])
    assert sic(anomaly.train(injected, template, members=10), noise) > 3.5
    assert sic(anomaly.train(data, template, members=10), noise) < 1.5


def test_it_is_one_forest_whatever_the_threads_and_exports(tmp_path):
    data, template = background(0, 1500)[0].round(1), background(1, 1000)[0].round(1)
    forest = anomaly.train(data, template, 7, 3, threads=1)
    np.testing.assert_array_equal(
        forest.predict(data), anomaly.train(data, template, 7, 3).predict(data)
    )
    assert len(forest.form.base) == 7
    assert forest.predict(background(2, 5000)[0]).mean() == pytest.approx(0.5, abs=0.02)
    forest.save(tmp_path / "m.onnx")
    (scores,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(["score"], {"features": data})
    np.testing.assert_allclose(scores[:, 0], forest.predict(data), atol=1e-6)
    one = anomaly.train(np.c_[data[:, 0] + 1], template[:, :1], 3)
    assert one.predict([[2]]) > 0.55 > 0.45 > one.predict([[-1]])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (np.zeros((50, 2)), "data has 50 events"),
        (np.zeros((500, 3)), r"template has the shape \(500, 2\)"),
        (np.full((500, 2), np.nan), "NaN or infinity in column 0"),
    ],
)
def test_bad_arrays_are_named(data, message):
    with pytest.raises(HepgroveError, match=message):
        anomaly.train(data, np.zeros((500, 2)))


def test_the_manuals_example():
    exec(examples("anomalies.md", "python")[0], {})


def test_the_excess_is_scikit_learns_likelihood_ratio(monkeypatch):
    monkeypatch.setattr("hepgrove.anomaly.excess._CURVATURE", 1e3)
    rng, edges = np.random.default_rng(1), np.arange(3100, 4201, 50.0)
    centres = rng.choice(edges[1:] - 25, 20_000)
    u, inside = (centres - 3500) / 400, abs(centres - 3500) < 200
    passes = rng.random(len(u)) < 0.05 * np.exp(0.3 * u) + 0.015 * inside

    def log_likelihood(*terms):
        fit = LogisticRegression(C=1e9, tol=1e-9).fit(np.transpose(terms), passes)
        return fit.predict_log_proba(np.transpose(terms))[np.arange(len(u)), passes * 1].sum()

    found = excess(centres, passes, edges, REGION, 0.05)
    ratio = 2 * (log_likelihood(u, u**2, inside) - log_likelihood(u, u**2))
    assert found.z**2 * max(found.fit_quality, 1) == pytest.approx(ratio, rel=1e-3)
    assert found.observed == passes[inside].sum()
    assert found.expected == pytest.approx(0.05 * inside.sum(), abs=3 * found.expected_error)


def test_no_event_is_ranked_by_a_model_that_saw_it_or_a_later_one(monkeypatch):
    x, mass = background(0, 10_000)
    x[:, 1], seen = np.arange(len(x)), []

    def spy(data, template, *arguments, **options):
        seen.append({*(np.vstack([data, template])[:, 1] % hunt.FOLDS)})
        return anomaly.train(data, template, *arguments, **options)

    monkeypatch.setattr(hunt.ensemble, "train", spy)
    ranks = hunt.ranks(x, mass, hunt.Window.all_in(mass, REGION, None)[0], 1, 0)
    assert seen == [{0, 1}, {0, 1, 2}, {0, 1, 2, 3}]
    assert {*(np.flatnonzero(~np.isnan(ranks)) % hunt.FOLDS)} == {2, 3, 4}


def test_p_values_of_background_alone_are_not_too_small():
    z = []
    for seed in range(60):
        x, mass = background(seed, 12_000)
        windows = hunt.Window.all_in(mass, REGION, None)
        assert windows[0].edges[0] >= 2800
        window = windows[seed % len(windows)]
        z += [
            e.z
            for e in hunt.excesses(mass, hunt.ranks(x, mass, window, 3, seed), window, [0.1, 0.02])
        ]
    assert np.mean(z) < 0.3
    assert 0.7 < np.std(z) < 1.15
    assert np.mean(stats.norm.sf(z) < 0.05) < 0.09


@pytest.mark.parametrize("features", [("deta", "noise"), ("pt", "noise"), ("pt", "deta", "noise")])
def test_features_that_give_the_mass_away_make_no_discovery(features):
    rng, n = np.random.default_rng(0), 100_000
    mass, deta = 2400 + rng.exponential(450, n), np.log(rng.uniform(1, 6, n))
    columns = {"deta": deta, "pt": mass / 2 / np.cosh(deta / 2), "noise": rng.normal(size=n)}
    kept = columns["pt"] > 1200
    x, mass = np.float32([columns[name][kept] for name in features]).T, mass[kept]
    if len(features) < 3:
        assert hunt.global_chance(hunted(x, mass))[1] < 2.5
    else:
        with pytest.raises(HepgroveError, match="the features give the mass to within"):
            hunt.require_hidden_mass(x, mass, hunt.Window.all_in(mass, REGION, None))


@pytest.mark.parametrize("n", [400, 2000, 8000])
def test_a_stronger_signal_is_not_lost(n):
    x, mass = (np.concatenate(own) for own in zip(background(0, 20_000), signal(0, n), strict=True))
    order = np.random.default_rng(0).permutation(len(x))
    found = hunted(x[order], mass[order])
    assert max(own.z for own in found if own.window == REGION) > 5


def test_tables_are_matched_by_name():
    data, template = (
        pd.DataFrame(background(seed, 1000)[0] + [0, 9], columns=["a", "b"]) for seed in (0, 1)
    )
    forest = anomaly.train(data, template[["b", "a"]], 3)
    assert (forest.feature_names, forest.predict(data).mean()) == (
        ["a", "b"],
        pytest.approx(0.5, abs=0.05),
    )


def test_the_command_makes_every_study_and_both_hunts(tmp_path):
    path = study(tmp_path, mass_range=[3000, 4200], working_points=["5%", 0.01, 1e-5])
    done = command("anomaly", path, "-o", tmp_path / "out")
    assert (done.returncode, done.stderr) == (0, "")
    results = AnomalyResults.load(tmp_path / "out/anomaly.json")
    ideal = results.idealised
    weak, supervised, empty, noisy = ideal.curves
    assert min(map(sic_at_90, (weak, noisy, supervised))) > 4 > 1.5 > sic_at_90(empty)
    assert weak.low[-1] <= weak.median[-1] <= weak.high[-1] <= weak.highest[-1]
    assert weak.median[0] is None
    assert weak.highest[QUOTED] == pytest.approx(0.4 * (ideal.test_events / 25) ** 0.5)
    alone, with_signal = results.hunts
    assert alone.global_p > 0.05
    assert with_signal.global_z > 3
    assert with_signal.excesses[with_signal.best].window == pytest.approx(REGION, abs=100)
    assert {own.working_point for own in alone.excesses} == {0.05, 0.01}
    assert Forest.load(tmp_path / "out/models/anomaly.onnx").feature_names == ["a", "b"]
    assert (tmp_path / "out/report.html").read_text(encoding="utf-8").count("<img") == 10


def test_data_need_no_simulation_and_give_their_candidates(tmp_path):
    samples = {"run": sample(tmp_path / "d", [background(3, 20_000), signal(3, 300)], "data")}
    results = run(tmp_path, samples, injected=None, mass_range=[3100, 4000], working_points=0.02)
    (found,) = results.hunts
    assert (found.name, results.idealised) == ("data", None)
    entries = table(tmp_path / "out/candidates.parquet")["entry"]
    assert len(entries) == found.excesses[found.best].observed
    assert np.mean(entries >= 20_000) > 0.5
    with pytest.raises(HepgroveError, match="only 'hepgrove anomaly' takes data"):
        hepgrove.run(tmp_path / "study.yaml", tmp_path / "other")


def test_the_network_is_compared_when_asked(tmp_path):
    pytest.importorskip("torch")
    samples = {
        "sig": sample(tmp_path / "s", [signal(0, 1000)], "signal"),
        "bkg": sample(tmp_path / "b", [background(0, 8000)], "background"),
    }
    results = run(tmp_path, samples, hunt=False, networks=1, injected=300, injections=[], noise=[])
    networks = [curve for curve in results.idealised.curves if curve.case.method == "network"]
    assert [curve.case.injected for curve in networks] == [300, None]
    assert min(map(sic_at_90, networks)) > 2.5


def test_weighted_events_are_unweighted(tmp_path):
    x, mass = background(0, 20_000)
    columns = {"a": x[:, 0], "b": x[:, 1], "mjj": mass, "w": np.where(x[:, 0] > 0, 1, 0.5)}
    results = run(tmp_path, {"b": toys.sample(tmp_path / "b", columns)}, injected=None, members=1)
    assert results.hunts[0].events == pytest.approx(columns["w"].sum(), abs=200)
    assert "so that all weigh the same" in results.notes[0]


def test_stored_results_open():
    results = AnomalyResults.load(DATA / "format1/anomaly.json")
    assert (results.idealised.curves[0].case.injected, results.hunts[1].name) == (
        150,
        "with signal",
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"injected": 5000}, "too few to inject 5,000"),
        ({"signal_region": [8000, 8400]}, r"the signal region has \d+ background events"),
        ({"data_events": 1e6}, "1,000,000 would be data"),
        ({"mass_range": [3300, 3750]}, "half as many in each sideband"),
        ({"signal_region": [3700, 3300]}, "the lower end, then the upper"),
        ({"mass": "a"}, "cannot be a feature"),
        ({"membres": 3}, "did you mean 'members'"),
        ({"feature_sets": "extended1"}, "unknown feature set"),
        ({"hunt": False, "idealised": False}, "nothing to do"),
    ],
)
def test_mistakes_are_named(tmp_path, settings, message):
    with pytest.raises(HepgroveError, match=message):
        run(tmp_path, **settings)
