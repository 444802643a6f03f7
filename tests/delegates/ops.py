"""The op-by-op cases. Each is named for the engine's op that it becomes, and the type of that op's data.

Starting a device and compiling are slow, so the cases of a family share one model. They share no value.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from conformance.graph import Graph, Shape, Value
from conformance.graphs.layers import ACTIVATIONS, conv, linear
from support import DATATYPES

Recipe = Callable[..., Value]


@dataclass(frozen=True)
class Case:
    family: str
    op: str
    datatype: str
    recipe: Recipe
    arguments: tuple[Any, ...]


CASES: dict[str, Case] = {}


def cases(
    family: str, ops: str, rows: Iterable[object] = ((),), types: str = "FP32"
) -> Callable[[Recipe], Recipe]:
    """The recipe is called with a graph, the op, the type, and a row."""

    def register(recipe: Recipe) -> Recipe:
        for op, datatype, (number, row) in product(ops.split(), types.split(), enumerate(rows)):
            name = f"{op}-{datatype}-{recipe.__name__}-{number}"
            assert name not in CASES, name
            CASES[name] = Case(family, op, datatype, recipe, row if isinstance(row, tuple) else (row,))
        return recipe

    return register


@dataclass
class Family:
    graph: Graph
    output_of: dict[str, int] = field(default_factory=dict)
    nodes_of: dict[str, set[str]] = field(default_factory=dict)


@cache
def build_family(name: str, is_wanted: Callable[[Case], bool] = bool) -> Family:
    family = Family(Graph(seed=len(name)))
    graph = family.graph
    graph.opset = 20
    for key, case in CASES.items():
        if case.family == name and is_wanted(case):
            first = len(graph.nodes)
            family.output_of[key] = len(graph.outputs)
            graph.outputs.append(case.recipe(graph, case.op, DATATYPES[case.datatype], *case.arguments))
            family.nodes_of[key] = {node.name for node in graph.nodes[first:]}
    return family


Type = np.dtype[Any]


def data(g: Graph, dtype: Type, *shape: int) -> Value:
    return g.feed(g.noise(shape, dtype))


# Elementwise

UNARY = "Abs Neg Sign Floor Ceil Round Exp Sin Cos Atan Sinh Cosh Asinh Erf Softplus Tanh Sigmoid Relu"


@cases("unary", f"{UNARY} HardSwish Mish Gelu")
@cases("unary", "Abs Neg", types="INT32 INT64")
def anywhere(g: Graph, op: str, dtype: Type) -> Value:
    return g.op(op, g.feed(g.noise([3, 67], dtype) * dtype.type(3)))


@cases("unary", "Asin Acos Atanh Tan", [(-0.9, 0.9)])
@cases("unary", "Sqrt Log Acosh", [(1.1, 90)])
def within(g: Graph, op: str, dtype: Type, low: float, high: float) -> Value:
    return g.op(op, g.feed(g.random.uniform(low, high, [3, 67]).astype(dtype)))


@cases("unary", "Clip", ["clip"])
@cases("unary", "LeakyRelu", ["leaky_relu"])
@cases("unary", "Elu", ["elu"])
@cases("unary", "HardSigmoid", ["hard_sigmoid"])
@cases("unary", "Silu", ["silu"])
def activation(g: Graph, _op: str, dtype: Type, name: str) -> Value:
    return ACTIVATIONS[name](g, data(g, dtype, 3, 67))


@cases("unary", "GeluTanh")
def approximated(g: Graph, _op: str, dtype: Type) -> Value:
    return g.op("Gelu", data(g, dtype, 3, 67), approximate="tanh")


@cases("unary", "Cast", [np.int32, np.int64, np.bool_])
@cases("unary", "Cast", [np.float32], types="INT32 INT64 BOOL")
def cast(g: Graph, _op: str, dtype: Type, to: type) -> Value:
    return g.op("CastLike", g.feed((g.noise([3, 67]) * 9).round(1).astype(dtype)), np.zeros(1, to))


PAIRS = [([3, 17], [3, 17]), ([2048], [1, 1]), ([], [33]), ([2, 1, 3, 1], [4, 1, 5])]
COMPARISONS = "Equal Less LessOrEqual Greater GreaterOrEqual"


@cases("binary", "Add Sub LessOrEqual", PAIRS)
@cases("binary", "Mul Div Max Min Equal Less Greater GreaterOrEqual", PAIRS[-1:])
@cases("binary", f"Add Sub Mul Max Min {COMPARISONS}", PAIRS[-1:], types="INT32 INT64")
def broadcast(g: Graph, op: str, dtype: Type, left: Shape, right: Shape) -> Value:
    # Whole numbers, so that ties occur, and odd ones, so that none is zero.
    return g.op(op, *(g.feed(np.asarray(g.noise(shape, int) | 1, dtype)) for shape in (left, right)))


@cases("binary", "Sub Div")
def with_a_constant(g: Graph, op: str, dtype: Type) -> Value:
    return g.op(op, g.noise([17], dtype), g.feed(abs(g.noise([3, 17], dtype)) + 1))


@cases("binary", "Pow")
def power(g: Graph, op: str, dtype: Type) -> Value:
    return g.op(op, g.feed(abs(g.noise([3, 17], dtype)) + 0.5), data(g, dtype, 17))


@cases("binary", "And Or Xor", PAIRS[-1:], types="BOOL")
def logic(g: Graph, op: str, dtype: Type, left: Shape, right: Shape) -> Value:
    return g.op(op, data(g, dtype, *left), data(g, dtype, *right))


@cases("binary", "Where", types="FP32 INT64")
def where(g: Graph, op: str, dtype: Type) -> Value:
    return g.op(op, g.feed(g.noise([5, 1, 7], bool)), data(g, dtype, 3, 7), data(g, dtype))


# Along axes


@cases("axes", "ReduceSum ReduceMean", [([1000], [0]), ([5, 33, 4], [1]), ([3, 4, 5, 6], [0, 2])])
@cases("axes", "ReduceMax ReduceMin ReduceProd", [([3, 4, 5, 6], [1, 3])])
@cases("axes", "ReduceSum", [([5, 33], [1])], types="INT64")
def reduction(g: Graph, op: str, dtype: Type, shape: Shape, axes: list[int]) -> Value:
    return g.op(op, data(g, dtype, *shape), axes)


@cases("axes", "Softmax", [([2, 5, 333], -1), ([2, 5, 33], 1)])
@cases("axes", "LogSoftmax ArgMax ArgMin", [([2, 5, 33], -1)])
def along(g: Graph, op: str, dtype: Type, shape: Shape, axis: int) -> Value:
    # An exponential overflows unless the maximum is taken off first.
    return g.op(op, g.feed(g.noise(shape, dtype) * 3 + 200), axis=axis)


@cases("axes", "SafeSoftmax")
def guarded(g: Graph, _op: str, dtype: Type) -> Value:
    scores = g.noise([4, 33], dtype)
    scores[1] = scores[2, 5:] = -np.inf
    shares = g.op("Softmax", g.feed(scores))
    return g.op("Where", g.op("IsNaN", shares), 0.0, shares)


@cases("axes", "CumSum", [(0, 0), (1, 1)])
def running(g: Graph, op: str, dtype: Type, exclusive: int, reverse: int) -> Value:
    return g.op(op, data(g, dtype, 3, 17, 2), 1, exclusive=exclusive, reverse=reverse)


@cases("axes", "LayerNormalization", [([2, 5, 384], 2), ([3, 5, 7], 1)])
def layer_norm(g: Graph, _op: str, dtype: Type, shape: Shape, axis: int) -> Value:
    scale, bias = g.noise([2, *shape[axis:]])
    return g.op("LayerNormalization", g.feed(g.noise(shape, dtype) + 3), scale, bias, axis=axis)


@cases("axes", "RMSNormalization")
def rms_norm(g: Graph, _op: str, dtype: Type) -> Value:
    x = data(g, dtype, 2, 5, 48)
    root = g.op("Sqrt", g.op("Add", g.op("ReduceMean", g.op("Mul", x, x), [-1]), 1e-3))
    return g.op("Mul", g.op("Div", x, root), g.noise([48]))


# Movement


@cases("movement", "Transpose", [([33, 47], [1, 0]), ([2, 3, 4, 5], [2, 0, 3, 1])])
@cases("movement", "Transpose", [([3, 7], [1, 0])], types="INT64 BOOL")
def transpose(g: Graph, op: str, dtype: Type, shape: Shape, perm: list[int]) -> Value:
    return g.op(op, data(g, dtype, *shape), perm=perm)


@cases("movement", "Slice", [([1, 2], [4, 99], [0, 2], [1, 3]), ([-1], [-99], [1], [-2])], types="FP32 INT64")
def slicing(g: Graph, op: str, dtype: Type, *bounds: list[int]) -> Value:
    return g.op(op, data(g, dtype, 5, 7, 11), *bounds)


@cases("movement", "Expand", types="FP32 BOOL")
def expand(g: Graph, op: str, dtype: Type) -> Value:
    return g.op(op, data(g, dtype, 3, 1, 5), [2, 3, 4, 5])


@cases("movement", "Concat", [0, -1], types="FP32 INT64")
def concat(g: Graph, op: str, dtype: Type, axis: int) -> Value:
    return g.op(op, data(g, dtype, 3, 3), g.noise([3, 3], dtype), data(g, dtype, 3, 3), axis=axis)


@cases("movement", "Pad", ["constant", "edge", "reflect"])
def pad(g: Graph, op: str, dtype: Type, mode: str) -> Value:
    return g.op(
        op, data(g, dtype, 2, 4, 5), [0, 1, 3, 0, 2, 0], 1.5 if mode == "constant" else None, mode=mode
    )


@cases("movement", "Gather", product((0, 1), (np.int32, np.int64)))
def gather(g: Graph, op: str, dtype: Type, axis: int, index_type: type) -> Value:
    table = g.noise([9, 9, 5], dtype)
    return g.op(
        op,
        g.feed(table) if axis else table,
        g.feed(np.array([[8, 0, -1], [3, 3, -9]], index_type)),
        axis=axis,
    )


@cases("movement", "GatherElements")
def gather_elements(g: Graph, op: str, dtype: Type) -> Value:
    return g.op(op, data(g, dtype, 4, 9), g.feed(g.random.integers(-9, 9, [4, 3])), axis=1)


@cases("movement", "GatherND")
def gather_nd(g: Graph, op: str, dtype: Type) -> Value:
    return g.op(op, data(g, dtype, 4, 9, 3), g.feed(g.random.integers(-4, 4, [5, 2])))


@cases("movement", "Trilu", [0, 1])
def triangle(g: Graph, op: str, dtype: Type, upper: int) -> Value:
    return g.op(op, data(g, dtype, 2, 4, 6), np.array(1), upper=upper)


@cases("movement", "DepthToSpace", ["CRD", "DCR"])
def pixel_shuffle(g: Graph, op: str, dtype: Type, mode: str) -> Value:
    return g.op(op, data(g, dtype, 2, 18, 4, 5), blocksize=3, mode=mode)


@cases("movement", "Gather", [("nearest", 1.7)])
@cases("movement", "Blend", [("linear", 2.0), ("cubic", 0.6)])
def resize(g: Graph, _op: str, dtype: Type, mode: str, scale: float) -> Value:
    return g.op("Resize", data(g, dtype, 2, 3, 7, 9), None, [1, 1, scale, scale], mode=mode)


# Products

PRODUCTS = [([1, 384], [384, 130]), ([67, 35], [35, 70]), ([2, 1, 4, 6], [3, 6, 5]), ([2, 9, 33], [33, 1])]


@cases("products", "MatMul", ((*pair, constant) for pair in PRODUCTS for constant in (False, True)))
def matmul(g: Graph, op: str, dtype: Type, left: Shape, right: Shape, constant: bool) -> Value:
    return g.op(op, data(g, dtype, *left), g.noise(right) if constant else data(g, dtype, *right))


@cases("products", "MatMul", [False, True])
def transposed(g: Graph, _op: str, dtype: Type, constant: bool) -> Value:
    return g.op(
        "Gemm", data(g, dtype, 9, 20), g.noise([7, 20]) if constant else data(g, dtype, 7, 20), transB=1
    )


@cases("products", "MatMul", ["relu", "gelu", "tanh"])
def with_an_epilogue(g: Graph, _op: str, dtype: Type, name: str) -> Value:
    return ACTIVATIONS[name](
        g, g.op("Add", linear(g, data(g, dtype, 2, 7, 35), 40), data(g, dtype, 2, 7, 40))
    )


# Windows


@cases(
    "windows",
    "Conv",
    [
        ([2, 5, 9, 11], [7, 5, 3, 3], {"pads": [1, 1, 1, 1]}),
        ([1, 3, 17, 17], [16, 3, 7, 7], {"pads": [3, 2, 0, 1], "strides": [2, 3]}),
        ([1, 40, 6, 7], [70, 40, 1, 1], {}),
        ([2, 6, 9, 9], [4, 3, 3, 2], {"group": 2, "dilations": [2, 3]}),
        ([2, 19, 9, 8], [19, 1, 3, 3], {"group": 19, "pads": [1, 1, 1, 1], "strides": [2, 2]}),
        ([2, 4, 30], [6, 4, 5], {"pads": [4, 0], "dilations": [2]}),
        ([1, 2, 4, 5, 6], [3, 2, 2, 3, 2], {"pads": [1, 0, 1, 0, 1, 1]}),
    ],
)
def convolution(g: Graph, op: str, dtype: Type, image: Shape, kernel: Shape, window: dict[str, Any]) -> Value:
    return g.op(op, data(g, dtype, *image), g.weights(*kernel), **window)


@cases("windows", "Conv", ["relu", "clip", "hard_swish"])
def residual_block(g: Graph, _op: str, dtype: Type, name: str) -> Value:
    x = data(g, dtype, 2, 8, 6, 7)
    return ACTIVATIONS[name](g, g.op("Add", conv(g, x, 8), x))


@cases(
    "windows",
    "OverlapAdd",
    [
        ([2, 4, 5, 6], [4, 3, 4, 4], {"strides": [2, 2], "pads": [1, 1, 1, 1]}),
        ([1, 6, 9], [6, 2, 3], {"strides": [3], "group": 2, "dilations": [2], "output_padding": [1]}),
    ],
)
def transposed_convolution(
    g: Graph, _op: str, dtype: Type, image: Shape, kernel: Shape, window: dict[str, Any]
) -> Value:
    bias = g.noise([kernel[1] * window.get("group", 1)])
    return g.op("ConvTranspose", data(g, dtype, *image), g.weights(*kernel), bias, **window)


POOLS: list[dict[str, Any]] = [
    {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]},
    {"kernel_shape": [2, 3], "strides": [2, 3], "ceil_mode": 1},
]


@cases("windows", "MaxPool", POOLS)
@cases("windows", "AveragePool", [*POOLS, {**POOLS[0], "count_include_pad": 1}])
def pool(g: Graph, op: str, dtype: Type, window: dict[str, Any]) -> Value:
    return g.op(op, data(g, dtype, 2, 5, 9, 11), **window)


FAMILIES = sorted({case.family for case in CASES.values()})
