"""Pairing four or more jets, against awkward's combinations: python benchmarks/pairing.py"""

from functools import partial

import awkward as ak
import numpy as np

from hepgrove import kernels
from timing import best_times, print_header, print_row


def with_awkward(jets: ak.Array, target: float | None) -> ak.Array:
    """The first pair's mass. Each pair's mass is computed once, from plain components."""
    px, py, pz = jets.pt * np.cos(jets.phi), jets.pt * np.sin(jets.phi), jets.pt * np.sinh(jets.eta)
    e = np.sqrt(px**2 + py**2 + pz**2 + jets.mass**2)
    indexed = ak.zip({"x": px, "y": py, "z": pz, "e": e, "i": ak.local_index(px)})
    a, b = ak.unzip(ak.combinations(indexed, 2))
    mass = np.sqrt((a.e + b.e) ** 2 - (a.x + b.x) ** 2 - (a.y + b.y) ** 2 - (a.z + b.z) ** 2)
    p, q = ak.unzip(ak.combinations(ak.zip({"m": mass, "i": a.i, "j": b.i}), 2))
    cost = abs(p.m - q.m) if target is None else (p.m - target) ** 2 + (q.m - target) ** 2
    apart = (p.i != q.i) & (p.j != q.i) & (p.j != q.j)
    return p.m[ak.argmin(ak.where(apart, cost, np.inf), axis=1, keepdims=True)][:, 0]


def main() -> None:
    rng = np.random.default_rng(0)
    print_header("jets", "events", "pairing", "C++, µs an event", "awkward", "ratio")
    for least, most, n in ((4, 4, 200_000), (4, 6, 200_000), (4, 6, 2000), (8, 12, 10_000)):
        counts = rng.integers(least, most + 1, n)
        ranges = {"pt": (20, 300), "eta": (-2.5, 2.5), "phi": (-3.14, 3.14), "mass": (1, 20)}
        leaves = {name: rng.uniform(*ends, counts.sum()) for name, ends in ranges.items()}
        jets = ak.unflatten(ak.zip(leaves), counts)
        for name, target in (("equal_mass", None), ("chi2", 125.0)):
            ours, theirs = (
                partial(f, jets, target) for f in (kernels.best_two_pairs, with_awkward)
            )
            np.testing.assert_allclose(ours()[0].mass.to_numpy(), theirs().to_numpy(), rtol=1e-9)
            a, b = best_times({"ours": ours, "theirs": theirs}, 3).values()
            times = f"{1e6 * a / n:.2f}", f"{1e6 * b / n:.1f}", f"{b / a:.0f}×"
            print_row(f"{least} to {most}", f"{n:,}", name, *times)


if __name__ == "__main__":
    main()
