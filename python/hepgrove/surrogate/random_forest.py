"""The model of the SUSY-AI paper: a random forest, chosen and calibrated out of bag."""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from hepgrove import _core
from hepgrove.errors import HepgroveError
from hepgrove.execution.cores import available_cores
from hepgrove.forest.forest import Forest
from hepgrove.surrogate import calibration, graph
from hepgrove.surrogate.points import Labelled
from hepgrove.surrogate.records import Fitted, ForestSettings, GridPoint

_PILOT_TREES = 4
_MOST_NODES = min(_core.MAX_NODES, 25_000_000)  # More would not fit into ONNX's 2 GB.


def fit(points: Labelled, seed: int, settings: ForestSettings) -> Fitted:
    """Every combination of the settings is tried. The best out-of-bag accuracy wins."""
    from sklearn.ensemble import RandomForestClassifier

    sizes = sorted({*settings.trees})
    widths = sorted({min(width, len(points.names)) for width in settings.max_features})
    tried: list[GridPoint] = []
    for depth, width in product(sorted({*settings.depth}), widths):
        # Each size continues the one before.
        forest = RandomForestClassifier(
            _PILOT_TREES,
            max_depth=depth,
            max_features=width,
            random_state=seed,
            n_jobs=available_cores(),
            warm_start=True,
        )
        _require_storable(forest.fit(points.x, points.allowed).estimators_, sizes[-1])
        for size in sizes:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Some inputs do not have OOB scores")
                forest.set_params(n_estimators=size, oob_score=True).fit(points.x, points.allowed)
            votes = forest.oob_decision_function_
            known = votes.sum(axis=1) > 0  # The others were in every bag.
            accuracy = np.mean((votes[known, 1] >= 0.5) == points.allowed[known])
            if all(accuracy > other.accuracy for other in tried):
                scores = np.where(known, votes[:, 1], np.nan).astype(np.float32)
                trees = Forest.from_model(forest, points.names)
            tried.append(GridPoint(trees=size, depth=depth, max_features=width, accuracy=accuracy))
    known = ~np.isnan(scores)
    curve = calibration.by_shares(scores[known], points.allowed[known])
    rows = np.random.default_rng(0).permutation(len(scores))[:1000]
    model = graph.build(points.names, points.x, curve, trees)
    return Fitted(model, scores, rows, trees.predict(points.x[rows]), tuple(tried))


def _require_storable(pilots: Sequence[Any], n_trees: int) -> None:
    most = int(_MOST_NODES / np.mean([tree.tree_.node_count for tree in pilots]))
    if n_trees > most:
        raise HepgroveError(
            f"{n_trees} such trees would not fit into an ONNX file: give --trees {most} at most, "
            "or a smaller --depth"
        )
