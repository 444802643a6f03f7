"""Finding models, and what becomes of those that cannot load."""

import numpy as np
import onnx
import pytest

from e2e import zoo
from e2e.helpers import assert_mentions, assert_refused, config
from support import (
    Server,
    assert_outputs_close,
    build_model,
    hotshape,
    node,
    random_inputs,
    reference,
    save_model,
)

INPUTS = random_inputs(x=[2, 4])


def assert_serves(server, name, model, version="1"):
    reply = server.post_tensors(name, INPUTS)
    assert_outputs_close(dict(reply.outputs), reference(model, INPUTS))
    assert reply.json()["model_version"] == version


def test_every_layout(tmp_path):
    files = ["a.v2.onnx", "b/model.onnx", "c/onnx/model.onnx", "d/10/model.onnx", "d/9/model.onnx"]
    ignored = ["d/011/model.onnx", ".hidden.onnx", "..data/model.onnx", "lost+found/model.onnx", "notes.txt"]
    for seed, file in enumerate(files + ignored):
        save_model(zoo.dense(seed=seed), tmp_path / file)
    (tmp_path / "d" / "12").mkdir()
    (tmp_path / "d" / "config.pbtxt").write_text("max_batch_size: 8")

    with Server(tmp_path) as server:
        assert server.get("/v2/models").json() == {"models": ["a.v2", "b", "c", "d"]}
        for seed, (name, version) in enumerate([("a.v2", "1"), ("b", "1"), ("c", "1"), ("d", "10")]):
            assert_serves(server, name, zoo.dense(seed=seed), version)
        assert_refused(server.get("/v2/models/d/versions/9"), 404, "10")


def test_the_file_setting_looks_in_the_latest_version(tmp_path):
    for version in (2, 5):
        save_model(zoo.dense(seed=version), tmp_path / "m" / str(version) / "net.onnx")
    with Server(tmp_path, *config(tmp_path, models={"m": {"file": "net.onnx"}})) as server:
        assert_serves(server, "m", zoo.dense(seed=5), "5")


def test_paths_of_every_kind_together(tmp_path):
    for file in ["lr=0.1.onnx", "folder/model.onnx", "here/2/model.onnx", "repository/inner.onnx"]:
        save_model(zoo.dense(), tmp_path / file)
    paths = ["lr=0.1.onnx", "folder/", "here/.", "repository"]
    with Server(*(f"{tmp_path}/{path}" for path in paths), f"other={tmp_path}/folder") as server:
        assert server.get("/v2/models").json() == {"models": ["lr=0.1", "folder", "here", "inner", "other"]}


def test_a_hugging_face_snapshot(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "abc123"
    blobs.mkdir()
    (snapshot / "onnx").mkdir(parents=True)
    onnx.save(zoo.dense(), blobs / "1f", save_as_external_data=True, location="model.data", size_threshold=0)
    (blobs / "model.data").rename(blobs / "2e")
    (snapshot / "onnx" / "model.onnx").symlink_to("../../../blobs/1f")
    (snapshot / "onnx" / "model.data").symlink_to("../../../blobs/2e")
    with Server(f"mini={snapshot}", snapshot / "onnx" / "model.onnx") as server:
        assert_serves(server, "mini", zoo.dense())
        assert_serves(server, "model", zoo.dense())


def test_overwriting_the_file_disturbs_nothing(dense_file):
    with Server(dense_file) as server:
        dense_file.write_bytes(b"gone")
        assert_serves(server, "dense", zoo.dense())


def test_paths_that_lead_nowhere(tmp_path):
    def refusal(path):
        return hotshape("serve", path, "--listen", "127.0.0.1:0", status=1).stderr

    assert_mentions(refusal(tmp_path / "absent.onnx"), "absent.onnx", "No such file")
    assert_mentions(refusal(tmp_path), "holds no model", "NAME/VERSION/model.EXT")
    save_model(zoo.dense(), tmp_path / "m.onnx")
    save_model(zoo.dense(), tmp_path / "m" / "model.onnx")
    assert_mentions(refusal(tmp_path), 'two models are named "m"', "m.onnx")
    assert_mentions(refusal(f"name={tmp_path}"), "not one model's folder")
    assert_mentions(refusal(f"a\nb={tmp_path}/m.onnx"), '"a\\x0ab" cannot name a model')


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("empty.onnx", b""),
        ("cut.onnx", zoo.dense().SerializeToString()[:150]),
        ("text.onnx", b"version https://git-lfs.github.com/spec/v1\n"),
        ("program.pte", b"\x20\0\0\0ET12" + bytes(64)),
    ],
    ids=["empty", "cut", "text", "pte"],
)
def test_a_lone_file_that_cannot_load_ends_serve(tmp_path, file, content):
    (tmp_path / file).write_bytes(content)
    result = hotshape("serve", tmp_path / file, "--listen", "127.0.0.1:0", status=1)
    assert_mentions(result.stderr, str(tmp_path / file), "failed to load")


def test_all_unsupported_ops_are_listed(tmp_path):
    nodes = [node("Frobnicate", "x", "a"), node("Relu", "a", "b"), node("Transmogrify", "b", "y")]
    model = build_model(nodes, {"x": (np.float32, ["n"])}, {"y": (np.float32, ["n"])})
    result = hotshape("check", save_model(model, tmp_path / "m.onnx"), status=1)
    assert_mentions(result.stderr, "Frobnicate", "Transmogrify")


@pytest.mark.parametrize("strict", [True, False])
def test_the_rest_of_a_repository_serves(tmp_path, dense_file, strict):
    (tmp_path / "broken.onnx").write_bytes(b"\xff" * 20)
    (tmp_path / "dangling.onnx").symlink_to("nowhere")
    with Server(tmp_path, *config(tmp_path, strict_readiness=strict)) as server:
        assert_serves(server, "dense", zoo.dense())
        ready = server.get("/v2/health/ready")
        assert (ready.status, ready.json()["ready"]) == ((503, False) if strict else (200, True))
        for reply in [server.get("/v2/models/broken/ready"), server.post_tensors("dangling", INPUTS)]:
            assert_refused(reply, 503, "failed to load")
            assert str(tmp_path) not in reply.error

    checked = hotshape("check", tmp_path, status=1)
    assert "dense: ok" in checked.stdout
    assert_mentions(checked.stderr, "broken.onnx", "dangling.onnx", "2 of 3")
