"""Ensembles of trees, against a plain walk. models/test_tables.py holds real ones to their libraries."""

import itertools

import numpy as np
import pytest

from conformance import forests
from conformance.forests import Node, listed_attributes, model_of
from support import Server, assert_close, hotshape, node, reference, save_model

AGGREGATES = ["AVERAGE", "SUM", "MIN", "MAX"]
ORDERS = ["LEQ", "LT", "GTE", "GT"]
ISAS = ["reference", "baseline", "avx2", "avx512"]
X = np.zeros((1, 1), np.float32)


def random_case(seed, version, dtype, aggregate, modes):
    random = np.random.default_rng(seed)
    targets = int(random.integers(1, 4))
    grower = forests.Grower(random, modes + ["MEMBER"] * (version == 5 and modes != ORDERS), targets, version)
    trees = [grower.tree(int(depth)) for depth in random.integers(1, 16, 19)]
    x = forests.rows(random, 75, dtype)
    expected = forests.scores(trees, x, targets, aggregate)
    if version == 5:
        attributes = forests.flat_attributes(trees) | {"aggregate_function": AGGREGATES.index(aggregate)}
        return (
            model_of("TreeEnsemble", x, version=5, n_targets=targets, **attributes),
            x,
            expected.astype(dtype),
        )
    bases = random.integers(-3, 4, targets) / 2
    attributes = listed_attributes(trees, "target", version) | {"aggregate_function": aggregate}
    model = model_of(
        "TreeEnsembleRegressor",
        x,
        version=version,
        n_targets=targets,
        base_values=bases.tolist(),
        **attributes,
    )
    return model, x, (expected + bases).astype(np.float32)


@pytest.mark.parametrize("isa", ISAS)
def test_random_ensembles_of_every_version(tmp_path, isa):
    kinds = itertools.product(
        [1, 3, 5], [np.float32, np.float64], AGGREGATES, [ORDERS, [*ORDERS, "EQ", "NEQ"]]
    )
    cases = {f"case{seed}": random_case(seed, *kind) for seed, kind in enumerate(kinds)}
    for name, (model, _, _) in cases.items():
        save_model(model, tmp_path / f"{name}.onnx")
    with Server(tmp_path, "--threads", 2, env={"HOTSHAPE_ISA": isa}) as server:
        for name, (_, x, expected) in cases.items():
            # The weights are eighths, so their sums are exact in any order.
            np.testing.assert_array_equal(server.infer(name, {"x": x})["y"], expected, name)
            np.testing.assert_array_equal(server.infer(name, {"x": np.tile(x, (15, 1))})["y"][-75:], expected)
            assert server.infer(name, {"x": x[:0]})["y"].shape == (0, expected.shape[1])


@pytest.mark.parametrize("aggregate", AGGREGATES)
def test_the_plain_walk_is_onnx_runtimes(aggregate):
    model, x, expected = random_case(1, 1, np.float32, aggregate, ORDERS)
    assert_close(reference(model, {"x": x})["y"], expected)


def stump(left, right):
    return [Node("LEQ", 0, 0.5, children=(Node(votes=left), Node(votes=right)))]


def sigmoid(*margins):
    return [[1 / (1 + np.exp(s)), 1 / (1 + np.exp(-s))] for s in margins]


@pytest.mark.parametrize(
    ("trees", "attributes", "labels", "scores"),
    [
        (stump({0: 0.25}, {0: 0.75}), {}, [-3, 7], [[0.75, 0.25], [0.25, 0.75]]),
        (stump({0: 0.5}, {0: 1.0}), {}, [-3, 7], [[0.5, 0.5], [0, 1]]),
        (stump({1: 0.25}, {1: 0.75}), {}, [-3, 7], [[0.75, 0.25], [0.25, 0.75]]),
        (stump({0: -0.25}, {0: 0.25}), {}, [-3, 7], [[0.25, -0.25], [-0.25, 0.25]]),
        (stump({0: 0.2}, {0: 30.0}), {"post_transform": "LOGISTIC"}, [7, 7], sigmoid(0.2, 30)),
        (
            stump({0: 0.5}, {0: 2.0}),
            {"post_transform": "LOGISTIC", "base_values": [-1.0]},
            [-3, 7],
            sigmoid(-0.5, 1),
        ),
        (stump({0: -1.0}, {0: 2.0}), {"post_transform": "SOFTMAX"}, [-3, 7], sigmoid(-2, 4)),
        (stump({0: 0.9, 1: 0.1}, {0: 0.2, 1: 0.8}), {}, [-3, 7], [[0.9, 0.1], [0.2, 0.8]]),
        (
            stump({0: 1.0, 1: -1.0}, {0: -1.0, 1: 1.0}),
            {"post_transform": "LOGISTIC", "base_values": [-0.5, 0.5]},
            [-3, 7],
            sigmoid(-0.5, 1.5),
        ),
    ],
)
def test_of_two_classes_the_label_is_that_of_the_greater_score(tmp_path, trees, attributes, labels, scores):
    attributes |= listed_attributes(trees, "class")
    model = model_of("TreeEnsembleClassifier", X, "label scores", classlabels_int64s=[-3, 7], **attributes)
    with Server(save_model(model, tmp_path / "m.onnx")) as server:
        outputs = server.infer("m", {"x": np.array([[0], [1]], np.float32)})
    assert outputs["label"].tolist() == labels
    np.testing.assert_allclose(outputs["scores"], scores, rtol=1e-5)


def test_an_old_export_with_opset_1_loads(tmp_path):
    model = model_of(
        "TreeEnsembleRegressor", X, n_targets=1, **listed_attributes(stump({0: 1.0}, {0: 2.0}), "target")
    )
    model.graph.node.append(node("Identity", "y", "z"))
    model.graph.output[0].name, model.opset_import[1].version = "z", 1
    with Server(save_model(model, tmp_path / "m.onnx")) as server:
        assert server.infer("m", {"x": X})["z"].tolist() == [[1]]


def test_a_very_deep_tree_loads_and_runs(tmp_path):
    tree = Node(votes={0: -1.0})
    for i in reversed(range(30_000)):
        tree = Node("LEQ", 0, float(i), children=(Node(votes={0: float(i)}), tree))
    model = model_of("TreeEnsembleRegressor", X, n_targets=1, **listed_attributes([tree], "target"))
    x = np.array([[0], [5], [29_999], [3e4]] * 3, np.float32)
    with Server(save_model(model, tmp_path / "m.onnx")) as server:
        assert server.infer("m", {"x": x})["y"].ravel().tolist() == [0, 5, 29_999, -1] * 3


SOUND = {
    "nodes_treeids": [4] * 5,
    "nodes_nodeids": [0, 1, 2, 3, 4],
    "nodes_modes": ["BRANCH_EQ", "LEAF", "BRANCH_EQ", "LEAF", "LEAF"],
    "nodes_featureids": [0] * 5,
    "nodes_values": [0.0] * 5,
    "nodes_truenodeids": [1, 0, 3, 0, 0],
    "nodes_falsenodeids": [2, 0, 4, 0, 0],
    "target_treeids": [4] * 3,
    "target_nodeids": [1, 3, 4],
    "target_ids": [0] * 3,
    "target_weights": [1.0] * 3,
    "n_targets": 1,
}
FLAT = forests.flat_attributes(stump({0: 1.0}, {0: 2.0})) | {"n_targets": 1}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        ({"nodes_falsenodeids": [2, 0, 0, 0, 0]}, "has a cycle"),
        ({"nodes_falsenodeids": [2, 0, 2, 0, 0]}, "tree 4: node 2: it leads back to node 2"),
        (
            {"nodes_truenodeids": [1, 0, 1, 0, 0], "nodes_falsenodeids": [2, 0, 0, 0, 0]},
            "2 nodes could be it",
        ),
        (
            {
                "nodes_modes": ["LEAF", "LEAF", "BRANCH_EQ", "LEAF", "LEAF"],
                "nodes_falsenodeids": [0, 0, 2, 0, 0],
            },
            "has a cycle",
        ),
        ({"nodes_truenodeids": [1, 0, 9, 0, 0]}, "tree 4 has no node 9"),
        ({"nodes_nodeids": [0, 1, 2, 3, 3]}, "lists node 3 twice"),
        ({"nodes_featureids": [0, 0, -1, 0, 0]}, "node 2: feature -1 is out of range"),
        ({"nodes_featureids": [0, 0, 1, 0, 0]}, "rows of at least 2 columns"),
        ({"nodes_values": [0.0] * 4}, '"nodes_values" has 4 entries, but must have 5'),
        ({"nodes_modes": ["BRANCH"] * 5}, 'unknown mode "BRANCH"'),
        ({"target_ids": [0, 1, 0]}, "leaf 3: it scores class or target 1, but there are 1"),
        ({"target_nodeids": [1, 3, 8]}, "tree 4 has no node 8"),
        ({"base_values": [1.0, 2.0]}, '"base_values" has 2 entries'),
        ({"n_targets": 2**40}, "classes or targets"),
        (FLAT | {"tree_roots": [1]}, '"tree_roots" is 1, which is out of range'),
        (FLAT | {"nodes_truenodeids": [2]}, '"nodes_truenodeids" is 2, which is out of range'),
        (FLAT | {"nodes_trueleafs": [0], "nodes_truenodeids": [0]}, "has a cycle"),
        (FLAT | {"leaf_targetids": [0, 1]}, "scores class or target 1"),
    ],
)
def test_a_damaged_tree_is_refused_at_load(tmp_path, damage, message):
    is_flat = "tree_roots" in damage
    model = (
        model_of("TreeEnsemble", X, **damage)
        if is_flat
        else model_of("TreeEnsembleRegressor", X, **SOUND | damage)
    )
    assert message in hotshape("check", save_model(model, tmp_path / "m.onnx"), status=1).stderr
