"""QDQ groups become ops on bytes, and give the bytes that their parts give one by one on ONNX Runtime.

Scales are powers of two here, so FP32 makes no error of its own and even ties must agree.
"""

import json
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pytest
from onnxruntime import quantization

from conformance.graph import Graph, Operand, Value
from conformance.graphs.layers import gelu, linear
from conformance.test_quantized import Samples, compiled_ops
from support import Server, hotshape, reference, save_model


class Quantized(Graph):
    """Its methods give values that have been through a Quantize and a Dequantize."""

    def __init__(self, seed: int, dtype: type[np.integer[Any]]) -> None:
        super().__init__(seed)
        self.dtype = dtype
        self.grids: dict[Value, tuple[Any, Any]] = {}

    def pair(self, x: Value, like: Value | None = None, low: float | None = None) -> Value:
        """The range is a little narrower than the data's, so that some of it saturates."""
        least, most = min(np.quantile(x.sample, 0.03), 0), max(np.quantile(x.sample, 0.97), 0)
        least = least if low is None else low
        scale = np.float32(2 ** np.floor(np.log2((most - least) / 255)))
        zero = self.dtype(np.iinfo(self.dtype).min + round(255 * -least / (most - least)))
        grid = (scale, zero) if like is None else self.grids[like]
        y = self.op("DequantizeLinear", self.op("QuantizeLinear", x, *grid), *grid)
        self.grids[y] = grid
        return y

    def tensor(self, *shape: int) -> Value:
        return self.pair(self.input(*shape))

    def then(self, op: str, *operands: Operand, **attributes: Any) -> Value:
        return self.pair(self.op(op, *operands, **attributes))

    def moved(self, op: str, x: Value, *operands: Operand, **attributes: Any) -> Value:
        return self.pair(self.op(op, x, *operands, **attributes), like=x)

    def filters(self, *shape: int, axis: int | None = 0, dtype: Any = np.int8) -> Value:
        each = [] if axis is None else [shape[axis]]
        values = self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
        scale = np.exp2(self.random.integers(-11, -8, each)).astype(np.float32)
        zero = (
            np.zeros(each, dtype) if dtype == np.int8 else self.random.integers(99, 150, each).astype(dtype)
        )
        return self.op("DequantizeLinear", values, scale, zero, axis=axis or 0)

    def bias(self, count: int) -> Value:
        return self.op("DequantizeLinear", self.noise([count], np.int32), np.float32(1 / 32))

    def conv(self, x: Value, count: int, size: int = 3, group: int = 1, **how: Any) -> Value:
        """With no pair after it."""
        filters = self.filters(count, x.shape[1] // group, size, size, **how)
        return self.op("Conv", x, filters, self.bias(count), pads=[size // 2] * 4, group=group)


Recipe = Callable[[Quantized], Value | list[Value]]
CASES: dict[str, tuple[Recipe, list[str], int]] = {}


def becomes(ops: str, steps: int = 0) -> Callable[[Recipe], Recipe]:
    """`ops` leaves out transposes, and the conversions at the two ends. `steps` is the tolerance."""

    def register(recipe: Recipe) -> Recipe:
        CASES[recipe.__name__] = (recipe, ops.split(), steps)
        return recipe

    return register


def image(g: Quantized, channels: int = 8) -> Value:
    return g.tensor(2, channels, 9, 10)


# Products


@becomes("IntegerConv IntegerConv IntegerConv")
def convolutions(g):
    x = g.pair(g.conv(image(g), 24, 1, axis=None), low=0)
    return g.pair(g.conv(g.pair(g.conv(x, 24, group=24)), 5, dtype=np.uint8))


@becomes("IntegerConv IntegerConv")
def clips_before_rounding(g):
    x = g.pair(g.op("Relu", g.conv(image(g), 8)), low=-1)
    return g.pair(g.op("Clip", g.conv(x, 8), -0.3, 0.4), low=-1)


@becomes("IntegerConv")
def clip_between_roundings(g):
    x = g.pair(g.conv(image(g), 8))
    return g.moved("Relu", x)


@becomes("IntegerConv IntegerConv")
def residual_block(g):
    x = image(g)
    return g.then("Relu", g.op("Add", x, g.pair(g.conv(g.pair(g.conv(x, 8), low=0), 8), low=0)))


@becomes("IntegerConv QuantizedAdd")
def residual_of_a_product_that_is_needed_again(g):
    x = image(g)
    y = g.pair(g.conv(x, 8))
    return [g.then("Add", y, x), y]


@becomes("IntegerConv")
def float_result(g):
    return g.op("Relu", g.conv(image(g), 8))


@becomes("IntegerConv MaxPool")
def pool_before_rounding(g):
    return g.then("MaxPool", g.op("Relu", g.conv(image(g), 8)), kernel_shape=[2, 2])


@becomes("IntegerMatMul IntegerMatMul")
def gemm_and_matmul(g):
    x = g.then("Gemm", g.op("Flatten", g.tensor(5, 4, 6)), g.filters(20, 24), g.bias(20), transB=1)
    return g.then("MatMul", x, g.filters(20, 7, axis=1))


@becomes("IntegerMatMul")
def transposed_weights(g):
    return g.then("MatMul", g.tensor(2, 5, 80), g.op("Transpose", g.filters(80, 80)))


@becomes("IntegerMatMul")
def product_of_activations(g):
    return g.then("MatMul", g.tensor(3, 5, 20), g.tensor(3, 20, 9))


@becomes("Conv")
def scales_along_the_sum(g):
    return g.pair(g.conv(image(g), 8, 1, axis=1))


@becomes("IntegerMatMul QuantizedAdd")
def relu_that_a_pair_stands_for_before_a_bias(g):
    x = g.pair(g.op("MatMul", g.tensor(9, 20), g.filters(20, 16, axis=1)), low=0)
    return g.then("Add", x, g.bias(16))


# Elements


@becomes("QuantizedMul QuantizedAdd QuantizedAdd QuantizedMul")
def arithmetic(g):
    x = g.then("Sub", g.tensor(3, 1, 70), g.then("Mul", g.tensor(1, 5, 1), g.tensor(3, 5, 70)))
    return g.then("Mul", g.bias(70), g.then("Add", x, g.tensor(3, 5, 70)))


@becomes("TableLookup", steps=1)
def gelu_in_parts(g):
    x = g.tensor(7, 90)
    gate = g.then("Add", g.then("Erf", g.op("Div", x, 2**0.5)), 1.0)
    return g.then("Mul", g.then("Mul", x, gate), 0.5)


@becomes("TableLookup")
def choice_by_sign(g):
    x = g.tensor(7, 90)
    return g.then("Where", g.op("Less", x, 0.0), g.op("Neg", x), g.op("Mul", x, x))


@becomes("QuantizedAveragePool", steps=1)
def average_with_pads(g):
    return g.then("AveragePool", image(g), kernel_shape=[3, 3], pads=[1, 1, 2, 0], count_include_pad=1)


@becomes("IntegerConv QuantizedAveragePool", steps=1)
def global_average(g):
    return g.then("GlobalAveragePool", g.pair(g.conv(image(g), 20)))


# Movement


@becomes("Pad MaxPool Slice Gather")
def moves(g):
    x = g.moved(
        "MaxPool", g.moved("Pad", image(g), [0, 0, 1, 2, 0, 0, 3, 0]), kernel_shape=[3, 2], pads=[1] * 4
    )
    return g.moved("Gather", g.moved("Slice", x, [1], [5], [1]), [3, 0, 0], axis=2)


@becomes("Pad")
def pad_with_a_number_off_the_grid(g):
    return g.op("Pad", g.tensor(4, 5), [1, 2, 0, 1], 0.123)


@becomes("IntegerConv IntegerConv TableLookup Concat IntegerConv")
def concat_of_two_grids(g):
    x = image(g)
    left, right = g.pair(g.conv(x, 8)), g.pair(g.conv(x, 5, 1), low=0)
    return g.pair(g.conv(g.moved("Concat", left, right, axis=1), 4))


@becomes("IntegerConv Gather Gather IntegerConv")
def nearest_resize(g):
    return g.pair(g.conv(g.moved("Resize", g.pair(g.conv(image(g), 8)), None, [1.0, 1.0, 2.0, 2.0]), 4))


@cache
def build(name: str, dtype: str) -> Quantized:
    g = Quantized(zlib.crc32(name.encode()), np.dtype(dtype).type)
    made = CASES[name][0](g)
    g.outputs = made if isinstance(made, list) else [made]
    return g


each_case = pytest.mark.parametrize(("name", "dtype"), [(n, t) for n in CASES for t in ("uint8", "int8")])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("qdq")
    for name in CASES:
        for dtype in ("uint8", "int8"):
            save_model(build(name, dtype).model(), folder / f"{name}-{dtype}.onnx")
    with Server(folder) as running:
        yield running


@each_case
def test_the_bytes_are_those_of_the_parts(server, name, dtype):
    g = build(name, dtype)
    for (_, ours), value in zip(
        server.post_tensors(f"{name}-{dtype}", g.inputs).outputs, g.outputs, strict=True
    ):
        step = g.grids[value][0] if value in g.grids else 0
        np.testing.assert_allclose(ours, value.sample, rtol=0, atol=CASES[name][2] * step, strict=True)


@each_case
def test_a_group_becomes_one_op(tmp_path, name, dtype):
    g = build(name, dtype)
    ops = compiled_ops(g.model(), tmp_path)

    assert [op for op in ops if op not in ("Transpose", "Quantize", "Dequantize")] == CASES[name][1]
    if name != "scales_along_the_sum":
        assert ops.count("Dequantize") <= len(g.outputs)
        assert ops.count("Quantize") == len(g.inputs) + ("QuantizedAveragePool" in ops)


def test_a_named_delegate_gets_floats(tmp_path):
    path = save_model(build("residual_block", "int8").model(), tmp_path / "m.onnx")
    (variant,) = json.loads(hotshape("inspect", path, "--json", "--delegates", "dnnl").stdout)["variants"]

    assert [node["delegate"] for node in variant["nodes"] if node["op"].endswith("Conv")] == ["dnnl"] * 2


# Transformers, as ONNX Runtime's quantiser writes them


def spelled_norm(g: Graph, x: Value) -> Value:
    centred = g.op("Sub", x, g.op("ReduceMean", x, axes=[-1]))
    variance = g.op("ReduceMean", g.op("Pow", centred, 2.0), axes=[-1])
    normed = g.op("Div", centred, g.op("Sqrt", g.op("Add", variance, 1e-5)))
    return g.op("Add", g.op("Mul", normed, 1 + g.noise([64]) / 8), g.noise([64]) / 8)


def layer(g: Graph, is_guarded: bool) -> Value:
    x = g.input(2, 19, 64)
    q, k, v = (
        g.op("Transpose", g.op("Reshape", linear(g, x, 64), [2, 19, 4, 16]), perm=perm)
        for perm in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    if is_guarded:
        scores = g.op("MatMul", g.op("Mul", q, 0.5), g.op("Mul", k, 0.5))
    else:
        scores = g.op("Div", g.op("MatMul", q, k), 4.0)
    mask = g.feed(np.where(g.noise([2, 1, 1, 19]) > 1, -9, 0).astype(np.float32))
    weights = g.op("Softmax", g.op("Add", scores, mask))
    if is_guarded:
        weights = g.op("Where", g.op("IsNaN", weights), 0.0, weights)
    y = g.op("Reshape", g.op("Transpose", g.op("MatMul", weights, v), perm=[0, 2, 1, 3]), [2, 19, 64])
    x = spelled_norm(g, g.op("Add", linear(g, y, 64), x))
    return g.op("Add", linear(g, gelu(g, linear(g, x, 96)), 64), x)


@pytest.mark.parametrize(("is_guarded", "rounds_all"), [(False, False), (True, False), (False, True)])
def test_a_transformer_keeps_its_fused_layers(tmp_path, is_guarded, rounds_all):
    g = Graph(seed=3)
    g.outputs = [layer(g, is_guarded)]
    path, exact = tmp_path / "m.onnx", g.outputs[0].sample
    kinds = sorted({each.op_type for each in g.nodes}) if rounds_all else None
    source = save_model(g.model(), tmp_path / "floats.onnx")
    quantization.quantize_static(source, path, Samples(g.inputs), op_types_to_quantize=kinds)
    with Server(path) as server:
        (ours,), (theirs,) = server.infer("m", g.inputs).values(), reference(path, g.inputs).values()
        nodes = server.get("/v2/models/m/variants").json()["variants"][0]["nodes"]
    ops = [each["op"] for each in nodes]

    assert np.linalg.norm(ours - exact) <= 1.5 * np.linalg.norm(theirs - exact)
    assert [each["kernel"] for each in nodes if each["op"] == "MatMul"] == ["attention"] * 2
    assert [ops.count(op) for op in ("IntegerMatMul", "LayerNormalization", "TableLookup")] == [6, 1, 1]
    assert not {"Mul", "Erf", "QuantizedAdd", "QuantizedMul"} & {
        each["op"] for each in nodes if each["kernel"] != "attention"
    }
