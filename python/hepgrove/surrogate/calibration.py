"""From a score to the chance that a point is allowed, fitted to held-out points."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import optimize, special

from hepgrove.arrays import Array, Bools, Floats

Curve: TypeAlias = tuple[Floats, Floats]  # The knots of a line: scores, and their chances.
Calibrator: TypeAlias = Callable[[Floats, Bools], Curve]
_PARTS = 5
_LOG_ODDS = np.linspace(-12, 12, 97)


def by_shares(scores: Floats, allowed: Bools) -> Curve:
    """The paper's way: the share of allowed points among those of similar score.

    Isotonic regression forms the groups. Each is given half a point of either kind, so that no
    finite sample claims certainty.
    """
    values, place, counts = np.unique(scores, return_inverse=True, return_counts=True)
    hits = np.bincount(place, allowed)
    starts = optimize.isotonic_regression(hits / counts, weights=counts).blocks[:-1]
    n, k = (np.add.reduceat(sums, starts) for sums in (counts, hits))
    middles = np.repeat(values, counts)[np.cumsum(n) - n // 2 - 1]
    # The half points can put small groups out of order.
    chances = optimize.isotonic_regression((k + 0.5) / (n + 1), weights=n).x
    return np.append(middles, middles[-1]), np.append(chances, chances[-1])


def logistic(scores: Floats, allowed: Bools) -> Curve:
    """A line in the log-odds, between a floor and a ceiling that wrong labels would set.

    Its few parameters place the border between the answers more steadily than shares do.
    """
    margins = special.logit(scores.astype(np.float64)).clip(*_LOG_ODDS[[0, -1]])
    least = 0.5 / (len(scores) + 1)

    def chances(parameters: Array, at: Floats) -> Floats:
        slope, shift, floor, gap = parameters
        return np.asarray(floor + (1 - floor - gap) * special.expit(slope * at + shift))

    def loss(parameters: Array) -> float:
        found = chances(parameters, margins)
        # Half a wrong point at each end keeps a small sample from claiming certainty.
        prior = 0.5 * np.log(parameters[2:]).sum() - 0.5 * np.log(parameters[0]) ** 2
        return float(-np.log(np.where(allowed, found, 1 - found)).sum() - prior)

    bounds = [(0.01, 20), (-10, 10), (least, 0.49), (least, 0.49)]
    start = [1, 0, least + 0.01, least + 0.01]
    best = optimize.minimize(loss, start, method="Nelder-Mead", bounds=bounds).x
    return special.expit(_LOG_ODDS), chances(best, _LOG_ODDS)


def cross_fitted(calibrator: Calibrator, scores: Floats, allowed: Bools) -> Array:
    """Each point's chance, from a curve that was fitted without it."""
    chances, part = np.empty(len(scores)), np.arange(len(scores)) % _PARTS
    for own in (part == number for number in range(_PARTS)):
        chances[own] = np.interp(scores[own], *calibrator(scores[~own], allowed[~own]))
    return chances
