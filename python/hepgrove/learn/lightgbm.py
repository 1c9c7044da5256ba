"""LightGBM."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field

from hepgrove.learn.base import (
    Count,
    Depth,
    Leaves,
    NonNegative,
    Positive,
    Share,
    Task,
)
from hepgrove.learn.boosting import Booster, BoostingParams, Objective


class Params(BoostingParams):
    learning_rate: Positive | None = None
    num_leaves: Leaves | None = None
    max_depth: Depth | None = None
    min_child_samples: Count | None = None
    min_child_weight: NonNegative | None = None
    min_split_gain: NonNegative | None = None
    reg_alpha: NonNegative | None = None
    reg_lambda: NonNegative | None = None
    subsample: Share | None = None
    subsample_freq: Count | None = None
    colsample_bytree: Share | None = None
    max_bin: Annotated[int, Field(ge=2, le=65_535)] | None = None
    path_smooth: NonNegative | None = None
    extra_trees: bool | None = None


class LightGBM(Booster):
    schema = Params
    library = "lightgbm"
    leaf_limit = "num_leaves"
    microseconds_per_event = 15
    defaults: ClassVar[Mapping[str, Any]] = {
        "n_estimators": 150,
        "num_leaves": 15,
        "learning_rate": 0.1,
        "min_child_samples": 50,
        "reg_lambda": 10.0,
        "colsample_bytree": 0.5,
        "max_bin": 127,
    }
    paper: ClassVar[Mapping[str, Any]] = {
        "n_estimators": 200,
        "num_leaves": 70,
        "max_depth": 8,
        "learning_rate": 0.1,
        "subsample": 0.5,
        "min_child_weight": 1.5,
        "colsample_bytree": 0.8,
    }
    space: ClassVar[Mapping[str, tuple[float, float, bool]]] = {
        "n_estimators": (50, 600, True),
        "learning_rate": (0.02, 0.3, True),
        "num_leaves": (4, 96, True),
        "min_child_samples": (10, 400, True),
        "reg_lambda": (0.1, 300.0, True),
        "subsample": (0.5, 1.0, False),
        "colsample_bytree": (0.2, 1.0, False),
    }

    def estimator(self, n_events: int, seed: int) -> Any:
        from lightgbm import LGBMClassifier

        return LGBMClassifier(**self._all_params(seed))

    def start(self, task: Task) -> tuple[Any, Callable[[Objective], None]]:
        import lightgbm

        params = self._all_params(task.seed) | {"objective": "none"}
        booster = lightgbm.Booster(params, lightgbm.Dataset(task.x, task.is_signal, params=params))

        def grow(objective: Objective) -> None:
            booster.update(fobj=lambda found, _: objective(found))

        return booster, grow

    def _all_params(self, seed: int) -> dict[str, Any]:
        return {
            "subsample_freq": 1,  # Without a frequency, LightGBM ignores `subsample`.
            **self.library_params,
            "random_state": seed,
            "n_jobs": 1,
            "deterministic": True,
            "force_col_wise": True,
            "verbose": -1,
        }
