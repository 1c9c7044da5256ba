"""A small network whose first layer learns a curve of each input.

Limits are smooth surfaces, which trees can only approach in steps. They also turn within a small
part of a parameter's range, which a plain network misses. Hence the curves: piecewise linear, with
knots at the input's quantiles.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from hepgrove.arrays import Bools, Floats

PIECES = 24
CURVES = 2  # Of each input.
_HIDDEN = (96, 48)
_BATCH, _EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 256, 40, 600, 30_000
_RATE, _WARM_UP_STEPS, _DECAY = 0.02, 200, 0.05
# L1 penalties, over the root of the number of points: on the first two layers, and on bends.
_SPARSITY, _STIFFNESS = 0.016, 0.04


@dataclass(frozen=True)
class Pieces:
    """Consecutive ranges of each input, as arrays of shape (inputs, 1, pieces)."""

    starts: Floats
    slopes: Floats  # One over the width, or zero if there is none.

    @classmethod
    def between(cls, knots: Floats) -> Self:
        knots = knots.astype(np.float32)[:, np.newaxis]
        widths = np.diff(knots)
        slopes = np.divide(1, widths, out=np.zeros_like(widths), where=widths > 1e-30)
        return cls(knots[..., :-1], slopes)

    @classmethod
    def of(cls, x: Floats) -> Self:
        return cls.between(np.quantile(x, np.linspace(0, 1, PIECES + 1), axis=0).T)

    def shares(self, x: Floats) -> Floats:
        """How far each input is through each piece, from 0 to 1: (inputs, points, pieces)."""
        found = x.T[:, :, np.newaxis] - self.starts
        found *= self.slopes
        return found.clip(0, 1, out=found)


class CurveNetwork:
    """All its arrays are views of `values`, so that one step of Adam is a few operations."""

    def __init__(self, n_inputs: int, values: Floats | None = None) -> None:
        sizes = [n_inputs * CURVES, *_HIDDEN, 1]
        shapes = [(n_inputs, PIECES, CURVES), *pairwise(sizes), *((size,) for size in sizes[1:])]
        ends = np.cumsum([np.prod(shape) for shape in shapes])
        self.values = np.zeros(ends[-1], np.float32) if values is None else values
        parts = list(map(np.reshape, np.split(self.values, ends[:-1]), shapes))
        self.rises: Floats = parts[0]  # Of each curve, over each piece.
        self.weights: list[Floats] = parts[1 : len(sizes)]
        self.biases: list[Floats] = parts[len(sizes) :]

    def layers(self, shares: Floats) -> tuple[list[Floats], list[Floats]]:
        """The values of each layer, the last being the log-odds, and each SiLU's slope."""
        curves = shares @ self.rises - self.rises.sum(axis=1, keepdims=True) / 2
        values, slopes = [curves.transpose(1, 0, 2).reshape(shares.shape[1], -1)], []
        for weights, biases in zip(self.weights, self.biases, strict=True):
            values.append(values[-1] @ weights + biases)
            if weights is not self.weights[-1]:
                gate = _sigmoid(values[-1])
                values[-1] *= gate
                slopes.append(gate + values[-1] * (1 - gate))
        return values, slopes

    def gradient(self, shares: Floats, labels: Bools, out: "CurveNetwork") -> None:
        """Of the mean cross entropy."""
        (*values, margins), slopes = self.layers(shares)
        error = (_sigmoid(margins) - labels[:, np.newaxis]) / len(labels)
        for i in reversed(range(len(values))):
            out.weights[i][:], out.biases[i][:] = values[i].T @ error, error.sum(axis=0)
            error = error @ self.weights[i].T
            if i:
                error *= slopes[i - 1]
        error = np.ascontiguousarray(error.reshape(len(labels), -1, CURVES).transpose(1, 0, 2))
        out.rises[:] = shares.transpose(0, 2, 1) @ error - error.sum(axis=1, keepdims=True) / 2


def steps_for(n_points: int) -> int:
    return min(max(_EPOCHS * n_points // _BATCH, _FEWEST_STEPS), _MOST_STEPS)


def fit(x: Floats, labels: Bools, pieces: Pieces, seed: int) -> CurveNetwork:
    """AdamW, with a rate that falls along a cosine."""
    rng = np.random.default_rng(seed)
    network, gradient, decay = (CurveNetwork(x.shape[1]) for _ in range(3))
    # The first curve starts as the input's rank.
    network.rises[:] = rng.normal(0, 0.05, network.rises.shape)
    network.rises[..., 0] = 3 / PIECES
    for weights, own_decay in zip(network.weights, decay.weights, strict=True):
        weights[:], own_decay[:] = rng.normal(0, len(weights) ** -0.5, weights.shape), _DECAY
    sparse = slice(network.rises.size + network.weights[0].size)
    sparsity, stiffness = (size / len(x) ** 0.5 for size in (_SPARSITY, _STIFFNESS))
    values, slope = network.values, gradient.values
    mean, square = np.zeros((2, len(values)), np.float32)
    steps = steps_for(len(x))
    for step, rows in zip(range(1, steps + 1), _batches(len(x), rng), strict=False):
        network.gradient(pieces.shares(x[rows]), labels[rows], gradient)
        slope[sparse] += sparsity * np.sign(values[sparse])
        bends = stiffness * np.sign(np.diff(network.rises, axis=1))
        gradient.rises[:, 1:] += bends
        gradient.rises[:, :-1] -= bends
        slope += 1e-12  # Keeps the averages clear of subnormal numbers, which are slow.
        mean += 0.1 * (slope - mean)
        square += 0.01 * (slope * slope - square)
        rate = _RATE * min(step / _WARM_UP_STEPS, 1) * (1 + np.cos(np.pi * step / steps)) / 2
        values -= float(rate) * (mean / (np.sqrt(square) + 1e-8) + decay.values * values)
        if step % 16 == 0:
            values[np.abs(values) < 1e-12] = 0
    return network


def _batches(n: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    while True:
        yield from np.array_split(rng.permutation(n), max(n // _BATCH, 1))


def _sigmoid(values: Floats) -> Floats:
    """In this form it reaches zero, and so gives no subnormal gradients."""
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values))
