"""The ops for images, boxes, sequences and signals, where ONNX Runtime cannot be the judge: bad and extreme
inputs, types that it lacks, and answers that it gets wrong."""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from conformance.graph import build_case
from conformance.graphs import CASES
from support import Server, assert_close, build_model, save_model
from support.wire import Array

RANDOM = np.random.default_rng(0)
HUGE = 2**62
WILD = np.array([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e20, -1e9, 0], np.float32)


def noise(*shape: int, dtype: Any = np.float32) -> Array:
    return np.asarray(RANDOM.standard_normal(shape) * (1 if np.dtype(dtype).kind == "f" else 40)).astype(
        dtype
    )


def floats(*values: Any) -> Array:
    return np.array(values, np.float32)


@dataclass
class Call:
    """One node. Its operands are all inputs, of any shape; None leaves one out."""

    op: str
    operands: list[Any]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1

    @property
    def inputs(self) -> dict[str, Array]:
        return {f"x{i}": np.asarray(x) for i, x in enumerate(self.operands) if x is not None}

    def model(self) -> onnx.ModelProto:
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.operands)]
        node = helper.make_node(self.op, names, [f"y{i}" for i in range(self.outputs)], **self.attributes)
        ports = {name: (x.dtype, [f"{name}_{i}" for i in range(x.ndim)]) for name, x in self.inputs.items()}
        model = build_model([node], ports, {}, opset=22)
        model.graph.output.extend(helper.make_empty_tensor_value_info(name) for name in node.output)
        return model


IMAGE, FILTERS = noise(1, 2, 4, 5), noise(2, 2, 3, 3)
BOX, FIRST = floats([0, 0, 2, 2]), [0]
STEPS, GATES = noise(3, 2, 4), noise(1, 16, 4)
SIGNAL = noise(1, 16, 1)
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize"}

# What the error must say, and the call.
REFUSED = [
    ("weights are for 3 channels", Call("ConvTranspose", [IMAGE, noise(3, 2, 3, 3)])),
    ("0 group(s)", Call("ConvTranspose", [IMAGE, FILTERS], {"group": 0})),
    ("strides must be from 1", Call("ConvTranspose", [IMAGE, FILTERS], {"strides": [0, 1]})),
    ("would have size -12", Call("ConvTranspose", [IMAGE, FILTERS], {"pads": [9] * 4})),
    ("output padding is", Call("ConvTranspose", [IMAGE, FILTERS], {"output_padding": [HUGE, 0]})),
    ("too large", Call("ConvTranspose", [IMAGE, FILTERS], {"output_shape": [HUGE, HUGE]})),
    ("has size 0", Call("ConvTranspose", [noise(1, 2, 0, 5), FILTERS])),
    ("the bias has shape", Call("ConvTranspose", [IMAGE, FILTERS, noise(3)])),
    ("do not fit 9 blocks", Call("Col2Im", [noise(1, 4, 8), [4, 4], [2, 2]])),
    ("too large", Call("Col2Im", [noise(1, 4, 9), [HUGE, HUGE], [2, 2]])),
    ("window sizes must be", Call("Col2Im", [noise(1, 4, 9), [4, 4], [0, 2]])),
    ("index 99", Call("MaxUnpool", [noise(1, 1, 2), [[[0, 99]]]], {"kernel_shape": [2]})),
    ("negative size", Call("MaxUnpool", [noise(1, 1, 2), [[[0, 1]]], [1, 1, -3]], {"kernel_shape": [2]})),
    ("p is 0", Call("LpPool", [IMAGE], {"kernel_shape": [2, 2], "p": 0})),
    ("scale 2 is nan", Call("Resize", [IMAGE, None, floats(1, 1, np.nan, 1)])),
    ("scale 3 is -1", Call("Resize", [IMAGE, None, floats(1, 1, 1, -1)])),
    ("too large", Call("Resize", [IMAGE, None, floats(1, 1, 3e38, 1)])),
    (
        "too large",
        Call("Resize", [IMAGE, None, None, [1, 1, HUGE, 1]], {"keep_aspect_ratio_policy": "not_smaller"}),
    ),
    ("cannot be resized to -1", Call("Resize", [IMAGE, None, None, [1, 2, -1, 1]])),
    ("size 0 cannot be resized", Call("Resize", [noise(0), None, None, [2]])),
    ("2 scales or sizes for 4 axes", Call("Resize", [IMAGE, None, floats(2, 2)])),
    ("either scales or sizes", Call("Resize", [IMAGE])),
    ("given twice", Call("Resize", [IMAGE, None, floats(2, 2)], {"axes": [3, -1]})),
    ("3 bounds", Call("Resize", [IMAGE, floats(0, 0, 1), None, [1, 2, 3, 3]], CROP)),
    ("does not fit an image", Call("GridSample", [IMAGE, noise(2, 3, 3, 2)])),
    ("does not fit an image", Call("GridSample", [IMAGE, noise(1, 3, 3, 3)])),
    ("do not fit an image", Call("AffineGrid", [noise(1, 3, 3), [1, 1, 4, 4]])),
    ("too large", Call("AffineGrid", [noise(1, 2, 3), [1, 1, HUGE, 4]])),
    ("offsets have shape", Call("DeformConv", [IMAGE, FILTERS, noise(1, 18, 2, 2)])),
    ("scales have shape", Call("DeformConv", [IMAGE, FILTERS, noise(1, 18, 2, 3), None, noise(9)])),
    ("offset group(s)", Call("DeformConv", [IMAGE, FILTERS, noise(1, 18, 2, 3)], {"offset_group": HUGE})),
    ("image 1, which is out of range", Call("RoiAlign", [IMAGE, BOX, [1]])),
    ("image -1, which is out of range", Call("RoiAlign", [IMAGE, BOX, [-1]], {"mode": "max"})),
    ("must be [n,4] and [n]", Call("RoiAlign", [IMAGE, BOX, [0, 0]])),
    ("sampling ratio", Call("RoiAlign", [IMAGE, BOX, FIRST], {"sampling_ratio": HUGE})),
    ("at least 1", Call("RoiAlign", [IMAGE, BOX, FIRST], {"output_height": 0})),
    ("out of range", Call("MaxRoiPool", [IMAGE, floats([1e30, 0, 0, 1, 1])], {"pooled_shape": [1, 1]})),
    ("must be [batch,n,4]", Call("NonMaxSuppression", [noise(1, 5, 4), noise(1, 2, 6), [1]])),
    ("threshold is nan", Call("NonMaxSuppression", [noise(1, 5, 4), noise(1, 2, 5), [1], WILD[:1]])),
    ("must be one number", Call("NonMaxSuppression", [noise(1, 5, 4), noise(1, 2, 5), [1], floats()])),
    ("length 4, which is out of range", Call("LSTM", [STEPS, GATES, GATES, None, np.int32([3, 4])])),
    ("length -1, which is out of range", Call("LSTM", [STEPS, GATES, GATES, None, np.int32([-1, 0])])),
    ("first hidden state", Call("LSTM", [STEPS, GATES, GATES, None, None, noise(1, 3, 4)])),
    ("recurrent weights is", Call("LSTM", [STEPS, GATES, noise(1, 12, 4)])),
    ("it must be [3,2,12]", Call("GRU", [STEPS, GATES, GATES])),
    ('"Wobble" is unknown', Call("RNN", [STEPS, GATES, GATES], {"activations": ["Wobble"]})),
    ("it takes 3", Call("LSTM", [STEPS, GATES, GATES], {"activations": ["Tanh"]})),
    ("length is 0", Call("DFT", [SIGNAL, 0])),
    ("must be from 1 to", Call("DFT", [SIGNAL, HUGE])),
    ("cannot be transformed", Call("DFT", [SIGNAL, None, -1])),
    ("size 1 or 2", Call("DFT", [noise(1, 4, 3)])),
    ("takes a real signal", Call("DFT", [noise(1, 4, 2)], {"onesided": 1})),
    ("step of 0", Call("STFT", [SIGNAL, 0, None, 4])),
    ("frames of 17", Call("STFT", [SIGNAL, 1, None, 17])),
    ("window has shape", Call("STFT", [SIGNAL, 1, noise(5), 4])),
    ("sample rate of 0", Call("MelWeightMatrix", [4, 16, 0, np.float32(0), np.float32(0)])),
    ("must not be negative", Call("MelWeightMatrix", [4, -1, 8000, np.float32(0), np.float32(4000)])),
]

WILD_BOXES = RANDOM.choice(WILD, [300, 4])

# These have an answer, though not one that anybody needs.
EXTREME = [
    *(
        Call("GridSample", [image, WILD_BOXES.reshape(1, 20, 30, 2)], {"mode": mode, "padding_mode": padding})
        for image in (IMAGE, noise(1, 2, 1, 1), noise(1, 2, 0, 3))
        for mode in ("nearest", "linear", "cubic")
        for padding in ("zeros", "border", "reflection")
    ),
    *(
        Call("RoiAlign", [image, WILD_BOXES, FIRST * 300], {"mode": mode, "sampling_ratio": samples})
        for image in (IMAGE, noise(1, 2, 0, 3))
        for mode in ("avg", "max")
        for samples in (0, 2)
    ),
    *(
        Call(
            "Resize",
            [IMAGE, np.roll(WILD, shift), None, [1, 2, 3, 9]],
            {"mode": mode, "antialias": 1, **CROP},
        )
        for mode in ("nearest", "cubic")
        for shift in (0, 2)
    ),
    Call("Resize", [IMAGE, None, floats(1, 1, 1e-30, 1)], {"mode": "linear", "antialias": 1}),
    Call("Resize", [noise(0, 3), None, None, [0, 2**40]], {"mode": "linear"}),
    Call("MaxRoiPool", [IMAGE, np.pad(WILD_BOXES, [(0, 0), (1, 0)])], {"pooled_shape": [2, 3]}),
    Call("DeformConv", [IMAGE, FILTERS, RANDOM.choice(WILD, [1, 18, 2, 3])]),
    Call("DeformConv", [noise(0, 2, 4, 5), FILTERS, noise(0, 18, 2, 3)]),
    Call("NonMaxSuppression", [WILD_BOXES[None], RANDOM.choice(WILD, [1, 2, 300]), [HUGE], floats(0.5)]),
    Call("ConvTranspose", [IMAGE, noise(2, 0, 3, 3)]),
    Call("MaxPool", [IMAGE], {"kernel_shape": [1, 1], "pads": [2] * 4}, outputs=2),
    Call("LSTM", [noise(0, 2, 4), GATES, GATES], outputs=3),
    Call("LSTM", [noise(3, 0, 4), GATES, GATES], outputs=3),
    Call("DFT", [noise(2, 0, 1), 5]),
]

# Held to ONNX's own evaluator.
BEYOND_ONNX_RUNTIME = [
    Call(
        "Col2Im",
        [noise(1, 8, 12), [4, 3, 5], [2, 2, 2]],
        {"dilations": [2, 1, 1], "strides": [1, 2, 2], "pads": [0, 1, 0, 0, 0, 1]},
    ),
    Call("Col2Im", [noise(2, 8, 12, dtype=np.int64), [4, 5], [2, 2]]),
    Call("Resize", [noise(3, 4, 5, 6), None, floats(2, 0.5, 1.5, 2)], {"mode": "cubic"}),
    Call("Resize", [noise(4, 5, dtype=np.int16), None, floats(2, 2)], {"mode": "linear"}),
    Call("Resize", [noise(4, 5, dtype=np.int64), None, floats(2, 2)]),
    Call("GridSample", [noise(2, 3, 6), noise(2, 9, 1)]),
    Call("GridSample", [noise(1, 1, 3, 4, 3), noise(1, 2, 2, 2, 3)], {"mode": "cubic"}),
    Call("GridSample", [noise(1, 2, 4, 5, dtype=np.int64), noise(1, 3, 3, 2)], {"mode": "nearest"}),
    Call("DFT", [noise(2, 9, 2), 7], {"inverse": 1, "onesided": 1}),
    Call("DFT", [noise(2, 9, 2), 24], {"inverse": 1, "onesided": 1}),
    Call("DFT", [noise(1, 100_003, 2, dtype=np.float64)]),
    Call("STFT", [noise(2, 1000, 1), 160, noise(400)]),
]

# Recipes that are run again in FP64, which takes them to the reference kernels.
RETYPED = [
    name
    for name in CASES
    if name.startswith(
        ("conv_transpose", "recurrence-", "recurrent_options", "deform_conv", "feature_pyramid")
    )
]

# Each takes far longer than a test may wait.
SLOW = [
    Call(
        "LSTM",
        [noise(4000, 1, 1, dtype=np.float64), *(noise(1, 2048, n, dtype=np.float64) for n in (1, 512))],
    ),
    Call("RoiAlign", [IMAGE, BOX.repeat(10_000, 0), FIRST * 10_000], {"sampling_ratio": 1024}),
    Call("NonMaxSuppression", [noise(1, 400_000, 4), noise(1, 1, 400_000), [HUGE], floats(1)]),
]


def in_fp64(model: onnx.ModelProto) -> onnx.ModelProto:
    for port in [*model.graph.input, *model.graph.output]:
        if port.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            port.type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    for constant in model.graph.initializer:
        constant.CopyFrom(numpy_helper.from_array(widened(numpy_helper.to_array(constant)), constant.name))
    return model


def widened(values: Array) -> Array:
    return values.astype(np.float64) if values.dtype == np.float32 else values


def each(calls):
    return pytest.mark.parametrize(
        "number", range(len(calls)), ids=[f"{i}-{c.op}" for i, c in enumerate(calls)]
    )


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("perception")
    groups = {"refused": [call for _, call in REFUSED], "extreme": EXTREME, "beyond": BEYOND_ONNX_RUNTIME}
    for group, calls in groups.items():
        for number, call in enumerate(calls):
            save_model(call.model(), folder / f"{group}{number}.onnx")
    for number, name in enumerate(RETYPED):
        save_model(in_fp64(build_case(name).model()), folder / f"wide{number}.onnx")
    with Server(folder, "--threads", 2, "--workers", 1) as server:
        yield server


@each([call for _, call in REFUSED])
def test_a_bad_input_is_refused_with_its_cause(server, number):
    cause, call = REFUSED[number]

    reply = server.post_tensors(f"refused{number}", call.inputs)

    assert reply.status == (503 if "failed to load" in reply.error else 400)
    assert cause in reply.error


@each(EXTREME)
def test_an_extreme_input_has_an_answer(server, number):
    reply = server.post_tensors(f"extreme{number}", EXTREME[number].inputs)

    assert reply.status == 200, reply.error


@each(BEYOND_ONNX_RUNTIME)
def test_the_answer_is_onnxs_own(server, number):
    call = BEYOND_ONNX_RUNTIME[number]
    (expected,) = ReferenceEvaluator(call.model()).run(None, call.inputs)

    ((_, actual),) = server.post_tensors(f"beyond{number}", call.inputs).outputs

    assert_close(actual, expected)


@pytest.mark.parametrize(("number", "name"), list(enumerate(RETYPED)), ids=RETYPED)
def test_fp64_agrees_with_fp32(server, number, name):
    graph = build_case(name)

    reply = server.post_tensors(f"wide{number}", {key: widened(x) for key, x in graph.inputs.items()})

    for (_, actual), expected in zip(reply.outputs, graph.outputs, strict=True):
        assert_close(actual, widened(expected.sample))


@each(SLOW)
def test_a_deadline_frees_the_worker(number, tmp_path):
    quick = Call("GlobalLpPool", [noise(1, 2, 200, 200)])
    save_model(SLOW[number].model(), tmp_path / "models/slow.onnx")
    save_model(quick.model(), tmp_path / "models/quick.onnx")
    (tmp_path / "settings.json").write_text(json.dumps({"workers": 1, "request_timeout_seconds": 0.5}))

    with Server(tmp_path / "models", "--config", tmp_path / "settings.json") as server:
        assert server.post_tensors("slow", SLOW[number].inputs).status == 504
        server.wait_until(lambda: server.post_tensors("quick", quick.inputs).status == 200)
