"""Norms and GELU as exporters spell them out, and graphs that differ from them in one detail."""

import math
from typing import Any

import numpy as np

from conformance.graph import Graph, Shape, Value, cases
from conformance.graphs.layers import gelu


def normalise(
    g: Graph,
    x: Value,
    *,
    mean_axis: int = -1,
    variance_axis: int = -1,
    reduction: str = "ReduceMean",
    keepdims: int = 1,
    power: float | None = 2.0,
    epsilon: float | list[float] = 0.01,
    swap: str = "",
    stranger: str = "",
) -> list[Value]:
    """Every step, the result last. The op named by `swap` has its operands exchanged, and the one named by
    `stranger` takes an unrelated tensor as its first."""
    steps: list[Value] = []

    def step(op: str, *operands: Any, **attributes: Any) -> Value:
        if op == stranger:
            operands = (g.input(*x.shape), *operands[1:])
        steps.append(g.op(op, *(operands[::-1] if op == swap else operands), **attributes))
        return steps[-1]

    centred = step("Sub", x, step("ReduceMean", x, axes=[mean_axis], keepdims=keepdims))
    square = step("Mul", centred, centred) if power is None else step("Pow", centred, power)
    variance = step(reduction, square, axes=[variance_axis], keepdims=keepdims)
    step("Div", centred, step("Sqrt", step("Add", variance, epsilon)))
    return steps


def scale_and_shift(g: Graph, x: Value, shape: Shape) -> Value:
    return g.op("Add", g.op("Mul", x, g.noise(shape)), g.noise(shape))


@cases([{}, {"mean_axis": 2, "variance_axis": 2}, {"power": None}, {"swap": "Add"}, {"epsilon": 1e-12}])
def spelled_layer_norm(g: Graph, spelling: dict[str, Any]) -> Value:
    return scale_and_shift(g, normalise(g, g.input(2, 5, 37), **spelling)[-1], [37])


@cases(
    [
        {"mean_axis": 0},
        {"variance_axis": 0},
        {"reduction": "ReduceMax"},
        {"keepdims": 0},
        {"power": 4.0},
        {"epsilon": [0.1, 1.0, 2.0, 3.0]},
        {"swap": "Div"},
        {"stranger": "Sub"},
        {"stranger": "Pow"},
        {"stranger": "Div"},
    ]
)
def nearly_layer_norm(g: Graph, detail: dict[str, Any]) -> Value:
    return scale_and_shift(g, normalise(g, g.input(4, 4), **detail)[-1], [4])


def guarded_softmax(g: Graph, guard: str, filler: float = 0.0, axis: int = -1) -> Value:
    scores = g.noise([2, 21, 21])
    scores[0, 0] = scores[0, 1, :-1] = scores[0, 2, 1:] = -np.inf
    x = g.feed(scores)
    y = g.op("Softmax", x, axis=-1)
    if guard == "IsNaN":
        return g.op("Where", g.op("IsNaN", y), filler, y)
    g.opset = 20
    any_seen = g.op("ReduceMax", g.op("Not", g.op("Equal", x, -np.inf)), [axis])
    return g.op("Where", g.op("Not", any_seen), np.full(x.shape, filler, np.float32), y)


@cases(["IsNaN", "masked"])
def spelled_safe_softmax(g: Graph, guard: str) -> Value:
    return guarded_softmax(g, guard)


@cases([("IsNaN", {"filler": 0.5}), ("masked", {"filler": 0.5}), ("masked", {"axis": 1})])
def nearly_safe_softmax(g: Graph, guard: str, detail: dict[str, Any]) -> Value:
    return guarded_softmax(g, guard, **detail)


@cases()
def flattened_feed_forward_block(g: Graph) -> Value:
    x = y = g.input(2, 5, 8)
    for width in (24, 8):
        rows = g.op("Reshape", y, [10, -1])
        y = g.op("Gemm", rows, g.weights(width, rows.shape[1]), g.noise([width]), transB=1)
        y = g.op("Reshape", y, [2, 5, width])
        y = g.op("Add", y, x) if y.shape == x.shape else g.op("Tanh", y)
    return y


@cases([([6, 4, 3], [6, 3, 5]), ([6, 4, 3], [1, 3, 5]), ([1, 4, 3], [6, 3, 5]), ([2, 1, 4, 3], [3, 3, 5])])
def regrouped_product(g: Graph, left: Shape, right: Shape) -> list[Value]:
    shapes = [[3, 2, 4, 5], [3, 8, 5], [6, 20]]
    return [g.op("Reshape", g.op("MatMul", g.input(*left), g.input(*right)), shape) for shape in shapes]


@cases(["Div", "Reciprocal", "Pow"])
def spelled_rms_norm(g: Graph, spelling: str) -> Value:
    x = g.input(2, 5, 37)
    square = g.op("Add", g.op("ReduceMean", g.op("Pow", x, 2.0), axes=[-1]), 1e-6)
    if spelling == "Div":
        normed = g.op("Div", x, g.op("Sqrt", square))
    else:
        inverse = g.op("Pow", square, -0.5) if spelling == "Pow" else g.op("Reciprocal", g.op("Sqrt", square))
        normed = g.op("Mul", x, inverse)
    return g.op("Mul", g.noise([37]), normed)


@cases([{"mean_axis": 1, "variance_axis": 1}, {"swap": "Sub"}])
def layer_norm_of_another_kind(g: Graph, detail: dict[str, Any]) -> Value:
    return scale_and_shift(g, normalise(g, g.input(6, 6, 6), **detail)[-1], [6])


@cases([[], [6, 1], [6, 6], [2, 1, 1, 6]])
def layer_norm_with_odd_scale(g: Graph, shape: Shape) -> Value:
    return scale_and_shift(g, normalise(g, g.input(3, 6, 6))[-1], shape)


@cases(range(7))
def layer_norm_with_a_step_in_use(g: Graph, index: int) -> list[Value]:
    steps = normalise(g, g.input(3, 20))
    return [scale_and_shift(g, steps[-1], [20]), steps[index]]


@cases([([1, 1], -1), ([5, 384], -1), ([2, 3, 17], 1), ([70, 1000], 1), ([2, 3, 4], 0)])
def layer_norm(g: Graph, shape: Shape, axis: int) -> list[Value]:
    x = g.feed(g.noise(shape) + 50)  # a variance taken as E[x^2] - E[x]^2 would lose its digits
    scale, shift = g.noise(shape[axis:]), g.noise(shape[axis:])
    return [
        g.op("LayerNormalization", x, scale, shift, axis=axis),
        g.op("LayerNormalization", g.input(*shape), g.feed(scale), axis=axis, epsilon=0.1),
    ]


@cases()
def layer_norm_with_its_statistics(g: Graph) -> list[Value]:
    return g.op_with_outputs(3, "LayerNormalization", g.input(2, 3, 17), g.noise([3, 17]), axis=1)


@cases(["half_last", "half_on_x", "half_on_erf", "reciprocal_root"])
def spelled_gelu(g: Graph, spelling: str) -> Value:
    x = g.feed(g.noise([3, 41]) * 3)
    if spelling == "half_last":
        return gelu(g, x)
    scaled = g.op("Mul", x, math.sqrt(0.5)) if spelling == "reciprocal_root" else g.op("Div", x, math.sqrt(2))
    gate = g.op("Add", 1.0, g.op("Erf", scaled))
    if spelling == "half_on_erf":
        return g.op("Mul", x, g.op("Mul", 0.5, gate))
    return g.op("Mul", g.op("Mul", x, 0.5), gate)


@cases(["root", "one", "half", "one_half_of_many", "stranger", "inverted", "subtracted"])
def nearly_gelu(g: Graph, detail: str) -> Value:
    x = g.input(5, 3)
    quotient: list[Value | float] = [x, 1.41 if detail == "root" else math.sqrt(2)]
    erf = g.op("Erf", g.op("Div", *(quotient[::-1] if detail == "inverted" else quotient)))
    gate = g.op("Sub" if detail == "subtracted" else "Add", erf, 1.01 if detail == "one" else 1.0)
    halves = {"half": [0.501], "one_half_of_many": [0.5, 0.5, 0.25]}.get(detail, [0.5])
    return g.op("Mul", g.op("Mul", g.input(5, 3) if detail == "stranger" else x, gate), halves)


@cases()
def gelu_that_gains_rank(g: Graph) -> Value:
    x = g.input(7)
    return g.op("Mul", g.op("Mul", x, g.op("Add", g.op("Erf", g.op("Div", x, [[math.sqrt(2)]])), 1.0)), 0.5)


@cases()
def gelu_with_its_erf_in_use(g: Graph) -> list[Value]:
    x = g.input(4, 9)
    erf = g.op("Erf", g.op("Div", x, math.sqrt(2)))
    return [g.op("Mul", g.op("Mul", x, g.op("Add", erf, 1.0)), 0.5), erf]


@cases(["none", "tanh"])
def whole_gelu(g: Graph, approximate: str) -> list[Value]:
    g.opset = 20
    x = g.input(5, 33)
    return [g.op("Gelu", y, approximate=approximate) for y in (x, g.op("MatMul", x, g.weights(33, 33)))]
