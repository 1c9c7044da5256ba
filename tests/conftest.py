import os
import shutil

import hypothesis
import pytest

from support import SHARED, output_of_program

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")

# Started first, so that no worker is left alone with one of them at the end.
SLOWEST = ("command", "known_answers", "own_analysis", "tmva", "search", "surrogate", "simulate")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem.removeprefix("test_") not in SLOWEST)


def pytest_configure():
    """A core for each worker, or every command would start processes that only compete."""
    if (name := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
        cores, n = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
        os.sched_setaffinity(0, cores[int(name.removeprefix("gw")) % n :: n] or cores)


@pytest.fixture(scope="session")
def shared():
    """The full samples and other people's files, which are not part of the repository."""
    if not (SHARED / "samples").is_dir():
        pytest.skip(f"needs the full samples in {SHARED}")
    return SHARED


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("HEPGROVE_FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which CI forbids: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def root_compiler():
    """A function that builds a program against ROOT."""
    if not shutil.which("root-config"):
        pytest.skip("needs ROOT: root-config is not on the PATH")

    def config(*options):
        return output_of_program("root-config", *options).split()

    def build(source, program, *more):
        flags = [*config("--cflags", "--libs"), f"-Wl,-rpath,{config('--libdir')[0]}"]
        output_of_program(*config("--cxx"), source, "-o", program, *more, *flags)
        return program

    return build


@pytest.fixture(scope="session")
def delphes():
    if not shutil.which("DelphesPythia8"):
        pytest.skip("needs Delphes: DelphesPythia8 is not on the PATH")
