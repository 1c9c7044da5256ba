"""Pairing four or more jets, against awkward's combinations: python benchmarks/pairing.py"""

from functools import partial

import awkward as ak
import numpy as np
import vector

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


def with_vector(jets: ak.Array, target: float | None) -> ak.Array:
    """As most analyses write it."""
    a, b, c, d = ak.unzip(ak.combinations(vector.Array(jets), 4))
    splits = (a + b, c + d), (a + c, b + d), (a + d, b + c)
    m1, m2 = (ak.concatenate([split[k].mass for split in splits], axis=1) for k in (0, 1))
    cost = abs(m1 - m2) if target is None else (m1 - target) ** 2 + (m2 - target) ** 2
    return m1[ak.argmin(cost, axis=1, keepdims=True)][:, 0]


def main() -> None:
    rng = np.random.default_rng(0)
    print_header(
        "jets", "events", "pairing", "C++, µs an event", "over vector", "over tuned awkward"
    )
    for least, most, n in ((4, 4, 200_000), (4, 6, 200_000), (4, 6, 2000), (8, 12, 10_000)):
        counts = rng.integers(least, most + 1, n)
        ranges = {"pt": (20, 300), "eta": (-2.5, 2.5), "phi": (-3.14, 3.14), "mass": (1, 20)}
        leaves = {name: rng.uniform(*ends, counts.sum()) for name, ends in ranges.items()}
        jets = ak.unflatten(ak.zip(leaves), counts)
        for name, target in (("equal_mass", None), ("chi2", 125.0)):
            versions = kernels.best_two_pairs, with_vector, with_awkward
            ours, *others = contenders = [partial(own, jets, target) for own in versions]
            for other in others:
                np.testing.assert_allclose(ours()[0].mass.to_numpy(), other().to_numpy(), rtol=1e-6)
            own, *rest = best_times(dict(zip("abc", contenders, strict=True)), 3).values()
            times = f"{1e6 * own / n:.2f}", *(f"{seconds / own:.0f}×" for seconds in rest)
            print_row(f"{least} to {most}", f"{n:,}", name, *times)


if __name__ == "__main__":
    main()
