"""Padding and defaults. test_growth_safety.py has the models that padding would change."""

import json

import numpy as np
import pytest

from e2e import zoo
from e2e.helpers import assert_refused
from e2e.zoo import tokens
from support import (
    Server,
    assert_close,
    assert_outputs_close,
    hotshape,
    parse_model,
    random_inputs,
    read_outputs,
    reference,
    save_model,
)

TEXT = {"dims": {"batch": [1, 3], "sequence": [16, 4, 8]}, "pad": {"dims": ["sequence"]}}
PAD_T = {"dims": {"t": [4, 8]}, "pad": {"dims": ["t"]}}


def over_t(body, output="float[] y"):
    return parse_model(f"g (float[t, 4] x) => ({output}) {{ {body} }}", opset=17)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("padding")
    save_model(zoo.attention(), folder / "text.onnx", TEXT | {"defaults": {"mask": 1}})
    save_model(zoo.attention(), folder / "open.onnx", TEXT | {"unlisted": "compile"})
    return folder


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder) as running:
        yield running


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("length", range(1, 17))
def test_any_length_gives_the_unpadded_answer(server, batch, length):
    inputs = tokens(batch, length)
    reply = server.post_tensors("text", inputs)
    assert_outputs_close(dict(reply.outputs), reference(zoo.attention(), inputs))
    size = next(size for size in (4, 8, 16) if size >= length)
    assert reply.json()["parameters"]["variant"] == f"ids={batch}x{size},mask={batch}x{size}"


def test_what_padding_cannot_fit_is_unlisted(server):
    for inputs in (tokens(1, 17), tokens(2, 3)):
        assert_refused(server.post_tensors("text", inputs), 400, "no variant matches", "ids=1x16")
        assert_outputs_close(server.infer("open", inputs), reference(zoo.attention(), inputs))
    assert server.post_tensors("open", tokens(1, 3)).json()["parameters"]["variant"] == "ids=1x4,mask=1x4"


def test_padding_does_not_hide_a_clash(server):
    inputs = tokens(1, 7) | {"mask": np.ones((1, 1), np.int64)}
    assert_refused(server.post_tensors("text", inputs), 400, 'dim "sequence" is 7', "but 1")


@pytest.mark.parametrize(
    "body",
    [
        "y = Transpose(x)",
        "y = Concat<axis = 1>(x, x)",
        "s = Constant<value_ints = [-1]>() y = Reshape(x, s)",
        "u = Transpose(x) y = MatMul(x, u)",
        "u = Transpose(x) y = MatMul(u, x)",
    ],
    ids=["moved", "as wide as the padding", "merged", "twice", "summed away"],
)
def test_the_shape_rules_decide_the_cut(tmp_path, body):
    with Server(save_model(over_t(body), tmp_path / "m.onnx", PAD_T)) as server:
        for length in (1, 3, 5, 7, 8):
            inputs = random_inputs(x=[length, 4])
            assert_outputs_close(server.infer("m", inputs), reference(over_t(body), inputs))


def test_two_dims_take_the_fewest_elements_and_the_first_on_a_tie(tmp_path):
    model = parse_model("g (float[h, w] x) => (float[h, w] y) { y = Exp(x) }")
    settings = {"shapes": {"x": [[9, 9], [8, 4], [4, 8], [2, 20]]}, "pad": {"dims": ["h", "w"]}}
    with Server(save_model(model, tmp_path / "m.onnx", settings)) as server:
        for shape, variant in [
            ([3, 3], "8x4"),
            ([2, 5], "4x8"),
            ([2, 9], "2x20"),
            ([5, 5], "9x9"),
            ([0, 2], "8x4"),
        ]:
            inputs = random_inputs(x=shape)
            reply = server.post_tensors("m", inputs)
            assert reply.json()["parameters"]["variant"] == f"x={variant}"
            assert_outputs_close(dict(reply.outputs), reference(model, inputs))


def test_run_pads_and_has_defaults_too(folder, tmp_path):
    inputs = tokens(1, 5)
    np.save(tmp_path / "ids.npy", inputs["ids"])
    answer = json.loads(
        hotshape("run", folder / "text.onnx", "--input", tmp_path / "ids.npy", "--json").stdout
    )
    assert answer["parameters"]["variant"] == "ids=1x8,mask=1x8"
    assert_outputs_close(dict(read_outputs(answer, b"")), reference(zoo.attention(), inputs))


# Padding values and the probe


def test_the_right_padding_value_passes(tmp_path):
    model, inputs = over_t("y = ReduceProd<axes = [0]>(x)"), random_inputs(x=[5, 4])
    settings = PAD_T | {"pad": {"dims": ["t"], "values": {"x": 1}}}
    with Server(save_model(model, tmp_path / "m.onnx", settings)) as server:
        assert_outputs_close(server.infer("m", inputs), reference(model, inputs))


def test_random_ops_are_seeded_alike(tmp_path):
    hotshape("check", save_model(over_t("r = RandomNormalLike(x) y = Add(x, r)"), tmp_path / "m.onnx", PAD_T))


def test_the_probes_own_inputs(tmp_path):
    model = parse_model("g (int64[t] x) => (float[] y) <float[1] table = {3}> { y = Gather(table, x) }")
    path = save_model(model, tmp_path / "m.onnx", PAD_T | {"probe": {"inputs": {"x": "x.npy"}}})
    for length in (3, 8):
        np.save(tmp_path / "x.npy", np.zeros(length, np.int64))
        hotshape("check", path)
    np.save(tmp_path / "x.npy", np.zeros(3, np.int32))
    assert "astype" in hotshape("check", path, status=1).stderr


def test_the_probes_shapes_do_not_become_variants(tmp_path):
    settings = {"dims": {"t": [4]}, "batching": {"dim": "t"}}
    with Server(save_model(over_t("y = Neg(x)"), tmp_path / "m.onnx", settings)) as server:
        assert [each["name"] for each in server.get("/v2/models/m/variants").json()["variants"]] == ["x=4x4"]


# Defaults


def test_a_lone_number_fills_the_shape_that_the_other_inputs_imply(server):
    inputs = tokens(3, 6)
    expected = reference(zoo.attention(), inputs)
    assert_outputs_close(server.infer("text", {"ids": inputs["ids"]}), expected)
    for body in (
        {"inputs": inputs["ids"].tolist()},
        {"instances": [{"ids": row} for row in inputs["ids"].tolist()]},
    ):
        answer = server.post("/v1/models/text:predict", body).json()
        pooled = (
            answer["outputs"]["pooled"]
            if "inputs" in body
            else [row["pooled"] for row in answer["predictions"]]
        )
        assert_close(np.array(pooled, np.float32), expected["pooled"])
    assert [each["optional"] for each in server.get("/v2/models/text/config").json()["input"]] == [
        False,
        True,
    ]


def test_a_given_value_beats_its_default(server):
    inputs = tokens(1, 4) | {"mask": np.array([[1, 0, 1, 0]])}
    assert_outputs_close(server.infer("text", inputs), reference(zoo.attention(), inputs))


@pytest.mark.parametrize("order", [1, -1])
def test_instances_all_take_a_default_or_none_does(server, order):
    rows = [{"ids": [1], "mask": [1]}, {"ids": [2]}][::order]
    assert_refused(server.post("/v1/models/text:predict", {"instances": rows}), 400, "instances[1]", '"mask"')


def test_arrays_as_defaults(tmp_path):
    model = parse_model(
        """g (float[n, 2] x, float[n, 2] shift, float[2, 2] mix, bool flip, float[k] extra)
            => (float[] y, float[] z) {
            a = Add(x, shift) b = MatMul(a, mix) c = Neg(b) y = Where(flip, c, b) z = Neg(extra) }"""
    )
    defaults = {"shift": [0.5, -1], "mix": [1, 2, 3, 4], "flip": True, "extra": [1, 2, 3]}
    given = random_inputs(x=[3, 2])
    filled = {
        "shift": np.array([[0.5, -1]] * 3, np.float32),
        "mix": np.array([[1, 2], [3, 4]], np.float32),
        "flip": np.array(True),
        "extra": np.array([1, 2, 3], np.float32),
    }
    with Server(save_model(model, tmp_path / "m.onnx", {"defaults": defaults})) as server:
        assert_outputs_close(server.infer("m", given), reference(model, given | filled))
        assert_refused(server.post_tensors("m", {"shift": given["x"]}), 400, '"x" is missing')


def test_a_default_too_large_to_make_is_refused(tmp_path):
    model = parse_model("g (float[n, m] x, float[m] y) => (float[] z) { z = ReduceSum(y) }")
    with Server(save_model(model, tmp_path / "m.onnx", {"defaults": {"y": 1}})) as server:
        assert server.post_tensors("m", {"x": np.zeros((0, 2**38), np.float32)}).status in (413, 503)
        assert server.infer("m", {"x": np.zeros((0, 3), np.float32)})["z"] == [3]
