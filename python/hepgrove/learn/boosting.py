"""Boosting for the significance: the Asimov objective, and early stopping on the smooth Z."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from hepgrove._core import Link
from hepgrove._core import Task as Output
from hepgrove.arrays import Bools, Floats
from hepgrove.config.schema import lowered
from hepgrove.errors import HepgroveError
from hepgrove.forest.forest import Forest
from hepgrove.learn.base import Task, TreeLearner, TreeParams, Trees
from hepgrove.stats.smooth import SmoothZ, sigmoid

# From margins to gradients and Hessians.
Objective: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
_VALIDATION_EVERY = 5  # Of the training events, for early stopping.
_PATIENCE = 40
# The loss sees only events near the cut, and soon learns them by heart, so it comes last.
_WARM_UP_SHARE = 0.75


class BoostingParams(TreeParams):
    n_estimators: Trees | None = None
    objective: Annotated[Literal["cross_entropy", "asimov"] | None, BeforeValidator(lowered)] = None
    early_stopping_rounds: Annotated[int, Field(ge=0, le=100_000)] | None = None
    warm_up_rounds: Annotated[int, Field(ge=0, le=100_000)] | None = None

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.multiclass and (self.objective == "asimov" or self.early_stopping_rounds):
            raise ValueError("multiclass has no Asimov objective or early stopping: remove one")
        if self.warm_up_rounds is not None and self.objective != "asimov":
            raise ValueError("warm_up_rounds needs 'objective: asimov'")
        return self


class Booster(TreeLearner):
    """A learner whose library adds one tree at a time, from gradients that we supply."""

    own_params = (*TreeLearner.own_params, "objective", "early_stopping_rounds", "warm_up_rounds")

    def __init__(self, params: Mapping[str, Any] | None = None, **preset: Any) -> None:
        super().__init__(params, **preset)
        self.rounds: int = self.params.get("n_estimators", 100)
        if self.params.get("warm_up_rounds", 0) >= self.rounds:
            raise HepgroveError(f"warm_up_rounds takes all {self.rounds} rounds: give fewer")

    def with_params(self, params: Mapping[str, Any]) -> Self:
        """The warm-up keeps its share of the rounds."""
        if (warm_up := self.params.get("warm_up_rounds")) and "n_estimators" in params:
            params = {"warm_up_rounds": warm_up * params["n_estimators"] // self.rounds, **params}
        return super().with_params(params)

    @abstractmethod
    def start(self, task: Task) -> tuple[Any, Callable[[Objective], None]]:
        """A booster whose margins are all zero, and a function that adds a tree to it."""

    @property
    def is_asimov(self) -> bool:
        return self.params.get("objective") == "asimov"

    @property
    def patience(self) -> int:
        return int(self.params.get("early_stopping_rounds", _PATIENCE * self.is_asimov))

    @property
    def per_systematic(self) -> bool:
        return self.is_asimov or self.patience > 0

    def train(self, task: Task) -> Forest:
        if not self.per_systematic:
            return super().train(task)
        rounds = self.rounds
        warm_up = self.params.get("warm_up_rounds", round(_WARM_UP_SHARE * rounds))
        steering = Steering(task, warm_up if self.is_asimov else None, self.patience)
        booster, grow = self.start(task)
        # A tree's effect is first seen when the next one asks for its gradients.
        while steering.round < rounds + bool(self.patience) and not steering.has_stalled:
            grow(steering)
        form = Forest.from_model(booster, task.names, rows=task.x).form
        trees = form.trees[: min(steering.best_round, rounds) if self.patience else rounds]
        base = [form.base[0] - steering.offset]
        return Forest.from_form(
            replace(form, trees=trees, base=base, link=Link.sigmoid, task=Output.probability)
        )


class Steering:
    """The objective of each round, and the round with the best Z on the validation events.

    Those stay among the library's rows with a gradient and Hessian of zero, so they shape no tree
    and their margins come for free.
    """

    def __init__(self, task: Task, warm_up: int | None, patience: int) -> None:
        self._warm_up, self._patience = warm_up, patience
        held = _every_nth(task) if patience else np.zeros(len(task.x), dtype=bool)
        self._held = np.flatnonzero(held)
        self._labels = task.is_signal.astype(np.float32)
        self._weights = np.where(held, 0, task.weights).astype(np.float32)
        # Each part stands for the whole sample.
        share = held.mean()
        expected = np.where(held, 0, task.expected) / (1 - share)
        self._training = SmoothZ(task.is_signal, expected, task.groups, task.syst)
        self._validation = SmoothZ(
            task.is_signal[held], task.expected[held] / (share or 1), task.groups[held], task.syst
        )
        self.round = self.best_round = 0
        self.offset = 0.0  # The Asimov objective sees the margins less this.
        self._best_z, self._total_hessian = -np.inf, 0.0

    @property
    def has_stalled(self) -> bool:
        waited = self.round - max(self.best_round, self._warm_up or 0)
        return 0 < self._patience < waited

    def __call__(self, margins: Floats) -> tuple[Floats, Floats]:
        margins = margins.astype(np.float32, copy=False)
        if self._patience and self.round:
            z, _ = self._validation.best(margins[self._held])
            if z > self._best_z:
                self._best_z, self.best_round = z, self.round
        if self.round == self._warm_up:
            # Cross entropy puts the best cut far above zero, where this loss has no slope.
            self.offset = self._training.best(margins)[1] if self.round else 0.0
            self._total_hessian = float(self._cross_entropy(margins)[1].sum())
        is_warm = self._warm_up is not None and self.round >= self._warm_up
        self.round += 1
        return self._asimov(margins) if is_warm else self._cross_entropy(margins)

    def _cross_entropy(self, margins: Floats) -> tuple[Floats, Floats]:
        p = sigmoid(margins)
        return (p - self._labels) * self._weights, p * (1 - p) * self._weights

    def _asimov(self, margins: Floats) -> tuple[Floats, Floats]:
        """The true Hessian is not positive. |gradient| bounds it, and keeps each step below one.

        The libraries' limits on a leaf are absolute, so the scale stays that of cross entropy.
        """
        with np.errstate(all="ignore"):
            gradient = self._training.loss_gradient(margins - np.float32(self.offset))
        hessian = np.abs(gradient)
        if not 0 < (total := float(hessian.sum())) < np.inf:
            return np.zeros_like(margins), self._weights
        gradient *= self._total_hessian / total
        hessian *= self._total_hessian / total
        return gradient, hessian


def _every_nth(task: Task) -> Bools:
    """An even share of each group, and of its heavy events."""
    shuffled = np.random.default_rng(task.seed).random(len(task.x))
    held = np.zeros(len(task.x), dtype=bool)
    held[np.lexsort((shuffled, task.weights, task.groups.index))[2::_VALIDATION_EVERY]] = True
    return held
