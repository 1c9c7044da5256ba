"""scikit-learn's AdaBoost (SAMME) on decision trees."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from hepgrove.learn.base import (
    Count,
    Depth,
    FeatureLimit,
    Leaves,
    Positive,
    TreeLearner,
    TreeParams,
    Trees,
)


class Params(TreeParams):
    n_estimators: Trees | None = None
    learning_rate: Positive | None = None
    max_depth: Depth | None = None
    max_leaf_nodes: Leaves | None = None
    min_samples_leaf: Count | None = None
    max_features: FeatureLimit | None = None
    criterion: Literal["gini", "entropy"] | None = None


class AdaBoost(TreeLearner):
    schema = Params
    library = "scikit-learn"
    microseconds_per_event = 100
    # A fit's time is proportional to the features tried at each split.
    defaults: ClassVar[Mapping[str, Any]] = {
        "n_estimators": 60,
        "learning_rate": 0.5,
        "max_depth": 4,
        "min_samples_leaf": 20,
        "max_features": "sqrt",
    }
    paper: ClassVar[Mapping[str, Any]] = {"n_estimators": 30, "learning_rate": 0.03, "max_depth": 6}
    space: ClassVar[Mapping[str, tuple[float, float, bool]]] = {
        "n_estimators": (20, 200, True),
        "learning_rate": (0.03, 1.0, True),
        "max_depth": (2, 8, False),
        "min_samples_leaf": (5, 200, True),
    }

    def estimator(self, n_events: int, seed: int) -> Any:
        from sklearn.ensemble import AdaBoostClassifier
        from sklearn.tree import DecisionTreeClassifier

        tree = {"max_depth": 1, **self.library_params}
        boosting = {key: tree.pop(key) for key in ("n_estimators", "learning_rate") if key in tree}
        return AdaBoostClassifier(DecisionTreeClassifier(**tree), **boosting, random_state=seed)
