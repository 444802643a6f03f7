"""The `precision` setting quantises FP32 products of every format, and keeps callers apart."""

import json

import numpy as np
import pytest

from conformance.graph import Graph
from conformance.graphs.layers import gelu, linear
from support import Server, assert_close, hotshape, save_model
from support.huggingface import make_config, make_weights, save_checkpoint, serve_checkpoints
from support.texts import Text, packed_inputs, padded_inputs, without_padding

INT8 = {"precision": "int8"}


@pytest.fixture
def g():
    return Graph(seed=8)


def error_of(ours, exact):
    return np.linalg.norm(ours - exact) / np.linalg.norm(exact)


def described(path, *args):
    return json.loads(hotshape("inspect", path, "--json", *args).stdout)


def ops_of(report):
    return [node["op"] for node in report["variants"][0]["nodes"] if node["kernel"] != "view"]


def answer(g, folder, settings=INT8):
    with Server(save_model(g.model(), folder / "m.onnx", settings)) as server:
        return server.post_tensors("m", g.inputs).outputs[0][1]


def block(g, x):
    """As in a transformer."""
    width = x.shape[-1]
    return g.op("Add", linear(g, gelu(g, linear(g, x, 2 * width)), width), x)


def conv(g, x, filters, size, group=1):
    weights = g.weights(filters, x.shape[1] // group, size, size)
    return g.op("Relu", g.op("Conv", x, weights, g.noise([filters]), pads=[size // 2] * 4, group=group))


def images(g, x):
    return conv(g, conv(g, conv(g, conv(g, x, 128, 1), 128, 3, group=128), 32, 1), 16, 5)


def test_products_are_quantised_with_their_epilogues(g, tmp_path):
    g.outputs = [block(g, g.input(3, 7, 200))]
    plain = described(save_model(g.model(), tmp_path / "plain.onnx"))
    report = described(save_model(g.model(), tmp_path / "m.onnx", INT8))

    assert ops_of(report) == ["QuantizeRows", "IntegerMatMul"] * 2
    assert report["precision"] == "int8" and "precision" not in plain
    assert "precision int8" in hotshape("inspect", tmp_path / "m.onnx").stdout
    assert report["weight_bytes"] < 0.33 * plain["weight_bytes"]
    assert 1e-4 < error_of(answer(g, tmp_path), g.outputs[0].sample) < 0.015


def test_convolutions_are_quantised_where_it_pays(g, tmp_path):
    g.outputs = [images(g, g.input(2, 32, 6, 7))]
    ops = ops_of(described(save_model(g.model(), tmp_path / "m.onnx", INT8)))

    assert [op for op in ops if op.endswith(("Conv", "MatMul"))] == [
        "IntegerConv",
        "Conv",
        "IntegerMatMul",
        "IntegerConv",
    ]
    assert error_of(answer(g, tmp_path), g.outputs[0].sample) < 0.03


@pytest.mark.parametrize("kind", ["small", "round", "infinite"])
def test_some_weights_are_left_alone(g, tmp_path, kind):
    weights = g.noise([40, 4 if kind == "small" else 40])
    weights = np.round(weights * 200) if kind == "round" else weights
    weights[3, 3] = np.inf if kind == "infinite" else 1
    g.outputs = [g.op("MatMul", g.input(5, 40), weights)]

    assert ops_of(described(save_model(g.model(), tmp_path / "m.onnx", INT8))) == ["MatMul"]


@pytest.mark.parametrize("transposed", [0, 1])
@pytest.mark.parametrize("after_norm", [False, True])
def test_an_outlier_channel_does_not_drown_the_others(g, tmp_path, after_norm, transposed):
    """The error that plain rounding by row and by channel would make is worked out here."""
    data, weights = g.noise([9, 256]), g.noise([256, 64])
    large = np.where(np.arange(256) == 77, 40, 1).astype(np.float32)
    data[:, 77] = np.abs(data[:, 77]) + 1
    if after_norm:
        x = g.op("LayerNormalization", g.feed(data), large)
    else:
        x, weights = g.feed(data), weights * large[:, None]
    g.outputs = [g.op("Gemm", x, weights.T.copy() if transposed else weights, transB=transposed)]
    row_step, column_step = np.ptp(x.sample, axis=1, keepdims=True) / 255, np.abs(weights).max(0) / 127
    plain = np.round(x.sample / row_step) * row_step @ (np.round(weights / column_step) * column_step)

    assert error_of(answer(g, tmp_path), g.outputs[0].sample) < 0.7 * error_of(plain, g.outputs[0].sample)


# Callers


@pytest.mark.parametrize(("network", "shape"), [(block, [5, 300]), (images, [32, 6, 7])])
def test_no_row_changes_another(g, tmp_path, network, shape):
    x = g.feed(g.noise([3, *shape]), ["n", *shape])
    g.outputs = [
        network(g, g.op("LayerNormalization", x, np.exp(g.noise(shape[-1:]))) if network is block else x)
    ]
    settings = INT8 | {"batching": {"dim": "n"}}
    beside = x.sample * np.reshape([1, 1e6, np.nan], [3] + [1] * len(shape)).astype(np.float32)
    with Server(save_model(g.model(), tmp_path / "m.onnx", settings)) as server:
        usual, odd = (server.post_tensors("m", {x.name: data}).outputs[0][1] for data in (x.sample, beside))

        assert not server.get("/v2/models/m/variants").json()["withheld"]
        assert np.array_equal(usual[0], odd[0])
        assert np.isnan(odd[2]).all()


def padded_check(g, folder, settings):
    padding = {"dims": {"t": [16]}, "pad": {"dims": ["t"]}}
    return save_model(g.model(), folder / "m.onnx", settings | padding)


def test_tokens_may_be_padded(g, tmp_path):
    g.outputs = [block(g, g.feed(g.noise([1, 5, 64]), [1, "t", 64]))]

    hotshape("check", padded_check(g, tmp_path, INT8))


def test_an_image_may_not_be_padded(g, tmp_path):
    """The first layer's bias fills the padding, and could widen the range of the second one's input."""
    g.outputs = [conv(g, conv(g, g.feed(g.noise([1, 32, 4, 9]), [1, 32, 4, "t"]), 32, 1), 32, 1)]

    hotshape("check", padded_check(g, tmp_path, {}))
    refusal = hotshape("check", padded_check(g, tmp_path, INT8), status=1)
    assert "QuantizeRows" in refusal.stdout + refusal.stderr


# The other formats


def test_an_encoder_is_quantised_by_every_method(tmp_path):
    config = make_config(hidden_size=256, intermediate_size=256, num_attention_heads=4)
    weights = make_weights(config)
    next(each for name, each in weights.items() if name.endswith("embeddings.LayerNorm.weight"))[5] *= 8
    path = save_checkpoint(tmp_path / "saved", config, weights)
    texts = [Text(np.arange(5, 5 + length), np.zeros(length, int)) for length in (7, 1, 19)]
    models = {
        "exact": (path, {"method": "packed_encoder"}),
        "packed": (path, INT8 | {"method": "packed_encoder"}),
        "padded": (path, INT8 | {"method": "encoder"}),
    }
    with serve_checkpoints(tmp_path, models, "--threads", 2) as server:
        exact, packed, alone = (
            server.infer(name, packed_inputs(some, 64, 4))["last_hidden_state"]
            for name, some in [("exact", texts), ("packed", texts), ("packed", texts[:1])]
        )
        padded = server.infer("padded", padded_inputs(texts, 0, True))["last_hidden_state"]
        ops = ops_of(server.get("/v2/models/packed/variants").json())

    assert {"QuantizeSplitRows", "RaggedIntegerMatMul"} <= set(ops) and "RaggedMatMul" not in ops
    assert 1e-4 < error_of(packed, exact) < 0.03 and not packed[27:].any()
    assert error_of(without_padding(padded, texts), exact[:27]) < 0.03
    assert_close(alone[:7], packed[:7])


def test_another_precision_is_refused(g, tmp_path):
    g.outputs = [linear(g, g.input(1, 32), 32)]
    refusal = hotshape("check", save_model(g.model(), tmp_path / "m.onnx", {"precision": "int4"}), status=1)

    assert all(word in refusal.stdout + refusal.stderr for word in ("precision", "int4", "int8"))
