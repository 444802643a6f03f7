"""Elementwise ops with broadcasting, reductions and softmax."""

from itertools import product

import numpy as np

from conformance.graph import Graph, Shape, Value, cases

ARITHMETIC = ("Add", "Sub", "Mul", "Min", "Max")
COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
SHAPE_PAIRS = [
    ([], []),
    ([2048], [1, 1]),
    ([33], []),
    ([3, 17], [1]),
    ([3, 17], [3, 17]),
    ([3, 17], [17]),
    ([3, 17], [3, 1]),
    ([5, 1], [1, 7]),
    ([2, 1, 3, 1], [4, 1, 5]),
    ([2, 1, 2, 1, 2, 1, 2, 3], [2, 1, 2, 1, 2, 1, 1]),
    ([4, 90, 101], [90, 1]),
    ([2, 0, 3], [1, 3]),
]


@cases(("float32", *pair) for pair in SHAPE_PAIRS)
@cases(product(("float64", "int32", "int64"), ([3, 17],), ([1, 1, 1], [3, 1])))
def broadcast(g: Graph, dtype: str, left: Shape, right: Shape) -> list[Value]:
    # Whole numbers, so that ties occur, and odd ones, so that none is zero.
    a, b = (g.feed(np.asarray(g.noise(shape, int) | 1, dtype)) for shape in (left, right))
    return [g.op(op, *pair) for op in (*ARITHMETIC, "Div", *COMPARISONS) for pair in ((a, b), (b, a))]


@cases(SHAPE_PAIRS)
def logic(g: Graph, left: Shape, right: Shape) -> list[Value]:
    p, q = g.feed(g.noise(left, bool)), g.feed(g.noise(right, bool))
    return [
        *(g.op(op, p, q) for op in ("And", "Or", "Xor")),
        g.op("Where", p, g.input(*right), -1.0),
        g.op("Where", g.op("Not", q), g.input(*left), g.input(*right)),
    ]


@cases()
def special_values(g: Graph) -> list[Value]:
    values = np.array([np.nan, -np.inf, -1, -0.0, 0, 2, np.inf], np.float32)
    column, row = g.feed(values.reshape(-1, 1)), g.feed(values)
    return [
        *(g.op(op, column, row) for op in (*ARITHMETIC, "Div", *COMPARISONS)),
        *(g.op(op, row) for op in ("IsNaN", "Exp", "Log", "Sqrt", "Tanh", "Sigmoid", "Erf", "Relu", "Abs")),
    ]


@cases([0.01, 1.0, 30.0])
def unary(g: Graph, spread: float) -> list[Value]:
    x = g.feed(g.noise([3, 67]) * spread)
    anywhere = "Abs Ceil Cos Elu Erf Floor HardSwish Neg Round Sigmoid Sign Sin Softplus Tanh"
    return [
        *(g.op(op, x) for op in anywhere.split()),
        *(g.op(op, g.op("Abs", x)) for op in ("Log", "Sqrt", "Reciprocal")),
        *(g.op("Pow", g.op("Abs", x), power) for power in (0.5, 1.0, -1.0, 1.7)),
        *(g.op("Pow", x, power) for power in (2.0, 3.0)),
        g.op("Exp", g.op("Min", x, 80.0)),
        g.op("PRelu", x, g.noise([67])),
    ]


@cases(["float16", "float32", "float64", "int8", "uint8", "int32", "int64", "bool"])
def cast(g: Graph, dtype: str) -> list[Value]:
    x = g.feed(abs(g.noise([40]) * 20).astype(dtype))
    return [g.op("CastLike", x, np.zeros(1, to)) for to in ("float32", "float64", "int16", "uint64", "bool")]


@cases(
    [
        ([1000], [0]),
        ([5, 33], [1]),
        ([33, 5], [0]),
        ([3, 4, 5, 6], [0, 2]),
        ([3, 4, 5, 6], [-1, 1]),
        ([2, 19, 7, 7], [2, 3]),
        ([3, 1, 5], [1]),
        ([3, 4, 5], [0, 1, 2]),
        ([60, 50, 40], [1]),
    ]
)
def reduction(g: Graph, shape: Shape, axes: list[int]) -> list[Value]:
    g.opset = 18
    x = g.feed(1 + g.noise(shape) / 10)
    kinds = ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare")
    return [
        *(g.op(f"Reduce{kind}", x, axes, keepdims=keep) for kind in kinds for keep in (0, 1)),
        *(g.op(op, x, axis=axes[0]) for op in ("ArgMax", "ArgMin")),
        g.op("CumSum", x, axes[0]),
    ]


@cases(product((11, 13), ([1], [3, 17], [2, 5, 33], [12, 64, 64]), (0, -1)))
@cases(product((11, 13), ([2, 5, 33],), (1,)))
def softmax(g: Graph, opset: int, shape: Shape, axis: int) -> list[Value]:
    g.opset = opset  # before 13, the axis and all after it count as one
    x = g.feed(g.noise(shape) * 3 + 200)  # overflows unless the maximum is taken off first
    return [g.op(op, x, axis=axis) for op in ("Softmax", "LogSoftmax")]


@cases(product((0.01, 1.0, 10.0), ([3, 67],)))
@cases([(1.0, [0, 2]), (1.0, [])])
def rarer_unary(g: Graph, spread: float, shape: Shape) -> list[Value]:
    g.opset = 18
    x = g.feed(g.noise(shape) * np.float32(spread))
    inside = g.op("Softsign", x)
    return [
        *(g.op(op, x) for op in ("Asinh", "Atan", "Celu", "Cosh", "Mish", "Selu", "Shrink", "Sinh")),
        *(g.op(op, inside) for op in ("Acos", "Asin", "Atanh", "Tan")),
        g.op("Acosh", g.op("Add", g.op("Abs", x), 1.0)),
        g.op("Celu", x, alpha=2.5),
        g.op("Selu", x, alpha=0.5, gamma=3.0),
        g.op("Shrink", x, bias=0.3, lambd=spread),
        g.op("ThresholdedRelu", x, alpha=spread / 2),
    ]


@cases([1e3, 1e6, 1e9, 1e30])
def large_phases(g: Graph, spread: float) -> list[Value]:
    x = g.feed(g.noise([100]) * spread)
    return [g.op("Sin", x), g.op("Cos", x)]


@cases(["Mish", "Sin", "Softplus", "Round"])
def activation_after_a_product(g: Graph, op: str) -> Value:
    g.opset = 18
    return g.op(op, g.op("MatMul", g.input(7, 4), g.noise([4, 19])))


@cases(["int8", "int32", "uint8", "uint64"])
def integer_unary(g: Graph, dtype: str) -> list[Value]:
    g.opset = 18
    x = g.feed(g.noise([50], dtype))
    return [g.op("BitwiseNot", x), g.op("Shrink", x, bias=1.5, lambd=2.5)]


@cases(product((11, 18), ([0], [-1, 1], [0, 1, 2]), (0, 1)))
def log_sums(g: Graph, opset: int, axes: list[int], keep: int) -> list[Value]:
    g.opset = opset
    x = g.feed(g.noise([3, 5, 33]) * 3 + 200)  # overflows unless the maximum is taken off first
    ops = ("ReduceLogSum", "ReduceLogSumExp")
    return [
        g.op(op, x, axes, keepdims=keep) if opset >= 18 else g.op(op, x, axes=axes, keepdims=keep)
        for op in ops
    ]
