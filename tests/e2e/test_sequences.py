"""The life of a sequence, over both transports: its id, its order, its limits and its version."""

import gzip
import json
import re
import subprocess
import sys
import wave
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from e2e.helpers import admin_settings, assert_refused, config, refused, reload
from support import ROOT, Server, json_request, parse_model, save_model
from support.decoders import PAIRS, running_total
from support.oip import GRPC, Ask, GrpcClient, HttpClient, grpc_answer, grpc_request
from support.sequences import Sequence

ONE = {"x": np.ones(1, np.float32)}
# The order of its requests shows in the digits of its answer.
DIGITS = """g (double[n] x, double[1] "past.n") => (double[1] y, double[1] "present.n") <double ten = {10}> {
    shifted = Mul("past.n", ten)
    digit = ReduceMax(x)
    "present.n" = Add(shifted, digit)
    y = Identity("present.n")
}"""
# It adds `trips` to its state, one at a time.
SLOW = """g (int64 trips, float[1] "past.n") => (float[1] y, float[1] "present.n") <float one = {1}> {
    "present.n" = Loop(trips, "", "past.n") <body = b (int64 i, bool c, float[1] n) => (bool d, float[1] m) {
        d = Identity(c)
        m = Add(n, one)
    }>
    y = Identity("present.n")
}"""
CONTROLLED = """g (int32[b, 2] INPUT, int32[b, 1] START, float[b, 1] END, uint64[b, 1] ID, int32[b, 2] IN)
    => (int32[b, 2] OUT, int32[b, 1] started, float[b, 1] ended, uint64[b, 1] id) {
    OUT = Add(INPUT, IN)
    started = Identity(START)
    ended = Identity(END)
    id = Identity(ID)
}"""
TRITON = """max_batch_size: 4
input [{name: "INPUT" data_type: TYPE_INT32 dims: [2]}]
output [{name: "OUT"}, {name: "started"}, {name: "ended"}, {name: "id"}]
sequence_batching {
  max_sequence_idle_microseconds: 50000000
  control_input [
    {name: "START" control [{kind: CONTROL_SEQUENCE_START int32_false_true: [5, 6]}]},
    {name: "END" control [{kind: CONTROL_SEQUENCE_END fp32_false_true: [0, 0.5]}]},
    {name: "ID" control [{kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_UINT64}]}
  ]
  state [{input_name: "IN" output_name: "OUT" data_type: TYPE_INT32 dims: [2]
          initial_state {data_type: TYPE_INT32 dims: [2] data_file: "first" name: "first"}}]
}"""


def total(sequence, end=False):
    return sequence(ONE, end)["y"].item()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sequences")
    models = folder / "models"
    save_model(running_total(), models / "total.onnx", PAIRS)
    save_model(running_total(), models / "brief.onnx", PAIRS | {"sequence_idle_seconds": 0.05})
    save_model(parse_model(DIGITS), models / "digits.onnx", PAIRS)
    save_model(parse_model(DIGITS), models / "lazy.onnx", PAIRS | {"load": "on_demand"})
    save_model(parse_model(SLOW), models / "slow.onnx", PAIRS)
    save_model(parse_model(CONTROLLED), models / "triton" / "1" / "model.onnx")
    (models / "triton" / "config.pbtxt").write_text(TRITON)
    (models / "triton" / "initial_state").mkdir()
    (models / "triton" / "initial_state" / "first").write_bytes(np.int32([10, 20]).tobytes())
    with Server(models, *GRPC, "--workers", 2) as server:
        yield server


@pytest.fixture(params=[HttpClient, GrpcClient], ids=["http", "grpc"])
def client(request, server):
    with request.param.of(server) as client:
        yield client


# Ids


def test_each_id_has_a_state_of_its_own(client):
    ids = [1, 2, "1", "a", "é\n" + "x" * 125, 2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1]
    sequences = [Sequence(client, "total", each) for each in ids]

    for calls in (1, 2, 3):
        assert [total(each, end=calls == 3) for each in sequences] == [calls] * len(ids)


def test_a_sequence_may_change_its_transport(server):
    with GrpcClient.of(server) as other:
        sequence = Sequence(HttpClient(server), "total", 2**64 - 5)
        total(sequence)
        sequence.client = other
        assert total(sequence, end=True) == 2


def test_a_start_begins_again_unless_it_fails(client):
    sequence = Sequence(client, "total", "again")
    total(sequence)
    with refused(400, '"x"'):
        Sequence(client, "total", "again")({})
    assert total(sequence) == 2
    assert total(Sequence(client, "total", "again"), end=True) == 1


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({}, ["has state", '"sequence_id"']),
        ({"sequence_id": 404}, ["sequence 404 is unknown", '"sequence_start"']),
        ({"sequence_id": 0, "sequence_start": True}, ['"sequence_start" needs a "sequence_id"']),
        ({"sequence_id": 1.5}, ['"sequence_id"', "whole number or a string"]),
        ({"sequence_id": "x" * 129, "sequence_start": True}, ["129 bytes"]),
        ({"sequence_id": 1, "sequence_start": "true"}, ['"sequence_start"', "true or false"]),
    ],
)
def test_a_request_that_fits_no_sequence_is_refused(client, parameters, words):
    with refused(400, *words):
        client.ask(Ask("total", ONE, parameters=parameters))


def test_an_id_of_more_than_64_bits_is_refused(server):
    for too_large in (2**64, 10**20):
        body = json_request(ONE, parameters={"sequence_id": too_large, "sequence_start": True})
        assert server.post("/v2/models/total/infer", body).status == 400


def test_an_id_belongs_to_the_key_that_started_it(tmp_path):
    (tmp_path / "keys").write_text("first\nsecond\n")
    path = save_model(running_total(), tmp_path / "total.onnx", PAIRS)

    with Server(path, *config(tmp_path, keys_file="keys")) as server:
        first, second = (
            Sequence(HttpClient(server, {"Authorization": f"Bearer {key}"}), "total")
            for key in ("first", "second")
        )
        total(first)
        with refused(400, "is unknown"):
            total(Sequence(second.client, "total", has_started=True))
        assert [total(second, end=True), total(first)] == [1, 2]


# Ends


def test_an_ended_or_expired_sequence_says_which(server, client):
    ended, expired = Sequence(client, "total", "ended"), Sequence(client, "brief")
    before = server.metric("hotshape_sequences_ended_total", model="brief", reason="expired")
    total(ended, end=True)
    total(expired)
    server.wait_until(lambda: server.metric("hotshape_sequences", model="brief") == 0)

    for _ in range(2):
        with refused(400, 'sequence "ended" has ended', '"sequence_end"'):
            total(ended)
        with refused(400, "sequence 1 has expired", "0.05 s", "sequence_idle_seconds"):
            total(expired)
    assert server.metric("hotshape_sequences_ended_total", model="brief", reason="expired") == before + 1


def test_sequences_are_limited_counted_and_shown(tmp_path):
    path = save_model(running_total(), tmp_path / "total.onnx", PAIRS)
    wide = {"x": np.ones(1 << 20, np.float32)}

    with Server(path, *config(tmp_path, max_sequences=2, max_memory_bytes=64 << 20)) as server:
        first, second, third = (Sequence(HttpClient(server), "total", each) for each in (1, 2, 3))
        first(wide)
        total(second)
        with refused(503, "max_sequences of 2"):
            total(third)
        (shown,) = server.get("/ui/status").json()["models"]
        assert shown["sequences"] == server.metric("hotshape_sequences") == 2
        assert 4 << 20 <= shown["sequence_bytes"] == server.metric("hotshape_sequence_state_bytes") < 9 << 20
        assert server.get("/ui/status").json()["memory_bytes"] > shown["sequence_bytes"]
        first(wide, end=True)
        assert total(third) == 1
        assert server.metric("hotshape_sequence_state_bytes") < 100


def test_a_request_that_is_given_up_leaves_the_state_as_it_was(client):
    sequence = Sequence(client, "slow")
    sequence({"trips": np.array(3)})
    endless = sequence.request({"trips": np.array(1 << 60)})
    endless.parameters |= {"timeout": 50_000}

    with refused(504):
        client.ask(endless)
    assert sequence({"trips": np.array(1)}, end=True)["y"] == 4


# Order


@pytest.mark.parametrize("compression", [None, grpc.Compression.Gzip], ids=["plain", "gzip"])
@pytest.mark.parametrize("model", ["digits", "lazy"])
def test_a_stream_runs_in_order_although_its_requests_take_different_times_to_decode(
    server, model, compression
):
    sizes = [1 << 18, 1, 1 << 17, 1, 1, 1 << 18, 1, 2, 1 << 16]
    requests = [
        grpc_request(
            Sequence(None, model, each, has_started=digit > 1).request(
                {"x": np.full(size, digit, np.float64)}, end=digit == len(sizes), typed=True
            )
        )
        for digit, size in enumerate(sizes, 1)
        for each in (1, 2)
    ]

    with GrpcClient.of(server) as client:
        answers = list(client.stub.ModelStreamInfer(iter(requests), compression=compression))
    assert [each.error_message for each in answers] == [""] * len(requests)
    assert [grpc_answer(each.infer_response).outputs["y"] for each in answers[-2:]] == [123456789] * 2


def test_requests_of_one_sequence_that_come_at_once_take_turns(server, client):
    sequence = Sequence(client, "total", "crowd")
    total(sequence)
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda _: total(sequence), range(64))) == list(range(2, 66))


def test_one_sequence_does_not_wait_for_another(server):
    with GrpcClient.of(server) as client:
        endless = grpc_request(Sequence(client, "slow", "endless").request({"trips": np.array(1 << 60)}))
        running = client.stub.ModelInfer.future(endless)
        server.wait_until(lambda: server.metric("hotshape_pending_requests", model="slow") == 1)
        assert Sequence(client, "slow", "quick")({"trips": np.array(2)}, end=True)["y"] == 2
        running.cancel()


def test_a_compressed_body_finds_its_sequence(server):
    for calls in (1, 2):
        body = json_request(ONE, parameters={"sequence_id": "zipped", "sequence_start": calls == 1})
        reply = server.post(
            "/v2/models/total/infer", gzip.compress(json.dumps(body).encode()), {"Content-Encoding": "gzip"}
        )
        assert reply.outputs[0][1] == calls


def test_the_v1_route_says_where_sequences_go(server):
    reply = server.post("/v1/models/total:predict", {"inputs": [1], "sequence_id": 1})
    assert_refused(reply, 400, "/v2/models/NAME/infer")


# Versions


@pytest.mark.parametrize("change", ["reload", "version", "unload"])
@pytest.mark.parametrize("version", ["", "1"])
def test_a_sequence_finishes_on_the_model_that_it_began_with(tmp_path, change, version):
    home = tmp_path / "models" / "m"
    save_model(running_total(), home / "1" / "model.onnx")
    (home / "model.json").write_text(json.dumps(PAIRS))

    with Server(home.parent, *admin_settings(tmp_path)) as server:
        client = HttpClient(server, {"Authorization": "Bearer admin-key"})
        old, new = Sequence(client, "m", 1, version), Sequence(client, "m", 2, version)
        total(old)
        if change == "unload":
            client.unload("m")
        else:
            save_model(parse_model(DIGITS), home / ("1" if change == "reload" else "2") / "model.onnx")
            reload(server)

        assert client.ask(old.request(ONE)).version == "1"
        if change == "unload" or (change == "version" and version):
            with refused(404, "no longer served"):
                total(new)
        else:
            assert [new({"x": np.ones(1)})["y"] for _ in range(2)] == [1, 11]
        assert total(old, end=True) == 3


# Triton's own settings


def test_state_and_control_inputs_come_from_a_config_pbtxt(client):
    sequence = Sequence(client, "triton", 2**63 + 1)
    x = {"INPUT": np.int32([[1, 2]])}
    answers = [{name: each.tolist() for name, each in sequence(x, end).items()} for end in (False, True)]

    assert answers == [
        {"OUT": [[11, 22]], "started": [[6]], "ended": [[0]], "id": [[2**63 + 1]]},
        {"OUT": [[12, 24]], "started": [[5]], "ended": [[0.5]], "id": [[2**63 + 1]]},
    ]
    with refused(400, '"sequence_id"', "UINT64"):
        Sequence(client, "triton", "word")(x)


# The manual


def test_the_manual_streams_audio_through_a_recurrent_model(tmp_path):
    """Its client, as printed, against a model that adds up what it has heard."""
    page = (ROOT / "docs" / "sequences.md").read_text()
    (script,) = [each for each in re.findall(r"```python\n(.*?)```", page, re.DOTALL) if "wave" in each]
    model = """g (float[1, n] audio, float[1, 1] h) => (float[1, 1] speech, float[1, 1] hn) {
        heard = ReduceSum(audio)
        hn = Add(h, heard)
        speech = Identity(hn)
    }"""
    path = save_model(parse_model(model), tmp_path / "detector.onnx", {"state": {"h": "hn"}})
    with wave.open(str(tmp_path / "speech.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(np.full(3 * 512, 64, np.int16).tobytes())

    with Server(path, *GRPC) as server:
        command = [sys.executable, "-c", script.replace("localhost:8001", server.grpc_address)]
        printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
        assert printed.split() == ["1.0", "2.0", "3.0"]
        assert server.metric("hotshape_sequences") == 0
