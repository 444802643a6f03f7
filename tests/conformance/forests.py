"""Random ensembles of trees in each of ONNX's forms, and a plain walk that gives their answers."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from support import build_model
from support.wire import Array

FEATURES = 5
TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "LEQ": operator.le,
    "LT": operator.lt,
    "GTE": operator.ge,
    "GT": operator.gt,
    "EQ": operator.eq,
    "NEQ": operator.ne,
    "MEMBER": lambda x, members: x in members,
}
# Few, so that rows often lie exactly on a threshold, or one step of FP32 or FP64 from it.
MARKS = [-np.inf, -2.5, -1e-40, -0.0, 0.0, 0.1, 1.0, 2.0, 3.0, 7.0, 3e38, np.inf]


@dataclass(eq=False)
class Node:
    mode: str = "LEAF"
    feature: int = 0
    value: Any = 0.0
    passes_nan: bool = False
    children: tuple["Node", ...] = ()
    votes: dict[int, float] = field(default_factory=dict)

    def reach(self, row: Array) -> "Node":
        node = self
        while node.children:
            x = float(row[node.feature])
            node = node.children[not (TESTS[node.mode](x, node.value) or (node.passes_nan and x != x))]
        return node

    def nodes(self) -> list["Node"]:
        found: dict[Node, None] = {}
        stack = [self]
        while stack:
            node = stack.pop()
            if node not in found:
                found[node] = None
                stack += node.children
        return list(found)


@dataclass
class Grower:
    random: np.random.Generator
    modes: list[str]
    targets: int
    version: int

    def mark(self) -> float:
        value = self.random.choice(MARKS)
        return float(np.float32(value) if self.version == 1 else value)

    def leaf(self) -> Node:
        count = 1 if self.version == 5 else self.random.integers(0, self.targets + 1)
        weights = self.random.integers(-8, 9, self.targets) / 8
        return Node(votes={int(i): float(weights[i]) for i in self.random.permutation(self.targets)[:count]})

    def tree(self, depth: int) -> Node:
        mode, feature = self.random.choice(self.modes), int(self.random.integers(FEATURES))
        shallow = int(self.random.integers(min(depth, 3)))
        yes, no = (
            self.tree(int(d)) if d else self.leaf() for d in self.random.permutation([depth - 1, shallow])
        )
        # Equalities come in chains that share their true child.
        for _ in range(self.random.integers(1, 5) if mode == "EQ" else 1):
            value = [self.mark() for _ in range(3)] if mode == "MEMBER" else self.mark()
            no = Node(mode, feature, value, bool(self.random.random() < 0.3), (yes, no))
        return no


def rows(random: np.random.Generator, count: int, dtype: type) -> Array:
    values: Array = np.array([*MARKS, np.nan], dtype)
    near = np.concatenate(
        [values, values, np.nextafter(values, dtype(np.inf)), np.nextafter(values, dtype(-np.inf))]
    )
    return random.choice(near, (count, FEATURES))


def scores(trees: list[Node], x: Array, targets: int, aggregate: str) -> Array:
    ways: dict[str, Any] = {
        "SUM": sum,
        "AVERAGE": lambda votes: sum(votes) / len(trees),
        "MIN": min,
        "MAX": max,
    }
    leaves = [[tree.reach(row).votes for tree in trees] for row in x]
    return np.array(
        [[ways[aggregate]([v[i] for v in row if i in v] or [0]) for i in range(targets)] for row in leaves],
        float,
    )


def doubles(values: list[Any]) -> onnx.TensorProto:
    return numpy_helper.from_array(np.array(values, np.float64))


def listed_attributes(trees: list[Node], prefix: str, version: int = 1) -> dict[str, Any]:
    """Versions 1 and 3. Ids neither start at 0 nor rise."""
    nodes = [(3 * t, node) for t, tree in enumerate(trees) for node in tree.nodes()]
    ids = {node: len(nodes) - 1 - i for i, (_, node) in enumerate(nodes)}
    votes = [(t, ids[node], *vote) for t, node in nodes for vote in node.votes.items()]
    attributes: dict[str, Any] = {
        "nodes_treeids": [t for t, _ in nodes],
        "nodes_nodeids": [ids[node] for _, node in nodes],
        "nodes_featureids": [node.feature for _, node in nodes],
        "nodes_modes": [f"BRANCH_{node.mode}" if node.children else "LEAF" for _, node in nodes],
        "nodes_values": [node.value for _, node in nodes],
        "nodes_missing_value_tracks_true": [int(node.passes_nan) for _, node in nodes],
        "nodes_truenodeids": [ids[node.children[0]] if node.children else 0 for _, node in nodes],
        "nodes_falsenodeids": [ids[node.children[1]] if node.children else 0 for _, node in nodes],
    } | {
        f"{prefix}_{name}": [vote[i] for vote in votes]
        for i, name in enumerate(["treeids", "nodeids", "ids", "weights"])
    }
    for name in ["nodes_values", f"{prefix}_weights"] if version == 3 else []:
        attributes[f"{name}_as_tensor"] = doubles(attributes.pop(name))
    return attributes


def flat_attributes(trees: list[Node]) -> dict[str, Any]:
    """Version 5."""
    nodes = [node for tree in trees for node in tree.nodes()]
    splits, leaves = [node for node in nodes if node.children], [node for node in nodes if not node.children]
    index = {node: i for group in (splits, leaves) for i, node in enumerate(group)}
    members = [x for node in splits if node.mode == "MEMBER" for x in [*node.value, np.nan]]
    attributes = {
        "tree_roots": [index[tree] for tree in trees],
        "nodes_featureids": [node.feature for node in splits],
        "nodes_modes": numpy_helper.from_array(
            np.array([list(TESTS).index(node.mode) for node in splits], np.uint8)
        ),
        "nodes_splits": doubles([0 if node.mode == "MEMBER" else node.value for node in splits]),
        "nodes_missing_value_tracks_true": [int(node.passes_nan) for node in splits],
        "leaf_targetids": [next(iter(node.votes)) for node in leaves],
        "leaf_weights": doubles([next(iter(node.votes.values())) for node in leaves]),
    } | ({"membership_values": doubles(members)} if members else {})
    for side, name in enumerate(["true", "false"]):
        attributes[f"nodes_{name}nodeids"] = [index[node.children[side]] for node in splits]
        attributes[f"nodes_{name}leafs"] = [int(not node.children[side].children) for node in splits]
    return attributes


def model_of(op: str, x: Array, outputs: str = "y", version: int = 1, **attributes: Any) -> onnx.ModelProto:
    """One op of ai.onnx.ml, on an input like `x` with any number of rows."""
    node = helper.make_node(op, ["x"], outputs.split(), domain="ai.onnx.ml", **attributes)
    model = build_model([node], {"x": (x.dtype, [None, *x.shape[1:]] if x.ndim > 1 else x.shape)}, {})
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, outputs.split()))
    model.opset_import[0].version = version
    return model
