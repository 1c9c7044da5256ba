"""Bins of a score, chosen without the events that fill them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hepgrove.arrays import Array, Bools, Floats
from hepgrove.stats.groups import Groups
from hepgrove.stats.significance import asimov_significance
from hepgrove.stats.thresholds import (
    MIN_EFFECTIVE_BACKGROUND,
    MIN_SIGNAL_EFFICIENCY,
    Scan,
    best_cut,
)

# With less background in a bin, asymptotic formulae exclude too much: 1.9 events of signal over
# none, where the true limit is 3.
FEW_EVENTS = 10.0
_EFFICIENCIES = np.linspace(MIN_SIGNAL_EFFICIENCY, 1, 50)
_ABOVE_ALL = 1e30


@dataclass(frozen=True)
class Bins:
    """Expected events in each bin, from the highest scores down."""

    s: Floats
    s_variance: Floats  # From the size of the simulation.
    b: Floats
    b_variance: Floats
    shifts: Floats  # For each systematic, the uncertainty of b in each bin.
    shared: bool = False  # Whether a systematic moves all bins together.

    @classmethod
    def fill(
        cls, place: Array, is_signal: Bools, weights: Floats, groups: Groups, syst: float
    ) -> Self:
        def sums(values: Array) -> Floats:
            return np.bincount(place, values, place.max(initial=0) + 1).astype(np.float64)

        signal, background = weights * is_signal, weights * ~is_signal
        shifts = [size * sums(weights * members) for members, size in groups.uncertain()]
        b = sums(background)
        return cls(
            sums(signal), sums(signal**2), b, sums(background**2), np.stack([syst * b, *shifts])
        )

    @property
    def b_uncertainty(self) -> Floats:
        return np.asarray(np.sqrt(self.b_variance + np.sum(self.shifts**2, axis=0)))

    def scaled(self, factor: float) -> Self:
        """For another luminosity, with the same simulation."""
        return replace(
            self,
            s=factor * self.s,
            s_variance=factor**2 * self.s_variance,
            b=factor * self.b,
            b_variance=factor**2 * self.b_variance,
            shifts=factor * self.shifts,
        )

    def merged(self, least: float) -> Self:
        """Each bin with a background of `least` or less joins its neighbour."""
        starts, filled = [0], 0.0
        for position, own in enumerate(self.b):
            if (filled := filled + own) > least and self.b[position + 1 :].sum() > least:
                starts, filled = [*starts, position + 1], 0.0
        s, s_variance, b, b_variance, shifts = (
            np.add.reduceat(values, starts, axis=-1)
            for values in (self.s, self.s_variance, self.b, self.b_variance, self.shifts)
        )
        shared = self.shared and len(starts) > 1
        return type(self)(np.maximum(s, 0), s_variance, b, b_variance, shifts, shared)


def fold_edges(scans: Iterable[Scan], syst: float, n_bins: int) -> Floats:
    """For each fold, the falling thresholds between its bins.

    A fold with fewer repeats its last, so that the bulk of the background shares one bin.
    """
    found = [_best_edges(scan, syst, n_bins) for scan in scans]
    most = max(map(len, found))
    return np.array([[*own, *[own.min(initial=_ABOVE_ALL)] * (most - len(own))] for own in found])


def place_in_bins(scores: Floats, folds: Array, edges: Floats) -> Array:
    return np.asarray((scores[:, np.newaxis] < edges[folds]).sum(axis=1))


def _best_edges(scan: Scan, syst: float, n_bins: int) -> Floats:
    """The edges of up to `n_bins` bins, each within the floor, with the highest sum of Z²."""
    if len(scan.s) == 0 or scan.s[-1] <= 0:
        return np.zeros(0)
    reached = np.searchsorted(np.maximum.accumulate(scan.s), _EFFICIENCIES * scan.s[-1])
    # The floor may allow only a narrow range of top bins, which the efficiencies could miss.
    cut = np.flatnonzero(scan.thresholds == best_cut(scan, syst).threshold)
    ends = np.unique([*reached.clip(max=len(scan.s) - 1), *cut, len(scan.s) - 1])
    # Entry [i, j] is the bin from edge i to edge j, where edge 0 lies above all scores.
    s, b, variance, *shifts = (
        np.append(0, sums[ends]) - np.append(0, sums[ends])[:, np.newaxis]
        for sums in (scan.s, scan.b, scan.b_variance, *scan.shifts)
    )
    allowed = np.triu((b > 0) & (b**2 >= MIN_EFFECTIVE_BACKGROUND * variance), 1)
    with np.errstate(all="ignore"):
        error = np.sqrt(syst**2 + (variance + sum(shift**2 for shift in shifts)) / b**2)
    gain = np.where(allowed, asimov_significance(np.maximum(s, 0), b, error) ** 2, -np.inf)

    found, highest = np.zeros(0), gain[0, -1]
    best, paths = gain[0], np.zeros((len(gain), 0), dtype=np.intp)
    for _ in range(n_bins - 1):
        totals = best[:, np.newaxis] + gain
        before = totals.argmax(axis=0)
        best, paths = totals.max(axis=0), np.column_stack([paths[before], before])
        if best[-1] > highest:
            found, highest = scan.thresholds[ends[paths[-1] - 1]].astype(np.float64), best[-1]
    return found
