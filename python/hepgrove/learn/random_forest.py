"""scikit-learn's random forest."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from hepgrove.learn.base import (
    Count,
    CountOrShare,
    Depth,
    FeatureLimit,
    Leaves,
    TreeLearner,
    TreeParams,
    Trees,
)


class Params(TreeParams):
    n_estimators: Trees | None = None
    max_depth: Depth | None = None
    max_leaf_nodes: Leaves | None = None
    min_samples_leaf: Count | None = None
    max_features: FeatureLimit | None = None
    max_samples: CountOrShare | None = None
    criterion: Literal["gini", "entropy"] | None = None


class RandomForest(TreeLearner):
    schema = Params
    library = "scikit-learn"
    microseconds_per_event = 80
    # Small bootstrap samples make a fit several times quicker, and leave time for deep trees.
    defaults: ClassVar[Mapping[str, Any]] = {
        "n_estimators": 100,
        "max_depth": 14,
        "min_samples_leaf": 5,
        "max_features": "sqrt",
        "max_samples": 20_000,
        "criterion": "entropy",
    }
    paper: ClassVar[Mapping[str, Any]] = {
        "n_estimators": 300,
        "max_depth": 5,
        "max_leaf_nodes": 150,
        "max_features": "sqrt",
        "criterion": "gini",
    }
    space: ClassVar[Mapping[str, tuple[float, float, bool]]] = {
        "max_depth": (5, 24, False),
        "min_samples_leaf": (1, 50, True),
        "max_features": (0.1, 0.6, False),
    }

    def estimator(self, n_events: int, seed: int) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        # scikit-learn would take a share of the sum of weights, not of the events.
        drawn = self.params.get("max_samples", 1.0)
        drawn = (
            max(round(drawn * n_events), 1) if isinstance(drawn, float) else min(drawn, n_events)
        )
        return RandomForestClassifier(
            **self.library_params | {"max_samples": drawn}, random_state=seed
        )
