"""LightGBM."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field

from hepgrove.config.base import Schema
from hepgrove.learn.base import (
    Count,
    Depth,
    Leaves,
    NonNegative,
    Positive,
    Share,
    TreeLearner,
    Trees,
)


class Params(Schema):
    n_estimators: Trees | None = None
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


class LightGBM(TreeLearner):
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

    def estimator(self, n_events: int, seed: int) -> Any:
        from lightgbm import LGBMClassifier

        # Without a frequency, LightGBM ignores `subsample`.
        params: dict[str, Any] = {"subsample_freq": 1, **self.params}
        return LGBMClassifier(
            **params,
            random_state=seed,
            n_jobs=1,
            deterministic=True,
            force_col_wise=True,
            verbose=-1,
        )
