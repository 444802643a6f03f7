"""Groups of nodes that the engine runs as one step, and near misses of them."""

import os
from collections.abc import Callable
from itertools import product
from math import prod

import numpy as np

from conformance.graph import Graph, Shape, Value, cases
from conformance.graphs.layers import ACTIVATIONS, conv


def heads_of(g: Graph, x: Value, heads: int, perm: Shape = (0, 2, 1, 3)) -> Value:
    return g.op("Transpose", g.op("Reshape", x, [0, 0, heads, -1]), perm=perm)


def attend(g: Graph, q: Value, keys: Value, v: Value, bias: Value | None = None) -> Value:
    scores = g.op("Div", g.op("MatMul", q, keys), 3.0)
    return g.op("MatMul", g.op("Softmax", g.op("Add", scores, bias) if bias else scores, axis=-1), v)


def joined_heads(g: Graph, x: Value) -> Value:
    return g.op("Reshape", g.op("Transpose", x, perm=[0, 2, 1, 3]), [0, 0, -1])


@cases(
    product(
        [[1, 1, 1, 1], [1, 2, 5, 8], [7, 9, 16, 16], [50, 131, 33, 70], [13, 700, 64, 8], [3, 20, 530, 17]],
        ["none", "keys", "pairs", "heads"],
    )
)
def spelled_attention(g: Graph, sizes: Shape, mask: str) -> Value:
    queries, keys, depth, width = sizes
    masks = {"keys": [2, 1, 1, keys], "pairs": [queries, keys], "heads": [2, 3, queries, keys]}
    q, k, v = g.input(2, queries, 3 * depth), g.input(2, keys, 3 * depth), g.input(2, keys, 3 * width)
    bias = g.input(*masks[mask]) if mask in masks else None
    return joined_heads(
        g, attend(g, heads_of(g, q, 3), heads_of(g, k, 3, [0, 2, 3, 1]), heads_of(g, v, 3), bias)
    )


@cases(product([1, 2, 21], [False, True], ["keys", "heads"]))
def attention_with_two_biases(g: Graph, queries: int, is_scaled: bool, first: str) -> Value:
    """As in T5 and MPNet."""
    q, k, v = g.input(2, 3, queries, 20), g.input(2, 3, 37, 20), g.input(2, 3, 37, 70)
    biases = [g.input(2, 1, 1, 37), g.input(2, 3, queries, 37)]
    scores = g.op("MatMul", q, g.op("Transpose", k, perm=[0, 1, 3, 2]))
    scores = g.op("Mul", scores, 0.3) if is_scaled else scores
    for bias in biases if first == "keys" else biases[::-1]:
        scores = g.op("Add", bias, scores)
    return g.op("MatMul", g.op("Softmax", scores, axis=-1), v)


@cases(product([1, 3], [5, 70], [False, True], [False, True]))
def attention_of_few_queries(
    g: Graph, queries: int, size: int, flips_keys: bool, flips_values: bool
) -> Value:
    def stored(rows: int, columns: int, is_flipped: bool) -> Value:
        if is_flipped:
            return g.op("Transpose", g.input(2, columns, rows), perm=[0, 2, 1])
        return g.input(2, rows, columns)

    keys = g.op("Mul", stored(size, 83, flips_keys), 0.4)
    return attend(g, g.input(2, queries, size), keys, stored(83, size, flips_values), g.input(2, 1, 83))


@cases()
def attention_as_executorch_spells_it(g: Graph) -> Value:
    """Each product drops the batch axis, and the softmax has it."""

    def product_of(left: Value, right: Value) -> Value:
        flat = [g.op("Reshape", each, each.shape[1:]) for each in (left, right)]
        return g.op("Reshape", g.op("MatMul", *flat), [*left.shape[:3], right.shape[3]])

    q, k, v = (g.input(1, 19, 40) for _ in range(3))
    scores = product_of(heads_of(g, q, 4), heads_of(g, k, 4, [0, 2, 3, 1]))
    weights = g.op("Softmax", g.op("Add", scores, g.input(1, 1, 1, 19)), axis=-1)
    return joined_heads(g, product_of(weights, heads_of(g, v, 4)))


@cases()
def attention_on_one_projection(g: Graph) -> Value:
    packed = g.input(2, 19, 3 * 40)
    q, k, v = (g.op("Slice", packed, [40 * i], [40 * i + 40], [2]) for i in range(3))
    scaled = g.op("Mul", heads_of(g, q, 4), 0.7), g.op("Mul", heads_of(g, k, 4, [0, 2, 3, 1]), 0.7)
    return joined_heads(g, attend(g, *scaled, heads_of(g, v, 4)))


@cases()
def attention_with_shared_keys(g: Graph) -> list[Value]:
    def repeated() -> Value:
        return g.op("Reshape", g.op("Expand", g.input(1, 2, 1, 11, 8), [1, 2, 3, 11, 8]), [1, 6, 11, 8])

    return [
        attend(g, g.input(1, 6, 5, 8), g.op("Transpose", repeated(), perm=[0, 1, 3, 2]), repeated()),
        attend(g, g.input(2, 6, 5, 8), g.input(8, 11), g.input(2, 1, 11, 3)),
        attend(g, g.input(5, 8), g.input(8, 11), g.input(4, 11, 3)),
    ]


@cases([False, True])
def attention_with_a_hidden_row(g: Graph, is_guarded: bool) -> Value:
    mask = np.triu(np.full([6, 6], -np.inf, np.float32))
    scores = g.op("Add", g.op("MatMul", g.input(2, 6, 8), g.input(2, 8, 6)), g.feed(mask))
    weights = g.op("Softmax", scores)
    if is_guarded:
        weights = g.op("Where", g.op("IsNaN", weights), 0.0, weights)
    return g.op("MatMul", weights, g.input(2, 6, 5))


@cases(["weights_in_use", "other_axis", "one_bias_a_row", "reversed_keys", "columns_first", "queries_across"])
def unusual_attention(g: Graph, detail: str) -> list[Value]:
    q, k, v = g.input(2, 7, 7), g.input(2, 7, 7), g.input(2, 7, 7)
    if detail == "reversed_keys":
        k = g.op("Slice", k, [-1], [-99], [2], [-1])
    if detail == "queries_across":
        q = g.op("Transpose", q, perm=[0, 2, 1])
    scores = g.op("MatMul", q, k)
    if detail == "one_bias_a_row":
        scores = g.op("Add", scores, g.input(7, 1))
    weights = g.op("Softmax", scores, axis=1 if detail == "other_axis" else 2)
    y = g.op("MatMul", weights, v)
    if detail == "columns_first":
        y = g.op("Transpose", y, perm=[2, 0, 1])
    return [y, weights] if detail == "weights_in_use" else [y]


def halves(g: Graph, x: Value, axis: int) -> list[Value]:
    half = x.shape[axis] // 2
    return [g.op("Slice", x, [start], [start + half], [axis]) for start in (0, half)]


def gate(g: Graph, x: Value, axis: int) -> Value:
    signal, control = halves(g, x, axis)
    return g.op("Mul", g.op("Tanh", signal), g.op("Sigmoid", control))


CHAINS: dict[str, Callable[[Graph, Value], Value]] = {
    "numbers": lambda g, x: g.op("Div", 2.0, g.op("Add", g.op("Exp", g.op("Sub", 0.5, x)), 1.5)),
    "repeats": lambda g, x: g.op("Max", g.op("Mul", g.op("Sub", x, g.input(4, 1)), g.input(300)), x),
    "gate_of_rows": lambda g, x: gate(g, x, 1),
    "gate_of_columns": lambda g, x: gate(g, x, 2),
    "square": lambda g, x: g.op("Min", g.op("Mul", x, x), g.op("Abs", x)),
}


@cases(CHAINS)
def elementwise_chain(g: Graph, kind: str) -> Value:
    return CHAINS[kind](g, g.input(3, 4, 300))


@cases()
def chain_longer_than_one_step(g: Graph) -> list[Value]:
    x, kept = g.input(50, 701), []
    for index in range(30):
        x = g.op("Tanh", g.op(["Add", "Mul", "Sub"][index % 3], x, g.input(701) if index % 2 else 1.25))
        kept += [x] if index in (3, 29) else []
    return kept


@cases()
def chain_that_reads_its_input_twice(g: Graph) -> Value:
    """The result may take the place of neither reading."""
    x = g.op("Softmax", g.input(80, 80))
    return g.op("Softmax", g.op("Mul", g.op("Exp", x), g.op("Add", x, g.op("Slice", x, [0], [1], [0]))))


@cases(
    [
        ([1, 16, 48, 47], 96, 3, 1, "clip"),
        ([2, 7, 45, 58], 107, 3, 2, "hard_swish"),
        ([1, 24, 70, 66], 120, 5, 2, "silu"),
        ([3, 20, 3, 210], 80, 7, 1, "relu"),
    ]
)
def separable_block(g: Graph, image: Shape, wide: int, size: int, stride: int, activation: str) -> Value:
    x, activate = g.op("Relu", conv(g, g.input(*image), image[1])), ACTIVATIONS[activation]
    y = activate(g, conv(g, x, wide, 1))
    y = activate(g, conv(g, y, wide, size, group=wide, strides=[stride] * 2))
    y = conv(g, y, image[1], 1, bias=stride == 1)
    return g.op("Add", x, y) if stride == 1 else y


@cases(product([4, 8, 16], [1, 2]))
def grouped_block(g: Graph, depth: int, stride: int) -> Value:
    x = g.op("Relu", conv(g, g.input(1, 24, 41, 43), 80, 1))
    return conv(g, g.op("Relu", conv(g, x, 80, group=80 // depth, strides=[stride] * 2)), 24, 1)


@cases(["no_expansion", "no_projection", "middle_in_use", "tall_stride"])
def part_of_a_separable_block(g: Graph, detail: str) -> list[Value]:
    x = g.input(1, 64, 50, 50)
    wide = x if detail == "no_expansion" else conv(g, x, 64, 1)
    middle = conv(g, wide, 64, group=64, strides=[5, 1] if detail == "tall_stride" else [1, 1])
    if detail == "no_projection":
        return [g.op("Add", x, middle)]
    return [g.op("Tanh", conv(g, middle, 19, 1)), *([middle] if detail == "middle_in_use" else [])]


def rearranged(g: Graph, shape: Shape, moves: int) -> Value:
    """A value of this shape, at the end of random transposes, slices, reshapes and expansions."""
    if moves == 0:
        return g.op("Erf", g.input(*shape))
    source, axis = list(shape), int(g.random.integers(len(shape)))
    move = g.random.choice(["Transpose", "Slice", "Expand", "Reshape"])
    if move == "Transpose":
        perm = g.random.permutation(len(shape))
        return g.op(
            "Transpose",
            rearranged(g, np.take(shape, np.argsort(perm)).tolist(), moves - 1),
            perm=perm.tolist(),
        )
    if move == "Slice":
        step, first = int(g.random.choice([1, 1, 2, -1])), int(g.random.integers(3))
        source[axis] = abs(step) * shape[axis] + first + 1
        start = first if step > 0 else shape[axis]
        return g.op(
            "Slice", rearranged(g, source, moves - 1), [start], [start + step * shape[axis]], [axis], [step]
        )
    if move == "Expand":
        source[axis] = 1
        return g.op("Expand", rearranged(g, source, moves - 1), list(shape))
    merged = [*shape[:axis], prod(shape[axis : axis + 2]), *shape[axis + 2 :]]
    split = [*shape[:axis], 2, shape[axis] // 2, *shape[axis + 1 :]] if shape[axis] % 2 == 0 else shape[::-1]
    return g.op("Reshape", rearranged(g, split if g.random.integers(2) else merged, moves - 1), list(shape))


@cases(range(int(os.environ.get("HOTSHAPE_RANDOM_GRAPHS", "150")) // 3))
def random_graph_of_views(g: Graph, _number: int) -> list[Value]:
    def operand(*shape: int) -> Value:
        return rearranged(g, shape, int(g.random.integers(4)))

    batch, heads, queries, keys, depth = g.random.choice([1, 2, 4, 6], 5).tolist()
    q, k, v = (
        operand(batch, heads, queries, depth),
        operand(batch, heads, depth, keys),
        operand(batch, heads, keys, 4),
    )
    y = attend(g, q, k, v, operand(heads, queries, keys))
    a, b, c = operand(batch, heads, 64), operand(heads, 64), operand(batch, 1, 64)
    return [
        g.op("Transpose", y, perm=g.random.permutation(4).tolist()),
        g.op("Erf", g.op("Sub", g.op("Mul", g.op("Tanh", a), b), c)),
    ]
