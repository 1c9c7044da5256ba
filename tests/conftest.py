import os

import hypothesis
import pytest

from support import SHARED

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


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
