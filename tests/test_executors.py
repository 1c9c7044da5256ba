import contextlib
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import distributed
import psutil
import pytest

from hepgrove import Executor, HepgroveError
from support import EVENTS, command, outputs, sample, small_samples, write_study

JOB = SimpleNamespace(cached=Path("never written"))


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    study = write_study(folder)
    assert command("evaluate", study, "-o", folder, "--executor", "iterative").returncode == 0
    assert len(outputs(folder)) == 3 + 6 + 1 + 2
    return study, outputs(folder)


@pytest.mark.parametrize("executor", ["futures", "dask"])
def test_every_executor_writes_the_same_bytes(reference, tmp_path, executor):
    study, expected = reference
    done = command("evaluate", study, "-o", tmp_path, "--executor", executor, "--workers", 2)
    assert (done.returncode, done.stderr) == (0, "")
    assert outputs(tmp_path) == expected


@pytest.mark.filterwarnings("ignore")
def test_a_running_scheduler(reference, tmp_path):
    study, expected = reference
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        done = command(
            "evaluate", study, "-o", "here", "--scheduler", cluster.scheduler_address, cwd=tmp_path
        )
        assert (done.returncode, done.stderr) == (0, "")
        assert cluster.scheduler.n_tasks >= 4 + 6
    assert outputs(tmp_path / "here") == expected


@pytest.mark.filterwarnings("ignore")
def test_the_local_cluster_listens_on_loopback_alone():
    def listening():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [found for process in processes for found in process.net_connections()]
        return {found.laddr for found in sockets if found.status == psutil.CONN_LISTEN}

    before = listening()
    with Executor("dask", workers=1) as executor:
        executor.run(repr, [JOB], label="", seconds=0)
        assert {address.ip for address in listening() - before} == {"127.0.0.1"}


@pytest.mark.parametrize("executor", ["futures", "dask"])
def test_bad_input_in_a_worker_gives_a_short_error(tmp_path, executor):
    data = bytearray((EVENTS / "zz.00.root").read_bytes())
    data[150_000:250_000] = bytes(100_000)
    (tmp_path / "bad.root").write_bytes(data)
    study = write_study(tmp_path, small_samples() | {"bad": sample(tmp_path / "bad.root")})
    done = command("select", study, "-o", tmp_path / "out", "--executor", executor, "--workers", 1)
    assert done.returncode == 1
    assert "bad.root: is damaged" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_a_worker_that_dies_gives_a_short_error(capfd):
    with Executor("futures", workers=1) as executor, pytest.raises(HepgroveError, match="died"):
        executor.run(lambda _: os.kill(os.getpid(), signal.SIGKILL), [JOB], label="", seconds=0)
    assert "Traceback" not in capfd.readouterr().err


@pytest.mark.parametrize(
    "options", [{"kind": "desk"}, {"workers": 0}, {"kind": "futures", "scheduler": "somewhere"}]
)
def test_bad_options(options):
    with pytest.raises(HepgroveError):
        Executor(**options)


@pytest.mark.parametrize("executor", ["iterative", "futures", "dask"])
def test_a_terminal_shows_progress(tmp_path, executor):
    ours, theirs = pty.openpty()
    line = [sys.executable, "-m", "hepgrove", "select", write_study(tmp_path), "-o", tmp_path]
    line += ["--executor", executor, "--workers", "1"]
    shown, environment = b"", os.environ | {"TERM": "xterm"}
    with subprocess.Popen(line, stdout=theirs, stderr=theirs, env=environment) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # How a terminal ends.
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    assert process.returncode == 0, shown.decode()
    assert b"Selecting" in shown
    assert b"Merging" not in shown


def test_termination_stops_the_workers(tmp_path):
    slow = {"learner": "lightgbm", "params": {"n_estimators": 5000}}
    line = [sys.executable, "-m", "hepgrove", "train", write_study(tmp_path, learners=[slow])]
    line += ["-o", tmp_path, "--executor", "futures", "--workers", "1"]
    with psutil.Popen(line, stderr=subprocess.DEVNULL) as process:
        while not (tmp_path / "cutflow.json").exists() and process.poll() is None:
            time.sleep(0.1)
        children = process.children(recursive=True)
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    alive = psutil.wait_procs(children, timeout=10)[1]
    assert children
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
