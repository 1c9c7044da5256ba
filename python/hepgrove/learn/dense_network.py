"""A dense network, trained with PyTorch. The defaults are those of the weak-supervision paper."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from hepgrove.config.base import Schema
from hepgrove.config.schema import Number
from hepgrove.errors import optional_module, require_optional
from hepgrove.learn.base import Count, Learner, NonNegative, Positive, Task
from hepgrove.learn.network import Network
from hepgrove.learn.weights import Untrainable


class Params(Schema):
    layers: Annotated[int, Field(ge=1, le=50)] | None = None
    nodes: Annotated[int, Field(ge=1, le=4096)] | None = None
    learning_rate: Positive | None = None
    weight_decay: NonNegative | None = None
    batch_size: Count | None = None
    epochs: Annotated[int, Field(ge=1, le=10_000)] | None = None
    patience: Count | None = None
    validation_fraction: Annotated[Number, Field(gt=0, lt=1)] | None = None


class DenseNetwork(Learner):
    schema = Params
    library = "torch"
    microseconds_per_event = 200
    stops_early = True
    defaults: ClassVar[Mapping[str, Any]] = {
        "layers": 3,
        "nodes": 64,
        "learning_rate": 0.001,
        "weight_decay": 0.0,
        "batch_size": 128,
        "epochs": 100,
        "patience": 10,
        "validation_fraction": 0.2,
    }
    space: ClassVar[Mapping[str, tuple[float, float, bool]]] = {
        "layers": (1, 5, False),
        "nodes": (16, 256, True),
        "learning_rate": (1e-4, 1e-2, True),
        "weight_decay": (1e-4, 0.3, True),
    }

    def __init__(self, params: Mapping[str, Any] | None = None, *, preset: str = "default") -> None:
        super().__init__(params, preset=preset)
        require_optional("torch", "torch")

    def train(self, task: Task) -> Network:
        """Adam on the weighted cross entropy. The epoch with the best validation loss is kept."""
        torch = optional_module("torch", "torch")
        p, rng = {**self.defaults, **self.params}, np.random.default_rng(task.seed)
        known = np.ma.masked_equal(task.x.astype(np.float64), task.marker)
        mean, spread = (np.ma.filled(own, 0) for own in (known.mean(axis=0), known.std(axis=0)))
        scale = 1 / np.where(spread > 0, spread, 1)
        x = np.ma.filled((known - mean) * scale, 0)
        events = [torch.tensor(np.float32(own)) for own in (x, task.is_signal, task.weights)]
        validation, training = np.split(
            rng.permutation(len(x)), [round(p["validation_fraction"] * len(x))]
        )
        if not len(validation) or len(np.unique(task.is_signal[training])) < 2:
            raise Untrainable("there are too few events to train a network on: simulate more")

        sizes = [x.shape[1], *[p["nodes"]] * p["layers"], 1]
        # Drawn by us, since PyTorch's generator belongs to the whole process.
        start = [
            (rng.uniform(-1, 1, (a, b)) * (6 / (a + b)) ** 0.5, np.zeros(b))
            for a, b in pairwise(sizes)
        ]
        layers = [
            [torch.tensor(np.float32(own), requires_grad=True) for own in pair] for pair in start
        ]

        def loss(rows: Any) -> Any:
            values, labels, weights = (own[rows] for own in events)
            for i, (matrix, biases) in enumerate(layers):
                values = torch.addmm(biases, values.relu() if i else values, matrix)
            return torch.nn.functional.binary_cross_entropy_with_logits(
                values[:, 0], labels, weights
            )

        rates = {"lr": p["learning_rate"], "weight_decay": p["weight_decay"]}
        optimiser = torch.optim.AdamW([own for pair in layers for own in pair], fused=True, **rates)
        threads, best, waited, kept = torch.get_num_threads(), np.inf, 0, None
        torch.set_num_threads(1)
        try:
            for _ in range(p["epochs"]):
                for rows in torch.tensor(rng.permutation(training)).split(p["batch_size"]):
                    optimiser.zero_grad()
                    loss(rows).backward()
                    optimiser.step()
                with torch.no_grad():
                    found = float(loss(validation))
                if found < best:
                    best, waited = found, 0
                    kept = [
                        (m.detach().numpy().copy(), b.detach().numpy().copy()) for m, b in layers
                    ]
                elif (waited := waited + 1) >= p["patience"]:
                    break
        finally:
            torch.set_num_threads(threads)
        if kept is None:
            raise Untrainable("the network's loss is not finite: lower its learning_rate")
        return Network(
            task.names, mean.astype(np.float32), scale.astype(np.float32), task.marker, kept
        )
