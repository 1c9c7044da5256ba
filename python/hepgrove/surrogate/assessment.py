"""The diagnostics of the SUSY-AI paper, as numbers."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from hepgrove.arrays import Bools, Floats
from hepgrove.errors import HepgroveError, resolve
from hepgrove.stats import separation
from hepgrove.stats.thresholds import Scan
from hepgrove.surrogate.points import Labelled
from hepgrove.surrogate.records import Level

LEVELS = (0.5, 0.68, 0.9, 0.95, 0.98, 0.99)


def levels(truth: Bools, scores: Floats, chances: Floats) -> tuple[Level, ...]:
    """`chances` are those of being allowed."""

    def mean(flags: Bools) -> float | None:
        return float(flags.mean()) if len(flags) else None

    found = []
    for level in LEVELS:
        sure = np.maximum(chances, 1 - chances) >= level
        own, said, n = truth[sure], chances[sure] >= 0.5, int(sure.sum())
        # With one point more of each kind, so that a small set without a mistake has an error.
        smoothed = (np.sum(own == said) + 1) / (n + 2)
        both = own.any() and not own.all()
        found.append(
            Level(
                confidence=level,
                points=n,
                share=n / len(truth),
                accuracy=mean(own == said),
                accuracy_error=np.sqrt(smoothed * (1 - smoothed) / n) if n else None,
                true_positive_rate=mean(said[own]),
                false_positive_rate=mean(said[~own]),
                auc=separation.roc_auc(Scan.of(scores[sure], own, np.ones(n))) if both else None,
            )
        )
    return tuple(found)


def projections(points: Labelled, asked: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """The pairs ``a,b`` that are asked for, or those of the three most telling parameters."""
    pairs = []
    for text in asked:
        first, _, second = (part.strip() for part in text.partition(","))
        if not second:
            raise HepgroveError(f"--plane takes two parameters, like M1,M2, not '{text}'")
        pairs.append(tuple(resolve(name, points.names, "parameter") for name in (first, second)))
    varying = [i for i, values in enumerate(points.x.T) if np.ptp(values) > 0]
    telling = sorted(varying, key=lambda i: -_contrast(points.x[:, i], points.allowed))[:3]
    chosen = pairs or combinations((points.names[i] for i in sorted(telling)), 2)
    return tuple((first, second) for first, second in chosen)


def _contrast(values: Floats, allowed: Bools) -> float:
    """The variance of the allowed share between the parameter's deciles."""
    place = np.searchsorted(np.quantile(values, np.arange(1, 10) / 10), values)
    return float(np.var((np.bincount(place, allowed) / np.maximum(np.bincount(place), 1))[place]))
