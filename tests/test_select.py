import shutil

import awkward as ak
import numpy as np
import pytest

from hepgrove import HepgroveError
from hepgrove.events import delphes
from hepgrove.report import words
from hepgrove.study import chunks
from support import (
    EVENTS,
    read_events,
    sample,
    search,
    select,
    subset,
    table,
    with_weights,
    write_events,
)


@pytest.fixture(scope="module")
def events():
    return read_events(EVENTS / "zz.00.root", 600)


def test_signed_weights_are_normalised_over_all_files_before_any_cut(tmp_path, events):
    weights = np.random.default_rng(0).choice([-1.5, 2.0, 4.0], 600)
    for name, rows in (("a.root", slice(250)), ("b.root", slice(250, None))):
        write_events(tmp_path / name, subset(with_weights(events, weights), rows))
    files = {"role": "background", "files": ["*.root"], "cross_section": "0.02 pb"}
    selection = select(tmp_path, {"s": files}, luminosity="0.5 /ab")

    found = table(selection.tables["s"].path)
    expected = (
        20 * 500 * weights[found["entry"] + 250 * (found["file"] == "b.root")] / weights.sum()
    )
    np.testing.assert_allclose(found["weight"], expected, rtol=1e-14)
    first, *_, last = selection.cutflows.samples["s"].cutflow
    assert first.expected == pytest.approx(20 * 500)
    assert (last.expected, last.error) == pytest.approx((expected.sum(), np.linalg.norm(expected)))


def test_a_skim_is_normalised_by_its_stated_sum(tmp_path):
    selection = select(tmp_path, {"s": sample("zz.00.root", sum_of_weights=60_000)})
    assert set(table(selection.tables["s"].path)["weight"]) == {0.5}


def test_a_stated_sum_below_that_of_the_files_is_refused(tmp_path):
    with pytest.raises(HepgroveError, match=r"samples\.s: sum_of_weights is 1000, but"):
        select(tmp_path, {"s": sample("zz.00.root", sum_of_weights=1000)})


def test_the_table_depends_on_neither_chunks_nor_the_order_of_files(tmp_path, monkeypatch):
    whole = select(tmp_path / "a", {"s": sample("zz.00.root", "zz.01.root")})
    monkeypatch.setattr(chunks, "PART_BYTES", 150_000)
    monkeypatch.setattr(delphes, "_STEP_BYTES", 50_000)
    split = select(tmp_path / "b", {"s": sample("zz.01.root", "zz.00.root")})
    assert len(list(tmp_path.glob("b/out/.hepgrove/cache/chunks/*"))) == 6
    np.testing.assert_equal(table(split.tables["s"].path), table(whole.tables["s"].path))
    assert split.cutflows == whole.cutflows


def test_files_of_one_name_are_told_apart(tmp_path, events):
    folder = tmp_path / "my [new] études: 1"
    names = ["run_01/tag.root", "run_02/tag.root", "run_02/other.root"]
    for i, name in enumerate(names):
        write_events(folder / "Events" / name, subset(events, slice(i, None, 3)))
    files = {"role": "background", "files": "Events/**/*.root", "cross_section": "1 fb"}
    found = table(select(folder, {"s": files}).tables["s"].path)
    assert set(found["file"]) == {"run_01/tag.root", "run_02/tag.root", "other.root"}


def test_a_tree_without_entries_adds_nothing(tmp_path, events):
    empty = write_events(tmp_path / "empty.root", subset(events, slice(0)))
    both = select(tmp_path, {"with": sample(empty, "zz.00.root")})
    alone = select(tmp_path / "alone", {"s": sample("zz.00.root")})
    np.testing.assert_equal(table(both.tables["with"].path), table(alone.tables["s"].path))
    with pytest.raises(HepgroveError, match="0 events add up to 0"):
        select(tmp_path, {"s": sample(empty)})


def test_a_sample_without_survivors_has_an_empty_table(tmp_path):
    selection = select(tmp_path, {"s": sample("zz.00.root")}, settings={"lepton_dr": 99})
    found = table(selection.tables["s"].path)
    assert len(found) == 25
    assert len(found["met"]) == selection.cutflows.samples["s"].cutflow[-1].events == 0


def test_all_bad_files_are_reported_at_once_before_anything_is_written(tmp_path):
    (tmp_path / "cut.root").write_bytes((EVENTS / "zz.00.root").read_bytes()[:200_000])
    (tmp_path / "text.root").write_text("root of all evil\n" * 50)
    (tmp_path / "zero.root").touch()
    (tmp_path / "link.root").symlink_to("gone")
    with pytest.raises(HepgroveError) as error:
        select(
            tmp_path, {"s": sample(tmp_path / "*.root", "zz.00.root", "nothing*.root", tmp_path)}
        )
    for part in (
        "cut.root: is truncated",
        "text.root: is not a ROOT file",
        "zero.root: is empty",
        "link.root: No such file",
        "samples.s.files: no file matches",
        "is a folder",
    ):
        assert part in str(error.value)
    assert not (tmp_path / "out").exists()


def test_a_file_listed_twice_is_refused(tmp_path):
    (tmp_path / "alias.root").symlink_to(EVENTS / "zz.00.root")
    for samples in (
        {"a": sample("zz.00.root", "zz.*.root")},
        {"a": sample("zz.00.root", tmp_path / "alias.root")},
        {"a": sample("zz.00.root"), "b": sample("zz.00.root")},
        {"a": sample("zz.00.root"), "b": sample("zz.00.root", role="signal")},
    ):
        with pytest.raises(HepgroveError, match="listed twice"):
            select(tmp_path, samples)


def test_copies_of_a_file_are_refused_for_training(tmp_path):
    copy = shutil.copy(EVENTS / "zz.00.root", tmp_path / "copy.root")
    samples = {"s": sample("wino_400_350.00.root", role="signal"), "b": sample("zz.00.root", copy)}
    with pytest.raises(HepgroveError, match="is a copy of"):
        search(tmp_path, samples)
    with pytest.raises(HepgroveError, match="is a copy of"):
        select(tmp_path, {"b": sample("zz.00.root", copy, sum_of_weights=16_000)})


def test_events_that_stand_in_two_files_are_refused_for_training(tmp_path, events):
    part = write_events(tmp_path / "part.root", events)
    samples = {"s": sample("wino_400_350.00.root", role="signal"), "b": sample("zz.00.root", part)}
    with pytest.raises(
        HepgroveError, match=r"repeats, .* of part\.root \(b\) and .* of zz\.00\.root"
    ):
        search(tmp_path, samples, features=["n_jets"])


def test_skims_and_idle_cuts_are_pointed_out(tmp_path):
    skim = sample("zz.00.root", sum_of_weights=8054)
    said = " ".join(
        words.checks(select(tmp_path, {"s": skim}, settings={"b_tag_bit": 5}).cutflows.samples)
    )
    assert "s 50.0%" in said
    assert "'no b jet' removed no event" in said


def without_btag(events):
    return events | {"Jet": events["Jet"][["PT", "Eta", "TauTag"]]}


def with_nan(events):
    met = ak.to_numpy(events["MissingET"].MET[:, 0]).copy()
    met[17] = np.nan
    return events | {"MissingET": ak.with_field(events["MissingET"], met, "MET")}


def without_one_met(events):
    missing = events["MissingET"]
    return events | {"MissingET": missing[ak.local_index(missing) + np.arange(600) != 5]}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (without_btag, "has no branch 'Jet.BTag'"),
        (lambda events: {k: v for k, v in events.items() if k != "Muon"}, "has no branch 'Muon'"),
        (with_nan, "MissingET.MET is NaN or infinite in entry 17"),
        (without_one_met, "'MissingET' must hold exactly one object"),
        (lambda events: with_weights(events, np.full(600, np.inf)), "Event.Weight is NaN or inf"),
    ],
)
def test_bad_contents_of_a_later_file_are_not_skipped(tmp_path, events, spoil, message):
    path = write_events(tmp_path / "zzz.root", spoil(events))
    with pytest.raises(HepgroveError, match=rf"zzz\.root: {message}"):
        select(tmp_path, {"s": sample("zz.00.root", path)})
    assert not (tmp_path / "out" / "features").exists()


def test_another_tree_is_named(tmp_path, events):
    path = write_events(tmp_path / "a.root", events, tree="Events")
    with pytest.raises(HepgroveError, match="has no tree 'Delphes'; it has Events"):
        select(tmp_path, {"s": sample(path)})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("coffea_no_delphes_tree", "has no tree 'Delphes'"),
        ("mann_eic_nojets", "has no branch .*'Jet'"),
        ("uproot-issue513", "has no branch .*'MissingET'"),
    ],
)
def test_other_peoples_incomplete_files(shared, tmp_path, name, message):
    with pytest.raises(HepgroveError, match=rf"{name}\.root: {message}"):
        select(tmp_path, {"s": sample(shared / "outside/delphes" / f"{name}.root")})


def test_an_old_file_with_two_tree_cycles_is_read_once(shared, tmp_path):
    selection = select(tmp_path, {"s": sample(shared / "outside/delphes/yang_delphes342.root")})
    assert selection.cutflows.samples["s"].cutflow[0].events == 10
