"""A real dask scheduler, whose workers do not see the output folder."""

import shutil
import subprocess
import sys
from pathlib import Path

import distributed
import pytest

import toys
from hepgrove import Executor, HepgroveError, pipeline
from servers import dask_scheduler, dask_worker, running, until, xrootd_server
from support import QUICK, examples, outputs, sample, search, write_study

# Each process has its own working folder, so this is another place for each.
PRIVATE = Path("/proc/self/cwd")
pytestmark = pytest.mark.filterwarnings("ignore")
ANALYSIS = """
import os, pathlib, hepgrove.processors
from helpers import thresholds

class Mine(hepgrove.processors.Trilepton):
    def select(self, events, cutflow):
        if pathlib.Path("doomed").exists():
            pathlib.Path("died").touch()
            os.kill(os.getpid(), 9)
        cutflow.require("met", events["MissingET"].MET[:, 0] > thresholds.MET)
        return {name: events["MissingET"].MET[:, 0] for name in self.columns}
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with dask_scheduler(folder) as (address, _), dask_worker(address, folder / "worker", threads=2):
        yield address, folder / "worker"


def test_every_stage_gives_the_bytes_of_a_local_run(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    methods = [QUICK, {"learner": "xgboost", "params": {"n_estimators": 8, "objective": "asimov"}}]
    study = write_study(tmp_path, **toys.study(tmp_path, learners=methods, folds=3, fit=True))
    with Executor(scheduler=cluster[0], storage=tmp_path / "storage") as remote:
        for out, executor in (("local", Executor("iterative")), (PRIVATE / "out", remote)):
            pipeline.tune(study, out, trials=2, methods=["lightgbm"], executor=executor)
            pipeline.run(study, out, executor=executor, report=executor is remote)
    found, expected = (
        {name: data for name, data in outputs(tmp_path / own).items() if "tuning" not in name.parts}
        for own in ("out", "local")
    )
    assert found == expected
    assert len(list(tmp_path.glob("out/plots/**/*.pdf"))) > 5
    left = [*cluster[1].glob("**/hepgrove*"), *cluster[1].glob("out"), *tmp_path.glob("storage/*")]
    assert not left


def test_without_a_storage_it_says_so(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (
        Executor(scheduler=cluster[0]) as remote,
        pytest.raises(HepgroveError, match=r"^a worker does not see"),
    ):
        pipeline.select(write_study(tmp_path), PRIVATE / "out", executor=remote)
    assert not (cluster[1] / "out").exists()


def test_the_storage_and_the_events_can_be_on_an_xrootd_server(cluster, tmp_path, monkeypatch):
    if not shutil.which("xrootd"):
        pytest.skip("needs xrootd on the PATH")
    monkeypatch.chdir(tmp_path)
    samples = {"s": sample("wino_400_350.00.root", role="signal"), "b": sample("zz.00.root")}
    expected = search(tmp_path / "local", samples, folds=2)
    with xrootd_server() as (url, folder), Executor(scheduler=cluster[0], storage=url) as remote:
        for entry in samples.values():
            entry["files"] = f"{url}/{Path(shutil.copy(entry['files'][0], folder)).name}"
        study = write_study(tmp_path, samples, folds=2)
        assert pipeline.run(study, PRIVATE / "out", executor=remote, report=False) == expected


def test_a_killed_worker_and_an_edited_module_leave_no_trace(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "helpers").mkdir()
    (tmp_path / "mine.py").write_text(ANALYSIS)
    study = write_study(tmp_path, {"b": sample("*.0[01].root")}, analysis="mine.py:Mine")
    (doomed := tmp_path / "second worker").mkdir()
    (doomed / "doomed").touch()
    counts = []
    with (
        dask_worker(cluster[0], doomed),
        Executor(scheduler=cluster[0], storage="storage") as remote,
    ):
        with distributed.Client(cluster[0], set_as_default=False) as client:
            client.wait_for_workers(2, 60)
        for met in (20, 100):
            (tmp_path / "helpers/thresholds.py").write_text(f"MET = {met}")
            found = pipeline.select(study, PRIVATE / "out", executor=remote).cutflows
            assert (
                found == pipeline.select(study, f"{met}", executor=Executor("iterative")).cutflows
            )
            counts.append(found.samples["b"].cutflow[1].events)
    assert (doomed / "died").exists()
    assert counts[0] > counts[1] > 0


def test_a_scheduler_that_dies_gives_a_short_error(tmp_path):
    with dask_scheduler(tmp_path / "scheduler") as (address, scheduler):
        line = [sys.executable, "-m", "hepgrove", "select", write_study(tmp_path), "-o", tmp_path]
        with running(*line, "--scheduler", address, stderr=subprocess.PIPE, text=True) as client:
            assert "Waiting for the cluster's first worker" in client.stderr.readline()
            until(lambda: list(tmp_path.glob(".hepgrove/cache/chunks/.*")))
            scheduler.terminate()
            assert client.stderr.read().startswith("error: the connection to the dask scheduler")
            assert client.wait() == 1


@pytest.mark.parametrize("number", [0, 1])
def test_the_manuals_batch_clusters_make_their_job_scripts(number, monkeypatch):
    """There is no batch system here to submit them to."""
    import dask_jobqueue

    code = examples("clusters.md", "python")[number].partition("cluster.scale")[0]
    loopback = {"scheduler_options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}}
    for name in ("SLURMCluster", "HTCondorCluster"):
        kind = getattr(dask_jobqueue, name)
        monkeypatch.setattr(dask_jobqueue, name, lambda kind=kind, **own: kind(**own | loopback))
    exec(code, names := {})
    with names["cluster"] as cluster:
        assert "--nthreads 1 " in cluster.job_script()
        assert ("#SBATCH", "Executable")[number] in cluster.job_script()
