"""Public functions on small and large random inputs: python benchmarks/functions.py"""

from collections.abc import Callable
from typing import Any

import awkward as ak
import numpy as np

from hepgrove import asimov_significance, kernels, objects
from hepgrove.stats import thresholds
from hepgrove.stats.groups import Groups
from timing import best_times, print_header, print_row

SIZES = 100, 500_000


def calls(n: int) -> dict[str, Callable[[], Any]]:
    rng = np.random.default_rng(n)

    def collection(least: int, most: int) -> ak.Array:
        total = (counts := rng.integers(least, most + 1, n)).sum()
        ranges = {"PT": (20, 300), "Eta": (-2.5, 2.5), "Phi": (-3.14, 3.14), "Mass": (0, 10)}
        leaves = {name: rng.uniform(*ends, total).astype("f") for name, ends in ranges.items()}
        leaves["BTag"] = rng.integers(2, size=total)
        return ak.unflatten(ak.zip(leaves), counts)

    jets, b_jets, leptons = collection(2, 6), collection(2, 4), collection(3, 3)
    leptons = kernels.merge(ak.with_field(leptons, (-1) ** ak.local_index(leptons), "Charge"))
    one, a, b, met = collection(1, 1), jets[:, 0], jets[:, 1], collection(1, 1)[:, 0]
    is_signal, weights, folds = rng.random(n) < 0.3, rng.exponential(size=n), np.arange(n) % 5
    scored = np.float32(rng.normal(size=n) + is_signal), is_signal, weights, folds
    options = {"n_folds": 5, "systematics": (0, 0.1, 0.2), "groups": Groups.plain(is_signal)}
    return {
        "accepted": lambda: objects.accepted(jets, pt=50, eta=2),
        "tagged": lambda: objects.tagged(jets, "BTag"),
        "merge": lambda: kernels.merge(jets, b_jets),
        "delta_r": lambda: kernels.delta_r(a, b),
        "delta_phi": lambda: kernels.delta_phi(a, b),
        "invariant_mass": lambda: kernels.invariant_mass(a, b),
        "transverse_mass": lambda: kernels.transverse_mass(a, met),
        "min_delta_r": lambda: kernels.min_delta_r(jets),
        "count_sfos": lambda: kernels.count_sfos(leptons),
        "best_pair": lambda: kernels.best_pair(jets, 80.4),
        "best_two_pairs": lambda: kernels.best_two_pairs(jets),
        "clean": lambda: kernels.clean(jets, leptons),
        "mt2": lambda: kernels.mt2(a, b, met),
        "trilepton_features": lambda: kernels.trilepton_features(leptons, jets, met),
        "stop_features": lambda: kernels.stop_features(one, b_jets, jets, met),
        "dihiggs_features": lambda: kernels.dihiggs_features(b_jets, jets, met),
        "asimov_significance": lambda: asimov_significance(weights, 10 * weights, 0.1),
        "fold_cuts": lambda: thresholds.fold_cuts(*scored, **options),
    }


def main() -> None:
    small, large = (best_times(calls(n), 3) for n in SIZES)
    print_header("function", f"{SIZES[0]} events, ms", f"{SIZES[1]:,} events, µs each")
    for name in small:
        print_row(f"`{name}`", f"{1e3 * small[name]:.2f}", f"{1e6 * large[name] / SIZES[1]:.2f}")


if __name__ == "__main__":
    main()
