"""XGBoost."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from hepgrove.config.base import Schema
from hepgrove.learn.base import Depth, Leaves, NonNegative, Positive, Share, TreeLearner, Trees


class Params(Schema):
    n_estimators: Trees | None = None
    learning_rate: Positive | None = None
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


class XGBoost(TreeLearner):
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

    def estimator(self, n_events: int, seed: int) -> Any:
        from xgboost import XGBClassifier

        return XGBClassifier(**self.params, tree_method="hist", random_state=seed, n_jobs=1)
