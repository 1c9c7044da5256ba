"""How far two weighted distributions differ. Weights may be negative."""

import numpy as np

from hepgrove.arrays import Floats
from hepgrove.stats.thresholds import Scan


def roc_curve(scan: Scan) -> tuple[Floats, Floats]:
    """Signal and background efficiencies, from (0, 0) to (1, 1)."""
    return np.append(0, scan.s / scan.s[-1]), np.append(0, scan.b / scan.b[-1])


def roc_auc(scan: Scan) -> float:
    """The chance that a signal event scores above a background event, a tie counting half."""
    return float(np.trapezoid(*roc_curve(scan)))


def effective_count(weights: Floats) -> float:
    """The number of unweighted events that would have the same relative error."""
    variance = np.sum(weights**2)
    return float(np.sum(weights) ** 2 / variance) if variance else 0.0


def ks_test(a: Floats, a_weights: Floats, b: Floats, b_weights: Floats) -> tuple[float, float]:
    """The Kolmogorov-Smirnov distance, and its asymptotic p-value from the effective counts."""
    from scipy.special import kolmogorov

    is_a = np.arange(len(a) + len(b)) < len(a)
    scan = Scan.of(np.concatenate([a, b]), is_a, np.concatenate([a_weights, b_weights]))
    distance = float(np.abs(np.subtract(*roc_curve(scan))).max())
    n_a, n_b = effective_count(a_weights), effective_count(b_weights)
    return distance, float(kolmogorov(distance * np.sqrt(n_a * n_b / (n_a + n_b))))
