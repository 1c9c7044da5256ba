"""Weighted histograms."""

from collections.abc import Sequence
from typing import Any

import hist
import numpy as np

from hepgrove.arrays import Array

BINS = 40


def common_edges(samples: Sequence[Array]) -> Array:
    """Bins that cover nearly all of each sample; one per value for a small count."""
    finite = [kept for values in samples if len(kept := values[np.isfinite(values)])]
    limits = np.array([np.quantile(values, [0.001, 0.99]) for values in finite or [np.arange(2)]])
    low, high = float(limits[:, 0].min()), float(limits[:, 1].max())
    if high - low < BINS and all(np.all(values == np.round(values)) for values in finite):
        return np.arange(np.floor(low) - 0.5, np.ceil(high) + 1)
    return np.histogram_bin_edges([low, high], BINS)


def fill(edges: Array, values: Array, weights: Array, *, label: str = "") -> Any:
    """Events beyond the edges go into the first and last bin."""
    edges = edges.astype(np.float64)
    inside = values.astype(np.float64).clip(edges[0], np.nextafter(edges[-1], -np.inf))
    return hist.Hist.new.Variable(edges.tolist(), label=label).Weight().fill(inside, weight=weights)
