"""A dense network. The defaults are those of the weak-supervision paper."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from hepgrove.learn.base import Task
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


class Params(NetworkParams):
    layers: Annotated[int, Field(ge=1, le=50)] | None = None
    nodes: Nodes | None = None
    sizes: Sizes | None = None  # Each layer's nodes, in place of the two above.
    batch_norm: bool | None = None
    dropout: Dropout | None = None

    @model_validator(mode="after")
    def _one_shape(self) -> Self:
        if self.sizes and (self.layers or self.nodes):
            raise ValueError("'sizes' stands for 'layers' and 'nodes': remove those")
        return self


class DenseNetwork(NetworkLearner):
    schema = Params
    microseconds_per_event = 200
    defaults: ClassVar[Mapping[str, Any]] = {**DEFAULTS, "layers": 3, "nodes": 64}
    space: ClassVar[Mapping[str, tuple[float, float, bool]]] = {
        "layers": (1, 5, False),
        "nodes": (16, 256, True),
        **NetworkLearner.space,
    }

    @property
    def free_space(self) -> dict[str, tuple[float, float, bool]]:
        fixed = ("layers", "nodes") if "sizes" in self.params else ()
        return {name: ends for name, ends in super().free_space.items() if name not in fixed}

    def architecture(self, task: Task) -> Architecture:
        p, scaling = self.all_params, Scaling.of(task.x, task.marker)
        is_uniform = "sizes" not in p or self.given.keys() & {"layers", "nodes"}
        sizes = [p["nodes"]] * p["layers"] if is_uniform else p["sizes"]
        return lambda step: head(step, scaling(step), sizes, p)


def head(step: Any, x: Any, sizes: Sequence[int], params: Mapping[str, Any]) -> Any:
    """Layers of ReLU, with any batch normalisation and dropout between them, then the margin."""
    for number, nodes in enumerate(sizes):
        if number and params.get("batch_norm"):
            x = step.batch_norm(x)
        x = step.dropout(x, params.get("dropout", 0) if number else 0)
        x = step("Relu", step.dense(x, nodes))
    return step.dense(x, 1)
