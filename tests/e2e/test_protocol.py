"""What only HTTP has: the routes, and tensors in JSON and binary. test_transports.py has the rest."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from e2e import zoo
from e2e.helpers import assert_refused, config, extremes, open_socket, read_reply
from support import (
    DATATYPES,
    Reply,
    Server,
    assert_outputs_close,
    binary_request,
    build_model,
    json_request,
    node,
    random_inputs,
    reference,
    save_model,
)
from support.wire import HEADER_LENGTH

DENSE = "/v2/models/dense/infer"


@pytest.mark.parametrize("binary_in", [True, False])
@pytest.mark.parametrize("binary_out", [True, False])
def test_every_datatype_comes_back_bit_for_bit(server, binary_in, binary_out):
    """The odd lengths also leave most of the binary tensors misaligned."""
    inputs = {name: extremes(dtype) for name, dtype in DATATYPES.items()}
    parameters = {"binary_data_output": binary_out}
    if binary_in:
        reply = server.post_tensors("echo", inputs, parameters=parameters)
    else:
        reply = server.post("/v2/models/echo/infer", json_request(inputs, parameters=parameters))

    outputs = {name: (values.dtype, values.tobytes()) for name, values in reply.outputs}
    assert outputs == {f"out_{name}": (values.dtype, values.tobytes()) for name, values in inputs.items()}
    assert reply.headers["Content-Type"] == ("application/octet-stream" if binary_out else "application/json")
    assert (HEADER_LENGTH in reply.headers) == binary_out
    assert all(("parameters" in output) == binary_out for output in reply.json()["outputs"])


def test_strict_json_writes_null(models, tmp_path):
    inputs = {"FP32": np.array([np.nan, 0.1, -np.inf], np.float32)}
    with Server(models / "echo32.onnx", *config(tmp_path, strict_json=True)) as server:
        assert b'"data":[null,0.1,null]' in server.post("/v2/models/echo32/infer", json_request(inputs)).body


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v2/health/live", {"live": True}),
        ("/v2/health/ready/", {"live": True, "ready": True}),
        ("/v2/models/dense/ready?probe=1", {"name": "dense", "ready": True}),
        ("/v2/models/odd%20%22name%22+%c3%A9/versions/3/ready", {"name": 'odd "name"+é', "ready": True}),
        ("/v2/models", {"models": ["dense", "echo", "echo32", "lookup", 'odd "name"+é', "pair", "scale"]}),
    ],
)
def test_routes(server, path, body):
    reply = server.get(path)
    assert (reply.status, reply.headers["Content-Type"], reply.json()) == (200, "application/json", body)
    assert server.request("HEAD", path).status == 200


@pytest.mark.parametrize(
    ("path", "hint"),
    [
        ("/v3", "POST /v2/models/{model}/infer"),
        ("/v2/models/dense/versions/2", "version 1"),
        ("/v2/models/Dense", 'did you mean "dense"'),
        ("/v2/models/dense%2Fready", "unknown model"),
        ("/v2/models/dense%00", "no route"),
        ("/v2/models/%ff%fe", "\ufffd"),
        ("/v2/models/" + "x" * 1000, "no route"),
    ],
)
def test_not_found(server, path, hint):
    assert_refused(server.get(path), 404, hint)


def test_wrong_method(server):
    reply = server.get(DENSE)
    assert_refused(reply, 405, "POST")
    assert reply.headers["Allow"] == "POST"
    assert_refused(server.post("/v2/health/live", b"{}"), 405, "GET")


def test_outputs_come_as_requested(server):
    inputs = random_inputs(x=[2, 4])
    expected = reference(zoo.dense(), inputs)
    wanted = [{"name": "probabilities"}, {"name": "logits", "parameters": {"binary_data": False}}]

    reply = server.post_tensors("dense", inputs, outputs=wanted)

    assert_outputs_close(dict(reply.outputs), dict(reversed(expected.items())))
    assert ["data" in output for output in reply.json()["outputs"]] == [False, True]
    assert list(dict(server.post_tensors("dense", inputs, outputs=wanted[1:]).outputs)) == ["logits"]
    assert list(dict(server.post_tensors("dense", inputs, outputs=[]).outputs)) == list(expected)


def test_repeated_constant_and_passed_through_outputs_keep_their_places(tmp_path):
    vector = (zoo.F32, [2])
    constants = {"c": np.array([7, 8], np.float32)}
    model = build_model([node("Neg", "x", "y")], {"x": vector}, dict.fromkeys("ycx", vector), constants)
    model.graph.output.append(model.graph.output[0])
    with Server(save_model(model, tmp_path / "m.onnx")) as server:
        outputs = server.post_tensors("m", {"x": np.array([1, 2], np.float32)}).outputs
    assert [(name, a.tolist()) for name, a in outputs] == [
        ("y", [-1, -2]),
        ("c", [7, 8]),
        ("x", [1, 2]),
        ("y", [-1, -2]),
    ]


@pytest.mark.parametrize(("sent", "returned"), [('a"\0é', 'a"\0é'), ("", None), (None, None)])
def test_id(server, sent, returned):
    assert server.post(DENSE, json_request(random_inputs(x=[1, 4]), id=sent)).json().get("id") == returned


@pytest.mark.parametrize(("shape", "data"), [([], [2]), ([], 2), ([1], [2])])
def test_scalars(server, shape, data):
    request = json_request({"x": np.array([1, 3], np.float32)})
    request["inputs"].append({"name": "factor", "datatype": "FP32", "shape": shape, "data": data})
    outputs = server.post("/v2/models/scale/infer", request).json()["outputs"]
    assert [(output["shape"], output["data"]) for output in outputs] == [([2], [2, 6]), ([], [-2])]


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff{"inputs":[{"name":"x","datatype":"FP32","shape":[2,4],"data":[1,2,3,4,5,6,7,8]}]}',
        '{"inputs":[{"data":[[1,2,3,4],[5,6,7,8]],"shape":[2.0,4],"datatype":"fp32","name":"x"}]}',
        '{ "inputs" :\r\n[ { "name":"x", "d\\u0061ta" :\r\n[1e0, 2.0,3,4,5,6,7,8 ] ,\r\n"datatype":"FP32",'
        '"shape":[2,4],"parameters":null} ],"outputs":null }\r\n',
        '{"id":"\\"inputs\\":[{\\"data\\":[","other":[{"data":[9]}],"parameters":{"inputs":[{"data":1}]},'
        '"inputs":[{"parameters":{"data":"]"},"name":"x","datatype":"FP32","shape":[2,4],'
        '"data":[1,2,3,4,5,6,7,8]}],"model_name":"dense"}',
    ],
)
def test_other_spellings_mean_the_same(server, text):
    expected = reference(zoo.dense(), {"x": np.arange(1, 9, dtype=np.float32).reshape(2, 4)})
    assert_outputs_close(dict(server.post(DENSE, text.encode()).outputs), expected)


def test_the_length_header_may_cover_plain_json(server):
    body = json.dumps(json_request(random_inputs(x=[1, 4]))).encode()
    assert server.post(DENSE, body, {HEADER_LENGTH.lower(): str(len(body))}).status == 200


def test_clients_that_have_finished_sending_are_still_answered(server):
    """Many at once, since it matters just when the close arrives."""
    body = json.dumps(json_request(random_inputs(x=[300, 4])))
    request = (
        f"POST {DENSE} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
    )

    def status(_):
        with open_socket(server) as connection:
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            return read_reply(connection).status

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(status, range(400))) == {200}


def test_one_connection_outlasts_errors(server):
    body, headers = binary_request(random_inputs(x=[1, 4]))
    connection = server.connect()
    connection.connect()
    first_socket = connection.sock
    for path, status in [(DENSE, 200), ("/v2/models/absent/infer", 404), ("/v2/models/pair/infer", 400)] * 3:
        connection.request("POST", path, body, headers)
        assert Reply.read(connection.getresponse()).status == status
    assert connection.sock is first_socket
    connection.close()
