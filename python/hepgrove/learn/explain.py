"""SHAP values of forests, through the shap package's plain tree format, and of networks."""

import numpy as np

from hepgrove.arrays import Array, Floats
from hepgrove.forest.forest import Forest
from hepgrove.learn.models import Model

# The share of a leaf that no reference event reaches. At zero, SHAP would divide by it.
_LEAST_COVER = 1e-9
_SAMPLED_REFERENCES = 200


def shap_values(model: Model, x: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Each feature's part in each event's margins, and the margins' mean over `reference`.

    The shapes are (events, features, outputs) and (outputs,); the parts and the mean add up to the
    margin. A feature that is left out is averaged over the `reference` events that reach its node.
    """
    if not isinstance(model, Forest):
        return _sampled(model, x, reference[:_SAMPLED_REFERENCES])
    import shap

    form = model.form
    values, means = [], []
    for output, base in enumerate(form.base):
        trees = [_plain_tree(nodes, reference) for nodes, own in form.trees if own == output]
        explainer = shap.TreeExplainer({"trees": trees, "base_offset": base})
        values.append(explainer.shap_values(x.astype(np.float64), check_additivity=False))
        means.append(np.ravel(explainer.expected_value)[0])
    return np.stack(values, axis=-1), np.array(means)


def _sampled(model: Model, x: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """Each reference event turns into each of `x`, a feature at a time, in a random order."""
    values, rng = np.zeros(x.shape), np.random.default_rng(0)
    for start in reference:
        rows = np.tile(start, (len(x), 1))
        before = model.margin(rows)
        for feature in rng.permutation(x.shape[1]):
            rows[:, feature] = x[:, feature]
            values[:, feature] += (after := model.margin(rows)) - before
            before = after
    return values[..., np.newaxis] / len(reference), np.array([model.margin(reference).mean()])


def _plain_tree(nodes: Array, reference: Floats) -> dict[str, Array]:
    is_leaf = nodes["feature"] < 0
    left, right = (np.where(is_leaf, -1, nodes[side]) for side in ("left", "right"))
    missing = np.where(nodes["missing_left"], left, right)
    return {
        "children_left": left,
        "children_right": right,
        "children_default": missing,
        "features": nodes["feature"].copy(),
        "thresholds": nodes["value"].astype(np.float64),
        "values": np.where(is_leaf, nodes["value"], 0).astype(np.float64)[:, np.newaxis],
        "node_sample_weight": _cover(nodes, reference),
    }


def _cover(nodes: Array, reference: Floats) -> Floats:
    """The share of the events that passes through each node."""
    feature, threshold, missing_left = (
        nodes[f].copy() for f in ("feature", "value", "missing_left")
    )
    children = np.stack([nodes["right"], nodes["left"]])
    cover = np.where(feature < 0, _LEAST_COVER, 0.0)
    rows, places = np.arange(len(reference)), np.zeros(len(reference), dtype=np.intp)
    levels, level = [], np.zeros(1, dtype=np.intp)
    while len(level):
        done = feature[places] < 0
        cover += np.bincount(places[done], minlength=len(nodes)) / len(reference)
        rows, places = rows[~done], places[~done]
        values = reference[rows, feature[places]]
        goes_left = (values <= threshold[places]) | (np.isnan(values) & missing_left[places])
        places = children[goes_left.astype(np.intp), places]
        levels.append(level[feature[level] >= 0])
        level = children[:, levels[-1]].ravel()
    for splits in reversed(levels):
        cover[splits] = cover[children[:, splits]].sum(axis=0)
    return cover
