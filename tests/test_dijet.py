"""The dijet processor, against a plain loop, Delphes's own τ and the LHC Olympics' tables."""

import math

import numpy as np
import pandas as pd
import pytest
import uproot
import vector
from coffea import processor
from coffea.nanoevents import BaseSchema, DelphesSchema

from hepgrove import Executor, HepgroveError, pipeline
from hepgrove.processors import Dijet
from hepgrove.simulate.stage import simulate
from support import select, table


@pytest.fixture(scope="module")
def events(tmp_path_factory, delphes):
    folder, executor = tmp_path_factory.mktemp("dijet"), Executor("iterative")
    (made,) = simulate(
        "zprime", folder, events=80, detector="constituents", executor=executor
    ).samples
    samples = {"z": {"role": "signal", "files": str(*made.records), "cross_section": "1 fb"}}
    found = select(folder, samples, analysis="dijet", features=["extended1", "extended3"])
    return next(iter(made.records)), table(found.tables["z"].path)


def jets_of(path):
    """Each event's two leading jets, with their τ."""
    with uproot.open({path: "Delphes"}) as tree:
        leaves = {b.name.partition(".")[2]: b for b in tree["FatJet"].branches}
        columns = [leaves[n].array().tolist() for n in ("PT", "Eta", "Phi", "Mass", "Tau[5]")]
    for own in zip(*columns, strict=True):
        jets = sorted(zip(*own, strict=True), reverse=True)[:2]
        yield [
            (vector.obj(pt=pt, eta=eta, phi=phi, mass=m), taus) for pt, eta, phi, m, taus in jets
        ]


def test_the_features_are_those_of_a_plain_loop(events):
    path, found = events
    passing = {i: j for i, j in enumerate(jets_of(path)) if len(j) == 2 and j[0][0].pt > 1200}
    assert found["entry"].tolist() == list(passing)
    for row, jets in enumerate(passing.values()):
        (a, light), (b, heavy) = sorted(jets, key=lambda jet: jet[0].mass)
        expected = {"mjj": (a + b).mass, "m_j1": a.mass, "dm_j": b.mass - a.mass}
        expected |= {"tau21_j1": light[1] / light[0], "tau54_j2": heavy[4] / heavy[3]}
        for name, value in (expected | {"tau3_j1": light[2]}).items():
            assert math.isclose(found[name][row], value, rel_tol=1e-5)
    assert [len(names) for names in Dijet.feature_sets.values()] == [4, 10, 12, 56]


def test_the_constituents_give_delphess_own_tau(events):
    _, found = events
    for jet in ("j1", "j2"):
        for n in range(1, 6):
            np.testing.assert_allclose(found[f"tau{n}_b1_{jet}"], found[f"tau{n}_{jet}"], atol=1e-6)
        means = [found[f"tau9_{beta}_{jet}"].mean() for beta in ("b2", "b1", "b05")]
        assert 0 < means[0] < means[1] < means[2] < found[f"tau6_b05_{jet}"].mean()


def test_another_radius_is_refused(events, tmp_path):
    samples = {"z": {"role": "signal", "files": str(events[0]), "cross_section": "1 fb"}}
    with pytest.raises(HepgroveError, match=r"do not give its jets at R = 0\.4"):
        select(tmp_path, samples, analysis="dijet", features="extended3", settings={"radius": 0.4})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("schema", [BaseSchema, DelphesSchema])
def test_coffeas_runner_gives_the_same(events, schema):
    runner = processor.Runner(processor.IterativeExecutor(), schema=schema, metadata_cache={})
    columns = runner({"z": [str(events[0])]}, Dijet(), treename="Delphes")["z"].columns
    np.testing.assert_array_equal(columns["tau21_j2"], events[1]["tau21_j2"])


@pytest.mark.filterwarnings("ignore:serializing objects with pickle")  # As pandas writes.
@pytest.mark.parametrize("compression", [{}, {"complib": "blosc", "complevel": 9}])
def test_an_olympics_table_gives_the_same_and_its_label_splits_it(events, tmp_path, compression):
    path, expected = events
    rows = [
        {
            f"{name}j{i}": value
            for i, (p, taus) in enumerate(jets, 1)
            for name, value in zip(
                ("px", "py", "pz", "m", "tau1", "tau2", "tau3"),
                (p.px, p.py, p.pz, p.mass, *taus),
                strict=False,
            )
        }
        for jets in jets_of(path)
    ]
    frame = pd.DataFrame(rows).fillna(0).assign(label=np.arange(len(rows)) % 2)
    frame.to_hdf(tmp_path / "t.h5", key="df", **compression)
    samples = {role: {"role": role, "files": "t.h5"} for role in ("signal", "background", "data")}
    found = select(tmp_path, samples, analysis="dijet").tables
    for role, labels in (("signal", [1]), ("background", [0]), ("data", [0, 1])):
        own = np.isin(expected["entry"] % 2, labels)
        for name in (*Dijet.features, "mjj", "entry"):
            np.testing.assert_allclose(
                table(found[role].path)[name], expected[name][own], rtol=1e-4
            )
    with pytest.raises(HepgroveError, match=r"t\.h5: lacks the τ for 'tau43_j1'"):
        select(tmp_path, samples, analysis="dijet", features="extended1")
    frame.drop(columns="label").to_hdf(tmp_path / "t.h5", key="df", mode="w")
    with pytest.raises(HepgroveError, match="both signal and background, but has no 'label'"):
        select(tmp_path, samples, analysis="dijet")


def test_the_known_numbers_in_the_signal_region(shared, tmp_path):
    tables = pipeline.select(shared / "samples/dijet.yaml", tmp_path).tables
    masses = (own.read("mjj")["mjj"] for own in tables.values())
    assert [np.sum((m >= 3300) & (m < 3700)) for m in masses] == [6612, 38771]
