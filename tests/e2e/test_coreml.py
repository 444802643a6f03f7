"""Core ML models as an operator meets them: their shapes, their labels, and packages in a repository."""

import json
import shutil

import numpy as np
import pytest

from e2e.helpers import assert_mentions, assert_refused, reload
from support import ROOT, Server, assert_close, hotshape
from support.recording import PACKAGES, recording, recordings

ENUMERATED = recording("coreml_enumerated")
REPEATS = recording("coreml_repeats")
RANGES = recording("coreml_ranges")
STATE = recording("state_coreml")
(CLASSIFIER,), (SPEECH,), (KEPT,) = (recordings(name, PACKAGES) for name in ["classifier", "speech", "state"])
PACKAGE = CLASSIFIER.folder / "model.mlpackage"
WEIGHTS = "Data/com.apple.CoreML/weights/weight.bin"
ROWS = ["input_0=3x5x10,input_1=3x11", "input_0=4x6x10,input_1=5x11"]


def ones(*shapes):
    return {f"input_{index}": np.ones(shape, np.float32) for index, shape in enumerate(shapes)}


def described(model):
    return json.loads(hotshape("inspect", model, "--json").stdout)


def variants(model):
    return [variant["name"] for variant in described(model)["variants"] if variant["listed"]]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("coreml")
    for each in [ENUMERATED, REPEATS, RANGES, STATE, CLASSIFIER, SPEECH, KEPT]:
        each.install(folder)
    with Server(folder, "--workers", 1) as server:
        yield server


# Shapes


def test_enumerated_shapes_are_the_listed_variants():
    assert variants(ENUMERATED.folder) == ROWS
    assert variants(PACKAGE) == ["image=1x3x2x3", "image=1x3x4x2"]
    assert variants(PACKAGES / "functions") == ["x=3x5x10,y=3x11", "x=4x6x10,y=5x11"]


def test_rows_do_not_mix(server):
    reply = server.post_tensors(ENUMERATED.name, ones((3, 5, 10), (5, 11)))

    assert_refused(reply, 400, "no variant matches input_0=3x5x10,input_1=5x11", *ROWS)


def test_rows_that_the_converter_reordered_are_listed_as_they_were_written(server):
    written = [("2x3x1", "2x1"), ("3x2x1", "3x1"), ("2x3x1", "4x1")]

    assert variants(REPEATS.folder) == [f"input_0={x},input_1={y}" for x, y in written]
    assert f'"{REPEATS.name}": the converter reordered' in server.log
    assert server.log.count("the converter reordered") == 1


def test_a_models_own_list_wins(tmp_path):
    folder = ENUMERATED.install(tmp_path, {"shapes": {"input_0": [[2, 2, 10]], "input_1": [[4, 11]]}})

    assert variants(folder) == ["input_0=2x2x10,input_1=4x11"]


@pytest.mark.parametrize(
    ("settings", "variant"),
    [
        ({"unlisted": "compile"}, "input_0=4x6x10,input_1=4x11"),
        ({"axes": {"input_1": ["rows", None]}, "pad": {"dims": ["rows"]}}, ROWS[1]),
    ],
)
def test_settings_may_admit_other_shapes(tmp_path, settings, variant):
    with Server(ENUMERATED.install(tmp_path, settings)) as server:
        reply = server.post_tensors(ENUMERATED.name, ones((4, 6, 10), (4, 11)))

    assert reply.json()["parameters"]["variant"] == variant
    assert_close(reply.outputs[1][1], np.full((4, 11), 2, np.float32))


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ([(2, 2, 3), (2, 2)], ["size 2 on axis 1", "below the lower bound of 3"]),
        ([(2, 13, 3), (2, 2)], ["size 13 on axis 1", "above the bound of 12"]),
        ([(1, 4, 3), (2, 2)], ["the model takes [2,-1,3]"]),
    ],
)
def test_a_range_keeps_its_bounds_and_its_fixed_axes(server, shapes, words):
    assert_refused(server.post_tensors(RANGES.name, ones(*shapes)), 400, *words)
    assert "keeps only upper bounds" not in server.log


def test_ranges_are_described():
    assert_mentions(hotshape("inspect", RANGES.folder).stdout, "[2, 3<=?<=12, 3]")
    assert described(RANGES.folder)["inputs"][0]["ranges"] == [None, [3, 12], None]
    assert described(SPEECH.folder)["inputs"][0]["ranges"] == [None, [9, 4000]]


# What a model holds


@pytest.mark.parametrize("model", [STATE, KEPT], ids=["program", "package"])
def test_state_needs_a_sequence_or_a_setting(server, model):
    name = server.get(f"/v2/models/{model.name}").json()["inputs"][0]["name"]

    assert_refused(server.post_tensors(model.name, {name: model.runs[0].inputs[0]}), 400, '"state": "reset"')


def classes(server, model):
    tensor = CLASSIFIER.runs[0].inputs[0]
    request = {
        "inputs": [{"name": "image", "datatype": "FP32", "shape": tensor.shape, "data": tensor.tolist()}],
        "outputs": [{"name": "classLabel_probs", "parameters": {"classification": 3}}],
    }
    found = server.post(f"/v2/models/{model}/infer", request).json()["outputs"][0]["data"]
    return [each.split(":")[2] for each in found]


def in_order_of_score(labels):
    return [labels[index] for index in np.argsort(-CLASSIFIER.runs[0].outputs[0][0])]


def test_a_classifiers_classes_are_its_labels(server):
    assert classes(server, CLASSIFIER.name) == in_order_of_score(["cat", "dog", "émeu"])
    assert server.get(f"/v2/models/{CLASSIFIER.name}").json()["platform"] == "coreml_mlpackage"
    config = server.get(f"/v2/models/{CLASSIFIER.name}/config").json()
    assert config["parameters"]["author"] == {"string_value": "Hotshape"}


# Packages on disk


def test_a_package_stands_wherever_a_file_may(tmp_path):
    for place in [
        "lone.mlpackage",
        "held/model.mlpackage",
        "kept/2/model.mlpackage",
        "picked/other.mlpackage",
    ]:
        shutil.copytree(PACKAGE, tmp_path / place)
    (tmp_path / "lone.json").write_text('{"labels": "names.txt"}')
    (tmp_path / "names.txt").write_text("a\nb\nc\n")
    (tmp_path / "picked" / "model.json").write_text('{"file": "other.mlpackage"}')
    (tmp_path / "built.mlmodelc").mkdir()
    (tmp_path / "nested" / "model.mlmodelc").mkdir(parents=True)

    with Server(tmp_path, f"named={tmp_path}/lone.mlpackage/") as server:
        assert sorted(server.get("/v2/models").json()["models"]) == [
            "held",
            "kept",
            "lone",
            "named",
            "picked",
        ]
        assert classes(server, "lone") == in_order_of_score("abc")
        assert classes(server, "kept/versions/2") == classes(server, "picked") == classes(server, "held")
        assert server.log.count(".mlmodelc is skipped: by its name it is a compiled Core ML model") == 2


def test_a_package_gives_way_to_the_onnx_file_beside_it(tmp_path):
    for file, package in [
        ("lone.onnx", "lone.mlpackage"),
        ("held/model.onnx", "held/model.mlpackage"),
        ("exported/onnx/model.onnx", "exported/model.mlpackage"),
        ("shipped/model.onnx", "shipped/phone.mlpackage"),
    ]:
        shutil.copytree(PACKAGE, tmp_path / package)
        (tmp_path / file).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / "conf/models/digits/model.onnx", tmp_path / file)

    with Server(tmp_path) as server:
        for name in ["lone", "held", "exported", "shipped"]:
            assert server.get(f"/v2/models/{name}").json()["platform"] == "onnx_onnxv1"
        assert "lone.mlpackage is skipped" in server.log
    with Server(tmp_path / "shipped") as server:
        assert server.get("/v2/models").json()["models"] == ["shipped"]


def test_a_change_to_the_weights_alone_is_reloaded(tmp_path):
    (weighted,) = recordings("weights_ios16", PACKAGES)
    weights = weighted.install(tmp_path) / "model.mlpackage" / WEIGHTS
    inputs = weighted.runs[0].inputs

    with Server(tmp_path / weighted.name) as server:
        before = weighted.infer(server, inputs)
        weights.write_bytes(weights.read_bytes()[:-2] + np.float16(100).tobytes())
        reload(server)
        after = weighted.infer(server, inputs)

    assert any((before[name] != after[name]).any() for name in before)


def refusal(path):
    result = hotshape("check", path, status=1)
    return result.stdout + result.stderr


def test_every_unknown_op_is_named_at_once():
    assert_mentions(refusal(PACKAGES / "_unknown_ops"), "make_list, list_write, list_read, crop_resize")


@pytest.mark.parametrize(
    ("kind", "words"), [("network", ["neural network", 'convert_to="mlprogram"']), ("pipeline", ["pipeline"])]
)
def test_older_kinds_of_model_are_refused_by_name(tmp_path, kind, words):
    file = PACKAGES / "_older_kinds" / f"{kind}.mlmodel"
    shutil.copytree(PACKAGE, tmp_path / "old.mlpackage")
    shutil.copy(file, tmp_path / "old.mlpackage/Data/com.apple.CoreML/model.mlmodel")

    assert_mentions(refusal(file), *words)
    assert_mentions(refusal(tmp_path / "old.mlpackage"), *words)


def test_what_is_not_a_whole_package_is_refused_with_the_way_to_one(tmp_path):
    (tmp_path / "built.mlmodelc").mkdir()
    (tmp_path / "empty.mlpackage").mkdir()

    assert_mentions(refusal(tmp_path / "built.mlmodelc"), "compiled Core ML model", "serve the .mlpackage")
    assert_mentions(refusal(tmp_path / "empty.mlpackage"), "Manifest.json: cannot open the file")
    assert_mentions(refusal(PACKAGE / "Data/com.apple.CoreML/model.mlmodel"), "give the .mlpackage folder")


def test_a_missing_function_is_refused_with_those_that_there_are(tmp_path):
    folder = recordings("functions", PACKAGES)[0].install(tmp_path, {"method": "other"})

    assert_mentions(refusal(folder), 'no function "other"', "listed", "fixed")


def test_weights_must_be_the_packages_own(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "m.mlpackage")

    shutil.copy(PACKAGES / "weights_ios16/model.mlpackage" / WEIGHTS, package / WEIGHTS)
    assert_mentions(refusal(package), "weight.bin", "belongs to another model")

    (package / WEIGHTS).unlink()
    (package / WEIGHTS).symlink_to(PACKAGE / WEIGHTS)
    assert_mentions(refusal(package), "weight.bin", "outside the model's folder")
