"""The learners that a study can name."""

from collections.abc import Mapping
from typing import Any

from hepgrove.errors import resolve
from hepgrove.learn.adaboost import AdaBoost
from hepgrove.learn.autoencoder import Autoencoder
from hepgrove.learn.base import Learner
from hepgrove.learn.cuts import Cuts
from hepgrove.learn.dense_network import DenseNetwork
from hepgrove.learn.hist_gb import HistGB
from hepgrove.learn.kmeans import KMeans
from hepgrove.learn.lightgbm import LightGBM
from hepgrove.learn.low_level import CNN, EnergyFlow, ParticleFlow
from hepgrove.learn.random_forest import RandomForest
from hepgrove.learn.xgboost import XGBoost
from hepgrove.learn.xgboost_forest import XGBoostForest

LEARNERS: dict[str, type[Learner]] = {
    "adaboost": AdaBoost,
    "autoencoder": Autoencoder,
    "cnn": CNN,
    "cuts": Cuts,
    "dense_network": DenseNetwork,
    "efn": EnergyFlow,
    "hist_gb": HistGB,
    "kmeans": KMeans,
    "lightgbm": LightGBM,
    "pfn": ParticleFlow,
    "random_forest": RandomForest,
    "xgboost": XGBoost,
    "xgboost_forest": XGBoostForest,
}


def make_learner(
    name: str,
    params: Mapping[str, Any] | None = None,
    *,
    preset: str = "default",
    published: Mapping[str, Mapping[str, Any]] | None = None,
) -> Learner:
    """`published` holds an analysis's own parameters for the preset ``paper``, by learner."""
    name = resolve(name, LEARNERS, "learner")
    preset = resolve(preset, ["default", "paper"], "preset")
    return LEARNERS[name](params, preset=preset, published=(published or {}).get(name))
