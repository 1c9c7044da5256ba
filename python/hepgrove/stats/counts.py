"""Tests that hold at any count, from the distribution of the likelihood ratio itself.

A bin's count is Poisson around a mean whose uncertainty is a gamma distribution: a negative
binomial. The bins are independent, so the distributions of their log-likelihood ratios convolve.
"""

from functools import reduce
from typing import Any

import numpy as np
from scipy import stats

from hepgrove.arrays import Array, Floats
from hepgrove.stats.binning import Bins

_COUNTS = 600  # A wider range of counts is taken in steps.
_GRID = 4000
_TINY = 1e-300


class Exact:
    def __init__(self, bins: Bins) -> None:
        self._bins = bins

    def discovery(self) -> float:
        """The significance of the median outcome if the signal is there, up to 37."""
        without, with_signal = self._distributions(1.0)
        median = np.searchsorted(with_signal.cumsum(), 0.5)
        return float(stats.norm.isf(np.clip(without[median:].sum(), _TINY, 0.5)))

    def cls(self, strength: float, sigmas: Floats) -> Floats:
        """The CLs of background-only data that lie `sigmas` above their median."""
        without, with_signal = (found.cumsum() for found in self._distributions(strength))
        outcomes = np.searchsorted(without, stats.norm.cdf(sigmas))
        return np.asarray(np.minimum(with_signal[outcomes] / without[outcomes], 1))

    def _distributions(self, strength: float) -> tuple[Array, Array]:
        """Of the log-likelihood ratio on one grid: without signal, and with it."""
        bins, variance = self._bins, self._bins.b_uncertainty**2
        means = np.column_stack([bins.b, bins.b + strength * bins.s])
        variances = np.column_stack([variance, variance + strength**2 * bins.s_variance])
        found = list(map(_one_bin, means, variances))
        step = sum(np.ptp(ratios) for ratios, _ in found) / _GRID or 1.0
        places = [np.rint((ratios - ratios.min()) / step).astype(np.intp) for ratios, _ in found]
        without, with_signal = (
            reduce(
                np.convolve, [np.bincount(at, f[1][i]) for at, f in zip(places, found, strict=True)]
            )
            for i in (0, 1)
        )
        return without, with_signal


def _one_bin(means: Floats, variances: Floats) -> tuple[Floats, list[Floats]]:
    """The log-likelihood ratio of each range of counts, and its chance under both hypotheses."""
    variances = np.maximum(variances, 1e-7 * means)
    shapes = means**2 / variances, means / (means + variances)
    widths = np.sqrt(means + variances)
    low, high = max((means - 8 * widths).min(), 0), (means + 8 * widths).max() + 10
    # Dense around each mean, however far apart they are.
    around = [
        np.linspace(m - 8 * w, m + 8 * w, _COUNTS // 3) for m, w in zip(means, widths, strict=True)
    ]
    tops = np.concatenate([np.linspace(low, high, _COUNTS // 3), *around])
    tops = np.unique(np.floor(tops.clip(low, high)))
    middles = (tops + np.append(tops[0], tops[:-1] + 1)) / 2
    without, with_signal = zip(*shapes, strict=True)
    ratios = np.subtract(
        *(stats.nbinom.logpmf(np.rint(middles), *h) for h in (with_signal, without))
    )
    return ratios, [_chances(tops, shape) for shape in (without, with_signal)]


def _chances(tops: Array, shape: Any) -> Floats:
    """Each tail is taken from its own side, where it keeps its digits. The ends hold the rest."""
    below = np.concatenate([[0], stats.nbinom.cdf(tops[:-1], *shape), [1]])
    above = np.concatenate([[1], stats.nbinom.sf(tops[:-1], *shape), [0]])
    return np.where(below[1:] < 0.5, np.diff(below), -np.diff(above))
