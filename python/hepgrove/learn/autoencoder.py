"""An autoencoder of the background. Events that it reconstructs badly count as signal."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from hepgrove.arrays import Floats
from hepgrove.config.schema import Fraction
from hepgrove.learn.base import Task
from hepgrove.learn.graph import Scaling
from hepgrove.learn.training import (
    DEFAULTS,
    Architecture,
    NetworkLearner,
    NetworkParams,
    Nodes,
    Sizes,
)

_LEAST_ERROR = 1e-8


class Params(NetworkParams):
    latent: Nodes | None = None
    sizes: Sizes | None = None  # Of the layers before the latent one, and mirrored after it.
    contamination: Annotated[Fraction, Field(lt=1)] | None = None


class Autoencoder(NetworkLearner):
    schema = Params
    microseconds_per_event = 100
    link = "Exp"
    defaults: ClassVar[Mapping[str, Any]] = {
        **DEFAULTS,
        "latent": 3,
        "learning_rate": 0.01,
        "contamination": 0.0,
    }
    paper: ClassVar[Mapping[str, Any]] = {"latent": 3, "epochs": 700, "l2": 1e-6}

    def weights(self, task: Task) -> Floats:
        """The signal has the share `contamination` of all weight."""
        share = self.all_params["contamination"]
        return np.asarray(2 * task.weights * np.where(task.is_signal, share, 1 - share))

    def losses(self, margins: Any, labels: Any) -> Any:
        return margins.exp()

    def architecture(self, task: Task) -> Architecture:
        """The margin is the logarithm of the mean squared error, on inputs from 0 to 1."""
        p, seen = self.all_params, task.x[self.weights(task) > 0]
        scaling, outer = Scaling.of(seen, task.marker, to_unit_range=True), p.get("sizes", ())

        def margin(step: Any) -> Any:
            x = inputs = scaling(step)
            for nodes in (*outer, p["latent"], *reversed(outer)):
                # A bias of one at the start, since a few dead nodes would be all that there are.
                x = step("Relu", step("Add", step.dense(x, nodes), 1.0))
            error = step("Sub", step("Sigmoid", step.dense(x, len(task.names))), inputs)
            mean = step("ReduceMean", step("Mul", error, error), axes=[1])
            return step("Log", step("Add", mean, _LEAST_ERROR))

        return margin
