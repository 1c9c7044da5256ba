"""The excess in a window of mass, over a fit to its sidebands.

What is fitted is the share of events that pass, not their number. The shape of the spectrum then
drops out, turn-on and all, and only the cut's own dependence on the mass is left.
"""

import numpy as np
from scipy import special, stats

from hepgrove.anomaly.records import Excess
from hepgrove.arrays import Array, Bools, Floats

_DEGREE = 2
_RIDGE = 1e-4  # Keeps a fit to empty bins finite.
# The Gaussian constraint on the curvature, per window squared. A free one would follow any peak.
_CURVATURE = 0.3


def excess(
    mass: Floats, passes: Bools, edges: Floats, window: tuple[float, float], working_point: float
) -> Excess:
    """The likelihood ratio of one more parameter: a step in the log-odds within the window."""
    bins = np.searchsorted(edges, mass, "right") - 1
    events, passing = (np.bincount(own, minlength=len(edges) - 1) for own in (bins, bins[passes]))
    centres = (edges[1:] + edges[:-1]) / 2
    inside = (centres > window[0]) & (centres < window[1])
    smooth = np.vander((centres - np.mean(window)) / np.ptp(window), _DEGREE + 1)

    _, _, without = _fit(smooth, events, passing)
    stepped, _, with_step = _fit(np.column_stack([smooth, inside]), events, passing)
    sides, covariance, deviance = _fit(smooth[~inside], events[~inside], passing[~inside])
    shares = special.expit(smooth @ sides)
    slope = (events * shares * (1 - shares) * inside) @ smooth
    quality = deviance / max(int(np.count_nonzero(events[~inside])) - _DEGREE - 1, 1)
    # Sidebands that the curve does not describe count against the excess.
    z = np.sign(stepped[-1]) * np.sqrt(max(without - with_step, 0) / max(quality, 1))
    return Excess(
        window=window,
        working_point=working_point,
        observed=passing[inside].sum(),
        expected=(events * shares)[inside].sum(),
        expected_error=np.sqrt(slope @ covariance @ slope),
        z=z,
        p=stats.norm.sf(z),
        fit_quality=quality,
        edges=edges.tolist(),
        events=events.tolist(),
        passing=passing.tolist(),
        fitted=(events * shares).tolist(),
    )


def _fit(terms: Floats, events: Array, passing: Array) -> tuple[Floats, Floats, float]:
    """Logistic regression by Newton's method: the parameters, their covariance, the deviance."""
    ridge = np.full(terms.shape[1], _RIDGE)
    ridge[0] = _CURVATURE**-2

    def deviance(parameters: Floats) -> float:
        shares = special.expit(terms @ parameters)
        both = np.array([passing, events - passing]), events * np.array([shares, 1 - shares])
        return 2 * float(special.kl_div(*both).sum()) + float(ridge @ parameters**2)

    parameters = np.zeros(terms.shape[1])
    for _ in range(200):
        shares = special.expit(terms @ parameters)
        curvature = (terms.T * events * shares * (1 - shares)) @ terms
        covariance = np.linalg.inv(curvature + np.diag(ridge))
        step = covariance @ (terms.T @ (passing - events * shares) - ridge * parameters)
        while deviance(parameters + step) > deviance(parameters) + 1e-9:
            step /= 2
        parameters = parameters + step
        if np.abs(step).max() < 1e-8:
            break
    return parameters, covariance, deviance(parameters)
