"""A second run redoes what changed, and only that."""

import os
import shutil

import pytest

from hepgrove import HepgroveError
from hepgrove.study.folder import Folder
from support import EVENTS, QUICK, sample, search, select, small_samples

OWN_FEATURES = {"n_estimators": 5, "features": ["met", "n_jets"]}


def stamps(folder, pattern="**/*"):
    paths = [
        path for path in folder.glob(f"out/{pattern}") if path.is_file() and path.name != "lock"
    ]
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


def work_done(folder):
    """How many chunks have been selected, and models fitted, so far."""
    return tuple(
        len(stamps(folder, f".hepgrove/cache/{kind}/*.arrow")) for kind in ("chunks", "fits")
    )


def test_nothing_is_redone_if_nothing_changed(tmp_path):
    first = search(tmp_path)
    before = stamps(tmp_path)
    assert search(tmp_path) == first
    assert stamps(tmp_path) == before


@pytest.mark.parametrize(
    ("change", "chunks", "fits"),
    [
        ({"luminosity": "139 /fb"}, 0, 0),
        ({"systematics": [0.3], "regions": {"r": ["met > 50"]}}, 0, 0),
        ({"learners": [QUICK, {"learner": "xgboost", "params": {"n_estimators": 5}}]}, 0, 6),
        ({"learners": [QUICK | {"params": {"n_estimators": 9}}]}, 0, 6),
        ({"learners": [QUICK, QUICK | {"name": "own", "params": OWN_FEATURES}]}, 0, 6),
        ({"seed": 1}, 0, 6),
        ({"preset": "paper"}, 0, 6),
        ({"features": ["met", "m_sfos"]}, 0, 6),
        ({"samples": small_samples() | {"wz": sample("wz_pt0to100.00.root")}}, 0, 6),
        (
            {"samples": small_samples() | {"new": sample("wino_800_100.00.root", role="signal")}},
            1,
            6,
        ),
        ({"settings": {"jet_pt": 30}}, 4, 6),
    ],
)
def test_a_change_redoes_its_share_and_equals_a_fresh_run(tmp_path, change, chunks, fits):
    first = search(tmp_path)
    assert work_done(tmp_path) == (4, 6)
    second = search(tmp_path, **change)
    assert work_done(tmp_path) == (4 + chunks, 6 + fits)
    assert second.results != first.results
    assert second == search(tmp_path / "fresh", **change)
    assert not (tmp_path / "out/outdated").exists()


def test_a_replaced_file_is_read_again_even_with_its_old_date(tmp_path):
    path = shutil.copy(EVENTS / "zz.00.root", tmp_path / "a.root")
    first = select(tmp_path, {"s": sample(path)}).cutflows
    status = path.stat()
    shutil.copyfile(EVENTS / "zz.01.root", path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    second = select(tmp_path, {"s": sample(path)}).cutflows
    assert first != second == select(tmp_path / "fresh", {"s": sample(path)}).cutflows


def test_deleted_or_damaged_outputs_come_back(tmp_path):
    first = search(tmp_path)
    model = (tmp_path / "out/models/wino/lightgbm.onnx").read_bytes()
    shutil.rmtree(tmp_path / "out/models")
    (tmp_path / "out/features/wz.parquet").write_text("spoilt")
    (tmp_path / "out/results.json").write_text("{}")
    assert search(tmp_path) == first
    assert (tmp_path / "out/models/wino/lightgbm.onnx").read_bytes() == model
    shutil.rmtree(tmp_path / "out/.hepgrove/cache")
    assert search(tmp_path) == first


def test_what_a_change_outdates_is_set_aside_and_users_files_stay(tmp_path):
    search(tmp_path)
    out = tmp_path / "out"
    old = (out / "results.json").read_text()
    (out / "features/mine.parquet").write_text("mine")
    select(tmp_path, {"wz": small_samples()["wz"]})
    assert sorted(path.name for path in (out / "features").iterdir()) == [
        "mine.parquet",
        "wz.parquet",
    ]
    assert not (out / "results.json").exists()
    assert not (out / "models").exists()
    assert (out / "outdated/results.json").read_text() == old


def test_a_failed_run_leaves_the_last_results(tmp_path):
    search(tmp_path)
    before = stamps(tmp_path)
    with pytest.raises(HepgroveError, match="has no branch 'Nope'"):
        search(tmp_path, settings={"jets": "Nope"})
    assert stamps(tmp_path) == before


def test_two_runs_cannot_share_a_folder(tmp_path):
    with Folder.locked(tmp_path / "out"), pytest.raises(HepgroveError, match="another run"):
        select(tmp_path)
