"""From a score to the chance that a point is allowed."""

import numpy as np

from hepgrove.arrays import Array, Bools, Floats

_PARTS = 5


def curve(scores: Floats, allowed: Bools) -> tuple[Floats, Floats]:
    """Knots of a rising line: the share of allowed points among held-out points of similar score.

    Isotonic regression forms the groups. Each is given half a point of either kind, so that no
    finite sample claims certainty.
    """
    from scipy.optimize import isotonic_regression

    values, place, counts = np.unique(scores, return_inverse=True, return_counts=True)
    hits = np.bincount(place, allowed)
    starts = isotonic_regression(hits / counts, weights=counts).blocks[:-1]
    n, k = (np.add.reduceat(sums, starts) for sums in (counts, hits))
    middles = np.repeat(values, counts)[np.cumsum(n) - n // 2 - 1]
    # The half points can put small groups out of order.
    chances = isotonic_regression((k + 0.5) / (n + 1), weights=n).x
    return np.append(middles, middles[-1]), np.append(chances, chances[-1])


def cross_fitted(scores: Floats, allowed: Bools) -> Array:
    """Each point's chance, from a curve that was fitted without it."""
    chances, part = np.empty(len(scores)), np.arange(len(scores)) % _PARTS
    for own in (part == number for number in range(_PARTS)):
        chances[own] = np.interp(scores[own], *curve(scores[~own], allowed[~own]))
    return chances
