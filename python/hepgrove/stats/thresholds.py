"""Choosing a cut on a score, without using the events that it is quoted on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hepgrove.arrays import Array, Bools, Floats
from hepgrove.stats.groups import Groups, total_systematic
from hepgrove.stats.significance import asimov_significance

MIN_SIGNAL_EFFICIENCY = 0.02
# Without this floor the best cut lies just past the last heavy background event.
MIN_EFFECTIVE_BACKGROUND = 10.0


@dataclass(frozen=True)
class Scan:
    """The yields of ``score >= threshold`` for every distinct score, from the highest down."""

    thresholds: Floats
    s: Floats
    b: Floats
    b_variance: Floats
    shifts: tuple[Floats, ...] = ()  # The uncertainty of b from each group's own systematic.

    @classmethod
    def of(
        cls, scores: Floats, is_signal: Bools, weights: Floats, groups: Groups | None = None
    ) -> Self:
        order = np.argsort(-scores, kind="stable")
        scores, is_signal, weights = scores[order], is_signal[order], weights[order]
        last_of_tie = np.flatnonzero(np.diff(scores, append=-np.inf))
        background = np.where(is_signal, 0.0, weights)
        return cls(
            scores[last_of_tie],
            np.cumsum(weights - background)[last_of_tie],
            np.cumsum(background)[last_of_tie],
            np.cumsum(background**2)[last_of_tie],
            tuple(
                size * np.cumsum(weights * members[order])[last_of_tie]
                for members, size in (groups.uncertain() if groups else ())
            ),
        )

    def z(self, syst: float, at: Array) -> Floats:
        variance = sum(shift[at] ** 2 for shift in self.shifts)
        total = total_systematic(self.b[at], syst, variance)
        return np.asarray(asimov_significance(self.s[at], self.b[at], total))

    @property
    def keeps_signal(self) -> Bools:
        return (self.s > 0) & (self.s >= MIN_SIGNAL_EFFICIENCY * self.s[-1:]) & (self.b > 0)

    @property
    def above_floor(self) -> Bools:
        # The slack lets ten equal weights count as ten, whatever the rounding.
        return self.b**2 >= MIN_EFFECTIVE_BACKGROUND * (1 - 1e-9) * self.b_variance


@dataclass(frozen=True)
class Cut:
    threshold: float | None  # None if no cut qualifies: every event is kept.
    set_by_floor: bool  # A cut with too few background events would have looked better.


def best_cut(scan: Scan, syst: float) -> Cut:
    """The highest Z among cuts that keep enough signal and enough simulated background."""
    candidates = np.flatnonzero(scan.keeps_signal)
    z = scan.z(syst, candidates)
    allowed = scan.above_floor[candidates]
    if not allowed.any():
        return Cut(None, len(candidates) > 0)
    best = candidates[allowed][z[allowed].argmax()]
    return Cut(float(scan.thresholds[best]), not allowed[z.argmax()])


def scans_without(
    scores: Floats,
    is_signal: Bools,
    weights: Floats,
    folds: Array,
    n_folds: int,
    groups: Groups | None,
) -> Iterator[Scan]:
    """For each fold, the scan of the other folds, scaled up to the whole."""
    for fold in range(n_folds):
        others = folds != fold
        scaled = weights[others] * n_folds / (n_folds - 1)
        yield Scan.of(scores[others], is_signal[others], scaled, groups and groups[others])


def fold_cuts(
    scores: Floats,
    is_signal: Bools,
    weights: Floats,
    folds: Array,
    *,
    n_folds: int,
    systematics: Sequence[float],
    groups: Groups | None = None,
) -> dict[float, list[Cut]]:
    """For each systematic, each fold's cut, chosen on the other folds."""
    cuts: dict[float, list[Cut]] = {syst: [] for syst in systematics}
    for scan in scans_without(scores, is_signal, weights, folds, n_folds, groups):
        for syst, chosen in cuts.items():
            chosen.append(best_cut(scan, syst))
    return cuts


def passes(scores: Floats, folds: Array, cuts: Sequence[Cut]) -> Bools:
    """Apply each fold's cut to its own events."""
    thresholds = np.array([-np.inf if cut.threshold is None else cut.threshold for cut in cuts])
    return np.asarray(scores >= thresholds[folds])


def threshold_for_yield(scan: Scan, s: float, b: float) -> float:
    """The one threshold whose signal yield is nearest `s`; among equals, by the background's."""
    distance = np.abs(scan.s - s)
    nearest = np.flatnonzero(distance == distance.min())
    return float(scan.thresholds[nearest[np.abs(scan.b[nearest] - b).argmin()]])
