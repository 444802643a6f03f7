"""What only gRPC has: its framing, streams, deadlines, flow control and GOAWAY."""

import gzip
import http.client
import json
import queue
import signal
import socket

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from tritonclient.grpc import service_pb2 as messages

from e2e import zoo
from e2e.helpers import FOR_EVER, assert_mentions, config, refused, reload, waiting
from support import Server, assert_outputs_close, random_inputs, reference, save_model, tls
from support.http2 import Http2, framed
from support.oip import GRPC, Ask, GrpcClient, grpc_answer, grpc_request
from support.process import PATIENCE_SECONDS
from support.traffic import GrpcTraffic

X = random_inputs(x=[2, 4])
DENSE = Ask("dense", X)
EXPECTED = reference(zoo.dense(), X)
INVALID, DEADLINE, NOT_FOUND, EXHAUSTED, UNIMPLEMENTED, UNAVAILABLE = 3, 4, 5, 8, 12, 14
STREAM = "ModelStreamInfer"


@pytest.fixture
def wire(server):
    with Http2(server.grpc_address) as connection:
        yield connection


@pytest.fixture
def serve(tmp_path):
    for name, model in {"dense": zoo.dense(), "endless": zoo.endless(), "echo": zoo.echo(["FP32"])}.items():
        save_model(model, tmp_path / "models" / f"{name}.onnx")
    return lambda **settings: Server(tmp_path / "models", *GRPC, *config(tmp_path, **settings))


def assert_ended(call, code, *words):
    assert call.outcome[0] == code, call.outcome
    assert_mentions(call.outcome[1], *words)


def streamed(call):
    return [messages.ModelStreamInferResponse.FromString(each) for each in call.messages]


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, data):
    return varint(number << 3 | 2) + varint(len(data)) + data


def tensor(shape=b"\x18\x02\x18\x04", name=b"x", datatype=b"FP32", contents=None):
    typed = b"" if contents is None else field(5, contents)
    return field(5, shape + field(2, datatype) + typed + field(1, name))


NAMED, RAW = field(1, b"dense"), field(7, X["x"].tobytes())


# Messages


@pytest.mark.parametrize(
    "message",
    [
        RAW + tensor() + NAMED,
        field(1, b"other")
        + NAMED
        + field(99, b"?")
        + b"\xa0\x06\x01"
        + tensor(b"\x18\x02" + field(3, b"\x04"))
        + RAW,
        NAMED + tensor(contents=b"".join(b"\x35" + each.tobytes() for each in X["x"].ravel())),
        NAMED + tensor(contents=b"".join(field(6, row.tobytes()) for row in X["x"])),
        NAMED + tensor(contents=b"") + RAW,
    ],
    ids=["order", "unknown", "unpacked", "pieces", "empty contents"],
)
def test_other_spellings_mean_the_same(wire, message):
    assert_outputs_close(wire.call(framed(message)).answer.outputs, EXPECTED)


@pytest.mark.parametrize("piece", [1, 7, 4099])
def test_frames_may_split_a_message_anywhere(wire, piece):
    inputs = zoo.tokens(33, 17)
    call = wire.begin()
    wire.send(call, framed(Ask("lookup", inputs)), end=True, piece=piece)
    assert_outputs_close(wire.finish(call).answer.outputs, reference(zoo.lookup(), inputs))


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        (b"", INVALID, "no message"),
        (framed(DENSE)[:-1], INVALID, "middle of a message"),
        (framed(DENSE) * 2, INVALID, "one message"),
        (framed(DENSE, 1), INVALID, "no grpc-encoding"),
        (framed(DENSE, 2), INVALID, "0 or 1"),
        (b"\0\xff\xff\xff\xff", EXHAUSTED, "max_body_bytes"),
        (framed(NAMED + RAW[:-1]), INVALID, "not valid Protocol Buffers"),
        (framed(NAMED + field(5, b"\x0a\x09x") + RAW), INVALID, "not valid Protocol Buffers"),
        (framed(b"\x78\x01" * 70_000), EXHAUSTED, "65536 fields"),
        (framed(b""), NOT_FOUND, "unknown model"),
        (framed(field(1, b"dense\0")), NOT_FOUND, "NUL"),
        (framed(NAMED + field(3, b"\xff") + tensor() + RAW), INVALID, "UTF-8"),
        (framed(NAMED + tensor(name=b"x\0") + RAW), INVALID, "unknown input"),
        (framed(NAMED + tensor() * 2 + RAW * 2), INVALID, "given twice"),
        (framed(NAMED + tensor() + RAW * 2), INVALID, "1 inputs, but 2 raw_input_contents"),
        (framed(NAMED + tensor() + field(7, bytes(31))), INVALID, "has 31 bytes"),
        (framed(NAMED + tensor(b"\x18" + varint(2**64 - 1)) + RAW), INVALID, "the size -1"),
        (framed(NAMED + tensor(b"\x18\x01" * 20) + RAW), INVALID, "axes"),
        (framed(NAMED + tensor(b"\x18" + varint(2**40) + b"\x18\x04")), INVALID, "fp32_contents has 0"),
        (framed(NAMED + tensor(contents=field(7, bytes(64)))), INVALID, "FP32 goes in fp32_contents"),
        (framed(NAMED + tensor(contents=field(6, bytes(33)))), INVALID, "not valid Protocol Buffers"),
        (framed(NAMED + tensor(contents=field(6, bytes(32))) + RAW), INVALID, "use one for all"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message(wire, data, code, words):
    assert_ended(wire.call(data), code, words)
    assert_outputs_close(wire.call(framed(DENSE)).answer.outputs, EXPECTED)


@pytest.mark.parametrize(
    ("datatype", "contents", "words"),
    [
        (b"INT8", field(2, varint(128)), "128, which is out of range for INT8"),
        (b"UINT16", field(4, varint(65536)), "out of range for UINT16"),
        (b"FP16", field(6, bytes(4)), "FP16 goes in raw_input_contents"),
    ],
)
def test_typed_contents_must_fit_their_datatype(wire, datatype, contents, words):
    message = field(1, b"echo") + tensor(b"\x18\x01", datatype, datatype, contents)
    assert_ended(wire.call(framed(message)), INVALID, words)


@pytest.mark.parametrize(
    ("method", "headers", "status", "code", "words"),
    [
        ("Other", {}, "200", UNIMPLEMENTED, "no method /inference.GRPCInferenceService/Other"),
        ("TraceSetting", {}, "200", UNIMPLEMENTED, "access log"),
        ("ModelInfer", {"grpc-encoding": "snappy"}, "200", UNIMPLEMENTED, "gzip"),
        ("ModelInfer", {"grpc-timeout": "123456789S"}, "200", INVALID, "grpc-timeout"),
        ("ModelInfer", {"padding": "x" * 17_000}, "200", EXHAUSTED, "metadata"),
        ("ModelInfer", {"content-type": "application/grpc-web"}, "415", INVALID, "only gRPC"),
        ("ModelInfer", {":method": "PUT"}, "405", UNIMPLEMENTED, "only gRPC"),
    ],
)
def test_bad_headers(wire, method, headers, status, code, words):
    call = wire.call(framed(DENSE), method, headers)
    assert call.fields[":status"] == status
    assert_ended(call, code, words)


def test_a_long_reason_is_cut_after_a_whole_character(wire):
    reason = (
        wire.call(framed(Ask("é" * 127, X))).outcome[1]
        + wire.call(framed(Ask("dense", {"%東": X["x"]}))).outcome[1]
    )
    assert_mentions(reason, "é" * 50, '"%東"')
    assert "\ufffd" not in reason


def test_only_a_compressed_request_has_a_compressed_answer(wire):
    accepting = {"grpc-accept-encoding": "gzip", "x-request-id": "mine"}
    plain = wire.call(framed(DENSE), headers=accepting)
    packed = wire.call(
        framed(gzip.compress(framed(DENSE)[5:]), 1), headers=accepting | {"grpc-encoding": "gzip"}
    )
    named = wire.call(framed(gzip.compress(NAMED), 1), "ModelReady", {"grpc-encoding": "gzip"})

    assert (plain.data[0], plain.fields["x-request-id"]) == (0, "mine")
    assert (packed.data[0], packed.fields["grpc-encoding"]) == (1, "gzip")
    assert [gzip.decompress(each) for each in packed.messages] == plain.messages
    assert named.messages == [b"\x08\x01"]


def test_http_1_is_told_of_its_mistake(server):
    connection = http.client.HTTPConnection(server.grpc_address, timeout=PATIENCE_SECONDS)
    connection.request("GET", "/v2/health/ready")
    response = connection.getresponse()
    assert response.status == 400 and "serves gRPC" in json.load(response)["error"]


# Streams


def test_a_stream_answers_in_order_and_outlasts_errors(server, wire):
    sent = [random_inputs(i, x=[3000 if i % 50 == 0 else 1, 4]) for i in range(200)]
    call = wire.begin(STREAM)
    for i, inputs in enumerate(sent):
        wire.send(call, framed(Ask("absent" if i % 7 == 3 else "dense", inputs, id=str(i))))
    wire.send(call, b"", end=True)

    assert_ended(wire.finish(call), 0)
    assert [each.infer_response.id for each in streamed(call)] == [str(i) for i in range(200)]
    for i, each in enumerate(streamed(call)):
        answer = grpc_answer(each.infer_response)
        assert answer.parameters["triton_final_response"] is True
        assert ("unknown model" in each.error_message) == (i % 7 == 3)
        assert_outputs_close(answer.outputs, {} if each.error_message else reference(zoo.dense(), sent[i]))


def test_a_stream_may_ask_to_end_at_an_error(wire):
    call = wire.call(
        framed(DENSE) + framed(Ask("absent", X)) + framed(DENSE), STREAM, {"triton_grpc_error": "true"}
    )
    assert_ended(call, NOT_FOUND, "absent")
    assert len(call.messages) == 1


def test_a_client_that_does_not_read_is_held_back(serve):
    inputs = random_inputs(FP32=[250_000])
    data = framed(Ask("echo", inputs)) * 80
    with serve() as server, Http2(server.grpc_address, reads=False) as wire:
        call, sent = wire.begin(STREAM), 0
        for _ in range(2):
            wire.settle()
            while room := min(wire.room(call), len(data) - sent):
                wire.send(call, data[sent : sent + room])
                sent += room
                wire.settle()
            server.wait_until(lambda: waiting(server, "echo") == 0)
        assert sent < 20e6 and server.metric("hotshape_in_flight_bytes") < 20e6
        assert_outputs_close(wire.call(framed(DENSE)).answer.outputs, EXPECTED)

        wire.reads = True
        wire.h2.increment_flow_control_window(1 << 30, call.id)
        for at in range(sent, len(data), 1 << 20):
            wire.send(call, data[at : at + (1 << 20)])
        wire.send(call, b"", end=True)
        assert_ended(wire.finish(call), 0)
        assert [each.infer_response.raw_output_contents[0] for each in streamed(call)] == [
            inputs["FP32"].tobytes()
        ] * 80
        assert server.metric("hotshape_in_flight_bytes") == 0


def test_a_revoked_key_ends_a_stream(serve, tmp_path):
    (tmp_path / "keys").write_text("old\n")
    with serve(keys_file="keys") as server, Http2(server.grpc_address) as wire:
        call = wire.begin(STREAM, {"authorization": "Bearer old"})
        wire.send(call, framed(DENSE))
        wire.wait_until(lambda: call.messages)
        (tmp_path / "keys").write_text("new\n")
        reload(server)
        wire.send(call, framed(DENSE))
        assert_ended(wire.finish(call), 16, "key")
        assert len(call.messages) == 1
        # A stranger is refused before its message is read.
        assert_ended(wire.finish(wire.begin()), 16, "key")


# Time


def test_a_deadline_or_a_reset_cancels_the_work(serve):
    with serve() as server, Http2(server.grpc_address) as wire:
        assert_ended(wire.call(framed(Ask("endless", FOR_EVER)), headers={"grpc-timeout": "200m"}), DEADLINE)
        server.wait_until(lambda: waiting(server, "endless") == 0)
        for method in ("ModelInfer", STREAM):
            call = wire.begin(method)
            wire.send(call, framed(Ask("endless", FOR_EVER)), end=True)
            server.wait_until(lambda: waiting(server, "endless") == 1)
            wire.h2.reset_stream(call.id, 8)
            wire.flush()
            server.wait_until(lambda: waiting(server, "endless") == 0)

        assert [server.metric("hotshape_requests_total", code=code) for code in ("504", "499")] == [1, 2]
        codes = [
            server.metric("hotshape_grpc_calls_total", code=code)
            for code in ("DEADLINE_EXCEEDED", "CANCELLED")
        ]
        assert codes == [1, 2] and server.metric("hotshape_grpc_open_calls") == 0
        shown = server.get("/ui/status").json()["grpc"]
        assert shown == {"addresses": [server.grpc_address], "connections": 1, "calls": 0}


def test_a_slow_client_loses_only_its_call(serve):
    with serve(transfer_timeout_seconds=1) as server, Http2(server.grpc_address, reads=False) as wire:
        sending, reading, resting = wire.begin(), wire.begin(), wire.begin(STREAM)
        wire.send(sending, framed(DENSE)[:-1])
        wire.send(reading, framed(Ask("echo", random_inputs(FP32=[20_000]))), end=True)
        assert_ended(wire.finish(sending), DEADLINE, "transfer_timeout_seconds")
        assert wire.finish(reading).reset == 8
        wire.send(resting, framed(DENSE), end=True)
        assert_ended(wire.finish(resting), 0)


@pytest.mark.parametrize("settings", [{"idle_timeout_seconds": 1}, {"grpc_max_connection_seconds": 0.2}])
def test_an_idle_or_old_connection_is_sent_away(serve, settings):
    with serve(**settings) as server, Http2(server.grpc_address) as wire:
        wire.wait_until(lambda: wire.is_closed)
        assert [(each.error_code, each.last_stream_id) for each in wire.goaways] == [(0, 2**31 - 1), (0, 0)]


def test_no_call_fails_while_connections_are_renewed_and_models_reloaded(serve, tmp_path):
    with (
        serve(grpc_max_connection_seconds=0.05) as server,
        GrpcTraffic(server.grpc_address, "dense", X, EXPECTED) as traffic,
    ):
        for _ in range(100):
            (tmp_path / "models" / "dense.onnx").touch()
            reload(server)
            traffic.wait_for_answers(1)
        assert server.log.count('"dense" version 1 is ready') > 100


# Limits


def test_streams_and_resets_have_limits(serve):
    with serve() as server:
        with Http2(server.grpc_address) as wire:
            wire.settle()
            assert wire.h2.remote_settings.max_concurrent_streams == 1024
            wire.h2.remote_settings.max_concurrent_streams = 2000
            wire.h2.remote_settings.acknowledge()
            for _ in range(1025):
                wire.begin(STREAM)
            wire.wait_until(lambda: wire.goaways)
        with Http2(server.grpc_address) as wire:
            for _ in range(6000):
                wire.h2.reset_stream(wire.begin().id, 8)
            wire.wait_until(lambda: wire.goaways)
        server.wait_until(lambda: server.metric("hotshape_grpc_connections") == 0)
        assert server.metric("hotshape_grpc_open_calls") == 0


def test_connections_count_against_the_one_limit(serve):
    with serve(max_connections=1) as server, Http2(server.grpc_address) as first:
        first.settle()
        with Http2(server.grpc_address) as second:
            second.wait_until(lambda: second.goaways)
            assert b"max_connections" in second.goaways[0].additional_data
        assert server.get("/v2").status == 503


def test_large_tensors_are_not_copied(tmp_path):
    """A copy of any input, or of the answer, would be over the budget."""
    inputs = {
        name: np.full(2_000_001, 7, dtype)
        for name, dtype in [("INT8", "i1"), ("FP64", "f8"), ("INT64", "i8")]
    }
    model = save_model(zoo.echo(list(inputs)), tmp_path / "m.onnx")
    settings = config(tmp_path, max_memory_bytes=78_000_000, max_run_bytes=10**9)
    with Server(model, *GRPC, *settings) as server, GrpcClient.of(server) as client:
        for id_length in range(1, 9):
            answer = client.ask(Ask("m", inputs, id="x" * id_length))
            assert all((each == 7).all() for each in answer.outputs.values())


# TLS and other sockets


def test_tls(serve, tmp_path):
    tls.issue(tmp_path)
    large = random_inputs(FP32=[2_000_000])
    with serve(tls_certificate="cert.pem", tls_key="key.pem") as server:
        with GrpcClient(server.grpc_address, authority=(tmp_path / "cert.pem").read_bytes()) as old:
            np.testing.assert_array_equal(old.ask(Ask("echo", large)).outputs["out_FP32"], large["FP32"])
            tls.issue(tmp_path)
            reload(server)
            with GrpcClient(server.grpc_address, authority=(tmp_path / "cert.pem").read_bytes()) as new:
                assert new.is_ready() and old.is_ready()
        with GrpcClient.of(server) as plain, refused(503):
            plain.is_ready()


def test_a_unix_socket_and_one_from_systemd(dense_file, tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as passed,
        Server(
            dense_file, "--grpc-listen", f"unix:{tmp_path}/s", passed=[passed], env={"LISTEN_FDNAMES": "grpc"}
        ),
    ):
        for address in (f"unix:{tmp_path}/s", f"127.0.0.1:{passed.getsockname()[1]}"):
            with GrpcClient(address) as client:
                assert_outputs_close(client.ask(DENSE).outputs, EXPECTED)


def test_grpc_is_off_without_an_address(dense_file):
    with Server(dense_file) as server:
        assert "gRPC" not in server.log and b"grpc" not in server.get("/metrics").body


# Health and stopping


def test_the_health_service_follows_readiness(serve):
    def check(service=""):
        return health.Check(health_pb2.HealthCheckRequest(service=service), PATIENCE_SECONDS).status

    serving, not_serving = health_pb2.HealthCheckResponse.SERVING, health_pb2.HealthCheckResponse.NOT_SERVING
    with serve(drain_delay_seconds=600) as server, GrpcClient.of(server) as client:
        health = health_pb2_grpc.HealthStub(client.channel)
        watch = health.Watch(health_pb2.HealthCheckRequest(), PATIENCE_SECONDS)
        assert [next(watch).status, check(), check("anything")] == [serving] * 3
        server.process.send_signal(signal.SIGTERM)
        assert [next(watch).status, check(), check("liveness")] == [not_serving, not_serving, serving]
        assert_outputs_close(client.ask(DENSE).outputs, EXPECTED)
        server.process.send_signal(signal.SIGINT)
        with pytest.raises(grpc.RpcError, match="stopping"):
            next(watch)


@pytest.mark.parametrize("answers_pings", [True, False])
def test_a_stop_loses_no_call(serve, answers_pings):
    large = random_inputs(FP32=[2_000_000])
    with serve() as server, Http2(server.grpc_address) as wire:
        wire.answers_pings = answers_pings
        begun = wire.begin()
        wire.send(begun, framed(Ask("echo", large))[:100])
        wire.settle()
        server.process.send_signal(signal.SIGTERM)
        server.wait_for_log("stopping")
        # This one crosses the first GOAWAY, which is not read yet.
        crossing = wire.begin()
        wire.send(crossing, framed(DENSE), end=True)
        wire.wait_until(lambda: len(wire.goaways) == 2)
        wire.send(begun, framed(Ask("echo", large))[100:], end=True)
        wire.wait_until(lambda: wire.is_closed)

        assert [each.last_stream_id for each in wire.goaways] == [2**31 - 1, crossing.id]
        assert_outputs_close(crossing.answer.outputs, EXPECTED)
        np.testing.assert_array_equal(begun.answer.outputs["out_FP32"], large["FP32"])
        assert server.process.wait(PATIENCE_SECONDS) == 0


def test_a_stream_is_served_through_a_stop_until_it_rests(serve):
    requests = queue.Queue()
    with serve() as server, GrpcClient.of(server) as client:
        answers = client.stub.ModelStreamInfer(iter(requests.get, None), timeout=PATIENCE_SECONDS)
        for turn in range(20):
            requests.put(grpc_request(DENSE))
            if turn == 10:
                server.process.send_signal(signal.SIGTERM)
                server.wait_for_log("stopping")
            assert_outputs_close(grpc_answer(next(answers).infer_response).outputs, EXPECTED)
        with pytest.raises(grpc.RpcError, match="every request so far is answered"):
            next(answers)
        requests.put(None)


def test_a_call_that_outlasts_the_stop_is_told(serve):
    with serve(stop_timeout_seconds=0.1) as server, Http2(server.grpc_address) as wire:
        call = wire.begin()
        wire.send(call, framed(Ask("endless", FOR_EVER)), end=True)
        server.wait_until(lambda: waiting(server, "endless") == 1)
        server.process.send_signal(signal.SIGTERM)
        assert_ended(wire.finish(call), UNAVAILABLE, "stopped before")
