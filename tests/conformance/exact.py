"""Graphs whose answers an optimisation could change, each with the answer that it must give.

The usual tolerance is a share of the largest result, which hides a lost zero, so these are held element by
element. An answer is ONNX Runtime's, node by node, unless a recipe gives one from NumPy.
"""

import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from conformance.graph import Graph, Operand, Value
from support import Server, save_model
from support.wire import Array


@dataclass(frozen=True)
class Expected:
    value: Value
    answer: Array | None = None
    rtol: float = 0
    atol: float = 0


Recipe = Callable[..., Expected | list[Expected]]
EXACT_CASES: dict[str, Recipe] = {}
MICROSOFT: dict[str, Any] = {"domain": "com.microsoft"}
MAGIC = 12582912.0  # adding it rounds an FP32 to a whole number


def exact(rows: Iterable[object] = ((),)) -> Callable[[Recipe], Recipe]:
    def register(recipe: Recipe) -> Recipe:
        for row in rows:
            arguments = row if isinstance(row, tuple) else (row,)
            name = "-".join([recipe.__name__, *map(str, arguments)])
            EXACT_CASES[name] = partial(lambda f, given, g: f(g, *given), recipe, arguments)
        return recipe

    return register


@cache
def build(name: str) -> tuple[Graph, list[Expected]]:
    graph = Graph(zlib.crc32(name.encode()))
    with np.errstate(all="ignore"):
        made = EXACT_CASES[name](graph)
    expected = made if isinstance(made, list) else [made]
    graph.outputs = [each.value for each in expected]
    return graph, expected


def _model_name(name: str) -> str:
    return f"case{list(EXACT_CASES).index(name)}"


def save_cases(folder: Path, names: Iterable[str]) -> Path:
    for name in names:
        save_model(build(name)[0].model(), folder / f"{_model_name(name)}.onnx")
    return folder


def check(server: Server, name: str) -> None:
    graph, expected = build(name)
    outputs = server.post_tensors(_model_name(name), graph.inputs).outputs
    for (port, actual), each in zip(outputs, expected, strict=True):
        answer = each.value.sample if each.answer is None else each.answer
        assert (actual.dtype, actual.shape) == (each.value.sample.dtype, answer.shape), port
        np.testing.assert_allclose(
            actual.astype(np.float64), answer.astype(np.float64), each.rtol, each.atol, err_msg=port
        )


def floats(data: Any) -> Array:
    return np.asarray(data, np.float32)


# Convolutions. One side suits each of the two Winograd kernels.

SIDES = (16, 28)


def with_hole(image: Array) -> Array:
    image = image.copy()
    image[..., 1:14, 2:15] = 0
    return image


def conv(g: Graph, x: Value, weights: Array, bias: Array | None = None) -> Value:
    return g.op("Conv", x, weights, bias, pads=[1] * 4)


def conv_over_hole(g: Graph, side: int = 16, bias: Array | None = None) -> Value:
    return conv(g, g.feed(with_hole(g.noise([1, 32, side, side]))), g.weights(32, 32, 3, 3), bias)


@exact(product(SIDES, ("ones", "whole", "one_filter")))
def counting_conv(g: Graph, side: int, kind: str) -> Expected:
    mask = g.feed(with_hole(np.ones([1, 32, side, side], np.float32)))
    weights = floats(g.noise([32, 32, 3, 3], np.int32) if kind == "whole" else np.ones([32, 32, 3, 3]))
    if kind != "one_filter":
        return Expected(conv(g, mask, weights))
    weights[1:] = g.weights(31, 32, 3, 3)
    return Expected(g.op("Gather", conv(g, mask, weights), 0, axis=1))


@exact()
def root_of_a_blur(g: Graph) -> Expected:
    x = g.feed(with_hole(abs(g.noise([1, 32, 28, 28]))))
    return Expected(g.op("Sqrt", conv(g, x, abs(g.weights(32, 32, 3, 3)))), rtol=1e-5)


@exact()
def conv_with_weights_made_from_a_shape(g: Graph) -> Expected:
    mask = g.feed(with_hole(np.ones([1, 32, 16, 16], np.float32)), [1, "channels", 16, 16])
    shape = g.op("Concat", [32], g.op("Shape", mask, start=1, end=2), [3, 3], axis=0)
    return Expected(g.op("Conv", mask, g.op("Expand", floats(1), shape)))


@exact()
def partial_convolution(g: Graph) -> list[Expected]:
    mask = g.feed(with_hole(np.ones([1, 32, 28, 28], np.float32)))
    count = conv(g, mask, np.ones([32, 32, 3, 3], np.float32))
    ratio = g.op("Mul", g.op("Div", 288.0, g.op("Add", count, 1e-8)), g.op("Clip", count, 0.0, 1.0))
    y = conv(g, g.op("Mul", g.input(1, 32, 28, 28), mask), g.weights(32, 32, 3, 3))
    return [Expected(g.op("Mul", y, ratio), atol=1e-4), Expected(ratio, rtol=1e-6)]


READERS: dict[str, Callable[[Graph, Value], Value]] = {
    "Equal": lambda g, y: g.op("Equal", y, 0.0),
    "Greater": lambda g, y: g.op("Greater", y, 0.0),
    "Sign": lambda g, y: g.op("Sign", y),
    "Floor": lambda g, y: g.op("Floor", y),
    "Cast": lambda g, y: g.op("Cast", y, to=TensorProto.BOOL),
    "Sqrt": lambda g, y: g.op("Sqrt", y),
    "Log": lambda g, y: g.op("Log", y),
    "Div": lambda g, y: g.op("Div", 1.0, g.op("Add", g.op("Abs", y), 1e-9)),
    "Pow": lambda g, y: g.op("Pow", y, 0.25),
    "ArgMax": lambda g, y: g.op("ArgMax", y, axis=1),
    "LayerNorm": lambda g, y: g.op(
        "LayerNormalization", g.op("Transpose", y, perm=[0, 2, 3, 1]), floats([1] * 32), epsilon=1e-12
    ),
}


@exact(READERS)
def reader_of_zeros(g: Graph, reader: str) -> Expected:
    hole = g.op("Slice", conv_over_hole(g), [2, 3], [13, 14], [2, 3])
    return Expected(READERS[reader](g, hole), rtol=1e-6)


PATHS: dict[str, Callable[[Graph, Value], Value]] = {
    "views": lambda g, y: g.op("Flatten", g.op("Transpose", y)),
    "pools": lambda g, y: g.op(
        "AveragePool", g.op("MaxPool", g.op("Relu", y), kernel_shape=[2, 2]), kernel_shape=[2, 2]
    ),
    "sum": lambda g, y: g.op("ReduceSum", g.op("Mul", y, y), [1]),
    "conv": lambda g, y: conv(g, y, g.weights(32, 32, 3, 3)),
    "stage": lambda g, y: g.op("Compress", y, g.feed(np.arange(32) % 3 > 0), axis=1),
}


@exact(PATHS)
def zeros_read_behind(g: Graph, path: str) -> Expected:
    return Expected(g.op("Equal", PATHS[path](g, conv_over_hole(g, 28)), 0.0))


@exact()
def zeros_read_by_nonzero(g: Graph) -> Expected:
    return Expected(g.op("NonZero", conv_over_hole(g)))


@exact(("into", "out_of"))
def zeros_passed_through_a_branch(g: Graph, way: str) -> Expected:
    y = conv_over_hole(g)
    first, last = g.nodes[-1], g.op("Equal", y, 0.0)
    inner = g.nodes.pop() if way == "into" else g.nodes.pop(0)
    name, inner.output[0] = inner.output[0], "inner"
    branch = helper.make_graph([inner], "branch", [], [helper.make_empty_tensor_value_info("inner")])
    choice = helper.make_node(
        "If", [g.feed(np.array(True)).name], [name], then_branch=branch, else_branch=branch
    )
    g.nodes.insert(0 if inner is first else len(g.nodes), choice)
    return Expected(last)


@exact()
def conv_compared_with_its_bias(g: Graph) -> Expected:
    bias = g.noise([32])
    return Expected(g.op("Equal", conv_over_hole(g, 28, bias), bias.reshape(32, 1, 1)))


@exact(product(SIDES, ("nan", "inf", "3e38")))
def conv_of_an_extreme_pixel(g: Graph, side: int, pixel: str) -> Expected:
    x = g.noise([2, 35, side, side])
    x[1, 34, 5, 6] = x[1, 0, 11, 12] = x[1, 7, -1, -1] = float(pixel)
    y = conv(g, g.feed(x), g.weights(35, 35, 3, 3), g.noise([35]))
    residual = conv(g, g.input(2, 35, side, side), g.weights(35, 35, 3, 3))
    y = g.op("Add", y, residual)
    return Expected(y, atol=1e33 if pixel == "3e38" else 1e-4)


@exact()
def average_of_ones(g: Graph) -> Expected:
    y = g.op("AveragePool", g.feed(np.ones([1, 3, 50], np.float32)), kernel_shape=[41])
    return Expected(y, np.ones(y.shape))


# Norms

ROWS: dict[str, Callable[[Graph], Array]] = {
    "constant": lambda g: floats([[1.7], [-1000.1], [0.3], [123456.7]]).repeat(768, 1),
    "offset": lambda g: g.noise([4, 768]) + floats([[1e4], [-1e5], [3e6], [300]]),
}
ONES, ZEROS = np.ones(768, np.float32), np.zeros(768, np.float32)
TINY: dict[str, Any] = {"epsilon": 1e-12}


def spelled_norm(g: Graph, x: Value, power: bool = False) -> Value:
    centred = g.op("Sub", x, g.op("ReduceMean", x, axes=[-1]))
    variance = g.op("Add", g.op("ReduceMean", g.op("Pow", centred, 2.0), axes=[-1]), 1e-12)
    if power:
        return g.op("Mul", centred, g.op("Pow", variance, -0.5))
    return g.op("Div", centred, g.op("Sqrt", variance))


def group_norm(g: Graph, x: Value) -> Value:
    g.opset = 21
    x = g.op("Reshape", x, [1, 8, 384])
    return g.op("GroupNormalization", x, ONES[:8], ZEROS[:8], num_groups=4, **TINY)


def embedding_norm(g: Graph, x: Value) -> Value:
    table, tokens = x.sample[0], g.feed(np.arange(4, dtype=np.int32)[None])
    operands = (tokens, None, table, np.zeros_like(table), None, ONES, ZEROS)
    return g.op_with_outputs(2, "EmbedLayerNormalization", *operands, **TINY, **MICROSOFT)[0]


NORMS: dict[str, Callable[[Graph, Value], Value]] = {
    "layer": lambda g, x: g.op("LayerNormalization", x, ONES, ZEROS, **TINY),
    "instance": lambda g, x: g.op("InstanceNormalization", x, ONES[:4], ZEROS[:4], **TINY),
    "group": group_norm,
    "mvn": lambda g, x: g.op("MeanVarianceNormalization", x, axes=[2]),
    "skip": lambda g, x: g.op("SkipLayerNormalization", x, 0 * x.sample, ONES, **TINY, **MICROSOFT),
    "embedding": embedding_norm,
    "spelled": spelled_norm,
    "power": partial(spelled_norm, power=True),
}


def normalised(x: Array) -> Array:
    centred = x.astype(np.float64) - x.mean(-1, np.float64, keepdims=True)
    return np.asarray(centred / np.sqrt((centred**2).mean(-1, keepdims=True) + 1e-12))


@exact(product(NORMS, ROWS))
def norm(g: Graph, kind: str, rows: str) -> Expected:
    x = ROWS[rows](g)
    y = NORMS[kind](g, g.feed(x[None]))
    return Expected(y, normalised(x).reshape(y.shape), atol=0 if rows == "constant" else 2e-5)


@exact((0, 1))
def mean_of_equal_numbers(g: Graph, axis: int) -> Expected:
    x = ROWS["constant"](g)
    y = g.op("ReduceMean", g.feed(x if axis else x.T.copy()), axes=[axis], keepdims=0)
    return Expected(y, x[:, 0])


@exact(("given", "own"))
def batch_norm_of_a_constant(g: Graph, statistics: str) -> Expected:
    x = ROWS["constant"](g)
    operands = (g.feed(x[None]), ONES[:4], ONES[:4] / 3, x[:, 0], ZEROS[:4])
    trains = statistics == "own"
    y = g.op_with_outputs(3 if trains else 1, "BatchNormalization", *operands, training_mode=trains, **TINY)[
        0
    ]
    return Expected(y, np.full(y.shape, ONES[0] / 3))


@exact(("SkipLayerNormalization", "SkipSimplifiedLayerNormalization", "SimplifiedLayerNormalization"))
def statistics(g: Graph, op: str) -> list[Expected]:
    x, scale = g.feed(g.noise([2, 3, 24]) + 1), g.noise([24])
    if op.startswith("Skip"):
        outputs = g.op_with_outputs(4, op, x, g.input(2, 3, 24), scale, g.noise([24]), **MICROSOFT)
    else:
        outputs = g.op_with_outputs(2, op, x, scale)
    return [Expected(each, atol=1e-5) for each in outputs]


@exact()
def saved_statistics_of_batch_norm(g: Graph) -> list[Expected]:
    g.opset = 9
    operands: list[Operand] = [g.input(2, 3, 5), *(abs(g.noise([3])) for _ in range(4))]
    return [Expected(each, atol=1e-5) for each in g.op_with_outputs(5, "BatchNormalization", *operands)]


# Scales and shifts


@exact()
def scales_that_would_overflow(g: Graph) -> list[Expected]:
    def scaled(x: Any, weights: Any, scale: Any) -> Expected:
        return Expected(g.op("Mul", g.op("MatMul", g.feed(floats(x)), floats(weights)), scale), rtol=1e-5)

    return [
        scaled([[1, 2]], [[3], [-1]], 3e38),
        scaled([[1, 2]], [[3.1, 1.3], [-1.1, -0.7]], [3e38, 2e38]),
        scaled([[1e30, 2e30]], [[3.1e-20], [-1.1e-20]], 1e-30),
        scaled([[1e-30, 2e-30]], [[3.1e36, 1e36], [-1.1e36, 1e35]], [1000.0, 3.0]),
        scaled([[1e38, 1e38]], [[1.3], [-1.1]], 10.0),
        scaled([[1, 2]], [[3.2], [-1.1]], np.inf),
    ]


@exact()
def scaled_counts(g: Graph) -> Expected:
    x = g.feed(floats(g.noise([64, 3], np.int32)))
    return Expected(g.op("Mul", g.op("MatMul", x, floats([[1], [2], [-3]])), 0.1))


@exact((1e38, 1e-30))
def batch_norm_with_an_extreme_scale(g: Graph, scale: float) -> Expected:
    size = 1e-20 if scale < 1 else 10
    y = g.op("Conv", g.feed(g.noise([1, 4, 5, 5]) / size / 10), g.noise([3, 4, 1, 1]) * size)
    y = g.op("BatchNormalization", y, ONES[:3] * scale, ZEROS[:3], ZEROS[:3], ONES[:3])
    return Expected(y, atol=scale * 1e-5)


@exact(product((3, 700), (1, 20), ("number", "vector", "tensor")))
def rounding_by_addition(g: Graph, depth: int, width: int, addend: str) -> Expected:
    """Eighths, so that every order of the product's own terms gives the same sum."""
    x, weights = floats(g.noise([7, depth], np.int32)) / 8, floats(g.noise([depth, width], np.int32))
    shape = {"vector": [width], "tensor": [7, width]}.get(addend)
    magic = g.feed(np.full(shape, MAGIC, np.float32)) if shape else MAGIC
    y = g.op("Add", g.op("Add", g.op("MatMul", g.feed(x), weights), magic), -MAGIC)
    return Expected(y, np.round(x @ weights))


@exact()
def additions_keep_their_order(g: Graph) -> list[Expected]:
    def product() -> Value:
        return g.op("MatMul", g.feed(floats([[3.3], [1e-9]])), floats([[1, 2]]))

    def total(*terms: Any) -> Expected:
        y = product()
        for term in terms:
            y = g.op("Add", y, term)
        return Expected(y)

    large = np.full([2, 2], MAGIC, np.float32)
    return [
        total(MAGIC, -MAGIC),
        total(0.25, MAGIC, -MAGIC),
        total(1.0, -1.0),
        total(g.feed(large), [0.25, 0.375], g.feed(-large)),
        total(g.feed(large), g.feed(-large[0])),
    ]


@exact((1, 16))
def conv_rounding_by_addition(g: Graph, groups: int) -> list[Expected]:
    x = g.feed(floats(g.noise([1, 16, 8, 8], np.int32)) / 8)
    weights, magic = (
        floats(g.noise([16, 16 // groups, 3, 3], np.int32)),
        np.full([16, 1, 1], MAGIC, np.float32),
    )
    y = g.op("Conv", x, weights, group=groups)
    sums = g.op("Add", y, g.feed(magic)), g.op("Conv", x, weights, magic.ravel(), group=groups)
    return [Expected(g.op("Sub", each, magic), np.round(y.sample)) for each in sums]


@exact(("queries", "keys", "divisor", "values"))
def attention_at_the_edge_of_the_range(g: Graph, part: str) -> Expected:
    q, k, v = g.noise([2, 5, 8]), g.noise([2, 8, 9]), g.noise([2, 9, 4])
    left, right = g.feed(q), g.feed(k)
    if part == "queries":
        left, right = g.op("Mul", g.feed(q * 1e37), 1e-37), g.feed(k * 40)
    elif part == "keys":
        left, right = g.feed(q * 40), g.op("Mul", g.feed(k * 1e37), 1e-37)
    elif part == "divisor":
        left = g.feed(q * 1e-39)
    else:
        left, v = g.feed(q / 100), np.full_like(v, 2e38)
    scores = g.op("MatMul", left, right)
    scores = g.op("Div", scores, 1e-39) if part == "divisor" else scores
    y = g.op("MatMul", g.op("Softmax", scores), g.feed(v))
    return Expected(y, rtol=1e-4, atol=1e-4)


# Functions

SPECIAL = floats([0, -0.0, 1, -1, 4, -4, 0.25, np.inf, -np.inf, np.nan])


@exact((0.5, -0.5, 2, 3))
def special_powers(g: Graph, exponent: float) -> list[Expected]:
    y = g.op("Pow", g.feed(SPECIAL), float(exponent))
    # An array for the exponent, or NumPy too would take a square root.
    answer = floats([np.float_power(np.full(2, each, np.float64), [exponent, 1])[0] for each in SPECIAL])
    return [Expected(y, answer), Expected(g.op("Div", 1.0, y), 1 / answer)]


@exact()
def whole_powers(g: Graph) -> Expected:
    base, exponent = floats([10, 10, 3, -7, 2, 100, 27, 41]), floats([2, 7, 15, 5, 30, 0.5, 1, 3])
    y = g.op("Cast", g.op("Pow", g.feed(base), g.feed(exponent)), to=TensorProto.INT32)
    return Expected(y, np.array([100, 10**7, 3**15, -(7**5), 2**30, 10, 27, 41**3]))


ACTIVATIONS = (
    "Relu Clip LeakyRelu FlatLeakyRelu Elu Sigmoid Tanh HardSigmoid HardSwish Mish Gelu GeluTanh Silu"
)


@exact(product(("MatMul", "Conv"), ACTIVATIONS.split()))
def nan_through_an_activation(g: Graph, layer: str, activation: str) -> Expected:
    g.opset = 20
    x = g.noise([3, 16] if layer == "MatMul" else [3, 16, 2, 2])
    x[1, 5] = np.nan
    y = g.op(layer, g.feed(x), g.weights(16, 16, *[1] * (x.ndim - 2)))
    if activation == "Silu":
        y = g.op("Mul", y, g.op("Sigmoid", y))
    elif activation == "FlatLeakyRelu":
        y = g.op("LeakyRelu", y, alpha=0.0)
    elif activation == "GeluTanh":
        y = g.op("Gelu", y, approximate="tanh")
    else:
        y = g.op(activation, y, *([-0.5, 0.75] if activation == "Clip" else []))
    answer = y.sample.copy()
    answer[1] = np.nan
    return Expected(y, answer, atol=1e-5)


# Pools


@exact([*product(("MaxPool", "AveragePool", "PaddedAverage", "LpPool"), [19]), ("PaddedAverage", 18)])
def window_larger_than_its_input(g: Graph, op: str, opset: int) -> list[Expected]:
    g.opset = opset
    x = g.input(2, 3, 2, 5)
    more = {"count_include_pad": 1} if op == "PaddedAverage" else {}
    windows: list[dict[str, Any]] = [
        {"kernel_shape": [3, 3], "strides": [2, 2]},
        {"kernel_shape": [5, 7], "strides": [4, 7]},
        {"kernel_shape": [4, 2], "strides": [3, 1], "pads": [1, 0, 0, 1]},
        {"kernel_shape": [3, 2], "strides": [2, 2], "auto_pad": "VALID"},
        {"kernel_shape": [3, 2], "strides": [2, 2], "ceil_mode": 1},
        {"kernel_shape": [2, 2], "strides": [2, 1], "dilations": [2, 2]},
        {"kernel_shape": [3, 2]},
        {"kernel_shape": [5, 2], "strides": [2, 2]},
        {"kernel_shape": [4, 2], "strides": [2, 2], "ceil_mode": 1},
    ]
    windows = [each for each in windows if opset >= 19 or "dilations" not in each]
    return [Expected(g.op("AveragePool" if more else op, x, **each, **more), atol=1e-6) for each in windows]


@exact()
def indices_of_a_window_larger_than_its_input(g: Graph) -> list[Expected]:
    x = g.input(2, 3, 2, 5)
    return [
        Expected(each)
        for step in (1, 2)
        for each in g.op_with_outputs(2, "MaxPool", x, kernel_shape=[3, 3], strides=[step, 2])
    ]
