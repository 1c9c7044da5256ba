"""The box in two features where the data most exceed the template.

A tree splits on one feature at a time, and a small signal is lost in each projection among the
fluctuations of useless features. In the right pair it stands out.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from hepgrove.arrays import Array, Bools, Floats

BINS = 20
_WIDTHS = (1, 2, 3, 4, 6, 8, 11, 15, BINS)
_LOWS, _HIGHS = np.array([(a, a + w) for w in _WIDTHS for a in range(BINS - w + 1)]).T
_DAMPING = 10  # Events. It keeps a handful of them from looking significant.


@dataclass(frozen=True)
class Box:
    significance: float
    features: tuple[int, int]
    ranges: tuple[tuple[int, int], ...]  # Of each feature's bins: the first, and past the last.


@dataclass(frozen=True)
class Binned:
    """Events in bins of equal population."""

    edges: Floats  # By feature. A value goes into the bin below an edge that it equals.
    bins: Array  # By feature and event.
    is_data: Bools
    weights: Floats  # 1 for the data. The template's add up to as much.

    @classmethod
    def of(cls, x: Floats, is_data: Bools, weights: Floats) -> Self:
        edges = np.quantile(x, np.arange(1, BINS) / BINS, axis=0, method="lower").T
        bins = np.array(list(map(np.searchsorted, edges, x.T)), dtype=np.int16)
        return cls(edges, bins, is_data, weights / weights[is_data].mean())

    def best_pairs(self, n: int) -> list[tuple[int, int]]:
        boxes = [self.best_box(pair) for pair in combinations(range(len(self.bins)), 2)]
        return [box.features for box in sorted(boxes, key=lambda box: -box.significance)[:n]]

    def best_box(self, pair: tuple[int, int], rows: Array | slice = slice(None)) -> Box:
        cells = (self.is_data[rows] * np.int16(BINS) + self.bins[pair[0], rows]) * np.int16(BINS)
        cells += self.bins[pair[1], rows]
        counts = np.bincount(cells, self.weights[rows], 2 * BINS**2).reshape(2, BINS, BINS)
        sums = np.zeros((2, BINS + 1, BINS + 1), dtype=np.float32)
        sums[:, 1:, 1:] = counts.cumsum(axis=1).cumsum(axis=2)
        sums = sums[:, _HIGHS] - sums[:, _LOWS]
        template, data = sums[:, :, _HIGHS] - sums[:, :, _LOWS]
        z = (data - template) / np.sqrt(data + template + _DAMPING)
        best = np.unravel_index(z.argmax(), z.shape)
        return Box(float(z[best]), pair, tuple((_LOWS[i], _HIGHS[i]) for i in best))
