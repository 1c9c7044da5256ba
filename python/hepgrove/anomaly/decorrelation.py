"""Taking the mass out of features that give it away.

Trees can cut a slice of mass out of smooth background with a feature whose range moves with it,
such as a jet's pT. That looks just like a resonance.
"""

import numpy as np
from scipy import stats

from hepgrove.arrays import Array, Bools, Floats

_TAILS = (0.002, 0.01, 0.05, 0.2)
_QUANTILES = (*_TAILS, 0.4, 0.6, *(1 - share for share in reversed(_TAILS)))
_SLICE = 4  # Bins of mass.
# A feature gives the mass away if one of its ranges has under this share of its due in some slice,
# at this p. A milder dependence sculpts the spectrum so smoothly that the fit follows it.
_SHARE, _CHANCE = 1 / 3, 0.01
_MOST_EVENTS = 20_000


def mass_resolution(x: Floats, mass: Floats) -> float:
    """The root mean square error of the mass, as trees estimate it from the features."""
    import lightgbm

    x, mass = x[:_MOST_EVENTS], mass[:_MOST_EVENTS]
    params = {"num_threads": 1, "deterministic": True, "force_col_wise": True, "verbose": -1}
    booster = lightgbm.train(params, lightgbm.Dataset(x[::2].copy(), mass[::2].copy()))
    return float(np.std(booster.predict(x[1::2], num_threads=1) - mass[1::2]))


def decorrelated(x: Floats, bins: Array, is_sideband: Bools, seed: int) -> Floats:
    """Each feature that does so in the sidebands becomes its rank within its bin.

    That hides a signal that shows in this feature alone, but not one that also shows in another.
    """
    x, rng = x.copy(), np.random.default_rng(seed)
    counts = np.bincount(bins)
    for values in x.T:
        if _depends(values[is_sideband], bins[is_sideband] // _SLICE):
            # Ties and the steps between ranks are filled at random, or they would name the bin.
            places = np.lexsort((rng.random(len(x)), values, bins)).argsort()
            values[:] = (places - (counts.cumsum() - counts)[bins] + rng.random(len(x))) / counts[
                bins
            ]
    return x


def _depends(values: Floats, slices: Array) -> bool:
    edges = np.quantile(values, _QUANTILES, method="lower")
    # A value that many events share gets a range of its own.
    ranges = np.searchsorted(edges, values) + np.searchsorted(edges, values, "right")
    found = np.zeros((slices.max() + 1, 2 * len(edges) + 1))
    np.add.at(found, (slices, ranges), 1)
    expected = np.outer(found.sum(axis=1), found.sum(axis=0)) / len(values)
    return bool(np.any(stats.poisson.cdf(found, _SHARE * expected) < _CHANCE))
