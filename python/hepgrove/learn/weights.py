"""From physical weights to training weights."""

import numpy as np

from hepgrove.arrays import Bools, Floats
from hepgrove.errors import HepgroveError


class Untrainable(HepgroveError):
    """The events allow no model. A study reports this as the reason for a missing Z."""


def training_weights(weights: Floats, is_signal: Bools, *, root: bool) -> Floats:
    """Balance the classes and scale to a mean of 1. Events of negative weight get 0.

    Physical weights give constant models, because the libraries' limits on a leaf's weight are
    absolute. With `root`, the square root is taken first: otherwise a few heavy background events
    decide the trees, and the light ones in the signal-like tail are ignored.
    """
    if not np.isfinite(weights).all():
        raise HepgroveError("a weight is NaN or infinite")
    used = np.maximum(weights, 0)
    if root:
        used = np.sqrt(used)
    half = np.count_nonzero(used) / 2
    for role, members in (("signal", is_signal), ("background", ~is_signal)):
        if not used[members].any():
            raise Untrainable(f"there is no {role} event to train on: simulate more")
        used[members] *= half / used[members].sum()
    # Rounding removes the last traces of the luminosity, which must not change a model.
    return used.astype(np.float32)
