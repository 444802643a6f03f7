"""Whatever is read beside a model is held to the rule for its external data."""

import io
import json

import numpy as np
import pytest

from e2e.helpers import assert_mentions
from support import Server, hotshape, json_request, parse_model

MODEL = parse_model("g (float[n, 2] x) => (float[n, 2] y) { y = Relu(x) }").SerializeToString()
SETTINGS = {"labels": "labels.txt", "batching": {"dim": "n"}, "probe": {"inputs": {"x": "x.npy"}}}


def contents(model, **settings):
    """A model's folder, in which every kind of file is read."""
    array = io.BytesIO()
    np.save(array, np.array([[1, 2], [4, 3]], np.float32))
    text = json.dumps(SETTINGS | settings).encode()
    return {model: MODEL, "model.json": text, "labels.txt": b"cat\ndog\n", "x.npy": array.getvalue()}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


@pytest.mark.parametrize("name", ["labels.txt", "x.npy", "model.json", "chosen.onnx"])
@pytest.mark.parametrize("outside", ["m2", "blobs", "."])
def test_a_link_may_not_lead_out_of_the_folder(tmp_path, name, outside):
    files = contents("chosen.onnx", file="chosen.onnx")
    write(tmp_path / outside, {"secret": files.pop(name)})
    write(tmp_path / "m", files)
    link(tmp_path / "m" / name, tmp_path / outside / "secret")

    assert_mentions(hotshape("check", tmp_path / "m", status=1).stderr, name, "outside the model's folder")


@pytest.mark.parametrize("name", ["labels.txt", "m.json"])
def test_nor_may_one_beside_a_lone_file(tmp_path, name):
    files = {"m.onnx": MODEL, "m.json": b'{"labels": {"y": "labels.txt"}}', "labels.txt": b"cat\ndog\n"}
    write(tmp_path, {"secret": files.pop(name)})
    write(tmp_path / "models", files)
    link(tmp_path / "models" / name, "../secret")

    assert_mentions(
        hotshape("check", tmp_path / "models", status=1).stderr, name, "outside the model's folder"
    )


def test_a_links_own_path_opens_no_folder_above_the_models(tmp_path):
    chosen = f"{tmp_path.name}/m/model.onnx"
    write(
        tmp_path / "m",
        {"model.onnx": MODEL, "model.json": json.dumps({"file": chosen, "labels": "l"}).encode()},
    )
    write(tmp_path, {"secret": b"cat\ndog\n"})
    link(tmp_path / "m" / chosen, tmp_path / "m" / "model.onnx")
    link(tmp_path / "m" / "l", "../secret")

    assert "outside the model's folder" in hotshape("check", tmp_path / "m", status=1).stderr


def hugging_face(root, files):
    for number, (name, data) in enumerate(files.items()):
        write(root / "blobs", {str(number): data})
        link(root / "snapshots" / "main" / name, "../" * (2 + name.count("/")) + f"blobs/{number}")
    return root / "snapshots" / "main"


def kubernetes(root, files):
    write(root / "..2030_01_01", files)
    link(root / "..data", "..2030_01_01")
    for name in {name.split("/")[0] for name in files}:
        link(root / name, f"..data/{name}")
    return root


def test_the_folders_that_are_made_of_links_are_served(tmp_path):
    kinds = {
        "plain": contents("model.onnx"),
        "version": contents("3/model.onnx"),
        "chosen": contents("onnx/small.onnx", file="onnx/small.onnx"),
    }
    folders = {
        f"{layout.__name__}-{kind}": layout(tmp_path / layout.__name__ / kind, files)
        for layout in (hugging_face, kubernetes)
        for kind, files in kinds.items()
    }
    body = json_request(
        {"x": np.array([[1, 2]], np.float32)}, outputs=[{"name": "y", "parameters": {"classification": 1}}]
    )

    with Server(*(f"{name}={folder}" for name, folder in folders.items())) as server:
        for name in folders:
            assert server.post(f"/v2/models/{name}/infer", body).json()["outputs"][0]["data"] == [
                "2.000000:1:dog"
            ]
