"""Tracks and towers: their physics, and the networks that take them."""

import awkward as ak
import numpy as np
import onnxruntime
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import yaml
from sklearn.metrics import roc_auc_score

from hepgrove import Executor, HepgroveError, load_study, pipeline
from hepgrove.events import low_level
from hepgrove.events.settings import LowLevel
from hepgrove.learn.models import load_model
from hepgrove.learn.predict import predict_table
from hepgrove.learn.registry import make_learner
from hepgrove.particles import ParticleFiles, Particles
from hepgrove.study.plan import prepare
from hepgrove.tables import arrow
from support import QUICK, ROOT, sample, search, table, write_events, write_study
from test_dihiggs import random_events

pytest.importorskip("torch")
SMALL = {
    "cnn": {"filters": 4, "sizes": [16], "epochs": 5},
    "efn": {"particle_sizes": [32, 32], "sizes": [16], "epochs": 25, "learning_rate": 0.01},
    "pfn": {"particle_sizes": [32, 32], "sizes": [16], "epochs": 25, "learning_rate": 0.01},
}


def delphes(seed, n, width=1.0, *, turn=0.0, boost=0.0):
    """Two sprays of tracks and towers, back to back, with this `width` in η."""
    rng = np.random.default_rng(seed)

    def spray(name, **more):
        counts = rng.integers(4, 12, n)
        total = counts.sum()
        phi = np.repeat(rng.uniform(0, 6.28, n), counts) + np.pi * rng.integers(2, size=total)
        leaves = {
            name: 1 + rng.exponential(15, total),
            "Eta": rng.uniform(-width, width, total) + boost,
            "Phi": (phi + rng.normal(0, 0.3, total) + turn + np.pi) % (2 * np.pi) - np.pi,
            **{leaf: draw(total) for leaf, draw in more.items()},
        }
        return ak.unflatten(ak.zip({k: v.astype("f") for k, v in leaves.items()}), counts)

    def energy(total):
        return rng.exponential(10, total) * (rng.random(total) < 0.7)

    impact = dict.fromkeys(["D0", "DZ"], lambda total: rng.normal(0, 0.1, total))
    return {"Track": spray("PT", **impact), "Tower": spray("ET", Eem=energy, Ehad=energy)}


def particles(seed, n, *more, **changes):
    return low_level.particles(delphes(seed, n, *more, **changes), np.arange(n), LowLevel())


def fitted(name, found, labels):
    events = np.zeros((len(labels), 0)), labels, np.ones(len(labels))
    learner = make_learner(name, SMALL[name] | {"batch_size": 64})
    return learner.fit(*events, feature_names=[], particles=found)


@pytest.fixture(scope="module")
def models():
    found = Particles.join([particles(0, 400, 0.6), particles(1, 400, 1.5)])
    return {name: fitted(name, found, np.arange(800) < 400) for name in SMALL}


def margins(model, found):
    return model.margin([], particles=found)


def test_particles_are_the_tracks_and_towers_in_the_events_own_frame():
    events, kept = delphes(0, 20, 3.0), np.array([3, 4, 17])
    found = low_level.particles(events, kept, LowLevel(track_pt=5))
    for i, entry in enumerate(kept):
        rows = [
            (t["PT"], t["Eta"], t["Phi"], 0, t["D0"], t["DZ"])
            for t in events["Track"][entry].tolist()
            if t["PT"] > 5
        ] + [
            (t["ET"] * t[leaf] / (t["Eem"] + t["Ehad"]), t["Eta"], t["Phi"], kind, 0, 0)
            for kind, leaf in ((1, "Eem"), (2, "Ehad"))
            for t in events["Tower"][entry].tolist()
            if t[leaf] > 0
        ]
        rows = np.array([row for row in rows if abs(row[1]) < 2.5])
        own = found[np.array([i])].values
        np.testing.assert_allclose(own[:, [0, 3, 4, 5]], rows[:, [0, 3, 4, 5]], rtol=1e-6)
        pt, eta, phi = own.T[:3]
        assert np.ptp(eta - rows[:, 1]) < 1e-5
        assert np.ptp(np.exp(1j * (phi - rows[:, 2])).real) < 1e-5
        assert [pt @ np.sinh(eta), pt @ np.sin(phi)] == pytest.approx([0, 0], abs=1e-3)
        assert pt @ np.cos(phi) > 0


def test_an_image_is_a_histogram():
    found = particles(0, 5, 2.4)
    for i, image in enumerate(found.images(5)):
        pt, eta, phi, kind, d0, dz = found[np.array([i])].values.T
        for layer, weights in zip(
            image, [*(pt * (kind == k) for k in range(3)), abs(d0), abs(dz)], strict=True
        ):
            expected, *_ = np.histogram2d(eta, phi, 31, [[-np.pi, np.pi]] * 2, weights=weights)
            np.testing.assert_allclose(layer, expected, rtol=1e-5)
    np.testing.assert_array_equal(found.images(3), found.images(5)[:, :3])


@pytest.mark.parametrize("change", [{"turn": 2.0}, {"boost": -1.2}, {"turn": -0.1, "boost": 0.3}])
def test_a_rotation_or_a_boost_changes_nothing(change, models):
    plain, changed = particles(2, 40), particles(2, 40, **change)
    np.testing.assert_allclose(changed.images(5), plain.images(5), rtol=1e-5)
    for model in models.values():
        np.testing.assert_allclose(margins(model, changed), margins(model, plain), atol=1e-3)


@pytest.mark.parametrize("name", ["efn", "pfn"])
def test_neither_the_order_nor_the_padding_matters(name, models):
    found = particles(3, 20)
    event = np.repeat(np.arange(20), found.counts)
    order = np.lexsort((np.random.default_rng(0).random(len(event)), event))
    expected = margins(models[name], found)
    shuffled = margins(models[name], Particles(found.offsets, found.values[order]))
    alone = [margins(models[name], found[np.array([i])])[0] for i in range(20)]
    np.testing.assert_allclose([shuffled, alone], [expected] * 2, atol=1e-4)


def test_the_efn_alone_ignores_a_collinear_split_and_a_soft_particle(models):
    found = particles(4, 20)
    thirds = np.repeat(found.values, 3, axis=0)
    thirds[:, 0] *= np.tile([0.3, 0.7, 1e-9], len(found.values)).astype("f")
    thirds[2::3, 1] = 2.0
    split = low_level.centred(Particles(3 * found.offsets, thirds))
    np.testing.assert_allclose(*(margins(models["efn"], own) for own in (split, found)), atol=1e-3)
    assert np.abs(margins(models["pfn"], split) - margins(models["pfn"], found)).max() > 0.1


@pytest.mark.parametrize("name", SMALL)
def test_a_planted_signal_is_learnt_and_noise_is_not(name, models):
    test, labels = (
        Particles.join([particles(5, 500, 0.6), particles(6, 500, 1.5)]),
        np.arange(1000) < 500,
    )
    assert roc_auc_score(labels, margins(models[name], test)) > 0.9
    noise = fitted(name, particles(7, 400), np.arange(400) < 200)
    assert roc_auc_score(labels, margins(noise, particles(8, 1000))) == pytest.approx(0.5, abs=0.06)


def test_events_without_particles_and_events_across_files(models):
    parts = [
        particles(0, 5),
        Particles.of(np.zeros(2, int), np.zeros((0, 6), "f")),
        particles(1, 4),
    ]
    rows, whole = np.array([10, 0, 5, 7, 0, 6]), Particles.join(parts)
    found = ParticleFiles(parts).subset(rows)
    np.testing.assert_array_equal(found[np.arange(6)].values, whole[rows].values)
    for model in models.values():
        np.testing.assert_allclose(margins(model, found), margins(model, whole)[rows], atol=1e-4)


def test_a_study_trains_exports_predicts_and_applies(tmp_path):
    samples = {}
    for seed, (role, width) in enumerate((("signal", 0.6), ("background", 1.5))):
        path = write_events(
            tmp_path / f"{role}.root", random_events(seed, 700) | delphes(seed, 700, width)
        )
        samples[role] = sample(path, role=role)
    methods = [
        QUICK,
        *({"learner": n, "params": SMALL[n] | {"batch_size": 32}} for n in ("cnn", "efn")),
    ]
    methods[1]["params"]["features"] = ["ht", "n_*"]
    keys = {"settings": {"min_b_jets": 0}, "preselection": "met > 3", "folds": 2, "systematics": 0}
    results = search(tmp_path, samples, analysis="dihiggs", learners=methods, **keys)
    trees, *networks = (found.auc for found in results.diagnostics)
    assert trees < 0.6 < 0.75 < min(networks)
    assert (
        results.get("signal", "efn").z_difference
        > 3 * results.get("signal", "efn").z_difference_error
    )

    out = tmp_path / "out"
    path, stored = out / "models/signal/cnn.onnx", out / "particles/signal.arrow"
    tables = out / "features/signal.parquet", tmp_path / "scored.parquet"
    predict_table(load_model(path), *tables, particles=stored)
    columns, images = table(tables[1]), Particles.join(arrow.read_particles(stored)[1]).images(5)
    features = np.column_stack([columns[name] for name in ("ht", "n_jets", "n_bjets")])
    (scores,) = onnxruntime.InferenceSession(path).run(
        ["score"], {"images": images, "features": features}
    )
    np.testing.assert_allclose(columns["score"], scores[:, 0], atol=1e-5)
    with pytest.raises(HepgroveError, match="add --particles"):
        predict_table(load_model(path), *tables)
    with pytest.raises(HepgroveError, match="rows are not the events"):
        predict_table(load_model(path), *tables, particles=out / "particles/background.arrow")

    columns = pq.read_table(tables[0])
    twin = columns.set_column(0, columns.field(0), pc.negate(columns[0]))
    pq.write_table(twin, tmp_path / "same entries.parquet")
    with pytest.raises(HepgroveError, match="rows are not the events"):
        predict_table(
            load_model(path), tmp_path / "same entries.parquet", tables[1], particles=stored
        )

    renamed = random_events(0, 700) | delphes(0, 700, 0.6)
    renamed["Charged"] = renamed.pop("Track")
    new = {"again": sample(write_events(tmp_path / "renamed.root", renamed), role="signal")}
    settings = {"low_level": {"Tracks": "Charged", "eta": 2.5}}
    (tmp_path / "new.yaml").write_text(yaml.safe_dump({"samples": new, "settings": settings}))
    applied = pipeline.apply(
        out, tmp_path / "new.yaml", tmp_path / "new", executor=Executor("iterative")
    )
    assert applied.get("again", "efn").z == pytest.approx(results.get("signal", "efn").z)


def test_files_without_tracks_name_the_branch(tmp_path):
    with pytest.raises(HepgroveError, match=r"has no branch 'Track', 'Tower'"):
        search(tmp_path, learners=["pfn"])


def test_the_example_study_names_every_method_of_the_paper(tmp_path):
    """Its samples and its training take an hour."""
    keys = yaml.safe_load((ROOT / "examples/dihiggs/study.yaml").read_bytes())
    del keys["include"]
    plan = prepare(load_study(write_study(tmp_path, **keys | {"samples": None})), for_search=True)
    assert len(plan.learners) == 15
    assert plan.has_particles
    assert plan.learners["cnn5_high_level"].params["features"] == ("ht", "n_jets", "n_bjets")
