"""Discovery significance, CLs and upper limits, by a method that suits the counts."""

from dataclasses import replace
from functools import cache
from typing import TypeAlias

import numpy as np
from scipy.optimize import brentq

from hepgrove.arrays import Floats
from hepgrove.stats.binning import FEW_EVENTS, Bins
from hepgrove.stats.counts import Exact
from hepgrove.stats.workspace import Asymptotic

SIGMAS = np.array([-2.0, -1.0, 0.0, 1.0, 2.0])
Test: TypeAlias = Asymptotic | Exact


def usable(bins: Bins, *, shared: bool = False) -> Bins:
    """Without empty bins or, for a shared systematic, any that the asymptotic test cannot take."""
    return replace(bins, shared=shared).merged(FEW_EVENTS if shared else 0.0)


def hypothesis_test(bins: Bins) -> Test:
    return Asymptotic(bins) if bins.b.min() > FEW_EVENTS else Exact(bins)


def expected_cls(test: Test) -> float:
    """The median for the nominal signal, if there is only background."""
    return float(test.cls(1.0, np.zeros(1))[0])


def upper_limits(test: Test, bins: Bins, sigmas: Floats = SIGMAS) -> tuple[float, ...] | None:
    """The expected 95% CLs limits on the signal's strength, at each of `sigmas`.

    None if the simulation's error on the signal is too large for any strength to be excluded.
    """

    @cache
    def excess(log_strength: float) -> Floats:
        return np.log(np.maximum(test.cls(float(np.exp(log_strength)), sigmas), 1e-30) / 0.05)

    # Started from an estimate, so that no signal is too weak or too strong.
    low = high = float(
        np.log(2 / np.sqrt(np.sum(bins.s**2 / (1 + bins.b + bins.b_uncertainty**2))))
    )
    while excess(low).min() <= 0:
        low -= 0.7
    while excess(high).max() > 0:
        if (high := high + 0.7) > low + 8:
            return None
    return tuple(
        float(np.exp(brentq(lambda x, i=i: excess(x)[i], low, high, xtol=2e-4)))
        for i in range(len(sigmas))
    )
