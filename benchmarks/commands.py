"""Whole commands, start-up included: python benchmarks/commands.py STUDY FILE...

Each FILE is selected on its own, to show that memory does not grow with its size.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import print_header, print_row

HEPGROVE = Path(sys.executable).with_name("hepgrove")


def run(*command: str | Path) -> tuple[float, float]:
    """The wall time, and the peak memory of the largest process in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure(name: str, *command: str | Path, repeats: int = 1) -> None:
    times, peaks = zip(*(run(*command) for _ in range(repeats)), strict=True)
    print_row(name, f"{min(times):.3g}", f"{max(peaks):.0f}")


def main(study: str, paths: list[Path], scratch: Path) -> None:
    print_header("command", "seconds", "MB")
    measure("`--help`", HEPGROVE, "--help", repeats=10)
    for number, path in enumerate(paths):
        sample = {"role": "background", "files": [str(path.absolute())], "cross_section": "1 fb"}
        single = scratch / f"{number}.yaml"
        single.write_text(
            json.dumps({"analysis": "trilepton", "luminosity": "1 /fb", "samples": {"s": sample}})
        )
        size = f"{path.stat().st_size / 1e6:,.0f} MB"
        options = ["-o", scratch / str(number), "--executor", "iterative"]
        measure(f"`select`, one process, a file of {size}", HEPGROVE, "select", single, *options)
        peer = Path(__file__).with_name("coffea_peers.py")
        measure("the plain coffea script on that file", sys.executable, peer, path)
    measure("`demo`", HEPGROVE, "demo", "-o", scratch / "demo")
    for name in ("`run`", "`run` again, with nothing changed"):
        measure(name, HEPGROVE, "run", study, "-o", scratch / "out")
    measure("`export`", HEPGROVE, "export", study, "-o", scratch / "out")
    model = min((scratch / "out").glob("models/*/lightgbm.onnx"))
    measure("`convert`, LightGBM to TMVA", HEPGROVE, "convert", model, scratch / "model.xml")
    for table in sorted(scratch.glob("[0-9]*/features/s.parquet")):
        size, scored = f"{table.stat().st_size / 1e6:,.0f} MB", scratch / "scored.parquet"
        measure(f"`predict`, a table of {size}", HEPGROVE, "predict", model, table, "-o", scored)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], list(map(Path, sys.argv[2:])), Path(folder))
