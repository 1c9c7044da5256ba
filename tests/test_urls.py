"""Input files on web and XRootD servers."""

import shutil
import socket

import numpy as np
import pytest
import trustme

import toys
from hepgrove import HepgroveError, locations
from hepgrove.study.inputs import short_labels
from servers import web_server, xrootd_server
from support import EVENTS, command, sample, search, select, table, write_study

NAMES = ["zz.00.root", "zz.01.root"]


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(locations, "_PAUSES", (0, 0, 0))


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return table(select(tmp_path_factory.mktemp("local"), {"s": sample(*NAMES)}).tables["s"].path)


def at(*urls):
    return {"s": sample() | {"files": list(urls)}}


def selected(folder, *urls):
    return table(select(folder, at(*urls)).tables["s"].path)


def test_https_gives_the_table_of_local_files_if_the_certificate_is_trusted(
    tmp_path, expected, monkeypatch
):
    (authority := trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")
    with web_server(EVENTS, authority.issue_cert("127.0.0.1")) as server:
        urls = [f"{server.url}/{name}?token=secret" for name in NAMES]
        with pytest.raises(HepgroveError, match=r"(?i)zz.0[01].root: .*certificate") as refusal:
            selected(tmp_path, *urls)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        done = command("select", write_study(tmp_path, at(*urls)), "-o", tmp_path / "out")
    assert (done.returncode, done.stderr) == (0, "")
    np.testing.assert_equal(table(tmp_path / "out/features/s.parquet"), expected)
    stored = [path.read_bytes() for path in (tmp_path / "out").rglob("*.*") if path.is_file()]
    assert not any(b"secret" in data for data in [*stored, str(refusal.value).encode()])


def test_xrootd_with_a_pattern_a_replaced_file_and_a_missing_one(tmp_path, expected):
    if not shutil.which("xrootd"):
        pytest.skip("needs xrootd on the PATH")
    with xrootd_server() as (url, folder):
        for name in NAMES:
            shutil.copy(EVENTS / name, folder)
        np.testing.assert_equal(selected(tmp_path, f"{url}/zz.*.root"), expected)
        (folder / NAMES[1]).unlink()
        shutil.copy(EVENTS / "wz_pt250.00.root", folder / NAMES[1])
        local = [str(folder / name) for name in NAMES]
        np.testing.assert_equal(
            selected(tmp_path, f"{url}/zz.*.root"), selected(tmp_path / "l", *local)
        )
        with pytest.raises(HepgroveError, match=r"none.root: .*check the URL"):
            selected(tmp_path, f"{url}/none.root")


def test_a_connection_that_drops_now_and_then_changes_nothing(tmp_path, expected):
    with web_server(EVENTS) as server:
        seen = set()
        server.drop = lambda *place: not (place in seen or seen.add(place))
        np.testing.assert_equal(selected(tmp_path, f"{server.url}/zz.*.root"), expected)
    assert len(seen) > 10


def test_one_that_always_drops_is_an_error_and_a_rerun_reads_only_that_file(tmp_path, expected):
    with web_server(EVENTS) as server:
        urls = [f"{server.url}/{name}" for name in NAMES]
        server.drop = lambda name, start: name == NAMES[1] and 50_000 < start < 300_000
        with pytest.raises(HepgroveError, match=r"^\S*zz.01.root: the server failed .*run again"):
            selected(tmp_path, *urls)
        assert not (tmp_path / "out/features").exists()
        server.drop, server.sent = lambda *_: False, []
        np.testing.assert_equal(selected(tmp_path, *urls), expected)
    assert {name for name, size in server.sent if size > 100} == {NAMES[1]}


def test_servers_that_cannot_serve_are_named(tmp_path):
    with web_server(EVENTS) as server:
        with pytest.raises(
            HepgroveError, match=r"(?s)2 problems.*a.root: .*b.root: .*check the URL"
        ):
            selected(tmp_path, f"{server.url}/a.root", f"{server.url}/b.root")
        server.sends_ranges = False
        with pytest.raises(HepgroveError, match="cannot send parts of files"):
            selected(tmp_path, f"{server.url}/{NAMES[0]}")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(HepgroveError, match="the server failed"):
            selected(tmp_path, f"http://127.0.0.1:{closed.getsockname()[1]}/a.root")
    with pytest.raises(HepgroveError, match="use a path, root:// or https://"):
        selected(tmp_path, "rot://127.0.0.1//a.root")
    with pytest.raises(HepgroveError, match=r"'\[::1' is no server"):
        selected(tmp_path, "http://[::1/a.root")


def test_tables_can_be_urls(tmp_path):
    keys = toys.study(tmp_path, folds=2)
    expected = search(tmp_path / "local", **keys)
    with web_server(tmp_path) as server:
        for name, entry in keys["samples"].items():
            entry["files"] = f"{server.url}/{name}.parquet"
        assert search(tmp_path / "remote", **keys) == expected


def test_a_table_is_read_again_if_its_server_gives_no_date(tmp_path):
    with web_server(tmp_path) as server:
        server.sends_dates = False
        entry = {"role": "signal", "files": f"{server.url}/t.csv", "weight": "w"}
        for value in (1, 2):
            (tmp_path / "t.csv").write_text(f"a,w\n{value},1\n")
            found = select(tmp_path, {"s": entry}, analysis="table", features="a")
            assert table(found.tables["s"].path)["a"] == [value]


def test_a_query_tells_files_apart():
    first, second = (locations.locate(f"http://127.0.0.1/get.php?id={n}") for n in (1, 2))
    assert len({first.canonical, second.canonical}) == len({*short_labels([first, second])}) == 2
