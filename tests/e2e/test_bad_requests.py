"""Every refusal is JSON that says what was wrong, where, and what would be right."""

import json

import numpy as np
import pytest

from e2e.helpers import assert_refused, open_socket, read_reply
from support import DATATYPES, binary_request, json_request, random_inputs
from support.wire import HEADER_LENGTH

DENSE = "/v2/models/dense/infer"
GOOD_INPUT = {"name": "x", "datatype": "FP32", "shape": [1, 4], "data": [1, 2, 3, 4]}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"name": "X"}, ["inputs[0]", 'did you mean "x"']),
        ({"name": "x\0"}, ['"name"']),
        ({"name": None}, ['"name"', "missing"]),
        ({"datatype": "FP64"}, ['input "x"', "FP64", "takes FP32"]),
        ({"datatype": "BYTES", "data": ["a", "]", "c", "d"]}, ["the datatype is BYTES", "takes FP32"]),
        ({"datatype": None}, ['"datatype"', "FP32"]),
        ({"shape": None}, ['"shape"', "missing"]),
        ({"shape": [-1, 4]}, ["axis 0", "-1"]),
        ({"shape": [1, 4.5]}, ["axis 1", "4.5"]),
        ({"shape": [1] * 9}, ["rank 9", "8"]),
        ({"shape": [2**62, 4]}, ["too large"]),
        ({"shape": [2**40, 4]}, ["4398046511104 elements"]),
        ({"shape": [2, 2]}, ['"x"', "4"]),
        ({"shape": [4]}, ['"x"', "[4]"]),
        ({"data": [1, 2, 3]}, ["3 elements", "needs 4"]),
        ({"data": [1, 2, "3", 4]}, ["element 2", "line 1, column"]),
        ({"data": {"a": 1}}, ['input "x"']),
        ({"data": None}, ['"data"', '"binary_data_size"']),
        ({"parameters": {"binary_data_size": 16}}, ["both"]),
        ({"parameters": {"shared_memory_region": "r"}}, ["shared_memory_region", "not supported"]),
    ],
)
def test_bad_input(server, change, words):
    changed = {key: value for key, value in (GOOD_INPUT | change).items() if value is not None}
    assert_refused(server.post(DENSE, {"inputs": [changed]}), 400, *words)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"inputs": []}, ['"x" is missing', "FP32 [-1,4]"]),
        ({"inputs": [GOOD_INPUT] * 2}, ["twice"]),
        ({"inputs": {"x": GOOD_INPUT}}, ['"inputs"', "a list"]),
        ({"inputs": [[1, 2, 3, 4]]}, ["inputs[0]", "an object"]),
        ({"id": 7}, ['"id"', "a string"]),
        ({"parameters": []}, ['"parameters"', "an object"]),
        ({"parameters": {"binary_data_output": "yes"}}, ["binary_data_output", "true or false"]),
        ({"outputs": [{"name": "logit"}]}, ["outputs[0]", 'did you mean "logits"']),
        ({"outputs": [{"name": "logits"}] * 2}, ["outputs[1]", "twice"]),
        ({"outputs": [{"name": "logits", "parameters": {"classification": -2}}]}, ["classification"]),
        ({"parameters": {"timeout": "soon"}}, ["timeout", "microseconds"]),
        ({"junk": "x" * 2_000_000}, ["outside"]),
    ],
)
def test_bad_envelope(server, change, words):
    assert_refused(server.post(DENSE, {"inputs": [GOOD_INPUT]} | change), 400, *words)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", ["empty"]),
        (b"[]", ['"inputs"']),
        (b"\xff\x00\x80", ["not valid JSON"]),
        ("{}".encode("utf-16"), ["UTF-16"]),
        (b'{"inputs":[],"inputs":[]}', ["duplicate"]),
        (b'{"a":' + b"[" * 100_000, ["nested"]),
        (b'{"inputs":[{"data":[1,\n2,\n3,4], "name" ?', ["line 3, column 14"]),
    ],
)
def test_bad_json(server, body, words):
    assert_refused(server.post(DENSE, body), 400, *words)


def test_every_truncation_is_refused(server):
    body = json.dumps({"id": "a\\", "inputs": [GOOD_INPUT]}).encode()
    for length in range(len(body)):
        assert_refused(server.post(DENSE, body[:length]), 400)


def test_bad_binary(server):
    body, headers = binary_request(random_inputs(x=[1, 4]))
    assert_refused(server.post(DENSE, body[:-1], headers), 400, "only 15 bytes")
    assert_refused(server.post(DENSE, body + b"??", headers), 400, "2 bytes are left over")
    assert_refused(server.post(DENSE, body.replace(b": 16", b": 12"), headers), 400, "12", "takes 16")
    assert_refused(server.post(DENSE, body), 400, "not valid JSON")
    for length in ["-1", "ten", "0", str(len(body) + 1), "9" * 30]:
        assert_refused(server.post(DENSE, body, {HEADER_LENGTH: length}), 400, HEADER_LENGTH)


def test_values_that_do_not_fit_their_type(server):
    inputs = {name: np.zeros(2, dtype) for name, dtype in DATATYPES.items()}
    request = json_request(inputs)
    request["inputs"][1]["data"] = [0, 256]
    assert_refused(server.post("/v2/models/echo/infer", request), 400, '"UINT8"', "256", "255")
    inputs["BOOL"] = np.array([1, 2], np.uint8).view(np.bool_)
    assert_refused(server.post_tensors("echo", inputs), 400, "element 1", "0 or 1")


def test_an_index_out_of_range_is_the_clients_fault(server):
    assert_refused(
        server.post_tensors("lookup", {"ids": np.array([[77]]), "mask": np.array([[1]])}), 400, "77"
    )


def test_dims_with_one_name_must_agree(server):
    inputs = {"ids": np.array([[1, 2, 3]]), "mask": np.array([[1, 1]])}
    assert_refused(server.post_tensors("lookup", inputs), 400, "sequence")


@pytest.mark.parametrize(
    ("headers", "words"),
    [
        ("Content-Length: 2\r\nContent-Length: 3", "twice"),
        ("Content-Length: 2\r\nContent-Encoding: br", '"br" is not supported'),
    ],
)
def test_bad_framing(server, headers, words):
    with open_socket(server) as connection:
        connection.sendall(f"POST {DENSE} HTTP/1.1\r\nHost: test\r\n{headers}\r\n\r\n{{}}".encode())
        assert_refused(read_reply(connection), 400, words)
        assert connection.recv(1) == b""


@pytest.mark.parametrize("value", ["gzip", "chunked\r\nContent-Length: 2"])
def test_a_wrong_transfer_encoding(server, value):
    """libmicrohttpd 1.0 refuses it by itself, with a page of its own. Older ones leave that to us."""
    with open_socket(server) as connection:
        connection.sendall(
            f"POST {DENSE} HTTP/1.1\r\nHost: test\r\nTransfer-Encoding: {value}\r\n\r\n".encode()
        )
        reply = read_reply(connection)
        assert connection.recv(1) == b""
    assert reply.status == 400
    assert b"Transfer-Encoding" in reply.body
