"""XGBoost."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from hepgrove.learn.base import (
    Depth,
    LearnerParams,
    Leaves,
    NonNegative,
    Positive,
    Share,
    Task,
)
from hepgrove.learn.boosting import Booster, BoostingParams, Objective


class TreeShape(LearnerParams):
    max_depth: Depth | None = None
    max_leaves: Leaves | None = None
    min_child_weight: NonNegative | None = None
    gamma: NonNegative | None = None
    reg_alpha: NonNegative | None = None
    reg_lambda: NonNegative | None = None
    max_delta_step: NonNegative | None = None
    subsample: Share | None = None
    colsample_bytree: Share | None = None
    colsample_bylevel: Share | None = None
    colsample_bynode: Share | None = None
    max_bin: Annotated[int, Field(ge=2, le=65_535)] | None = None
    grow_policy: Literal["depthwise", "lossguide"] | None = None


class LibraryParams(TreeShape):
    learning_rate: Positive | None = None


class Params(LibraryParams, BoostingParams):
    pass


class XGBoost(Booster):
    schema = Params
    library = "xgboost"
    microseconds_per_event = 15
    defaults: ClassVar[Mapping[str, Any]] = {
        "n_estimators": 200,
        "max_depth": 4,
        "learning_rate": 0.1,
        "min_child_weight": 2.0,
        "reg_lambda": 10.0,
        "colsample_bytree": 0.5,
        "max_bin": 128,
    }
    paper: ClassVar[Mapping[str, Any]] = {
        "n_estimators": 500,
        "max_depth": 8,
        "learning_rate": 0.07,
        "subsample": 0.5,
        "min_child_weight": 2.5,
        "reg_alpha": 0.21,
        "gamma": 0.68,
    }
    space: ClassVar[Mapping[str, tuple[float, float, bool]]] = {
        "n_estimators": (50, 600, True),
        "learning_rate": (0.02, 0.3, True),
        "max_depth": (2, 8, False),
        "min_child_weight": (0.1, 30.0, True),
        "reg_lambda": (0.1, 300.0, True),
        "subsample": (0.5, 1.0, False),
        "colsample_bytree": (0.2, 1.0, False),
    }

    def estimator(self, n_events: int, seed: int) -> Any:
        from xgboost import XGBClassifier

        return XGBClassifier(**self.library_params, tree_method="hist", random_state=seed, n_jobs=1)

    def start(self, task: Task) -> tuple[Any, Callable[[Objective], None]]:
        import xgboost

        params = self.estimator(len(task.x), task.seed).get_xgb_params() | {"base_score": 0.5}
        rows = xgboost.QuantileDMatrix(
            task.x, task.is_signal, weight=task.weights, max_bin=params["max_bin"], nthread=1
        )
        booster = xgboost.Booster(params, [rows])

        def grow(objective: Objective) -> None:
            booster.update(rows, booster.num_boosted_rounds(), lambda found, _: objective(found))

        return booster, grow
