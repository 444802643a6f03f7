"""hotshape pull: which files it takes, and what it refuses."""

import os
import shlex
import shutil
import stat
import subprocess

import numpy as np
import onnx
import pytest

from e2e.helpers import assert_mentions
from e2e.repositories import CONFIG, WEIGHTS, adder, as_json, contents, encoder, graph, noise, stages
from support import BINARY, Server, hotshape, parse_model
from support.hub import REPOSITORY
from support.recording import FOLDER as RECORDINGS

INDEX = f"{WEIGHTS}.index.json"
GRAPH = graph().SerializeToString()
OTHER_CONFIG = as_json({"model_type": "xlnet", "architectures": ["XLNetModel"]})
UNNEEDED = ["README.md", ".gitattributes", "pytorch_model.bin", "tf_model.h5", "vocab.txt", "train.py"]
UNNEEDED += ["model.json", "onnx/model.onnx", "2_Dense/pytorch_model.bin", "checkpoint/model.safetensors"]


def without(files, *names):
    return {name: content for name, content in files.items() if name not in names}


def index_of(*shards):
    return as_json({"weight_map": {f"tensor{number}": shard for number, shard in enumerate(shards)}})


def test_only_what_serving_needs_is_taken_into_a_folder_of_its_name(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hub.commit(encoder() | dict.fromkeys(UNNEEDED, b"unneeded"))
    result = hub.pull()
    assert os.listdir(tmp_path) == ["name"]
    assert contents(tmp_path / "name") == encoder()
    assert hub.fetched() == sorted(encoder())
    assert result.stdout.splitlines()[-1].split() == [str(BINARY), "serve", "name"]
    assert f"Fetching {WEIGHTS}, 200.0 kB\n" in result.stderr and "\x1b" not in result.stderr


@pytest.mark.parametrize("folder", ["it's a model", "-dash", "a=b", "deep/er/", "."])
def test_the_command_that_it_prints_serves_the_model(hub, tmp_path, monkeypatch, folder):
    monkeypatch.chdir(tmp_path)
    hub.commit(adder(2))
    program, command, path = shlex.split(hub.pull("--", folder).stdout.splitlines()[-1])
    assert (program, command) == (str(BINARY), "serve")
    with Server(path) as server:
        assert server.infer((tmp_path / folder).name, {"x": np.ones(1, np.float32)})["y"] == [5]


def test_other_users_can_read_the_files_whatever_the_umask(hub, tmp_path):
    hub.commit(encoder())
    before = os.umask(0o077)
    try:
        hub.pull(tmp_path / "models/name")
    finally:
        os.umask(before)
    modes = {stat.filemode(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {"drwxr-xr-x", "-rw-r--r--"}


def test_shards_and_an_older_tokenizer_are_taken(hub, tmp_path):
    shards = {f"model-0000{number}-of-00002.safetensors": noise(number) for number in (1, 2)}
    needed = {"config.json": as_json(CONFIG), "vocab.txt": b"[PAD]\n", "added_tokens.json": b"{}", **shards}
    needed[INDEX] = b"\xef\xbb\xbf" + index_of(*shards, *shards)
    hub.commit(needed | {"model-00001-of-00003.safetensors": b"of an older split"})
    assert "warning" not in hub.pull(tmp_path).stderr
    assert contents(tmp_path) == needed


def test_a_model_with_no_tokenizer_is_warned_of(hub, tmp_path):
    hub.commit(without(encoder(), "tokenizer.json") | {"sentencepiece.bpe.model": b"another format"})
    assert "takes only tensors" in hub.pull(tmp_path).stderr


@pytest.mark.parametrize(
    "others",
    [
        {"config.json": OTHER_CONFIG, WEIGHTS: b"of another family"},
        {"config.json": as_json(CONFIG), "pytorch_model.bin": b"a pickle"},
    ],
)
def test_otherwise_the_onnx_file_is_taken_with_the_data_that_it_names(hub, tmp_path, others):
    exported = adder(1, ("Constant 7#ü%20?", "./sub/weights"))
    needed = {os.path.normpath(f"onnx/{name}"): content for name, content in exported.items()}
    hub.commit(needed | others | {"onnx/model_int8.onnx": GRAPH, "onnx/model_int8.onnx_data": b"unneeded"})
    hub.pull(tmp_path)
    assert contents(tmp_path) == needed | {"config.json": others["config.json"]}
    hotshape("check", tmp_path)


def test_external_data_is_found_in_branches_and_functions(hub, tmp_path):
    model = parse_model("""g (bool c) => (float[1] y) {
        y = If(c) <then_branch = t () => (float[1] a) { a = Constant<value = float[1] {1}>() },
                   else_branch = e () => (float[1] b) { b = local.f() }> }
        <domain: "local", opset_import: ["" : 18]> f () => (z) { z = Constant<value = float[1] {2}>() }""")
    holders = {"branch": model.graph.node[0].attribute[0].g, "function": model.functions[0]}
    for location, holder in holders.items():
        tensor = holder.node[0].attribute[0].t
        tensor.ClearField("float_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=location)
    files = {"model.onnx": model.SerializeToString(), **dict.fromkeys(holders, bytes(4))}
    hub.commit(files)
    hub.pull(tmp_path)
    assert contents(tmp_path) == files


@pytest.mark.parametrize(("source", "saved"), [("onnx/q8.onnx", "onnx/"), ("en/low/voice.onnx", "")])
def test_a_chosen_file_replaces_the_usual_one_and_needs_no_setting(hub, tmp_path, source, saved):
    exported = adder(3, ("q8.data",))
    beside = f"{os.path.dirname(source)}/q8.data"
    hub.commit(encoder() | {source: exported["model.onnx"], beside: exported["q8.data"]})
    hub.pull(tmp_path)
    assert f"{source} is saved as {saved}model.onnx" in hub.pull(tmp_path, "--file", source).stdout
    expected = without(encoder(), WEIGHTS) | {saved + name: content for name, content in exported.items()}
    assert contents(tmp_path) == expected
    hub.pull(tmp_path)
    assert contents(tmp_path) == encoder() and not (tmp_path / "onnx").exists()


def test_a_lone_program_is_taken_with_its_weights(hub, tmp_path):
    files = {path.name: path.read_bytes() for path in (RECORDINGS / "external").glob("*.pt?")}
    hub.commit({f"xnnpack/{name}": content for name, content in files.items()} | {"other.ptd": b"unneeded"})
    hub.pull(tmp_path)
    assert contents(tmp_path) == files
    hotshape("check", tmp_path)


def test_every_file_is_of_the_commit_that_the_revision_first_named(hub, tmp_path):
    first = hub.commit(encoder(1), "refs/pr/1")
    hub.commit(encoder(2))

    def move_the_branch(request, answer):
        hub.commit(encoder(3), "refs/pr/1")

    hub.meddle = move_the_branch
    for revision in ("refs/pr/1", first):
        assert first[:12] in hub.pull(tmp_path, "--revision", revision).stdout
        assert contents(tmp_path) == encoder(1)


SMALL = {"config.json": as_json(CONFIG)}
NO_WEIGHTS = without(encoder(), WEIGHTS)
REFUSALS = {
    "empty": ({}, [], ["nothing in the repository can be served", "ONNX"]),
    "pickles": (SMALL | {"pytorch_model.bin": b"x"}, [], ["pytorch_model.bin", "never read", "transformers"]),
    "family": ({"config.json": OTHER_CONFIG, WEIGHTS: b"x"}, [], ["xlnet", "ONNX"]),
    "broken config": ({"config.json": b"{", WEIGHTS: b"x"}, [], ["nothing in the repository"]),
    "several": ({"encoder.onnx": GRAPH, "decoder.onnx": GRAPH}, [], ["--file: encoder.onnx, decoder.onnx"]),
    "absent choice": ({"a.onnx": GRAPH}, ["--file", "b.onnx"], ['"b.onnx"', "it has a.onnx"]),
    "chosen pickle": ({"a.pkl": b"x"}, ["--file", "a.pkl"], ["not an .onnx or .pte", "it has none"]),
    "pickled stage": (
        without(encoder(), f"2_Dense/{WEIGHTS}") | {"2_Dense/pytorch_model.bin": b"x"},
        [],
        ["2_Dense", "pickle"],
    ),
    "pickled shard": (NO_WEIGHTS | {INDEX: index_of("a.bin"), "a.bin": b"x"}, [], [INDEX, ".safetensors"]),
    "absent shard": (NO_WEIGHTS | {INDEX: index_of("a.safetensors")}, [], ['no file "a.safetensors"']),
    "no shards": (NO_WEIGHTS | {INDEX: b"[]"}, [], ["weight_map"]),
    "broken stages": (encoder() | {"modules.json": b"[{"}, [], ["modules.json", "JSON"]),
}


@pytest.mark.parametrize("case", REFUSALS)
def test_a_refusal_comes_before_any_large_file_and_leaves_nothing(hub, tmp_path, case):
    files, options, words = REFUSALS[case]
    hub.commit(files)
    assert_mentions(hub.pull(tmp_path / "name", *options, status=1).stderr, REPOSITORY, *words)
    assert all(name.endswith(".json") for name in hub.fetched())
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("route", ["shard", "stage", "external data", "choice", "lone graph"])
@pytest.mark.parametrize(
    "place", ["../out", "a/../../out", "{top}/out", ".hotshape-pull", "a//b", "a\\..", "a\x1b[2J"]
)
def test_no_name_from_the_hub_leads_out_of_the_folder(hub, tmp_path, route, place):
    place = place.format(top=tmp_path)
    shard, data, lone = f"{place}/{WEIGHTS}", f"{place}/data", f"{place}/x.onnx"
    files = {
        "shard": NO_WEIGHTS | {INDEX: index_of(shard), shard: b"x"},
        "stage": encoder() | {"modules.json": stages(place), shard: b"x"},
        "external data": {"model.onnx": graph(data).SerializeToString(), data: b"x"},
    }
    hub.commit(files.get(route, {lone: GRAPH}))
    (tmp_path / "name").mkdir()
    result = hub.pull(tmp_path / "name", *(["--file", lone] if route == "choice" else []), status=1)
    assert "\x1b" not in result.stderr
    assert not {shard, data, lone} & set(hub.fetched())
    assert os.listdir(tmp_path) == ["name"]


@pytest.mark.parametrize(
    ("location", "words"), [("model.json", "take the place"), ("pytorch_model.bin", "pickle")]
)
def test_external_data_cannot_be_settings_or_a_pickle(hub, tmp_path, location, words):
    hub.commit(adder(1, (location,)))
    assert words in hub.pull(tmp_path, status=1).stderr
    assert hub.fetched() == ["model.onnx"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([], "takes ORG/NAME"),
        (["a/b", "c", "d"], "takes ORG/NAME"),
        (["a/b", "--threads", "1"], "--revision"),
        *(([name], "give ORG/NAME") for name in ["", "a/..", "a/b/c", "a/", "a/b?c", "https://host/a/b"]),
    ],
)
def test_wrong_usage(hub, args, words):
    assert words in hotshape("pull", *args, status=2, env=hub.environment()).stderr
    assert hub.requests == []


def test_the_server_does_not_link_libcurl_and_says_so_when_it_cannot_pull(hub, tmp_path):
    assert "libcurl" not in subprocess.check_output(["ldd", BINARY], text=True)
    alone = shutil.copy(BINARY, tmp_path)
    assert "libcurl" in hotshape("pull", REPOSITORY, status=1, program=alone, env=hub.environment()).stderr
