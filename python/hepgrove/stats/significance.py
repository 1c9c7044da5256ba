"""The median discovery significance of a counting experiment."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepgrove.arrays import Floats
from hepgrove.errors import HepgroveError

# 2 (-u)^n / ((n + 1)(n + 2)), highest power first: exact to double precision below _SMALL.
_SERIES = [2 * (-1) ** n / ((n + 1) * (n + 2)) for n in reversed(range(9))]
_SMALL = 0.02


def asimov_significance(s: ArrayLike, b: ArrayLike, syst: ArrayLike = 0.0) -> Any:
    """The Asimov significance of `s` signal events over `b` background events.

    Parameters
    ----------
    s, b
        Expected yields. All three arguments broadcast.
    syst
        The relative uncertainty of the background: 0.1 for 10%.

    Returns
    -------
    A float, or an array. It is NaN where ``b <= 0`` or ``s + b < 0``, which have no significance,
    and negative for a deficit.

    Notes
    -----
    The usual formula is a difference of two logarithms, and loses every digit for s << b or a tiny
    systematic. Here it is the sum of two Poisson deviances, of the signal region and of the
    control measurement that the systematic stands for. Both are positive, so nothing cancels.
    """
    s, b, syst = (np.asarray(value, dtype=np.float64) for value in (s, b, syst))
    if (syst < 0).any():
        raise HepgroveError("syst is a relative uncertainty, and cannot be negative")
    with np.errstate(all="ignore"):
        ratio = syst**2 * b  # The systematic's variance over the Poisson variance.
        residual = s / (1 + ratio)
        absorbed = residual * ratio  # What a fit without signal adds to the background.
        fitted = b + absorbed
        own, control = _deviance(np.array([residual, -absorbed]) / fitted)
        z = residual * np.sqrt((own + ratio * control) / fitted)
        return np.where((b > 0) & (s + b >= 0), z, np.nan)[()]


def _deviance(u: Floats) -> Floats:
    """2 ((1 + u) ln(1 + u) - u) / u², which is 1 at u = 0."""
    found: Floats = 2 * (np.where(u > -1, (1 + u) * np.log1p(u), 0) - u) / u / u
    if (small := np.abs(u) < _SMALL).any():
        found[small] = np.polyval(_SERIES, u[small])
    return found


def slopes(s: float, b: float, syst: float) -> tuple[float, float]:
    """The derivatives of Z by s and by b. The systematic stays relative."""
    ds, db = 1e-6 * (abs(s) or b), 1e-6 * b
    z = asimov_significance([s + ds, s - ds, s, s], [b, b, b + db, b - db], syst)
    return (z[0] - z[1]) / (2 * ds), (z[2] - z[3]) / (2 * db)


def significance_error(s: float, s_error: float, b: float, b_error: float, syst: float) -> float:
    """Propagate independent errors of s and b to first order."""
    by_s, by_b = slopes(s, b, syst)
    return float(np.hypot(by_s * s_error, by_b * b_error))
