"""The learners that a study can name."""

from collections.abc import Mapping
from typing import Any

from hepgrove.errors import resolve
from hepgrove.learn.adaboost import AdaBoost
from hepgrove.learn.base import Learner
from hepgrove.learn.cuts import Cuts
from hepgrove.learn.dense_network import DenseNetwork
from hepgrove.learn.hist_gb import HistGB
from hepgrove.learn.lightgbm import LightGBM
from hepgrove.learn.random_forest import RandomForest
from hepgrove.learn.xgboost import XGBoost

LEARNERS: dict[str, type[Learner]] = {
    "adaboost": AdaBoost,
    "cuts": Cuts,
    "dense_network": DenseNetwork,
    "hist_gb": HistGB,
    "lightgbm": LightGBM,
    "random_forest": RandomForest,
    "xgboost": XGBoost,
}


def make_learner(
    name: str, params: Mapping[str, Any] | None = None, *, preset: str = "default"
) -> Learner:
    learner = LEARNERS[resolve(name, LEARNERS, "learner")]
    return learner(params, preset=resolve(preset, ["default", "paper"], "preset"))
