"""Samples from the real Pythia and Delphes, and the selection of what they write."""

import gzip
import json
import shutil

import awkward as ak
import numpy as np
import pytest
import uproot
import yaml

import hepgrove
from hepgrove import Executor, HepgroveError, pipeline
from hepgrove.simulate.process import Process, points_of, recipes
from hepgrove.simulate.programs import CARDS
from hepgrove.simulate.stage import simulate
from support import DATA, command, examples, output_of_program, read_events, select, table

pytestmark = pytest.mark.usefixtures("delphes")
WINO = {"grid": ["m_nlsp=400", "m_lsp=100"]}


def make(source, folder, **options):
    return simulate(source, folder, executor=Executor("iterative"), **options).samples


def three_leptons(path):
    """The first cut, with awkward alone."""
    events = read_events(path)
    limits = {"Electron": 2.5, "Muon": 2.7}
    kept = ((events[n].PT > 10) & (abs(events[n].Eta) < eta) for n, eta in limits.items())
    return int(ak.sum(sum(ak.sum(own, axis=1) for own in kept) == 3))


def lhe_text(weights, strategy, cross_section):
    """u ubar -> Z -> e+ e- at rest, each event at its own angle."""
    e, lines = 45.6, []
    for weight, angle in zip(weights, np.linspace(1, 2, len(weights)), strict=True):
        x, z = e * np.sin(angle), e * np.cos(angle)
        lines.append(
            f"<event>\n5 1 {weight} 91.2 0.0078 0.12\n"
            f"2 -1 0 0 501 0 0 0 {e} {e} 0 0 9\n-2 -1 0 0 0 501 0 0 {-e} {e} 0 0 9\n"
            f"23 2 1 2 0 0 0 0 0 {2 * e} {2 * e} 0 9\n"
            f"11 1 3 3 0 0 {x} 0 {z} {e} 0 0 9\n-11 1 3 3 0 0 {-x} 0 {-z} {e} 0 0 9\n</event>\n"
        )
    return (
        '<LesHouchesEvents version="3.0">\n<header>\n</header>\n<init>\n'
        f"2212 2212 7000 7000 0 0 0 0 {strategy} 1\n{cross_section} 0.01 {max(weights)} 1\n"
        f"</init>\n{''.join(lines)}</LesHouchesEvents>\n"
    )


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The manual's commands, with a few hundred events."""
    folder = tmp_path_factory.mktemp("a földer")
    (folder / "study.yaml").write_text(examples("simulation.md", "yaml")[0])
    for line in examples("simulation.md", "sh")[1].splitlines():
        done = command(*line.replace("20000", "300").split()[1:], cwd=folder)
        assert done.returncode == 0, done.stderr
    return folder


def test_a_grid_is_simulated_and_scanned(tutorial):
    results = hepgrove.Results.load(tutorial / "out/results.json")
    assert results.signals == ["wino_400_100", "wino_400_350", "wino_600_100", "wino_600_350"]
    # The cross-sections of the project's own samples, which include the leptonic decays.
    known = {"wino_400_100": 2.184, "wino_400_350": 2.171, "wino_600_100": 0.371}
    for name, cross_section in (known | {"wz_pt100to250": 55.41}).items():
        sample = results.samples[name]
        assert sample.cross_section_fb == pytest.approx(cross_section, rel=0.12)
        assert sample.cutflow[0].events == 300
        assert sample.share_in_files == pytest.approx(1)
    on_shell, off_shell = (
        np.median(table(tutorial / f"out/features/wino_400_{m}.parquet")["m_sfos"])
        for m in (100, 350)
    )
    assert off_shell < 50 < 88 < on_shell < 94
    assert (tutorial / "out/plots/exclusion/syst0.1.pdf").exists()


@pytest.mark.parametrize("code", [207, 404, 505])
def test_lzma_lz4_and_zstd_files_give_the_same_table(tutorial, tmp_path, code):
    (original,) = (tutorial / "sim/wino_400_100").glob("*.root")
    output_of_program("hadd", f"-f{code}", tmp_path / original.name, original)
    with uproot.open({tmp_path / original.name: "Delphes"}) as tree:
        assert tree["Jet.PT"].compression.code == code
    entry = {"role": "signal", "files": original.name, "cross_section": "1 fb"}
    found = table(select(tmp_path, {"wino": entry}).tables["wino"].path)
    expected = table(tutorial / "out/features/wino_400_100.parquet")
    np.testing.assert_equal(found | {"weight": 0}, expected | {"weight": 0})


@pytest.mark.parametrize(
    ("detector", "settings"), [("cms", {}), ("HL-LHC", {}), ("detector", {"jets": "GenJet"})]
)
def test_other_detectors(tmp_path, detector, settings):
    (made,) = make("wino", tmp_path / "sim", events=60, detector=detector, **WINO)
    study = {"analysis": "trilepton", "luminosity": "1 /fb", "include": "sim", "settings": settings}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    steps = pipeline.select(tmp_path / "study.yaml", tmp_path / "out").cutflows.samples[made.name]
    assert steps.cutflow[1].events == three_leptons(*made.records) > 10


def test_it_resumes_with_the_same_events_and_every_file_has_its_own(tmp_path):
    (first,) = make("zz", tmp_path, events=30, events_per_file=20, k_factor=1.4)
    lost, kept = first.records
    met, stamp = read_events(lost)["MissingET"].MET.tolist(), kept.stat().st_mtime_ns
    lost.unlink()
    with Executor("futures", workers=2) as pool:
        (more,) = simulate("ZZ", tmp_path, executor=pool, events="5e1", events_per_file=20).samples
    assert [record.events for record in more.records.values()] == [20, 10, 20]
    assert more.entry["k_factor"] == 1.4
    assert kept.stat().st_mtime_ns == stamp
    values = [read_events(path)["MissingET"].MET.tolist() for path in more.records]
    assert values[0] == met
    assert len({own[0] for file in values for own in file}) == 50
    with pytest.raises(HepgroveError, match="other cards or another seed"):
        make("zz", tmp_path, events=50, seed=1)


@pytest.mark.parametrize("strategy", [-4, -3, 4])
def test_lhe_events_with_negative_weights_are_each_used_once(tmp_path, strategy):
    signs = np.where(np.arange(90) % 5 == 0, -1, 1)
    signs = abs(signs) if strategy > 0 else signs
    size = {-4: 2.5 / signs.mean(), -3: 1, 4: 2.5 / signs.sum()}[strategy]
    text = lhe_text(signs * size, strategy, 2.5)
    source, options = tmp_path / "drell yan.lhe.gz", {"card": tmp_path / "card.cmnd"}
    source.write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    options["card"].write_text("\ufeffPartonLevel:MPI = off\r\n! Role: Background\r\n")
    if strategy == -3:  # Named by a card instead.
        (tmp_path / "z.lhe").write_text(text)
        source = options.pop("card")
        source.write_text("Beams:frameType = 4\nBeams:LHEF = z.lhe\nPartonLevel:MPI = off")
    (made,) = make(source, tmp_path / "sim", events_per_file=50, **options)
    weights = np.concatenate([ak.flatten(read_events(p)["Event"].Weight) for p in made.records])
    np.testing.assert_array_equal(np.sign(weights), signs)
    assert made.cross_section[0] == pytest.approx(2500, rel=2e-3)
    study = {"analysis": "stop", "luminosity": "2 /fb", "include": "sim/samples.yaml"}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    found = pipeline.select(tmp_path / "study.yaml", tmp_path / "out").cutflows.samples[made.name]
    assert found.cutflow[0].expected == pytest.approx(5000, rel=2e-3)
    assert found.cutflow[0].error == pytest.approx(5000 * 90**0.5 / signs.sum(), rel=2e-3)


def test_the_recipes_hold_the_settings_of_the_projects_samples(shared):
    def settings(text):
        lines = (line.split(" = ") for line in text.splitlines() if " = " in line)
        return {k: v for k, v in lines if not k.startswith(("Random", "Next", "Main", "SLHA"))}

    used = set()
    for card in (shared / "samples/cards").glob("*.cmnd"):
        used.add(name := card.stem if card.stem in recipes() else card.stem.partition("_")[0])
        assert settings((CARDS / f"{name}.cmnd").read_text()) == settings(card.read_text())
    assert used == {*recipes()}


def test_points_come_from_ranges_and_tables(tmp_path):
    wino = Process.load("wino", None, None)
    (tmp_path / "points.csv").write_text("My points\nM_LSP;note\n1;a\n\n2,5;b\n1;again\n")
    points = points_of(wino, ["m_nlsp = 0.1:0.3:0.1"], tmp_path / "points.csv")
    assert [(*p.values(),) for p in points] == [(m, n) for n in (1, 2.5) for m in (0.1, 0.2, 0.3)]
    assert not wino.allows({"m_nlsp": 400, "m_lsp": 400})
    assert "\n  1000023 400.5\n" in wino.at({"m_nlsp": 400.5, "m_lsp": 1}).slha


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("winno", {}, "did you mean 'wino'"),
        ("wino", {}, "needs m_nlsp and m_lsp"),
        ("wino", {"grid": ["m_nlsp=100", "m_lsp=200"]}, r"needs m_nlsp >= m_lsp \+ 5"),
        ("wino", {"grid": ["m_nlsp=1:2", "m_lsp=200"]}, "first:last:step"),
        ("zz", {"events": None}, "--events"),
        ("zz", {"events": 0}, "events: should be greater"),
        ("zz", {"detector": "CSM"}, "did you mean 'CMS'"),
        ("zz", {"card": "Beams:eCMM = 1"}, "not found in settings.*Beams:eCMM"),
        ("zz", {"card": "WeakDoubleBoson:ffbar2gmZgmZ = off"}, "no process switched on"),
        ("stop", {"card": "24:onMode = off", "grid": ["m_stop=600", "m_lsp=1"]}, "branching_ratio"),
        ("zz", {"card": "15:onMode = off"}, "branching_ratio"),
        ("wino", {"card": "23:onMode = on", **WINO}, "branching_ratio"),
        ("zz", {"card": "Main:subrun = 1"}, "subruns"),
        ("zz", {"card": "include = more.cmnd"}, "over 5 deep"),
        ("unit.lhe", {}, "states 2.5 pb, but its weights have a mean of 1"),
        ("cut.lhe", {}, "cut.lhe: is cut off"),
    ],
)
def test_mistakes_are_named(tmp_path, monkeypatch, source, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.lhe").write_text(lhe_text([1, 1], 3, 1)[:-50])
    (tmp_path / "unit.lhe").write_text(lhe_text([1] * 9, -4, 2.5))
    (tmp_path / "more.cmnd").write_text(options.get("card", ""))
    with pytest.raises(HepgroveError, match=message):
        make(source, tmp_path / "sim", **{"events": 5, **options, "card": "more.cmnd"})
    assert not list(tmp_path.glob("sim/*/*.root"))


def test_without_delphes_it_says_how_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(HepgroveError, match=r"micromamba create .* delphes pythia8"):
        make("zz", tmp_path, events=5)


def test_a_stored_folder_goes_on_and_a_study_can_amend_its_samples(tmp_path):
    folder = shutil.copytree(DATA / "format1/simulation", tmp_path / "sim[1]")
    (made,) = make("zz", folder, events=10)
    assert [record.events for record in made.records.values()] == [5, 5]
    study = {"analysis": "trilepton", "luminosity": "1 /fb", "Include": ["sim[1]"]}
    (tmp_path / "study.yaml").write_text(json.dumps(study | {"samples": {"zz": {"K_factor": 2}}}))
    found = pipeline.select(tmp_path / "study.yaml", tmp_path / "out").cutflows.samples["zz"]
    assert found.cutflow[0].expected == pytest.approx(2 * made.cross_section[0], rel=1e-5)
    one_file = {"files": "sim[[]1]/zz/*5.root"}
    (tmp_path / "study.yaml").write_text(json.dumps(study | {"samples": {"zz": one_file}}))
    found = pipeline.select(tmp_path / "study.yaml", tmp_path / "out").cutflows.samples["zz"]
    assert found.cutflow[0].expected == pytest.approx(made.cross_section[0], rel=1e-5)
