"""The interface of all learners."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field
from threadpoolctl import threadpool_limits

from hepgrove.arrays import Array, Bools, Floats
from hepgrove.config import quantities
from hepgrove.config.base import Schema
from hepgrove.config.schema import Number
from hepgrove.errors import HepgroveError
from hepgrove.forest.forest import Forest
from hepgrove.learn.weights import Untrainable, training_weights


def _count_or_share(value: Any) -> int | float:
    """As in scikit-learn, 1 is one and 1.0 is all."""
    if str(value).isdecimal() and int(value) > 0:
        return int(value)
    if not 0 < (share := quantities.number(value)) <= 1:
        raise ValueError(f"'{value}' must be a whole number from 1, or a share up to 1.0")
    return share


def _feature_limit(value: Any) -> int | float | str:
    return name if (name := str(value).lower()) in ("sqrt", "log2") else _count_or_share(value)


Count = Annotated[int, Field(ge=1, le=10_000_000)]
Trees = Annotated[int, Field(ge=1, le=100_000)]
Depth = Annotated[int, Field(ge=1, le=1000)]
Leaves = Annotated[int, Field(ge=2, le=131_072)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(gt=0, le=1)]
CountOrShare = Annotated[int | float, BeforeValidator(_count_or_share)]
FeatureLimit = Annotated[int | float | str, BeforeValidator(_feature_limit)]


class Model(Protocol):
    """What a learner returns. Cuts are placed on `margin`, which rises with `predict`."""

    @property
    def feature_names(self) -> list[str]: ...
    def predict(self, x: ArrayLike, threads: int | None = None) -> Array: ...
    def margin(self, x: ArrayLike, threads: int | None = None) -> Array: ...
    def save(self, path: Path) -> None: ...


class Learner(ABC):
    """A way to train, with checked parameters under the library's own names.

    `params` are laid over `defaults`, or over `paper` for that preset. What neither sets, or what
    is set to None, takes the library's default.
    """

    schema: ClassVar[type[Schema]]
    library: ClassVar[str]  # As named on PyPI. A new version of it makes models train again.
    defaults: ClassVar[Mapping[str, Any]]
    paper: ClassVar[Mapping[str, Any] | None] = None
    leaf_limit: ClassVar[str | None] = None  # A parameter that would hide a larger max_depth.
    microseconds_per_event: ClassVar[float]  # Roughly. Slow fits start first.

    def __init__(self, params: Mapping[str, Any] | None = None, *, preset: str = "default") -> None:
        given = self.schema.parse(params or {}, "params").model_dump(exclude_unset=True)
        self.preset = preset
        start = dict(self.paper if preset == "paper" and self.paper else self.defaults)
        if self.leaf_limit and given.get("max_depth"):
            start[self.leaf_limit] = 2 ** min(given["max_depth"], 12)
        self.params = {key: value for key, value in (start | given).items() if value is not None}

    def fit(
        self,
        x: ArrayLike,
        is_signal: ArrayLike,
        weights: ArrayLike,
        *,
        feature_names: Sequence[str],
        seed: int = 0,
    ) -> Model:
        """Train on one thread, so that the model does not depend on the machine.

        `weights` are physical: see `training_weights`. Raises `Untrainable` if the events are
        too few to learn from.
        """
        rows, labels = np.asarray(x, dtype=np.float32), np.asarray(is_signal, dtype=bool)
        require_finite(rows, feature_names)
        physical = np.asarray(weights, dtype=np.float64)
        used = training_weights(physical, labels, root=self.preset != "paper")
        keep = used > 0
        return self.fit_prepared(rows[keep], labels[keep], used[keep], list(feature_names), seed)

    @abstractmethod
    def fit_prepared(
        self, x: Floats, y: Bools, weights: Floats, names: list[str], seed: int
    ) -> Model: ...


class TreeLearner(Learner):
    """A learner whose library has a scikit-learn estimator that `Forest` converts."""

    @abstractmethod
    def estimator(self, n_events: int, seed: int) -> Any: ...

    def fit_prepared(
        self, x: Floats, y: Bools, weights: Floats, names: list[str], seed: int
    ) -> Forest:
        estimator = self.estimator(len(x), seed)
        with threadpool_limits(1):
            try:
                estimator.fit(x, y.astype(np.int8), sample_weight=weights)
            except Exception as error:  # Each library has its own kind.
                cause = str(error).strip().partition("\n")[0]
                if "worse than random" in cause:  # AdaBoost's way of finding no split.
                    raise Untrainable("no tree separates the classes: simulate more") from None
                raise HepgroveError(
                    f"{self.library} failed with {self.params} ({cause}): check 'params'"
                ) from error
            forest = Forest.from_model(estimator, names, rows=x)
        if forest.n_splits == 0:
            raise Untrainable(
                f"no tree found a split in {y.sum()} signal and {(~y).sum()} background events: "
                "simulate more, or allow smaller leaves"
            )
        return forest


def require_finite(x: Floats, names: Sequence[str]) -> None:
    """Some libraries refuse NaN or infinity and others train on it; here all behave alike."""
    for name, finite in zip(names, np.atleast_1d(np.isfinite(x).all(axis=0)), strict=True):
        if not finite:
            raise HepgroveError(
                f"'{name}' is NaN or infinite in some events: leave it out of 'features'"
            )
