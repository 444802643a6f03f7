"""Whether a path is one model's folder or a repository, and the files in one that are passed over."""

import json
import re
import shutil

import pytest

from e2e import zoo
from e2e.helpers import assert_mentions, config, reload
from e2e.test_repository import assert_serves
from support import ROOT, Server, hotshape, save_model

PACKAGED = json.loads((ROOT / "packaging/systemd/hotshape.json.in").read_text())
PROGRAM = ROOT / "tests/fixtures/pte/inline_constants/model.pte"


def fill(folder, *files):
    """Each model's weights follow from its file's name. A pair is a name and its text."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if isinstance(file, tuple):
            (folder / file[0]).write_text(file[1])
        else:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(model_in(file).SerializeToString())
    return folder


def model_in(file):
    return zoo.dense(seed=sum(file.encode()))


def names(server):
    return sorted(server.get("/v2/models").json()["models"])


def checked(*args):
    return sorted(re.findall(r"^(.+): ok", hotshape("check", *args).stdout, re.MULTILINE))


# The README's steps


@pytest.mark.parametrize(
    ("folder", "is_packaged", "others"),
    [
        ("models", True, {}),
        ("models", True, {"model_v2": "model_v2.onnx"}),
        ("models", True, {"a": "a.onnx", "b": "b/1/model.onnx"}),
        ("models", False, {"model_a": "model_a.onnx"}),
        ("zoo", False, {"a": "a.onnx"}),
        ("zoo", False, {"b": "b/model.onnx"}),
    ],
)
def test_model_onnx_joins_a_repository_and_is_there_after_a_restart(tmp_path, folder, is_packaged, others):
    def assert_all_serve(server):
        assert names(server) == sorted(["model", *others])
        for name, file in (others | {"model": "model.onnx"}).items():
            assert_serves(server, name, model_in(file))
        assert server.get("/v2/models/model").json()["outputs"][0]["name"] == "logits"
        assert len(server.get("/v2/models/model/variants").json()["variants"]) == 3

    repository = fill(tmp_path / folder, *others.values())
    args = config(tmp_path, **PACKAGED | {"paths": [folder]}) if is_packaged else [repository]
    with Server(*args) as server:
        fill(repository, "model.onnx", ("model.json", '{"dims": {"batch": [1, 2, 3]}}'))
        reload(server)
        assert_all_serve(server)
        assert "warning" not in server.log
    with Server(*args) as restarted:
        assert_all_serve(restarted)


@pytest.mark.parametrize(
    ("file", "name"), [("model.onnx", "model"), ("onnx/model.onnx", "onnx"), ("7/model.onnx", "7")]
)
def test_a_repository_stays_one_and_warns_if_a_restart_would_differ(tmp_path, file, name):
    repository = fill(tmp_path / "zoo", "model_a.onnx")
    with Server(repository) as server:
        fill(repository, file)
        assert {row["name"] for row in server.post("/v2/repository/index", b"").json()} == {"model_a", name}
        reload(server)
        assert names(server) == sorted(["model_a", name])
        assert "a restart would take it for one model's folder" in server.log


def test_a_models_folder_stays_one(tmp_path):
    folder = fill(tmp_path / "bert", "model.onnx")
    with Server(folder) as server:
        fill(folder, "other.onnx")
        reload(server)
        assert names(server) == ["bert"]
        assert "no other model in it is served" in server.log
        (folder / "model.onnx").unlink()
        reload(server)
        assert names(server) == []
        fill(folder, "model.onnx")
        reload(server)
        assert names(server) == ["bert"]


def test_a_path_that_the_settings_gain_later_keeps_its_kind(tmp_path):
    fill(tmp_path / "first", "a.onnx")
    later = fill(tmp_path / "later", "b.onnx")
    with Server(*config(tmp_path, paths=["first"])) as server:
        config(tmp_path, paths=["first", "later"])
        reload(server)
        (later / "b.onnx").rename(later / "model.onnx")
        reload(server)
        assert names(server) == ["a", "model"]


# Folders that are one model's


@pytest.mark.parametrize(
    ("folder", "files", "settings"),
    [
        ("bert", ["model.onnx"], {"require_models": False}),
        ("models", ["model.onnx"], {"poll_seconds": 10}),
        ("models", ["1/model.onnx"], {"require_models": False}),
        ("onnx", ["model.onnx", "model_quantized.onnx", "model_O3.onnx"], {}),
        ("bert", ["model.onnx", "bert-int8.onnx"], {}),
        ("gpt2", ["model.onnx", "decoder_model.onnx", ("config.json", "{}")], {}),
        ("models", ["model.onnx", "model_quantized.onnx", ("tokenizer.json", "{}")], {}),
        ("bert", ["onnx/model.onnx", "old.onnx"], {}),
        ("bert", ["2/model.onnx", "backup/model.onnx"], {}),
        ("models", ["model.onnx", "net.onnx", ("model.json", '{"file": "net.onnx"}')], {}),
        ("bert", ["model.onnx", "old.onnx"], {"models": {"bert": {}}}),
    ],
)
def test_a_models_folder_is_served_under_its_own_name(tmp_path, folder, files, settings):
    assert checked(fill(tmp_path / folder, *files), *config(tmp_path, **settings)) == [folder]


def test_a_folder_that_could_be_either_answers_to_its_own_name_too(tmp_path):
    folder = fill(tmp_path / "bert", "model.onnx", "old.onnx")
    with Server(folder) as server:
        assert names(server) == ["model", "old"]
        assert_serves(server, "bert", model_in("model.onnx"))
        assert server.get("/v2/models/bert/ready").status == server.get("/v1/models/bert").status == 200
        assert_mentions(server.log, 'answers to "bert" too', "NAME=PATH")
        fill(folder, "bert.onnx")
        reload(server)
        assert_serves(server, "bert", model_in("bert.onnx"))
    assert checked(f"bert={folder}") == ["bert"]
    assert json.loads(hotshape("inspect", folder, "--json").stdout)["name"] == "bert"


@pytest.mark.parametrize(("file", "version"), [("model.onnx", "1"), ("3/model.onnx", "3")])
def test_a_models_folder_may_be_filled_after_the_start(tmp_path, file, version):
    folder = fill(tmp_path / "bert")
    with Server(folder, *config(tmp_path, require_models=False)) as server:
        fill(folder, file)
        reload(server)
        assert_serves(server, "bert", model_in(file), version)


# Extensions in any case


def test_an_extension_may_be_in_any_case(tmp_path):
    files = {
        "M": "M.ONNX",
        "n": "n.Onnx",
        "d": "d/model.ONNX",
        "v": "v/1/model.ONNX",
        "h": "h/onnx/model.ONNX",
    }
    fill(tmp_path, *files.values(), ("M.json", '{"outputs": ["a", "b"]}'))
    shutil.copy(PROGRAM, tmp_path / "P.PTE")
    with Server(tmp_path) as server:
        assert names(server) == sorted([*files, "P"])
        assert server.get("/v2/health/ready").status == 200
        assert [each["name"] for each in server.get("/v2/models/M").json()["outputs"]] == ["a", "b"]
        for name in files.keys() - {"M"}:
            assert_serves(server, name, model_in(files[name]))
    assert checked(tmp_path / "M.ONNX", tmp_path / "d") == ["M", "d"]


def test_an_extension_in_capitals_gives_way_to_a_model_of_its_name(tmp_path):
    first = fill(tmp_path / "first", "a.ONNX", "a.onnx", "b.ONNX", "b/model.onnx", "c.ONNX")
    with Server(first, fill(tmp_path / "second", "c.onnx")) as server:
        for name, file in [("a", "a.onnx"), ("b", "b/model.onnx"), ("c", "c.onnx")]:
            assert_serves(server, name, model_in(file))
            assert re.search(rf"{name}\.ONNX is skipped: .* has the same name", server.log)


# Files that are passed over

STRAYS = {
    "m.onnx.json": "rename it to m.json",
    "m.JSON": "rename it to m.json",
    "d.json": "move it to d/model.json",
    "d/model.onnx.json": "rename it to model.json",
    "a.ort": "serve the .onnx",
    "b.GGUF": "llama.cpp",
    "c.tflite": "tf2onnx",
    "e.pt": "torch.onnx.export",
    "f.safetensors": "no graph",
    "g.onnx.gz": "unpack it",
    "h.joblib": "pickle",
    "pytorch_model.bin": "PyTorch",
}


def test_what_is_passed_over_is_named_with_the_way_forward(tmp_path):
    belongings = [
        "m.onnx.data",
        "m.onnx_data",
        "weights.bin",
        "p.ptd",
        "labels.txt",
        "x.npy",
        "README",
        "m.json",
    ]
    fill(tmp_path, "m.onnx", "d/model.onnx", *((file, "{}") for file in [*STRAYS, *belongings]))
    skipped = dict(re.findall(rf"{tmp_path}/(\S+) is skipped: (.*)", hotshape("check", tmp_path).stderr))
    assert skipped.keys() == STRAYS.keys()
    for file, words in STRAYS.items():
        assert words in skipped[file]
    assert "rename it to m.json" in hotshape("check", tmp_path / "m.onnx").stderr


def test_a_repository_of_other_formats_alone_says_so(tmp_path):
    said = hotshape("check", fill(tmp_path, ("a\x1b[2J.tflite", "")), status=1).stderr
    assert_mentions(said, "a\\x1b[2J.tflite is skipped", "holds no model")


def test_polling_names_each_once(tmp_path):
    repository = fill(tmp_path / "models", ("early.gguf", ""))
    with Server(repository, *config(tmp_path, poll_seconds=0.01)) as server:
        fill(repository, ("late.tflite", ""))
        (repository / "empty").mkdir()
        for name in ("a", "b"):
            save_model(zoo.dense(), repository / f"{name}.onnx")
            server.wait_for_log(f'model "{name}" version 1 is ready')
        skipped = re.findall(r"/(\S+?) is skipped", server.log.replace(str(repository), ""))
    assert sorted(skipped) == ["early.gguf", "empty", "late.tflite"]
