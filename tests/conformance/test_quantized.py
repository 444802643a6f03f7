"""Quantised ops that may be a step from ONNX Runtime, those that it lacks, bad ones, and whole networks."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization

from conformance.graph import Graph, Shape, Value, build_case
from conformance.graphs.layers import gelu, linear
from conformance.graphs.quantized import (
    BYTE_PAIRS,
    CONVOLUTIONS,
    MICROSOFT,
    codes,
    gemm_operands,
    scales,
    weight_codes,
)
from support import Server, assert_close, build_model, hotshape, node, reference, save_model
from support.wire import Array, Tensors


def one_node(op: str, *operands: Any, opset: int = 21, **attributes: Any) -> tuple[onnx.ModelProto, Tensors]:
    """A model and its inputs. An operand in a list is an input, and the others are constants."""
    names = ["-" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    named = [(name, operand) for name, operand in zip(names, operands, strict=True) if operand is not None]
    inputs = {name: np.asarray(operand[0]) for name, operand in named if isinstance(operand, list)}
    constants = {name: operand for name, operand in named if name not in inputs}
    ports = {name: (data.dtype, data.shape) for name, data in inputs.items()}
    model = build_model([node(op, " ".join(names), "y", **attributes)], ports, {}, constants, opset)
    model.graph.output.append(helper.make_empty_tensor_value_info("y"))
    return model, inputs


def onnx_answer(model: onnx.ModelProto, inputs: Tensors) -> Array:
    results: Any = ReferenceEvaluator(model).run(None, dict(inputs))
    return np.asarray(results[0])


def compiled_ops(model: onnx.ModelProto, folder: Path) -> list[str]:
    report = hotshape("inspect", save_model(model, folder / "shown.onnx"), "--json", "--delegates", "none")
    (variant,) = json.loads(report.stdout)["variants"]
    return [each["op"] for each in variant["nodes"] if each["kernel"] != "view"]


@pytest.fixture
def post(tmp_path):
    def serve_and_post(model, inputs):
        save_model(model, tmp_path / "served" / "tested.onnx")
        # The server would not start with nothing but a model that fails to load.
        save_model(one_node("Identity", [np.float32(0)])[0], tmp_path / "served" / "other.onnx")
        with Server(tmp_path / "served") as server:
            return server.post_tensors("tested", inputs)

    return serve_and_post


@pytest.fixture
def run(post):
    return lambda model, inputs: [data for _, data in post(model, inputs).outputs]


@pytest.fixture
def g():
    return Graph(seed=1)


@pytest.fixture
def check_steps(g, run):
    def check(*outputs: Value) -> None:
        g.outputs = list(outputs)
        for actual, expected in zip(run(g.model(), g.inputs), outputs, strict=True):
            assert (actual.dtype, actual.shape) == (expected.sample.dtype, expected.shape)
            assert len(np.unique(expected.sample)) > 2, "the case saturates, and shows nothing"
            assert np.abs(actual.astype(int) - expected.sample).max() <= 1

    return check


def quantized(g: Graph, shape: Shape, dtype: str) -> list[Any]:
    return [g.feed(codes(g, shape, dtype)), *step(g, dtype, 0.03)]


def step(g: Graph, dtype: str, size: float) -> list[Any]:
    """A scale, and a zero point near the middle."""
    return [scales(g, [], size), np.asarray(g.noise([], np.int8) + np.int32(128 * (dtype == "uint8")), dtype)]


# Requantising ops


@pytest.mark.parametrize(("x_type", "w_type"), BYTE_PAIRS)
def test_convolutions(g, check_steps, x_type, w_type):
    results = []
    for image, shape, attributes in CONVOLUTIONS:
        x, weights, y = quantized(g, image, x_type), weight_codes(g, shape, w_type), step(g, x_type, 0.3)
        zeros = np.full(shape[:1], step(g, w_type, 1)[1])
        bias = codes(g, shape[:1], "int16").astype(np.int32)
        results += [
            g.op("QLinearConv", *x, weights, *step(g, w_type, 0.02), *y, **attributes),
            g.op("QLinearConv", *x, weights, scales(g, shape[:1]), zeros, *y, bias, **attributes),
        ]
    check_steps(*results)


@pytest.mark.parametrize(("a_type", "b_type"), BYTE_PAIRS)
def test_matrix_products(g, check_steps, a_type, b_type):
    a, b, y = quantized(g, [2, 13, 35], a_type), weight_codes(g, [35, 67], b_type), step(g, a_type, 0.5)
    batch = g.feed(weight_codes(g, [2, 35, 9], b_type))
    check_steps(
        g.op("QLinearMatMul", *a, b, *step(g, b_type, 0.02), *y),
        g.op("QLinearMatMul", *a, b, scales(g, [67]), codes(g, [67], b_type), *y),
        g.op("QLinearMatMul", *a, batch, scales(g, [2, 1, 9]), codes(g, [2, 1, 9], b_type), *y),
    )


def test_gemms(g, check_steps):
    check_steps(
        *(
            g.op("QGemm", *gemm_operands(g, 0, 1, bias), *step(g, "uint8", 0.2), transB=1, **MICROSOFT)
            for bias in (None, [7], [9, 1])
        )
    )


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_ops_that_compute_in_floats(g, check_steps, dtype):
    x, other, y = quantized(g, [2, 5, 6, 7], dtype), quantized(g, [5, 1, 7], dtype), step(g, dtype, 0.05)
    shares = [np.float32(1 / 256), np.asarray(np.iinfo(dtype).min, dtype)]
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
    check_steps(
        g.op("QLinearAdd", *x, *other, *y, **MICROSOFT),
        g.op("QLinearMul", *other, *x, *y, **MICROSOFT),
        g.op("QLinearSigmoid", *x, *shares, **MICROSOFT),
        g.op("QLinearLeakyRelu", *x, *y, alpha=0.2, **MICROSOFT),
        g.op("QLinearConcat", *y, *x, *quantized(g, [2, 3, 6, 7], dtype), axis=1, **MICROSOFT),
        g.op("QLinearAveragePool", *x, *y, **window, **MICROSOFT),
        g.op("QLinearAveragePool", *x, *y, count_include_pad=1, **window, **MICROSOFT),
        g.op("QLinearGlobalAveragePool", *x, *y, **MICROSOFT),
        g.op("QLinearSoftmax", *x, *shares, axis=1, opset=13, **MICROSOFT),
        g.op("QLinearSoftmax", *x, *shares, axis=2, opset=11, **MICROSOFT),
        g.op("QLinearWhere", g.feed(g.noise([6, 7], bool)), *x, *other, *y, **MICROSOFT),
    )


# Narrow types


def narrow_codes(g: Graph, shape: Shape, dtype: str) -> Array:
    limits = ml_dtypes.iinfo(dtype)
    return g.random.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)


@pytest.mark.parametrize("dtype", ["int4", "uint4", "int2", "uint2"])
@pytest.mark.parametrize("is_raw", [True, False])
def test_narrow_weights_are_widened(g, run, dtype, is_raw):
    weights, zero = narrow_codes(g, [37, 3], dtype), narrow_codes(g, [3, 3], dtype)
    model, _ = one_node("DequantizeLinear", weights, scales(g, [3, 3]), zero, axis=0, block_size=16, opset=25)
    expected = onnx_answer(model, {})
    if not is_raw:
        stored = model.graph.initializer[0]
        stored.int32_data.extend(stored.raw_data)
        stored.ClearField("raw_data")

    assert_close(run(model, {})[0], expected)


@pytest.mark.parametrize("dtype", ["int4", "uint4", "int2", "uint2"])
def test_narrow_activations_saturate_at_their_own_width(run, dtype):
    zero = numpy_helper.from_array(np.ones((), dtype))
    body = [node("QuantizeLinear", "a s z", "q"), node("DequantizeLinear", "q s z", "b")]
    nodes = [
        node("Constant", "", "made", value=zero),
        node("QuantizeLinear", "x scale", "typed", output_dtype=zero.data_type),
        node("DequantizeLinear", "typed scale", "y0"),
        node("Identity", "made", "passed"),
        node("QuantizeLinear", "x scale passed", "shifted"),
        node("DequantizeLinear", "shifted scale made", "y1"),
        node("RoundTrip", "x scale zero", "y2", domain="local"),
    ]
    outputs = dict.fromkeys(["y0", "y1", "y2"], (np.float32, [41]))
    constants = {"scale": np.ones((), np.float32), "zero": np.ones((), dtype)}
    model = build_model(nodes, {"x": (np.float32, [41])}, outputs, constants, opset=25)
    opsets = [helper.make_opsetid("", 25)]
    model.functions.append(helper.make_function("local", "RoundTrip", ["a", "s", "z"], ["b"], body, opsets))
    x, limits = np.arange(-20, 21, dtype=np.float32), ml_dtypes.iinfo(dtype)

    for actual, shift in zip(run(model, {"x": x}), (0, 1, 1), strict=True):
        assert_close(actual, np.clip(x, limits.min - shift, limits.max - shift))


@pytest.mark.parametrize("dtype", ["int4", "uint4"])
@pytest.mark.parametrize(("gathered", "blocked"), [(0, 1), (1, 0), (0, 0), (-1, -1)])
@pytest.mark.parametrize("has_zero", [True, False])
def test_gathering_from_a_narrow_table(g, run, dtype, gathered, blocked, has_zero):
    each = [2, 35] if blocked == 0 else [20, 3]
    operands = narrow_codes(g, [20, 35], dtype), [np.array([[19, 0], [-3, 7]])], scales(g, each)
    zero = narrow_codes(g, each, dtype) if has_zero else None
    attributes = {"gather_axis": gathered, "quantize_axis": blocked, "block_size": 16, **MICROSOFT}
    model, inputs = one_node("GatherBlockQuantized", *operands, zero, **attributes)

    assert_close(run(model, inputs)[0], reference(model, inputs)["y"])


# What ONNX Runtime lacks


def test_zero_points_for_each_row_and_each_filter(g, run):
    a, b = codes(g, [5, 9], "int8"), codes(g, [9, 5], "uint8")
    a_zero, b_zero = codes(g, [5], "int8"), codes(g, [5], "uint8")
    centred = a.astype(np.int32) - a_zero[:, None], b.astype(np.int32) - b_zero

    assert_close(run(*one_node("MatMulInteger", [a], b, a_zero, b_zero))[0], centred[0] @ centred[1])
    (image,) = run(*one_node("ConvInteger", [a.T[None]], b.T[:, :, None], None, b_zero))
    assert_close(image[0].T, a.astype(np.int32) @ centred[1])


def test_quantising_in_half_precision(g, run):
    x, scale = 20 * g.noise([4000]), np.float32(0.07)
    model, inputs = one_node(
        "QuantizeLinear", [x], scale, np.int16(0), precision=TensorProto.FLOAT16, opset=23
    )

    assert_close(run(model, inputs)[0], np.rint(x.astype(np.float16) / np.float16(scale)).astype(np.int16))


@pytest.mark.parametrize(("radix", "group"), [(2, 1), (128, 1), (256, 7), (3, 5), (3, 39), (7, 2)])
@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
def test_packing(g, run, radix, group, word):
    digits = g.random.integers(radix, size=[2, 83, 3]).astype(np.uint8)
    attributes = {"radix": radix, "group_size": group, "axis": 1, "opset": 29}
    model, inputs = one_node("Pack", [digits], output_type=word, **attributes)
    (packed,) = run(model, inputs)

    assert_close(packed, onnx_answer(model, inputs))
    assert_close(run(*one_node("Unpack", [packed], np.int64(83), **attributes))[0], digits)


# The bytes that hold 256 elements.
GGUF_SIZES = (
    {"q1_0": 36, "q2_0": 72, "q4_0": 144, "q4_1": 160, "q5_0": 176, "q5_1": 192, "q8_0": 272, "q8_1": 288}
    | {"q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176, "q6_k": 210, "q8_k": 292, "iq4_nl": 144}
    | {"iq4_xs": 136, "tq1_0": 54, "tq2_0": 66, "mxfp4": 136, "nvfp4": 144}
)


@pytest.mark.parametrize("name", GGUF_SIZES)
def test_gguf_blocks(g, run, name):
    data = codes(g, [16 * GGUF_SIZES[name]], "uint8")
    attributes = {"format": f"gguf:{name}", "shape": [8, 512], "output_dtype": TensorProto.FLOAT}
    model, inputs = one_node("DequantizePacked", [data], opset=29, **attributes)
    with np.errstate(all="ignore"):
        expected = onnx_answer(model, inputs)

    np.testing.assert_array_equal(run(model, inputs)[0], expected)


# Bad models and inputs


def zeros(*shape: int, dtype: Any = np.uint8) -> Array:
    return np.zeros(shape, dtype)


def floats(*shape: int) -> Array:
    return np.ones(shape, np.float32)


STEP = floats(), zeros()
IMAGE, FILTERS = [zeros(1, 2, 4, 4)], zeros(3, 2, 1, 1)
N_BITS = {"K": 32, "N": 3, "block_size": 16, **MICROSOFT}
BLOCKS = zeros(3, 2, 8), floats(3, 2)
Q4 = {"format": "gguf:q4_0", "output_dtype": 1}

BAD: list[tuple[str, str, tuple[Any, ...], dict[str, Any]]] = [
    ("the scale has shape [4]", "QuantizeLinear", ([floats(2, 3)], floats(4)), {}),
    ("the zero point has shape [2]", "DequantizeLinear", ([zeros(2, 3)], floats(3), zeros(2)), {}),
    ("axis 5 is out of range", "DequantizeLinear", ([zeros(2, 3)], floats(3)), {"axis": 5}),
    ("it must be [2,1]", "DequantizeLinear", ([zeros(2, 3)], floats(2, 3)), {"block_size": 2**63 - 1}),
    ("cannot be negative", "DequantizeLinear", ([zeros(2, 3)], floats(2, 3)), {"block_size": -1}),
    ("cannot dequantise FP32", "DequantizeLinear", ([floats(2)], floats()), {}),
    ("the zero point is INT8", "DequantizeLinear", ([zeros(2)], floats(), zeros(dtype=np.int8)), {}),
    ("cannot quantise to INT64", "QuantizeLinear", ([floats(2)], floats()), {"output_dtype": 7}),
    ("its zero point is UINT8", "QuantizeLinear", ([floats(2)], *STEP), {"output_dtype": 3}),
    ("its precision is BOOL", "QuantizeLinear", ([floats(2)], *STEP), {"precision": 9}),
    ("FLOAT8 is not supported", "QuantizeLinear", ([floats(2)], floats()), {"output_dtype": 17}),
    ("FLOAT4 is not supported", "DequantizeLinear", (zeros(2, dtype="float4_e2m1fn"), floats()), {}),
    ("INT4 is not supported", "DequantizeLinear", ([zeros(2, dtype="int4")], floats()), {}),
    ("must be UINT8 or INT8", "MatMulInteger", ([floats(2, 3)], zeros(3, 4)), {}),
    ("the inner sizes differ", "MatMulInteger", ([zeros(2, 3)], zeros(4, 4)), {}),
    ("cannot be broadcast", "MatMulInteger", ([zeros(2, 3)], zeros(3, 4), None, zeros(3)), {}),
    ("does not fit", "MatMulInteger", ([zeros(2, 3)], zeros(3, 4), zeros(5, 2, 1)), {}),
    ("zero point has 2 elements", "ConvInteger", (IMAGE, FILTERS, zeros(2)), {}),
    ("it must have 1 or 3", "ConvInteger", (IMAGE, FILTERS, None, zeros(0)), {}),
    ("do not fit", "ConvInteger", (IMAGE, FILTERS), {"group": 0}),
    ("the scale has 2 elements", "QLinearConv", (IMAGE, *STEP, FILTERS, floats(2), zeros(), *STEP), {}),
    ("must have one element", "QLinearConv", (IMAGE, floats(3), zeros(), FILTERS, *STEP, *STEP), {}),
    ("it must be INT32", "QLinearConv", (IMAGE, *STEP, FILTERS, *STEP, *STEP, floats(3)), {}),
    ("is missing", "QGemm", ([zeros(2, 3)], *STEP, zeros(3, 4), *STEP, None, floats()), MICROSOFT),
    ("input 6 is missing", "QLinearAdd", (IMAGE, *STEP, IMAGE, *STEP), MICROSOFT),
    ("three for each part", "QLinearConcat", (*STEP, IMAGE, *STEP, IMAGE), {"axis": 0, **MICROSOFT}),
    ("channels_last", "QLinearGlobalAveragePool", (IMAGE, *STEP, *STEP), {"channels_last": 1, **MICROSOFT}),
    ("must be 2, 4 or 8", "MatMulNBits", ([floats(1, 32)], *BLOCKS), N_BITS | {"bits": 64}),
    ('"block_size" is 0', "MatMulNBits", ([floats(1, 32)], *BLOCKS), N_BITS | {"block_size": 0}),
    ('"K" is 4611', "MatMulNBits", ([floats(1, 32)], *BLOCKS), N_BITS | {"K": 2**62}),
    ("[3,2,8]", "MatMulNBits", ([floats(1, 64)], *BLOCKS), N_BITS | {"K": 64}),
    ("index 2", "MatMulNBits", ([floats(1, 32)], *BLOCKS, None, zeros(32, dtype=np.int32) + 2), N_BITS),
    ("index 3", "GatherBlockQuantized", (zeros(3, 8), [np.array([3])], floats(3, 1)), MICROSOFT),
    ("scale has shape", "GatherBlockQuantized", (zeros(3, 8), [np.array([1])], floats(3, 2)), MICROSOFT),
    ("from 1 to 8", "Pack", ([zeros(4)],), {"bits": 40}),
    ("must fit in 63 bits", "Pack", ([zeros(4)],), {"radix": 2, "group_size": 2**40}),
    ("9 codes need 5 words", "Unpack", ([zeros(4)], np.int64(9)), {"bits": 4}),
    ("is out of range", "Unpack", ([zeros(4)], [np.int64(2**63 - 1)]), {"bits": 4}),
    ("needs [36]", "DequantizePacked", ([zeros(18)],), Q4 | {"shape": [64]}),
    ("not whole blocks", "DequantizePacked", ([zeros(18)],), Q4 | {"shape": [32, 1]}),
    ('"gguf:iq2_s" is not', "DequantizePacked", ([zeros(82)],), {"format": "gguf:iq2_s", "shape": [256]}),
]


@pytest.mark.parametrize(("cause", "op", "operands", "attributes"), BAD, ids=[row[0] for row in BAD])
def test_the_error_names_the_cause(post, cause, op, operands, attributes):
    model, inputs = one_node(op, *operands, opset=29, **attributes)
    reply = post(model, {name: data for name, data in inputs.items() if data.dtype.kind != "V"})

    assert reply.status in (400, 503) and cause in reply.error


# Whole networks


def conv(g: Graph, x: Value, filters: int, size: int, group: int = 1) -> Value:
    weights = g.weights(filters, x.shape[1] // group, size, size)
    return g.op("Conv", x, weights, g.noise([filters]) / 4, pads=[size // 2] * 4, group=group)


def image_network(g: Graph) -> Value:
    x = g.op("Relu", conv(g, g.input(4, 3, 20, 20), 16, 3))
    x = g.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    wide = g.op("LeakyRelu", conv(g, g.op("Relu", conv(g, x, 24, 1)), 24, 3, group=24))
    x = g.op("Add", x, conv(g, g.op("Mul", wide, g.op("Sigmoid", wide)), 16, 1))
    x = conv(g, g.op("AveragePool", g.op("Concat", x, wide, axis=1), kernel_shape=[2, 2]), 32, 3)
    x = g.op("Flatten", g.op("GlobalAveragePool", x))
    return g.op("Gemm", x, g.weights(200, 32), g.noise([200]), transB=1)


def text_network(g: Graph) -> Value:
    x = g.op("Gather", g.noise([300, 48]), g.feed(g.random.integers(300, size=[2, 19])))
    scores = g.op("MatMul", linear(g, x, 8), g.op("Transpose", linear(g, x, 8), perm=[0, 2, 1]))
    x = g.op("Add", x, g.op("MatMul", g.op("Softmax", scores), linear(g, x, 48)))
    x = g.op("LayerNormalization", x, 1 + g.noise([48]) / 8, g.noise([48]))
    return g.op("Add", linear(g, gelu(g, linear(g, x, 96)), 48), x)


def recurrent_network(g: Graph) -> Value:
    weights = g.noise([2, 64, 20]) / 4, g.noise([2, 64, 16]) / 4, g.noise([2, 128]) / 4
    return g.op("LSTM", g.input(7, 3, 20), *weights, hidden_size=16, direction="bidirectional")


class Samples(quantization.CalibrationDataReader):
    def __init__(self, inputs: Tensors) -> None:
        self.left: Iterator[Tensors] = iter([inputs])

    def get_next(self) -> Tensors | None:
        return next(self.left, None)


def quantize(g: Graph, network: Callable[[Graph], Value], form: str, folder: Path) -> onnx.ModelProto:
    """`form` is "dynamic", "QDQ" or "QOperator", and then perhaps "-per-channel"."""
    g.outputs = [network(g)]
    source, target = save_model(g.model(), folder / "floats.onnx"), folder / "quantized.onnx"
    options = {"per_channel": form.endswith("-per-channel"), "reduce_range": True}
    if form.startswith("dynamic"):
        quantization.quantize_dynamic(source, target, **options)
    else:
        layout, unsigned = quantization.QuantFormat[form.split("-")[0]], quantization.QuantType.QUInt8
        quantization.quantize_static(
            source, target, Samples(g.inputs), layout, activation_type=unsigned, **options
        )
    return onnx.load(target)


FORMS = [form + detail for form in ("dynamic", "QDQ", "QOperator") for detail in ("", "-per-channel")]


@pytest.mark.parametrize(
    ("network", "form"),
    [(network, form) for network in (image_network, text_network) for form in FORMS]
    + [(recurrent_network, form) for form in FORMS[:2]],
)
def test_a_network_is_about_as_accurate_as_on_onnx_runtime(g, run, tmp_path, network, form):
    model = quantize(g, network, form, tmp_path)
    (ours,), (theirs,), exact = run(model, g.inputs), reference(model, g.inputs).values(), g.outputs[0].sample

    assert ours.shape == exact.shape
    assert np.linalg.norm(ours - exact) <= 1.5 * np.linalg.norm(theirs - exact)


@pytest.mark.parametrize("weight_type", ["QInt8", "QUInt8"])
@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
def test_a_quantised_lstm_takes_every_optional_input(g, run, tmp_path, direction, weight_type):
    sides, hidden = 1 + (direction == "bidirectional"), 35
    weights = [g.noise([sides, 4 * hidden, terms]) / 4 for terms in (21, hidden)]
    lengths, first = g.feed(np.array([6, 1, 4], np.int32)), [g.input(sides, 3, hidden) for _ in range(2)]
    operands = *weights, g.noise([sides, 8 * hidden]) / 4, lengths, *first, g.noise([sides, 3 * hidden]) / 4
    g.outputs = g.op_with_outputs(
        3, "LSTM", g.input(6, 3, 21), *operands, hidden_size=hidden, direction=direction
    )
    source, target = save_model(g.model(), tmp_path / "floats.onnx"), tmp_path / "quantized.onnx"
    quantization.quantize_dynamic(
        source, target, reduce_range=True, weight_type=quantization.QuantType[weight_type]
    )
    model = onnx.load(target)

    assert "DynamicQuantizeLSTM" in [node.op_type for node in model.graph.node]
    for ours, theirs, exact in zip(
        run(model, g.inputs), reference(model, g.inputs).values(), g.outputs, strict=True
    ):
        assert ours.shape == exact.shape
        assert np.linalg.norm(ours - exact.sample) <= 1.5 * np.linalg.norm(theirs - exact.sample)


def test_a_quantised_lstm_keeps_its_sequences_apart(g, run, tmp_path):
    model = quantize(g, recurrent_network, "dynamic", tmp_path)
    ((name, quiet),) = g.inputs.items()
    loud = quiet * np.float32([1, 100, 1])[:, None]

    (first,), (second,) = run(model, {name: quiet}), run(model, {name: loud})

    np.testing.assert_array_equal(first[:, :, ::2], second[:, :, ::2])
    assert "IntegerMatMul" in compiled_ops(model, tmp_path)


@pytest.mark.parametrize("form", FORMS[::2])
def test_images_stay_channels_last(g, tmp_path, form):
    assert compiled_ops(quantize(g, image_network, form, tmp_path), tmp_path).count("Transpose") == 1


def test_a_table_is_dequantised_after_the_gather(g, tmp_path):
    ops = compiled_ops(quantize(g, text_network, "dynamic", tmp_path), tmp_path)
    assert ops[:2] == ["Gather", "Dequantize"]


@pytest.mark.parametrize("name", ["dynamic_linear-[]", "dynamic_linear-[40]", "dynamic_conv-[8,1,1]"])
def test_what_follows_an_integer_product_joins_it(tmp_path, name):
    assert not {"Cast", "Add", "Gelu"} & set(compiled_ops(build_case(name).model(), tmp_path))
