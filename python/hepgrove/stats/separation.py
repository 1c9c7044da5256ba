"""How far two weighted distributions differ. Weights may be negative."""

import numpy as np

from hepgrove.arrays import Bools, Floats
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


def ks_distance(values: Floats, is_signal: Bools, weights: Floats) -> float:
    """The largest difference between the two classes' cumulative distributions."""
    return float(np.abs(np.subtract(*roc_curve(Scan.of(values, is_signal, weights)))).max())


def correlations(x: Floats, weights: Floats) -> Floats:
    """Pearson's, between columns, each pair over the rows where both are known. NaN if constant."""
    known = np.isfinite(x)
    ones, filled = known.astype(np.float64), np.where(known, x, 0).astype(np.float64)
    first = filled[known.argmax(axis=0), np.arange(x.shape[1])] if len(x) else 0
    values = (filled - first) * ones  # Centred roughly, so that the variance does not cancel.
    with np.errstate(all="ignore"):
        total = (ones.T * weights) @ ones
        mean, square = ((values.T**power * weights) @ ones / total for power in (1, 2))
        spread = np.sqrt(square - mean**2)
        found = ((values.T * weights) @ values / total - mean * mean.T) / (spread * spread.T)
    return np.where(np.isfinite(found), found, np.nan)


def ks_test(a: Floats, a_weights: Floats, b: Floats, b_weights: Floats) -> tuple[float, float]:
    """The Kolmogorov-Smirnov distance, and its asymptotic p-value from the effective counts."""
    from scipy.special import kolmogorov

    is_a = np.arange(len(a) + len(b)) < len(a)
    distance = ks_distance(np.concatenate([a, b]), is_a, np.concatenate([a_weights, b_weights]))
    n_a, n_b = effective_count(a_weights), effective_count(b_weights)
    return distance, float(kolmogorov(distance * np.sqrt(n_a * n_b / (n_a + n_b))))


def ks_distances(x: Floats, is_signal: Bools, weights: Floats) -> list[float]:
    """Of each column. A missing value counts as lower than any other."""
    lowest = float(np.finfo(np.float32).min)
    return [
        ks_distance(np.nan_to_num(c, nan=lowest).astype(float), is_signal, weights) for c in x.T
    ]
