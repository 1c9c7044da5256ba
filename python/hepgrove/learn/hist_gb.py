"""scikit-learn's histogram gradient boosting."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field

from hepgrove.learn.base import (
    Count,
    Depth,
    Leaves,
    NonNegative,
    Positive,
    Share,
    TreeLearner,
    TreeParams,
    Trees,
)


class Params(TreeParams):
    max_iter: Trees | None = None
    learning_rate: Positive | None = None
    max_leaf_nodes: Leaves | None = None
    max_depth: Depth | None = None
    min_samples_leaf: Count | None = None
    l2_regularization: NonNegative | None = None
    max_features: Share | None = None
    max_bins: Annotated[int, Field(ge=2, le=255)] | None = None


class HistGB(TreeLearner):
    schema = Params
    library = "scikit-learn"
    tree_count = "max_iter"
    leaf_limit = "max_leaf_nodes"
    microseconds_per_event = 45
    defaults: ClassVar[Mapping[str, Any]] = {
        "max_iter": 150,
        "max_leaf_nodes": 15,
        "learning_rate": 0.1,
        "min_samples_leaf": 50,
        "l2_regularization": 10.0,
        "max_features": 0.5,
        "max_bins": 127,
    }
    space: ClassVar[Mapping[str, tuple[float, float, bool]]] = {
        "max_iter": (50, 600, True),
        "learning_rate": (0.02, 0.3, True),
        "max_leaf_nodes": (4, 96, True),
        "min_samples_leaf": (10, 400, True),
        "l2_regularization": (0.1, 300.0, True),
        "max_features": (0.2, 1.0, False),
    }

    def estimator(self, n_events: int, seed: int) -> Any:
        from sklearn.ensemble import HistGradientBoostingClassifier

        # Left alone, it would start stopping early above 10,000 events.
        return HistGradientBoostingClassifier(
            **self.library_params, early_stopping=False, random_state=seed
        )
