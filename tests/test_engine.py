"""Every path through the C++ engine against a plain walk, on random trees."""

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

from hepgrove import Forest, HepgroveError, _core
from hepgrove.forest.onnx_format import to_onnx

AWKWARD = np.float32([0.0, -0.0, np.inf, -np.inf, 1e-45, -1e-45, 3.4e38, -3.4e38, 1.0])
LINKS = {
    _core.Link.identity: lambda sums: sums,
    _core.Link.sigmoid: special.expit,
    _core.Link.tanh: np.tanh,
    _core.Link.exp: np.exp,
    _core.Link.softmax: lambda sums: special.softmax(sums, axis=-1),
}


def random_tree(rng, n_leaves, n_features, values, chain):
    nodes = np.zeros(2 * n_leaves - 1, dtype=_core.NODE)
    nodes["feature"], nodes["value"] = -1, rng.normal(size=len(nodes))
    leaves = [0]
    for child in range(1, len(nodes), 2):
        split = leaves.pop(-1 if chain else rng.integers(len(leaves)))
        left, right = rng.permutation([child, child + 1])
        nodes[split] = rng.integers(n_features), rng.choice(values), left, right, rng.integers(2)
        leaves += [child, child + 1]
    return nodes


def plain_sums(trees, base, x):
    sums = np.tile(np.float64(np.float32(base)), (len(x), 1))
    for nodes, position in trees:
        plain = nodes.tolist()
        for event, row in enumerate(x.tolist()):
            feature, value, left, right, missing_left = plain[0]
            while feature >= 0:
                goes_left = missing_left if row[feature] != row[feature] else row[feature] <= value
                feature, value, left, right, missing_left = plain[left if goes_left else right]
            sums[event, position] += value
    return np.float64(np.float32(sums))


def random_forest(seed, n_trees, n_leaves, n_values, n_groups, n_outputs, link, chain=False):
    rng = np.random.default_rng(seed)
    n_features = rng.integers(1, 5)
    values = np.concatenate([AWKWARD, rng.normal(size=n_values).astype(np.float32)])
    base = rng.normal(size=n_groups * n_outputs).tolist()
    sizes = [n_leaves, *rng.integers(1, n_leaves + 1, n_trees - 1)]
    trees = [
        (random_tree(rng, size, n_features, values, chain), int(rng.integers(len(base))))
        for size in sizes
    ]
    x = rng.choice(
        np.append(values, np.float32([np.nan] * (1 + n_values // 20))), (300, n_features)
    )
    names = [f"x{i}" for i in range(n_features)]
    return (names, trees, base, n_outputs, link), x


FORESTS = st.builds(
    random_forest,
    seed=st.integers(0, 2**32),
    n_trees=st.integers(1, 20),
    n_leaves=st.sampled_from([1, 2, 8, 130, 256, 257, 600]),
    n_values=st.sampled_from([3, 60, 3000]),
    n_groups=st.sampled_from([1, 3]),
    n_outputs=st.sampled_from([1, 3, 20]),
    link=st.sampled_from(list(LINKS)),
    chain=st.booleans(),
)


@settings(max_examples=120)
@given(FORESTS)
def test_every_path_gives_the_bits_of_a_plain_walk(case):
    parts, x = case
    _, trees, base, n_outputs, link = parts
    core = _core.Forest(*parts)
    forest = Forest(core)
    sums = plain_sums(trees, base, x).reshape(len(x), -1, n_outputs)
    scores, margins = forest.predict(x), forest.margin(x)
    np.testing.assert_array_equal(margins.reshape(len(x), -1), np.float32(sums.mean(axis=1)))
    np.testing.assert_allclose(scores.reshape(len(x), -1), LINKS[link](sums).mean(axis=1), 2e-7)

    singly = np.concatenate([forest.predict(row[np.newaxis]) for row in x])
    np.testing.assert_array_equal(singly, scores)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HEPGROVE_NO_AVX2", "1")
        np.testing.assert_array_equal(Forest(_core.Forest(*parts)).predict(x), scores)

    data = to_onnx(core)
    onnx.checker.check_model(data, full_check=True)
    np.testing.assert_array_equal(Forest(_core.Forest.from_onnx(data)).predict(x), scores)
    in_runtime = onnxruntime.InferenceSession(data).run(["score", "margin"], {"features": x})
    for found, expected in zip(in_runtime, (scores, margins), strict=True):
        np.testing.assert_allclose(found.reshape(expected.shape), expected, 1e-6, 1e-12)


@given(FORESTS, st.booleans())
@settings(max_examples=25)
def test_input_rules_match_numpy_and_onnx_runtime(case, with_matrix):
    parts, x = case
    if with_matrix:
        matrix = np.random.default_rng(0).integers(-2, 3, (x.shape[1],) * 2)
        x = np.where(np.abs(x) > 1e30, 0, x).round(2)
        rules, mapped = {"matrix": matrix.ravel().tolist()}, x.astype(float) @ matrix.T
    else:
        rules, mapped = {"missing_range": [-0.5, 0]}, np.where((x >= -0.5) & (x <= 0), np.nan, x)
    expected = Forest(_core.Forest(*parts)).predict(mapped)
    expected[np.isnan(x).any(axis=1)] = -999
    data = to_onnx(_core.Forest(*parts, **rules, nan_score=-999))
    forest = Forest(_core.Forest.from_onnx(data))
    np.testing.assert_array_equal(forest.predict(x), expected)
    np.testing.assert_array_equal([forest.predict(row)[0] for row in x], expected)
    (in_runtime,) = onnxruntime.InferenceSession(data).run(["score"], {"features": x})
    np.testing.assert_allclose(in_runtime.reshape(expected.shape), expected, 1e-6, 1e-12)


@pytest.mark.parametrize("spread", [1, 1e30])
def test_stumps_give_the_bits_of_tree_order_even_where_order_matters(spread):
    parts, x = random_forest(3, 200, 2, 60, 1, 2, _core.Link.identity)
    for position, sign in ((10, 1), (100, -1)):
        parts[1].insert(position, (np.array([(-1, sign * spread, 0, 0, 0)], dtype=_core.NODE), 0))
    np.testing.assert_array_equal(
        Forest(_core.Forest(*parts)).margin(x), plain_sums(*parts[1:3], x)
    )


@pytest.mark.parametrize("n_leaves", [20, 300])
def test_threads_do_not_change_a_bit(n_leaves):
    parts, x = random_forest(0, 60, n_leaves, 100, 1, 1, _core.Link.sigmoid)
    forest, many = Forest(_core.Forest(*parts)), np.tile(x, (200, 1))[:-7]
    expected = np.tile(forest.predict(x, threads=1), 200)[:-7]
    for threads in (1, 2, 7, None):
        np.testing.assert_array_equal(forest.predict(many, threads=threads), expected)


@pytest.mark.parametrize(
    ("nodes", "problem"),
    [
        ([(0, 1.0, 0, 1, False), (-1, 0.0, 0, 0, False)], "reached twice"),
        ([(0, 1.0, 1, 9, False), (-1, 0.0, 0, 0, False)], "outside its tree"),
        ([(5, 1.0, 1, 2, False), *[(-1, 0.0, 0, 0, False)] * 2], "feature"),
        ([(0, np.nan, 1, 2, False), *[(-1, 0.0, 0, 0, False)] * 2], "NaN"),
        ([(-1, np.inf, 0, 0, False)], "not finite"),
        ([], "0 nodes"),
    ],
)
def test_what_is_not_a_tree_is_refused(nodes, problem):
    with pytest.raises(_core.ModelError, match=problem):
        _core.Forest(["x"], [(np.array(nodes, dtype=_core.NODE), 0)], [0.0], 1, _core.Link.identity)


@pytest.fixture(scope="module")
def stored():
    return to_onnx(_core.Forest(*random_forest(1, 3, 4, 3, 1, 1, _core.Link.sigmoid)[0]))


def test_a_file_cut_off_anywhere_is_refused(stored):
    for size in range(len(stored)):
        with pytest.raises(_core.ModelError):
            _core.Forest.from_onnx(stored[:size])


@given(st.data())
def test_a_changed_byte_is_refused_or_leaves_a_working_model(stored, data):
    changed = bytearray(stored)
    changed[data.draw(st.integers(0, len(stored) - 1))] = data.draw(st.integers(0, 127))
    try:
        forest = Forest(_core.Forest.from_onnx(bytes(changed)))
    except _core.ModelError:
        return
    assert len(forest.predict(np.zeros((30, len(forest.feature_names))))) == 30


def add_transform(model):
    model.graph.node[1].attribute.append(onnx.helper.make_attribute("post_transform", "PROBIT"))


def add_operator(model):
    model.graph.node[-1].output[0] = "half"
    model.graph.node.append(onnx.helper.make_node("Neg", ["half"], ["score"]))


def raise_format(model):
    model.metadata_props[0].value = "2"


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        (add_transform, "changed after"),
        (add_operator, "changed after"),
        (raise_format, "upgrade hepgrove"),
        (lambda model: model.ClearField("metadata_props"), "cannot convert the operator Sigmoid"),
    ],
)
def test_an_edited_graph_is_refused(stored, tmp_path, edit, problem):
    model = onnx.load_from_string(stored)
    edit(model)
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(HepgroveError, match=rf"m\.onnx: .*{problem}"):
        Forest.load(tmp_path / "m.onnx")
