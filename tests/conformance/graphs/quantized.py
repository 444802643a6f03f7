"""Quantised ops whose answers are exact, or are floats. test_quantized.py has those that requantise."""

from itertools import product
from typing import Any

import numpy as np

from conformance.graph import Graph, Shape, Value, cases
from conformance.graphs.layers import gelu
from support.wire import Array

MICROSOFT: dict[str, Any] = {"domain": "com.microsoft"}
BYTE_PAIRS = [("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8")]


def codes(g: Graph, shape: Shape, dtype: str) -> Array:
    limits = np.iinfo(dtype)
    return np.asarray(g.random.integers(limits.min, limits.max, shape, endpoint=True), dtype)


def weight_codes(g: Graph, shape: Shape, dtype: str) -> Array:
    """Without VNNI, ONNX Runtime's products saturate unless signed weights keep to seven bits."""
    return np.asarray(codes(g, shape, dtype) // (2 if dtype == "int8" else 1), dtype)


def scales(g: Graph, shape: Shape, size: float = 0.02) -> Array:
    return np.asarray(g.random.uniform(size / 2, size, shape), np.float32)


@cases(
    product(
        ("uint8", "int8", "uint16", "int16"),
        [
            ([], {}),
            ([1], {}),
            ([37], {}),
            ([3], {"axis": 0}),
            ([20], {"axis": -1}),
            ([3, 5, 20], {"block_size": 8}),
            ([3, 37, 2], {"axis": 2, "block_size": 16}),
        ],
    )
)
def quantize_and_dequantize(g: Graph, dtype: str, granularity: tuple[Shape, dict[str, Any]]) -> list[Value]:
    g.opset = 21
    shape, attributes = granularity
    scale, zero = scales(g, shape), codes(g, shape, dtype)
    quantized = g.op("QuantizeLinear", g.input(3, 37, 20), scale, zero, **attributes)
    return [
        quantized,
        g.op("DequantizeLinear", quantized, g.feed(scale), g.feed(zero), **attributes),
        g.op("DequantizeLinear", codes(g, [3, 37, 20], dtype), scale, **attributes),
    ]


@cases([10, 13, 19, 23])
def quantize_with_defaults(g: Graph, opset: int) -> list[Value]:
    g.opset = opset
    ties = g.feed(np.arange(-8, 520, dtype=np.float32) / 4)
    return [
        g.op("QuantizeLinear", ties, 0.5),
        g.op("QuantizeLinear", g.input(0, 3), 0.5),
        g.op("QuantizeLinear", ties, 0.5, np.int8(-3), **MICROSOFT),
        g.op("DequantizeLinear", g.feed(codes(g, [9], "int32")), 0.25),
        g.op("DequantizeLinear", g.feed(codes(g, [9], "int8")), 0.25, np.int8(3), **MICROSOFT),
    ]


@cases()
def quantize_halves(g: Graph) -> list[Value]:
    g.opset = 21
    x = g.feed(g.noise([4, 33], np.float16))
    quantized = g.op("QuantizeLinear", x, np.float16(1 / 32), np.int8(5))
    return [quantized, g.op("DequantizeLinear", quantized, np.float16(0.03), np.int8(5))]


@cases(product(([], [1], [5, 67]), (-10, 0, 10)))
def dynamic_quantize(g: Graph, shape: Shape, mean: int) -> list[Value]:
    return g.op_with_outputs(3, "DynamicQuantizeLinear", g.feed(g.noise(shape) + np.float32(mean)))


@cases(
    product(
        BYTE_PAIRS,
        [([1, 1], [1, 1]), ([13, 67], [67, 65]), ([2, 3, 9], [2, 9, 5]), ([7], [7, 3]), ([0, 4], [4, 3])],
    )
)
def integer_matmul(g: Graph, dtypes: tuple[str, str], shapes: tuple[Shape, Shape]) -> list[Value]:
    (left, right), (a_type, b_type) = shapes, dtypes
    a, b = g.feed(codes(g, left, a_type)), weight_codes(g, right, b_type)
    per_column = right[-1:] if len(right) == 2 else [right[0], 1, right[-1]]
    return [
        g.op("MatMulInteger", a, b),
        g.op("MatMulInteger", a, g.feed(b), codes(g, [], a_type), codes(g, [], b_type)),
        g.op("MatMulInteger", a, b, g.feed(codes(g, [1], a_type)), codes(g, per_column, b_type)),
    ]


CONVOLUTIONS: list[tuple[Shape, Shape, dict[str, Any]]] = [
    ([2, 3, 9, 8], [17, 3, 3, 3], {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
    ([1, 20, 7, 7], [70, 20, 1, 1], {}),
    ([1, 19, 8, 9], [19, 1, 3, 3], {"group": 19, "auto_pad": "SAME_UPPER"}),
    ([1, 6, 8, 9], [4, 3, 2, 3], {"group": 2, "dilations": [2, 2]}),
    ([2, 4, 21], [5, 4, 4], {"pads": [3, 1]}),
    ([1, 2, 4, 5, 4], [3, 2, 2, 3, 2], {"pads": [1] * 6}),
]


@cases(CONVOLUTIONS)
def integer_conv(g: Graph, image: Shape, weights: Shape, attributes: dict[str, Any]) -> list[Value]:
    x, w = g.feed(codes(g, image, "uint8")), codes(g, weights, "uint8")
    return [
        g.op("ConvInteger", x, w, **attributes),
        g.op("ConvInteger", x, w, g.feed(codes(g, [], "uint8")), codes(g, [], "uint8"), **attributes),
    ]


def dynamic_layer(g: Graph, op: str, x: Value, weights: Array, scale: Array, **attributes: Any) -> Value:
    quantized, x_scale, zero = g.op_with_outputs(3, "DynamicQuantizeLinear", x)
    sums = g.op(op, quantized, weights, zero, **attributes)
    return g.op("Mul", g.op("Cast", sums, to=1), g.op("Mul", x_scale, scale))


@cases([[], [40], [9, 1], [1, 1, 1, 40]])
def dynamic_linear(g: Graph, scale: Shape) -> list[Value]:
    x = g.input(2, 9, 40)

    def linear() -> Value:
        y = dynamic_layer(g, "MatMulInteger", x, weight_codes(g, [40, 40], "int8"), scales(g, scale, 0.005))
        return g.op("Add", g.noise([40]), y)

    return [gelu(g, linear()), g.op("Add", linear(), x)]


@cases([[], [8, 1, 1], [8]])
def dynamic_conv(g: Graph, scale: Shape) -> Value:
    x, weights = g.input(1, 8, 8, 8), codes(g, [8, 8, 3, 3], "uint8")
    y = dynamic_layer(g, "ConvInteger", x, weights, scales(g, scale, 0.001), pads=[1] * 4)
    return g.op("Relu", g.op("Add", y, g.noise([1, 8, 1, 1])))


@cases(product(("uint8", "int8"), ([], [21])))
def fused_dynamic_matmul(g: Graph, dtype: str, each: Shape) -> list[Value]:
    b, scale, zero = weight_codes(g, [30, 21], dtype), scales(g, each), codes(g, each, dtype)
    a, a_zero, bias = g.feed(codes(g, [2, 5, 30], "uint8")), codes(g, [], "uint8"), g.noise([21])
    return [
        g.op("DynamicQuantizeMatMul", g.input(2, 5, 30), b, scale, **MICROSOFT),
        g.op("DynamicQuantizeMatMul", g.input(5, 30), b, scale, zero, bias, **MICROSOFT),
        g.op("MatMulIntegerToFloat", a, b, 0.1, scale, **MICROSOFT),
        g.op("MatMulIntegerToFloat", a, b, 0.1, scale, a_zero, zero, bias, **MICROSOFT),
    ]


def gemm_operands(g: Graph, transpose_a: int, transpose_b: int, bias: Shape | None) -> list[Any]:
    a = g.feed(codes(g, [20, 9] if transpose_a else [9, 20], "uint8"))
    b = weight_codes(g, [7, 20] if transpose_b else [20, 7], "int8")
    c = None if bias is None else codes(g, bias, "int16").astype(np.int32)
    return [a, 0.02, np.uint8(120), b, scales(g, [7]), g.noise([7], np.int8), c]


@cases(product((0, 1), (0, 1), (None, [], [7], [1, 7], [9, 1], [9, 7])))
def quantized_gemm_to_floats(g: Graph, transpose_a: int, transpose_b: int, bias: Shape | None) -> Value:
    operands = gemm_operands(g, transpose_a, transpose_b, bias)
    return g.op("QGemm", *operands, transA=transpose_a, transB=transpose_b, alpha=0.5, **MICROSOFT)


@cases(product((2, 4, 8), (64, 75)))
def matmul_n_bits(g: Graph, bits: int, depth: int) -> list[Value]:
    blocks = -(-depth // 16)
    operands = g.input(2, 3, depth), codes(g, [11, blocks, 2 * bits], "uint8"), scales(g, [11, blocks])
    zero = codes(g, [11, -(-blocks * bits // 8)], "uint8")
    attributes = {"K": depth, "N": 11, "bits": bits, "block_size": 16, **MICROSOFT}
    results = [
        g.op("MatMulNBits", *operands, **attributes),
        g.op("MatMulNBits", *operands, zero, None, g.noise([11]), **attributes),
    ]
    if bits == 4:
        results.append(g.op("MatMulNBits", *operands, 8 + g.noise([11, blocks]), **attributes))
    if bits == 4 and depth % 16 == 0:
        # Beside these, ONNX Runtime would ignore packed zero points.
        groups = g.random.permutation(depth).astype(np.int32) // 16
        results.append(g.op("MatMulNBits", *operands, None, groups, **attributes))
    return results


@cases((2, 4, 8))
def gather_packed_blocks(g: Graph, bits: int) -> list[Value]:
    table, scale = codes(g, [10, 6 * bits], "uint8"), scales(g, [10, 3])
    indices, zero = g.feed(np.array([[9, 0, -2], [3, 3, 1]])), codes(g, [10, -(-3 * bits // 8)], "uint8")
    attributes = {"bits": bits, "block_size": 16, **MICROSOFT}
    return [
        g.op("GatherBlockQuantized", table, indices, scale, **attributes),
        g.op("GatherBlockQuantized", table, indices, scale, zero, **attributes),
    ]


@cases(("uint8", "int8"))
def max_pool_of_bytes(g: Graph, dtype: str) -> Value:
    x = g.feed(codes(g, [2, 19, 9, 8], dtype))
    return g.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
