"""MT2 and MT2W by brute force, straight from their definitions."""

import numpy as np

W_MASS = 80.379


def momentum(p):
    pz = p["pt"] * np.sinh(p["eta"])
    energy = np.sqrt(p["pt"] ** 2 + pz**2 + max(p.get("mass", 0), 0) ** 2)
    return np.array([energy, p["pt"] * np.cos(p["phi"]), p["pt"] * np.sin(p["phi"]), pz])


def mt_squared(visible, qx, qy, invisible_mass):
    _, px, py, _ = momentum(visible)
    mass = max(visible.get("mass", 0), 0)
    energies = np.sqrt((mass**2 + px**2 + py**2) * (invisible_mass**2 + qx**2 + qy**2))
    return mass**2 + invisible_mass**2 + 2 * (energies - px * qx - py * qy)


def mt2(a, b, missing, invisible_mass):
    """The function is convex, so a search along x of the least value along y finds its minimum."""
    _, x, y, _ = momentum(missing)

    def least(function, shape):
        low, high = np.full(shape, -16.0), np.full(shape, 16.0)
        for _ in range(11):
            grid = np.linspace(low, high, 21)
            values = function(np.sinh(grid))
            best = np.take_along_axis(grid, values.argmin(axis=0)[np.newaxis], 0)[0]
            low, high = best - (high - low) / 20, best + (high - low) / 20
        return values.min(axis=0)

    def larger(qx, qy):
        first = mt_squared(a, qx, qy, invisible_mass)
        return np.maximum(first, mt_squared(b, x - qx, y - qy, invisible_mass))

    return np.sqrt(max(least(lambda qx: least(lambda qy: larger(qx, qy), qx.shape), ()), 0))


def mt2w(lepton, own, other, missing):
    """Tries directions of the neutrino, whose energy then follows from the W's mass.

    The unseen W's longitudinal momentum is free, so its top can have any mass from its transverse
    mass up. The result is that of a configuration that works, so it can only be too high.
    """
    lep, b, (_, x, y, _) = momentum(lepton), momentum(own), momentum(missing)
    along = lep[1:] / lep[0]
    across = np.linalg.svd(along[np.newaxis])[2][1:]

    def top_masses(log_tangent, azimuth):
        angle = 2 * np.arctan(np.exp(log_tangent))
        sideways = np.stack([np.cos(azimuth), np.sin(azimuth)], axis=-1) @ across
        direction = np.cos(angle)[..., None] * along + np.sin(angle)[..., None] * sideways
        energy = W_MASS**2 / (4 * lep[0] * np.sin(angle / 2) ** 2)
        nu = energy[..., None] * direction
        top2 = (energy + lep[0] + b[0]) ** 2 - np.sum((nu + lep[1:] + b[1:]) ** 2, axis=-1)
        fits = mt_squared(other, x - nu[..., 0], y - nu[..., 1], W_MASS) <= top2
        return np.where(fits, np.sqrt(np.abs(top2)), np.inf)

    centre, reach, n, least = np.zeros(2), np.array([6, np.pi]), 400, np.inf
    for _ in range(12):
        grid = np.meshgrid(*np.linspace(centre - reach, centre + reach, n).T)
        masses = top_masses(*grid)
        if masses.min() < least:
            least, centre = masses.min(), np.array([axis.flat[masses.argmin()] for axis in grid])
        reach, n = reach / 2.5, 50
    return least


def assignments(b_jets, light_jets):
    """As (the lepton's jet, the other)."""
    if len(b_jets) == 1:
        return [pair for jet in light_jets[:3] for pair in ((b_jets[0], jet), (jet, b_jets[0]))]
    jets = b_jets or light_jets[:3]
    return [(a, b) for a in jets for b in jets if a is not b]
