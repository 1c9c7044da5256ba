"""Real servers and clusters, all on loopback."""

import json
import os
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

from support import ROOT, output_of_program


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.02)
    return found


@contextmanager
def running(*line, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(list(map(str, line)), **quiet | options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


class _Handler(SimpleHTTPRequestHandler):
    """Sends ranges. The server's `drop` says, by path and start, which to break off."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        path = Path(self.translate_path(self.path))
        if "Range" not in self.headers or not self.server.sends_ranges or not path.is_file():
            return super().do_GET()
        start, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        data = path.read_bytes()[start : last + 1]
        self.send_response(206)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.close_connection = self.server.drop(path.name, start)
        self.server.sent.append((path.name, len(data)))
        self.wfile.write(data[: len(data) // 2] if self.close_connection else data)
        return None

    def send_header(self, keyword, value):
        if self.server.sends_dates or keyword != "Last-Modified":
            super().send_header(keyword, value)

    def log_message(self, *_):
        pass


@contextmanager
def web_server(folder, certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url = f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        server.drop, server.sent = lambda *_: False, []
        server.sends_ranges = server.sends_dates = True
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def xrootd_server():
    """Its URL for a folder that it serves, and that folder."""
    with tempfile.TemporaryDirectory() as work, socket.socket() as free:
        (folder := Path(work, "data")).mkdir()
        for path in (Path(work), folder):
            path.chmod(0o777)  # It does not run as root.
        free.bind(("127.0.0.1", 0))
        port, shim = free.getsockname()[1], Path(work, "loopback.so")
        free.close()
        output_of_program(
            "c++", "-shared", "-fPIC", ROOT / "tests/cpp/loopback.cpp", "-o", shim, "-ldl"
        )
        line = ["xrootd", "-I", "v4", "-p", port, "-a", work, "-s", f"{work}/pid"]
        line += ["-R", "nobody"] * (os.getuid() == 0)
        with running(*line, folder, cwd=work, env=os.environ | {"LD_PRELOAD": str(shim)}) as server:
            listening = until(lambda: [c for c in server.net_connections() if c.status == "LISTEN"])
            assert {own.laddr.ip for own in listening} == {"127.0.0.1"}
            yield f"root://127.0.0.1:{port}/{folder}", folder


@contextmanager
def dask_scheduler(folder):
    """Its address, and its process."""
    folder.mkdir(parents=True, exist_ok=True)
    line = [sys.executable, "-m", "distributed.cli.dask_scheduler", "--host", "127.0.0.1"]
    line += ["--port", 0, "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with running(
        *line, "--scheduler-file", (about := folder / "about.json"), cwd=folder
    ) as process:
        until(lambda: about.exists() and about.read_text().rstrip().endswith("}"))
        yield json.loads(about.read_text())["address"], process


def dask_worker(address, folder, *prefix, threads=1):
    folder.mkdir(parents=True, exist_ok=True)
    line = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
    line += ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    line += ["--nthreads", threads, "--memory-limit", 0, "--local-directory", folder]
    return running(*prefix, *line, cwd=folder)
