"""Weights that are kept in files beside the model."""

import os

import numpy as np
import onnx
import pytest

from conformance.graph import build_case
from conformance.graphs import CASES
from support import Server, assert_close, hotshape, parse_model, save_model

CASE = next(name for name in CASES if name.startswith("residual_block"))
WEIGHTS = np.array([2, -3, 5], np.float32)


def assert_serves(path, graph):
    with Server(f"block={path}") as server:
        (actual,) = server.infer("block", graph.inputs).values()
    assert_close(actual, graph.outputs[0].sample)


def save_with_external_data(graph, folder, **options):
    folder.mkdir(exist_ok=True)
    onnx.save(graph.model(), folder / "model.onnx", save_as_external_data=True, size_threshold=0, **options)
    assert len(list(folder.iterdir())) > 1
    return folder / "model.onnx"


@pytest.mark.parametrize("one_file", [True, False])
def test_external_data_is_read(tmp_path, one_file):
    graph = build_case(CASE)
    assert_serves(save_with_external_data(graph, tmp_path, all_tensors_to_one_file=one_file), graph)


def test_a_folder_of_links_is_read_as_hugging_face_lays_it_out(tmp_path):
    graph = build_case(CASE)
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    save_with_external_data(graph, blobs, location="model.onnx_data")
    snapshot.mkdir(parents=True)
    for number, file in enumerate(sorted(blobs.iterdir())):
        file.rename(blobs / f"blob{number}")
        (snapshot / file.name).symlink_to(f"../../blobs/blob{number}")

    assert_serves(snapshot / "model.onnx", graph)


def save_pointing_to(folder, **entries):
    model = parse_model("g (float[3] x) => (float[3] y) <float[3] w = {0, 0, 0}> { y = Mul(x, w) }")
    tensor = model.graph.initializer[0]
    tensor.ClearField("float_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return save_model(model, folder / "m.onnx")


def assert_reads_weights(path):
    with Server(path) as server:
        np.testing.assert_array_equal(server.infer("m", {"x": np.ones(3, np.float32)})["y"], WEIGHTS)


def test_external_data_may_lie_past_four_gibibytes(tmp_path):
    offset = (1 << 32) + 8
    with (tmp_path / "weights").open("wb") as sparse:
        sparse.seek(offset)
        sparse.write(WEIGHTS.tobytes())

    assert_reads_weights(save_pointing_to(tmp_path, location="weights", offset=offset))


@pytest.fixture
def folder(tmp_path):
    """Every file holds good weights, so only its place can be held against it."""
    folder = tmp_path / "model"
    for file in ("outside", "model/weights", "model/inner/weights", "model2/weights"):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        WEIGHTS.tofile(tmp_path / file)
    (folder / "link_in").symlink_to("inner/weights")
    (folder / "link_out").symlink_to("../outside")
    (folder / "door").symlink_to("../model2")
    (folder / "circle").symlink_to("circle")
    os.mkfifo(folder / "pipe")
    return folder


@pytest.mark.parametrize("location", ["./weights", "inner/weights", "inner/../weights", "link_in"])
def test_any_way_to_a_file_within_the_folder_will_do(folder, location):
    assert_reads_weights(save_pointing_to(folder, location=location, offset=0, length=12, checksum="0"))


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "../outside"}, "outside the model's folder"),
        ({"location": "inner/../../outside"}, "outside the model's folder"),
        ({"location": "../model2/weights"}, "outside the model's folder"),
        ({"location": "link_out"}, "outside the model's folder"),
        ({"location": "door/weights"}, "outside the model's folder"),
        ({"location": "inner"}, "not a regular file"),
        ({"location": "pipe"}, "not a regular file"),
        ({"location": "circle"}, "symbolic links"),
        ({"location": "absent"}, "No such file"),
        ({"location": ""}, "bad entry"),
        ({"location": "weights\0.txt"}, "bad entry"),
        ({"location": "w" * 4096}, "bad entry"),
        ({"colour": "red"}, 'bad entry, "colour"'),
        ({"offset": -1}, 'bad entry, "offset"'),
        ({"offset": ""}, 'bad entry, "offset"'),
        ({"offset": 1 << 64}, 'bad entry, "offset"'),
        ({"offset": (1 << 64) - 4}, "too few for 12"),
        ({"offset": 1}, "has 12 bytes, too few for 12 at offset 1"),
        ({"length": 8}, "has 8 bytes, but its shape needs 12"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_pointer_is_refused_with_its_cause(folder, entries, words):
    path = save_pointing_to(folder, **{"location": "weights", **entries})

    assert words in hotshape("check", path, status=1).stderr


def test_a_location_must_be_given_and_relative(folder):
    absolute = save_pointing_to(folder, location=folder / "weights")
    assert "must be relative" in hotshape("check", absolute, status=1).stderr
    assert "no location" in hotshape("check", save_pointing_to(folder, offset=0), status=1).stderr
