"""CWoLa hunting: in each window of mass, the template is the data of the sidebands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special, stats

from hepgrove.anomaly import ensemble
from hepgrove.anomaly.decorrelation import decorrelated, mass_resolution
from hepgrove.anomaly.excess import excess
from hepgrove.anomaly.records import Excess
from hepgrove.arrays import Array, Bools, Floats
from hepgrove.errors import HepgroveError

# Each fold is scored by a model of the folds before it. If folds trained each other's models, a
# fluctuation would be both learnt and counted, and p-values would come out too small.
FOLDS, FIRST_TESTED = 5, 2
MAX_WINDOWS = 200
_BINS, _STEP = 8, 2  # A window has this many bins, and slides by this many.
_NARROWEST_SIDEBAND, _TRAINED, _FITTED = 2, 8, 16  # Bins on either side.
_FEWEST_EXPECTED = 10
_FEWEST_IN_WINDOW = ensemble.FEWEST_EVENTS * FOLDS


@dataclass(frozen=True)
class Window:
    ends: tuple[float, float]
    edges: tuple[float, ...]  # Of the bins that are fitted.

    @classmethod
    def all_in(
        cls, mass: Floats, region: Sequence[float], limits: Sequence[float] | None
    ) -> list[Self]:
        """Windows as wide as `region` that have both sidebands, and enough events."""
        width = (region[1] - region[0]) / _BINS
        places = np.floor((mass.astype(np.float64) - region[0]) / width)
        if limits:
            low, high = (np.array(limits) - region[0]) / width
            first, last = int(np.ceil(low - 1e-9)), int(np.floor(high + 1e-9))
        else:
            first, last = _falling_part(places)
        if last - first > _STEP * MAX_WINDOWS:
            raise HepgroveError(f"that makes over {MAX_WINDOWS} windows: narrow 'mass_range'")

        def count(start: int, stop: int) -> int:
            return int(np.sum((places >= max(start, first)) & (places < min(stop, last))))

        found = []
        for start in range(first + _NARROWEST_SIDEBAND, last - _BINS - _NARROWEST_SIDEBAND + 1):
            stop = start + _BINS
            sides = count(start - _TRAINED, start), count(stop, stop + _TRAINED)
            if start % _STEP == 0 and min(count(start, stop), 2 * min(sides)) >= _FEWEST_IN_WINDOW:
                bins = np.arange(max(start - _FITTED, first), min(stop + _FITTED, last) + 1)
                ends = region[0] + width * start, region[0] + width * stop
                found.append(cls(ends, tuple((region[0] + width * bins).tolist())))
        if not found:
            raise HepgroveError(
                f"from {region[0] + first * width:g} to {region[0] + last * width:g}, no window of "
                f"width {_BINS * width:g} has {_FEWEST_IN_WINDOW} events and half as many in each "
                "sideband: give more events, or change 'mass_range' or 'signal_region'"
            )
        return found

    def holds(self, mass: Floats) -> Bools:
        return (mass >= self.ends[0]) & (mass < self.ends[1])


def _falling_part(places: Floats) -> tuple[int, int]:
    """From past the spectrum's peak, below which a trigger shapes it, to its last 2%."""
    if not len(places):
        return 0, 0
    values, counts = np.unique(places, return_counts=True)
    # The first peak, since a strong resonance may be higher. A flat top is left out whole.
    ahead = sliding_window_view(np.pad(counts, (0, _BINS // 2)), _BINS // 2 + 1)
    first = np.argmax((counts == ahead.max(axis=1)) & (counts >= counts.max() / 10))
    peak = values[first + np.flatnonzero(ahead[first] >= 0.95 * counts[first])[-1]]
    return int(peak) + 1, int(np.quantile(places[places >= peak], 0.98, method="lower")) + 1


def require_hidden_mass(x: Floats, mass: Floats, windows: Sequence[Window]) -> None:
    """No change to single features can hide a mass that follows from them together."""
    fitted = (mass >= windows[0].edges[0]) & (mass < windows[-1].edges[-1])
    resolution = mass_resolution(x[fitted], mass[fitted])
    if resolution < np.ptp(windows[0].ends) / 4:
        raise HepgroveError(
            f"the features give the mass to within {resolution:.3g}, so a cut could make a bump "
            "out of any background: drop one, such as a jet's pT"
        )


def training_folds(fold: int) -> Sequence[int]:
    return range(fold) if fold >= FIRST_TESTED else ()


def ranks(x: Floats, mass: Floats, window: Window, members: int, seed: int) -> Floats:
    """For each tested event, the share of its fold that scores as high. NaN for the others.

    The events must be in a random order, which also settles ties.
    """
    mass = mass.astype(np.float64)
    folds, found = np.arange(len(x)) % FOLDS, np.full(len(x), np.nan)
    fitted = (mass >= window.edges[0]) & (mass < window.edges[-1])
    reach = _TRAINED / _BINS * (window.ends[1] - window.ends[0])
    near = fitted & (mass > window.ends[0] - reach) & (mass <= window.ends[1] + reach)
    inside, x = window.holds(mass), x.copy()
    bins = np.searchsorted(window.edges, mass[fitted], "right") - 1
    x[fitted] = decorrelated(x[fitted], bins, ~inside[fitted], seed)
    for fold in (fold for fold in range(FOLDS) if training_folds(fold)):
        known = near & np.isin(folds, training_folds(fold))
        data, sides = known & inside, known & ~inside
        weights = _balancing(mass[sides], mass[data].mean())
        model = ensemble.train(
            x[data], x[sides], members, seed, template_weights=weights, threads=1
        )
        rows = np.flatnonzero(fitted & (folds == fold))
        order = np.argsort(-model.predict(x[rows], threads=1), kind="stable")
        found[rows[order]] = np.arange(1, len(rows) + 1) / len(rows)
    return found


def _balancing(sides: Floats, centre: float) -> Array:
    """Weights that give the sidebands the window's mean mass, so that trends with it cancel."""
    is_upper = sides > centre
    levers = np.bincount(is_upper, np.abs(sides - centre), 2)
    return np.asarray(1 / levers[is_upper.astype(int)])


def excesses(
    mass: Floats, found: Floats, window: Window, working_points: Sequence[float]
) -> list[Excess]:
    """Of the working points that leave enough events for the asymptotic formula."""
    tested = ~np.isnan(found)
    mass, found = mass[tested].astype(np.float64), found[tested]
    inside = window.holds(mass)
    fewest = min(inside.sum(), (~inside).sum())
    return [
        excess(mass, found <= share, np.array(window.edges), window.ends, share)
        for share in working_points
        if share * fewest >= _FEWEST_EXPECTED
    ]


def global_chance(found: Sequence[Excess]) -> tuple[float, float]:
    """Bonferroni's bound, which holds however the tests overlap, and its Z."""
    log_p = min(stats.norm.logsf(max(own.z for own in found)) + np.log(len(found)), 0)
    return float(np.exp(log_p)), max(float(-special.ndtri_exp(log_p)), 0.0)
