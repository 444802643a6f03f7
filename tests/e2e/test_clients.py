"""Real clients, unmodified. test_grpc_clients.py has those that speak only gRPC."""

import asyncio
import csv
import json
import os
import platform
import subprocess

import numpy as np
import pytest
import tritonclient.http as triton
import tritonclient.http.aio as triton_aio
from tritonclient.utils import InferenceServerException

from e2e import zoo
from e2e.helpers import ADMIN, admin_settings
from support import (
    ROOT,
    Server,
    assert_close,
    assert_outputs_close,
    json_request,
    random_inputs,
    read_outputs,
    reference,
    save_model,
)
from support.apart import call_apart
from support.oip import GRPC

PERF_ANALYZER = ROOT / "build/tools/perf_analyzer"


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.address) as connected:
        yield connected


def triton_input(name, values, datatype="FP32", binary=True):
    return triton.InferInput(name, list(values.shape), datatype).set_data_from_numpy(values, binary)


def test_triton_health_and_metadata(client):
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("dense", "1")
    assert not client.is_model_ready("absent")
    assert client.get_server_metadata()["extensions"] == [
        "binary_tensor_data",
        "classification",
        "model_configuration",
        "model_repository",
        "statistics",
    ]
    assert client.get_model_metadata("dense") == {
        "name": "dense",
        "versions": ["1"],
        "platform": "onnx_onnxv1",
        "inputs": [{"name": "x", "datatype": "FP32", "shape": [-1, 4]}],
        "outputs": [
            {"name": "logits", "datatype": "FP32", "shape": [-1, 3]},
            {"name": "probabilities", "datatype": "FP32", "shape": [-1, 3]},
        ],
    }


@pytest.mark.parametrize("binary_in", [True, False])
@pytest.mark.parametrize("binary_out", [True, False, None])
def test_triton_infer(client, binary_in, binary_out):
    inputs = random_inputs(x=[5, 4])
    expected = reference(zoo.dense(), inputs)
    outputs = None if binary_out is None else [triton.InferRequestedOutput(n, binary_out) for n in expected]
    sent = triton_input("x", inputs["x"], binary=binary_in)

    result = client.infer('odd "name"+é', [sent], "3", outputs, request_id="abc")

    assert_outputs_close({name: result.as_numpy(name) for name in expected}, expected)
    answer = result.get_response()
    assert (answer["id"], answer["model_version"]) == ("abc", "3")
    assert answer["parameters"] == {"variant": "x=5x4"}


def test_triton_mixes_binary_and_json_inputs(client):
    inputs = {"mask": np.array([[1, 1, 0]]), "ids": np.array([[9, 0, 4]])}
    sent = [triton_input(name, values, "INT64", name == "ids") for name, values in inputs.items()]
    assert_close(
        client.infer("lookup", sent).as_numpy("embedded"), reference(zoo.lookup(), inputs)["embedded"]
    )


def test_triton_empty_tensor(client):
    result = client.infer("echo32", [triton_input("FP32", np.zeros(0, np.float32))])
    assert result.as_numpy("out_FP32").shape == (0,)


def test_triton_sees_the_reason(client):
    sent = [triton_input("x", np.zeros((1, 4), np.float32))]
    with pytest.raises(InferenceServerException, match='did you mean "dense"'):
        client.infer("dence", sent)


@pytest.mark.parametrize("coding", ["gzip", "deflate"])
def test_triton_compresses_both_ways(client, coding):
    inputs = random_inputs(x=[5, 4])
    result = client.infer(
        "dense",
        [triton_input("x", inputs["x"])],
        request_compression_algorithm=coding,
        response_compression_algorithm=coding,
        timeout=60_000_000,
        priority=1,
    )
    assert_close(result.as_numpy("logits"), reference(zoo.dense(), inputs)["logits"])


@pytest.mark.parametrize("binary", [True, False])
def test_triton_classification(client, binary):
    inputs = random_inputs(x=[1, 4])
    scores = reference(zoo.dense(), inputs)["logits"][0]
    result = client.infer(
        "dense",
        [triton_input("x", inputs["x"])],
        outputs=[triton.InferRequestedOutput("logits", binary, class_count=2)],
    )
    classes = [(each.decode() if binary else each).split(":") for each in result.as_numpy("logits")]
    assert [int(index) for _, index in classes] == list(np.argsort(-scores)[:2])
    assert [float(value) for value, _ in classes] == pytest.approx(np.sort(scores)[:0:-1], abs=1e-5)


def test_triton_controls_the_repository(dense_file, tmp_path):
    with (
        Server(dense_file, *admin_settings(tmp_path)) as server,
        triton.InferenceServerClient(server.address) as client,
    ):
        assert client.get_model_config("dense", "1")["input"][0]["dims"] == [-1, 4]
        assert client.get_inference_statistics()["model_stats"][0]["name"] == "dense"
        client.unload_model("dense", ADMIN)
        assert not client.is_model_ready("dense")
        client.load_model("dense", ADMIN)
        assert client.get_model_repository_index() == [{"name": "dense", "version": "1", "state": "READY"}]
        with pytest.raises(InferenceServerException, match="needs a key"):
            client.load_model("dense")


def test_triton_asyncio(server):
    async def talk():
        async with triton_aio.InferenceServerClient(server.address) as client:
            assert await client.is_server_ready()
            assert (await client.get_model_config("dense"))["name"] == "dense"
            assert {
                "name": "dense",
                "version": "1",
                "state": "READY",
            } in await client.get_model_repository_index()
            with pytest.raises(InferenceServerException, match="did you mean"):
                await client.infer("dence", [triton_input("x", requests[0]["x"])])
            return await asyncio.gather(
                *(client.infer("dense", [triton_input("x", each["x"])]) for each in requests)
            )

    requests = [random_inputs(rows, x=[rows, 4]) for rows in range(1, 9)]
    for inputs, result in zip(requests, asyncio.run(talk()), strict=True):
        assert_close(result.as_numpy("logits"), reference(zoo.dense(), inputs)["logits"])


def test_kserve_v1(server):
    inputs = random_inputs(x=[2, 4])
    rows = call_apart("e2e.kserve_clients:predict", server.address, inputs["x"])["predictions"]
    assert_close(
        np.array([row["logits"] for row in rows], np.float32), reference(zoo.dense(), inputs)["logits"]
    )


@pytest.mark.parametrize("is_grpc", [False, True], ids=["http", "grpc"])
@pytest.mark.parametrize("binary", [True, False])
def test_kserve_v2(server, binary, is_grpc):
    inputs = random_inputs(x=[2, 4])
    address = server.grpc_address if is_grpc else server.address
    outputs = call_apart("e2e.kserve_clients:infer", address, inputs["x"], binary, is_grpc)
    assert_outputs_close(outputs, reference(zoo.dense(), inputs))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="perf_analyzer is installed only for x86-64")
@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({}, ["--shape", "x:2,4"]),
        ({"batching": {"dim": "batch"}}, ["-b", "2", "--input-tensor-format", "json", "--async"]),
        ({}, ["-i", "grpc", "--shape", "x:2,4"]),
        (
            {"batching": {"dim": "batch"}},
            ["-i", "grpc", "-b", "2", "--async", "--grpc-compression-algorithm", "gzip"],
        ),
        ({"batching": {"dim": "batch"}}, ["-i", "grpc", "--streaming", "--async"]),
    ],
)
def test_perf_analyzer(tmp_path, settings, flags):
    with Server(save_model(zoo.dense(), tmp_path / "m.onnx", settings), *GRPC) as server:
        command = [
            PERF_ANALYZER / "bin/perf_analyzer",
            "-m",
            "m",
            "-u",
            server.grpc_address if "grpc" in flags else server.address,
            "-f",
            tmp_path / "r.csv",
        ]
        env = os.environ | {
            "LD_LIBRARY_PATH": str(PERF_ANALYZER / "nvidia/cuda_runtime/lib"),
            "no_proxy": "*",
        }
        options = ["--concurrency-range", "4", "--request-count", "200", *flags]
        said = subprocess.check_output([*command, *options], env=env, text=True, timeout=120)
        assert (
            server.metric("hotshape_requests_total")
            == server.metric("hotshape_requests_total", code="200")
            >= 200
        )
    assert "Successful request count" in said
    (row,) = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    assert float(row["Inferences/Second"]) > 0


@pytest.mark.parametrize("header", ["Accept: */*", "Transfer-Encoding: chunked", "Expect: 100-continue"])
def test_curl(server, header):
    inputs = random_inputs(x=[3000, 4])
    url = f"http://{server.address}/v2/models/dense/infer"
    command = ["curl", "--silent", "--fail", "--noproxy", "*", "-H", header, "-d", "@-", url]
    answer = subprocess.check_output(command, input=json.dumps(json_request(inputs)).encode())
    assert_outputs_close(dict(read_outputs(json.loads(answer), b"")), reference(zoo.dense(), inputs))
