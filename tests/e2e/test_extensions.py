"""Triton's extensions, raw and compressed bodies, and the rest of v1."""

import gzip
import json
import zlib

import numpy as np
import onnx
import pytest

from e2e import zoo
from e2e.helpers import assert_refused, config
from support import (
    DATATYPES,
    ROOT,
    Server,
    assert_outputs_close,
    binary_request,
    build_model,
    json_request,
    node,
    random_inputs,
    read_outputs,
    reference,
    save_model,
)
from support.wire import HEADER_LENGTH

DENSE = "/v2/models/dense/infer"
INPUTS = random_inputs(x=[5, 4])
RAW = {HEADER_LENGTH: "0"}


def identity(shape, dtype=zoo.F32):
    return build_model([node("Identity", "x", "y")], {"x": (dtype, shape)}, {"y": (dtype, shape)})


@pytest.fixture(scope="module")
def extras(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extras")
    (folder / "labels.txt").write_bytes('\ufeffcat\r\n"dog": é\r\n\r\n'.encode())
    described = identity(["n", "m"])
    onnx.helper.set_model_props(described, {"author": "Zoë", "names": '{0: "cat"}', "empty": ""})
    save_model(described, folder / "flat.onnx", {"labels": "labels.txt"})
    save_model(
        described,
        folder / "rows.onnx",
        {"labels": {"y": "labels.txt"}, "batching": {"dim": "n", "max_size": 4}},
    )
    save_model(identity([3], np.int64), folder / "signed.onnx")
    save_model(identity([3], np.uint64), folder / "unsigned.onnx")
    save_model(identity([]), folder / "scalar.onnx")
    with Server(folder, f"getter={ROOT}/tests/fixtures/pte/_getter/model.pte") as server:
        yield server


# Raw and compressed bodies


def test_a_raw_request(server):
    reply = server.post(DENSE, INPUTS["x"].tobytes(), RAW)
    assert all("data" not in output for output in reply.json()["outputs"])
    assert_outputs_close(dict(reply.outputs), reference(zoo.dense(), INPUTS))


def test_a_raw_request_must_tell_its_shape(server, extras):
    assert_refused(server.post(DENSE, bytes(20), RAW), 400, "20 bytes", "a multiple of 16")
    assert_refused(server.post("/v2/models/pair/infer", bytes(16), RAW), 400, "2 inputs")
    assert_refused(extras.post("/v2/models/signed/infer", bytes(16), RAW), 400, "takes 24")
    assert_refused(extras.post("/v2/models/flat/infer", bytes(16), RAW), 400, "only one dim")
    assert dict(extras.post("/v2/models/rows/infer", bytes(16), RAW).outputs)["y"].shape == (1, 4)


def bare_deflate(body):
    return zlib.compress(body)[2:-4]


def two_members(body):
    return gzip.compress(body[:30]) + gzip.compress(body[30:])


@pytest.mark.parametrize(
    ("coding", "compress"),
    [("gzip", gzip.compress), ("X-GZIP", two_members), ("deflate", zlib.compress), ("deflate", bare_deflate)],
)
def test_a_compressed_request(server, coding, compress):
    inputs = random_inputs(x=[40000, 4])
    expected = reference(zoo.dense(), inputs)
    body, headers = binary_request(inputs)
    assert_outputs_close(
        dict(server.post(DENSE, compress(body), headers | {"Content-Encoding": coding}).outputs), expected
    )
    text = json.dumps({"instances": INPUTS["x"].tolist()}).encode()
    plain = server.post("/v1/models/dense:predict", text).body
    assert server.post("/v1/models/dense:predict", compress(text), {"Content-Encoding": coding}).body == plain


@pytest.mark.parametrize(
    ("coding", "body", "words"),
    [
        ("gzip", b"{}", "header"),
        ("gzip", gzip.compress(b"{}" * 99)[:-5], "cut short"),
        ("deflate", zlib.compress(b"{}") + b"x", "other bytes follow"),
    ],
    ids=["plain", "cut", "trailing"],
)
def test_a_body_that_does_not_inflate(server, coding, body, words):
    assert_refused(server.post(DENSE, body, {"Content-Encoding": coding}), 400, coding, words)


@pytest.mark.parametrize(
    ("accepted", "chosen"),
    [
        ("gzip, deflate, br", "gzip"),
        ("br,Deflate", "deflate"),
        ("gzip;q=0.5, deflate; q=0.6", "deflate"),
        ("identity, gzip", None),
        ("gzip;q=0", None),
        ("zstd", None),
    ],
)
@pytest.mark.parametrize("rows", [1, 40000])
def test_a_compressed_answer(server, accepted, chosen, rows):
    body, headers = binary_request(random_inputs(x=[rows, 4]))
    plain, reply = (
        server.post(DENSE, body, headers),
        server.post(DENSE, body, headers | {"Accept-Encoding": accepted}),
    )
    inflate = {"gzip": gzip.decompress, "deflate": zlib.decompress, None: bytes}[chosen]
    assert reply.headers["Content-Encoding"] == chosen
    assert (inflate(reply.body), reply.headers[HEADER_LENGTH]) == (plain.body, plain.headers[HEADER_LENGTH])


def test_only_results_are_compressed_and_only_if_allowed(server, dense_file, tmp_path):
    asking = {"Accept-Encoding": "gzip"}
    assert server.request("GET", "/v2/models/dense", None, asking).json()["name"] == "dense"
    assert_refused(server.post(DENSE, {}, asking), 400)
    with Server(dense_file, *config(tmp_path, compress_answers=False)) as other:
        assert read_outputs(other.post(DENSE, json_request(INPUTS), asking).json(), b"")


# Classification


def classify(server, model, values, count):
    wanted = [{"name": "y", "parameters": {"classification": count}}]
    (output,) = server.post(f"/v2/models/{model}/infer", json_request({"x": values}, outputs=wanted)).json()[
        "outputs"
    ]
    assert output["datatype"] == "BYTES"
    return output["shape"], output["data"]


@pytest.mark.parametrize("count", [1, 2, 7, 64, 499, 500])
def test_the_classes_are_those_of_a_stable_sort(server, count):
    rng = np.random.default_rng(count)
    scores = rng.integers(-40, 40, 500).astype(np.float32)
    scores[[0, *rng.integers(0, 500, 20)]] = np.nan
    for datatype, values in {"FP32": scores, "INT8": np.nan_to_num(scores).astype(np.int8)}.items():
        inputs = {name: np.zeros(1, dtype) for name, dtype in DATATYPES.items()} | {datatype: values}
        wanted = [{"name": f"out_{datatype}", "parameters": {"classification": count, "binary_data": False}}]
        (output,) = server.post_tensors("echo", inputs, outputs=wanted).json()["outputs"]
        indices = [int(each.split(":")[1]) for each in output["data"]]
        assert indices == np.argsort(-values, kind="stable")[:count].tolist()


def test_each_of_several_rows_has_its_own_classes(extras):
    scores = np.array([[0.5, 3.25, -1, 2], [np.nan, 1, 1, 7]], np.float32)
    assert classify(extras, "rows", scores, 2) == (
        [2, 2],
        ['3.250000:1:"dog": é', "2.000000:3", "7.000000:3", '1.000000:1:"dog": é'],
    )
    assert classify(extras, "flat", scores, 2) == classify(extras, "rows", scores, 2)
    assert classify(extras, "flat", scores[1:], 1) == ([1], ["7.000000:3"])
    assert classify(extras, "rows", scores[1:], 1) == ([1, 1], ["7.000000:3"])
    assert classify(extras, "rows", scores[1:], 9)[1][2:] == ["1.000000:2", "nan:0:cat"]
    assert classify(extras, "rows", scores[:0], 2) == ([0, 0], [])


def test_integer_classes_are_exact(extras):
    top = 2**63 - 1
    assert classify(extras, "signed", np.array([top - 1, -top, top]), 3)[1] == [
        f"{top}:2",
        f"{top - 1}:0",
        f"{-top}:1",
    ]
    assert classify(extras, "unsigned", np.array([1, top + 1, 2], np.uint64), 1)[1] == [f"{top + 1}:1"]


# Configuration and statistics


def test_the_configuration(extras):
    flat, rows, scalar = (
        extras.get(f"/v2/models/{name}/config").json() for name in ("flat", "rows", "scalar")
    )
    assert (flat["max_batch_size"], flat["input"][0]["dims"], "dynamic_batching" in flat) == (
        0,
        [-1, -1],
        False,
    )
    assert (rows["max_batch_size"], rows["input"][0]["dims"], "dynamic_batching" in rows) == (4, [-1], True)
    assert (rows["output"][0]["data_type"], rows["output"][0]["label_filename"]) == (
        "TYPE_FP32",
        "labels.txt",
    )
    assert (scalar["input"][0]["dims"], scalar["input"][0]["reshape"]) == ([1], {"shape": []})


def test_a_files_own_metadata_is_in_the_parameters(extras):
    assert extras.get("/v2/models/flat/config").json()["parameters"] == {
        "author": {"string_value": "Zoë"},
        "names": {"string_value": '{0: "cat"}'},
        "empty": {"string_value": ""},
    }
    getters = extras.get("/v2/models/getter/config").json()["parameters"]
    assert getters.pop("get_name") == {"string_value": 'a "b"'}
    assert {key: json.loads(each["string_value"]) for key, each in getters.items()} == {
        "limits": [4, 0.5, "text"],
        "get_names": ['a "b"', "c"],
        "use_cache": True,
        "get_scale": 1 / 3,
        "get_means": [0.1, -2],
        "get_table": "INT64[300]",
    }


def test_statistics(tmp_path):
    save_model(zoo.dense(), tmp_path / "m" / "2" / "model.onnx")
    save_model(zoo.dense(), tmp_path / "b.onnx", {"batching": {"dim": "batch"}})
    with Server(tmp_path) as server:
        for name in "mb":
            for shape in ([3, 4], [3, 4], [1, 4], [1, 5]):
                server.post_tensors(name, random_inputs(x=shape))
        batched, plain = server.get("/v2/models/stats").json()["model_stats"]
        assert server.get("/v2/models/m/versions/2/stats").json() == {"model_stats": [plain]}
    assert (plain["version"], plain["inference_count"], plain["execution_count"]) == ("2", 3, 3)
    assert (batched["inference_count"], batched["execution_count"]) == (7, 3)
    assert {each["batch_size"]: each["compute_infer"]["count"] for each in batched["batch_stats"]} == {
        3: 2,
        1: 1,
    }
    times = plain["inference_stats"]
    assert [times[key]["count"] for key in ("success", "fail", "queue", "compute_infer", "cache_hit")] == [
        3,
        1,
        3,
        3,
        0,
    ]
    parts = [times[key]["ns"] for key in ("queue", "compute_input", "compute_infer", "compute_output")]
    assert min(parts) > 0
    assert sum(parts) < times["success"]["ns"]


def test_a_model_may_be_named_stats(dense_file):
    with Server(f"stats={dense_file}") as server:
        assert server.get("/v2/models/stats").json()["name"] == "stats"
        assert server.get("/v2/models/stats/stats").json()["model_stats"][0]["name"] == "stats"


def test_tensorflow_servings_metadata(server):
    answer = server.get("/v1/models/dense/metadata").json()
    signature = answer["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert answer["model_spec"] == {"name": "dense", "signature_name": "", "version": "1"}
    assert list(signature["outputs"]) == ["logits", "probabilities"]
    assert signature["inputs"]["x"]["dtype"] == "DT_FLOAT"
    assert [dim["size"] for dim in signature["inputs"]["x"]["tensor_shape"]["dim"]] == ["-1", "4"]
