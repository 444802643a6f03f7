"""Real gRPC clients, unmodified."""

import asyncio
import base64
import json
import queue
import subprocess

import numpy as np
import pytest
import tritonclient.grpc as triton
import tritonclient.grpc.aio as triton_aio
from google.protobuf import descriptor_pb2
from tritonclient.grpc import model_config_pb2, service_pb2
from tritonclient.utils import InferenceServerException

from e2e import zoo
from e2e.helpers import FOR_EVER, admin_settings, waiting
from support import ROOT, Server, assert_close, random_inputs, reference, save_model
from support.oip import GRPC
from support.process import PATIENCE_SECONDS

GRPCURL = ROOT / "build/tools/grpcurl/bin/grpcurl"
REQUESTS = [random_inputs(rows, x=[rows, 4]) for rows in range(1, 9)]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1")


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.grpc_address) as connected:
        yield connected


def sent(inputs, datatype="FP32"):
    return [
        triton.InferInput(name, each.shape, datatype).set_data_from_numpy(each)
        for name, each in inputs.items()
    ]


def assert_answers(results):
    for inputs, result in zip(REQUESTS, results, strict=True):
        assert_close(result.as_numpy("logits"), reference(zoo.dense(), inputs)["logits"])


def test_triton_starts_up(client):
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("dense", "1")
    client.unregister_system_shared_memory()
    client.unregister_cuda_shared_memory()
    assert client.get_server_metadata().name == "hotshape"
    assert client.get_model_metadata("dense").inputs[0].shape == [-1, 4]
    assert client.get_model_config("dense").config.input[0].data_type == model_config_pb2.TYPE_FP32
    assert client.get_inference_statistics("dense", as_json=True)["model_stats"][0]["name"] == "dense"
    assert "dense" in [each.name for each in client.get_model_repository_index().models]


@pytest.mark.parametrize("coding", [None, "gzip", "deflate"])
def test_triton_infers(client, coding):
    options = {"compression_algorithm": coding, "timeout": 60_000_000, "priority": 1, "client_timeout": 60}
    assert_answers([client.infer("dense", sent(each), **options) for each in REQUESTS])
    classes = client.infer("dense", sent(REQUESTS[0]), outputs=[triton.InferRequestedOutput("logits", 1)])
    assert (
        int(classes.as_numpy("logits")[0].split(b":")[1])
        == reference(zoo.dense(), REQUESTS[0])["logits"].argmax()
    )
    with pytest.raises(InferenceServerException, match=r'NOT_FOUND.*did you mean "dense"'):
        client.infer("dence", sent(REQUESTS[0]))


def test_triton_streams(client):
    results = queue.Queue()
    client.start_stream(lambda result, error: results.put(error or result))
    client.async_stream_infer("dence", sent(REQUESTS[0]))
    for each in REQUESTS:
        client.async_stream_infer("dense", sent(each))
    client.stop_stream()

    assert 'did you mean "dense"' in str(results.get_nowait())
    assert_answers([results.get_nowait() for _ in REQUESTS])


def test_triton_cancels_and_controls(tmp_path):
    model, errors = save_model(zoo.endless(), tmp_path / "endless.onnx"), queue.Queue()
    admin = {"authorization": "Bearer admin-key"}
    with (
        Server(model, *GRPC, *admin_settings(tmp_path)) as server,
        triton.InferenceServerClient(server.grpc_address) as client,
    ):
        call = client.async_infer("endless", sent(FOR_EVER, "INT64"), lambda result, error: errors.put(error))
        server.wait_until(lambda: waiting(server, "endless") == 1)
        call.cancel()
        assert "CANCELLED" in errors.get(timeout=PATIENCE_SECONDS).status()
        with pytest.raises(InferenceServerException, match="DEADLINE_EXCEEDED"):
            client.infer("endless", sent(FOR_EVER, "INT64"), client_timeout=0.1)
        server.wait_until(lambda: waiting(server, "endless") == 0)

        client.unload_model("endless", admin)
        assert not client.is_model_ready("endless")
        client.load_model("endless", admin)
        assert client.is_model_ready("endless")


def test_triton_asyncio(server):
    async def requests():
        for each in REQUESTS:
            yield {"model_name": "dense", "inputs": sent(each)}

    async def talk():
        async with triton_aio.InferenceServerClient(server.grpc_address) as client:
            assert await client.is_server_ready()
            assert (await client.get_model_config("dense")).config.name == "dense"
            assert_answers(await asyncio.gather(*(client.infer("dense", sent(each)) for each in REQUESTS)))
            assert_answers([result async for result, _ in client.stream_infer(requests())])

    asyncio.run(talk())


def test_grpcurl(server, tmp_path):
    def grpcurl(*arguments):
        return subprocess.check_output(
            [GRPCURL, *arguments], cwd=tmp_path, text=True, timeout=PATIENCE_SECONDS
        )

    def call(method, request):
        options = ["-plaintext", "-proto", "grpc_service.proto", "-d", json.dumps(request)]
        return json.loads(grpcurl(*options, server.grpc_address, f"inference.GRPCInferenceService/{method}"))

    # tritonclient has the protocol's files only in compiled form, and grpcurl writes them out again.
    files = descriptor_pb2.FileDescriptorSet()
    for module in (model_config_pb2, service_pb2):
        module.DESCRIPTOR.CopyToProto(files.file.add())
    (tmp_path / "set").write_bytes(files.SerializeToString())
    grpcurl("-protoset", "set", "-proto-out-dir", ".", "describe", "inference.GRPCInferenceService")

    x = {
        "name": "x",
        "datatype": "FP32",
        "shape": [1, 4],
        "contents": {"fp32_contents": REQUESTS[0]["x"][0].tolist()},
    }
    request = {"model_name": "dense", "inputs": [x]}
    assert call("ServerReady", {}) == {"ready": True}
    assert call("ModelMetadata", {"name": "dense"})["inputs"][0]["shape"] == ["-1", "4"]
    for answer in (call("ModelInfer", request), call("ModelStreamInfer", request)["inferResponse"]):
        logits = np.frombuffer(base64.b64decode(answer["rawOutputContents"][0]), np.float32)
        assert_close(logits, reference(zoo.dense(), REQUESTS[0])["logits"][0])
