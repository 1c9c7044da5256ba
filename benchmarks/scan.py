"""Both kinds of scan, and points left out: python benchmarks/scan.py STUDY WORK POINT...

Each scan starts from an empty folder, with the report, and is timed on the wall clock.
"""

import shutil
import sys
import time
from pathlib import Path

import hepgrove
from hepgrove import pipeline
from hepgrove.config.schema import ScanSettings
from timing import print_header, print_row


def main(path: str, work: str, *left_out: str) -> None:
    ways = {
        "benchmarks": {},
        "parametric": {"mode": "parametric"},
        "left out": {"mode": "parametric", "leave_out": left_out},
    }
    study, found = hepgrove.load_study(path), {}
    for name, settings in ways.items():
        shutil.rmtree(Path(work, name), ignore_errors=True)
        start = time.perf_counter()
        own = study.model_copy(update={"scan": ScanSettings.parse(settings)})
        found[name] = pipeline.scan(own, Path(work, name))
        print(f"{name}: {time.perf_counter() - start:.0f} s")
    print_header("point", "best region", *ways)
    for point in left_out:
        rows = [
            found["benchmarks"].get(point, "best region"),
            *(r.get(point) for r in found.values()),
        ]
        print_row(point, *(f"{row.z:.2f} ± {row.z_error:.2f}" for row in rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
