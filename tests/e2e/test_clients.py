"""Real clients, unmodified."""

import json
import subprocess

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException

from e2e import zoo
from support import assert_close, assert_outputs_close, json_request, random_inputs, read_outputs, reference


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


@pytest.mark.parametrize("header", ["Accept: */*", "Transfer-Encoding: chunked", "Expect: 100-continue"])
def test_curl(server, header):
    inputs = random_inputs(x=[3000, 4])
    url = f"http://{server.address}/v2/models/dense/infer"
    command = ["curl", "--silent", "--fail", "--noproxy", "*", "-H", header, "-d", "@-", url]
    answer = subprocess.check_output(command, input=json.dumps(json_request(inputs)).encode())
    assert_outputs_close(dict(read_outputs(json.loads(answer), b"")), reference(zoo.dense(), inputs))
