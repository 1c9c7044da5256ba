"""MT2W as one would write it in NumPy: raise the top mass until it fits, then bisect.

All events go through each step together, and leave once they are done.
"""

from typing import Any

import numpy as np

W2, STEP, LARGEST = 80.379**2, 0.5, 500.0
COS, SIN = (f(np.linspace(0, 2 * np.pi, 12, endpoint=False))[:, None] for f in (np.cos, np.sin))


def mt2w(lepton: Any, own: Any, other: Any, missing: Any) -> Any:
    def transverse(p: Any) -> Any:
        return p["pt"] * np.cos(p["phi"] - lepton["phi"]), p["pt"] * np.sin(
            p["phi"] - lepton["phi"]
        )

    sine, cosine = 1 / np.cosh(lepton["eta"]), np.tanh(lepton["eta"])
    (bx, by), bz, own2 = transverse(own), own["pt"] * np.sinh(own["eta"]), own["mass"].clip(0) ** 2
    jet = np.sqrt(own2 + bx**2 + by**2 + bz**2) - bx * sine - bz * cosine
    nu = W2 * sine / (2 * lepton["pt"])
    least2 = W2 + own2 + 2 * lepton["pt"] / sine * jet + nu / jet * own2
    centre = nu / jet * (bx * cosine - bz * sine), nu / jet * by
    others = *transverse(other), other["mass"].clip(0) ** 2, *transverse(missing)
    state = np.stack([sine, cosine, nu, nu / jet, least2, *centre, *others])

    high = np.maximum(np.sqrt(least2), np.sqrt(W2) + other["mass"].clip(0)) + 1e-6
    low, active = high.copy(), np.flatnonzero(high < LARGEST)
    while len(active := active[~fits(high[active], *state[:, active])]):
        low[active] = high[active]
        high[active] += STEP
        active = active[high[active] < LARGEST]
    for _ in range(8):
        works = fits(middle := (low + high) / 2, *state)
        low, high = np.where(works, low, middle), np.where(works, middle, high)
    return high


def fits(mass: Any, *state: Any) -> Any:
    """At this mass the neutrino lies on a circle, on which the other top's limit is a quadratic."""
    sine, cosine, nu, ratio, least2, kx, ky, px, py, m2, mx, my = state
    radius, lean, gap = np.sqrt(ratio * (mass**2 - least2)), sine / nu, (mass**2 - W2 - m2) / 2
    q = mx - kx * cosine - lean * (kx**2 + ky**2 + radius**2 - nu**2) / 2, my - ky
    u, v = (radius * (cosine + lean * kx), 0), (radius * lean * ky, radius)
    e2 = m2 + px**2 + py**2

    def excess(cos: Any, sin: Any) -> Any:
        x, y = q[0] - u[0] * cos - v[0] * sin, q[1] - v[1] * sin
        return e2 * (W2 + x * x + y * y) - (gap + px * x + py * y) ** 2

    # Its Fourier series ends at the second term; Newton's method finds its minimum.
    values = excess(COS, SIN)
    a1, b1, a2, b2 = ((values * f).mean(0) * 2 for f in (COS, SIN, COS**2 - SIN**2, 2 * COS * SIN))
    angle = values.argmin(axis=0) * np.pi / 6
    for _ in range(3):
        c, s = np.cos(angle), np.sin(angle)
        c2, s2 = c * c - s * s, 2 * c * s
        slope = b1 * c - a1 * s + 2 * (b2 * c2 - a2 * s2)
        angle -= (slope / np.abs(a1 * c + b1 * s + 4 * (a2 * c2 + b2 * s2))).clip(-0.5, 0.5)
    return excess(np.cos(angle), np.sin(angle)) <= 0
