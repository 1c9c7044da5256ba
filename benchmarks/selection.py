"""Selection speed on one thread: python benchmarks/selection.py FILE...

The compiled ROOT loop is included if root-config is on the PATH.
"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import deflate
import numpy as np
import uproot

import coffea_peers
from hepgrove import Executor, pipeline
from hepgrove.config.schema import Study
from hepgrove.processors import Trilepton
from hepgrove.study.select import Table
from timing import best_times, built_with_root, print_header, print_row

REPEATS = 5


def compressed_baskets(paths: list[str]) -> list[tuple[bytes, int]]:
    found = []
    for path in paths:
        with uproot.open({path: "Delphes"}) as tree:
            for branch in (tree[name] for name in coffea_peers.BRANCHES):
                for key in map(branch.basket_key, range(branch.num_baskets)):
                    stop = key.fSeekKey + key.fNbytes
                    data = tree.file.source.chunk(key.fSeekKey + key.fKeylen, stop).raw_data
                    if bytes(data[:2]) == b"ZL":
                        found.append((bytes(data[9:]), key.fObjlen))
    return found


def time_root_loop(paths: list[str], scratch: Path) -> float:
    program = built_with_root("root_loop.cpp", scratch)
    return min(float(subprocess.check_output([program, *paths])) for _ in range(REPEATS))


def main(paths: list[str], scratch: Path) -> None:
    sample = {"role": "background", "files": paths, "cross_section": "1 fb"}
    study = Study.parse({"analysis": "trilepton", "luminosity": "1 /fb", "samples": {"s": sample}})

    def ours() -> Table:
        output = tempfile.mkdtemp(dir=scratch)  # A new folder has nothing cached.
        return pipeline.select(study, output, executor=Executor("iterative")).tables["s"]

    def uproot_alone() -> None:
        for path in paths:
            with uproot.open({path: "Delphes"}) as tree:
                for name in coffea_peers.BRANCHES:
                    tree[name].array()

    def inflate() -> None:
        for data, size in baskets:
            deflate.zlib_decompress(data, size)

    table = np.column_stack(list(ours().read(*Trilepton.features).values()))
    plain = partial(coffea_peers.select, coffea_peers.Plain(), paths)
    tuned = partial(coffea_peers.select, coffea_peers.Tuned(), paths)
    for peer in (plain, tuned):
        np.testing.assert_allclose(table, peer(), rtol=1e-4, atol=1e-3)
    baskets = compressed_baskets(paths)
    contenders = {
        "hepgrove, to a Parquet table": ours,
        "coffea, plain awkward and vector": plain,
        "coffea, tuned by hand with NumPy": tuned,
        "uproot, reading only": uproot_alone,
        "libdeflate alone": inflate,
    }
    times = best_times(contenders, REPEATS)
    if shutil.which("root-config"):
        times["compiled ROOT loop, reading only"] = time_root_loop(paths, scratch)

    n_events = sum(entries for _, _, entries in uproot.num_entries(dict.fromkeys(paths, "Delphes")))
    print(f"{n_events:,} events in {len(paths)} file(s); {len(table):,} selected\n")
    print_header("", "events/s", "hepgrove's speed over it")
    for name, seconds in times.items():
        ratio = seconds / next(iter(times.values()))
        print_row(name, f"{round(n_events / seconds, -3):,.0f}", f"{ratio:.1f}×")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sorted(str(Path(path).absolute()) for path in sys.argv[1:]), Path(folder))
