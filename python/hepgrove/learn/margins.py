"""The one number per event that cuts are placed on, and changes to its scale."""

from dataclasses import replace

import numpy as np

from hepgrove._core import Link
from hepgrove.arrays import Floats
from hepgrove.forest.forest import Forest
from hepgrove.forest.form import with_leaves
from hepgrove.learn.inputs import Inputs
from hepgrove.learn.models import Model


def signal_margin(model: Model, inputs: Inputs) -> Floats:
    """The margin or, with several classes, the log-odds of the first against all others."""
    x = inputs.columns(model.feature_names)
    if not isinstance(model, Forest):
        return model.margin(x, particles=inputs.particles)
    if (margins := model.margin(x, threads=1)).ndim == 1:
        return margins
    if model.form.link != Link.softmax:  # A random forest, whose margins are probabilities.
        return margins[:, 0]
    return np.asarray(margins[:, 0] - np.logaddexp.reduce(margins[:, 1:], axis=1))


def aligned(model: Model, reference: Model, signal: Inputs) -> Model:
    """`model`, stretched and shifted so that the `signal` events spread as under `reference`.

    Cuts pass from one fold's model to another's, which needs a common scale. Models that stop at
    different rounds, or have different parameters, do not have one by themselves.
    """
    if isinstance(model, Forest) and model.form.link == Link.identity:
        return model

    def marks(own: Model) -> Floats:
        return np.quantile(signal_margin(own, signal), [0.5, 0.9])

    own, wanted = marks(model), marks(reference)
    scale = np.ptp(wanted) / np.ptp(own) if np.ptp(own) > 0 and np.ptp(wanted) > 0 else 1.0
    if not isinstance(model, Forest):
        return model.rescaled(float(scale), float(wanted.mean() - scale * own.mean()))
    form = model.form
    trees = [(with_leaves(nodes, scale * nodes["value"]), output) for nodes, output in form.trees]
    form = replace(form, trees=trees, base=[float(scale * base) for base in form.base])
    shift = wanted.mean() - marks(Forest.from_form(form)).mean()
    return Forest.from_form(replace(form, base=[form.base[0] + shift, *form.base[1:]]))
