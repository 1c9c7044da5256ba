"""k-means, whose distances to the cluster centres are the inputs of an XGBoost BDT."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from hepgrove.learn.base import Learner, Task, Trees
from hepgrove.learn.graph import Graph, Scaling
from hepgrove.learn.network import Network
from hepgrove.learn.training import checked
from hepgrove.learn.weights import Untrainable
from hepgrove.learn.xgboost import LibraryParams, XGBoost

_CHECKED_EVENTS = 200


class Params(LibraryParams):
    n_estimators: Trees | None = None
    clusters: Annotated[int, Field(ge=2, le=1000)] | None = None
    pca: bool | None = None


class KMeans(Learner):
    schema = Params
    library = "xgboost"
    tree_count = "n_estimators"
    microseconds_per_event = 40
    defaults: ClassVar[Mapping[str, Any]] = {**XGBoost.defaults, "clusters": 20}
    paper: ClassVar[Mapping[str, Any]] = {"clusters": 40, "n_estimators": 100}
    space: ClassVar[Mapping[str, tuple[float, float, bool]]] = {
        **XGBoost.space,
        "clusters": (5, 60, True),
    }

    def train(self, task: Task) -> Network:
        from onnx import TensorProto
        from sklearn import cluster, decomposition, pipeline, preprocessing

        from hepgrove.forest.onnx_format import tree_operator

        scaling = Scaling.of(task.x, task.marker, to_unit_range=True)
        known = np.where(task.x == task.marker, scaling.mean, task.x)
        x = ((known - scaling.origin) * scaling.scale).astype(np.float64)
        n_clusters = self.all_params["clusters"]
        if len(np.unique(x @ np.linspace(1, 2, x.shape[1]) ** 0.5)) < n_clusters:
            raise Untrainable("there are fewer distinct events than clusters: lower 'clusters'")
        graph = Graph(task.names)
        values = graph("Cast", scaling(graph), to=TensorProto.DOUBLE)
        if self.params.get("pca"):
            # A rotation alone would leave every distance as it is, so each axis is scaled again.
            # Those without variance are dropped, or that would blow up their rounding errors.
            steps = decomposition.PCA(1 - 1e-9, svd_solver="full"), preprocessing.MinMaxScaler()
            turn = pipeline.make_pipeline(*steps).fit(x)
            origin = turn.transform(np.zeros((1, x.shape[1])))
            matrix = turn.transform(np.eye(x.shape[1])) - origin
            x, values = turn.transform(x), graph("Add", graph("MatMul", values, matrix), origin)

        clusters = cluster.KMeans(n_clusters, n_init=1, random_state=task.seed)
        distances = clusters.fit_transform(x, sample_weight=task.weights).astype(np.float32)
        own = {k: v for k, v in self.params.items() if k not in ("clusters", "pca")}
        trees = XGBoost(dict.fromkeys(XGBoost.defaults) | own)
        names = [f"distance{k}" for k in range(n_clusters)]
        forest = trees.fit_prepared(replace(task, x=distances, names=names))

        gaps = graph("Sub", graph("Unsqueeze", values, np.array([1])), clusters.cluster_centers_)
        found = graph("Sqrt", graph("ReduceSumSquare", gaps, axes=[2], keepdims=0))
        rounded = graph("Cast", found, to=TensorProto.FLOAT)
        graph("Cast", rounded, to=TensorProto.DOUBLE, output="inputs")
        graph.nodes.append(tree_operator(forest.core, "sums"))
        rows = np.arange(min(len(x), _CHECKED_EVENTS))
        return checked(graph.finish("sums"), task, rows, forest.margin(distances[rows]))
