"""A random forest grown by XGBoost: one round of boosting with many parallel trees."""

from collections.abc import Mapping
from typing import Any, ClassVar

from hepgrove.learn.base import TreeLearner, TreeParams, Trees
from hepgrove.learn.xgboost import TreeShape


class Params(TreeShape, TreeParams):
    n_estimators: Trees | None = None


class XGBoostForest(TreeLearner):
    schema = Params
    library = "xgboost"
    microseconds_per_event = 60
    defaults: ClassVar[Mapping[str, Any]] = {
        "n_estimators": 100,
        "max_depth": 10,
        "min_child_weight": 2.0,
        "subsample": 0.6,
        "colsample_bynode": 0.3,
        "max_bin": 128,
    }
    paper: ClassVar[Mapping[str, Any]] = {
        "n_estimators": 300,
        "max_depth": 20,
        "reg_alpha": 1.175,
        "subsample": 0.8,
        "colsample_bynode": 0.8,
    }
    space: ClassVar[Mapping[str, tuple[float, float, bool]]] = {
        "max_depth": (4, 20, False),
        "min_child_weight": (0.3, 30.0, True),
        "subsample": (0.3, 0.9, False),
        "colsample_bynode": (0.1, 0.9, False),
    }

    def estimator(self, n_events: int, seed: int) -> Any:
        from xgboost import XGBClassifier

        # The defaults of XGBRFClassifier.
        forest = {
            "n_estimators": 100,
            "subsample": 0.8,
            "colsample_bynode": 0.8,
            "reg_lambda": 1e-5,
        }
        params = forest | self.library_params
        params |= {"num_parallel_tree": params["n_estimators"], "n_estimators": 1}
        return XGBClassifier(
            **params, learning_rate=1, tree_method="hist", random_state=seed, n_jobs=1
        )
