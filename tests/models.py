"""Small fitted models of every kind, and the rows on which conversions go wrong."""

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, tree
from sklearn.utils import get_tags
from xgboost import XGBClassifier, XGBRegressor, XGBRFClassifier


def events(classes=2, missing=False, n=1500):
    """With no classes, the target is a positive number."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 5)).astype(np.float32)
    x[:, 3] = np.round(x[:, 3])  # Has zeros, around which LightGBM splits at ±1e-35.
    hidden = x[:, 0] + x[:, 1] * x[:, 2] + (x[:, 3] == 0) + rng.normal(0, 0.5, n)
    if missing:
        x[(rng.random(n) < 0.4) & (hidden > 1), 4] = np.nan
        x[rng.random(n) < 0.1, 0] = np.nan
    if not classes:
        return x, np.exp(hidden / 4)
    return x, np.digitize(hidden, np.quantile(hidden, [0.65, 0.9][: classes - 1]))


def lgbm(kind=LGBMClassifier, **params):
    return kind(**{"n_estimators": 12, "verbose": -1, "n_jobs": 1, **params})


def xgb(kind=XGBClassifier, **params):
    return kind(**{"n_estimators": 12, "n_jobs": 1, **params})


LEARNERS = {
    "random forest": lambda: ensemble.RandomForestClassifier(8, random_state=0),
    "adaboost": lambda: ensemble.AdaBoostClassifier(
        tree.DecisionTreeClassifier(max_depth=3), n_estimators=12, random_state=0
    ),
    "hist_gb": lambda: ensemble.HistGradientBoostingClassifier(max_iter=12),
    "xgboost": xgb,
    "lightgbm": lgbm,
    "xgboost forest": lambda: xgb(XGBRFClassifier),
}
CLASSIFIERS = LEARNERS | {
    "extra trees": lambda: ensemble.ExtraTreesClassifier(5, random_state=0),
    "one tree": lambda: tree.DecisionTreeClassifier(max_depth=6),
    "gradient boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=8),
    "xgboost, pruned": lambda: xgb(tree_method="exact", gamma=3),
    "xgboost, no split": lambda: xgb(gamma=1e9),
    "xgboost, dart": lambda: xgb(booster="dart", rate_drop=0.3),
    "xgboost, 0 is missing": lambda: xgb(missing=0),
    "lightgbm, sigmoid 2": lambda: lgbm(sigmoid=2),
    "lightgbm, 0 is missing": lambda: lgbm(zero_as_missing=True),
    "lightgbm forest": lambda: lgbm(boosting_type="rf", subsample=0.6, subsample_freq=1),
}
REGRESSORS = {
    "random forest": lambda: ensemble.RandomForestRegressor(5, max_depth=8, random_state=0),
    "hist_gb": lambda: ensemble.HistGradientBoostingRegressor(max_iter=12),
    "gradient boosting": lambda: ensemble.GradientBoostingRegressor(n_estimators=8),
    "xgboost": lambda: xgb(XGBRegressor),
    "lightgbm": lambda: lgbm(LGBMRegressor),
}
POISSON = {
    "hist_gb, poisson": lambda: ensemble.HistGradientBoostingRegressor(max_iter=9, loss="poisson"),
    "xgboost, poisson": lambda: xgb(XGBRegressor, objective="count:poisson"),
    "lightgbm, poisson": lambda: lgbm(LGBMRegressor, objective="poisson"),
}


def fitted(name, classes=2, missing=False):
    """The model and its training rows."""
    model = (CLASSIFIERS if classes else REGRESSORS | POISSON)[name]()
    x, y = events(classes, missing and takes_nan(model))
    return model.fit(x, y), x


def takes_nan(model):
    return get_tags(model).input_tags.allow_nan


def output_of(model, rows):
    if not hasattr(model, "predict_proba"):
        return model.predict(rows)
    found = model.predict_proba(rows)
    return found[:, 1] if found.shape[1] == 2 else found


def hard_rows(forest, x, with_nan):
    """Real rows, and rows with one feature on or next to each threshold."""
    rng = np.random.default_rng(1)
    nodes = np.concatenate([nodes for nodes, _ in forest._core.trees()])
    nodes = nodes[(nodes["feature"] >= 0) & (np.abs(nodes["value"]) < 1e30)]
    on, parts = nodes["value"], [x]
    for values in [on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf), *[np.nan] * with_nan]:
        rows = x[rng.integers(len(x), size=len(nodes))]
        rows[np.arange(len(nodes)), nodes["feature"]] = values
        parts.append(rows)
    return np.concatenate(parts)
