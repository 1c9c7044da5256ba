"""Networks on tracks and towers: the CNN, and the Energy Flow and Particle Flow Networks."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AfterValidator

from hepgrove.learn.base import Task
from hepgrove.learn.dense_network import head
from hepgrove.learn.graph import Scaling
from hepgrove.learn.training import (
    DEFAULTS,
    Architecture,
    Dropout,
    NetworkLearner,
    NetworkParams,
    Nodes,
    Sizes,
)

# What counts as one in each layer of an image: GeV for pT, and mm for impact parameters.
_IMAGE_UNITS = np.array([1, 1, 1, 0.1, 0.1], dtype=np.float32)
# Typical sums over an event. They are constants, so that the networks still see its size.
_EVENT_PT, _EVENT_PARTICLES = 300.0, 100.0


def _three_or_five(layers: int) -> int:
    if layers not in (3, 5):
        raise ValueError(f"an image has 3 layers, or 5 with the impact parameters, not {layers}")
    return layers


class LowLevelParams(NetworkParams):
    sizes: Sizes | None = None  # Of the dense layers that see the whole event.
    batch_norm: bool | None = None
    dropout: Dropout | None = None


class ImageParams(LowLevelParams):
    image_layers: Annotated[int, AfterValidator(_three_or_five)] | None = None
    filters: Nodes | None = None


class FlowParams(LowLevelParams):
    particle_sizes: Sizes | None = None  # Of the layers that see one particle. The last is summed.


class LowLevelNetwork(NetworkLearner):
    """Any `features` join the summary of the particles, before the dense layers."""

    is_low_level = True

    @abstractmethod
    def summary(self, step: Any) -> Any: ...

    def architecture(self, task: Task) -> Architecture:
        p, scaling = self.all_params, Scaling.of(task.x, task.marker)

        def margin(step: Any) -> Any:
            x = self.summary(step)
            x = step("Concat", x, scaling(step), axis=1) if task.names else x
            return head(step, x, p["sizes"], p)

        return margin


class CNN(LowLevelNetwork):
    schema = ImageParams
    microseconds_per_event = 3000
    defaults: ClassVar[Mapping[str, Any]] = {
        **DEFAULTS,
        "features": (),
        "image_layers": 5,
        "filters": 16,
        "sizes": (64, 64),
        "batch_norm": True,
        "epochs": 30,
        "patience": 3,
    }

    def summary(self, step: Any) -> Any:
        p = self.all_params
        scales = 1 / _IMAGE_UNITS[: p["image_layers"], np.newaxis, np.newaxis]
        x = step("Log", step("Add", step("Mul", step.images(p["image_layers"]), scales), 1.0))
        for _ in range(2):
            x = step("Relu", step.convolution(x, p["filters"]))
        return step("Flatten", step("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]))


class EnergyFlow(LowLevelNetwork):
    """Sums a function of each particle's direction, times its pT."""

    schema = FlowParams
    microseconds_per_event = 5000
    defaults: ClassVar[Mapping[str, Any]] = {
        **DEFAULTS,
        "features": (),
        "particle_sizes": (64, 64, 64),
        "sizes": (100, 100, 100),
        "epochs": 30,
        "patience": 5,
    }
    # The depths are those of Komiske, Metodiev and Thaler; the paper gives only the widths.
    paper: ClassVar[Mapping[str, Any]] = {
        "features": (),
        "particle_sizes": (200, 200, 256),
        "sizes": (300, 300, 300),
        "dropout": 0.1,
        "l2": 1e-5,
    }

    def summary(self, step: Any) -> Any:
        x, weights = self.inputs(step, *step.particles())
        for nodes in self.all_params["particle_sizes"]:
            x = step("Relu", step.dense(x, nodes))
        return step.sum_per_event(step("Mul", x, weights))

    def inputs(self, step: Any, pt: Any, angles: Any) -> tuple[Any, Any]:
        """What the function sees of a particle, and its weight, which is zero for padding."""
        return angles, step("Mul", pt, 1 / _EVENT_PT)


class ParticleFlow(EnergyFlow):
    """Sums a function of each particle's direction and pT."""

    def inputs(self, step: Any, pt: Any, angles: Any) -> tuple[Any, Any]:
        x = step("Concat", step("Log", step("Add", pt, 1.0)), angles, axis=-1)
        return x, step("Mul", step("Sign", pt), 1 / _EVENT_PARTICLES)
