"""An ordinary mistake is told what the thing is, and the way forward."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import re
import struct
import tarfile
import zipfile

import numpy as np
import onnx
import pytest

from e2e import zoo
from e2e.helpers import assert_mentions, assert_refused
from support import (
    Server,
    assert_outputs_close,
    build_model,
    hotshape,
    node,
    parse_model,
    random_inputs,
    reference,
    save_model,
)
from support.recording import recording
from support.wire import HEADER_LENGTH

DENSE = zoo.dense().SerializeToString()
JPEG = b"\xff\xd8\xff\xe0\0\x10JFIF\0" + bytes(range(256))
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))


def refusal(path):
    return hotshape("check", path, status=1).stderr


# Other formats


def zipped():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}))
    return data.getvalue()


def tarred():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))
    return data.getvalue()


def safetensors(header_length):
    return struct.pack("<Q", header_length) + b"{}".ljust(header_length)


NOT_MODELS = {
    "html": (b"\n<!DOCTYPE html>\n<html><body>model.onnx</body></html>", ["HTML", "/resolve/"]),
    "error": (b"Entry not found", ["plain text", "download"]),
    "json": (b'{"architectures": ["BertModel"]}', ["JSON", ".onnx"]),
    "lfs": (
        b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
        ["Git LFS", "git lfs pull"],
    ),
    "gzip": (gzip.compress(DENSE), ["gzip", "gunzip"]),
    "bzip2": (bz2.compress(DENSE), ["bzip2", "unpack"]),
    "xz": (lzma.compress(DENSE), ["xz", "unpack"]),
    "tar": (tarred(), ["tar", "unpack"]),
    "zip": (zipped(), ["PyTorch checkpoint", "export"]),
    "pickle": (pickle.dumps({"weight": [1.0]}), ["pickle", "export"]),
    "ort": (b"\x14\0\0\0ORTM" + bytes(40), [".ort", "the .onnx file"]),
    "tflite": (b"\x1c\0\0\0TFL3" + bytes(40), ["TensorFlow Lite", "tf2onnx"]),
    "gguf": (b"GGUF\3\0\0\0" + bytes(40), ["GGUF", "export"]),
    "hdf5": (b"\x89HDF\r\n\x1a\n" + bytes(40), ["HDF5", "export"]),
    "safetensors": (safetensors(80), ["safetensors", "export"]),
    "safetensors_that_starts_like_onnx": (safetensors(264), ["safetensors", "export"]),
    "jpeg": (JPEG, ["JPEG", ".onnx"]),
}


@pytest.mark.parametrize("extension", ["onnx", "pte"])
def test_a_file_that_is_no_model_is_named(tmp_path, extension):
    for number, (data, _) in enumerate(NOT_MODELS.values()):
        (tmp_path / f"{number}.{extension}").write_bytes(data)
    log = refusal(tmp_path)

    for number, (_, words) in enumerate(NOT_MODELS.values()):
        assert_mentions(re.search(f'model "{number}" .* failed to load: (.*)', log)[1], *words)


@pytest.mark.parametrize("producer", ["ORTM", "TFL3", "\0\0\0\0{", "xxxxWEBPVP8"])
def test_a_model_that_holds_another_formats_mark_is_still_a_model(tmp_path, producer):
    model = zoo.dense()
    model.producer_name = producer
    hotshape("check", save_model(model, tmp_path / "m.onnx"))


def test_a_graph_that_onnx_runtime_laid_out_is_named(tmp_path):
    nodes = [node("ReorderInput", "x", "y", domain="com.microsoft.nchwc")]
    path = save_model(build_model(nodes, {"x": (zoo.F32, [1])}, {"y": (zoo.F32, [1])}), tmp_path / "m.onnx")

    assert_mentions(refusal(path), "ONNX Runtime", "original model", "com.microsoft.nchwc.ReorderInput")


# Settings and labels


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{\n// why\n"unlisted": "compile"}', ["line 2", "no comments"]),
        ('/* why */ {"file": "a//b"}', ["line 1", "no comments"]),
        ('{"file": "a,}"} # why', ["no comments"]),
        ('{"unlisted": "compile",\n}', ["line 2", "trailing comma"]),
        ('{"inputs": ["#", ]}', ["trailing comma"]),
        ("{'unlisted': 'compile'}", ["double quotes"]),
        ("{\u201cunlisted\u201d: 1}", ["double quotes"]),
        ('{"probe": False}', ["true, false and null"]),
    ],
)
def test_a_habit_from_another_language_is_named(dense_file, text, words):
    for name, flags in [
        ("server.json", ["--config", dense_file.with_name("server.json")]),
        ("dense.json", []),
    ]:
        dense_file.with_name(name).write_text(text)
        assert_mentions(hotshape("check", dense_file, *flags, status=1).stderr, name, *words)


def test_a_later_comment_is_not_blamed_for_an_earlier_fault(dense_file):
    dense_file.with_suffix(".json").write_text('{"unlisted" "compile"} // why')
    assert "no comments" not in refusal(dense_file)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("a\nb\n\n", "too few labels: 2, for the 3 classes"),
        ("a\nb\nc\nd", "too many labels: 4"),
        ("a\n\nc\n\n", None),
    ],
)
def test_labels_are_counted(tmp_path, text, warning):
    model = parse_model(
        "g (float[n, 3] x) => (float[n, 3] y, int64[n, 1] top) { y = Relu(x) top = ArgMax<axis = 1>(x) }"
    )
    (tmp_path / "labels.txt").write_text(text)
    log = hotshape("check", save_model(model, tmp_path / "m.onnx", {"labels": "labels.txt"})).stderr

    assert "labels" not in log if warning is None else warning in log and "one line for each class" in log


def test_a_programs_labels_are_counted_at_its_bounds(tmp_path):
    folder = recording("_axes", "fixed").install(tmp_path, {"labels": "labels.txt"})
    (folder / "labels.txt").write_text("a\nb\n")

    assert "too few labels: 2, for the 4 classes" in hotshape("check", folder).stderr


# Requests


@pytest.mark.parametrize("path", ["/v2/models/dense/infer", "/v1/models/dense:predict"])
@pytest.mark.parametrize(
    ("body", "words"),
    [
        (JPEG, ["JPEG image", "decode"]),
        (JPEG + b"[" * 100, ["JPEG image", "decode"]),
        (PNG + bytes(1 << 20), ["PNG image", "decode"]),
        (gzip.compress(b"{}"), ["gzip", "Content-Encoding"]),
        (np.ones(4, np.float32).tobytes(), ["binary data", HEADER_LENGTH]),
        (b'--x\r\nContent-Disposition: form-data; name="file"\r\n\r\n' + JPEG, ["multipart"]),
        (b'{"id": "1",}', ["trailing comma"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_body_that_is_not_json_is_named(server, path, body, words):
    assert_refused(server.post(path, body), 400, *words)


def test_an_image_that_is_sent_raw_is_named(server):
    assert_refused(server.post("/v2/models/dense/infer", JPEG, {HEADER_LENGTH: "0"}), 400, "JPEG", "decode")


def test_an_input_that_is_an_initializer_is_named(tmp_path):
    model = parse_model("g (float[2] w, float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    with Server(save_model(model, tmp_path / "m.onnx")) as server:
        for reply in (
            server.post_tensors("m", random_inputs(x=[2], w=[2])),
            server.post("/v1/models/m:predict", {"inputs": {"x": [1, 2], "w": [3, 4]}}),
        ):
            assert_refused(reply, 400, '"w" is an initializer', "leave it out")
        assert_refused(server.post_tensors("m", random_inputs(x=[2], z=[2])), 400, 'unknown input "z"')


def with_positions(count):
    model = parse_model(
        """g (float[b, t] x, float[b, t] mask) => (float[b, t] y) <int64[1] zero = {0}> {
            length = Shape<start = 1>(x)
            places = Slice(table, zero, length)
            placed = Add(x, places)
            y = Mul(placed, mask) }"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(count, np.float32), "table"))
    return model


@pytest.mark.parametrize("most", [512, 77])
def test_an_input_that_is_too_long_is_told_the_most_that_fits(tmp_path, most):
    with Server(save_model(with_positions(most), tmp_path / "m.onnx")) as server:
        for shape in ([1, 600], [700, most + 1]):
            reply = server.post_tensors("m", random_inputs(x=shape, mask=shape))
            assert_refused(reply, 400, f"{shape[1]} on axis 1", f"at most {most},", "truncate")
        assert server.post_tensors("m", random_inputs(x=[1, most], mask=[1, most])).status == 200
    path = save_model(with_positions(most), tmp_path / "m.onnx", {"dims": {"b": [1], "t": [600]}})
    assert f"at most {most}," in refusal(path)


def test_so_is_one_whose_positions_are_counted_from_its_data(tmp_path):
    """As RoBERTa's are, from 2."""
    model = parse_model(
        """g (int64[b, t] ids) => (float[b, t] y) <int64 one = {1}> {
            places = CumSum(ids, one)
            rows = Add(places, one)
            y = Gather(table, rows) }"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.zeros(514, np.float32), "table"))
    with Server(save_model(model, tmp_path / "m.onnx")) as server:
        assert server.post_tensors("m", {"ids": np.ones((1, 512), np.int64)}).status == 200
        assert_refused(server.post_tensors("m", {"ids": np.ones((2, 600), np.int64)}), 400, "at most 512,")
        assert "too long" not in server.post_tensors("m", {"ids": np.full((1, 600), 513)}).error


def test_a_size_that_is_no_multiple_is_not_called_too_long(tmp_path):
    model = parse_model("g (float[n] x) => (float[] y) <int64[2] to = {-1, 4}> { y = Reshape(x, to) }")
    with Server(save_model(model, tmp_path / "m.onnx")) as server:
        reply = server.post_tensors("m", random_inputs(x=[9]))
    assert_refused(reply, 400, "cannot reshape")
    assert "at most" not in reply.error


# Dims whose names mean nothing


def image_model(name):
    shape = (zoo.F32, [name, 3, name, name])
    return build_model([node("Add", "x bias", "y")], {"x": shape, "bias": shape}, {"y": shape})


@pytest.mark.parametrize("name", ["None", "?", "-1", "N"])
def test_a_shape_that_runs_unlisted_may_be_listed(tmp_path, name):
    inputs = random_inputs(x=[1, 3, 4, 5], bias=[1, 3, 4, 5])
    with Server(save_model(image_model(name), tmp_path / "m.onnx")) as server:
        server.infer("m", inputs)
        suggestion = server.get("/v2/models/m/variants").json()["suggestion"]

    for settings in (
        {"shapes": {each: [[1, 3, 4, 5]] for each in inputs}},
        suggestion | {"unlisted": "reject"},
    ):
        with Server(save_model(image_model(name), tmp_path / "m.onnx", settings)) as server:
            assert_outputs_close(server.infer("m", inputs), reference(image_model(name), inputs))


def test_a_placeholder_does_not_tie_a_defaults_axes_together(tmp_path):
    model = image_model("None")
    model.graph.node[0].CopyFrom(node("Concat", "x bias", "y", axis=1))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    x = random_inputs(x=[1, 3, 4, 5])

    with Server(save_model(model, tmp_path / "m.onnx", {"defaults": {"bias": 1}})) as server:
        assert_outputs_close(server.infer("m", x), reference(model, x | {"bias": np.ones_like(x["x"])}))


def test_settings_may_still_name_a_placeholder(tmp_path):
    path = save_model(image_model("None"), tmp_path / "m.onnx", {"dims": {"None": [2]}})
    assert "x=2x3x2x2" in hotshape("inspect", path).stdout


# Names that a terminal would act on

UNRULY = "a\x1b]0;title\x07\x9b2J\x7f\ré"


@pytest.mark.parametrize(
    "command",
    ["inspect", "inspect --json", "inspect --dot", "bench --profile", "bench --json", "run", "run --json"],
)
def test_no_command_prints_a_names_escape_codes(tmp_path, command):
    nodes = [onnx.helper.make_node("Relu", [UNRULY], [f"{UNRULY}y"], name=UNRULY)]
    model = build_model(nodes, {UNRULY: (zoo.F32, [UNRULY])}, {f"{UNRULY}y": (zoo.F32, [UNRULY])})
    np.save(tmp_path / "x.npy", np.ones(2, np.float32))
    name, *flags = command.split()
    flags += {"bench": ["--seconds", "0.001"], "run": ["--input", tmp_path / "x.npy"]}.get(name, [])

    result = hotshape(name, save_model(model, tmp_path / "m.onnx"), *flags)

    assert not re.search(r"[\0-\t\v-\x1f\x7f-\x9f]", result.stdout + result.stderr)
    if "--json" in flags:
        assert json.dumps(UNRULY)[1:-1] in json.dumps(json.loads(result.stdout))
    elif "--dot" not in flags:
        assert r"a\x1b]0;title\x07\xc2\x9b2J\x7f\x0dé" in result.stdout
