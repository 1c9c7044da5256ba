"""After a fault there is a clear error, and then the result of a clean run."""

import shutil
import signal
import subprocess
import sys

import psutil
import pytest

import toys
from hepgrove import Executor, HepgroveError, pipeline
from servers import running, until
from support import EVENTS, outputs, sample, select, write_study

HEPGROVE = [sys.executable, "-m", "hepgrove"]


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    samples = {"wino": sample("wino_400*", role="signal"), "rest": sample("[tz]*", "wz*")}
    study = write_study(folder, samples, folds=2, systematics=0.1)
    pipeline.run(study, folder / "out", executor=Executor("iterative"), report=False)
    return study, outputs(folder / "out")


def test_a_client_that_is_stopped_at_each_stage_in_turn(clean, tmp_path):
    study, expected = clean
    line, done = [*HEPGROVE, "run", study, "-o", tmp_path, "--executor"], {}
    for sign, number, executor in (
        (".hepgrove/cache/chunks/*.arrow", signal.SIGKILL, ["futures", "--workers", 1]),
        ("features/*", signal.SIGTERM, ["iterative"]),
        (".hepgrove/cache/fits/*.arrow", signal.SIGINT, ["iterative"]),
        (".hepgrove/cache/plots/*.png", signal.SIGKILL, ["iterative"]),
    ):
        with running(*line, *executor, stderr=subprocess.PIPE, text=True) as client:
            until(lambda sign=sign: list(tmp_path.glob(sign)))
            children = client.children(recursive=True)
            client.send_signal(number)
            assert "Traceback" not in client.stderr.read()
            assert client.wait() != 0
        alive = psutil.wait_procs(children, timeout=2)[1]
        assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
        assert outputs(tmp_path).items() <= expected.items()
        done = {p: p.stat().st_ino for p in tmp_path.glob(".hepgrove/cache/*/*.arrow")} | done
    pipeline.run(study, tmp_path, executor=Executor("iterative"), report=False)
    assert outputs(tmp_path) == expected
    assert all(path.stat().st_ino == inode for path, inode in done.items())
    assert not list(tmp_path.rglob("*.partial"))


def test_a_full_disk(clean, tmp_path):
    """The disk grows until the run fits. What is on it after each attempt is copied out."""
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs user namespaces, to mount a small disk")
    study, expected = clean
    total = sum(p.stat().st_size for p in (study.parent / "out").rglob("*") if p.is_file())
    script = """
        mkdir disk && mount -t tmpfs -o size=4096 none disk
        for size in $SIZES; do
          mount -o remount,size=$size disk; "$@" -o disk/out; cp -r disk/out $size
        done"""
    sizes = [int(total * share) for share in (0.2, 0.55, 0.93, 1.5)]
    line = ["unshare", "-rm", "env", f"SIZES={' '.join(map(str, sizes))}", "sh", "-c", script, "sh"]
    line += [*HEPGROVE, "evaluate", study, "--executor", "iterative"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert [own.endswith("Finished work is kept") for own in done.stderr.splitlines()] == [True] * 3
    assert all(outputs(tmp_path / str(size)).items() < expected.items() for size in sizes[:-1])
    assert outputs(tmp_path / str(sizes[-1])) == expected


def test_a_file_that_changes_while_it_is_read(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, hepgrove.processors\n"
        "class Mine(hepgrove.processors.Trilepton):\n"
        "    def select(self, *more):\n"
        f"        os.utime({str(tmp_path / 'a.root')!r}, (0, 0))\n"
        "        return super().select(*more)\n"
    )
    path = shutil.copy(EVENTS / "zz.00.root", tmp_path / "a.root")
    with pytest.raises(HepgroveError, match=r"a\.root: changed during the run"):
        select(tmp_path, {"s": sample(path)}, analysis="mine.py:Mine")
    assert not list(tmp_path.rglob("*.arrow"))


def test_a_few_bad_files_among_many_are_reported_at_once(tmp_path):
    data = (EVENTS / "ttbar_2l.00.root").read_bytes()
    for number in range(200):
        (tmp_path / f"{number:03}.root").write_bytes(data)
    damaged = data[:2000] + bytes(len(data) // 3) + data[2000 + len(data) // 3 :]
    bad = {"000": damaged, "007": b"", "070": data[:9000], "123": damaged, "199": b"<html>"}
    for name, content in bad.items():
        (tmp_path / f"{name}.root").write_bytes(content)
    with pytest.raises(HepgroveError, match="5 problems") as error:
        select(tmp_path, {"s": sample(tmp_path / "*.root")})
    assert all(f"{name}.root: is " in str(error.value) for name in bad)
    for name in bad:
        (tmp_path / f"{name}.root").write_bytes(data)
    assert len(list(tmp_path.glob("out/.hepgrove/cache/chunks/*"))) == 195
    assert select(tmp_path, {"s": sample(tmp_path / "*.root")}).cutflows.samples["s"].files == 200


def test_a_damaged_cache_is_named(tmp_path):
    study = write_study(tmp_path, **toys.study(tmp_path, folds=2))
    pipeline.select(study, tmp_path / "out", executor=Executor("iterative"))
    (path := next(tmp_path.glob("out/.hepgrove/cache/chunks/*"))).write_bytes(b"\0" * 100)
    with pytest.raises(HepgroveError, match=f"{path.name} is damaged: delete it"):
        pipeline.select(study, tmp_path / "out", executor=Executor("iterative"))
