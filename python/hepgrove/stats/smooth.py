"""The significance of a soft cut, which keeps the share sigmoid(margin) of an event."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepgrove.arrays import Array, Bools, Floats
from hepgrove.stats.groups import Groups, total_systematic
from hepgrove.stats.significance import asimov_significance
from hepgrove.stats.thresholds import Scan

_BINS = 128
_STEP = 1e-4  # Relative, for the derivatives of Z.
_LARGEST_EXPONENT = 60.0


def sigmoid(margins: Floats) -> Floats:
    """In place on one copy: SciPy's is several times slower on float32."""
    found = np.minimum(-margins, _LARGEST_EXPONENT)
    np.exp(found, out=found)
    found += 1
    return np.reciprocal(found, out=found)


@dataclass(frozen=True)
class SmoothZ:
    """Z as a differentiable function of the events' margins. The weights are expected events."""

    is_signal: Bools
    weights: Floats
    groups: Groups
    syst: float

    @cached_property
    def _terms(self) -> Floats:
        """What each event adds to s, to b, and to the uncertainty of each group that has one."""
        shares = [members * size for members, size in self.groups.uncertain()]
        return np.asarray(np.stack([self.is_signal, ~self.is_signal, *shares]) * self.weights)

    @cached_property
    def _single_terms(self) -> Floats:
        return self._terms.astype(np.float32)

    def _z(self, sums: Floats) -> Floats:
        syst = total_systematic(sums[1], self.syst, sum(shift**2 for shift in sums[2:]))
        return np.asarray(asimov_significance(sums[0], sums[1], syst))

    def value(self, margins: Floats) -> float:
        return float(self._z(self._terms @ sigmoid(margins)))

    def loss_gradient(self, margins: Floats) -> Floats:
        """The derivative of 1/Z by each margin, in the precision of `margins`."""
        terms = self._single_terms if margins.dtype == np.float32 else self._terms
        kept = sigmoid(margins)
        sums = (terms @ kept).astype(np.float64)
        steps = _STEP * np.abs(sums) + np.finfo(np.float32).tiny
        moves = np.diag(steps)
        up, down = 1 / self._z(sums[:, None] + np.hstack([moves, -moves])).reshape(2, -1)
        gradient = ((up - down) / (2 * steps)).astype(margins.dtype) @ terms
        gradient *= kept
        gradient *= np.subtract(1, kept, out=kept)
        return np.asarray(gradient)

    def best(self, margins: Floats, *, width: float = 1.0) -> tuple[float, float]:
        """The highest Z of a cut that keeps sigmoid((margin - offset) / width), and its offset.

        The floor of a hard cut holds here too. It makes models of any scale comparable, and is far
        less noisy than the best hard cut.
        """
        low, high = float(margins.min()), float(margins.max())
        size = (high - low) / (_BINS - 1) or 1.0
        bins = ((margins - low) / size + 0.5).astype(np.intp)
        centres = low + size * np.arange(_BINS)
        # The last offset keeps everything.
        offsets = np.append(centres[::-1], low - 10 * width)
        kept = sigmoid(np.subtract.outer(centres / width, offsets / width, dtype=np.float32))

        def binned(values: Array) -> Array:
            return np.bincount(bins, values, _BINS)

        kept = kept.astype(np.float64)
        sums = np.array([binned(term) for term in self._terms]) @ kept
        scan = Scan(offsets, sums[0], sums[1], binned(self._terms[1] ** 2) @ kept**2)
        allowed = scan.keeps_signal & scan.above_floor
        allowed[-1] = True
        z = np.where(allowed, np.fmax(self._z(sums), 0), -np.inf)
        return float(z.max()), float(offsets[z.argmax()])
