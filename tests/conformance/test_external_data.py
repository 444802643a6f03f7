"""Weights that are kept in files beside the model."""

import onnx
import pytest

from conformance.graph import build_case
from conformance.graphs import CASES
from support import Server, assert_close

CASE = next(name for name in CASES if name.startswith("residual_block"))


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
