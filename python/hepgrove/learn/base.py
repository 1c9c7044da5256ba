"""The interface of all learners."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BeforeValidator, Field
from threadpoolctl import ThreadpoolController

from hepgrove.arrays import Bools, Floats
from hepgrove.config import quantities
from hepgrove.config.base import Schema
from hepgrove.config.schema import Number
from hepgrove.errors import HepgroveError, require_optional, resolve
from hepgrove.forest.forest import Forest
from hepgrove.learn.inputs import Inputs
from hepgrove.learn.models import Model
from hepgrove.learn.weights import Untrainable, training_weights
from hepgrove.particles import ParticleFiles, Particles
from hepgrove.stats.groups import Groups
from hepgrove.stats.separation import ks_distances


def _count_or_share(value: Any) -> int | float:
    """As in scikit-learn, 1 is one and 1.0 is all."""
    if str(value).isdecimal() and int(value) > 0:
        return int(value)
    if not 0 < (share := quantities.number(value)) <= 1:
        raise ValueError(f"'{value}' must be a whole number from 1, or a share up to 1.0")
    return share


def _feature_limit(value: Any) -> int | float | str:
    return name if (name := str(value).lower()) in ("sqrt", "log2") else _count_or_share(value)


def _names(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Count = Annotated[int, Field(ge=1, le=10_000_000)]
Trees = Annotated[int, Field(ge=1, le=100_000)]
Depth = Annotated[int, Field(ge=1, le=1000)]
Leaves = Annotated[int, Field(ge=2, le=131_072)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(gt=0, le=1)]
CountOrShare = Annotated[int | float, BeforeValidator(_count_or_share)]
FeatureLimit = Annotated[int | float | str, BeforeValidator(_feature_limit)]

# Stands in for a missing value in training, if the study has no marker of its own.
_BELOW_ALL = -1e30


@dataclass(frozen=True)
class Task:
    """The events of one fit, all of positive weight and with no NaN."""

    x: Floats
    is_signal: Bools
    weights: Floats  # For training: see `training_weights`.
    expected: Floats  # Physical.
    groups: Groups
    syst: float
    names: list[str]
    seed: int
    marker: float = np.nan  # What stands for a missing value in `x`.
    particles: ParticleFiles | None = None


class LearnerParams(Schema):
    """Which of the events' features a model takes."""

    features: Annotated[tuple[str, ...], BeforeValidator(_names)] | None = None
    top_features: Count | None = None  # The most separating of those, on its training events.


class Learner(ABC):
    """A way to train, with checked parameters under the library's own names.

    `params` are laid over `defaults`, or for that preset over `paper` and what an analysis has
    `published`. What none of them sets, or what is set to None, takes the library's default.
    """

    schema: ClassVar[type[LearnerParams]]
    library: ClassVar[str]  # As named on PyPI. A new version of it makes models train again.
    extra: ClassVar[str | None] = None  # Ours that installs it, if it is optional.
    defaults: ClassVar[Mapping[str, Any]]
    paper: ClassVar[Mapping[str, Any] | None] = None
    leaf_limit: ClassVar[str | None] = None  # A parameter that would hide a larger max_depth.
    tree_count: ClassVar[str | None] = None  # The parameter for the number of trees.
    # What tuning tries: each parameter's ends, both int or both float, and whether on a log scale.
    space: ClassVar[Mapping[str, tuple[float, float, bool]]] = {}
    threshold: ClassVar[float | None] = None  # On the margin, if training settles the cut too.
    stops_early: ClassVar[bool] = False  # Whether its margins' scale varies from fit to fit.
    is_low_level: ClassVar[bool] = False  # Whether it takes tracks and towers.
    microseconds_per_event: ClassVar[float]  # Roughly. Slow fits start first.

    def __init__(
        self,
        params: Mapping[str, Any] | None = None,
        *,
        preset: str = "default",
        published: Mapping[str, Any] | None = None,
    ) -> None:
        if self.extra:
            require_optional(self.library, self.extra)
        self.given = self.schema.parse(params or {}, "params").model_dump(exclude_unset=True)
        self.preset, self._published = preset, published or {}
        start = {**(self.paper or self.defaults), **self._published}
        start = start if preset == "paper" else dict(self.defaults)
        if self.leaf_limit and self.given.get("max_depth"):
            start[self.leaf_limit] = 2 ** min(self.given["max_depth"], 12)
        self.params = {k: value for k, value in (start | self.given).items() if value is not None}

    def with_params(self, params: Mapping[str, Any]) -> Self:
        return type(self)({**self.given, **params}, preset=self.preset, published=self._published)

    @property
    def all_params(self) -> dict[str, Any]:
        """For our own learners, which have no library to supply what is not set."""
        return {**self.defaults, **self.params}

    def features_among(self, offered: Sequence[str]) -> Sequence[str]:
        """Those that it takes, or keeps its `top_features` of."""
        if "features" not in self.params and not self.is_low_level:
            return offered
        return [resolve(name, offered, "feature") for name in self.params.get("features", ())]

    @property
    def free_space(self) -> dict[str, tuple[float, float, bool]]:
        """What the user has set is not tuned."""
        return {name: ends for name, ends in self.space.items() if name not in self.given}

    @property
    def per_systematic(self) -> bool:
        """Whether a model depends on the systematic, and on the size of the yields."""
        return False

    @property
    def is_multiclass(self) -> bool:
        return bool(self.params.get("multiclass"))

    def fit(
        self,
        x: ArrayLike,
        is_signal: ArrayLike,
        weights: ArrayLike,
        *,
        feature_names: Sequence[str],
        seed: int = 0,
        syst: float = 0.0,
        groups: Groups | None = None,
        missing: float | None = None,
        particles: Particles | ParticleFiles | None = None,
        always: Sequence[str] = (),
    ) -> Model:
        """Train on one thread, so that the model does not depend on the machine.

        `weights` are expected events. With a `missing` marker, `x` may hold NaN, and the model
        treats the two alike. It takes the features `always`, whatever its parameters choose.
        Raises `Untrainable` if the events are too few to learn from.
        """
        rows, labels = np.asarray(x, dtype=np.float32), np.asarray(is_signal, dtype=bool)
        require_finite(rows, feature_names, may_be_missing=missing is not None)
        physical = np.asarray(weights, dtype=np.float64)
        used = training_weights(physical, labels, root=self.preset != "paper")
        keep = used > 0
        rows, expected = rows[keep], physical[keep]
        for members in (labels, ~labels):  # The yields stay those with the negative weights.
            if (total := physical[members].sum()) > 0:
                expected[members[keep]] *= total / physical[members & keep].sum()
        marker = np.nan
        if missing is not None:
            marker = stand_in(missing)
            rows[np.isnan(rows)] = marker
        groups = (groups or Groups.plain(labels))[keep]
        task = Task(
            rows, labels[keep], used[keep], expected, groups, syst, [*feature_names], seed, marker
        )
        if self.is_low_level:
            if particles is None or len(particles) != len(keep):
                raise HepgroveError("this learner needs the particles of every event")
            stored = ParticleFiles([particles]) if isinstance(particles, Particles) else particles
            task = replace(task, particles=stored.subset(keep))
        with _thread_pools(self.library).limit(limits=1):
            model = self.fit_prepared(self._with_own_features(task, always))
        if missing is None or not isinstance(model, Forest):
            return model
        form = model.form
        for nodes, _ in form.trees:
            nodes["missing_left"] = marker <= nodes["value"]
        return Forest.from_form(form)

    def _with_own_features(self, task: Task, always: Sequence[str]) -> Task:
        names = [name for name in self.features_among(task.names) if name not in always]
        x = Inputs(task.names, task.x).columns
        if (top := self.params.get("top_features", len(names))) < len(names):
            distances = ks_distances(x(names), task.is_signal, task.expected)
            names = [
                names[i] for i in sorted(np.argsort(np.negative(distances), stable=True)[:top])
            ]
        if not names and not self.is_low_level:
            raise HepgroveError("features: the list is empty: name at least one")
        return replace(task, x=x([*names, *always]), names=[*names, *always])

    def fit_prepared(self, task: Task) -> Model:
        return self.train(task)

    @abstractmethod
    def train(self, task: Task) -> Model: ...


class TreeParams(LearnerParams):
    multiclass: bool | None = None


class TreeLearner(Learner):
    """A learner whose library has a scikit-learn estimator that `Forest` converts."""

    tree_count: ClassVar[str | None] = "n_estimators"
    own_params: ClassVar[tuple[str, ...]] = tuple(TreeParams.model_fields)  # Not the library's.

    @property
    def library_params(self) -> dict[str, Any]:
        return {name: value for name, value in self.params.items() if name not in self.own_params}

    @abstractmethod
    def estimator(self, n_events: int, seed: int) -> Any: ...

    def fit_prepared(self, task: Task) -> Forest:
        try:
            forest = self.train(task)
        except (HepgroveError, MemoryError):
            raise
        except Exception as error:  # Each library has its own kind.
            cause = str(error).strip().partition("\n")[0]
            if "worse than random" in cause:  # AdaBoost's way of finding no split.
                raise Untrainable("no tree separates the classes: simulate more") from None
            raise HepgroveError(
                f"{self.library} failed with {self.params} ({cause}): check 'params'"
            ) from error
        if forest.n_splits == 0:
            raise Untrainable(
                f"no tree found a split in {task.is_signal.sum()} signal and "
                f"{(~task.is_signal).sum()} background events: simulate more, or allow "
                "smaller leaves"
            )
        return forest

    def train(self, task: Task) -> Forest:
        labels = task.is_signal.astype(np.int8)
        if self.is_multiclass and len(task.groups.systematics) > 2:
            labels = task.groups.index
            if len(np.unique(labels)) < len(task.groups.systematics):
                raise Untrainable(
                    "a background group has no event to train on: join it to another with 'group'"
                )
        estimator = self.estimator(len(task.x), task.seed)
        estimator.fit(task.x, labels, sample_weight=task.weights)
        return Forest.from_model(estimator, task.names, rows=task.x)


@cache
def _thread_pools(library: str) -> Any:
    """Only those of loaded libraries can be limited, and finding them is as slow as a small fit."""
    import_module(library.replace("scikit-learn", "sklearn"))
    return ThreadpoolController()


def stand_in(missing: float) -> float:
    """The number that a learner sees for a missing value, given the study's marker."""
    return float(np.float32(_BELOW_ALL if np.isnan(missing) else missing))


def require_finite(x: Floats, names: Sequence[str], *, may_be_missing: bool = False) -> None:
    """Some libraries refuse NaN or infinity and others train on it; here all behave alike."""
    usable = ~np.isinf(x) if may_be_missing else np.isfinite(x)
    for name, finite in zip(names, np.atleast_1d(usable.all(axis=0)), strict=True):
        if not finite:
            raise HepgroveError(
                f"'{name}' is NaN or infinite in some events: leave it out of 'features', or cut "
                "those events with 'preselection'"
                + ". If NaN means missing, add 'missing: nan'"
                * (not may_be_missing)
            )
