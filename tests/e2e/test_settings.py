"""A model's settings and the server's: where they live, and what a mistake in them is told."""

import json

import pytest

from e2e import zoo
from e2e.helpers import assert_mentions, config
from support import Server, assert_close, hotshape, random_inputs, reference, save_model

LISTED = {"dims": {"batch": [1], "sequence": [4]}}


def inspect(*args):
    return json.loads(hotshape("inspect", "--json", *args).stdout)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"shape": {}}, ['unknown key "shape"', 'did you mean "shapes"']),
        ({"shapes": {"id": [[1, 1]]}}, ['unknown input "id"', 'did you mean "ids"']),
        ({"dims": {"bach": [1]}}, ['unknown dim "bach"', 'did you mean "batch"']),
        ({"dims": {"batch": [1]}}, ['"sequence"', "needs a list"]),
        ({"dims": {"batch": 1}}, ['dim "batch"', "a list of sizes"]),
        ({"dims": {"batch": ["1"]}}, ['dim "batch"', "whole number"]),
        ({"dims": {"batch": [1, 1], "sequence": [2]}}, ["row 1", "ids=1x2"]),
        ({"dims": {"batch": list(range(100)), "sequence": list(range(100))}}, ["4096"]),
        ({"dims": {}, "shapes": {}}, ["not both"]),
        ({"axes": {"masks": []}}, ['did you mean "mask"']),
        ({"axes": {"ids": ["batch"]}}, ['input "ids"', "2 axes"]),
        ({"axes": {"ids": ["batch", 3]}}, ["a name or null"]),
        ({"unlisted": "rejected"}, ['did you mean "reject"']),
        ({"unlisted": "reject"}, ["nothing is listed"]),
        ({"inputs": ["only"]}, ['"inputs"', "needs 2"]),
        ({"inputs": ["same", "same"]}, ['"inputs"', "same"]),
        ({"delegates": ["../dnnl"]}, ["not a delegate's name"]),
        ({"file": "../m.onnx"}, ["inside the model's folder"]),
        ({"file": "/m.onnx"}, ["inside the model's folder"]),
        ({"pad": {"dims": ["sequence"]}}, ['"pad"', "needs sizes"]),
        ({**LISTED, "pad": {}}, ['"dims" must name']),
        ({**LISTED, "pad": {"dims": ["sequenc"]}}, ['did you mean "sequence"']),
        ({**LISTED, "pad": {"dims": ["sequence"], "values": {"id": 0}}}, ['did you mean "ids"']),
        ({**LISTED, "pad": {"dims": ["sequence"], "values": {"ids": 0.5}}}, ['input "ids"', "0.5"]),
        ({**LISTED, "pad": {"dims": ["sequence"], "values": {"ids": [0]}}}, ["one value"]),
        ({**LISTED, "batching": {"dim": "batch"}}, ["room for two"]),
        ({"batching": {"max_size": 4}}, ['"dim" must name']),
        ({"batching": {"dim": "batch", "max_size": 0}}, ['"max_size"', "from 1"]),
        ({"batching": {"dim": "batch", "delay": 1}}, ['unknown key "delay"']),
        ({"probe": {"inputs": {"ids": "absent.npy"}}}, ['"probe"', "absent.npy", "No such file"]),
        ({"probe": {"inputs": {"ids": "../x.npy"}}}, ["inside the model's folder"]),
        ({"defaults": {"masks": 1}}, ['did you mean "mask"']),
        ({"defaults": {"mask": "1"}}, ['"defaults"', 'input "mask"']),
        ({"defaults": {"mask": [[[1]]]}}, ["shape [1,1,1]"]),
        ({"defaults": {"mask": 1}, "axes": {"mask": ["batch", "own"]}}, ["nothing gives the size of axis 1"]),
        ({"labels": {"embeded": "l.txt"}}, ['did you mean "embedded"']),
        ({"labels": "absent.txt"}, ["absent.txt", "No such file"]),
        ({"version_policy": "newest"}, ['did you mean "latest"']),
        ({"version_policy": [0]}, ["from 1 up"]),
        ([], ["an object"]),
    ],
)
def test_bad_model_settings(tmp_path, settings, words):
    path = save_model(zoo.lookup(), tmp_path / "m.onnx", settings)
    assert_mentions(hotshape("check", path, status=1).stderr, "m.json", *words)


def test_a_syntax_error_has_its_line_and_column(dense_file):
    dense_file.with_suffix(".json").write_bytes(b'{\r\n  "dims": {"batch": [1,]}\r\n}')
    assert_mentions(hotshape("check", dense_file, status=1).stderr, "dense.json", "line 2, column 24")


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ('{\n  "unlisted": "compile",\n  "dim": {}\n}', "line 3, column 3"),
        ('{"axes": {"x": ["batch", null]},\r\n "dims": {\r\n\t"batch": [-1]}}', "line 3, column 2"),
        ('{"batching": {"dim": "batch",\n  "max_size": "8"}}', "line 2, column 3"),
        ('{"dims": {"batch": [1]},\n "dims": {"batch": [2]}}', "line 2, column 7"),
    ],
)
def test_a_wrong_setting_has_its_line_and_column(dense_file, text, place):
    dense_file.with_suffix(".json").write_text(text, newline="")
    assert_mentions(hotshape("check", dense_file, status=1).stderr, "dense.json", place)


def test_a_wrong_setting_is_found_within_the_servers(dense_file, tmp_path):
    path = tmp_path / "hotshape.json"
    path.write_text('{"models": {"dense": {\n  "dims": {"bach": [1]}}}}')
    assert "line 2, column 12" in hotshape("check", dense_file, "--config", path, status=1).stderr


def test_a_file_from_windows(dense_file):
    dense_file.with_suffix(".json").write_bytes(b'\xef\xbb\xbf{\r\n"dims": {"batch": [3.0]}\r\n}\r\n')
    assert inspect(dense_file)["variants"][0]["name"] == "x=3x4"


def test_the_servers_settings_for_a_model_win(tmp_path):
    save_model(zoo.dense(), tmp_path / "m" / "model.onnx", {"dims": {"batch": [2]}})
    flag = config(tmp_path, models={"m": {"shapes": {"x": [[5, 4]]}}})
    assert inspect(tmp_path / "m")["variants"][0]["name"] == "x=2x4"
    assert [variant["name"] for variant in inspect(tmp_path / "m", *flag)["variants"]] == ["x=5x4"]


def test_file_inputs_and_outputs(tmp_path):
    save_model(zoo.pair(), tmp_path / "m" / "model.onnx")
    save_model(zoo.dense(), tmp_path / "m" / "onnx" / "other.onnx")
    settings = {
        "file": "onnx/other.onnx",
        "inputs": ["features"],
        "outputs": ["raw", "scores"],
        "shapes": {"features": [[2, 4]]},
    }
    (tmp_path / "m" / "model.json").write_text(json.dumps(settings))
    x = random_inputs(x=[2, 4])["x"]
    with Server(tmp_path) as server:
        reply = server.post_tensors("m", {"features": x})
    assert reply.json()["parameters"]["variant"] == "features=2x4"
    assert_close(dict(reply.outputs)["scores"], reference(zoo.dense(), {"x": x})["probabilities"])


def test_the_delegates_flag_beats_the_model_which_beats_the_server(tmp_path):
    def used(*flags):
        return {node["delegate"] for node in inspect(path, *flags)["variants"][0]["nodes"]}

    path = save_model(zoo.dense(batch=2), tmp_path / "m.onnx", {"delegates": ["dnnl"]})
    assert "dnnl" in used(*config(tmp_path, delegates="none"))
    assert used("--delegates", "none") == {"engine"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"worker": 2}, ['did you mean "workers"']),
        ({"workers": 0}, ['"workers"', "from 1 to 1024"]),
        ({"threads": 1.5}, ['"threads"', "whole number"]),
        ({"listen": "8000"}, ["HOST:PORT"]),
        ({"strict_readiness": "no"}, ["true or false"]),
        ({"log_level": "warn"}, ['did you mean "warning"']),
        ({"log_format": "xml"}, ["text, json"]),
        ({"listen": []}, ["from 1 to 8"]),
        ({"tls_key": "key.pem"}, ['needs "tls_certificate"']),
        ({"models": {"dence": {}}}, ['did you mean "dense"']),
        ({"models": {"dense": {"dim": {}}}}, ["models.dense", 'did you mean "dims"']),
    ],
)
def test_bad_server_settings(dense_file, tmp_path, settings, words):
    result = hotshape("check", dense_file, *config(tmp_path, **settings), status=1)
    assert_mentions(result.stderr, "hotshape.json", *words)


def test_paths_start_at_the_file_and_flags_override_it(dense_file, tmp_path):
    flag = config(tmp_path, paths=[f"renamed={dense_file.name}"], workers=3, threads=2)
    with Server(*flag, "--threads", 1) as server:
        assert server.get("/v2/models").json() == {"models": ["renamed"]}
        assert "workers 3, threads per worker 1" in server.log
