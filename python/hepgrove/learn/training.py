"""What all networks share: their parameters, their steps in PyTorch, and the training loop."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, ClassVar, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field

from hepgrove.arrays import Array, Floats
from hepgrove.config.schema import Number, listed
from hepgrove.errors import HepgroveError, optional_module
from hepgrove.learn.base import Count, Learner, LearnerParams, NonNegative, Positive, Task
from hepgrove.learn.graph import NORM_EPSILON, Graph
from hepgrove.learn.network import Network
from hepgrove.learn.weights import Untrainable

Nodes = Annotated[int, Field(ge=1, le=4096)]
Sizes = Annotated[tuple[Nodes, ...], BeforeValidator(listed), Field(max_length=50)]
# From the steps of a `Graph` or of `Torch` to the margins.
Architecture: TypeAlias = Callable[[Any], Any]
_CHECKED_EVENTS = 64
DEFAULTS = {
    "learning_rate": 0.001,
    "weight_decay": 0.0,
    "l2": 0.0,
    "batch_size": 128,
    "epochs": 100,
    "patience": 10,
    "validation_fraction": 0.2,
}


class NetworkParams(LearnerParams):
    learning_rate: Positive | None = None
    weight_decay: NonNegative | None = None
    l2: NonNegative | None = None  # On the first layer's weights.
    batch_size: Count | None = None
    epochs: Annotated[int, Field(ge=1, le=10_000)] | None = None
    patience: Count | None = None
    validation_fraction: Annotated[Number, Field(gt=0, lt=1)] | None = None


Dropout = Annotated[Number, Field(ge=0, lt=1)]


class NetworkLearner(Learner):
    """Adam on the weighted loss. The epoch with the best validation loss is kept."""

    library = extra = "torch"
    stops_early = True
    link = "Sigmoid"
    space: ClassVar[Mapping[str, tuple[float, float, bool]]] = {
        "learning_rate": (1e-4, 1e-2, True),
        "weight_decay": (1e-4, 0.3, True),
    }

    @abstractmethod
    def architecture(self, task: Task) -> Architecture: ...

    def weights(self, task: Task) -> Floats:
        return task.weights

    def losses(self, margins: Any, labels: Any) -> Any:
        import torch

        return torch.nn.functional.binary_cross_entropy_with_logits(
            margins, labels, reduction="none"
        )

    def train(self, task: Task) -> Network:
        p, rng, weights = self.all_params, np.random.default_rng(task.seed), self.weights(task)
        used = rng.permutation(np.flatnonzero(weights))
        validation, training = np.split(used, [round(p["validation_fraction"] * len(used))])
        if not len(validation) or len(training) < 2:
            raise Untrainable("there are too few events to train a network on: simulate more")
        with _one_thread() as torch:
            architecture, step = self.architecture(task), Torch(task, rng)
            labels, factors = (torch.tensor(np.float32(own)) for own in (task.is_signal, weights))

            def loss(rows: Array, *, is_training: bool = False) -> Any:
                margins = step.run(architecture, rows, is_training=is_training)
                return self.losses(margins, labels[rows]) @ factors[rows]

            loss(training[:2])  # Makes the weights.
            trained = [own for own in step.weights if own.requires_grad]
            optimiser = torch.optim.AdamW(
                trained, p["learning_rate"], weight_decay=p["weight_decay"], fused=True
            )
            best, waited, kept = np.inf, 0, None
            for _ in range(p["epochs"]):
                for rows in _batches(rng.permutation(training), p["batch_size"]):
                    optimiser.zero_grad()
                    total = loss(rows, is_training=True) / len(rows)
                    (total + p["l2"] * trained[0].square().sum() if p["l2"] else total).backward()
                    optimiser.step()
                size = p["batch_size"] if self.is_low_level else 4096
                if (found := sum(float(loss(rows)) for rows in _batches(validation, size))) < best:
                    best, waited = found, 0
                    kept = [own.detach().clone() for own in step.weights]
                elif (waited := waited + 1) >= p["patience"]:
                    break
            if kept is None:
                raise Untrainable("the network's loss is not finite: lower its learning_rate")
            step.weights, rows = kept, validation[:_CHECKED_EVENTS]
            expected = step.run(architecture, rows).numpy()
        graph = Graph(task.names, (own.numpy() for own in kept))
        return checked(graph.finish(architecture(graph), self.link), task, rows, expected)


def checked(network: Network, task: Task, rows: Array, expected: Floats) -> Network:
    """The stored graph must give the margins of the library that trained it."""
    particles = None if task.particles is None else task.particles[rows]
    found = network.margin(task.x[rows], particles=particles)
    if not np.allclose(found, expected, rtol=1e-3, atol=1e-3):
        raise HepgroveError("ONNX Runtime disagrees with the trained model: please report it")
    return network


def _batches(rows: Array, size: int) -> list[Array]:
    """Of nearly equal sizes, since batch normalisation fails on a last one of one event."""
    return np.array_split(rows, max(min(math.ceil(len(rows) / size), len(rows) // 2), 1))


@contextmanager
def _one_thread() -> Iterator[Any]:
    torch = optional_module("torch", "torch")
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield torch
    finally:
        torch.set_num_threads(threads)


class Torch:
    """The steps of a `Graph`, run on a batch of events. A weight is made when it is first used.

    Random numbers come from `rng`, since PyTorch's generator belongs to the whole process.
    """

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        import torch

        self.weights: list[Any] = []
        self._torch, self._task, self._rng = torch, task, rng
        self._functions = torch.nn.functional
        self._operators: dict[str, Callable[..., Any]] = {
            "Add": torch.add,
            "Concat": lambda *parts, axis: torch.cat(parts, axis),
            "Equal": torch.eq,
            "Flatten": lambda x: x.flatten(1),
            "IsNaN": torch.isnan,
            "Log": torch.log,
            "MaxPool": lambda x, kernel_shape, strides: torch.max_pool2d(x, kernel_shape, strides),
            "Mul": torch.mul,
            "Or": torch.logical_or,
            "ReduceMean": lambda x, axes: x.mean(axes, keepdim=True),
            "Relu": torch.relu,
            "Sigmoid": torch.sigmoid,
            "Sign": torch.sign,
            "Sub": torch.sub,
            "Where": torch.where,
        }

    def run(self, architecture: Architecture, rows: Array, *, is_training: bool = False) -> Any:
        self._rows, self._is_training, self._used = rows, is_training, 0
        with self._torch.set_grad_enabled(is_training):
            return architecture(self)[:, 0]

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> Any:
        tensors = (self._torch.from_numpy(v) if isinstance(v, np.ndarray) else v for v in inputs)
        return self._operators[operator](*tensors, **attributes)

    def features(self) -> Any:
        return self._torch.from_numpy(self._task.x[self._rows])

    def images(self, layers: int) -> Any:
        assert self._task.particles is not None
        images = self._torch.from_numpy(self._task.particles[self._rows].images(layers))
        return images.contiguous(memory_format=self._torch.channels_last)

    def particles(self) -> tuple[Any, Any]:
        assert self._task.particles is not None
        found = self._task.particles[self._rows]
        self._events = self._torch.from_numpy(np.repeat(np.arange(len(found)), found.counts))
        values = self._torch.from_numpy(found.values)
        return values[:, :1], values[:, 1:3]

    def sum_per_event(self, x: Any) -> Any:
        return x.new_zeros(len(self._rows), x.shape[1]).index_add(0, self._events, x)

    def dense(self, x: Any, nodes: int) -> Any:
        matrix = self._drawn((x.shape[1], nodes), fans=x.shape[1] + nodes)
        return self._torch.addmm(self._next(lambda: np.zeros(nodes)), x, matrix)

    def convolution(self, x: Any, filters: int) -> Any:
        kernels = self._drawn((filters, x.shape[1], 3, 3), fans=9 * (x.shape[1] + filters))
        return self._functions.conv2d(x, kernels, self._next(lambda: np.zeros(filters)))

    def batch_norm(self, x: Any) -> Any:
        zeros, ones = np.zeros(x.shape[1]), np.ones(x.shape[1])
        scale, bias = self._next(lambda: ones), self._next(lambda: zeros)
        mean, variance = self._next(lambda: zeros, False), self._next(lambda: ones, False)
        return self._functions.batch_norm(
            x, mean, variance, scale, bias, self._is_training, eps=NORM_EPSILON
        )

    def dropout(self, x: Any, rate: float) -> Any:
        if not (rate and self._is_training):
            return x
        kept = self._rng.random(tuple(x.shape), dtype=np.float32) >= rate
        return x * self._torch.from_numpy(kept / np.float32(1 - rate))

    def _drawn(self, shape: tuple[int, ...], fans: int) -> Any:
        return self._next(lambda: self._rng.uniform(-1, 1, shape) * (6 / fans) ** 0.5)

    def _next(self, make: Callable[[], Floats], is_trained: bool = True) -> Any:
        if self._used == len(self.weights):
            self.weights.append(self._torch.tensor(np.float32(make()), requires_grad=is_trained))
        self._used += 1
        return self.weights[self._used - 1]
